#!/bin/bash
# Makes the source distribution, and from it the wheel: build-wheel.sh FOLDER [KERNELS]
# KERNELS is a build's folder of compiled kernels, to use instead of running nvcc.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
settings=()
[ -z "${2:-}" ] || settings=(--config-setting "cmake.define.RAFTER_KERNEL_DIR=$(realpath "$2")")

if ! .venv/bin/python -m build --outdir "$work" "${settings[@]}" >"$work/log" 2>&1; then
    cat "$work/log" >&2
    exit 1
fi
# The tag then names the oldest C library that will do, so pip refuses a machine that is too old.
PATH=$PWD/.venv/bin:$PATH auditwheel repair --wheel-dir "$work/tagged" "$work"/*.whl
mkdir -p "$1"
rm -f "$1"/rafter_kernels-*
mv "$work"/tagged/*.whl "$work"/*.tar.gz "$1"
ls -l "$1"/rafter_kernels-*
