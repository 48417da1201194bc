#!/bin/bash
# Checks the format, the lints and the types of all code: lint.sh BUILD
set -euo pipefail
build=$1
sources() { git ls-files --cached --others --exclude-standard "$@"; }

sources '*.c' '*.h' '*.cu' '*.cuh' '*.cpp' '*.hpp' | xargs clang-format-22 --dry-run --Werror
.venv/bin/ruff format --check --quiet
.venv/bin/ruff check --quiet
.venv/bin/mypy
PYTHONPATH=$build/python .venv/bin/python -m mypy.stubtest rafter._native

sources '*.c' | xargs -P "$(nproc)" -n 4 clang-tidy-22 --quiet -p "$build" 2>&1 |
    { grep -v 'Processing file' || true; }

nvcc=$(scripts/find-nvcc.sh)
if [ -z "$nvcc" ]; then
    echo "SKIPPED clang-tidy on the kernels: there is no CUDA 13"
    exit
fi
tidy_kernels() {
    local arch=$1
    shift
    sources "$@" | xargs -P "$(nproc)" -I '{}' clang-tidy-22 --quiet '{}' -- -x cuda -std=c++17 \
        --cuda-device-only --cuda-gpu-arch="$arch" --cuda-path="${nvcc%/bin/nvcc}" -nocudalib \
        -Wno-unknown-cuda-version -Iinclude -Isrc
}
tidy_kernels sm_75 '*.cu' ':!*/hopper.cu' ':!*/portable.cu'
tidy_kernels sm_80 '*/portable.cu'
tidy_kernels sm_90a '*.cu' ':!*/portable.cu'
