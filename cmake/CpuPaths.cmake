# Compiles each cpu_kernels*.c once for each instruction set. src/core/cpu.c picks one at run time.

set(cpu_paths baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND cpu_paths avx2 avx512)
endif()
set(baseline_flags "")
set(avx2_flags -mavx2 -mfma)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
# These two name their kernels, since -march=native would define the compiler's macros on every path.
set(avx512bf16_flags ${avx512_flags} -mavx512bf16 -DPACKS_PAIRS)
set(amx_flags ${avx512bf16_flags} -mamx-tile -mamx-bf16 -DUSES_MATRIX_UNIT)

# Only addmm has them, and only if the compiler and the assembler know their instructions.
if(avx512 IN_LIST cpu_paths)
  include(CheckCSourceCompiles)
  list(JOIN amx_flags " " CMAKE_REQUIRED_FLAGS)
  check_c_source_compiles("#include <immintrin.h>
    int main(void) { _tile_dpbf16ps(0, 1, 2); return __builtin_cpu_supports(\"avx512bf16\"); }"
    RAFTER_HAS_BFLOAT16_PATHS)
  unset(CMAKE_REQUIRED_FLAGS)
endif()
target_compile_definitions(rafter_internal INTERFACE
  RAFTER_HAS_BFLOAT16_PATHS=$<BOOL:${RAFTER_HAS_BFLOAT16_PATHS}>)
set(bfloat16_paths avx512bf16 amx)
if(RAFTER_HAS_BFLOAT16_PATHS)
  list(APPEND cpu_paths ${bfloat16_paths})
endif()

file(GLOB cpu_kernel_sources CONFIGURE_DEPENDS src/*/cpu_kernels*.c)
foreach(path IN LISTS cpu_paths)
  if(path IN_LIST bfloat16_paths)
    add_library(rafter_${path} OBJECT src/addmm/cpu_kernels.c)
  else()
    add_library(rafter_${path} OBJECT ${cpu_kernel_sources})
  endif()
  target_link_libraries(rafter_${path} PRIVATE rafter_internal)
  target_compile_definitions(rafter_${path} PRIVATE CPU_PATH_NAME=${path})
  # Nothing reads the floating-point flags, and without them a select can be vectorised.
  target_compile_options(rafter_${path} PRIVATE ${${path}_flags} -fno-trapping-math)
  list(APPEND object_libraries rafter_${path})
endforeach()
