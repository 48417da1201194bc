#!/bin/bash
# Builds and runs a C program against an installed Rafter, by pkg-config and by find_package:
# check-prefix.sh PREFIX
set -euo pipefail
prefix=$(realpath "$1")
source=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"$source/.venv/bin/python" -c 'import numpy; numpy.save("ids.npy", [2, 0, 2])'

PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name rafter.pc)")
export PKG_CONFIG_PATH
libdir=$(pkg-config --variable libdir rafter)

# A library defines exactly the functions that the headers declare.
cat "$prefix"/include/rafter/*.h |
    sed -n 's/^RAFTER_API .*[ *]\(rafter_[a-z_]*\)(.*/\1/p' | sort >declared
nm --dynamic --defined-only --format=just-symbols "$libdir/librafter.so" | sort | diff declared -
if readelf --dynamic "$libdir/librafter.so" | grep NEEDED |
    grep -v -E '\[(libc|libm|libdl|libpthread|ld-linux[^.]*)\.so'; then
    echo "librafter links to more than the C library" >&2
    exit 1
fi
c++ -fsyntax-only -pedantic -Wall -Werror -x c++ "$prefix/include/rafter/rafter.h"

read -ra flags <<<"$(pkg-config --cflags --libs rafter)"
cc -std=c11 -pedantic -Wall -Werror "$source/examples/embedding.c" "${flags[@]}" \
    -Wl,-rpath,"$libdir" -o shared
./shared ids.npy

cmake -S "$source/examples" -B found -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build found >/dev/null
found/embedding ids.npy

# The rest is what `cmake --install` gives and a wheel does not.
[ ! -e "$prefix/__init__.py" ] || exit 0
"$prefix/bin/rafter" --version
nm --extern-only --defined-only --format=just-symbols "$libdir/librafter.a" | sort | diff declared -
read -ra flags <<<"$(pkg-config --cflags --libs --static rafter)"
cc "$source/examples/embedding.c" "${flags[@]/#-lrafter/-l:librafter.a}" -o static
./static ids.npy
