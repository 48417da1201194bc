#!/bin/bash
# Runs a build's C tests and, given an interpreter, its Python tests:
# test.sh [--gpu] [--python-only] BUILD [PYTHON [PYTEST ARGUMENT...]]
# With --gpu the C tests of the operations run on the GPU alone, and having none is a failure.
set -uo pipefail
sources=(tests/c/test_*.c)
[ "$1" != --gpu ] || { export RAFTER_TEST_GPU=1 && shift; }
[ "$1" != --python-only ] || { sources=() && shift; }
if [ -n "${RAFTER_TEST_GPU:-}" ] && ! "$1/rafter" info | grep '^cuda:[0-9]*: .* path,'; then
    "$1/rafter" info >&2
    echo "There is no usable GPU to test." >&2
    exit 1
fi
# Without these, the GPU's Python tests would pass by skipping.
[ -z "${RAFTER_TEST_GPU:-}" ] || [ -z "${2:-}" ] || "$2" -c 'import cupy, torch' || exit 1
RAFTER_BUILD=$(realpath "$1")
export RAFTER_BUILD PYTHONPATH=$RAFTER_BUILD/python${PYTHONPATH:+:$PYTHONPATH}

failed=()
for source in "${sources[@]}"; do
    name=$(basename "$source" .c)
    echo "== $name"
    "$RAFTER_BUILD/tests/$name" 2>&1 | grep -v -e '^\[ RUN ' -e '^\[ *OK \]' -e '^\[=*\]'
    ((PIPESTATUS[0] == 0)) || failed+=("$name")
done
[ -z "${2:-}" ] || "$2" -m pytest -q "${@:3}" || failed+=(pytest)
if [ -n "${2:-}" ] && "$RAFTER_BUILD/rafter" info | grep 'hopper path' >/dev/null; then
    echo "== the GPU's Python tests again, on its portable path"
    RAFTER_GPU_PATH=portable "$2" -m pytest -q -k 'cuda or graph or stream' "${@:3}"
    (($? == 0 || $? == 5)) || failed+=(portable) # 5: the arguments chose none of these.
fi
if ((${#failed[@]})); then
    echo "FAILED: ${failed[*]}" >&2
    exit 1
fi
