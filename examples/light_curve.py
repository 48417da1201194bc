"""Finds the period of a variable star that was observed at uneven times.

The Lomb-Scargle periodogram fits a sinusoid and a constant at each frequency, and says how much of
the variance that explains. All the sums in those fits are type 1 transforms.
"""

import argparse
import sys

import numpy as np

from csv_table import read_columns
from rafter import finufft

COLUMNS = ("t", "mag", "magerr")
MOST_CYCLES_A_DAY = 24
# Frequencies across a peak, whose width is one cycle in the span of the observations.
OVERSAMPLING = 10
TOLERANCE = 1e-9


def periodogram(
    days: np.ndarray, values: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in cycles a day, and the share of the variance that each explains."""
    step = 1 / (OVERSAMPLING * np.ptp(days))
    count = int(MOST_CYCLES_A_DAY / step)

    def sums(strengths: np.ndarray, harmonic: int) -> np.ndarray:
        angles = 2 * np.pi * harmonic * step * (days - days.min())
        # Modes are centred on zero. This shifts them to start at OVERSAMPLING: one whole cycle.
        shift = np.exp(1j * (count // 2 + OVERSAMPLING) * angles)
        return finufft.nufft1d1(angles, strengths * shift, count, eps=TOLERANCE)

    weights = errors**-2 / np.sum(errors**-2)
    values = values - weights @ values
    signal, window = sums(np.stack([weights * values, weights]), 1)
    # With z = exp(i angle), these are the variances of z about its mean: E|z|² and E z².
    spread, skew = 1 - abs(window) ** 2, sums(weights, 2) - window**2
    explained = spread * abs(signal) ** 2 - (skew.conj() * signal**2).real
    power = 2 * explained / (spread**2 - abs(skew) ** 2) / (weights @ values**2)
    return (OVERSAMPLING + np.arange(count)) * step, power


def draw(rows: np.ndarray, frequencies: np.ndarray, power: np.ndarray, path: str) -> None:
    from matplotlib.figure import Figure

    days, magnitudes, errors = rows.T
    best = frequencies[power.argmax()]
    figure = Figure(figsize=(14, 4), layout="constrained")
    observed, spectrum, folded = figure.subplots(1, 3)
    for axes, x in ((observed, days - days.min()), (folded, days * best % 1)):
        axes.errorbar(x, magnitudes, errors, fmt=".", elinewidth=0.5)
        axes.invert_yaxis()
    observed.set(title="As observed", xlabel="Days from the first", ylabel="Magnitude")
    folded.set(title=f"Folded at {24 / best:.4f} hours", xlabel="Phase", ylabel="Magnitude")
    spectrum.plot(frequencies, power, linewidth=0.5)
    spectrum.set(title="Periodogram", xlabel="Cycles a day", ylabel="Variance explained")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curve", help="a .csv file of t (days), mag and magerr")
    parser.add_argument("--picture", help="a .png file to draw, with matplotlib")
    arguments = parser.parse_args()
    rows = np.transpose(read_columns(arguments.curve, COLUMNS))
    days, magnitudes, errors = rows.T
    if len(set(days)) < 4 or errors.min() <= 0:
        sys.exit(f"{arguments.curve}: it needs 4 or more times, and positive errors")

    frequencies, power = periodogram(days, magnitudes, errors)
    period = 24 / frequencies[power.argmax()]
    print(f"{len(days)} observations over {np.ptp(days):.0f} days, {len(power)} frequencies")
    print(f"The period is {period:.4f} hours, and explains {power.max():.1%} of the variance")
    if arguments.picture:
        draw(rows, frequencies, power, arguments.picture)


if __name__ == "__main__":
    main()
