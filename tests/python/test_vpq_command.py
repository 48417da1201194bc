"""rafter vpq. Only the tests that take `device` start a GPU, which is slow."""

import contextlib
import functools
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import rafter

PROGRAM = Path(rafter.__file__).with_name("rafter")
CPU = ("--device", "cpu")
SMALL = ("--pq-bits", 4, "--centers", 4, *CPU)


@pytest.fixture
def vpq(run, tmp_path, monkeypatch):
    """Runs in an empty folder, and checks that a failure leaves it as it was."""
    monkeypatch.chdir(tmp_path)

    def run_vpq(*words, status=0, **environment):
        before = contents() if status else None
        done = run(PROGRAM, "vpq", *words, status=status, **environment)
        if status:
            assert (done.stdout, contents()) == ("", before)
        return done

    return run_vpq


@pytest.fixture
def x(vpq, random):
    """The rows of x.npy, which x.vpq holds. Its first five are q.npy."""
    rows = random.standard_normal((200, 10), np.float32)
    np.save("x.npy", rows)
    np.save("q.npy", rows[:5])
    vpq("build", "x.npy", "-o", "x.vpq", *SMALL)
    return rows


def contents():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().iterdir()}


def save_vecs(name, rows):
    Path(name).write_bytes(b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows))


def save_bin(name, rows):
    Path(name).write_bytes(np.uint32(rows.shape).tobytes() + rows.tobytes())


def built(vpq, *words):
    vpq("build", *words, "-o", "out.vpq", *SMALL)
    return Path("out.vpq").read_bytes()


def decoded(vpq, name):
    vpq("decode", name, "-o", "decoded.npy")
    return np.load("decoded.npy")


def figure(output, name):
    return float(re.search(rf"^{name}: ([\d.e+-]+)", output, re.MULTILINE)[1])


@contextlib.contextmanager
def started(*words, blocked):
    """A process that cannot end by itself, since one of its streams is a pipe that is full."""
    read, write = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(write, bytes(4096))
    os.set_blocking(write, True)
    with subprocess.Popen([PROGRAM, "vpq", *map(str, words)], **{blocked: write}) as process:
        try:
            yield process
        finally:
            process.kill()
    os.close(read)
    os.close(write)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.002)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def costs(metric, queries, rows):
    """Less is nearer."""
    queries, rows = queries.astype(np.float64), rows.astype(np.float64)
    if metric == "l2":
        return ((queries[:, None] - rows) ** 2).sum(-1)
    return -(unit(queries) if metric == "cosine" else queries) @ rows.T


def table(text, k, separator="\t"):
    header, *lines = text.splitlines()
    assert header.split(separator) == ["query", "rank", "id", "score"]
    values = np.loadtxt(lines, delimiter=separator)
    assert np.array_equal(values[:, :2].T, np.divmod(np.arange(len(values)), k))
    return values[:, 2].astype(np.int64).reshape(-1, k), values[:, 3].reshape(-1, k)


@pytest.mark.parametrize("metric", ["l2", "inner_product", "cosine"])
def test_build_reports_the_truth_and_search_finds_the_nearest(vpq, random, device, metric):
    rows = random.standard_normal((900, 10), np.float32) + 1
    queries = random.standard_normal((20, 10), np.float32)
    np.save("x.npy", rows)
    np.save("q.npy", queries)
    done = vpq("build", "x.npy", "-o", "x.vpq", "--metric", metric, "--device", device)
    assert done.stderr == ""
    assert f"on {device}" in done.stdout
    ratio = os.path.getsize("x.npy") / os.path.getsize("x.vpq")
    assert figure(done.stdout, "size ratio") == pytest.approx(ratio, abs=0.005)

    stored = decoded(vpq, "x.vpq")
    meant = unit(rows) if metric == "cosine" else rows
    error = ((stored - meant) ** 2).sum(1).mean()
    assert figure(done.stdout, "mean squared error") == pytest.approx(error, rel=1e-4)
    share = re.search(r"([\d.]+)% of the variance, over all 900 rows\n$", done.stdout)[1]
    assert float(share) == pytest.approx(100 * error / meant.var(0).sum(), rel=0.005)
    assert float(share) < 10

    ids, scores = table(vpq("search", "x.vpq", "q.npy", "--device", device).stdout, 10)
    exact = costs(metric, queries, stored)
    nearest = np.sort(exact)[:, :10]
    np.testing.assert_allclose(np.take_along_axis(exact, ids, 1), nearest, atol=1e-4)
    np.testing.assert_allclose(scores if metric == "l2" else -scores, nearest, atol=1e-4)


