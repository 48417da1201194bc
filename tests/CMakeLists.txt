find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS c/support/*.c)
add_library(rafter_tested STATIC ${support_sources} ${rafter_objects})
target_link_libraries(rafter_tested PUBLIC rafter_internal PkgConfig::cmocka)

# Debian has no static cmocka. A copy beside the tests lets them run on a machine that lacks it.
get_filename_component(cmocka_file ${cmocka_LINK_LIBRARIES} REALPATH)
configure_file(${cmocka_file} libcmocka.so.0 COPYONLY)

file(GLOB test_sources CONFIGURE_DEPENDS c/test_*.c)
foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  if(name MATCHES "^test_(vectors_|vpq_real)")
    target_link_libraries(${name} PRIVATE rafter_vectors)
  endif()
  if(name MATCHES "_memory$")
    target_link_options(${name} PRIVATE LINKER:--wrap=host_alloc,--wrap=host_resize)
  endif()
  target_link_libraries(${name} PRIVATE rafter_tested)
  set_target_properties(${name} PROPERTIES BUILD_RPATH "$ORIGIN")
endforeach()
