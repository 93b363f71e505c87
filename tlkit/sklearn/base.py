"""What the estimators share: a solver's parameters, and scikit-learn's checks on the input."""

import contextlib
import os
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from tlkit.core.arrays import is_sparse
from tlkit.core.errors import InputError
from tlkit.core.solver import Solver
from tlkit.fitting.fit import fit
from tlkit.fitting.model import Model
from tlkit.registry import installed

_PREFIX = "solver__"


class TransferEstimator(BaseEstimator):  # type: ignore[misc]
    """`solver` is a name, class or instance. Its parameters appear as `solver__NAME`.

    After `fit`, `model_` is the `tlkit.Model`.
    """

    _response: ClassVar[str | None] = None
    _role: ClassVar[str]  # Whose holder is the solver if none is given.
    solver: Any
    random_state: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters: dict[str, Any] = super().get_params(deep=False)
        # scikit-learn expects a bad value to be refused by `fit`, and no earlier.
        with contextlib.suppress(ValueError):
            for name, value in self._solver().settings().items() if deep else ():
                parameters[_PREFIX + name] = value
                inner = value.get_params() if isinstance(value, BaseEstimator) else {}
                parameters |= {f"{_PREFIX}{name}__{key}": v for key, v in inner.items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        super().set_params(**{k: v for k, v in parameters.items() if not k.startswith(_PREFIX)})
        for key in sorted(key for key in parameters if key.startswith(_PREFIX)):
            name, _, inner = key.removeprefix(_PREFIX).partition("__")
            solver, value = self._solver(), parameters[key]
            if inner:
                value = clone(getattr(solver, name)).set_params(**{inner: value})
            if name not in solver.settings() or value is not getattr(solver, name):
                self.solver = solver.configured({name: value})
        return self

    def fit(
        self,
        X: Any,
        y: Any,
        X_target: Any = None,
        X_shots: Any = None,
        y_shots: Any = None,
        *,
        sample_weight: Any = None,
        sample_domain: Any = None,
        pairs: Any = None,
    ) -> Self:
        """`X` and `y` are the source; `sample_domain` names each row's, if there are several.

        As in skada, rows of a negative domain are the target, and their labels are not read. In a
        `Pipeline`, list `X_target` and `X_shots` under `transform_input`, so that they pass through
        the earlier steps too. `pairs` is as for `tlkit.fit`.
        """
        if sample_domain is not None and (is_target := _negative(sample_domain)).any():
            if X_target is not None:
                raise InputError("Give target rows as X_target or by a negative domain, not both.")
            X_target = _at(X, is_target)
            X, y, sample_weight, sample_domain = (
                _at(part, ~is_target) for part in (X, y, sample_weight, sample_domain)
            )
        is_own_target = X_target is not None and _same_rows(X, X_target)
        if not _has_names(X):
            X, y = self._checked(X, y)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        given = {"weights": sample_weight, "domain": sample_domain, "pairs": pairs}
        arguments: dict[str, Any] = {"source": (X, y)}
        arguments |= {"source": X, "label": y} if isinstance(y, str) else {}
        arguments |= {name: value for name, value in given.items() if value is not None}
        arguments["shots"] = None if X_shots is None and y_shots is None else (X_shots, y_shots)
        arguments |= {"response": self._response, "seed": seed}
        self._fit(arguments, X, None if is_own_target else X_target, is_own_target)
        self.n_features_in_ = self.model_.n_features
        self.__dict__.pop("feature_names_in_", None)
        if self.model_.columns:
            self.feature_names_in_ = np.array(
                self.model_.input_schema.layout.features, dtype=object
            )
            self.n_features_in_ = len(self.feature_names_in_)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _fit(self, arguments: dict[str, Any], X: Any, target: Any, is_own_target: bool) -> None:
        if target is None and self._solver().needs.unlabelled == "required":
            cause = "X_target is the source itself, so" if is_own_target else "Without X_target,"
            warnings.warn(
                f"{cause} {self._solver().name} adapts to the source. To adapt to each held-out "
                "domain in cross-validation, use TransferClassifier(..., transductive=True).",
                stacklevel=3,
            )
            target = X
        self.model_ = self._model(arguments, target)

    def _model(self, arguments: dict[str, Any], target: Any) -> Model:
        return fit(self._solver(), target=target, **arguments)

    def _checked(self, X: Any, y: Any) -> tuple[Any, Any]:
        return validate_data(self, X, y, accept_sparse="csr", ensure_min_samples=2)  # type: ignore[no-any-return]

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        if _has_names(X) and self.model_.columns:
            return X
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _solver(self) -> Solver:
        return installed().resolve(self.solver or installed().role(self._role)[0], "solver")


def _has_names(X: Any) -> bool:
    """Files and frames go to tlkit as they are, which reads text and gaps, and matches names."""
    return isinstance(X, str | os.PathLike) or hasattr(X, "columns")


def _negative(domains: Any) -> NDArray[np.bool_]:
    codes = np.asarray(domains)
    return codes < 0 if codes.dtype.kind in "if" else np.zeros(1, bool)


def _at(part: Any, rows: NDArray[np.bool_]) -> Any:
    return part if part is None or isinstance(part, str) else _safe_indexing(part, rows)


def _same_rows(X: Any, other: Any) -> bool:
    if X is other or np.shape(X) != np.shape(other):
        return X is other
    if is_sparse(X) and is_sparse(other):
        return not (other != X).nnz
    return bool(X.equals(other) if hasattr(X, "equals") else np.array_equal(X, other))