def test_refine_reads_the_shards(vpq, x, device):
    np.save("a.npy", np.asfortranarray(x[:70]))
    save_vecs("b.fvecs", x[70:])
    output = vpq("search", "x.vpq", "q.npy", "--refine", "a.npy", "b.fvecs", "--device", device)
    ids, scores = table(output.stdout, 10)
    exact = costs("l2", x[:5], x)
    assert ids[:, 0].tolist() == list(range(5))
    np.testing.assert_allclose(scores, np.take_along_axis(exact, ids, 1), atol=1e-4)


def test_the_default_device_is_a_capable_gpu_or_the_cpu(vpq, x):
    capable = [d.id for d in rafter.devices()[1:] if d.compute_capability >= (8, 0)]
    words = ("search", "x.vpq", "q.npy", "-o", "ids.npy")
    assert vpq(*words).stdout.endswith(f"on {[*capable, 'cpu'][0]}\n")
    assert vpq(*words, CUDA_VISIBLE_DEVICES="").stdout.endswith("on cpu\n")
    vpq(*words, "--device", "cuda", status=1, CUDA_VISIBLE_DEVICES="")


def test_flags_reach_the_file(vpq, x):
    flags = ["--pq-dim=5", "--pq-bits=6", "--centers=7", "--shared-codebook", "--metric=cosine"]
    vpq("build", "x.npy", "-o", "y.vpq", *flags, *CPU)
    assert vpq("info", "y.vpq").stdout == (
        "rows: 200\ndim: 10\nmetric: cosine\ncenters: 7\npq-dim: 5\npq-bits: 6\ncodebook: shared\n"
        f"ids: positions\nrow bytes: 8\nfile bytes: {os.path.getsize('y.vpq')}\n"
    )
    seeded = [built(vpq, "x.npy", "--seed", seed) for seed in (0, 1)]
    assert Path("x.vpq").read_bytes() == seeded[0] != seeded[1]


def test_the_command_and_the_package_write_the_same_files(vpq, x):
    quantiser = rafter.VPQ.train(x, pq_bits=4, n_centers=4, device="cpu")
    quantiser.add(x)
    quantiser.save("python.vpq")
    quantiser.export_faiss("python.faiss")
    vpq("export", "x.vpq", "--faiss", "x.faiss")
    files = contents()
    assert (files["x.vpq"], files["x.faiss"]) == (files["python.vpq"], files["python.faiss"])


def test_stored_ids_are_returned_and_never_cut_short(vpq, x):
    quantiser = rafter.VPQ.load("x.vpq", device="cpu")
    quantiser.add(x[:1] + 99, ids=np.array([2**40]))
    quantiser.save("x.vpq")
    np.save("truth.npy", [[2**40]] * 5)
    words = ("search", "x.vpq", "q.npy", "-k", 201, *CPU)
    assert "recall 1@201: 1.0000" in vpq(*words, "--truth", "truth.npy").stdout
    assert f"id {2**40} does not fit" in vpq(*words, "-o", "ids.ivecs", status=1).stderr
    assert "without their ids" in vpq("decode", "x.vpq", "-o", "y.npy").stderr


def test_every_format_of_results_agrees(vpq, x):
    np.save("q.npy", np.tile(x, (6, 1)))
    words = ("search", "x.vpq", "q.npy", "-k", 3, *CPU)
    printed = vpq(*words).stdout
    ids, scores = table(printed, 3)
    assert np.array_equal(ids, np.tile(ids[:200], (6, 1)))
    for extension in ("npy", "ivecs", "ibin", "csv", "tsv"):
        vpq(*words, "-o", f"found.{extension}")
    save_vecs("expected.ivecs", ids.astype(np.int32))
    save_bin("expected.ibin", ids.astype(np.int32))
    np.save("expected.npy", ids)
    files = contents()
    for extension in ("npy", "ivecs", "ibin"):
        assert files[f"found.{extension}"] == files[f"expected.{extension}"]
    assert files["found.tsv"].decode() == printed
    assert np.array_equal(table(files["found.csv"].decode(), 3, ","), (ids, scores))


def test_recall_counts_the_true_neighbours_that_were_found(vpq, x):
    truth = np.argsort(costs("l2", x[:5], x))[:, :20]
    truth[0, 3:] = -1
    save_vecs("truth.ivecs", truth.astype(np.int32))
    for k, true_k in [(10, 10), (300, 20)]:
        flags = ("-k", k, "--probes", 1, "--truth", "truth.ivecs", "-o", "ids.npy", *CPU)
        output = vpq("search", "x.vpq", "q.npy", *flags).stdout
        pairs = zip(truth[:, :true_k], np.load("ids.npy"), strict=True)
        recall = np.concatenate([np.isin(true[true >= 0], ids) for true, ids in pairs]).mean()
        assert 0 < recall < 1
        assert output.endswith(f"recall {true_k}@{k}: {recall:.4f}, over 5 queries\n")


