"""A sample of each domain on one scale, with the kernel matrices that every statistic reads."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.adapt.scaling import CLIP, Spreads
from tlkit.core.arrays import Array, Codes, Rng, dense
from tlkit.numerics import (
    as_single,
    robust_moments,
    sample_by_class,
    sketched_axes,
    typical_length,
    unit_gaussian,
)

Groups = NDArray[Any] | None

_ROWS, _ROWS_PER_CLASS = 600, 3
_AXES = 48  # A table with more columns is wide.
_SHORTEST = 0.1  # Spares a row of zeros. A typical row has the square root of its width.


@attrs.frozen(eq=False)
class Sample:
    """Standardised `rows` out of a domain's `total`, and the Gaussian `kernel` of their `points`.

    Points lie on few principal axes, where the source has mean 0 and a typical length of 1.
    """

    rows: Array
    points: Array
    kernel: Array
    total: int
    groups: Groups


@attrs.frozen(eq=False)
class Samples:
    """`across` is the kernel as target × source.

    `aligned` holds the target's points once each column has the source's mean and spread.
    With `is_polar`, the last column is the rows' log length.
    """

    source: Sample
    y: Codes
    target: Sample
    across: Array
    aligned: Array
    is_polar: bool

    @classmethod
    def draw(
        cls, source: Array, y: Codes, target: Array, rng: Rng, groups: tuple[Groups, Groups]
    ) -> Self:
        sizes = len(y), target.shape[0]
        kept = (
            sample_by_class(y, max(_ROWS, _ROWS_PER_CLASS * (y.max() + 1)), rng),
            rng.permutation(sizes[1])[:_ROWS],
        )
        tables = [dense(source[kept[0]]), dense(target[kept[1]])]
        is_wide = source.shape[1] > _AXES
        tables = _standardised(*(_polar(tables) if is_wide else tables))
        ours, theirs, aligned = _points(tables, rng)
        first, second = (
            Sample(rows, points, unit_gaussian(points, points), size, g if g is None else g[at])
            for rows, points, size, g, at in zip(
                tables[:2], (ours, theirs), sizes, groups, kept, strict=True
            )
        )
        return cls(first, y[kept[0]], second, unit_gaussian(theirs, ours), aligned, is_wide)


def _polar(tables: list[Array]) -> list[Array]:
    """Each row's direction, and its log length as one more column.

    In a wide table the length, such as a picture's ink or a text's word count, is in every column.
    Left there, shorter rows would all seem to be of the faintest class: a label shift.
    """
    units = np.hypot(*robust_moments(np.vstack(tables)))
    units[units == 0] = np.inf
    polar = []
    for X in tables:
        scaled = X / units
        lengths = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))[:, None] + _SHORTEST
        polar.append(np.hstack([X / lengths, np.log(lengths)]))
    return polar


def _standardised(source: Array, target: Array) -> list[Array]:
    """The source, the target and the aligned target, in single precision."""
    spreads = Spreads.measure(source, target)
    shared = spreads.shared()
    scalings = (shared, source), (shared, target), (spreads.aligner().then(shared), target)
    return [scaler.clipped(X, CLIP, np.empty(X.shape, np.float32)) for scaler, X in scalings]


def _points(tables: list[Array], rng: Rng) -> list[Array]:
    if tables[0].shape[1] > _AXES:
        both = np.vstack(tables[:2])
        both -= tables[0].mean(axis=0)
        axes = as_single(sketched_axes(both, _AXES, rng)[0])
        tables = [rows @ axes for rows in tables]
    centre = tables[0].mean(axis=0)
    length = typical_length(tables[0] - centre)
    return [(rows - centre) / length for rows in tables]
