#!/bin/bash
# Compares a library, built with debug information, with the recorded ABI:
# check-abi.sh [--record] LIBRARY
# Any difference fails. --record takes in an addition, and refuses anything else.
set -euo pipefail
record=tests/librafter.abi
library=${*: -1}
found=$(mktemp)
trap 'rm -f "$found"' EXIT

abidw --headers-dir include/rafter --drop-private-types --exported-interfaces-only \
    --drop-undefined-syms --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed \
    --short-locs --no-show-locs --type-id-style hash --out-file "$found" "$library"
if ! grep --quiet "<class-decl name='rafter_array'" "$found"; then
    echo "$library has no debug information, without which only its symbols would be compared" >&2
    exit 1
fi

if abidiff --harmless "$record" "$found"; then
    echo "The ABI is as recorded"
    exit
elif [ "$1" != --record ]; then
    echo "The ABI differs from $record. If it only gains, run: $0 --record $library" >&2
    exit 1
fi

# These are the report's lines for new members at the end of a struct that has a struct_size, and
# for new values of an enum. abidiff's own rule for the first also hides members that have moved.
additions=(
    -e '^$' -e ' summary: '
    -e "^'(struct rafter_\w+_(args|info|rates)|enum rafter_\w+)' changed:$"
    -e "^  type size (changed from [0-9]+ to [0-9]+|hasn't changed)"
    -e '^  [0-9]+ (data member|enumerator) insertions?:$'
    -e "^    '[^']+'(, at offset [0-9]+ \(in bits\)| value '[0-9]+')$"
)
report=$(abidiff --harmless --leaf-changes-only --no-added-syms "$record" "$found" 2>&1) || true
if grep --extended-regexp --invert-match "${additions[@]}" <<<"$report" >&2; then
    echo "That breaks programs built against the recorded ABI" >&2
    exit 1
fi
cp "$found" "$record"
