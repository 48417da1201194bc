"""What only PyTorch tensors can be."""

import numpy as np
import pytest

import rafter
from rafter._frameworks import framework_of


@pytest.fixture(params=["exchange-api", "capsules"], autouse=True)
def _both_ways_across(request, torch, monkeypatch):
    if request.param == "capsules":
        monkeypatch.setattr(framework_of(torch.ones(1)), "exchanges", False)


def test_bfloat16_ones_sum_to_a_thousand(torch, device):
    ones = torch.ones(1000, 8, dtype=torch.bfloat16, device=device)
    index = torch.zeros(1000, dtype=torch.int32, device=device)
    (result,) = rafter.group_index_add([ones], [index], [2])
    assert result.dtype == torch.bfloat16
    assert result.tolist() == [[1000] * 8, [0] * 8]


def test_types_of_the_same_size_keep_their_own(torch, device):
    types = [torch.float8_e4m3fn, torch.float8_e5m2, torch.int8, torch.bfloat16, torch.float16]
    tables = [torch.arange(8.0, device=device).reshape(4, 2).to(dtype) for dtype in types]
    results = rafter.group_index_select(tables, [torch.tensor([3], device=device)] * len(types))
    assert [(r.dtype, r.float().tolist()) for r in results] == [(t, [[6, 7]]) for t in types]
    with pytest.raises(ValueError, match=r"grads\[0\] has an element type"):
        rafter.group_index_add(results[:1], [torch.tensor([0], device=device)], [1])


def test_lazy_conjugates_and_negations_are_resolved(torch, device):
    table = torch.tensor([1 + 2j, 3 + 4j], device=device)
    index = [torch.tensor([1, 0], device=device)]
    assert rafter.group_index_select([table.conj()], index)[0].tolist() == [3 - 4j, 1 - 2j]
    assert rafter.group_index_add([table.conj().imag], index, [2])[0].tolist() == [-4, -2]
    with pytest.raises(ValueError, match=r"grads\[0\] is complex64"):
        rafter.group_index_add([table.conj()], index, [2])
    with pytest.raises(ValueError, match="lazily conjugated"):
        rafter.group_index_select([table], index, out=[table.clone().conj()])


def test_a_gradient_is_never_lost_silently(torch):
    weight, index = torch.nn.Parameter(torch.ones(3, 2)), [torch.tensor([0, 1, 2])]
    with pytest.raises(ValueError, match=r"tables\[0\] requires grad"):
        rafter.group_index_select([weight], index)
    with torch.no_grad():
        (saved,) = rafter.group_index_select([weight], index)
    loss = (weight * saved).sum()
    rafter.group_index_select([torch.zeros(3, 2)], index, out=[saved])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_parameter_list_is_a_group_and_a_sparse_tensor_is_named(torch):
    tables, index = torch.nn.ParameterList([torch.ones(3, 2)]), [torch.tensor([2])]
    with torch.no_grad():
        assert rafter.group_index_select(tables, index)[0].tolist() == [[1, 1]]
    for table in (torch.eye(3).to_sparse(), torch.empty(3, device="meta")):
        with pytest.raises(ValueError, match=r"tables\[0\] is sparse, quantised or has no data"):
            rafter.group_index_select([table], index)


def test_frameworks_do_not_mix(torch):
    with pytest.raises(TypeError, match=r"indices\[0\] is a numpy.ndarray"):
        rafter.group_index_select([torch.ones(2)], [np.array([0])])
    with pytest.raises(TypeError, match=r"indices\[0\] is a torch.Tensor"):
        rafter.group_index_select([np.ones(2)], [torch.tensor([0])])


@pytest.mark.usefixtures("gpu")
def test_devices_do_not_mix(torch):
    with pytest.raises(ValueError, match=r"indices\[0\] is on cpu, but the call runs on cuda:0"):
        rafter.group_index_select([torch.ones(2, device="cuda")], [torch.tensor([0])])


@pytest.mark.usefixtures("gpu")
def test_work_goes_on_the_current_stream(torch):
    table = torch.zeros(4, 4, device="cuda")
    index = [torch.tensor([2], device="cuda")]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for value in range(1, 4):
            torch.cuda._sleep(50_000_000)
            table.fill_(value)
            assert rafter.group_index_select([table], index)[0].tolist() == [[value] * 4]


@pytest.mark.usefixtures("gpu")
def test_a_graph_replays_both_and_reports_faults(torch):
    table = torch.ones(100, 16, device="cuda")
    index = torch.zeros(20000, dtype=torch.int64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        (sums,) = rafter.group_index_add(
            rafter.group_index_select([table], [index]), [index], [100]
        )
    for _ in range(2):
        index.random_(100)
        graph.replay()
        assert (sums == index.bincount(minlength=100)[:, None]).all()
    index[7] = 100
    graph.replay()
    with pytest.raises(IndexError, match="index 100 at position 7"):
        rafter.synchronize()
