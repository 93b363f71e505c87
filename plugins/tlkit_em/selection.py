"""Choosing the prior map H0, the penalty λ and the intercept from the shots.

No fixed λ suits both 2 and 200 shots. An offset is a common shift, but uses up a class's worth of
evidence. Each candidate is a ridge regression from the shots to their class means, scored by its
leave-one-out error, which has a closed form. Error is measured only along the directions that
part the source's components: elsewhere even a perfect map leaves the classes' own spread.
"""

import numpy as np
from numpy.typing import NDArray

from tlkit import Array, Codes
from tlkit.numerics import Affine, LinearRidge, class_means, principal_axes
from tlkit_em.model import MapPlan
from tlkit_em.settings import TransferSettings
from tlkit_em.source import SourceModel

_GRID = np.logspace(-4, 4, 17)  # Times the number of features.
_ENOUGH_SHOTS = 4  # Of a class, to believe that a few errors among them are chance.
_MOST_SHOTS = 2000  # The best λ hardly depends on the number of shots, so more are not needed.


def answers_of(prior: Affine, X: Array) -> Array:
    """The prior map's rows for X. H0 = 0 gives one row for all."""
    return prior(X) if prior.matrix.any() else prior.offset


class Selector:
    """The shots, the source's class means, and the axes along which errors count."""

    def __init__(self, source: SourceModel, X: Array, y: Codes) -> None:
        step, mixture = -(-len(y) // _MOST_SHOTS), source.mixture
        self.X, self.y, self.source = X[::step], y[::step], source
        shares = mixture.label_table * mixture.weights[:, None]
        self.class_means = class_means(mixture.means, shares)
        root = np.linalg.cholesky(mixture.mean_precision)
        spread = (mixture.means - mixture.means.mean(axis=0)) @ root
        self.axes = root @ principal_axes(spread, len(spread))[0]

    def choose(
        self, basis: Array, priors: dict[str, Affine], settings: TransferSettings
    ) -> tuple[MapPlan, float]:
        """The best candidate, and its error."""
        features, y, penalty = self.X @ basis, self.y, settings.penalty
        seen = np.isin(np.arange(len(self.class_means)), y)
        grid = np.array([penalty]) if penalty else _GRID * features.shape[1]
        # From H0 = 0, a penalty above a fifth of one class's shots pulls the classes together.
        modest = grid <= max(0.2 * features.size / seen.sum(), grid[0])
        candidates = []
        for intercept in (True, False) if settings.intercept is None else (settings.intercept,):
            ridge = LinearRidge.of(features, intercept=intercept)
            for name, prior in priors.items():
                gaps = (self.class_means[y] - answers_of(prior, self.X)) @ self.axes
                penalties = grid[modest] if name == "zero" else grid
                errors = _mean_square(ridge.left_out(gaps, penalties / len(y)))
                if not seen.all():
                    # Classes without shots stay as far off as the prior leaves the shots. Where the
                    # regression overrides it, they come no nearer than the flat of the others.
                    unseen = self._out_of_reach(seen, intercept)
                    if name != "zero":
                        kept = _mean_square(gaps - intercept * gaps.mean(axis=0))
                        fitted = ridge.variances / (ridge.variances + penalties[:, None] / len(y))
                        overridden = fitted.sum(axis=1) / features.shape[1]
                        unseen = kept + overridden * np.maximum(unseen - kept, 0)
                    errors = seen.mean() * errors + (1 - seen.mean()) * unseen
                plan = MapPlan(basis, name, prior, float(penalties[errors.argmin()]), intercept)
                candidates.append((plan, errors.min()))
        return min(candidates, key=lambda candidate: candidate[1])

    def finds_no_shift(self, best_error: float) -> bool:
        """Whether the source model should stay as it is.

        It must beat chance on the shots, and err no more often than its probabilities expect. Its
        error must be near the best candidate's, which looks better than it is for being chosen.
        """
        unmapped, y = self.source.coordinates.embed(self.X), self.y
        probabilities = self.source.mixture.predict_proba(unmapped)
        expected = (1 - probabilities.max(axis=1)).sum()
        enough = len(y) >= _ENOUGH_SHOTS * len(np.unique(y))
        slack = 2 * np.sqrt(expected) + len(y) / 20 if enough else 0.5
        errors, by_chance = (probabilities.argmax(axis=1) != y).sum(), 1 - 1 / len(self.class_means)
        if errors > expected + slack or errors / len(y) >= by_chance - 1e-9:
            return False
        # A regression gains by drawing rows towards the centre, so the model may do that too.
        centre = self.class_means.mean(axis=0)
        given, wanted = ((Z - centre) @ self.axes for Z in (unmapped, self.class_means[y]))
        slope = np.clip(np.vdot(given, wanted) / (np.vdot(given, given) or 1), 0, 1)
        error = _mean_square(wanted - slope * given)
        return bool(error <= (1 + 3 / np.sqrt(given.size)) * best_error)

    def _out_of_reach(self, seen: NDArray[np.bool_], intercept: bool) -> Array:
        """How far the classes without shots lie from the flat that holds the others."""
        origin = self.source.coordinates.embed.offset
        through = self.class_means[seen].mean(axis=0) if intercept else origin
        offsets = (self.class_means - through) @ self.axes
        span, lengths = principal_axes(offsets[seen], len(offsets))
        span = span[:, lengths > 0]
        return _mean_square(offsets[~seen] - offsets[~seen] @ span @ span.T)


def _mean_square(residuals: Array) -> Array:
    """The mean over the first axis of the squared length along the last."""
    mean: Array = np.einsum("i...j,i...j->...", residuals, residuals) / len(residuals)
    return mean
