# Installs the libraries, the headers, the command, and the files that other builds find them by.

include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(rafter_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS rafter_cli)
install(TARGETS rafter rafter_static EXPORT rafter)
install(DIRECTORY include/rafter TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/rafter)
write_basic_package_version_file(rafter-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT rafter NAMESPACE rafter:: FILE rafter-targets.cmake DESTINATION ${package_dir})
install(FILES cmake/rafter-config.cmake ${PROJECT_BINARY_DIR}/rafter-config-version.cmake
        DESTINATION ${package_dir})

# Relative paths keep the file true under any prefix.
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/rafter.pc.in rafter.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rafter.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
