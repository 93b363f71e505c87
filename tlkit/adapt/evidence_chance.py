"""How likely two samples are to differ this much by chance, also where rows come in groups."""

from typing import Any

import attrs
import numpy as np
import scipy
from numpy.typing import NDArray

from tlkit.core.arrays import Array
from tlkit.numerics import as_single, one_hot, unit_gaussian


@attrs.frozen(eq=False)
class Sample:
    """Standardised `rows` out of a domain's `total`, and their `points` as a kernel sees them."""

    rows: Array
    points: Array
    total: int
    groups: NDArray[Any] | None = None


def p_value(source: Sample, target: Sample) -> float:
    """Of the hypothesis that both come from one distribution.

    Welch's test compares each column's mean, and the kernel means as a whole (their squared
    distance is the MMD). Bonferroni's correction gives half of the level to each kind. Whole groups
    are the independent units. A domain without groups is taken to have some like the other's.
    """
    samples = source, target
    spreads = [_Spread.of(sample, sample.groups) for sample in samples]
    variances = sum(spread.variances for spread in spreads)
    grouped = [spread.units < len(s.rows) for s, spread in zip(samples, spreads, strict=True)]
    if sum(grouped) == 1:
        ours, theirs = samples if grouped[0] else samples[::-1]
        excess = spreads[grouped[1]].variances - _Spread.of(ours, None).variances
        variances += np.maximum(excess, 0) * ours.total / theirs.total
    across = unit_gaussian(as_single(source.points), as_single(target.points)).mean(dtype=float)
    distance = spreads[0].closeness + spreads[1].closeness - 2 * across
    squares = np.r_[distance, (source.rows.mean(axis=0) - target.rows.mean(axis=0)) ** 2]
    fewest = min(spreads, key=lambda spread: spread.units)
    freedom = np.r_[fewest.dimensions, np.ones(len(squares) - 1)]
    tails = scipy.special.fdtrc(
        freedom, freedom * max(fewest.units - 1, 1), np.maximum(squares, 0) / (variances + 1e-9)
    )
    return float(min(2 * tails[0], 2 * tails[1:].min() * len(tails[1:]), 1))


@attrs.frozen(eq=False)
class _Spread:
    """The sampling variances of a domain's kernel mean and then of each column's mean.

    The kernel mean varies in this many effective `dimensions`. `closeness` is its squared length.
    """

    variances: Array
    dimensions: float
    units: int
    closeness: float

    @classmethod
    def of(cls, sample: Sample, groups: NDArray[Any] | None) -> "_Spread":
        points = as_single(sample.points)
        kernel, rows = unit_gaussian(points, points), sample.rows - sample.rows.mean(axis=0)
        closeness, n = float(kernel.mean(dtype=float)), len(rows)
        kernel -= kernel.mean(axis=0)
        kernel -= kernel.mean(axis=1, keepdims=True)
        if groups is not None and (codes := np.unique(groups, return_inverse=True)[1]).any():
            sums = as_single(one_hot(codes, codes.max() + 1)).T
            kernel, rows = sums @ kernel @ sums.T, sums @ rows
        units, own = len(rows), np.diag(kernel).astype(float)
        variances = np.r_[own.sum(), np.sum(rows**2, axis=0)] * units / max(units - 1, 1) / n**2
        shared = (np.vdot(kernel, kernel) - own @ own) / max(units * (units - 1), 1)
        return cls(variances, max(own.mean() ** 2 / max(shared, 1e-12), 1), units, closeness)
