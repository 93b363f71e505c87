"""Source models of one output: the features that each is fitted on, and its uncertainty."""

from collections.abc import Sequence
from typing import Self, TypeAlias

import attrs
import numpy as np

from tlkit import Array, Rng, Task
from tlkit.adapt.kernels import nystrom
from tlkit.numerics import RidgePath, principal_axes, regression_scaler, with_scaler_folded_in
from tlkit.parts import FEWEST_ROWS, Affine, Chain, KernelExpansion, LowRank, Map, Scaler, Sum

_LANDMARKS, _MOST_AXES = 300, 50
_PAIRS_WEIGHT = 0.25  # Of the differences within pairs in a fit, beside the source's errors.


@attrs.frozen(eq=False)
class Representation:
    """A task whose rows are the `width` columns that the `steps` give, and then the `kernel`'s."""

    task: Task
    width: int
    steps: tuple[Map, ...] = ()
    kernel: tuple[Map, ...] = ()

    @classmethod
    def of(cls, task: Task, *steps: Map) -> Self:
        mapped = task.map_rows(_in_turn(*steps))
        return cls(mapped, mapped.target.X.shape[1], steps)

    def then(self, *steps: Map) -> Self:
        return attrs.evolve(self.of(self.task, *steps), steps=self.steps + steps)

    def with_kernel(self, *kernel: Map) -> Self:
        task = self.task.map_rows(lambda X: np.c_[X, Chain(kernel)(X)]) if kernel else self.task
        return attrs.evolve(self, task=task, kernel=kernel)

    def function(self, matrix: Array, offset: Array) -> Map:
        """The map from raw rows to features @ matrix + offset, in as few steps as can be."""
        linear, steps = Affine(matrix[: self.width], offset), list(self.steps)
        if self.kernel:
            *scaling, expansion = self.kernel
            assert isinstance(expansion, KernelExpansion)
            curved = Chain([*scaling, expansion.times(matrix[self.width :])])
            return Chain([*steps, Sum([linear, curved])])
        if steps and isinstance(steps[-1], Scaler):
            linear = with_scaler_folded_in(steps[-1], linear)
            steps.pop()
        if steps and isinstance(steps[-1], Affine):
            linear = steps[-1].then(linear)
            steps.pop()
        return _in_turn(*steps, linear)


def _in_turn(*steps: Map) -> Map:
    """A chain would make sparse rows dense, which one affine map does not need."""
    return steps[0] if len(steps) == 1 and isinstance(steps[0], Affine) else Chain(steps)


def without_source(task: Task) -> Task:
    """For a model that is fitted already. One row stays, since estimators refuse an empty table."""
    return attrs.evolve(task, source=task.source.take(np.arange(1)))


