"""The transformer."""

from typing import Any, Literal

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tlkit.core.errors import InputError
from tlkit.sklearn.base import TransferEstimator


class TransferTransformer(TransformerMixin, TransferEstimator):  # type: ignore[misc]
    """A solver's maps, which take both domains to one space, as a step in front of any estimator.

    `fit_transform` takes source rows and `transform` target rows, as a `Pipeline` calls them.
    `response` is as for `tlkit.fit`.
    """

    _role = "solver:transformer"

    def __init__(
        self, solver: Any = None, random_state: Any = 0, *, response: str | None = None
    ) -> None:
        self.solver = solver
        self.random_state = random_state
        self.response = response

    def fit_transform(self, X: Any, y: Any = None, **given: Any) -> Any:
        """Fit, and give the source's rows. The arguments are those of `fit`."""
        return self.fit(X, y, **given).transform(X, domain="source")

    def transform(self, X: Any, domain: Literal["source", "target"] = "target") -> Any:
        check_is_fitted(self)
        return self.model_.transform(self._rows(X) if domain == "target" else X, domain)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        names = self.model_.source_schema.columns
        if not (names and getattr(self.model_.fitted, "maps_to_source", False)):
            names = tuple(f"x{n + 1}" for n in range(self._width))
        return np.array(names, dtype=object)

    def _fit(self, arguments: dict[str, Any], X: Any, target: Any, is_own_target: bool) -> None:
        super()._fit(arguments | {"response": self.response}, X, target, is_own_target)
        if not hasattr(self.model_.fitted, "transform"):
            raise InputError(f"{self.model_.solver.name} learns no transformation.")
        self._width = self.model_.fitted.transform(np.zeros((1, self.model_.n_features))).shape[1]
