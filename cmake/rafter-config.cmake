# Defines rafter::rafter and, except in a wheel, rafter::rafter_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/rafter-targets.cmake)
