"""The statistics of a shift that need no target labels.

Most compare the target as it is with the target *aligned*: with each column given the source's mean
and spread. Aligning undoes a measurement shift, and does harm after any other. The *model* is a
kernel ridge regression on the source's labels.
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
    normalise_logs,
    one_hot,
    principal_axes,
    share_change,
    squared_distances,
    unit_gaussian,
)

_RIDGE, _LDA_SHRINKAGE = 0.3, 0.1
# Sizes count only up to the largest among the tasks that the weights were fitted on.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CLASSES = 2000, 1024, 20
# Below these sizes a quantity is noise, so each is added to it before a logarithm or a division.
_LEAST_SHARE, _LEAST_SQUARE, _LEAST_LDA_SQUARE = 0.02, 0.01, 0.3


@attrs.frozen(eq=False, kw_only=True)
class Signs:
    """The defaults stand for a target too small to show anything."""

    constant: ClassVar[float] = 1.0

    mixture_shares: Array  # Those whose mixture of the source's classes is nearest to the target.
    probabilities: Array  # The model's, of a sample of the target's rows.
    p_value: float = 1.0  # That both domains come from one distribution.

    # What a label shift would explain.
    log_share_change: float = 0.0  # How far `mixture_shares` lie from the source's.
    log_residual: float = 0.0  # The z-score of the MMD that they leave.
    aligned_share_change: float = 0.0  # How far such shares lie once the target is aligned.

    # What aligning would mend.
    lost_confidence: float = 0.0  # The model's, from left-out source rows to the target.
    nearer_classes: float = 0.0  # The log factor by which aligning brings rows to class means.
    nearer_source: float = 0.0  # And by which it brings each source row's nearest target row.
    kept_answers: float = 1.0  # The part of the model's answers that aligning leaves as they are.

    # What the source is like.
    separability: float = 0.0  # The variance of its labels that the model explains.
    log_imbalance: float = 0.0  # Of its class shares.
    log_rows: float = 0.0
    log_columns: float = 0.0
    log_classes: float = 0.0

    @property
    def nearer_separable_classes(self) -> float:
        """Nearness to a class mean says the more, the further apart the classes lie."""
        return self.nearer_classes * self.separability

    @property
    def log_cells(self) -> float:
        return self.log_rows + self.log_columns

    @classmethod
    def measure(cls, samples: Samples, shares: Array) -> Self:
        """`shares` are those of the whole source's classes."""
        source, y, target, aligned = samples.source, samples.y, samples.target, samples.aligned
        across, aligned_across = samples.across, unit_gaussian(aligned, source.points)
        kernel_means = ClassKernelMeans(source.kernel, y)
        mmd = Discrepancy.of(kernel_means, across, target.kernel)
        model, lda = _KernelModel(source.kernel, y, shares), _ClassMeans(source.points, y, shares)
        before, after = model(across), model(aligned_across)
        evenness = np.exp(-shares @ np.log(shares)) / len(shares)
        columns = np.count_nonzero(np.ptp(source.rows, axis=0))
        return cls(
            mixture_shares=mmd.shares,
            probabilities=before,
            p_value=p_value(samples),
            log_share_change=np.log(share_change(mmd.shares, shares) + _LEAST_SHARE),
            log_residual=np.log1p(max(mmd.left, 0) / mmd.noise),
            aligned_share_change=share_change(kernel_means.mixture(aligned_across), shares),
            lost_confidence=model.confidence - before.max(axis=1).mean(),
            nearer_classes=lda.gap(target.points) - lda.gap(aligned),
            nearer_source=_nearest_gap(across) - _nearest_gap(aligned_across),
            kept_answers=np.mean(before.argmax(axis=1) == after.argmax(axis=1)),
            separability=model.explained,
            log_imbalance=float(np.log1p((1 - evenness) / _LEAST_SHARE)),
            log_rows=np.log(min(source.total, _MOST_ROWS)),
            log_columns=np.log(np.clip(columns, 1, _MOST_COLUMNS)),
            log_classes=np.log(min(len(shares), _MOST_CLASSES)),
        )


def _nearest_gap(across: Array) -> float:
    """The mean log distance of a source row from the nearest target row, from their kernel."""
    squares = -np.log(np.maximum(across.max(axis=0), np.finfo(np.float32).tiny))
    return float(np.log(squares + _LEAST_SQUARE).mean() / 2)


class _KernelModel:
    """Kernel ridge regression on the source's labels, calibrated on left-out rows."""

    def __init__(self, kernel: Array, y: Codes, shares: Array) -> None:
        wanted = one_hot(y, len(shares)) - shares
        system = kernel.copy()
        system[np.diag_indices(len(y))] += _RIDGE
        lower = scipy.linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
        ridge = KernelRidge.of(lower)
        self._shares, self._weights = shares, ridge.weights(as_single(wanted))
        misses = ridge.left_out(as_single(wanted))
        scores = wanted - misses + shares
        self._temperature = fit_temperature(scores, y)
        self.confidence = normalise_logs(scores / self._temperature)[0].max(axis=1).mean()
        self.explained = max(1 - np.sum(misses**2) / (np.sum(wanted**2) + 1e-9), 0)

    def __call__(self, across: Array) -> Array:
        """The probabilities of rows, from their kernel with the source's."""
        return normalise_logs((across @ self._weights + self._shares) / self._temperature)[0]


class _ClassMeans:
    """The source's class means, in the discriminant subspace of a shrunk LDA."""

    def __init__(self, points: Array, y: Codes, shares: Array) -> None:
        means = class_means(points, one_hot(y, len(shares)))
        whitening = matrix_power(covariance(points - means[y], _LDA_SHRINKAGE), -0.5)
        spanning = (means - shares @ means) @ whitening
        self._axes = whitening @ principal_axes(spanning, len(shares))[0]
        self._means = means @ self._axes

    def gap(self, rows: Array) -> float:
        """The mean log distance of a row from its nearest."""
        squares = squared_distances(rows @ self._axes, self._means).min(axis=1)
        return float(np.log(squares + _LEAST_LDA_SQUARE * self._axes.shape[1]).mean() / 2)
