"""The classifier and the regressor."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from tlkit.core.errors import InputError
from tlkit.fitting.model import Model
from tlkit.sklearn.base import TransferEstimator


def _fitted_has(method: str) -> Any:
    """Before fitting nobody knows, so scikit-learn is told that the method is there."""
    return lambda self: not hasattr(self, "model_") or hasattr(self.model_.fitted, method)


class _Predictor(TransferEstimator):
    transductive: bool

    def predict(self, X: Any) -> Any:
        return self._answer(Model.predict, X)

    def _fit(self, arguments: dict[str, Any], X: Any, target: Any, is_own_target: bool) -> None:
        if self.transductive and target is not None:
            raise InputError("With transductive=True the rows to predict are the target.")
        # Cross-validation cuts X_target=X into folds with X, which leaves no held-out row in it.
        waits = (self.transductive or is_own_target) and self._solver().needs.unlabelled != "unused"
        self._waiting = arguments if waits else None
        super()._fit(arguments, X, X if waits else target, is_own_target)

    def _answer(self, method: Any, X: Any, *details: Any) -> Any:
        rows = self._rows(X)
        model = self._model(self._waiting, rows) if self._waiting else self.model_
        return method(model, rows, *details)


class TransferClassifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """A solver as a classifier. `solver` is a name, class or instance.

    Its parameters appear as `solver__NAME`. After `fit`, `model_` is the `tlkit.Model`. With
    `transductive`, each call of `predict` adapts to the rows that it is given, which is what
    cross-validation by domain needs.
    """

    _response, _role = "classes", "solver:classifier"

    def __init__(
        self, solver: Any = None, random_state: Any = 0, *, transductive: bool = False
    ) -> None:
        self.solver = solver
        self.random_state = random_state
        self.transductive = transductive

    @property
    def classes_(self) -> Any:
        return np.array(self.model_.classes)

    @available_if(_fitted_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._answer(Model.predict_proba, X)

    def _checked(self, X: Any, y: Any) -> tuple[Any, Any]:
        X, y = super()._checked(X, y)
        check_classification_targets(y)
        return X, y


class TransferRegressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    """As `TransferClassifier`, for one value or several."""

    _response, _role = "values", "solver:adapted"

    def __init__(
        self, solver: Any = None, random_state: Any = 0, *, transductive: bool = False
    ) -> None:
        self.solver = solver
        self.random_state = random_state
        self.transductive = transductive

    @available_if(_fitted_has("predict_interval"))  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """The low and the high ends of intervals that should hold this share of the true values."""
        return self._answer(Model.predict_interval, X, level)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _checked(self, X: Any, y: Any) -> tuple[Any, Any]:
        options = {"ensure_min_samples": 2, "multi_output": True, "y_numeric": True}
        return validate_data(self, X, y, accept_sparse="csr", **options)  # type: ignore[no-any-return]
