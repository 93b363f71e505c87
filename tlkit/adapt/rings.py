"""Channels on a ring, such as an armband's electrodes: finding how far the ring has turned.

Every turn, in thirds of a channel and either way round, is tried on the source's class means.
Its cost is the mean squared distance from each target row to the nearest of them, or for a shot to
its own class's, so the classes may have any shares. Its misfit is that cost, less the rows' scatter
about their own clusters, which no turn can explain.

Some turn always fits a little better than none, as between two people. So each has a price, and is
taken only if it divides the misfit by more than that.
"""

import re

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, dense
from tlkit.core.columns import Columns
from tlkit.core.errors import UnsuitableTask
from tlkit.core.task import Task
from tlkit.numerics import Affine, class_means, one_hot, squared_distances, winsorised

_PARTS = 3  # Of a channel. Finer ones gained nothing, and a half would have no nearest whole turn.
# Of the least turn; it rises by 1 towards a half turn, which is also the price of a mirror image.
# Real turns of an armband divided the misfit by 2 to 10, and chance ones seldom by 1.4.
_PRICE = 1.4
_CLASSES = 5  # For which that price holds.
_SLIGHT = 0.05  # Of the patterns of the classes: misfits so small, as at rest, show nothing.
_MOST_ROWS = 400
_UNLABELLED_WEIGHT = 20  # All unlabelled rows together count as at most so many shots.
# Where a name gives its channel: after a word for that, as a number, or as a word at either end.
_CHANNEL = (
    r"(?i)(?<![a-z])(?:ch|chan|channel|e|el|electrode|sensor|emg)[\W_]?(\d+)",
    r"(\d+)\D*$",
    r"(\d+)",
    r"([^\W_]+)$",
    r"([^\W_]+)",
)


@attrs.frozen(eq=False)
class Turn:
    """The `map` that turns target rows back, and a sentence that gives the angle."""

    map: Affine
    explanation: str


def find_turn(task: Task, channels: int) -> Turn | None:
    """The clear turn of a ring of so many channels, from a task's source rows to its target."""
    layout, X, shots = layout_of(task, channels), dense(task.target.X), task.shots
    rows, labels = winsorised(dense(task.source.X)), one_hot(task.source.y, task.n_classes)
    means = class_means(rows, labels)
    variances = np.mean((rows - means[task.source.y]) ** 2, axis=0)
    given = (X[:0], task.source.y[:0]) if shots is None else (dense(shots.X), shots.y)
    return clear_turn(layout, means, variances, np.eye(len(means)), X, *given)


def clear_turn(
    layout: Codes, means: Array, variances: Array, labels: Array, X: Array, shots: Array, y: Codes
) -> Turn | None:
    """The turn that unlabelled rows X and any shots clearly show.

    The source has these `means`, with their `labels` as means × classes, and each column has these
    `variances` about them.
    """
    n, count = layout.shape[1], min(len(X), _MOST_ROWS)
    some = np.random.default_rng(0).permutation(len(X))[:count]
    rows = winsorised(np.vstack([shots, X[some]]))[:, layout]
    weights = np.r_[np.ones(len(y)), np.full(count, min(_UNLABELLED_WEIGHT / (count or 1), 1))]
    barred = np.where(labels >= labels.max(axis=0) / 4, 0, np.inf).T[y]
    barred = np.vstack([barred, np.zeros((count, len(means)))])

    # All channels of a feature share one unit, so that a turn changes no length.
    means, within = means[:, layout], variances[layout].mean(axis=1, keepdims=True)
    total = within + means.var(axis=(0, 2))[:, None]
    unit = np.sqrt(np.where(total > 0, within + 1e-3 * total, np.inf))
    # The amplifier's gain or offset may have changed too, which has the price of a turn.
    gain = rows.std(axis=(0, 2))[:, None] / np.sqrt(np.where(total > 0, total, 1))
    matched = (means - means.mean(axis=(0, 2))[:, None]) * gain
    matched += rows.mean(axis=(0, 2))[:, None]

    steps = np.tile(np.arange(n * _PARTS) / _PARTS, 2)
    mirrored = np.arange(len(steps)) >= len(steps) / 2
    centres = np.array([_turned(m / unit, steps, mirrored) for m in (means, matched)])
    misfits, clusters = _misfits(_patterns(rows / unit), weights, barred, _patterns(centres))
    misfits += _SLIGHT * (means / unit).var(axis=2).mean(axis=0).sum() * n + 1e-12
    prices = _PRICE + np.where(mirrored, 1, np.sin(np.pi * steps / n) ** 2)
    prices[0] = 1
    # Few classes fit by chance more easily. One that has shots counts twice.
    prices **= np.sqrt(_CLASSES / (min(clusters, _CLASSES) + min(len(set(y)), _CLASSES)))
    best = (prices * np.minimum(misfits[0], _PRICE * misfits[1])).argmin()
    return _turn(layout, float(steps[best]), bool(mirrored[best]), X.shape[1]) if best else None


