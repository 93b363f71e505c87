"""Any tlkit solver as a scikit-learn classifier."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tlkit.core.columns import column_names
from tlkit.core.solver import Solver
from tlkit.fitting.fit import fit
from tlkit.registry import installed

_PREFIX = "solver__"


def _fitted_has(method: str) -> Any:
    """Before fitting nobody knows, so scikit-learn is told that the method is there."""
    return lambda self: not hasattr(self, "model_") or hasattr(self.model_.fitted, method)


class TransferClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`solver` is a name, class or instance. Its parameters appear as `solver__NAME`.

    After `fit`, `model_` is the `tlkit.Model`.
    """

    def __init__(self, solver: Any = "rtl", random_state: Any = 0) -> None:
        self.solver = solver
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters: dict[str, Any] = super().get_params(deep=False)
        if deep and self._solver_is_valid():
            parameters |= {_PREFIX + k: value for k, value in self._solver().settings().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        super().set_params(**{k: v for k, v in parameters.items() if not k.startswith(_PREFIX)})
        nested = {
            k.removeprefix(_PREFIX): v for k, v in parameters.items() if k.startswith(_PREFIX)
        }
        if nested and not nested.items() <= self._solver().settings().items():
            self.solver = self._solver().configured(nested)
        return self

    def fit(
        self, X: Any, y: Any, X_target: Any = None, X_shots: Any = None, y_shots: Any = None
    ) -> Self:
        """`X` and `y` are the source. In a `Pipeline`, list `X_target` and `X_shots` under
        `transform_input`, so that they pass through the earlier steps too."""
        rows, y = validate_data(self, X, y, accept_sparse="csr", ensure_min_samples=2)
        check_classification_targets(y)
        solver, source = self._solver(), X if column_names(X) else rows
        if X_target is None and solver.needs.unlabelled == "required":
            warnings.warn(f"Without X_target, {solver.name} adapts to the source.", stacklevel=2)
            X_target = source
        shots = None if X_shots is None and y_shots is None else (X_shots, y_shots)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        self.model_ = fit(solver, (source, y), X_target, shots, seed=seed)
        self.classes_, self.n_features_in_ = np.array(self.model_.classes), self.model_.n_features
        self.__dict__.pop("feature_names_in_", None)
        if self.model_.columns:
            self.feature_names_in_ = np.array(self.model_.columns, dtype=object)
        return self

    def predict(self, X: Any) -> Any:
        rows = self._rows(X)
        return self.model_.predict(rows)

    @available_if(_fitted_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        rows = self._rows(X)
        return self.model_.predict_proba(rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _rows(self, X: Any) -> Any:
        """DataFrames go to tlkit as they are, which matches their columns by name."""
        check_is_fitted(self)
        if column_names(X) and self.model_.columns:
            return X
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _solver(self) -> Solver:
        solver: Solver = installed().resolve(self.solver, Solver.kind)
        return solver

    def _solver_is_valid(self) -> bool:
        """scikit-learn expects a bad value to be refused by `fit`, and no earlier."""
        try:
            self._solver()
        except ValueError:
            return False
        return True
