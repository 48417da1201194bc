#!/bin/bash
# Installs what is missing, on Debian or Ubuntu:
# setup.sh [--lint] [--nvcc] [--wheel] [--arm] [--fuzz] [--abi]
#
# System packages come from apt, and Python's go into .venv. nvcc comes from
# NVIDIA's pip packages, if there is an NVIDIA driver (or --nvcc) and no CUDA 13 toolkit.
set -euo pipefail
cd "$(dirname "$0")/.."
options=" $* "

packages=()
need() { "${@:2}" >/dev/null 2>&1 || packages+=("$1"); }
has_library() { PATH=$PATH:/sbin ldconfig -p | grep -F "$1" >/dev/null; }
need build-essential c++ --version
need cmake cmake --version
need ninja-build ninja --version
need pkg-config pkg-config --version
need libcmocka-dev pkg-config --exists cmocka
need libfftw3-dev pkg-config --exists fftw3 fftw3f
need strace strace --version
need python3-venv python3 -c 'import ensurepip'
need python3-dev python3 -c 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")'
if [[ $options == *" --lint "* ]]; then
    need clang-format-22 clang-format-22 --version
    need clang-tidy-22 clang-tidy-22 --version
fi
if [[ $options == *" --arm "* ]]; then
    need gcc-aarch64-linux-gnu aarch64-linux-gnu-gcc --version
    need libc6-dev-arm64-cross test -e /usr/aarch64-linux-gnu/include/stdio.h
    need qemu-user qemu-aarch64 --version
fi
if [[ $options == *" --fuzz "* ]]; then
    need clang-22 clang-22 --version
    need libclang-rt-22-dev compgen -G '/usr/lib/llvm-22/lib/clang/22/lib/*/libclang_rt.fuzzer*.a'
fi
if [[ $options == *" --abi "* ]]; then
    need abigail-tools abidiff --version
fi
if ((${#packages[@]})); then
    if ! command -v apt-get >/dev/null; then
        echo "Install your system's equivalents of these Debian packages: ${packages[*]}" >&2
        exit 1
    fi
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${packages[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends ca-certificates "${packages[@]}" >/dev/null
fi

[ -x .venv/bin/pip ] || python3 -m venv .venv
install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }
install numpy pytest ml_dtypes scikit-learn matplotlib
if [[ $options == *" --wheel "* ]]; then
    install build auditwheel patchelf
fi
if [[ $options == *" --lint "* ]]; then
    install ruff==0.17.8 mypy==2.5.0
fi

has_driver() { has_library libcuda.so.1; }
if [ -z "$(scripts/find-nvcc.sh)" ] && { [[ $options == *" --nvcc "* ]] || has_driver; }; then
    echo "Installing nvcc"
    install --requirement scripts/nvcc-requirements.txt
fi
