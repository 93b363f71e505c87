"""How well a model does on the target, with intervals.

A model that was adapted to the target is the *reference*. It stands in for the missing labels, but
with errors of an unknown size and direction, which are the weights of a small Bayesian model. Their
prior widens with the signs of trouble, by amounts that `benchmarks/diagnosis.py calibrate` sets
over whole collections. Shots update the weights by their likelihood, which is the same however
their rows were chosen. Labels are then drawn from the posterior, and the model's answers scored
against them.
"""

from typing import Any, Self

import attrs
import numpy as np
import scipy
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, Rng
from tlkit.numerics import balancing_bias, one_hot

LEVEL = 0.9
_DRAWS = 400
# Now and then a prior is far too narrow, as when the same rows have other labels.
_WIDENINGS, _WIDENING_CHANCES = np.array([1.0, 4.0, 20.0]), np.array([0.95, 0.045, 0.005])
_CASES_BEHIND_SHARES = 100  # Shares that the user knows count like a sample of so many.
_SCORE_BINS = 200
_SHARED = 5  # The weights that all classes share: w, three of v, and u.


@attrs.frozen(eq=False)
class Estimate:
    """The truth should lie between `low` and `high` nine times in ten."""

    value: Any
    low: Any
    high: Any

    @classmethod
    def of(cls, draws: Array) -> Self:
        """From draws along the last axis. A single quantity gives plain numbers."""
        ends = np.quantile(draws, [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=-1)
        return cls(*(ends.ravel().tolist() if ends.size == 3 else ends))

    @classmethod
    def of_shares(cls, draws: Array) -> Self:
        """Of numbers from 0 to 1, which sum to 1 if they are several."""
        value, low, high = attrs.astuple(cls.of(draws))
        # No posterior is certain, so no draw quite reaches the end where a class is absent.
        low, high = low * (low > 0.01), 1 - (1 - high) * (high < 0.99)
        if np.ndim(value):
            value = value / value.sum()
            low, high = np.minimum(low, value), np.maximum(high, value)
        return cls(value, low, high)


@attrs.frozen(eq=False)
class Predicted:
    """Rows with the evaluated model's `answers`, and with `opinions` on their labels.

    Those are rows × classes or outputs × 4: the probabilities or values by the reference, by an
    unadapted model, by that model on harmonised rows, and by the evaluated model. Labelled rows
    have `y`, and are `unseen` if the evaluated model was not fitted on them.
    """

    opinions: Array
    answers: NDArray[Any]
    y: NDArray[Any]
    unseen: NDArray[np.bool_]

    @property
    def reference(self) -> Array:
        return self.opinions[:, :, 0]

    def take(self, rows: Any) -> Self:
        return type(self)(*(part[rows] for part in attrs.astuple(self, recurse=False)))


@attrs.frozen(eq=False)
class Observations:
    """The target's `known` rows, a sample of its `n_unknown` others, and the `shots` to learn from.

    `shift`, from 0 to 1, is the evidence that anything changed. `in_source` is the reference's
    error there in each output, or if it is known, the model's own accuracy on `n_source` rows.
    `underconfidence` is how far the unadapted model's accuracy there exceeds its confidence.
    """

    unknown: Predicted
    n_unknown: int
    known: Predicted
    shots: Predicted
    shift: float
    underconfidence: float = 0.0
    in_source: Any = None
    n_source: int = 0

    @property
    def opinions(self) -> Array:
        """On the whole target."""
        return np.concatenate([self.unknown.opinions, self.known.opinions])

    def weights(self, rng: Rng) -> Array:
        """Rows × draws: how many rows each one stands for. A sample is bootstrapped."""
        n = len(self.unknown.answers)
        if n == self.n_unknown:
            return np.ones((n, _DRAWS))
        weights = rng.exponential(size=(n, _DRAWS))
        return np.asarray(weights * self.n_unknown / weights.sum(axis=0))


@attrs.frozen
class ClassPrior:
    """log P(y | x) = w · L₀(y | x) + Σₖ vₖ · (Lₖ − L₀)(y | x) + u · [y is the answer] + b_y + c.

    Lₖ is log(opinion k + floor / classes). So the reference may be too sure (w), another opinion
    may be better (v), the model may know more or less than all (u), and the shares may be off (b).
    The standard deviations of w, u and b are their spreads times

        doubt = least + per_shift · shift + per_disagreement · disagreement,

    where the disagreement is the total variation of the first three opinions about their mean. As
    far as nothing changed, the evaluated model's opinion is expected to have its `own_part`. The
    mean of w is `sharpness`, and more where models are too timid in the source.
    """

    floor: float = 0.02
    sharpness: float = 1.3
    per_underconfidence: float = 1.5
    sharpness_spread: float = 0.5
    opinion_spread: float = 0.35
    own_part: float = 0.3
    answer_spread: float = 0.6
    class_spread: float = 0.7
    least: float = 0.3
    per_shift: float = 0.5
    per_disagreement: float = 1.5

    def estimates(
        self, seen: Observations, shares: Array | None, positive: int | None, rng: Rng
    ) -> dict[str, Estimate]:
        """Given any `shares` that the user knows. Of two classes, one is the `positive`."""
        rows, classes = seen.unknown, seen.unknown.reference.shape[1]
        weights = self._weights(seen, rng).astype(np.float32)
        logits = self._features(rows).astype(np.float32) @ weights[:_SHARED]
        logits += weights[_SHARED:]
        logits -= logits.max(axis=1, keepdims=True)
        chances = np.exp(logits, out=logits)  # Rows × classes × draws, up to a factor.
        if shares is not None and len(chances):
            counts = np.bincount(seen.known.y, minlength=classes)
            wanted = rng.dirichlet(_CASES_BEHIND_SHARES * shares + counts + 0.1, _DRAWS)
            chances += 1e-9
            for draw, held in zip(np.moveaxis(chances, 2, 0), wanted, strict=True):
                draw *= balancing_bias(draw.astype(float), held + 1e-9, firmness=1, steps=12)
        luck = rng.random((len(chances), _DRAWS), np.float32) * chances.sum(axis=1)
        y = np.zeros(luck.shape, np.intp)
        for code in range(classes - 1):
            luck -= chances[:, code]
            y += luck >= 0
        levels = np.linspace(0, 1, _SCORE_BINS + 1)[1:] if classes == 2 else np.empty(0)
        edges = np.unique(np.quantile(seen.opinions[:, -1, -1], levels))
        table = _tally(rows, y, seen.weights(rng), edges)
        table += _tally(seen.known, seen.known.y[:, None], np.ones(len(seen.known.y)), edges)
        found = _measures(table, positive, rng)
        return {name: Estimate.of_shares(draws) for name, draws in found.items()}

    def _features(self, rows: Predicted) -> Array:
        """Rows × classes × what w, v and u multiply."""
        classes = rows.reference.shape[1]
        logs = np.log(rows.opinions + self.floor / classes)
        others = logs[:, :, 1:] - logs[:, :, :1]
        features = np.dstack([logs[:, :, 0], others, one_hot(rows.answers, classes)])
        features[~rows.unseen, :, -2:] = 0  # The model gets no credit for what it has memorised.
        return features

    def _weights(self, seen: Observations, rng: Rng) -> Array:
        """(w, v…, u, b…) × draws, from the posterior."""
        opinions, classes = seen.opinions[:, :, :3], seen.unknown.reference.shape[1]
        disagreement = np.abs(opinions - opinions.mean(2, keepdims=True)).sum(axis=1).mean() / 2
        doubt = self.least + self.per_shift * seen.shift + self.per_disagreement * disagreement
        sharpness = self.sharpness * np.exp(self.per_underconfidence * seen.underconfidence)
        mean = np.r_[sharpness, 0, 0, self.own_part * (1 - seen.shift), 0, [0] * classes]
        spreads = np.r_[doubt * self.sharpness_spread, [self.opinion_spread] * 3]
        spreads = np.r_[spreads, doubt * self.answer_spread, [doubt * self.class_spread] * classes]
        if (known := seen.in_source) is not None and len(seen.unknown.y):
            # As far as nothing changed, the model is as good as it was in the source. The variance
            # of those log odds is weighed against the 1/4 by which references are usually off.
            precision = seen.n_source * known * (1 - known) + 1
            credit = self._credit(seen.unknown, mean[:_SHARED], known) * precision / (precision + 4)
            mean[4] = (1 - seen.shift) * credit
            spreads[4] += (1 - seen.shift) / np.sqrt(precision + 4)
        draws, shots = _normal_draws(len(mean), rng), seen.shots
        # Shots that were chosen by their labels get biases of their own, and so leave b as it was.
        by_label = _were_chosen_by_label(shots.y, opinions[:, :, 0])
        fitted = np.r_[spreads[:_SHARED], np.full(classes, 3.0)] if by_label else spreads
        fits = [_laplace(self._features(shots), shots.y, mean, fitted * k) for k in _WIDENINGS]
        chances = scipy.special.softmax(np.log(_WIDENING_CHANCES) + [fit[2] for fit in fits])
        chosen, weights = _in_proportion(chances), mean[:, None] + spreads[:, None] * draws
        for at, (mode, root, _) in enumerate(fits):
            drawn = mode[:, None] + scipy.linalg.solve_triangular(root, draws[:, chosen == at])
            learnt = slice(_SHARED if by_label else None)
            weights[learnt, chosen == at] = drawn[learnt]
        return np.asarray(weights)

    def _credit(self, rows: Predicted, weights: Array, accuracy: float) -> float:
        """The u at which the model is expected to have this accuracy."""
        chances = scipy.special.softmax(self._features(rows) @ weights, axis=1)
        odds = scipy.special.logit(chances[np.arange(len(chances)), rows.answers])
        credits = np.linspace(-5, 5, 51)
        accuracies = scipy.special.expit(odds[:, None] + credits).mean(axis=0)
        return float(np.interp(accuracy, accuracies, credits))


def _were_chosen_by_label(y: Codes, probabilities: Array) -> bool:
    """Whether they are equally many of each class, or all of a class that is not the commonest."""
    counts = np.bincount(y, minlength=probabilities.shape[1])
    is_one_class = counts.max() == len(y) > 2 and y[0] != probabilities.sum(axis=0).argmax()
    return bool(is_one_class or counts.min() == counts.max() > 0)


def _laplace(features: Array, y: Codes, mean: Array, spreads: Array) -> tuple[Array, Array, float]:
    """The posterior's mode, the upper Cholesky factor of its precision, and the log evidence."""
    labels = one_hot(y, features.shape[1])

    def log_chances(standard: Array) -> Any:
        weights = mean + spreads * standard
        return scipy.special.log_softmax(features @ weights[:_SHARED] + weights[_SHARED:], axis=1)

    def loss(standard: Array) -> tuple[float, Array]:
        residuals = np.exp(logs := log_chances(standard)) - labels
        slopes = np.r_[np.tensordot(residuals, features), residuals.sum(axis=0)]
        return float(standard @ standard / 2 - np.vdot(logs, labels)), spreads * slopes + standard

    best = scipy.optimize.minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B")
    chances = np.exp(log_chances(best.x))
    centred = features - np.einsum("nc,ncf->nf", chances, features)[:, None]
    weighted = chances[:, :, None] * centred
    own, across = np.einsum("ncf,ncg->fg", weighted, centred), weighted.sum(axis=0)
    biases = np.diag(chances.sum(axis=0)) - chances.T @ chances
    curvature = np.block([[own, across.T], [across, biases]])
    root = scipy.linalg.cholesky(curvature + np.diag(spreads**-2))
    return mean + spreads * best.x, root, float(-best.fun - np.log(np.diag(root) * spreads).sum())


def _tally(rows: Predicted, y: Codes, weights: Array, edges: Array) -> Array:
    """The rows' weight, as (wrong, right) × bin of the score × true class × draw."""
    shape = 2, len(edges) + 1, rows.reference.shape[1], y.shape[1]
    bins = edges.searchsorted(rows.opinions[:, -1, -1])
    cells = y == rows.answers[:, None], bins[:, None], y
    at = np.ravel_multi_index((*cells, np.arange(y.shape[1])), shape)
    return np.bincount(at.ravel(), weights.ravel(), np.prod(shape)).reshape(shape).astype(float)


def _measures(counts: Array, positive: int | None, rng: Rng) -> dict[str, Array]:
    """Draws of each measure, from a `_tally`."""

    def ratio(part: Array, whole: Array) -> Array:
        """Of a class without rows, it could be anything."""
        return np.asarray(np.divide(part, whole, out=rng.random(part.shape), where=whole > 0))

    right, totals = counts[1].sum(axis=0), counts.sum(axis=(0, 1))
    shares = totals / totals.sum(axis=0)
    found = {"accuracy": right.sum(axis=0) / totals.sum(axis=0), "shares": shares}
    found["baseline"] = shares.max(axis=0)
    if positive is not None:
        found["sensitivity"], found["specificity"] = ratio(right, totals)[[positive, 1 - positive]]
        first, second = counts.sum(axis=0).swapaxes(0, 1)
        in_order = (second * (first.cumsum(axis=0) - first / 2)).sum(axis=0)
        found["auc"] = ratio(in_order, totals.prod(axis=0))
    return found


@attrs.frozen
class ValuePrior:
    """y = A₀ + size · (Σₖ vₖ · (Aₖ − A₀) + w · (A₀ − mean A₀) + b) + noise, for each output.

    Aₖ is opinion k, in standard deviations of the source's values. The weights are normal, and b
    has the spread least · error + per_shift · shift, where the error is the reference's in the
    source. The noise is about that error. Its logarithm and the size's have Student's t as their
    prior. `own_part` is as for classes.
    """

    least: float = 0.15
    per_shift: float = 0.4
    opinion_spread: float = 0.2
    own_part: float = 0.3
    slope_spread: float = 0.1
    size_spread: float = 0.6
    noise_spread: float = 0.25

    def estimates(self, seen: Observations, units: Array, rng: Rng) -> dict[str, Estimate]:
        """`units` are the outputs' standard deviations in the source."""
        rows, known, weights = seen.unknown, seen.known, seen.weights(rng)
        errors, means = [], []
        for at, unit in enumerate(units):
            y = unit * self._values(seen, at, unit, rng)
            squares = (weights * (y - rows.answers[:, [at]]) ** 2).sum(axis=0)
            errors.append(squares + np.sum((known.y - known.answers)[:, at] ** 2))
            means.append((weights * y).sum(axis=0) + known.y[:, at].sum())
        n = seen.n_unknown + len(known.y)
        error, mean = np.sqrt(np.array(errors) / n), np.array(means) / n
        return {"error": Estimate.of(error), "mean": Estimate.of(mean)}

    def _values(self, seen: Observations, at: int, unit: float, rng: Rng) -> Array:
        """Rows × draws of one output."""
        error, shift = max(seen.in_source[at] / unit, 1e-6), seen.shift
        offset = self.least * error + self.per_shift * shift
        centre = seen.opinions[:, at, 0].mean()

        def expected(rows: Predicted) -> tuple[Array, Array]:
            """Its value under the prior, and rows × what the weights multiply."""
            reference = rows.reference[:, at] / unit
            others = rows.opinions[:, at, 1:] / unit - reference[:, None]
            others[~rows.unseen, -1] = 0
            slope = self.slope_spread * shift * (reference - centre / unit)
            # An opinion that is absurdly far off is no reason to doubt the reference.
            near = self.opinion_spread * others / np.maximum(distances, 1)
            design = np.c_[near, slope, np.full(len(slope), offset)]
            return reference + self.own_part * (1 - shift) * others[:, -1], design

        gaps = (seen.opinions[:, at, 1:] - seen.opinions[:, at, :1]) / unit
        distances = np.sqrt(np.mean(gaps**2, axis=0))
        first, second = np.mgrid[-10:10:41j, -15:15:301j].reshape(2, -1)
        log_prior = -3 * (np.log1p(first**2 / 5) + np.log1p(second**2 / 5))
        sizes = np.exp(self.size_spread * first)
        noises = error * np.exp(self.noise_spread * (1 + shift) * second)
        values, design = expected(seen.shots)
        residuals = seen.shots.y[:, at] / unit - values
        weights, noise = _linear_posterior(design, residuals, sizes, noises, log_prior, rng)
        values, design = expected(seen.unknown)
        y = values[:, None] + design @ weights
        return np.asarray(y + noise * rng.standard_normal(y.shape))


def _linear_posterior(
    design: Array, residuals: Array, sizes: Array, noises: Array, log_prior: Array, rng: Rng
) -> tuple[Array, Array]:
    """Weights × draws, and draws of the noise, over a grid of the weights' size and the noise."""
    worth = 0.5  # Real residuals have long tails, so a shot tells less than a normal one would.
    strengths, axes = np.linalg.eigh(worth * design.T @ design)
    precision = strengths.clip(0)[:, None] / noises**2 + sizes**-2.0
    modes = (worth * axes.T @ design.T @ residuals)[:, None] / noises**2 / precision
    misfit = worth * (residuals @ residuals / noises**2 + 2 * len(residuals) * np.log(noises))
    misfit += (np.log(precision * sizes**2) - modes**2 * precision).sum(axis=0)
    chosen = _in_proportion(scipy.special.softmax(log_prior - misfit / 2))
    draws = _normal_draws(len(axes), rng) / np.sqrt(precision[:, chosen])
    return axes @ (modes[:, chosen] + draws), noises[chosen]


def _in_proportion(chances: Array) -> Codes:
    """An index for each draw, each as often as its chance says."""
    return np.cumsum(chances)[:-1].searchsorted((np.arange(_DRAWS) + 0.5) / _DRAWS)


def _normal_draws(count: int, rng: Rng) -> Array:
    """Count × draws. They are stratified, so that few make steady quantiles."""
    quantiles = scipy.special.ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
    return rng.permuted(np.broadcast_to(quantiles, (count, _DRAWS)), axis=1)