@pytest.mark.parametrize("code", np.typecodes["AllInteger"][:8] + np.typecodes["Float"] + "?")
def test_npy_is_read_however_numpy_writes_it(vpq, random, code):
    dtype = np.dtype(code)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        rows = random.integers(max(limits.min, -(2**40)), min(limits.max, 2**40), (40, 6), dtype)
    else:
        rows = random.standard_normal((40, 6))
        rows = rows > 0 if code == "?" else rows.astype(dtype)
    save_bin("plain.fbin", rows.astype(np.float32))
    expected = built(vpq, "plain.fbin")
    for version in (1, 2, 3):
        for order, byte_order in ("C<", "C>", "F<", "F>"):
            with open("x.npy", "wb") as file:
                stored = rows.astype(dtype.newbyteorder(byte_order), order)
                np.lib.format.write_array(file, stored, (version, 0))
            assert built(vpq, "x.npy") == expected, (version, order, byte_order)


def test_shards_of_every_format_are_one_set(vpq, random):
    rows = random.integers(0, 128, (10, 9, 6))
    np.save("all.npy", rows.reshape(-1, 6))
    save_vecs("0.fvecs", rows[0].astype(np.float32))
    save_vecs("1.bvecs", rows[1].astype(np.uint8))
    save_vecs("2.ivecs", rows[2].astype(np.int32))
    save_bin("3.fbin", rows[3].astype(np.float32))
    save_bin("4.u8bin", rows[4].astype(np.uint8))
    save_bin("5.i8bin", rows[5].astype(np.int8))
    save_bin("6.ibin", rows[6].astype(np.int32))
    np.savetxt("7.csv", rows[7], delimiter=",", header="made in 2 steps")
    np.savetxt("8.tsv", np.c_[range(9), rows[8]], "%d", "\t")
    np.savetxt("9.vec", rows[9], "word" + " %d" * 6, header="9 6", comments="")
    shards = sorted(Path().glob("[0-9].*"))
    assert vpq("build", *shards, "-o", "x.vpq", *SMALL).stderr == (
        "rafter: note: 7.csv: skipped 1 header line\n"
        "rafter: note: 8.tsv: skipped the first column, as ids: it counts up by one\n"
        "rafter: note: 9.vec: skipped the first column, as ids\n"
    )
    assert Path("x.vpq").read_bytes() == built(vpq, "all.npy")
    repeated = vpq("build", *["7.csv"] * 3, "-o", "x.vpq", *SMALL).stderr
    assert repeated == "rafter: note: 7.csv and 2 more: skipped 1 header line\n"


def test_many_batches_keep_their_order_and_the_error_is_sampled(vpq, random):
    points = random.standard_normal((4, 256), np.float32)
    rows = points[random.integers(0, 4, 20000)]
    rows[:, 0] += np.linspace(0, 0.1, len(rows))
    np.save("x.npy", rows)
    output = vpq("build", "x.npy", "-o", "x.vpq", "--pq-dim", 8, *SMALL).stdout
    errors = ((decoded(vpq, "x.vpq") - rows) ** 2).sum(1)
    assert errors.max() < 0.01
    assert figure(output, "mean squared error") == pytest.approx(errors.mean(), rel=0.03)
    assert output.endswith("over a sample of 16384 rows\n")
    rows[-1, 7] = np.nan
    np.save("x.npy", rows)
    refused = vpq("build", "x.npy", "-o", "x.vpq", "--pq-dim", 8, *SMALL, status=1)
    assert refused.stderr == "rafter: x.npy: row 19999 has a NaN in column 7\n"


