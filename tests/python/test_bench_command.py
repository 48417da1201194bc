"""`rafter bench`. Its picture is read by its axes, and compared with the JSON."""

import functools
import itertools
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

SVG = "{http://www.w3.org/2000/svg}"


def numbers(text):
    return [float(number) for number in re.findall(r"-?[\d.]+", text)]


class Picture:
    def __init__(self, path):
        self.root = ElementTree.parse(path).getroot()
        self.text = " ".join(self.root.itertext())
        self.scales = []
        for axis, name in enumerate("xy"):
            ticks = [
                (numbers(line.get("d"))[axis], np.log10(float(label.text)))
                for line, label in itertools.pairwise(self.root)
                if line.get("class") == name
            ]
            self.scales.append(np.polyfit(*np.transpose(ticks), 1))

    def read(self, x, y):
        """Operations a byte, and operations a second."""
        assert 0 < x < float(self.root.get("width"))
        assert 0 < y < float(self.root.get("height"))
        return 10 ** np.polyval(self.scales[0], x), 10 ** (12 + np.polyval(self.scales[1], y))

    def roof(self):
        corners = self.root.find(f"{SVG}polyline").get("points").split()
        return [self.read(*numbers(corner)) for corner in corners]

    def points(self):
        return {
            point[0].text.partition(":")[0]: self.read(*numbers(point.get("transform")))
            for point in self.root.findall(f"{SVG}path[{SVG}title]")
        }


@pytest.fixture(scope="module")
def draw(command, tmp_path_factory):
    """A run takes seconds, so tests share it."""

    @functools.cache
    def picture_and_report(*words):
        path = tmp_path_factory.mktemp("bench") / "roofline.svg"
        done = command("bench", *words, "--quick", "--json", "--svg", path)
        return Picture(path), json.loads(done.stdout)

    return picture_and_report


def test_bench_runs_and_checks_each_case(draw, device):
    _, report = draw("--device", device)
    results = report["results"]
    operations = ["bandwidth"] + ["index"] * 24
    if float(report["device"]["compute_capability"] or "inf") >= 8:
        operations += ["addmm"] * 11 + ["vpq"] * 9
    operations += ["nufft"] * 21
    assert [result["operation"] for result in results] == operations
    assert len({result["case"] for result in results}) == len(operations)
    for result in results:
        share = result["floor_seconds"] / result["seconds"]["median"]
        assert result["share_of_ceiling"] == pytest.approx(share, rel=1e-5)
        assert (result["flops_per_second"] is None) == (result["operation"] != "addmm")


def test_bench_says_what_stands_for_the_arithmetic_ceiling(command):
    output = command("bench", "addmm", "--device", "cpu", "--quick").stdout
    squares = re.findall(r"^addmm +(\d+)x\1x\1 .* (\S+)$", output, re.MULTILINE)
    best = max((rate for _, rate in squares), key=float)
    assert f"square product in\nthis run, {best} TFLOP/s, stands for it" in output


def test_each_case_and_the_roof_are_drawn_where_they_were_measured(draw, device):
    picture, report = draw("--device", device)
    assert f"Rafter on {report['device']['name']}" in picture.text
    assert "--quick" in picture.text
    points, copy = picture.points(), report["ceilings"]["copy"]["median"]
    assert len(points) == len(report["results"])
    for result in report["results"]:
        operations = result["operations"]
        expected = operations / result["bytes"], operations / result["seconds"]["median"]
        assert points[f"{result['operation']} {result['case']}"] == pytest.approx(expected, 0.01)
    start, ridge, end = picture.roof()
    assert [start[1] / start[0], ridge[1] / ridge[0]] == pytest.approx([copy, copy], 0.01)
    if flat := report["best_square_flops_per_second"]:
        assert [ridge[1], end[1]] == pytest.approx([flat, flat], 0.01)

    for result in report["results"]:
        if result["operation"] == "addmm":
            m, n, k = numbers(result["case"])
            bias = m * n if "full" in result["case"] else n
            expected = [2 * m * n * k, 2 * (m * k + k * n + m * n + bias)]
            assert [result["operations"], result["bytes"]] == pytest.approx(expected)
        elif result["operation"] != "bandwidth":
            assert result["bytes"] == pytest.approx(result["floor_seconds"] * copy, 1e-5)


def test_without_addmm_the_roof_is_only_a_slope(draw):
    picture, report = draw("bandwidth", "--device", "cpu")
    ((intensity, _),) = picture.points().values()
    assert intensity == pytest.approx(64 / (65 * 4), 0.01)
    slopes = [rate / intensity for intensity, rate in picture.roof()]
    assert slopes == pytest.approx([report["ceilings"]["copy"]["median"]] * 3, 0.01)
    assert "no flat part" in picture.text


def test_a_file_that_cannot_be_written_is_refused_before_any_work(command, tmp_path):
    (tmp_path / "folder.svg").mkdir()
    for path in (tmp_path / "folder.svg", tmp_path / "absent/roofline.svg"):
        done = command("bench", "--svg", path, status=1)
        assert (done.stdout, f"{path}: cannot be written" in done.stderr) == ("", True)


def test_a_failure_leaves_the_old_file(command, tmp_path):
    path = tmp_path / "roofline.svg"
    path.write_text("old")
    command("bench", "--svg", path, "--device", "cuda", status=1, CUDA_VISIBLE_DEVICES="")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
