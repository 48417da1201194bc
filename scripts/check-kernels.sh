#!/bin/bash
# Fails if ptxas reports a stack frame, a spill or serialised wgmma in any kernel:
# check-kernels.sh BUILD
set -euo pipefail

# Kernels that may have one, between spaces. Give each a comment with its measured reason.
exceptions=""

reports=()
for source in src/*/*.cu; do
    family=$(basename "$(dirname "$source")")_$(basename "$source" .cu)
    [[ $family = *_portable ]] || reports+=("$1/kernels/$family.hopper.report")
    [[ $family = *_hopper ]] || reports+=("$1/kernels/$family.portable.report")
done
awk -v exceptions=" $exceptions " '
    /Function properties for/ { name = $NF }
    /Potential Performance Loss/ {
        print FILENAME ": " $0
        failed = 1
    }
    /bytes stack frame/ {
        seen[FILENAME] = ++kernels
        if ($1 + $5 + $9 > 0 && index(exceptions, " " name " ") == 0) {
            print FILENAME ": " name ":" $0
            failed = 1
        }
    }
    END {
        for (i = 1; i < ARGC; i++)
            if (!(ARGV[i] in seen)) {
                print ARGV[i] ": reports no kernel"
                failed = 1
            }
        if (!failed)
            print kernels " kernels have no stack frame and no spill"
        exit failed
    }' "${reports[@]}"
