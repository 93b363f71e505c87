"""The last part of a model of values."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes
from tlkit.core.stored import stored
from tlkit.numerics.regressors import fit_regressor
from tlkit.numerics.scaling import robust_moments
from tlkit.parts.maps import Map

# A target whose columns' means lie one standard deviation from the source's adds so many times the
# source's squared error. On real shifts that brings 90% intervals from 68% coverage to about 90%.
_ERROR_PER_SHIFT = 8.0
_SAMPLING_MARGIN = 3.0  # Times the squared shift that is expected between samples of one domain.


@stored("regression")
@attrs.frozen(eq=False)
class Regression:
    """A map from rows to values, whose errors are `spread` times Student's t of some `freedom`."""

    function: Map
    spread: Array
    freedom: float

    @classmethod
    def fit(
        cls,
        kind: str,
        X: Array,
        Y: Array,
        weights: Array | None = None,
        groups: Codes | None = None,
        *,
        judged_on: NDArray[np.bool_] | None = None,
    ) -> Self:
        """As `numerics.fit_regressor`. The intervals describe the rows in the mask `judged_on`."""
        fit = fit_regressor(kind, X, Y, weights, groups)
        rows: Any = slice(None) if judged_on is None else judged_on
        return cls.around(
            fit.function, fit.errors[rows], None if weights is None else weights[rows]
        )

    @classmethod
    def around(cls, function: Map, errors: Array, weights: Array | None = None) -> Self:
        """With intervals sized by the errors, rows × outputs, that it made on held-out rows."""
        shares = np.ones(len(errors)) if weights is None else weights
        shares = shares / shares.sum()
        return cls(function, np.sqrt(shares @ errors**2), float(1 / np.sum(shares**2)))

    def widened(self, squares: Array, freedom: float) -> Self:
        """With intervals that also cover further mean `squares` of error, of some `freedom`.

        The degrees of freedom are Satterthwaite's, for the output that has fewest.
        """
        own, total = self.spread**2, self.spread**2 + squares + 1e-300
        inverse = (own / total) ** 2 / self.freedom + (squares / total) ** 2 / max(freedom, 1)
        freedom = float(1 / max(inverse.max(), 1e-9))
        return attrs.evolve(self, spread=np.sqrt(total), freedom=freedom)

    def widened_for_shift(self, source: Array, target: Array) -> Self:
        """For a target without labels: the farther its rows lie from the source's, the wider.

        The distance is the root mean square shift of the columns' means in pooled standard
        deviations, beyond what sampling explains. A change in the labels alone is not seen.
        """
        if not target.shape[0]:
            return self
        (our_mean, ours), (their_mean, theirs) = robust_moments(source), robust_moments(target)
        pooled = np.hypot(ours, theirs) / np.sqrt(2)
        squares = ((their_mean - our_mean)[pooled > 0] / pooled[pooled > 0]) ** 2
        sampling = _SAMPLING_MARGIN * (1 / source.shape[0] + 1 / target.shape[0])
        distance = np.sqrt(max(squares.sum() / max(len(squares), 1) - sampling, 0))
        return attrs.evolve(self, spread=self.spread * np.sqrt(1 + _ERROR_PER_SHIFT * distance))

    def predict(self, X: Array) -> Array:
        return self.function(X)

    def predict_interval(self, X: Array, level: float) -> tuple[Array, Array]:
        from scipy.special import stdtrit

        values, margin = self.function(X), self.spread * stdtrit(self.freedom, (1 + level) / 2)
        return values - margin, values + margin
