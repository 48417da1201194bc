"""rafter.torch.group_index_select_dim0, beside a loop of PyTorch's index_select."""

import pytest

import rafter

torch = pytest.importorskip("torch")
select = pytest.importorskip("rafter.torch").group_index_select_dim0


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def make_group(device, dtype=torch.float64):
    """Tables of several ranks and layouts, two of them alike, and indices of both types."""
    shapes = [(5, 3), (4,), (6, 2, 2), (7, 3), (3, 4), (4, 8)]
    tables = [torch.randn(shape, dtype=dtype, device=device) for shape in shapes]
    tables[4:] = tables[4].t(), tables[5][1:, 1::3]
    indices = [
        torch.randint(len(table), (4 + g,), dtype=(torch.int32, torch.int64)[g % 2], device=device)
        for g, table in enumerate(tables)
    ]
    return [table.requires_grad_() for table in tables], indices


def test_the_schema_is_fbgemms():
    assert str(torch.ops.rafter.group_index_select_dim0.default._schema).endswith(
        "::group_index_select_dim0(Tensor[] input_group, Tensor[] indices_group) -> Tensor[]"
    )


def test_opcheck_passes_for_both_operators(device):
    tables, indices = make_group(device, torch.float32)
    tables[1] = tables[1].detach()
    torch.library.opcheck(torch.ops.rafter.group_index_select_dim0, (tables, indices))
    grads = [rows.detach().requires_grad_() for rows in select(tables, indices)]
    lengths = [len(table) for table in tables]
    torch.library.opcheck(torch.ops.rafter._group_index_add, (grads, indices, lengths))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_gradcheck_passes_to_the_second_order(device, dtype):
    tables, indices = make_group(device, dtype)
    for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
        assert check(lambda *group: tuple(select(group, indices)), tables)


def test_each_type_of_a_group_gets_its_own_rows_and_gradient(device):
    tables, indices = make_group(device)
    types = [torch.float32, torch.bfloat16, torch.float16, torch.float64, torch.bfloat16] * 2
    tables = [table.to(dtype) for table, dtype in zip(tables, types, strict=False)]
    results = select(input_group=tables, indices_group=indices)
    # Small integers have exact sums.
    grads = [torch.randint_like(rows, 8) for rows in results]
    found = torch.autograd.grad(results, tables, grads)
    for table, index, rows, grad, sums in zip(tables, indices, results, grads, found, strict=True):
        assert rows.is_contiguous()
        torch.testing.assert_close(rows, table[index], rtol=0, atol=0)
        expected = torch.zeros_like(table).index_add(0, index, grad)
        torch.testing.assert_close(sums, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("dtype", "count"), [(torch.bfloat16, 1000), (torch.float32, 114688)], ids=str
)
def test_the_gradient_of_equal_indices_is_their_count(device, dtype, count):
    table = torch.ones(2, 8, dtype=dtype, device=device, requires_grad=True)
    select([table], [torch.zeros(count, dtype=torch.int64, device=device)])[0].sum().backward()
    assert table.grad.tolist() == [[count] * 8, [0] * 8]


def test_a_small_table_fills_many_rows(device):
    table = torch.randn(10, 64, device=device, requires_grad=True)
    index = torch.randint(10, (100003,), device=device)
    (rows,) = select([table], [index])
    assert torch.equal(rows, table[index])
    rows.sum().backward()
    assert (table.grad == index.bincount()[:, None]).all()


def test_nothing_to_select_gives_empty_results_and_zero_gradients(device):
    assert select([], []) == []
    tables = [torch.ones(rows, 3, device=device, requires_grad=True) for rows in (2, 0)]
    none = torch.zeros(0, dtype=torch.int64, device=device)
    results = select(tables, [none, none])
    assert [rows.shape for rows in results] == [(0, 3), (0, 3)]
    torch.cat(results).sum().backward()
    assert [table.grad.tolist() for table in tables] == [[[0] * 3] * 2, []]
    with pytest.raises(IndexError, match="group 0 has 1 indices, but its table has no rows"):
        select(tables[1:], [none.new_zeros(1)])


@pytest.mark.parametrize("bad", [4, -1])
def test_a_bad_index_is_named_and_later_calls_work(device, bad):
    tables = [torch.ones(4, 2, device=device, requires_grad=True)] * 2
    good = torch.tensor([0, 3], device=device)

    def look_up():
        select(tables, [good, good.new_tensor([0, 1, bad])])
        rafter.synchronize()

    with pytest.raises(IndexError, match=f"index {bad} at position 2 of group 1"):
        look_up()
    torch.cat(select(tables, [good, good])).sum().backward()
    assert tables[0].grad[:, 0].tolist() == [2, 0, 0, 2]


def test_frozen_and_unused_tables_get_no_gradient(device):
    frozen, unused, used = tables = [torch.ones(3, device=device) for _ in range(3)]
    integers = torch.arange(3, device=device)
    unused.requires_grad_()
    used.requires_grad_()
    results = select([*tables, integers], [integers[1:]] * 4)
    assert [rows.requires_grad for rows in results] == [False, True, True, False]
    results[2].mul_(2).sum().backward()
    assert (frozen.grad, unused.grad, used.grad.tolist()) == (None, None, [0, 2, 2])


def test_changing_the_indices_before_the_backward_pass_is_an_error():
    index = torch.tensor([0])
    (rows,) = select([torch.ones(2, requires_grad=True)], [index])
    index += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        rows.backward()


def test_lazy_conjugates_and_negations_are_resolved(device):
    table = torch.tensor([1 + 2j, 3 + 4j], device=device, requires_grad=True)
    index = torch.tensor([1], device=device)
    results = select([table.conj(), table.conj().imag], [index] * 2)
    assert [rows.tolist() for rows in results] == [[3 - 4j], [-4]]


def test_bad_groups_are_named():
    table, index = torch.ones(2, 2), torch.tensor([0])
    for tables, indices, error, message in [
        ([table], [index] * 2, ValueError, "indices_group has 2 items, but input_group has 1"),
        (table, [index] * 2, TypeError, "input_group is a torch.Tensor, but it must be a list"),
        ([table], [index.float()], ValueError, r"indices\[0\] is float32"),
        ([table], [index[None]], ValueError, r"indices\[0\] has shape \[1, 1\]"),
        ([table.sum()], [index], ValueError, r"tables\[0\] has no axes"),
        ([table.to_sparse()], [index], ValueError, r"tables\[0\] is sparse"),
        ([table.to("meta")], [index[None].to("meta")], ValueError, "indices of 2"),
    ]:
        with pytest.raises(error, match=message):
            select(tables, indices)


@pytest.mark.usefixtures("gpu")
def test_cuda_rows_are_right_past_two_to_the_31_elements():
    table = torch.randint(100, (7, 1 << 16), dtype=torch.int8, device="cuda")
    index = torch.randint(7, ((1 << 15) + 3,), device="cuda")
    assert torch.equal(select([table], [index])[0][-5:], table[index[-5:]])
