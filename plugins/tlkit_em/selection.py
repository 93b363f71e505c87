"""Choosing the prior map H0, the penalty λ and the intercept from the shots.

No fixed λ suits both 2 and 200 shots. An offset is a common shift, but uses up a class's worth of
evidence. Each candidate is a ridge regression from the shots to their class means, scored by its
leave-one-out error, which has a closed form. Error is measured only along the directions that
part the source's components: elsewhere even a perfect map leaves the classes' own spread.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit import Array, Codes
from tlkit.numerics import LinearRidge, class_means, principal_axes
from tlkit.parts import Mixture

_GRID = np.logspace(-4, 4, 17)  # Times the number of features.
_ENOUGH_SHOTS = 4  # Of a class, to believe that a few errors among them are chance.


@attrs.frozen(eq=False)
class MapChoice:
    """A named prior map H0, the regression that mends it, and its leave-one-out error."""

    prior: str
    intercept: bool
    penalty: float
    error: float


@attrs.frozen(eq=False)
class Selector:
    """The source's class means and origin, and the axes along which errors count."""

    mixture: Mixture
    origin: Array
    class_means: Array
    axes: Array

    @classmethod
    def of(cls, mixture: Mixture, origin: Array) -> Self:
        means = class_means(mixture.means, mixture.label_table * mixture.weights[:, None])
        root = np.linalg.cholesky(mixture.mean_precision)
        spread = (mixture.means - mixture.means.mean(axis=0)) @ root
        return cls(mixture, origin, means, root @ principal_axes(spread, len(spread))[0])

    def choose(
        self,
        features: Array,
        y: Codes,
        priors: Mapping[str, Array],
        intercepts: Sequence[bool],
        penalty: float | None,
    ) -> MapChoice:
        """The best candidate. `priors` holds each prior map's answers for the shots."""
        seen = np.isin(np.arange(len(self.class_means)), y)
        grid = np.array([penalty]) if penalty else _GRID * features.shape[1]
        # From H0 = 0, a penalty above a fifth of one class's shots pulls the classes together.
        modest = grid <= max(0.2 * features.size / seen.sum(), grid[0])
        candidates = []
        for intercept in intercepts:
            ridge = LinearRidge.of(features, intercept=intercept)
            for name, answers in priors.items():
                gaps = (self.class_means[y] - answers) @ self.axes
                penalties = grid[modest] if name == "zero" else grid
                errors = _mean_square(ridge.left_out(gaps, penalties / len(y)))
                if not seen.all():
                    # Classes without shots stay as far off as the prior leaves the shots. Where the
                    # regression overrides it, they come no nearer than the flat of the others.
                    unseen = self._out_of_reach(seen, None if intercept else self.origin)
                    if name != "zero":
                        kept = _mean_square(gaps - intercept * gaps.mean(axis=0))
                        fitted = ridge.variances / (ridge.variances + penalties[:, None] / len(y))
                        overridden = fitted.sum(axis=1) / features.shape[1]
                        unseen = kept + overridden * np.maximum(unseen - kept, 0)
                    errors = seen.mean() * errors + (1 - seen.mean()) * unseen
                candidates.append(
                    MapChoice(name, intercept, penalties[errors.argmin()], errors.min())
                )
        return min(candidates, key=lambda choice: choice.error)

    def finds_no_shift(self, unmapped: Array, y: Codes, choice: MapChoice) -> bool:
        """Whether the source model should stay as it is.

        It must beat chance on the shots, and err no more often than its probabilities expect. Its
        error must be near the best candidate's, which looks better than it is for being chosen.
        """
        probabilities = self.mixture.predict_proba(unmapped)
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
        return bool(error <= (1 + 3 / np.sqrt(given.size)) * choice.error)

    def _out_of_reach(self, seen: NDArray[np.bool_], through: Array | None) -> Array:
        """How far the classes without shots lie from the flat that holds the others."""
        through = self.class_means[seen].mean(axis=0) if through is None else through
        offsets = (self.class_means - through) @ self.axes
        span, lengths = principal_axes(offsets[seen], len(offsets))
        span = span[:, lengths > 0]
        return _mean_square(offsets[~seen] - offsets[~seen] @ span @ span.T)


def _mean_square(residuals: Array) -> Array:
    """The mean over the first axis of the squared length along the last."""
    mean: Array = np.einsum("i...j,i...j->...", residuals, residuals) / len(residuals)
    return mean
