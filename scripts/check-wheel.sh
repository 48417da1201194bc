#!/bin/bash
# Installs a wheel into empty environments, and uses it there from Python, C and the shell:
# check-wheel.sh WHEEL
set -euo pipefail
wheel=$(realpath "$1")
source=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

if (($(stat --format %s "$wheel") >= 25000000)); then
    echo "$wheel is not under 25 MB" >&2
    exit 1
fi

# try PYTHON [REQUIREMENT...]. The bare PATH shows that installing and running need no compiler.
try() {
    "$1" -m venv --clear venv
    PATH=$work/venv/bin venv/bin/pip install --quiet --disable-pip-version-check "$wheel" "${@:2}"
    env -i venv/bin/rafter --version
    env -i RAFTER_CPU_FFT=builtin venv/bin/python "$source/tests/install/operations.py"
}

# The oldest versions that are promised, and the newest Python that is here. pyenv's commands work
# only once their version is chosen.
found() { PYENV_VERSION=$1 "python$1" -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null; }
if oldest=$(found 3.10); then
    try "$oldest" 'numpy==1.23.*'
else
    echo "SKIPPED Python 3.10: it is not installed"
fi
newest=python3
for minor in {11..20}; do
    if python=$(found "3.$minor"); then newest=$python; fi
done
try "$newest"

venv/bin/rafter info | tee info
if grep --quiet CPU-only info; then exit 1; fi

# Without the stubs in the wheel, the import would be an error.
"$source/.venv/bin/mypy" --strict --python-executable venv/bin/python \
    --python-version "$(venv/bin/python -c 'import sys; print("%d.%d" % sys.version_info[:2])')" \
    "$source/tests/install/operations.py"

"$source/scripts/check-prefix.sh" "$(venv/bin/python -c 'import rafter; print(rafter.__path__[0])')"
