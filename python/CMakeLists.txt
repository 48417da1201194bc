# The package holds the extension, the library and the command side by side.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB extension_sources CONFIGURE_DEPENDS extension/*.c)
add_library(rafter_native MODULE ${extension_sources})
target_link_libraries(rafter_native PRIVATE rafter Python::Module)
target_compile_definitions(rafter_native PRIVATE Py_LIMITED_API=0x030A0000)
# Python fixes the parameters of a method, used or not.
target_compile_options(rafter_native PRIVATE -Wno-unused-parameter)
set_target_properties(rafter_native PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so)

if(SKBUILD)
  set_target_properties(rafter_native PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS rafter_native DESTINATION rafter)
  return()
endif()

# Outside a wheel, the build folder's python/ is importable as it stands. The links are relative,
# so the tree can be moved.
set(package ${CMAKE_CURRENT_BINARY_DIR}/rafter)
set_target_properties(rafter_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB linked CONFIGURE_DEPENDS rafter/*.py rafter/*.pyi rafter/py.typed rafter/*/__init__.py)
list(TRANSFORM linked REPLACE "(/python/rafter/[^/]+)/__init__.py$" "\\1")
foreach(target IN LISTS linked ITEMS ${PROJECT_BINARY_DIR}/rafter)
  get_filename_component(name ${target} NAME)
  file(RELATIVE_PATH relative ${package} ${target})
  file(CREATE_LINK ${relative} ${package}/${name} SYMBOLIC)
endforeach()
