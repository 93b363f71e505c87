"""What can be measured of a shift without target labels, on a sample of each domain.

Most signs compare the target as it is with the target *aligned*: with each column given the
source's mean and spread.
"""

from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.adapt import evidence_chance as chance
from tlkit.adapt.moments import covariance, matrix_power
from tlkit.adapt.scaling import Spreads
from tlkit.core.arrays import Array, Codes, Rng, dense
from tlkit.numerics import (
    Discrepancy,
    as_single,
    class_means,
    factor_inverse,
    fit_temperature,
    kernel_factor,
    normalise_logs,
    one_hot,
    principal_axes,
    sample_by_class,
    share_change,
    sketched_axes,
    squared_distances,
    typical_length,
)

_ROWS, _AXES, _CLIP, _RIDGE = 600, 48, 5.0, 0.3
# Sizes count only up to the largest among the tasks that the weights were fitted on.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CLASSES = 2000, 1024, 20


@attrs.frozen(eq=False, kw_only=True)
class Signs:
    """The defaults stand for a target too small to show anything."""

    constant: ClassVar[float] = 1.0

    mixture_shares: Array  # Those whose mixture of the source's classes is nearest to the target.
    probabilities: Array  # Of a sample of the target's rows, by a kernel model of the source.
    p_value: float = 1.0  # That both domains come from one distribution.
    unexplained: float = 0.0  # The part of the kernel distance that `mixture_shares` leave.
    leftover: float = 0.0  # What they leave, as log(1 + standard deviations of chance).
    share_change: float = 0.0  # How far such shares lie from the source's, along the classes.
    aligned_change: float = 0.0  # How far they do once the target is aligned.
    lost_confidence: float = 0.0  # The kernel model's, from left-out source rows to the target.
    nearer_classes: float = 0.0  # The log factor by which aligning brings rows to class means.
    nearer_source: float = 0.0  # And by which it brings each source row's nearest target row.
    kept_answers: float = 1.0  # The part of the model's answers that aligning leaves as they are.
    separability: float = 0.0  # The variance of the source's labels that the model explains.
    imbalance: float = 0.0  # Of the source's class shares, on a log scale.
    log_rows: float = 0.0
    log_columns: float = 0.0
    log_classes: float = 0.0

    @property
    def nearer_clear_classes(self) -> float:
        """Nearness to a class mean says the more, the further apart the classes lie."""
        return self.nearer_classes * self.separability

    @property
    def log_share_change(self) -> float:
        return float(np.log(self.share_change + 0.02))

    @classmethod
    def measure(
        cls,
        source: Array,
        y: Codes,
        target: Array,
        rng: Rng,
        groups: tuple[NDArray[Any] | None, NDArray[Any] | None] = (None, None),
    ) -> Self:
        """From raw rows. `groups` are the source's and the target's, and affect only `p_value`."""
        sizes, shares = (len(y), target.shape[0]), np.bincount(y) / len(y)
        kept = (
            sample_by_class(y, max(_ROWS, 3 * len(shares)), rng),
            rng.permutation(sizes[1])[:_ROWS],
        )
        y, rows = y[kept[0]], _standardised(dense(source[kept[0]]), dense(target[kept[1]]))
        ours, theirs, aligned = _points(*rows, rng)
        sampled = (None if g is None else g[k] for g, k in zip(groups, kept, strict=True))
        samples = map(chance.Sample, rows, (ours, theirs), sizes, sampled)
        found = Discrepancy.measure(ours, y, theirs)
        left, total = (max(part, 0) / found.noise + 1 for part in (found.left, found.total))
        model, classes = _KernelModel(ours, y, shares), _ClassMeans(ours, y, shares)
        (before, gap), (after, aligned_gap) = model(theirs), model(aligned)
        evenness = np.exp(-shares @ np.log(shares)) / len(shares)
        return cls(
            mixture_shares=found.shares,
            probabilities=before,
            p_value=chance.p_value(*samples),
            unexplained=min(left / total, 1),
            leftover=np.log(left),
            share_change=share_change(classes.mixture(theirs), shares),
            aligned_change=share_change(Discrepancy.measure(ours, y, aligned).shares, shares),
            lost_confidence=model.confidence - before.max(axis=1).mean(),
            nearer_classes=classes.gap(theirs) - classes.gap(aligned),
            nearer_source=gap - aligned_gap,
            kept_answers=np.mean(before.argmax(axis=1) == after.argmax(axis=1)),
            separability=model.explained,
            imbalance=float(np.log1p(50 * (1 - evenness))),
            log_rows=np.log(min(sizes[0], _MOST_ROWS)),
            log_columns=np.log(
                np.clip(np.ptp(rows[0], axis=0).astype(bool).sum(), 1, _MOST_COLUMNS)
            ),
            log_classes=np.log(min(len(shares), _MOST_CLASSES)),
        )


