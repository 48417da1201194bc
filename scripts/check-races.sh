#!/bin/bash
# Runs the C tests under ThreadSanitizer, on the CPU: check-races.sh BUILD
# The paths share their threading, so it tests one: the baseline, unless RAFTER_TEST_PATH names it.
set -euo pipefail
cmake -S . -B "$1" -G Ninja -DRAFTER_TESTS=ON -DRAFTER_GPU=OFF -DCMAKE_BUILD_TYPE=RelWithDebInfo \
    -DCMAKE_C_FLAGS_RELWITHDEBINFO="-O2 -g1" -DCMAKE_C_FLAGS=-fsanitize=thread
cmake --build "$1"
unset RAFTER_TEST_DATA # Training on it takes minutes here, through the same loops as other tests.
export TSAN_OPTIONS="halt_on_error=1 die_after_fork=0 allocator_may_return_null=1"
export RAFTER_NUM_THREADS=4 RAFTER_TEST_PATH=${RAFTER_TEST_PATH-baseline}
# GCC 12's runtime cannot map its memory where Linux randomises addresses widely.
fixed_addresses=(setarch -R)
setarch -R true 2>/dev/null || fixed_addresses=()
"${fixed_addresses[@]}" scripts/test.sh --no-large "$1"
