"""Every test that takes `kind` runs on each framework and device that is present."""

import importlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session", autouse=True)
def signals_reach_programs():
    """A background job ignores these. Its programs would inherit that, but not a handler."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def missing(what):
    """`make test-gpu` must not pass by skipping the GPU."""
    (pytest.fail if os.environ.get("RAFTER_TEST_GPU") else pytest.skip)(what)


def require_gpu():
    import rafter

    if len(rafter.devices()) < 2:
        missing("there is no GPU")


class Kind:
    """Moves NumPy arrays to a framework's device and back."""

    def __init__(self, name):
        package, _, self.device = name.partition("-")
        if self.device == "cuda":
            require_gpu()
        self.module = pytest.importorskip(package)
        self.is_torch = package == "torch"

    def put(self, array):
        array = np.array(array)
        if self.is_torch:
            return self.module.from_numpy(array).to(self.device)
        return self.module.asarray(array)

    def get(self, array):
        assert type(array) is type(self.put([0]))
        if self.is_torch:
            assert array.device.type == self.device
            return array.cpu().numpy()
        return array.get() if self.device == "cuda" else array


@pytest.fixture(params=["numpy-cpu", "torch-cpu", "torch-cuda", "cupy-cuda"])
def kind(request):
    return Kind(request.param)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        require_gpu()
    return request.param


@pytest.fixture
def gpu():
    require_gpu()


@pytest.fixture
def capability_8(request):
    """Skips a test's GPU cases on a card that is too old for addmm and vpq."""
    import rafter

    if "cuda" in request.node.name or "gpu" in request.fixturenames:
        gpus = rafter.devices()[1:]
        if gpus and gpus[0].compute_capability < (8, 0):
            pytest.skip("it needs compute capability 8.0")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def example_module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module


@pytest.fixture
def build():
    return Path(os.environ.get("RAFTER_BUILD", ROOT / "build")).resolve()


@pytest.fixture
def data():
    if not os.environ.get("RAFTER_TEST_DATA"):
        pytest.skip("RAFTER_TEST_DATA is not set")
    return Path(os.environ["RAFTER_TEST_DATA"])


@pytest.fixture(scope="session")
def run():
    def run_program(*words, status=0, **environment):
        done = subprocess.run(
            [str(word) for word in words],
            capture_output=True,
            text=True,
            env=os.environ | environment,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run_program


@pytest.fixture(scope="session")
def command(run):
    return lambda *words, **options: run(sys.executable, "-m", "rafter", *words, **options)
