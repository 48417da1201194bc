find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS c/support/*.c)
add_library(rafter_tested STATIC ${support_sources} ${rafter_objects})
target_link_libraries(rafter_tested PUBLIC rafter_internal PkgConfig::cmocka)

# Debian has no static cmocka. A copy beside the tests lets them run on a machine that lacks it.
get_filename_component(cmocka_file ${cmocka_LINK_LIBRARIES} REALPATH)
configure_file(${cmocka_file} libcmocka.so.0 COPYONLY)

# The stand-ins for NVIDIA's libraries have a folder of their own, which no search path names. The
# driver's reads the embedded kernels, which nvcc packs with zstd.
find_library(zstd_library libzstd.so.1)
if(kernel_dir AND zstd_library)
  file(GLOB driver_sources CONFIGURE_DEPENDS stand_in/*.c)
  list(FILTER driver_sources EXCLUDE REGEX "/cufft.c$")
  add_library(stand_in_driver SHARED ${driver_sources})
  target_link_libraries(stand_in_driver PRIVATE rafter_internal ${zstd_library})
  set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
  add_library(stand_in_cufft SHARED stand_in/cufft.c)
  target_link_libraries(stand_in_cufft PRIVATE rafter_internal stand_in_driver)
  set_target_properties(stand_in_cufft PROPERTIES OUTPUT_NAME cufft SUFFIX .so.12)
  set_target_properties(stand_in_driver stand_in_cufft PROPERTIES C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
  add_dependencies(rafter_tested stand_in_cufft)
  set_source_files_properties(c/support/stand_in.c PROPERTIES COMPILE_DEFINITIONS HAS_STAND_IN)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS c/test_*.c)
foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  if(name MATCHES "^test_(vectors_|vpq_real)")
    target_link_libraries(${name} PRIVATE rafter_vectors)
  endif()
  if(name MATCHES "_failures$")
    target_link_options(${name} PRIVATE
      LINKER:--wrap=posix_memalign,--wrap=realloc,--wrap=free,--wrap=fopen,--wrap=pthread_create)
  elseif(name STREQUAL test_driver)
    target_link_options(${name} PRIVATE LINKER:--wrap=dlopen)
  elseif(name STREQUAL test_threads)
    target_link_options(${name} PRIVATE LINKER:--wrap=pthread_atfork)
  endif()
  target_link_libraries(${name} PRIVATE rafter_tested)
  set_target_properties(${name} PROPERTIES BUILD_RPATH "$ORIGIN")
endforeach()
