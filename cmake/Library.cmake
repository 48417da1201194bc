# librafter, shared and static, from every source under src/.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
set(system_libraries Threads::Threads ${CMAKE_DL_LIBS} m)

include(cmake/Kernels.cmake)

add_library(rafter_internal INTERFACE)
target_include_directories(rafter_internal INTERFACE include src)
target_compile_definitions(rafter_internal INTERFACE
  RAFTER_VERSION="${PROJECT_VERSION}" RAFTER_HAS_KERNELS=$<BOOL:${kernel_dir}>)
target_link_libraries(rafter_internal INTERFACE ${system_libraries})

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c)
list(FILTER sources EXCLUDE REGEX "/cpu_kernels[^/]*$")
add_library(rafter_common OBJECT ${sources} ${embedded_kernels})
target_link_libraries(rafter_common PRIVATE rafter_internal)
set(object_libraries rafter_common)

include(cmake/CpuPaths.cmake)

# The tests link these objects directly, to reach what the libraries hide.
set(rafter_objects "")
foreach(library IN LISTS object_libraries)
  list(APPEND rafter_objects $<TARGET_OBJECTS:${library}>)
endforeach()

add_library(rafter SHARED ${rafter_objects})
set_target_properties(rafter PROPERTIES LINKER_LANGUAGE C)
if(NOT SKBUILD) # A wheel cannot hold the links that go with a version.
  set_target_properties(rafter PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()
# The pool's threads outlive a dlclose.
target_link_options(rafter PRIVATE LINKER:-z,nodelete)

# Joining the objects first lets hidden symbols become local, so that a program linked statically
# may use the same names.
set(joined ${PROJECT_BINARY_DIR}/rafter_joined.o)
add_custom_command(OUTPUT ${joined}
  COMMAND ${CMAKE_LINKER} -r ${rafter_objects} -o ${joined}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${joined}
  DEPENDS ${object_libraries} ${rafter_objects}
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(rafter_static STATIC ${joined})
set_target_properties(rafter_static PROPERTIES OUTPUT_NAME rafter LINKER_LANGUAGE C)

foreach(library rafter rafter_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
  add_library(rafter::${library} ALIAS ${library})
endforeach()
