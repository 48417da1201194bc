"""The examples give a file as people save it the clean one's values, or say what is wrong."""

import re
import sys

import numpy as np
import pytest

NAMES = ("t", "mag", "magerr")
CLEAN = "t,mag,magerr\n52650.125,15.969,0.035\n52651,-16,4e-2\n"
COLUMNS = [[52650.125, 52651], [15.969, -16], [0.035, 0.04]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]


def quoted(text, between):
    return re.sub(rf"[^{between}\n]+", r'"\g<0>"', text)


@pytest.fixture
def read(example_module, tmp_path):
    def columns(text, names=NAMES, words=()):
        path = tmp_path / "CURVE.CSV"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return example_module("csv_table").read_columns(path, names, words)

    return columns


FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mark": "\ufeff" + CLEAN,
    "no heading": BODY,
    "mark and no heading": "\ufeff" + BODY,
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "quotes": quoted(CLEAN, ","),
    "quoted decimal commas": quoted(EUROPEAN, ";").replace(";", ","),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n") + ",,\n",
    "title": "LINEAR 11375941; seen from Socorro, 2003\n\n" + CLEAN,
    "padded title": "LINEAR 11375941;;\n;;\n" + EUROPEAN,
    "comments": "#" + CLEAN + "# 2 nights; 1 star\n",
    "other names": "MJD, V, sigma\n" + BODY.replace(",", ", "),
    "other order": ",Mag,T (days),MagErr\n0,15.969,52650.125,0.035\n1,-16,52651,.04",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_has_the_clean_files_values(read, form):
    assert read(FORMS[form]) == COLUMNS


def test_words_are_kept_as_they_are(read):
    assert read('1,5;"A,1";2\n', ("time", "T1", "U"), {"T1"}) == [[1.5], ["A,1"], [2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("utf-16"), "it is not UTF-8 text"),
        ("", "no line holds numbers"),
        (CLEAN.replace(",", " "), "no line holds numbers with commas, semicolons or tabs"),
        (CLEAN.replace(".", ","), "line 2 has 6 values, but no heading names the 3 columns"),
        (CLEAN + "52652,16\n", "line 4 has 2 values, but line 2 has 3"),
        (CLEAN + "52652,,0.1\n", "line 4: mag is empty"),
        (CLEAN + "#DIV/0!,16,0.1\n", "line 4: t is '#DIV/0!', but it must be a finite number"),
        (CLEAN + "52652,1e999,0.1\n", "line 4: mag is '1e999', but it must be a finite"),
        ("52649,nan,nan\n" + BODY, "line 1: mag is 'nan'"),
        (EUROPEAN + "52.652;16;1\n", "line 4: t is 52.652, but others have another decimal mark"),
        ("mag,day,error\n" + BODY, "the heading must name all of the 3 columns t, mag, magerr"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(SystemExit, match=f"CURVE.CSV: {message}"):
        read(text)


@pytest.mark.parametrize(
    ("image", "spokes", "message"),
    [
        (np.ones((4, 4), complex), np.zeros((3, 2)), "image.NPY: it holds complex128"),
        (np.ones((4, 4)), np.full((3, 2), np.nan), "spokes.NPY: a value is not finite"),
        (np.ones((4, 4)), np.full((3, 2), np.pi), "spokes.NPY: it reaches 3.14159, but"),
    ],
)
def test_a_scan_that_would_be_misread_is_refused(run, root, tmp_path, image, spokes, message):
    files = {tmp_path / "image.NPY": image, tmp_path / "spokes.NPY": spokes}
    for path, array in files.items():
        with path.open("wb") as file:
            np.save(file, array)
    assert message in run(sys.executable, root / "examples/radial_mri.py", *files, status=1).stderr
