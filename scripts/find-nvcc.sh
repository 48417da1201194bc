#!/bin/sh
# Prints the first nvcc of version 13 or later: a toolkit's, or the one that setup.sh installed.
for nvcc in "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" "$(command -v nvcc)" \
    "$(dirname "$0")"/../.venv/lib/python3*/site-packages/nvidia/cu13/bin/nvcc; do
    major=$("$nvcc" --version 2>/dev/null | sed -n 's/.*release \([0-9]*\).*/\1/p')
    if [ "${major:-0}" -ge 13 ]; then
        realpath "$nvcc"
        exit
    fi
done
