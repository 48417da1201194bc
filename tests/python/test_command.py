import json
import re
import shlex

import pytest

import rafter

LINE = re.compile(
    r"bandwidth = (\d+\.\d{3}) GB/s, bx = (\d+), tx = (\d+), len_vec = (\d+), bytes = ([\d.]+) MB"
)
SMALL = shlex.split("--xo 8 --k 4 --xi 256 --bx 2 --tx 32 --vec 1")


def test_info_shows_each_device_and_its_path(command):
    lines = command("info", RAFTER_CPU_PATH="baseline").stdout.splitlines()
    assert lines[0] == f"rafter {rafter.__version__}"
    assert re.match(r"cpu: .*, baseline path, \d+ thread", lines[1])
    listed = json.loads(command("info", "--json").stdout)["devices"]
    assert [d["id"] for d in listed] == [d.id for d in rafter.devices()]


def test_info_says_why_there_is_no_gpu(command):
    last = command("info", CUDA_VISIBLE_DEVICES="").stdout.splitlines()[-1]
    assert re.match(r"cuda: not usable: .*(driver|CPU-only)", last)


@pytest.mark.usefixtures("gpu")
def test_the_portable_path_can_be_forced(command):
    assert "portable path" in command("info", RAFTER_GPU_PATH="portable").stdout
    assert "RAFTER_GPU_PATH is" in command("bench", status=2, RAFTER_GPU_PATH="fast").stderr


def test_tvms_own_example_works_as_typed(command):
    typed = (
        '"nvidia/geforce-rtx-3090-ti" --dtype "float32" --bx "8,16,32,64,128,256" '
        '--tx "32,64,128,256,512,1024" --vec "1,2,4"'
    )
    output = command("bandwidth", *shlex.split(typed)).stdout
    found = [match.groups() for line in output.splitlines() if (match := LINE.fullmatch(line))]
    assert [line[1:] for line in found] == [
        (str(bx * 4096 // (tx * vec)), str(tx), str(vec), "1040.0")
        for bx in (8, 16, 32, 64, 128, 256)
        for tx in (32, 64, 128, 256, 512, 1024)
        for vec in (1, 2, 4)
    ]
    assert f"\npeak bandwidth: {max(float(line[0]) for line in found):.3f} GB/s\n" in output
    assert rafter.devices()[:2][-1].name in output
    for text in ["a GB is 2^30 bytes", "The fastest shape is --bx", "L2 read", "spread"]:
        assert text in output
    assert re.search(r"copy .*bytes count twice", output)


def test_with_no_gpu_a_tag_measures_the_cpu_and_says_so(command):
    output = command("bandwidth", "nvidia/nvidia-a100", *SMALL, CUDA_VISIBLE_DEVICES="").stdout
    assert "There is no GPU to measure, so this is the CPU" in output
    refused = command("bandwidth", "cuda", *SMALL, status=1, CUDA_VISIBLE_DEVICES="")
    assert re.search("driver|CPU-only", refused.stderr)


def test_a_small_size_warns_and_an_impossible_shape_is_skipped(command, device):
    output = command("bandwidth", device, *SMALL, "--tx=32, 2048", "--target_host", "llvm").stdout
    assert "it measures the cache" in output
    assert "skipped --bx 2 --tx 2048 --vec 1: a block has at most 1024 threads" in output
    assert [line[-1] for line in LINE.findall(output)] == [str(8 * 5 * 256 * 4 / 2**20)]


def test_json_has_it_all(command, device):
    words = [
        "bandwidth",
        f"--device={device}",
        *SMALL,
        "--vec",
        "2,3,8",
        "--dtype",
        "bfloat16",
        "--json",
    ]
    report = json.loads(command(*words).stdout)
    sweep, ceilings = report["sweep"], report["ceilings"]
    assert (sweep["bytes"], sweep["dtype"]) == (8 * 5 * 256 * 2, "bfloat16")
    assert [shape["rate"] is None for shape in sweep["shapes"]] == [False, True, False]
    assert sweep["best"] == max(sweep["shapes"][::2], key=lambda shape: shape["rate"]["median"])
    assert "cache" in sweep["warning"]
    assert ceilings["copy"]["min"] <= ceilings["copy"]["median"] <= ceilings["copy"]["max"]
    for value in (ceilings["host_to_device"], ceilings["share_of_theoretical"]["read"]):
        assert (value is None) == (device == "cpu")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "usage"),
        ("fly", 'no command called "fly"'),
        ("info cpu", "takes no arguments"),
        ("bench fly", 'no operation called "fly"'),
        ("bench --svg", "--svg needs a value"),
        ("bench --svg index", '--svg is "index", but the picture\'s name must end in .svg'),
        ("bench --json=1", "--json takes no value"),
        ("bench --device tpu", 'no device called "tpu"'),
        ("bandwidth tpu", 'no device called "tpu"'),
        ("bandwidth cpu cpu", "there is one target"),
        ("bandwidth --fast", "no flag --fast"),
        ("bandwidth --xo", "--xo needs a value"),
        ("bandwidth --xo 0", '--xo is "0"'),
        ("bandwidth --xo 1e3", '--xo is "1e3"'),
        ("bandwidth --xo 99999999999999999999", "whole number"),
        ("bandwidth --xo 9999999999999", "2^48 bytes"),
        ("bandwidth --bx 8,,16", '--bx is "8,,16"'),
        ("bandwidth --dtype complex64", '--dtype is "complex64"'),
        ("bandwidth --tx 4096", "no shape can run"),
        ("bandwidth opencl --rpc_host 127.0.0.1 --rpc_port 9190", "run this command there"),
    ],
)
def test_bad_usage_is_named(command, words, message):
    assert message in command(*words.split(), status=2).stderr


@pytest.mark.parametrize("words", ["--help", "info -h", "bandwidth --help", "bench --help"])
def test_help(command, words):
    assert command(*words.split()).stdout.startswith("usage: rafter")
