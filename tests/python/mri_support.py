"""A small scan, and its direct sums in double precision."""

import numpy as np

from nufft_support import normal

SAMPLES, COILS, BATCHES = 400, 3, 2
SHAPES = {2: (18, 21), 3: (16, 15, 17)}


class Direct:
    def __init__(self, random, dim=2, dtype="complex64", sense=True):
        real = np.finfo(dtype).dtype
        self.shape, self.dtype = SHAPES[dim], dtype
        self.eps = 1e-5 if dtype == "complex64" else 1e-10
        self.samples = random.uniform(-np.pi, np.pi, (SAMPLES, dim)).astype(real)
        self.weights = random.uniform(0.5, 2, SAMPLES).astype(real)
        self.maps = normal(random, (COILS, *self.shape), dtype) if sense else None
        self.images = normal(random, (BATCHES, 1 if sense else COILS, *self.shape), dtype)
        self.values = normal(random, (BATCHES, COILS, SAMPLES), dtype)

    def matrix(self):
        axes = np.meshgrid(*(np.arange(size) - size // 2 for size in self.shape), indexing="ij")
        phases = self.samples.astype(float) @ np.reshape(axes, (len(axes), -1))
        return np.exp(-1j * phases) / np.sqrt(np.prod(self.shape) * 2 ** len(self.shape))

    def forward(self):
        seen = self.images if self.maps is None else self.images * self.maps.astype(complex)
        return seen.reshape(BATCHES, COILS, -1) @ self.matrix().T

    def adjoint(self, values=None):
        weighted = (self.values if values is None else values) * self.weights.astype(float)
        seen = (weighted @ self.matrix().conj()).reshape(BATCHES, COILS, *self.shape)
        return seen if self.maps is None else (seen * self.maps.conj()).sum(1, keepdims=True)


def spokes(count, length):
    """Golden-angle radial samples, in cycles a pixel: [count, length, 2]."""
    turns = np.exp(1j * np.pi * (np.sqrt(5) - 1) / 2 * np.arange(count))
    points = np.outer(turns, np.linspace(-0.5, 0.5, length, endpoint=False))
    return np.stack([points.real, points.imag], -1)
