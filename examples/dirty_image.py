"""Draws the dirty image of a radio source, such as M87, from an interferometer's visibilities.

The dirty image is the sky blurred by the dirty beam, which is the image that a point would give.
Both are type 1 transforms at the same baselines, so they make one batch. The Event Horizon
Telescope's phases are not calibrated against the sky, so its ring takes more than this to see.
"""

import argparse
import sys

import numpy as np

from rafter import finufft

PIXELS = 256
PIXEL_MICROARCSECONDS = 1.0
MICROARCSECOND = np.radians(1e-6 / 3600)
# Shorter baselines, in wavelengths, join telescopes of one site. They resolve nothing, and are so
# bright that they would only add a haze.
SHORTEST_BASELINE = 1e8


def draw(u: np.ndarray, v: np.ndarray, images: dict[str, np.ndarray], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(14, 4.2), layout="constrained")
    coverage, *panels = figure.subplots(1, 1 + len(images))
    coverage.plot(np.r_[u, -u] * 1e-9, np.r_[v, -v] * 1e-9, ".", markersize=2)
    coverage.set(title="Baselines", xlabel="u (Gλ)", ylabel="v (Gλ)", aspect="equal")
    coverage.invert_xaxis()
    edges = (np.array([0, PIXELS]) - PIXELS // 2 - 0.5) * PIXEL_MICROARCSECONDS
    for axes, (title, image) in zip(panels, images.items(), strict=True):
        figure.colorbar(axes.imshow(image, cmap="afmhot", origin="lower", extent=(*edges, *edges)))
        axes.set(title=title, xlabel="East (µas)", ylabel="North (µas)")
        axes.invert_xaxis()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "visibilities",
        help="a .csv file of time, two stations, u and v (wavelengths), amplitude (Jy) and phase "
        "(degrees)",
    )
    parser.add_argument("--picture", help="a .png file to draw, with matplotlib")
    arguments = parser.parse_args()
    try:
        rows = np.loadtxt(arguments.visibilities, delimiter=",", usecols=(3, 4, 5, 6), ndmin=2)
    except (OSError, ValueError) as error:
        sys.exit(f"{arguments.visibilities}: {error}")
    u, v, amplitude, phase = rows[np.hypot(rows[:, 0], rows[:, 1]) >= SHORTEST_BASELINE].T
    if not len(u):
        sys.exit(f"{arguments.visibilities}: no baseline reaches {SHORTEST_BASELINE:g} wavelengths")
    visibilities = amplitude * np.exp(1j * np.radians(phase))

    # The sky is real, so the mirrored baselines are counted by taking the real part. In the
    # convention of these files a source to the east has a phase that grows with u.
    scale = 2 * np.pi * PIXEL_MICROARCSECONDS * MICROARCSECOND
    strengths = np.stack([np.ones_like(visibilities), visibilities]) / len(visibilities)
    beam, image = finufft.nufft2d1(v * scale, u * scale, strengths, PIXELS, isign=-1).real

    peak = np.unravel_index(image.argmax(), image.shape)
    north, east = (np.array(peak) - PIXELS // 2) * PIXEL_MICROARCSECONDS
    resolution = 1 / np.hypot(u, v).max() / MICROARCSECOND
    print(f"{len(u)} of {len(rows)} visibilities, which resolve {resolution:.1f} microarcseconds")
    print(f"The peak is {image[peak]:.4f} Jy a beam, {east:g} east and {north:g} north")
    if arguments.picture:
        draw(u, v, {"Dirty beam": beam, "Dirty image (Jy a beam)": image}, arguments.picture)


if __name__ == "__main__":
    main()
