#!/bin/bash
# Fuzzes the parsers with libFuzzer, ASan and UBSan: fuzz.sh [--seconds N] BUILD [TARGET...]
# The targets are in tests/fuzz. Without --seconds it makes a few runs of each, from a fixed seed.
# With it, BUILD keeps the corpus for the next time. An input that fails is saved there too.
set -euo pipefail
seconds= optimise=-O0 # Optimising takes longer than a few runs do.
[ "$1" != --seconds ] || { seconds=$2 optimise=-O1 && shift 2; }
mkdir -p "$1"
build=$(realpath "$1")
shift
(($#)) || set -- vectors vpq flags
declare -A runs=([vectors]=10000 [vpq]=1000 [flags]=10000)
declare -A longest=([vectors]=20000 [vpq]=8192 [flags]=256)

# The other operations would take most of the time to compile, so the objects are picked by name.
sanitize=("$optimise" -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
cmake -S . -B "$build" -G Ninja -DRAFTER_GPU=OFF -DCMAKE_C_COMPILER=clang-22 \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="${sanitize[*]}" >/dev/null
library='src/(core|gpu|queue|vpq)/|embedded/vpq_'
command='cli/(vectors/|vpq|flags|input|output|neighbours|progress|device|json|values)'
mapfile -t objects < <(ninja -C "$build" -t targets all | grep -oE "^[^:]*/($library|$command)[^:]*\.o")
ninja -C "$build" --quiet "${objects[@]}"
(cd "$build" && rm -f parsers.a && ar rcsT parsers.a "${objects[@]}")

seed_count=0
seed() { printf '%b' "$@" >"$seeds/$((++seed_count))"; }
seed_vectors() {
    local one='\x01\0\0\0' two='\x02\0\0\0' values='\0\0\x80\x3f\0\0\x20\xc0' type order
    for type in fvecs ivecs; do seed "$type\n$two$values$two$values"; done
    for type in fbin ibin; do seed "$type\n$one$two$values"; done
    for type in u8bin i8bin; do seed "$type\n$two$two\x80abc"; done
    seed "bvecs\n${two}ab${two}cd"
    seed "ibin\n$one$one$values"
    for type in '|b1 8' '|i1 8' '>u2 4' '<f2 4' '>i4 2' '<f4 2' '<u8 1' '>f8 1'; do
        for order in 'True ' False; do
            seed 'npy\n\x93NUMPY\x01\0\x3b\0' "{'descr': '${type% *}', 'fortran_order': $order, " \
                "'shape': (2, ${type#* }), }$values$values"
        done
    done
    seed 'npy\n\x93NUMPY\x02\0\x32\0\0\0' '{"descr":"<f16","shape":(1L,),"fortran_order":True}' \
        '\0\0\0\0\0\0\0\x80\xff\x3f\0\0\0\0\0\0'
    seed 'csv\n0.5,-2\n3,4.25\n1e3,6\n'
    seed 'csv\n\xef\xbb\xbfA title;;\r\n;;\r\nid;x;y\r\n"a ""b""";0,5;-2\r\nc;3;"4,25"\r\n;;\r\n'
    seed 'csv\n,0,1\n0,0.5,NA\n1,3,inf\n'
    seed 'csv\nnode,f0\n1,.5\n2,4\n3,7\n4,7\n5,0\n6,2\n7,8\n8,1\n'
    seed 'tsv\nuserId\tx\n70\t1,234\n5\t0,5\n'
    seed 'txt\n# 2 rows\n# x y\n0.5 -2\n3 4.25\n'
    seed 'vec\n3 2\nthe 0.5 -2\n. . 3 4.25\n2010 1e3 6\n'
}
seed_vpq() {
    cp tests/data/*.vpq "$seeds"
    seed '\x89VPQ\r\n'
    local shape
    for shape in '\x04\x01\0\x02\x09\0' '\x0c\x0c\x01\x28\x50\x07' '\x1f\x03\x04\0\x28\x0a'; do
        seed "$shape" 'ab\x80\x3fcd\x20\xc0ef\x11\x3egh\x40\x41ij\x90\xbfkl\x01\x40mn\x7f\xbe'
    done
}
seed_flags() {
    local words
    for words in 'build a.csv b.csv -o y.vpq --pq-dim 2 --pq-bits=4 --centers 2 --seed 7' \
        'build a.csv -o=x.vpq --shared-codebook --metric cosine --device cpu --pq-bits 5' \
        'search x.vpq a.csv -k 2 --probes=1 --truth ids.txt -o y.ivecs' \
        'search x.vpq b.csv --refine a.csv b.csv -o y.csv' 'decode x.vpq -o y.npy' 'info x.vpq' \
        'export x.vpq --faiss y' 'info --help' 'info note:\x20x' \
        'a --json --bx 8,16 -k -3 b -o c --probes=5 -h' \
        '-k 1024 --bx=1' '-k=1025' '-k -4' '--probes 0' '--bx 1,0' '--probes 9223372036854775808'; do
        seed "${words// /\\n}"
    done
}

# In memory, since a save waits for the disk.
folder=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$folder"' EXIT
export RAFTER_NUM_THREADS=1 CUDA_VISIBLE_DEVICES=
export ASAN_SYMBOLIZER_PATH=/usr/bin/addr2line UBSAN_OPTIONS=print_stacktrace=1
for target; do
    clang-22 "${sanitize[@]}" -fsanitize=fuzzer -Wall -Wextra -Werror -D_GNU_SOURCE -Iinclude \
        "tests/fuzz/$target.c" "$build/parsers.a" -o "$build/fuzz_$target"
    seeds=$folder/$target/seeds
    corpus=("$seeds")
    limit=(-seed=1 -runs="${runs[$target]}")
    if [ -n "$seconds" ]; then
        corpus=("$build/corpus/$target" "$seeds")
        limit=(-max_total_time="$seconds")
    fi
    mkdir -p "${corpus[@]}"
    "seed_$target"
    log=$build/$target.log
    if ! env -C "$folder/$target" "$build/fuzz_$target" "${limit[@]}" -max_len="${longest[$target]}" \
        -malloc_limit_mb=256 -timeout=60 -close_fd_mask=3 -artifact_prefix="$build/$target-" \
        "${corpus[@]}" 2>"$log"; then
        tail -n 60 "$log" >&2
        exit 1
    fi
    echo "$target: $(grep DONE "$log")"
done
