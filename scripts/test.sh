#!/bin/bash
# Runs a build's C tests and, given an interpreter, its Python tests:
# test.sh [--gpu] [--python-only | --no-large] BUILD [PYTHON [PYTEST ARGUMENT...]]
# With --gpu the C tests of the operations run on the GPU alone, and having none is a failure.
# --no-large leaves out the tests on gigabytes. RAFTER_TEST_EMULATOR names what runs the C tests.
set -uo pipefail
shopt -s extglob
small=(tests/c/test_!(*_large).c)
large=(tests/c/test_*_large.c)
[ "$1" != --gpu ] || { export RAFTER_TEST_GPU=1 && shift; }
[ "$1" != --python-only ] || { small=() && large=() && shift; }
[ "$1" != --no-large ] || { echo "SKIPPED ${large[*]}" && large=() && shift; }
if [ -n "${RAFTER_TEST_GPU:-}" ] && ! "$1/rafter" info | grep '^cuda:[0-9]*: .* path,'; then
    "$1/rafter" info >&2
    echo "There is no usable GPU to test." >&2
    exit 1
fi
# Without these, the GPU's Python tests would pass by skipping.
[ -z "${RAFTER_TEST_GPU:-}" ] || [ -z "${2:-}" ] || "$2" -c 'import cupy, torch' || exit 1
RAFTER_BUILD=$(realpath "$1")
export RAFTER_BUILD PYTHONPATH=$RAFTER_BUILD/python${PYTHONPATH:+:$PYTHONPATH}

run_program() {
    local name output status
    name=$(basename "$1" .c)
    output=$(${RAFTER_TEST_EMULATOR:-} "$RAFTER_BUILD/tests/$name" 2>&1)
    status=$?
    ((status == 0)) || output+=$'\n'"FAILED: $name, with status $status"
    printf '== %s\n%s\n' "$name" "$output" | grep -v -e '^\[ RUN ' -e '^\[ *OK \]' -e '^\[=*\]'
    ((status == 0))
}
export -f run_program
run_programs() { echo "${@:2}" | xargs -r -P "$1" -n 1 bash -c 'run_program "$0"'; }

# Programs run side by side, but for those that need much of the memory or a whole GPU.
lanes=$(($(nproc) < 4 ? $(nproc) : 4))
[ -z "${RAFTER_TEST_GPU:-}" ] || lanes=1
failed=()
run_programs "$lanes" "${small[@]}" || failed+=("C tests")
run_programs 1 "${large[@]}" || failed+=("large C tests")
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
