"""rafter vpq search."""

import os
import re

import numpy as np
import pytest

import rafter
from vpq_command_support import (
    CPU,
    contents,
    decoded,
    figure,
    in_an_empty_folder,  # noqa: F401
    save_bin,
    save_vecs,
    small_files,  # noqa: F401
    unit,
    vpq,
)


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
def test_build_reports_the_truth_and_search_finds_the_nearest(random, device, metric):
    rows = random.standard_normal((900, 10), np.float32) + 1
    queries = random.standard_normal((20, 10), np.float32)
    np.save("x.npy", rows)
    np.save("q.npy", queries)
    done = vpq("build", "x.npy", "-o", "x.vpq", "--metric", metric, "--device", device)
    assert done.stderr == ""
    assert f"on {device}" in done.stdout
    ratio = os.path.getsize("x.npy") / os.path.getsize("x.vpq")
    assert figure(done.stdout, "size ratio") == pytest.approx(ratio, abs=0.005)

    stored = decoded("x.vpq")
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


def test_refine_reads_the_shards(x, device):
    np.save("a.npy", np.asfortranarray(x[:70]))
    save_vecs("b.fvecs", x[70:])
    output = vpq("search", "x.vpq", "q.npy", "--refine", "a.npy", "b.fvecs", "--device", device)
    ids, scores = table(output.stdout, 10)
    exact = costs("l2", x[:5], x)
    assert ids[:, 0].tolist() == list(range(5))
    np.testing.assert_allclose(scores, np.take_along_axis(exact, ids, 1), atol=1e-4)


@pytest.mark.parametrize("metric", ["l2", "inner_product", "cosine"])
@pytest.mark.parametrize("codes", [("--pq-dim", 1, "--centers", 1), ("--pq-dim", 64)])
def test_refine_refuses_shards_in_another_order_and_other_vectors(random, device, metric, codes):
    shards = random.standard_normal((4, 100, 64), np.float32)
    for name, rows in zip("abcd", shards, strict=True):
        np.save(f"{name}.npy", rows)
    np.save("rounded.npy", shards[1].astype(np.float16))
    np.save("shuffled.npy", random.permutation(shards[2]))
    vpq("build", "a.npy", "b.npy", "c.npy", "-o", "x.vpq", "--metric", metric, *codes, *CPU)
    words = ("search", "x.vpq", "d.npy", "--device", device, "--refine", "a.npy")
    vpq(*words, "b.npy", "c.npy")
    vpq(*words, "rounded.npy", "c.npy")
    for others, message in [
        ("c.npy b.npy", "c.npy: does not match rows 100 to 199 of x.vpq"),
        ("b.npy d.npy", "d.npy: does not match rows 200 to 299 of x.vpq"),
        ("b.npy shuffled.npy", "shuffled.npy: does not match rows 200 to 299 of x.vpq"),
    ]:
        assert message in vpq(*words, *others.split(), status=1).stderr


def test_the_default_device_is_a_capable_gpu_or_the_cpu(x):
    capable = [d.id for d in rafter.devices()[1:] if d.compute_capability >= (8, 0)]
    words = ("search", "x.vpq", "q.npy", "-o", "ids.npy")
    assert vpq(*words).stdout.endswith(f"on {[*capable, 'cpu'][0]}\n")
    assert vpq(*words, CUDA_VISIBLE_DEVICES="").stdout.endswith("on cpu\n")
    vpq(*words, "--device", "cuda", status=1, CUDA_VISIBLE_DEVICES="")


def test_stored_ids_are_returned_and_never_cut_short(x):
    quantiser = rafter.VPQ.load("x.vpq", device="cpu")
    quantiser.add(x[:1] + 99, ids=np.array([2**40]))
    quantiser.save("x.vpq")
    np.save("truth.npy", [[2**40]] * 5)
    words = ("search", "x.vpq", "q.npy", "-k", 201, *CPU)
    assert "recall 1@201: 1.0000" in vpq(*words, "--truth", "truth.npy").stdout
    assert f"id {2**40} does not fit" in vpq(*words, "-o", "ids.ivecs", status=1).stderr
    assert "without their ids" in vpq("decode", "x.vpq", "-o", "y.npy").stderr


def test_every_format_of_results_agrees(x):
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


def test_recall_counts_the_true_neighbours_that_were_found(x):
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


def test_real_data_is_as_good_as_with_faiss(data):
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
