"""Files of vectors and of true neighbours, as other programs save them."""

from pathlib import Path

import numpy as np
import pytest

from vpq_command_support import (
    CPU,
    built,
    in_an_empty_folder,  # noqa: F401
    save_bin,
    save_vecs,
    small_files,  # noqa: F401
    vpq,
)

# The header, a column's name, what starts a row, the separator, the decimal mark and the newline.
WRITERS = {
    "Excel": ("\ufeff{names}", "x{}", "", ",", ".", "\r\n"),
    "Excel in German": ("sep=;\r\nID;{names}", "Spalte{}", "{row};", ";", ",", "\r\n"),
    "Excel for old Macs": ("", "", "", "\t", ".", "\r"),
    "LibreOffice": ('"My table";;\n;;\n{names}', '"x{}"', "", ";", ",", "\n"),
    "pandas": (",{names}", "{}", "{row},", ",", ".", "\n"),
    "pandas, saved twice": (",Unnamed: 0,{names}", "{}", "{row},{row},", ",", ".", "\n"),
    "pandas with ids": (",id,{names}", "f{}", "{row},7{row},", ",", ".", "\n"),
    "R's write.csv2": ('"";{names}', '"V{}"', '"{row}";', ";", ",", "\n"),
    "R's write.table": ("{names}", '"V{}"', '"{row}" ', " ", ".", "\n"),
    "MATLAB's writetable": ("{names}", "Var{}", "", ",", ".", "\r\n"),
    "MATLAB's save -ascii": ("", "", "   ", "   ", ".", "\n"),
    "Octave": ("# name: x\n# type: matrix\n# rows: 5", "", " ", " ", ".", "\n"),
    "NumPy": ("# {names}", "x{}", "", " ", ".", "\n"),
}


def save_as(writer, name, rows):
    header, column, start, separator, mark, end = WRITERS[writer]
    lines = [header.format(names=separator.join(map(column.format, range(rows.shape[1]))))]
    for row, values in enumerate(rows.tolist()):
        lines.append(start.format(row=row) + separator.join(map(str, values)).replace(".", mark))
    Path(name).write_bytes((end.join(lines) + end).encode())


def nearest(x, queries):
    return np.argsort(((queries[:, None] - x) ** 2).sum(-1))[:, :10]


@pytest.mark.parametrize("writer", WRITERS)
def test_every_writers_files_give_the_clean_files_results(x, writer):
    queries = x[[9, 3, 70, 5, 41]]
    tables = {"x": x, "q": queries, "truth": nearest(x, queries)}
    for name, rows in tables.items():
        np.save(f"{name}.npy", rows)
        save_as(writer, f"{name}.TXT", rows)
    assert built("x.TXT") == Path("x.vpq").read_bytes()
    results = []
    for kind in ("npy", "TXT"):
        words = f"search x.vpq q.{kind} --truth truth.{kind} --refine x.{kind} -o found.csv"
        results.append((vpq(*words.split(), *CPU).stdout, Path("found.csv").read_text()))
    assert results[0] == results[1]


def test_queries_that_are_their_own_nearest_rows_are_not_taken_for_an_index(x):
    np.save("q.npy", x[:20])
    truth = nearest(x, x[:20])
    words = ("search", "x.vpq", "q.npy", "--refine", "x.npy", "-k", 3, *CPU, "--truth", "truth.csv")
    np.savetxt("truth.csv", truth, "%d", ",")
    assert "may number the queries or be their nearest rows" in vpq(*words, status=1).stderr
    names = ",".join(f"n{i}" for i in range(10))
    for header, rows in [
        (names, truth),
        (names.replace(",", "_id,") + "_id", truth),
        (f"query,{names}", np.c_[range(20), truth]),
        ("first,second,third_id", truth[:, :3]),
    ]:
        np.savetxt("truth.csv", rows, "%d", ",", header=header, comments="")
        assert vpq(*words).stdout == "recall 3@3: 1.0000, over 20 queries\n"


def test_true_ids_that_count_from_1_are_pointed_out(x):
    words = ("search", "x.vpq", "q.npy", "--refine", "x.npy", "-k", 1, *CPU, "--truth", "t.ivecs")
    truth = np.arange(5, dtype=np.int32)[:, None]
    save_vecs("t.ivecs", truth)
    assert vpq(*words).stderr == ""
    save_vecs("t.ivecs", truth + 1)
    done = vpq(*words)
    assert done.stdout.startswith("recall 1@1: 0.0000")
    assert done.stderr.endswith("subtract 1: the recall is then 1.0000\n")
    save_vecs("t.ivecs", truth + 196)
    assert "count from 1" in vpq(*words, status=1).stderr


def test_int64_ids_are_not_taken_for_ids_and_distances(x):
    save_bin("truth.ibin", nearest(x, x[:5]))
    refused = vpq("search", "x.vpq", "q.npy", "--truth", "truth.ibin", *CPU, status=1)
    assert refused.stderr.startswith("rafter: truth.ibin: seems to hold int64 values")
