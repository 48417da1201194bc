"""Random Fourier sums, and their direct evaluation in double precision."""

import inspect

import numpy as np

MODES = {1: (37,), 2: (12, 9), 3: (5, 8, 7)}
POINTS, TARGETS = 150, 61
TOLERANCES = {"complex64": 1e-4, "complex128": 1e-10}


def error(found, exact):
    assert found.shape == exact.shape
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def signature(function):
    """Its arguments, without their types."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))[1:-1]


def normal(random, shape, dtype="complex128"):
    return (random.normal(size=shape) + 1j * random.normal(size=shape)).astype(dtype)


class Sum:
    """One type of transform at random points. Its modes differ from axis to axis."""

    def __init__(self, random, nufft_type, dim, dtype="complex128", batch=()):
        real = np.finfo(dtype).dtype
        self.type, self.dim, self.dtype, self.batch = nufft_type, dim, dtype, batch
        self.name, self.eps, self.modes = f"nufft{dim}d{nufft_type}", TOLERANCES[dtype], MODES[dim]
        self.most_error = (4 if nufft_type == 3 else 2) * self.eps
        self.points = list(random.uniform(-np.pi, np.pi, (dim, POINTS)).astype(real))
        self.targets = list(random.uniform(-7, 12, (dim * (nufft_type == 3), TARGETS)).astype(real))
        shapes = (POINTS,), (TARGETS,) if nufft_type == 3 else self.modes
        self.in_shape, self.out_shape = shapes[::-1] if nufft_type == 2 else shapes
        self.data = normal(random, batch + self.in_shape, dtype)
        self.back = normal(random, batch + self.out_shape, dtype)

    def matrix(self, sign, modeord):
        axes = [np.arange(count) - count // 2 for count in self.modes]
        axes = [np.fft.ifftshift(axis) for axis in axes] if modeord else axes
        frequencies = self.targets or [k.ravel() for k in np.meshgrid(*axes, indexing="ij")]
        phases = np.array(frequencies, float).T @ np.array(self.points, float)
        matrix = np.exp(1j * (sign or (-1 if self.type == 2 else 1)) * phases)
        return matrix.T if self.type == 2 else matrix

    def exact(self, sign=None, modeord=0):
        flat = self.data.reshape(*self.batch, -1) @ self.matrix(sign, modeord).T
        return flat.reshape(self.batch + self.out_shape)

    def exact_adjoint(self, sign=None, modeord=0):
        flat = self.back.reshape(*self.batch, -1) @ self.matrix(sign, modeord).conj()
        return flat.reshape(self.batch + self.in_shape)

    def call(self, module, put=np.asarray, **options):
        arguments = [put(array) for array in (*self.points, self.data, *self.targets)]
        modes = {"n_modes": self.modes} if self.type == 1 else {}
        return getattr(module, self.name)(*arguments, **{"eps": self.eps} | modes | options)

    def plan(self, module, put=np.asarray, **options):
        modes, n_trans = self.dim if self.type == 3 else self.modes, int(np.prod(self.batch))
        plan = module.Plan(self.type, modes, n_trans, self.eps, dtype=self.dtype, **options)
        plan.setpts(
            *map(put, self.points), **dict(zip("stu", map(put, self.targets), strict=False))
        )
        return plan
