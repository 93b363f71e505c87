"""The last part of a model of values."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes
from tlkit.core.stored import stored
from tlkit.numerics.regressors import fit_regressor
from tlkit.parts.maps import Map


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

    def predict(self, X: Array) -> Array:
        return self.function(X)

    def predict_interval(self, X: Array, level: float) -> tuple[Array, Array]:
        from scipy.special import stdtrit

        values, margin = self.function(X), self.spread * stdtrit(self.freedom, (1 + level) / 2)
        return values - margin, values + margin


@stored("sum")
@attrs.frozen(eq=False)
class Sum:
    """The map x ↦ the sum of some maps' answers."""

    terms: tuple[Any, ...] = attrs.field(converter=tuple[Any, ...])

    def __call__(self, X: Array) -> Array:
        first, *others = (term(X) for term in self.terms)
        total: Array = sum(others, first)
        return total
