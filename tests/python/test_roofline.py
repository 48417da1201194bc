"""Reads `rafter bench --svg` as a person would, by its axes, and compares it with the JSON."""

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


@pytest.fixture
def draw(command, tmp_path):
    def picture_and_report(*words):
        done = command("bench", *words, "--quick", "--json", "--svg", tmp_path / "roofline.svg")
        return Picture(tmp_path / "roofline.svg"), json.loads(done.stdout)

    return picture_and_report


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
    for path in (tmp_path, tmp_path / "absent/roofline.svg"):
        done = command("bench", "--svg", path, status=1)
        assert (done.stdout, f"{path}: cannot be written" in done.stderr) == ("", True)


def test_a_failure_leaves_the_old_file(command, tmp_path):
    path = tmp_path / "roofline.svg"
    path.write_text("old")
    command("bench", "--svg", path, "--device", "cuda", status=1, CUDA_VISIBLE_DEVICES="")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
