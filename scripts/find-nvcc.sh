#!/bin/sh
# Prints the first nvcc of version 13 or later: find-nvcc.sh [PYTHON]
# That is a toolkit's, or else the one in NVIDIA's pip package, for PYTHON or for .venv's.
from_pip() {
    "${1:-$(dirname "$0")/../.venv/bin/python}" -c '
import os, shutil, sys
folders = [os.path.join(folder, "nvidia/cu13/bin") for folder in sys.path]
print(shutil.which("nvcc", path=os.pathsep.join(folders)) or "")' 2>/dev/null
}

for nvcc in "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" "$(command -v nvcc)" "$(from_pip "${1:-}")"; do
    major=$("$nvcc" --version 2>/dev/null | sed -n 's/.*release \([0-9]*\).*/\1/p')
    if [ "${major:-0}" -ge 13 ]; then
        realpath "$nvcc"
        exit
    fi
done