def _turn(layout: Codes, steps: float, mirrored: bool, width: int) -> Turn:
    n, matrix = layout.shape[1], np.eye(width)
    forward = _turned(np.eye(n), np.array([steps]), np.array([mirrored]))[0]
    matrix[layout[:, :, None], layout[:, None]] = forward.T.round(15)
    steps = round(steps - n * (steps > n / 2), 3)
    how = "is worn the other way round, and has turned" if mirrored else "has turned"
    place = f"{steps:.3g} - i, from 0" if mirrored else f"i {'+-'[steps < 0]} {abs(steps):.3g}"
    said = f"The ring {how} by {360 * steps / n:.0f}°: what was at channel i is now at {place}."
    return Turn(Affine.linear(matrix), said)


def layout_of(task: Task, channels: int) -> Codes:
    """Features × channels: the columns on the ring, as their names say or feature by feature."""
    width = task.target.X.shape[1]
    if mismatch := task.feature_mismatch():
        raise UnsuitableTask(f"ring needs the same features in both domains, but {mismatch}.")
    names = task.target.columns or task.source.columns
    if named := max((_layout(names, channels, pattern) for pattern in _CHANNEL), key=len):
        return np.array(named)
    if width % channels:
        raise UnsuitableTask(
            f"ring={channels} needs {channels} columns for each feature, but there are {width} "
            f"in all. If some are not on the ring, name the others as in rms_1 to "
            f"rms_{channels}."
        )
    return np.arange(width).reshape(-1, channels)


def _layout(names: Columns, channels: int, pattern: str) -> list[list[int]]:
    """The columns of each set of so many names that differ only where the pattern says."""
    features: dict[tuple[str, str], list[tuple[int, int]]] = {}
    for column, name in enumerate(names or ()):
        if found := re.search(pattern, name):
            place = int(found[1]) if found[1].isdecimal() else column
            rest = name[: found.start(1)], name[found.end(1) :]
            features.setdefault(rest, []).append((place, column))
    return [[c for _, c in sorted(own)] for own in features.values() if len(own) == channels]


def _turned(values: Array, steps: Array, mirrored: NDArray[np.bool_]) -> Array:
    """For each turn, the values with channel i, or −i if mirrored, moved on by so many steps.

    Between channels this is trigonometric interpolation. The wave that alternates from channel to
    channel has no phase to shift, so it turns by whole steps, and the map is orthogonal.
    """
    n, waves = values.shape[-1], np.fft.rfft(values)
    frequencies = np.arange(waves.shape[-1])
    shifts = np.where(2 * frequencies == n, steps.round()[:, None], steps[:, None])
    phases = np.exp(-2j * np.pi * frequencies * shifts / n)
    waves = np.array([waves, waves.conj()])[mirrored.astype(int)]
    return np.fft.irfft(waves * np.expand_dims(phases, tuple(range(1, values.ndim))), n)


def _patterns(values: Array) -> Array:
    """Flat rows, with the level that all channels share halved: it shows effort, and no turn."""
    halved: Array = values - values.mean(axis=-1, keepdims=True) / 2
    return halved.reshape(*values.shape[:-2], -1)


def _misfits(rows: Array, weights: Array, barred: Array, centres: Array) -> tuple[Array, float]:
    """Each set of centres' cost, beyond that of the rows' own clusters; and how many those are."""
    weights = weights / weights.sum()

    def nearest(points: Array) -> tuple[float, Codes]:
        distances = squared_distances(rows, points) + barred
        return float(weights @ distances.min(axis=1)), distances.argmin(axis=1)

    def scatter(points: Array) -> float:
        for _ in range(3):  # Steps of k-means.
            memberships = one_hot(nearest(points)[1], len(points)) * weights[:, None]
            has_rows = memberships.any(axis=0)[:, None]
            points = np.where(has_rows, class_means(rows, memberships), points)
        return nearest(points)[0]

    sets = centres.reshape(-1, *centres.shape[2:])
    costs = np.array([nearest(points)[0] for points in sets])
    least = min(scatter(sets[0]), scatter(sets[costs.argmin()]), costs.min())
    shares = np.bincount(nearest(sets[costs.argmin()])[1], weights)
    return (costs - least).reshape(centres.shape[:2]), 1 / float(shares @ shares)
