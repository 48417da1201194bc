"""What Dask's workers run, on each kind of block. It needs no Dask."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rafter._dask_tasks import Encoder, encode_block, take_rows
from rafter._vpq import settings_of
from vpq_support import small


@pytest.fixture
def x(random):
    return random.standard_normal((320, 10), "float32")


def test_a_block_from_anywhere_is_encoded_on_the_named_device(kind, device, x):
    quantiser = small(x, device=device)
    encoder = pickle.loads(pickle.dumps(Encoder(settings_of(quantiser), device)))
    codes = encoder.encode(kind.put(x))
    assert type(codes) is np.ndarray
    assert_array_equal(codes, quantiser.encode(x))
    assert [opened.device for opened in encoder._opened.values()] == [quantiser.device]


def test_a_worker_takes_its_gpu_whatever_the_quantisers_device(kind, x):
    encoder = Encoder(settings_of(small(x, device="cpu")), None)
    encoder.encode(kind.put(x))
    assert [opened.device for opened in encoder._opened.values()] == [small(x, device=None).device]


def test_only_the_task_whose_block_has_a_nan_fails(kind, device, x):
    quantiser = small(x, device=device)
    encoder, wanted = Encoder(settings_of(quantiser), device), np.split(quantiser.encode(x), 32)
    x[203, 1] = np.nan
    with ThreadPoolExecutor(4) as threads:
        tasks = [
            threads.submit(
                encode_block, kind.put(x[i : i + 10]), encoder, [{"array-location": [(i, i + 10)]}]
            )
            for i in range(0, 320, 10)
        ]
    with pytest.raises(ValueError, match="row 203 of x holds a NaN"):
        tasks.pop(20).result()
    assert_array_equal([task.result() for task in tasks], wanted[:20] + wanted[21:])


def test_sampled_rows_come_to_the_host(kind, x):
    rows = np.array([0, 5, 319])
    assert_array_equal(take_rows(kind.put(x), rows), x[rows])
