#!/bin/bash
# Installs the working tree by a git URL into an empty environment, with any CUDA toolkit hidden,
# and uses it there. The kernels that this compiles are left in KERNELS: check-git-install.sh KERNELS
set -euo pipefail
kernels=$(realpath --canonicalize-missing "$1")
source=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# pip takes only what is committed, so the tree gets a repository of its own.
git init --quiet "$work/clone"
git ls-files -z --cached --others --exclude-standard |
    git --git-dir "$work/clone/.git" --work-tree . update-index --add --remove -z --stdin
git -C "$work/clone" -c user.name=Rafter -c user.email=rafter@invalid \
    commit --quiet --no-gpg-sign --message "The working tree"
cd "$work"
python3 -m venv venv

path=
IFS=: read -ra folders <<<"$PATH"
for folder in "${folders[@]}"; do
    [[ -e $folder/nvcc && ! -e $folder/cc ]] || path+=${path:+:}$folder
done
if ! PATH=$path CUDA_HOME=$work/no-toolkit venv/bin/pip install --verbose "git+file://$work/clone" \
    --config-settings "build-dir=$work/build" \
    --config-settings cmake.define.RAFTER_WERROR=ON >log 2>&1; then
    cat log >&2
    exit 1
fi
grep 'The kernels are compiled by .*/nvidia/cu13/bin/nvcc' log
mkdir -p "$kernels"
cp build/kernels/*.{fatbin,report} "$kernels"
rm -rf build clone

venv/bin/rafter info | tee info
if grep --quiet CPU-only info; then exit 1; fi
venv/bin/python "$source/tests/install/operations.py"
