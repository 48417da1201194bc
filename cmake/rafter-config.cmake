# Defines rafter::rafter and rafter::rafter_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/rafter-targets.cmake)
