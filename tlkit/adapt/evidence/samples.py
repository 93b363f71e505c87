"""A sample of each domain on one scale, with its kernel matrices, and whether the two differ."""

from typing import Any, Self

import attrs
import numpy as np
import scipy
from numpy.typing import NDArray

from tlkit.adapt.scaling import CLIP, Spreads
from tlkit.core.arrays import Array, Codes, Rng, dense
from tlkit.core.task import Labelled
from tlkit.numerics import (
    as_single,
    one_hot,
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
        sizes, most = (len(y), target.shape[0]), max(_ROWS, _ROWS_PER_CLASS * (y.max() + 1))
        kept = (
            _distinct(source, y, sample_by_class(y, most, rng)),
            _distinct(target, np.zeros(sizes[1], np.intp), rng.permutation(sizes[1])[:_ROWS]),
        )
        tables = [dense(source[kept[0]]), dense(target[kept[1]])]
        # No model can have learnt from a column that is constant in the source.
        if (varies := np.ptp(tables[0], axis=0) > 0).any():
            tables = [X[:, varies] for X in tables]
        is_wide = tables[0].shape[1] > _AXES
        tables = _standardised(*(_polar(tables) if is_wide else tables))
        ours, theirs, aligned = _points(tables, rng)
        first, second = (
            Sample(rows, points, unit_gaussian(points, points), size, g if g is None else g[at])
            for rows, points, size, g, at in zip(
                tables[:2], (ours, theirs), sizes, groups, kept, strict=True
            )
        )
        return cls(first, y[kept[0]], second, unit_gaussian(theirs, ours), aligned, is_wide)


def _distinct(X: Array, y: Codes, rows: Codes) -> Codes:
    """Without repeats, which are no further evidence."""
    return np.asarray(Labelled(X[rows], y[rows], positions=rows).distinct().positions)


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


def p_value(samples: Samples) -> float:
    """Of the hypothesis that both domains come from one distribution.

    Welch's test compares the kernel means under two kernels (their squared distance is the MMD),
    and each column's mean. Bonferroni's correction gives equal parts of the level to each kernel,
    to all the columns, and to wide rows' length. Whole groups are the independent units, and a
    domain without groups is taken to have some like the other's.
    """
    both = samples.source, samples.target
    ours, theirs = means = [_Means.of(sample, sample.groups) for sample in both]
    variances = ours.variances + theirs.variances
    grouped = [m.units < len(sample.rows) for sample, m in zip(both, means, strict=True)]
    if sum(grouped) == 1:
        known, other = both if grouped[0] else both[::-1]
        excess = means[grouped.index(True)].variances - _Means.of(known, None).variances
        variances += np.maximum(excess, 0) * known.total / other.total
    across = np.array([kernel.mean(dtype=float) for kernel in _two_widths(samples.across)])
    distances = np.maximum(ours.lengths + theirs.lengths - 2 * across, 0)
    squares = np.r_[distances, (ours.columns - theirs.columns) ** 2]
    fewest, n = min(means, key=lambda m: m.units), len(distances)
    freedom = np.r_[fewest.dimensions, np.ones(len(ours.columns))]
    tails = scipy.special.fdtrc(
        freedom, freedom * max(fewest.units - 1, 1), squares / (variances + 1e-9)
    )
    tests = [*tails[:n], tails[n:].min() * len(ours.columns), *[tails[-1]] * samples.is_polar]
    return float(min(len(tests) * min(tests), 1))


@attrs.frozen(eq=False)
class _Means:
    """A sample's column means, and the squared `lengths` of its two kernel means.

    `variances` are the sampling variances of the kernel means and then of the columns', over
    independent `units`. Each kernel mean varies in some effective number of `dimensions`.
    """

    columns: Array
    lengths: Array
    variances: Array
    dimensions: Array
    units: int

    @classmethod
    def of(cls, sample: Sample, groups: Groups) -> Self:
        columns, kernels = sample.rows.mean(axis=0, dtype=float), _two_widths(sample.kernel)
        lengths = np.array([kernel.mean(dtype=float) for kernel in kernels])
        rows, kernels = sample.rows - as_single(columns), [k - k.mean(axis=0) for k in kernels]
        for kernel in kernels:
            kernel -= kernel.mean(axis=1, keepdims=True)
        if groups is not None and (codes := np.unique(groups, return_inverse=True)[1]).any():
            sums = as_single(one_hot(codes, codes.max() + 1)).T
            rows, kernels = sums @ rows, [sums @ kernel @ sums.T for kernel in kernels]
        units, own = len(rows), np.array([np.diag(kernel) for kernel in kernels], float)
        squares = np.r_[own.sum(axis=1), np.einsum("ij,ij->j", rows, rows)]
        variances = squares * units / max(units - 1, 1) / len(sample.rows) ** 2
        shared = np.array([np.vdot(kernel, kernel) for kernel in kernels]) - np.sum(own**2, axis=1)
        dimensions = own.mean(axis=1) ** 2 * units * (units - 1) / np.maximum(shared, 1e-9)
        return cls(columns, lengths, variances, np.maximum(dimensions, 1), units)


def _two_widths(kernel: Array) -> list[Array]:
    """The kernel, and one half as wide, which sees a shift that keeps the broad shape."""
    narrow = np.maximum(kernel, 1e-9)  # The floor spares the slow subnormal numbers.
    narrow *= narrow
    narrow *= narrow
    return [kernel, narrow]
