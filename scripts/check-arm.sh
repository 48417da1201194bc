#!/bin/bash
# Cross-compiles for aarch64, and runs the C tests under qemu-user: check-arm.sh BUILD [KERNELS]
# KERNELS is another build's kernels folder. Without it this build is CPU-only.
set -euo pipefail
mkdir -p "$1"
build=$(realpath "$1")
root=$build/arm64

# Arm's cmocka is unpacked beside the build, so the system needs no second architecture.
if [ ! -d "$root/usr" ]; then
    mkdir -p "$root/lists/partial"
    apt=(apt-get -qq -o APT::Architectures=arm64 -o APT::Architecture=arm64 -o Dir::Cache="$root"
        -o Dir::State::Lists="$root/lists" -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
    (cd "$root" && "${apt[@]}" download libcmocka0:arm64 libcmocka-dev:arm64)
    for package in "$root"/*.deb; do dpkg-deb --extract "$package" "$root"; done
fi

gpu=-DRAFTER_GPU=OFF
[ -z "${2:-}" ] || gpu=-DRAFTER_KERNEL_DIR=$2
PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig \
    cmake -S . -B "$build" -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DRAFTER_TESTS=ON -DRAFTER_WERROR=ON "$gpu"
cmake --build "$build"

# Emulated, training on the real data sets takes over twenty minutes of processor time.
unset RAFTER_TEST_DATA
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
RAFTER_TEST_EMULATOR=qemu-aarch64 scripts/test.sh --no-large "$build"
