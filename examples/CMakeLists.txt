# Also builds on its own, against an installed Rafter: cmake -S examples -B somewhere
cmake_minimum_required(VERSION 3.22)
project(rafter_examples LANGUAGES C)

if(NOT TARGET rafter::rafter)
  find_package(rafter REQUIRED)
endif()

add_executable(embedding embedding.c)
target_link_libraries(embedding PRIVATE rafter::rafter)
