"""A source model of one output, with what is known of how far it can be trusted in the target."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from tlkit import Array
from tlkit.numerics import RidgePath
from tlkit.parts import LowRank
from tlkit_values.views import View

_PAIRS_WEIGHT = 0.25  # Of the twins' disagreement in a fit, beside the source's errors.


@attrs.frozen(eq=False)
class Doubt:
    """The posterior `covariance` of the coefficients of some `columns` of a view.

    In the target those columns have the mean `centre` and the `total` variance.
    """

    view: View
    columns: slice
    covariance: LowRank
    centre: Array
    total: float

    @classmethod
    def even(cls, view: View, columns: slice, variance: float) -> Self:
        """The same in every direction of standardised features: answers get that `variance`."""
        rows = view.task.target.X[:, columns]
        total, no_axes = rows.var(axis=0).sum() + 0.01, np.empty((rows.shape[1], 0))
        covariance = LowRank(no_axes, np.empty(0), variance / total)
        return cls(view, columns, covariance, rows.mean(axis=0), total)

    def on_shots(self) -> Array:
        assert self.view.task.shots is not None
        return self.view.task.shots.X[:, self.columns] - self.centre


@attrs.frozen(eq=False)
class Expert:
    """The model x ↦ features(x) · weights + offset, with its held-out `errors` on the source.

    The rest are variances of its error in the target. `scatter` is the part that differs from row
    to row, and `drift` the part that all share.
    """

    name: str
    view: View
    weights: Array
    offset: float
    errors: Array
    doubt: Doubt
    scatter: float
    drift: float
    knows_level: bool = True

    def __call__(self, features: Array) -> Array:
        return features @ self.weights + self.offset

    @classmethod
    def mean_of(cls, experts: Sequence[Self], like: Self, name: str) -> Self:
        """One model in place of several on one view, with the doubt of another."""
        weights = trust(experts)
        fields = "weights", "offset", "errors", "scatter", "drift"
        means = {f: weights @ np.array([getattr(e, f) for e in experts]) for f in fields}
        return attrs.evolve(like, name=name, **means)

    def checked_on_pairs(self) -> Self:
        """For a model that never saw them: less their mean difference, with their scatter."""
        if (pairs := self.view.task.pairs) is None:
            return self
        differences = self(pairs.target) - self(pairs.source)
        scatter = differences.var(ddof=1)
        offset = self.offset - differences.mean()
        return attrs.evolve(self, offset=offset, scatter=scatter, drift=scatter / len(pairs))


def trust(experts: Sequence[Expert]) -> Array:
    """Weights that sum to 1, and fall as a power of the squared error expected in the target.

    A few pairs measure the scatter roughly, so with them the weights are more even.
    """
    power, share = (2.5, 0.5) if experts[0].view.task.pairs else (4, 0.3)
    risks = np.array([np.mean(e.errors**2) + share * e.scatter + 1e-12 for e in experts])
    weights: Array = (risks.min() / risks) ** power
    return weights / float(weights.sum())


def ridge_experts(
    name: str, view: View, columns: slice = slice(None), wariness: float = 0.0
) -> list[Expert]:
    """Bayesian ridge regression on some columns of a view, for each output.

    It is asked to give both rows of a pair one value. The penalty minimises the held-out errors on
    the source and on the pairs. Without pairs it adds `wariness` times Σᵢ (βᵢ δᵢ)² over the
    principal axes, for the move δ of the mean: what moved is likely to vary in the target too.
    """
    source, pairs = view.task.source, view.task.pairs
    X, target = source.X[:, columns], view.task.target.X[:, columns]
    differences = pairs.target[:, columns] - pairs.source[:, columns] if pairs else 0 * X[:1]
    nulls = _contrasts(differences) * np.sqrt(_PAIRS_WEIGHT)
    path = RidgePath.fit(X, source.y, source.weights, source.groups, nulls)
    centre = target.mean(axis=0)
    move, moved = _variances((centre - path.centre)[None], path.axes)
    spreads, total = _variances(target - centre, path.axes)
    typical = total + path.total / 100  # The target's rows may all be one.
    disagreement = path.null_losses / _PAIRS_WEIGHT
    risks = disagreement / 2 if pairs else wariness * np.tensordot(move, path.coefficients**2, 1)
    experts = []
    for output, best in enumerate(np.argmin(path.losses + risks, axis=0)):
        errors, penalty = path.errors[:, best, output].copy(), path.penalties[best]
        learned = path.variances / (path.variances + penalty)
        noise = np.mean(errors**2) * max(1 - learned.sum() / len(X), 0.05)
        prior = noise / penalty / len(X)
        doubt = Doubt(view, columns, LowRank(path.axes, -prior * learned, prior), centre, typical)
        if pairs:
            scatter, drift = disagreement[best, output] / [1, len(pairs)]
        else:
            scatter, drift = prior * np.abs([total - spreads @ learned, moved - move @ learned])
        weights = np.zeros(source.X.shape[1])
        weights[columns] = path.axes @ path.coefficients[:, best, output]
        offset = path.level[output] - (path.centre + differences.mean(axis=0)) @ weights[columns]
        experts.append(Expert(name, view, weights, offset, errors, doubt, scatter, drift))
    return experts


def _variances(rows: Array, axes: Array) -> tuple[Array, float]:
    """The rows' mean squares along each axis, and in all directions together."""
    return np.mean((rows @ axes) ** 2, axis=0), float(np.vdot(rows, rows)) / len(rows)


def _contrasts(rows: Array) -> Array:
    """Helmert's: one row fewer, independent of each other and of the mean."""
    counts = np.arange(1, len(rows))[:, None]
    gaps: Array = rows[1:] - rows.cumsum(axis=0)[:-1] / counts
    return gaps * np.sqrt(counts / (counts + 1))
