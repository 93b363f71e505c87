"""Filters along the channels of a spectrum, and laying one instrument's channels over another's."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlkit import Array, Codes, Task, spectral_axis
from tlkit.numerics import unit_rows
from tlkit.parts import Banded, Chain, Map

BANDS = 60  # Slopes over so many parts tell samples apart, whatever the baseline and the noise.
_LEAST_COVERED = 0.5  # The share of the source's channels that must lie in the target's range.
_LEAST_LIKENESS = 0.5  # The correlation of slopes: about 0.9 on the right axis, and 0 on others.


def window_starts(width: int, centres: Array, half: int) -> tuple[Codes, Array]:
    """Where each window of 2·half + 1 channels starts, and its channels' distances from the centre.

    A window that would pass an end of the spectrum is moved inwards.
    """
    size = min(2 * half + 1, width)
    starts = (np.rint(centres).astype(np.intp) - half).clip(0, width - size)
    return starts, starts[:, None] + np.arange(size) - centres[:, None]


def savitzky_golay(width: int, centres: Array, sigma: float) -> list[Banded]:
    """The height, slope and curvature of a parabola that is fitted around each of the `centres`.

    Unlike SciPy's, these filters have Gaussian weights, `sigma` channels wide, and any centres.
    """
    starts, distances = window_starts(width, centres, int(np.ceil(3 * sigma)))
    roots = np.exp(-((distances / sigma) ** 2) / 4)[:, None]
    powers = (distances[:, None] / sigma) ** np.arange(3)[:, None] * roots
    filters: Any = np.linalg.solve(powers @ powers.mT, powers * roots)
    return [Banded(starts, filters[:, order].copy(), np.zeros(len(centres))) for order in range(3)]


def derivatives(width: int, parts: int = 400) -> list[Banded]:
    """The slope and the curvature at every channel, smoothed over one of so many `parts`."""
    return savitzky_golay(width, np.arange(width, dtype=float), max(width / parts, 1.0))[1:]


def resampling(positions: Array, wanted: Array) -> tuple[Map, ...]:
    """Interpolates spectra from some wavelengths to others. Beyond their ends they stay level."""
    order, width = np.argsort(positions), len(positions)
    centres = np.interp(wanted, positions[order], np.arange(width))
    sigma = max(0.5, float(np.median(np.abs(np.diff(centres)))) / 3)
    sorting = Banded(order, np.ones((width, 1)), np.zeros(width))
    return sorting, savitzky_golay(width, centres, sigma)[0]


def onto_source_axis(task: Task) -> tuple[tuple[Map, ...], NDArray[np.bool_]] | None:
    """Steps from the target's channels to the source's, and a mask of those that they reach.

    Of the ways to read the two axes, it is the one under which the pairs' spectra are most alike.
    There is none if they are not alike under any.
    """
    assert task.pairs is not None
    best, found = _LEAST_LIKENESS, None
    for ours, theirs in _readings(task):
        slack = np.ptp(theirs) / len(theirs)
        reached = (theirs.min() - slack <= ours) & (ours <= theirs.max() + slack)
        if reached.mean() < _LEAST_COVERED:
            continue
        steps, slope = resampling(theirs, ours), derivatives(int(reached.sum()), BANDS)[0]
        sides = task.pairs.source, Chain(steps)(task.pairs.target)
        one, other = unit_rows(np.array([slope(X[:, reached]).ravel() for X in sides]))
        if (likeness := abs(one @ other)) > best:
            best, found = likeness, (steps, reached)
    return found


def _readings(task: Task) -> list[tuple[Array, Array]]:
    """Where the source's and the target's channels may lie. Without axes they share one range."""
    ours, theirs = (spectral_axis(rows.columns) for rows in (task.source, task.target))
    if ours and theirs:
        return list(itertools.product(_in_nanometres(*ours), _in_nanometres(*theirs)))
    one, other = (np.linspace(0, 1, rows.X.shape[1]) for rows in (task.source, task.target))
    return [(one, other), (one, other[::-1])]


def _in_nanometres(positions: list[float], unit: str | None) -> list[Array]:
    """If the names give no unit, in each that is usual."""
    x = np.array(positions)
    converted = {"nm": x, "µm": 1000 * x} | ({"cm⁻¹": 1e7 / x} if x.min() > 0 else {})
    return [converted.get(unit, x)] if unit else list(converted.values())


def smoothed(values: Array, share: float) -> Array:
    """A Gaussian mean along the first axis, whose width is this `share` of that axis."""
    n = len(values)
    knots = np.linspace(0, 1, min(n, int(3 / share)))
    weights = np.exp(-(((knots[:, None] - np.linspace(0, 1, n)) / share) ** 2) / 2)
    means = weights / weights.sum(axis=1, keepdims=True) @ values.reshape(n, -1)
    columns = [np.interp(np.linspace(0, 1, n), knots, column) for column in means.T]
    return np.column_stack(columns).reshape(values.shape)