def _standardised(source: Array, target: Array) -> tuple[Array, Array, Array]:
    """The source, the target and the aligned target, on one scale."""
    spreads = Spreads.measure(source, target)
    (ours, theirs), shared = spreads.separate(), spreads.shared()
    aligned = ours.centre + theirs(target) * np.where(spreads.pooled > 0, ours.scale, 0)
    return (
        shared.clipped(source, _CLIP),
        shared.clipped(target, _CLIP),
        shared.clipped(aligned, _CLIP),
    )


def _points(source: Array, target: Array, aligned: Array, rng: Rng) -> list[Array]:
    """The same on few axes, where the source has a typical spread of 1."""
    centre = source.mean(axis=0)
    points = [rows - centre for rows in (source, target, aligned)]
    if source.shape[1] > _AXES:
        axes = sketched_axes(np.vstack(points[:2]), _AXES, rng)[0]
        points = [rows @ axes for rows in points]
    return [rows / typical_length(points[0]) for rows in points]


class _KernelModel:
    """Kernel ridge regression on the source's labels, calibrated on left-out rows."""

    def __init__(self, points: Array, y: Codes, shares: Array) -> None:
        wanted = one_hot(y, len(shares)) - shares
        precision = factor_inverse(kernel_factor(points, _RIDGE))
        self._points, self._shares, self._weights = as_single(points), shares, precision @ wanted
        misses = self._weights / np.diag(precision)[:, None]
        scores = wanted - misses + shares
        self._temperature = fit_temperature(scores, y)
        self.confidence = normalise_logs(scores / self._temperature)[0].max(axis=1).mean()
        self.explained = max(1 - np.sum(misses**2) / (np.sum(wanted**2) + 1e-9), 0)

    def __call__(self, rows: Array) -> tuple[Array, float]:
        """The rows' probabilities, and the mean log distance of a source row from the nearest."""
        squares = squared_distances(as_single(rows), self._points)
        scores = (np.exp(-squares) @ self._weights + self._shares) / self._temperature
        return normalise_logs(scores)[0], float(np.log(squares.min(axis=0) + 0.01).mean() / 2)


class _ClassMeans:
    """The source's class means, in the discriminant subspace of a shrunk LDA."""

    def __init__(self, points: Array, y: Codes, shares: Array) -> None:
        means = class_means(points, one_hot(y, len(shares)))
        whitening = matrix_power(covariance(points - means[y], 0.1), -0.5)
        spanning = (means - shares @ means) @ whitening
        self._axes = whitening @ principal_axes(spanning, len(shares))[0]
        self._means, self._source, self._y = means @ self._axes, points @ self._axes, y

    def mixture(self, rows: Array) -> Array:
        """The class shares that fit the rows best in this subspace."""
        unit = typical_length(self._source)
        return Discrepancy.measure(self._source / unit, self._y, rows @ self._axes / unit).shares

    def gap(self, rows: Array) -> float:
        """The mean log distance of a row from its nearest, softened where that is small."""
        squares = squared_distances(rows @ self._axes, self._means).min(axis=1)
        return float(np.log(squares + 0.3 * self._axes.shape[1]).mean() / 2)
