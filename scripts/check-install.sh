#!/bin/bash
# Installs a build and the Python package into an empty folder, and uses each from there:
# check-install.sh BUILD
set -euo pipefail
build=$(realpath "$1")
source=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check "$source" \
    --config-settings "cmake.define.RAFTER_KERNEL_DIR=$build/kernels"
venv/bin/rafter info
venv/bin/python -c 'import numpy; numpy.save("ids.npy", [2, 0, 2])'
venv/bin/python "$source/examples/embedding.py" ids.npy
# The README's first Python block ends in assertions.
awk '/^```python/ { inside = 1; next } inside && /^```/ { exit } inside' "$source/README.md" >readme.py
grep -q '^assert' readme.py
venv/bin/python readme.py

cmake --install "$build" --prefix prefix >/dev/null
prefix/bin/rafter --version
PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name rafter.pc)")
export PKG_CONFIG_PATH
libdir=$(pkg-config --variable libdir rafter)

# Both libraries define exactly the functions that the headers declare.
cat prefix/include/rafter/*.h | sed -n 's/^RAFTER_API .*[ *]\(rafter_[a-z_]*\)(.*/\1/p' | sort >declared
nm --dynamic --defined-only --format=just-symbols "$libdir/librafter.so" | sort | diff declared -
nm --extern-only --defined-only --format=just-symbols "$libdir/librafter.a" | sort | diff declared -
if readelf --dynamic "$libdir/librafter.so" | grep NEEDED |
    grep -v -E '\[(libc|libm|libdl|libpthread|ld-linux[^.]*)\.so'; then
    echo "librafter links to more than the C library" >&2
    exit 1
fi

read -ra flags <<<"$(pkg-config --cflags --libs rafter)"
cc -std=c11 -pedantic -Wall -Werror "$source/examples/embedding.c" "${flags[@]}" -o shared
LD_LIBRARY_PATH=$libdir ./shared ids.npy
read -ra flags <<<"$(pkg-config --cflags --libs --static rafter)"
cc "$source/examples/embedding.c" "${flags[@]/#-lrafter/-l:librafter.a}" -o static
./static ids.npy
c++ -fsyntax-only -pedantic -Wall -Werror -x c++ prefix/include/rafter/rafter.h
cmake -S "$source/examples" -B found -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build found >/dev/null
found/embedding ids.npy
