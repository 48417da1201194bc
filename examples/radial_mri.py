"""Reconstructs a head scan from radial samples of its spectrum, by conjugate gradients.

The samples are simulated by the direct sum, so an error of the transform would show in the result.
One plan serves every iteration, forwards and as its adjoint.
"""

import argparse
import sys
from collections.abc import Callable

import numpy as np

from rafter import finufft

ITERATIONS = 30
TOLERANCE = 1e-6
# The corners of an image's spectrum. Spokes that reach further are in radians, or in cells.
MOST_CYCLES = 0.71


def load(path: str) -> np.ndarray:
    try:
        with open(path, "rb") as file:
            array = np.lib.format.read_array(file)
    except (OSError, ValueError) as error:
        sys.exit(f"{path}: {error}")
    if array.dtype.kind not in "biuf":
        sys.exit(f"{path}: it holds {array.dtype}, but it must hold real numbers")
    if not np.isfinite(array).all():
        sys.exit(f"{path}: a value is not finite")
    return array.astype(float)


def sample(image: np.ndarray, ky: np.ndarray, kx: np.ndarray) -> np.ndarray:
    """What a scanner would measure at these frequencies, in radians a pixel."""
    y, x = (np.arange(size) - size // 2 for size in image.shape)
    return ((np.exp(-1j * np.outer(ky, y)) @ image) * np.exp(-1j * np.outer(kx, x))).sum(1)


def conjugate_gradients(apply: Callable[[np.ndarray], np.ndarray], right: np.ndarray) -> np.ndarray:
    solution, residual, direction = np.zeros_like(right), right, right
    energy = np.vdot(residual, residual).real
    for _ in range(ITERATIONS):
        if energy == 0:
            break
        applied = apply(direction)
        step = energy / np.vdot(direction, applied).real
        solution = solution + step * direction
        residual = residual - step * applied
        energy, earlier = np.vdot(residual, residual).real, energy
        direction = residual + energy / earlier * direction
    return solution


def draw(images: dict[str, np.ndarray], white: float, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4 * len(images), 3.6), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, len(images)), images.items(), strict=True):
        axes.imshow(image.real, cmap="gray", vmin=0, vmax=white)
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", help="a .npy file of [rows, columns]")
    parser.add_argument("spokes", help="a .npy file of [..., 2]: kx and ky, in cycles a pixel")
    parser.add_argument("--picture", help="a .png file to draw, with matplotlib")
    arguments = parser.parse_args()
    image, spokes = load(arguments.image), load(arguments.spokes)
    if image.ndim != 2 or not (image > 0).any():
        sys.exit(f"{arguments.image}: an image has two axes, and some positive pixels")
    if spokes.shape[-1:] != (2,):
        sys.exit(f"{arguments.spokes}: its shape is {spokes.shape}, but the last axis must be 2")
    if not 0 < (reach := abs(spokes).max(initial=0)) <= MOST_CYCLES:
        sys.exit(f"{arguments.spokes}: it reaches {reach:g}, but in cycles a pixel the edge is 0.5")
    # A CT scan marks what lies outside its field of view with negative values.
    image = image.clip(0)
    kx, ky = 2 * np.pi * spokes.reshape(-1, 2).T
    samples = sample(image, ky, kx)

    plan = finufft.Plan(2, image.shape, eps=TOLERANCE)
    plan.setpts(ky, kx)
    error = np.linalg.norm(plan.execute(image) - samples) / np.linalg.norm(samples)
    print(f"{len(samples)} samples of {image.shape[0]} x {image.shape[1]} pixels")
    print(f"The transform differs from the direct sum by {error:.1e}")

    # Spokes crowd the centre, so a sample is weighted by the area that it stands for.
    weights = np.hypot(kx, ky) + np.pi / (2 * max(image.shape))
    gridded = plan.execute_adjoint(weights * samples)
    solved = conjugate_gradients(lambda x: plan.execute_adjoint(weights * plan.execute(x)), gridded)
    # The adjoint alone has no scale, so it is given the one that suits it best.
    gridded *= np.vdot(gridded, image) / np.vdot(gridded, gridded)

    images = {"The scan": image}
    for name, found in (("Weighted adjoint", gridded), (f"{ITERATIONS} iterations", solved)):
        title = f"{name}: {np.linalg.norm(found - image) / np.linalg.norm(image):.1%} error"
        images[title] = found
        print(title)
    if arguments.picture:
        draw(images, image.max(), arguments.picture)


if __name__ == "__main__":
    main()
