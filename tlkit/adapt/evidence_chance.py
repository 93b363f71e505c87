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

    Welch's test compares the kernel means under two kernels (their squared distance is the MMD),
    and each column's mean. Bonferroni's correction gives a third of the level to each kernel and
    to all the columns. Whole groups are the independent units, and a domain without groups is taken
    to have some like the other's.
    """
    samples = source, target
    means = [_Means.of(sample, sample.groups) for sample in samples]
    variances = means[0].variances + means[1].variances
    grouped = [m.units < len(sample.rows) for sample, m in zip(samples, means, strict=True)]
    if sum(grouped) == 1:
        ours, theirs = samples if grouped[0] else samples[::-1]
        excess = means[grouped[1]].variances - _Means.of(ours, None).variances
        variances += np.maximum(excess, 0) * ours.total / theirs.total
    across = np.array([k.mean(dtype=float) for k in _kernels(source.points, target.points)])
    distances = np.maximum(means[0].lengths + means[1].lengths - 2 * across, 0)
    squares = np.r_[distances, (source.rows.mean(axis=0) - target.rows.mean(axis=0)) ** 2]
    fewest, n = min(means, key=lambda m: m.units), len(distances)
    freedom = np.r_[fewest.dimensions, np.ones(len(squares) - n)]
    tails = scipy.special.fdtrc(
        freedom, freedom * max(fewest.units - 1, 1), squares / (variances + 1e-9)
    )
    return float(min((n + 1) * min(*tails[:n], tails[n:].min() * len(tails[n:])), 1))


@attrs.frozen(eq=False)
class _Means:
    """The sampling variances of a domain's kernel means, and then of each column's mean.

    Each kernel mean has a squared length, and varies in some effective number of dimensions.
    """

    variances: Array
    lengths: Array
    dimensions: Array
    units: int

    @classmethod
    def of(cls, sample: Sample, groups: NDArray[Any] | None) -> "_Means":
        rows, kernels = (
            sample.rows - sample.rows.mean(axis=0),
            _kernels(sample.points, sample.points),
        )
        lengths, n = np.array([kernel.mean(dtype=float) for kernel in kernels]), len(rows)
        for kernel in kernels:
            kernel -= kernel.mean(axis=0)
            kernel -= kernel.mean(axis=1, keepdims=True)
        if groups is not None and (codes := np.unique(groups, return_inverse=True)[1]).any():
            sums = as_single(one_hot(codes, codes.max() + 1)).T
            rows, kernels = sums @ rows, [sums @ kernel @ sums.T for kernel in kernels]
        units, own = len(rows), np.array([np.diag(kernel) for kernel in kernels], float)
        variances = np.r_[own.sum(axis=1), np.sum(rows**2, axis=0)] * units / max(units - 1, 1)
        shared = np.array([np.vdot(kernel, kernel) for kernel in kernels]) - np.sum(own**2, axis=1)
        dimensions = own.mean(axis=1) ** 2 * units * (units - 1) / np.maximum(shared, 1e-9)
        return cls(variances / n**2, lengths, np.maximum(dimensions, 1), units)


def _kernels(rows: Array, points: Array) -> list[Array]:
    """A broad one, and one half as wide, which sees a shift that keeps the broad shape."""
    broad = unit_gaussian(as_single(rows), as_single(points))
    return [broad, np.square(np.square(broad.clip(1e-9)))]  # The floor spares subnormal numbers.
