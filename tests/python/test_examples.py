import importlib.util
import re
import sys

import numpy as np
import pytest


@pytest.fixture(params=["c", "python"])
def example(request, root, build):
    if request.param == "c":
        return [build / "examples/embedding"]
    return [sys.executable, root / "examples/embedding.py"]


def test_a_gradient_of_ones_counts_each_airports_routes(run, example, data, device):
    if len(example) > 1:
        pytest.importorskip("torch")
    files = [data / f"index/routes_{name}.npy" for name in ("airline", "source", "destination")]
    lines = run(*example, "--device", device, *files).stdout.splitlines()[1:]
    expected = [
        ("float32", [(568, 199, 2484, 2484), (3425, 202, 915, 915), (3425, 202, 911, 911)]),
        ("bfloat16", [(568, 199, 2484, 2480), (3425, 202, 915, 916), (3425, 202, 911, 912)]),
    ]
    assert lines == [
        f"{file}, {dtype}: all {rows} rows are right; id {busiest} is used {uses} times, "
        f"and its gradient is {gradient}"
        for dtype, facts in expected
        for file, (rows, busiest, uses, gradient) in zip(files, facts, strict=True)
    ]


def test_any_file_of_indices_works_and_a_bad_one_is_named(run, example, tmp_path):
    file = tmp_path / "ids.npy"
    np.save(file, np.array([3, 9, 3]))
    lines = run(*example, file).stdout.splitlines()
    assert lines[1].endswith("all 10 rows are right; id 3 is used 2 times, and its gradient is 2")
    assert len(lines) == (3 if len(example) == 1 or importlib.util.find_spec("torch") else 2)
    for values in (np.ones(3), np.ones((2, 2), "int32"), np.array([-1], "int32")):
        np.save(file, values)
        assert run(*example, file, status=1).stderr.startswith(f"{file}: ")


def test_the_digits_are_compressed_and_found(run, root, device):
    pytest.importorskip("sklearn")
    text = run(sys.executable, root / "examples/digits.py", "--device", device).stdout
    assert text.startswith(f"On {device}")
    assert "1597 images of 256 bytes take 20 bytes each" in text
    lost, recall, read, refined_recall, refined_read = map(float, re.findall(r"([\d.]+)%", text))
    assert lost < 3
    assert 85 < recall < refined_recall
    assert refined_recall > 97
    assert min(read, refined_read) > 90


def test_a_network_of_addmms_learns_the_digits(run, root):
    pytest.importorskip("sklearn")
    text = run(sys.executable, root / "examples/classifier.py").stdout
    trained, held_out = map(float, re.findall(r"([\d.]+)%", text))
    assert trained > 98
    assert held_out > 88
