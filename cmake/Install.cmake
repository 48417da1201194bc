# Installs the libraries, the headers, the command, and the files that other builds find them by.
# In a wheel they all go into the package's folder, which is then a prefix like any other.

include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(libraries rafter)
  set(bin_dir rafter)
  set(lib_dir rafter)
  set(include_dir rafter/include)
  set(package_dir rafter/cmake)
else()
  set(libraries rafter rafter_static)
  set(bin_dir ${CMAKE_INSTALL_BINDIR})
  set(lib_dir ${CMAKE_INSTALL_LIBDIR})
  set(include_dir ${CMAKE_INSTALL_INCLUDEDIR})
  set(package_dir ${lib_dir}/cmake/rafter)
endif()

# Relative paths keep the files true under any prefix.
function(path_between result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from})
  set(${result} ${to} PARENT_SCOPE)
endfunction()

path_between(bin_to_lib ${bin_dir} ${lib_dir})
set_target_properties(rafter_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS rafter_cli DESTINATION ${bin_dir})
install(TARGETS ${libraries} EXPORT rafter DESTINATION ${lib_dir}
        INCLUDES DESTINATION ${include_dir})
install(DIRECTORY include/rafter DESTINATION ${include_dir})

write_basic_package_version_file(rafter-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT rafter NAMESPACE rafter:: FILE rafter-targets.cmake DESTINATION ${package_dir})
install(FILES cmake/rafter-config.cmake ${PROJECT_BINARY_DIR}/rafter-config-version.cmake
        DESTINATION ${package_dir})

path_between(lib_to_include ${lib_dir} ${include_dir})
configure_file(cmake/rafter.pc.in rafter.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rafter.pc DESTINATION ${lib_dir}/pkgconfig)
