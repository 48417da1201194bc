#!/bin/bash
# Runs the kernels' tests, on both GPU paths, under each tool of compute-sanitizer, all at once:
# sanitize-gpu.sh BUILD [TOOL...]
set -uo pipefail
build=$1
shift
(($#)) || set -- memcheck racecheck initcheck synccheck
logs=$(mktemp -d)
export RAFTER_TEST_GPU=1

check() {
    [ "$1" != racecheck ] || local -x RAFTER_TEST_STRIDE=11
    # Some tests make the driver refuse a call on purpose.
    if compute-sanitizer --tool "$1" --error-exitcode 1 --report-api-errors no --print-limit 5 \
        "$build/tests/$2" >"$logs/$1.$2" 2>&1; then
        echo "$1 $2: clean, after $SECONDS s"
    else
        echo "$1 $2: FAILED"
        grep -v -e '^\[ RUN ' -e '^\[ *OK \]' -e 'Host Frame' "$logs/$1.$2" | head -n 30
        touch "$logs/failed"
    fi
}

for tool in "$@"; do
    for name in test_bandwidth test_index_{select,add,errors} test_addmm{,_errors,_choices} \
        test_{vpq,nufft}_brief test_queue; do
        check "$tool" "$name" &
    done
    # The other tools keep a shadow of each byte, or of each access.
    for name in test_{index,addmm}_large test_vpq_{encode,accuracy,decode,search,train,faults} \
        test_nufft_{shapes,points,spread,errors,large}; do
        [ "$tool" != memcheck ] || check "$tool" "$name" &
    done
done
wait
[ ! -e "$logs/failed" ] && rm -r "$logs"
