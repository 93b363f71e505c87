"""The statistics of a shift that need no target labels.

Most compare the target as it is with the target *aligned*: with each column given the source's mean
and spread. Aligning undoes a measurement shift, and does harm after any other.
"""

from typing import ClassVar, Self

import attrs
import numpy as np
import scipy

from tlkit.adapt.evidence.samples import Samples, p_value
from tlkit.adapt.moments import covariance, matrix_power
from tlkit.core.arrays import Array, Codes
from tlkit.numerics import (
    ClassKernelMeans,
    Discrepancy,
    KernelRidge,
    as_single,
    class_means,
    fit_temperature,
    nearest_mixture,
    normalise_logs,
    one_hot,
    principal_axes,
    squared_distances,
    unit_gaussian,
)

_RIDGE, _SHRINKAGE = 0.3, 0.2
_MOST_CLASSES = 20  # Among the tasks that the weights were fitted on.
# Below these sizes a square is noise, so each is added to it before a logarithm.
_LEAST_SQUARE, _LEAST_CLASS_SQUARE = 0.01, 0.3


@attrs.frozen(eq=False, kw_only=True)
class Signs:
    """The defaults stand for a target too small to show anything."""

    constant: ClassVar[float] = 1.0

    probabilities: Array  # An unadapted model's, of a sample of the target's rows.
    p_value: float = 1.0  # That both domains come from one distribution.

    # How far one cause alone explains the shift, up to sampling noise.
    only_shares: float = 0.0
    only_offsets: float = 0.0  # Only where classes lie apart can the shape of the rows show that.

    # What new class shares would explain.
    explained: float = 0.0  # Their part of the squared MMD.
    unexplained: float = 0.0  # The MMD that they leave.
    along_classes: float = 0.0  # How much further the mean moved along the classes than across.
    class_spread: float = 0.0  # The target's variance along the classes, which falls as some go.

    # What aligning would mend.
    lost_confidence: float = 0.0  # A model's, from left-out source rows to the target.
    nearer_classes: float = 0.0  # The log factor by which aligning brings rows to class means.
    nearer_source: float = 0.0  # And by which it brings each source row's nearest target row.

    # What the task is like.
    separability: float = 0.0  # The variance of the source's labels that a model explains.
    log_rows: float = 0.0  # Of the target's sample.
    log_classes: float = 0.0

    @classmethod
    def measure(cls, samples: Samples, shares: Array) -> Self:
        """`shares` are those of the whole source's classes."""
        source, y, target, aligned = samples.source, samples.y, samples.target, samples.aligned
        across, aligned_across = samples.across, unit_gaussian(aligned, source.points)
        means = ClassKernelMeans(source.kernel, y)
        mmd = Discrepancy.of(means, across, target.kernel)
        after = Discrepancy.of(means, aligned_across, unit_gaussian(aligned, aligned))
        model, classes = _KernelModel(source.kernel, y, shares), _Classes(source.points, y, shares)
        probabilities, spreads = model(across), [classes.spread(s.points) for s in (source, target)]
        nearer = classes.gap(target.points) - classes.gap(aligned)
        # Test statistics. The kernel is nearly blind along the few class axes, so they add theirs.
        left = max(mmd.left, 0) / mmd.noise + len(aligned) * max(nearer, 0) ** 2
        left_aligned = max(after.total, 0) / after.noise
        return cls(
            probabilities=probabilities,
            p_value=p_value(samples),
            only_shares=np.exp(-left / 3),
            only_offsets=np.exp(-left_aligned / 2) * -np.expm1(-left / 20) * model.explained**2,
            explained=float(np.clip(1 - mmd.left / max(mmd.total, mmd.noise), 0, 1)),
            unexplained=max(mmd.left, 0) ** 0.5,
            along_classes=classes.along(target.points.mean(axis=0)),
            class_spread=np.clip(spreads[1] - spreads[0], -3, 1),
            lost_confidence=model.confidence - probabilities.max(axis=1).mean(),
            nearer_classes=nearer,
            nearer_source=_nearest_gap(across) - _nearest_gap(aligned_across),
            separability=model.explained,
            log_rows=np.log(len(aligned)),
            log_classes=np.log(min(len(shares), _MOST_CLASSES)),
        )


def _nearest_gap(across: Array) -> float:
    """The mean log distance of a source row from the nearest target row, from their kernel."""
    squares = -np.log(np.maximum(across.max(axis=0), np.finfo(np.float32).tiny))
    return float(np.log(squares + _LEAST_SQUARE).mean() / 2)


class _KernelModel:
    """Kernel ridge regression on the source's labels, calibrated on left-out rows."""

    def __init__(self, kernel: Array, y: Codes, shares: Array) -> None:
        wanted = as_single(one_hot(y, len(shares)) - shares)
        system = kernel.copy()
        system[np.diag_indices(len(y))] += _RIDGE
        lower = scipy.linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
        ridge = KernelRidge.of(lower)
        self._shares, self._weights, misses = shares, ridge.weights(wanted), ridge.left_out(wanted)
        scores = wanted - misses + shares
        self._temperature = fit_temperature(scores, y)
        self.confidence = normalise_logs(scores / self._temperature)[0].max(axis=1).mean()
        self.explained = float(max(1 - np.sum(misses**2) / (np.sum(wanted**2) + 1e-9), 0))

    def __call__(self, across: Array) -> Array:
        """The probabilities of rows, from their kernel with the source's."""
        return normalise_logs((across @ self._weights + self._shares) / self._temperature)[0]


class _Classes:
    """The source's class means, in units of the spread within classes, and the axes they span."""

    def __init__(self, points: Array, y: Codes, shares: Array) -> None:
        means = class_means(points, one_hot(y, len(shares)))
        whitening = matrix_power(covariance(points - means[y], _SHRINKAGE), -0.5)
        self._shares, self._whitening, self._means = shares, whitening, means @ whitening
        centred = self._means - shares @ self._means
        self._axes = principal_axes(centred, max(len(shares) - 1, 1))[0]
        self._scoring = whitening @ self._axes

    def gap(self, rows: Array) -> float:
        """The mean log distance of a row from its nearest class mean."""
        squares = squared_distances(rows @ self._scoring, self._means @ self._axes).min(axis=1)
        return float(np.log(squares + _LEAST_CLASS_SQUARE * self._axes.shape[1]).mean() / 2)

    def spread(self, rows: Array) -> float:
        """The log of the rows' variance along the classes."""
        return float(np.log((rows @ self._scoring).var(axis=0).sum() + 1e-9))

    def along(self, mean: Array) -> float:
        """The log of a mean's squared move along a class axis, over its move along any other.

        What no mixture of the classes reaches counts as across them.
        """
        move, (width, count) = mean @ self._whitening, self._axes.shape
        inside = np.sum((move @ self._axes) ** 2)
        rest = move - nearest_mixture(self._means, move, self._shares, 1e-3) @ self._means
        across = (move @ move - inside + rest @ rest) / (width - count + 1)
        return float(np.log((inside / count + _LEAST_SQUARE) / (across + _LEAST_SQUARE)))
