"""Draws the dirty image of a radio source, such as M87, from an interferometer's visibilities.

The dirty image is the sky blurred by the dirty beam, which is the image that a point would give.
Both are type 1 transforms at the same baselines, so they make one batch.

M87's dirty image shows no ring, because each of the Event Horizon Telescope's stations adds an
unknown phase to its visibilities. So this also self-calibrates: it fits those phases and the sky in
turn, by a type 2 plan and its adjoint. It assumes only that the sky is nowhere negative, and lies
within a disc, and the ring emerges from a flat start. The search is local: it cannot tell where the
source is, and in a disc much wider than the source it can end on a false image.
"""

import argparse
import sys

import numpy as np

from csv_table import read_columns
from rafter import finufft

# As the Event Horizon Telescope names them.
COLUMNS = ("time", "T1", "T2", "U", "V", "Iamp", "Iphase", "Isigma")
PIXELS = 256
PIXEL_MICROARCSECONDS = 1.0
MICROARCSECOND = np.radians(1e-6 / 3600)
# Shorter baselines, in wavelengths, join telescopes of one site. They resolve nothing, and are so
# bright that they would only add a haze.
SHORTEST_BASELINE = 1e8

DISC_MICROARCSECONDS = 70  # Across.
ROUNDS = 300
FIRST_PHASE_STEPS = 30


def fit_phases(gains: np.ndarray, ends: np.ndarray, products: np.ndarray) -> np.ndarray:
    """A step towards gains of size 1 whose gains[first] * conj(gains[second]) fits `products`."""
    first, second = ends
    pulls = np.zeros_like(gains)
    np.add.at(pulls, first, products * gains[second])
    np.add.at(pulls, second, products.conj() * gains[first])
    # If both ends of a baseline went the whole way, they would only change places.
    return np.exp(1j * np.angle(gains + 1.1 * np.exp(1j * np.angle(pulls))))


def self_calibrate(
    points: np.ndarray, visibilities: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, float]:
    """The sky in Jy a pixel, and its misfit in Jy. `ends` numbers each visibility's two gains."""
    radius = int(DISC_MICROARCSECONDS / PIXEL_MICROARCSECONDS / 2)
    disc = np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    plan = finufft.Plan(2, disc.shape, eps=1e-4, isign=1)
    plan.setpts(*points)

    # Gradient descent is stable up to twice the inverse of the largest eigenvalue.
    vector = disc
    for _ in range(10):
        vector = disc * plan.execute_adjoint(plan.execute(vector / np.linalg.norm(vector))).real
    step = 1.5 / np.linalg.norm(vector)

    sky, gains = disc * abs(visibilities).max() / disc.sum(), np.ones(ends.max() + 1, complex)
    for count in [FIRST_PHASE_STEPS] + [2] * ROUNDS:
        model = plan.execute(sky)
        for _ in range(count):
            gains = fit_phases(gains, ends, visibilities * model.conj())
        residual = visibilities * gains[ends[0]].conj() * gains[ends[1]] - model
        sky = disc * (sky + step * plan.execute_adjoint(residual).real).clip(0)
    return sky, np.sqrt(np.mean(abs(residual) ** 2))


def load(path: str) -> tuple[np.ndarray, np.ndarray]:
    """Columns of u, v, amplitude and phase, and a number for each end's station at that time."""
    times, first, second, *columns, _ = read_columns(path, COLUMNS, words=("T1", "T2"))
    names = [
        f"{time},{end}" for ends in (first, second) for time, end in zip(times, ends, strict=True)
    ]
    return np.array(columns), np.unique(names, return_inverse=True)[1].reshape(2, -1)


def draw(u: np.ndarray, v: np.ndarray, images: dict[str, np.ndarray], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(18, 4.2), layout="constrained")
    coverage, *panels = figure.subplots(1, 1 + len(images))
    coverage.plot(np.r_[u, -u] * 1e-9, np.r_[v, -v] * 1e-9, ".", markersize=2)
    coverage.set(title="Baselines", xlabel="u (Gλ)", ylabel="v (Gλ)", aspect="equal")
    coverage.invert_xaxis()
    for axes, (title, image) in zip(panels, images.items(), strict=True):
        edges = (np.array([0, len(image)]) - len(image) // 2 - 0.5) * PIXEL_MICROARCSECONDS
        figure.colorbar(axes.imshow(image, cmap="afmhot", origin="lower", extent=(*edges, *edges)))
        axes.set(title=title, xlabel="East (µas)", ylabel="North (µas)")
        axes.invert_xaxis()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "visibilities",
        help="a .csv file of time, two stations, u and v (wavelengths), amplitude (Jy), phase "
        "(degrees) and error",
    )
    parser.add_argument("--picture", help="a .png file to draw, with matplotlib")
    arguments = parser.parse_args()
    columns, ends = load(arguments.visibilities)
    used = np.hypot(*columns[:2]) >= SHORTEST_BASELINE
    u, v, amplitude, phase = columns[:, used]
    if not len(u):
        sys.exit(f"{arguments.visibilities}: no baseline reaches {SHORTEST_BASELINE:g} wavelengths")
    visibilities = amplitude * np.exp(1j * np.radians(phase))

    # The sky is real, so the mirrored baselines are counted by taking the real part. In the
    # convention of these files a source to the east has a phase that grows with u.
    points = 2 * np.pi * PIXEL_MICROARCSECONDS * MICROARCSECOND * np.stack([v, u])
    strengths = np.stack([np.ones_like(visibilities), visibilities]) / len(visibilities)
    beam, image = finufft.nufft2d1(*points, strengths, PIXELS, isign=-1).real

    peak = np.unravel_index(image.argmax(), image.shape)
    north, east = (np.array(peak) - PIXELS // 2) * PIXEL_MICROARCSECONDS
    resolution = 1 / np.hypot(u, v).max() / MICROARCSECOND
    print(f"{len(u)} of {len(used)} visibilities, which resolve {resolution:.1f} microarcseconds")
    print(f"The peak is {image[peak]:.4f} Jy a beam, {east:g} east and {north:g} north")

    sky, misfit = self_calibrate(points, visibilities, ends[:, used])
    print(f"Self-calibrated, the sky has {sky.sum():.2f} Jy, and fits to {misfit:.3f} Jy")
    if arguments.picture:
        images = {"Dirty beam": beam, "Dirty image (Jy a beam)": image}
        draw(u, v, images | {"Self-calibrated (mJy a pixel)": 1e3 * sky}, arguments.picture)


if __name__ == "__main__":
    main()