def kernel_features(X: Array, gamma: float, rng: Rng) -> KernelExpansion:
    """Features of a Gaussian kernel whose landmarks lie among the rows, but give none away.

    The rows are parted into cells of at least five. A landmark is a cell's mean, or is drawn about
    it with the covariance within all cells.
    """
    cells = _cells(X, max(FEWEST_ROWS, len(X) // _LANDMARKS + 1))
    means = np.array([cell.mean(axis=0) for cell in cells])
    within = np.concatenate([cell - cell.mean(axis=0) for cell in cells]) / np.sqrt(len(X))
    axes, spreads = principal_axes(within, _MOST_AXES)
    points = np.resize(means, (min(len(X), _LANDMARKS), X.shape[1]))
    points[len(means) :] += (
        rng.normal(0, spreads, (len(points) - len(means), len(spreads))) @ axes.T
    )
    return attrs.evolve(nystrom(points, gamma, len(points), rng), reveals="")


def _cells(X: Array, size: int) -> list[Array]:
    """Halves the rows along their widest column, again and again, into cells of that size."""
    if (count := len(X) // size) < 2:
        return [X]
    order = X[:, X.var(axis=0).argmax()].argsort(kind="stable")
    halves = np.split(X[order], [count // 2 * len(X) // count])
    return [cell for half in halves for cell in _cells(half, size)]


def general_features(task: Task, rng: Rng) -> Representation:
    """The scaled columns and a Gaussian kernel, of about equal variance."""
    scaler = regression_scaler(task.source.X)
    scaled = Representation.of(
        task, Scaler(scaler.centre, scaler.scale * np.sqrt(len(scaler.scale)))
    )
    return scaled.with_kernel(kernel_features(scaled.task.source.X, 0.5, rng))


@attrs.frozen(eq=False)
class Posterior:
    """The `covariance` of the coefficients of some `columns` of the features, given the source.

    In the target those columns have the mean `centre`.
    """

    features: Representation
    columns: slice
    covariance: LowRank
    centre: Array

    @classmethod
    def isotropic(cls, features: Representation, variance: float) -> Self:
        """The same in every direction of standardised features: predictions get that `variance`."""
        rows = features.task.target.X
        total, no_axes = rows.var(axis=0).sum() + 0.01, np.empty((rows.shape[1], 0))
        covariance = LowRank(no_axes, np.empty(0), variance / total)
        return cls(features, slice(None), covariance, rows.mean(axis=0))

    def centred_shots(self) -> Array:
        assert self.features.task.shots is not None
        return self.features.task.shots.X[:, self.columns] - self.centre


@attrs.frozen(eq=False)
class Member:
    """The model x ↦ features(x) · coefficients + offset, with its held-out `errors` on the source.

    Its further error in the target has a random part, which differs from row to row, and a bias.
    """

    name: str
    features: Representation
    coefficients: Array
    offset: float
    errors: Array
    posterior: Posterior
    random_variance: float = 0.0
    bias_variance: float = 0.0

    def __call__(self, features: Array) -> Array:
        return features @ self.coefficients + self.offset

    @classmethod
    def mean_of(cls, members: Sequence[Self], like: Self, name: str) -> Self:
        """One model in place of several on the same features, with the posterior of another."""
        weights = averaging_weights(members)
        fields = "coefficients", "offset", "errors", "random_variance", "bias_variance"
        means = {f: weights @ np.array([getattr(m, f) for m in members]) for f in fields}
        return attrs.evolve(like, name=name, **means)

    def checked_on_pairs(self) -> Self:
        """For a model that never saw them: less their mean difference, and with their variance."""
        if (pairs := self.features.task.pairs) is None:
            return self
        differences = self(pairs.target) - self(pairs.source)
        variance, offset = differences.var(ddof=1), self.offset - differences.mean()
        return attrs.evolve(
            self, offset=offset, random_variance=variance, bias_variance=variance / len(pairs)
        )


SourceModel: TypeAlias = list[Member]  # A member for each output.


def averaging_weights(members: Sequence[Member]) -> Array:
    """They sum to 1, and fall as a power of the squared error that is expected in the target.

    The inverse of that error would be best for independent members. These err alike, so that a
    worse one adds little, and the power is higher. A few pairs measure the random error roughly,
    so with them the weights are more even.
    """
    power, share = (2.5, 0.5) if members[0].features.task.pairs else (4, 0.3)
    risks = np.array([np.mean(m.errors**2) + share * m.random_variance + 1e-12 for m in members])
    weights: Array = (risks.min() / risks) ** power
    return weights / float(weights.sum())


def bayesian_ridge(
    name: str, features: Representation, columns: slice = slice(None), shift_penalty: float = 0.0
) -> SourceModel:
    """Ridge on some columns of the features, which is also asked to give a pair's rows one value.

    Its λ minimises the held-out errors on the source and on the pairs. Without pairs it adds
    `shift_penalty` · Σᵢ (βᵢ δᵢ)² over the principal axes, for the shift δ of the mean: what has
    shifted is likely to vary within the target too.
    """
    source, pairs = features.task.source, features.task.pairs
    X, target = source.X[:, columns], features.task.target.X[:, columns]
    differences = pairs.target[:, columns] - pairs.source[:, columns] if pairs else 0 * X[:1]
    nulls = _contrasts(differences) * np.sqrt(_PAIRS_WEIGHT)
    path = RidgePath.fit(X, source.y, source.weights, source.groups, nulls)
    ridge, centre = path.ridge, target.mean(axis=0)
    coefficients, levels = ridge.coefficients(source.y, path.penalties), ridge.level(source.y)
    shifts, shift = _mean_squares((centre - ridge.centre)[None], ridge.axes)
    spreads, spread = _mean_squares(target - centre, ridge.axes)
    pair_losses = path.null_losses / _PAIRS_WEIGHT
    risks = pair_losses / 2 if pairs else shift_penalty * np.tensordot(shifts, coefficients**2, 1)
    members = []
    for output, best in enumerate(np.argmin(path.losses + risks, axis=0)):
        errors, penalty = path.errors[:, best, output].copy(), path.penalties[best]
        learned = ridge.variances / (ridge.variances + penalty)
        noise = np.mean(errors**2) * max(1 - learned.sum() / len(X), 0.05)
        prior = noise / penalty / len(X)
        covariance = LowRank(ridge.axes, -prior * learned, prior)
        posterior = Posterior(features, columns, covariance, centre)
        if pairs:
            variances = pair_losses[best, output] / [1, len(pairs)]
        else:
            variances = prior * np.abs([spread - spreads @ learned, shift - shifts @ learned])
        beta = np.zeros(source.X.shape[1])
        beta[columns] = ridge.axes @ coefficients[:, best, output]
        offset = levels[output] - (ridge.centre + differences.mean(axis=0)) @ beta[columns]
        members.append(Member(name, features, beta, offset, errors, posterior, *variances))
    return members


def fitted_elsewhere(
    name: str, predictions: Representation, errors: Array, like: SourceModel | None = None
) -> SourceModel:
    """A model whose `predictions` are its features. It is as uncertain as one `like` it, if any."""
    members, certain = [], Posterior.isotropic(predictions, 0.0)
    for output, unit in enumerate(np.eye(predictions.width)):
        fields = name, predictions, unit, 0.0, errors[:, output]
        if like:
            other = like[output]
            member = Member(*fields, other.posterior, other.random_variance, other.bias_variance)
        else:
            member = Member(*fields, certain)
        members.append(member.checked_on_pairs())
    return members


def _mean_squares(rows: Array, axes: Array) -> tuple[Array, float]:
    """Along each axis, and in all directions together."""
    scores = rows @ axes
    return np.einsum("ij,ij->j", scores, scores) / len(rows), float(np.vdot(rows, rows)) / len(rows)


def _contrasts(rows: Array) -> Array:
    """Helmert's: one row fewer, independent of each other and of the mean."""
    counts = np.arange(1, len(rows))[:, None]
    gaps: Array = rows[1:] - rows.cumsum(axis=0)[:-1] / counts
    return gaps * np.sqrt(counts / (counts + 1))