def test_memory_does_not_grow_with_the_input(vpq):
    """The peak is read while the process waits to print. A parent's rusage would count its own."""
    np.save("x.npy", np.zeros((16384, 256), np.float32))

    def peak_bytes(shards):
        words = ["build", *["x.npy"] * shards, "-o", f"{shards}.vpq", "--pq-dim", 1, *SMALL]
        with started(*words, blocked="stdout") as process:
            wait_until(lambda: os.path.exists(f"{shards}.vpq"), process)
            status = Path(f"/proc/{process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    assert peak_bytes(12) - peak_bytes(4) < os.path.getsize("x.npy")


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
        ("export cut.vpq --faiss old.npy", "cut.vpq"),
        ("export cut.vpq --faiss absent/x.faiss", "absent/x.faiss: cannot be written"),
        ("info x.npy", "x.npy"),
    ],
)
def test_bad_files_are_named_and_nothing_is_written(vpq, x, words, message):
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
        ("build -o q.npy x.npy", "names a file of vectors"),
        ("build q.npy x.npy -o soft", "would replace the input x.npy"),
        ("search x.vpq", "takes two files"),
        ("search x.vpq q.npy x.npy", "takes two files"),
        ("search x.vpq q.npy -k 1025", "from 1 to 1024"),
        ("search x.vpq q.npy -o ids.json", "must end in .npy"),
        ("search x.vpq q.npy -o ./q.npy", "would replace the input q.npy"),
        ("search x.vpq q.npy --truth x.npy -o x.npy", "would replace the input x.npy"),
        ("search x.vpq q.npy --refine q.npy x.npy -o x.npy", "would replace the input x.npy"),
        ("decode x.vpq", "needs -o"),
        ("decode x.vpq -o y.csv", "writes a .npy file"),
        ("decode x.vpq -o hard.npy", "would replace the input x.vpq"),
        ("info", "takes one FILE"),
        ("export x.vpq", "needs --faiss"),
        ("export x.vpq --faiss x.vpq", "would replace the input x.vpq"),
    ],
)
def test_bad_usage_is_named(vpq, x, words, message):
    os.symlink("x.npy", "soft")
    os.link("x.vpq", "hard.npy")
    assert message in vpq(*words.split(), status=2).stderr


@pytest.mark.parametrize("name", ["", "build", "search", "decode", "info", "export"])
def test_help(vpq, name):
    assert vpq(*name.split(), "--help").stdout.startswith("usage: rafter vpq")


@pytest.mark.parametrize(
    "words",
    [
        "build x.npy --device cpu -o x.vpq",
        "search x.vpq x.npy --device cpu -o q.npy",
        "decode x.vpq -o q.npy",
        "export x.vpq --faiss q.npy",
    ],
)
def test_a_write_that_fails_leaves_the_old_file(x, words):
    before = contents()
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000))
    done = subprocess.run(
        [PROGRAM, "vpq", *words.split()], capture_output=True, preexec_fn=limit, check=False
    )
    assert (done.returncode, done.stdout, contents()) == (1, b"", before)
    assert re.search(f"{words.split()[-1]}.*too large", done.stderr.decode())


def test_a_signal_removes_the_temporary_file(x):
    np.save("q.npy", x[0])  # One axis earns a note.
    before = contents()
    with started("search", "x.vpq", "q.npy", "-o", "ids.npy", *CPU, blocked="stderr") as process:
        wait_until(lambda: len(os.listdir()) > len(before), process)
        process.terminate()
        process.wait()
    assert (process.returncode, contents()) == (-signal.SIGTERM, before)


def test_an_output_keeps_its_link_and_its_permissions(vpq, x):
    os.mkdir("folder")
    os.symlink("target.npy", "folder/link.npy")
    vpq("decode", "x.vpq", "-o", "folder/link.npy")
    assert os.stat("folder/target.npy").st_mode == os.stat("x.npy").st_mode
    os.chmod("folder/target.npy", 0o640)
    vpq("search", "x.vpq", "q.npy", "-o", "folder/link.npy", *CPU)
    assert np.load("folder/target.npy").shape == (5, 10)
    assert os.stat("folder/target.npy").st_mode & 0o777 == 0o640


def test_a_terminal_sees_progress_which_is_then_erased(x):
    reader, terminal = os.openpty()
    words = [PROGRAM, "vpq", "build", "x.npy", "-o", "x.vpq", *CPU]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(reader, 4096):
            shown += piece
    os.close(reader)
    assert re.search(rb"training: \d+ s.*encoding: \d+%.*\r +\r$", shown)
    assert b"\r" not in done.stdout


def test_real_data_is_as_good_as_with_faiss(data, vpq):
    """Faiss's error is 3932 and its recall 0.843, which 100 queries give to about 0.01."""
    base, queries, truth = (
        (data / "vpq" / f"sift5k_{name}")
        for name in ("base.bvecs", "query.bvecs", "groundtruth.ivecs")
    )
    output = vpq("build", base, "-o", "x.vpq", "--centers", 64, *CPU).stdout
    assert figure(output, "mean squared error") <= 1.02 * 3932
    words = ("search", "x.vpq", queries, "--probes", 64, "--truth", truth, *CPU)
    assert figure(vpq(*words).stdout, "recall 10@10") >= 0.81
    assert figure(vpq(*words, "--refine", base).stdout, "recall 10@10") >= 0.99
