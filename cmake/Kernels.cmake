# Compiles each .cu file to a fat binary for each GPU path, and embeds them.
#
# Sets kernel_dir, which is empty in a CPU-only build, and embedded_kernels, the C sources.
# The paths have a fat binary each because the driver cannot be told to prefer PTX to machine code.
# A file that is named after a path is compiled for that path alone.

set(hopper_targets -gencode=arch=compute_90a,code=sm_90a)
# These also run on a T4. The others need cp.async and bfloat16 tensor cores.
set(turing_operations bandwidth index nufft)

set(kernel_dir "")
if(RAFTER_GPU AND RAFTER_KERNEL_DIR)
  set(kernel_dir ${RAFTER_KERNEL_DIR})
elseif(RAFTER_GPU)
  if(NOT RAFTER_NVCC)
    execute_process(COMMAND sh ${PROJECT_SOURCE_DIR}/scripts/find-nvcc.sh ${Python_EXECUTABLE}
                    OUTPUT_VARIABLE RAFTER_NVCC OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
  execute_process(COMMAND "${RAFTER_NVCC}" --version OUTPUT_VARIABLE banner ERROR_QUIET)
  if(banner MATCHES "release ([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 13)
    set(kernel_dir ${PROJECT_BINARY_DIR}/kernels)
    file(MAKE_DIRECTORY ${kernel_dir})
    message(STATUS "The kernels are compiled by ${RAFTER_NVCC}")
  elseif(SKBUILD) # pip would hide a warning.
    message(FATAL_ERROR "nvcc 13 or later was not found. Install scripts/nvcc-requirements.txt, or "
                        "for the CPU alone give pip --config-settings cmake.define.RAFTER_GPU=OFF")
  else()
    message(WARNING "nvcc 13 or later was not found, so this build is CPU-only")
  endif()
else()
  message(STATUS "RAFTER_GPU is off, so this build is CPU-only")
endif()

file(GLOB kernel_sources CONFIGURE_DEPENDS src/*/*.cu)
set(embedded_kernels "")
foreach(source IN LISTS kernel_sources)
  string(REGEX REPLACE ".*/([^/]+)/([^/]+)\\.cu$" "\\1_\\2" family ${source})
  string(REGEX REPLACE "_.*" "" operation ${family})
  set(ptx compute_80)
  if(operation IN_LIST turing_operations)
    set(ptx compute_75)
  endif()
  set(portable_targets -gencode=arch=compute_80,code=sm_80 -gencode=arch=${ptx},code=${ptx})
  set(paths hopper portable)
  if(family MATCHES "_(hopper|portable)$")
    set(paths ${CMAKE_MATCH_1})
  endif()
  list(TRANSFORM paths REPLACE ".+" "X(\\0)" OUTPUT_VARIABLE each_path)
  list(JOIN each_path " " each_path)
  set(embedding ${PROJECT_BINARY_DIR}/embedded/${family}.c)
  configure_file(cmake/embedded.c.in ${embedding} @ONLY)
  list(APPEND embedded_kernels ${embedding})
  if(NOT kernel_dir)
    continue()
  endif()
  foreach(path IN LISTS paths)
    set(stem ${kernel_dir}/${family}.${path})
    set_property(SOURCE ${embedding} APPEND PROPERTY OBJECT_DEPENDS ${stem}.fatbin)
    if(RAFTER_KERNEL_DIR)
      continue()
    endif()
    # ptxas's report is kept beside the binary, and shown only if the compiler fails.
    add_custom_command(OUTPUT ${stem}.fatbin
      COMMAND sh -c "\"$@\" 2>\"$0\" || ! cat \"$0\" >&2" ${stem}.report
              ${RAFTER_NVCC} -std=c++17 -O3 -fatbin ${${path}_targets} -Xptxas -v
              -Xfatbin -compress-all
              "$<$<BOOL:${RAFTER_WERROR}>:--Werror;all-warnings>"
              -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src ${shared_definitions}
              -MD -MF ${stem}.d ${source} -o ${stem}.fatbin
      DEPENDS ${source}
      DEPFILE ${stem}.d
      BYPRODUCTS ${stem}.report
      COMMENT "Compiling the ${path} kernels of ${family}"
      COMMAND_EXPAND_LISTS VERBATIM)
  endforeach()
endforeach()
