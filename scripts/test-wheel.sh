#!/bin/bash
# Runs the Python tests against a wheel, with no network and no change to PYTHON's environment:
# test-wheel.sh [--gpu] WHEEL PYTHON [PYTEST ARGUMENT...]
set -euo pipefail
gpu=()
[ "$1" != --gpu ] || { gpu=(--gpu) && shift; }
if [ ! -f "$1" ]; then
    echo "There is no wheel at $1: 'make wheel' builds one." >&2
    exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The tests expect a build folder, so the wheel's files are laid out as one.
"$2" -m pip install --quiet --disable-pip-version-check --no-index --no-deps \
    --target "$work/python" "$1"
package=$work/python/rafter
ln -s "$package/rafter" "$package/librafter.so" "$work"
mkdir "$work/examples"
cc -I"$package/include" examples/embedding.c -L"$package" -lrafter -Wl,-rpath,"$package" \
    -o "$work/examples/embedding"
scripts/test.sh "${gpu[@]}" --python-only "$work" "${@:2}"
