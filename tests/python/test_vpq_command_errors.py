"""What rafter vpq says of bad files and bad usage."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from vpq_command_support import (  # noqa: F401
    CPU,
    in_an_empty_folder,
    save_vecs,
    small_files,
    vpq,
)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("build x.npy cut.fvecs -o x.vpq", "cut.fvecs: row 199 is truncated"),
        ("build cut.npy -o x.vpq", "cut.npy: the header claims 200 rows .* truncated at row 199"),
        ("build ragged.fvecs -o x.vpq", "ragged.fvecs: row 7 has 9 values"),
        ("build ragged.csv -o x.vpq", "ragged.csv: line 2 has 1 values"),
        ("build x.npy nan.npy -o x.vpq", "nan.npy: row 2 has a NaN in column 3"),
        ("build x.npy narrow.npy -o x.vpq", "narrow.npy: row 0 has 9 values, .* x.npy have 10"),
        ("build wide.npy -o x.vpq", "wide.npy: row 0 has 8193 values, but the limit is 8192"),
        ("build absent.npy -o x.vpq", "absent.npy: cannot be opened"),
        ("build nan.npy -o absent/x.vpq", "absent/x.vpq: cannot be written: No such"),
        ("build nan.npy -o .", "cannot be written: it is not a regular file"),
        ("search x.vpq narrow.npy -o old.npy", "narrow.npy: row 0 has 9 values, .* x.vpq have 10"),
        ("search x.vpq late.npy -o old.npy", "late.npy: row 1202 has a NaN"),
        ("search x.vpq late.npy", "late.npy: row 1202 has a NaN"),
        ("search x.vpq nan.npy -o absent/ids.npy", "absent/ids.npy: cannot be written"),
        ("search x.vpq q.npy --refine nan.npy", "nan.npy: row 2 has a NaN"),
        ("search x.vpq q.npy --refine narrow.npy", "narrow.npy: row 0 has 9 values"),
        ("search x.vpq q.npy --refine q.npy", "q.npy: --refine has 5 rows .* x.vpq has 200"),
        ("search x.vpq x.npy --truth old.npy", "old.npy: has 5 rows, but x.npy has 200 queries"),
        ("search x.vpq q.npy --truth old.npy", "old.npy: row 4 has the id 200, but x.vpq has 200"),
        ("search x.vpq q.npy --truth q.npy", "q.npy: row 0 .* not an exact id"),
        ("search cut.vpq q.npy", "cut.vpq"),
        ("decode cut.vpq -o old.npy", "cut.vpq"),
        ("export cut.vpq --faiss x.faiss", "cut.vpq"),
        ("export cut.vpq --faiss absent/x.faiss", "absent/x.faiss: cannot be written"),
        ("info x.npy", "x.npy"),
    ],
)
def test_bad_files_are_named_and_nothing_is_written(x, words, message):
    nan = x.copy()
    nan[2, 3] = np.nan
    np.save("nan.npy", nan)
    np.save("late.npy", np.concatenate([x] * 6 + [nan]))
    np.save("narrow.npy", x[:, :9])
    np.save("wide.npy", np.zeros((1, 8193), np.int8))
    np.save("old.npy", [[0], [1], [2], [199], [200]])
    save_vecs("x.fvecs", x)
    save_vecs("ragged.fvecs", [*x[:7], x[7, :9], *x[8:]])
    Path("ragged.csv").write_text("1.5,2\n3\n")
    for extension in ("fvecs", "npy", "vpq"):
        Path(f"cut.{extension}").write_bytes(Path(f"x.{extension}").read_bytes()[:-5])
    device = CPU if words.startswith(("build", "search")) else ()
    assert re.fullmatch(f"rafter: .*{message}.*\n", vpq(*words.split(), *device, status=1).stderr)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "usage: rafter vpq build"),
        ("fly", 'no command called "fly"'),
        ("build x.npy", "needs files of vectors, and -o FILE"),
        ("build -o y.vpq", "needs files of vectors"),
        ("build x.npy -o y.vpq --pq-bits 0", "from 4 to 8"),
        ("build x.npy -o y.vpq --pq-bits 56", "from 4 to 8"),
        ("build x.npy -o y.vpq --pq-dim 11 --device cpu", "x.npy have only 10 values"),
        ("build x.npy -o y.vpq --seed=", '--seed is ""'),
        ("build x.npy -o y.vpq --seed -1", '--seed is "-1"'),
        ("build x.npy -o y.vpq --metric l1", "l2, inner_product or cosine"),
        ("build x.npy -o y.vpq --device tpu", 'no device called "tpu"'),
        ("build x.npy -o -h", "-o needs a value"),
        ("build -o q.npy x.npy", "names a file of vectors"),
        ("build q.npy x.npy -o soft", "would replace the input x.npy"),
        ("search x.vpq", "takes two files"),
        ("search x.vpq q.npy x.npy", "takes two files"),
        ("search x.vpq q.npy -k 1025", "from 1 to 1024"),
        ("search x.vpq q.npy -o ids.json", "must end in .npy"),
        ("search x.vpq q.npy -o ./q.npy", "would replace the input q.npy"),
        ("search x.vpq q.npy --truth x.npy -o x.npy", "would replace the input x.npy"),
        ("search x.vpq q.npy --refine q.npy x.npy -o x.npy", "would replace the input x.npy"),
        ("search x.vpq q.npy --refine hard.npy --refine x.npy -o hard.npy", "given only once"),
        ("decode x.vpq -o a.npy -o b.npy", '-o may be given only once, but got "a.npy" and'),
        ("export x.vpq --faiss=", "--faiss needs a file's name"),
        ("decode x.vpq", "needs -o"),
        ("decode x.vpq -o y.csv", "writes a .npy file"),
        ("decode x.vpq -o hard.npy", "would replace the input x.vpq"),
        ("info", "takes one FILE"),
        ("export x.vpq", "needs --faiss"),
        ("export x.vpq --faiss x.vpq", "would replace the input x.vpq"),
        ("export x.vpq --faiss x.npy", "names a .vpq file or a file of vectors"),
        ("export --faiss other.VPQ x.vpq", "names a .vpq file or a file of vectors"),
    ],
)
def test_bad_usage_is_named(x, words, message):
    os.symlink("x.npy", "soft")
    os.link("x.vpq", "hard.npy")
    assert message in vpq(*words.split(), status=2).stderr


@pytest.mark.parametrize("name", ["", "build", "search", "decode", "info", "export"])
def test_help(name):
    assert vpq(*name.split(), "--help").stdout.startswith("usage: rafter vpq")


def test_the_help_and_the_docs_give_the_same_usage():
    page = " ".join((Path(__file__).parents[2] / "docs" / "vpq-command.md").read_text().split())
    synopsis = " ".join(vpq("--help").stdout.split("\n\n")[0].split())
    for usage in synopsis.split("rafter vpq ")[1:]:
        assert re.search(re.escape(f"rafter vpq {usage.strip()}") + r"(`| \|)", page)
