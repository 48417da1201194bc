cmake_minimum_required(VERSION 3.22)
project(rafter VERSION 0.1.0 DESCRIPTION "GPU kernels that run at the hardware's limit" LANGUAGES C)

option(RAFTER_GPU "Build the GPU kernels, if nvcc 13 or later is found" ON)
option(RAFTER_PYTHON "Build the Python package" OFF)
option(RAFTER_TESTS "Build the C tests, which need cmocka, and the example" OFF)
option(RAFTER_WERROR "Treat warnings as errors" OFF)
set(RAFTER_KERNEL_DIR "" CACHE PATH "Another build's kernels folder, to use instead of running nvcc")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8 OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Rafter needs 64-bit Linux")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# With relative paths to the library, a build folder still works after it is moved.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla $<$<BOOL:${RAFTER_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)

include(GNUInstallDirs)
include(cmake/Library.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(rafter_cli ${cli_sources})
target_link_libraries(rafter_cli PRIVATE rafter m)
set_target_properties(rafter_cli PROPERTIES OUTPUT_NAME rafter)

if(RAFTER_PYTHON OR SKBUILD)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()
if(RAFTER_TESTS)
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
