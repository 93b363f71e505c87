"""Any tlkit solver as a scikit-learn classifier, regressor or transformer."""

import contextlib
import functools
import os
import warnings
from typing import Any, ClassVar, Literal, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from sklearn import base
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tlkit.core.arrays import is_sparse, stacked
from tlkit.core.columns import column_keys
from tlkit.core.errors import InputError
from tlkit.core.solver import Solver
from tlkit.fitting.fit import fit
from tlkit.fitting.model import Model
from tlkit.registry import installed

__all__ = ["TransferClassifier", "TransferRegressor", "TransferTransformer"]

_PREFIX = "solver__"


@attrs.define(eq=False, repr=False, slots=False)
class TransferEstimator(base.BaseEstimator):  # type: ignore[misc]
    """What the three wrappers share."""

    _role: ClassVar[str]  # Whose holder is the solver if none is given.
    _response: ClassVar[str | None] = None

    solver: Any = None
    random_state: Any = 0

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters: dict[str, Any] = super().get_params(deep=False)
        # scikit-learn expects a bad value to be refused by `fit`, and no earlier.
        with contextlib.suppress(ValueError):
            for name, value in self._solver().settings().items() if deep else ():
                parameters[_PREFIX + name] = value
                inner = value.get_params() if isinstance(value, base.BaseEstimator) else {}
                parameters |= {f"{_PREFIX}{name}__{key}": v for key, v in inner.items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        super().set_params(**{k: v for k, v in parameters.items() if not k.startswith(_PREFIX)})
        for key in sorted(key for key in parameters if key.startswith(_PREFIX)):
            name, _, inner = key.removeprefix(_PREFIX).partition("__")
            solver, value = self._solver(), parameters[key]
            if inner:
                value = base.clone(getattr(solver, name)).set_params(**{inner: value})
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
        shares: Any = None,
    ) -> Self:
        """`X` and `y` are the source; `sample_domain` names each row's, if there are several.

        As in skada, rows of a negative domain are the target, and their labels are not read. In a
        `Pipeline`, list `X_target` and `X_shots` under `transform_input`, so that they pass through
        the earlier steps too. `pairs` and `shares` are as for `tlkit.fit`.
        """
        if (is_target := _negative(sample_domain)).any():
            if X_target is not None:
                raise InputError("Give target rows as X_target or by a negative domain, not both.")
            X_target = _at(X, is_target)
            X, y, sample_weight, sample_domain = (
                _at(part, ~is_target) for part in (X, y, sample_weight, sample_domain)
            )
        is_own_target = X_target is not None and _same_rows(X, X_target)
        X, y = self._checked(X, y)
        solver, seed = self._solver(), self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        given = {"weights": sample_weight, "domain": sample_domain, "pairs": pairs, "seed": seed}
        given["shares"] = getattr(self, "shares", None) if shares is None else shares
        given["response"] = getattr(self, "response", self._response)
        given |= {"source": X, "label": y} if isinstance(y, str) else {"source": (X, y)}
        given["shots"] = None if X_shots is None and y_shots is None else (X_shots, y_shots)
        target = None if is_own_target else X_target
        if (transductive := getattr(self, "transductive", False)) and target is not None:
            raise InputError("With transductive=True the rows to predict are the target.")
        # Cross-validation cuts X_target=X into folds with X, which leaves no held-out row in it.
        waits = transductive or (is_own_target and hasattr(self, "predict"))
        self._waiting = given if waits and solver.needs.unlabelled != "unused" else None
        if target is None and not waits and solver.needs.unlabelled == "required":
            cause = "X_target is the source itself, so" if is_own_target else "Without X_target,"
            warnings.warn(
                f"{cause} {solver.name} adapts to the source. To adapt to each held-out domain "
                "in cross-validation, use TransferClassifier(..., transductive=True).",
                stacklevel=2,
            )
            target = X
        self.model_ = fit(solver, target=X if self._waiting else target, **given)
        if hasattr(self, "transform") and not hasattr(self.model_.fitted, "transform"):
            raise InputError(f"{solver.name} learns no transformation.")
        self.n_features_in_ = self.model_.n_features
        self.__dict__.pop("feature_names_in_", None)
        if self.model_.columns:
            self.feature_names_in_ = np.array(self.model_.input_schema.layout.features, object)
            self.n_features_in_ = len(self.feature_names_in_)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.target_tags.multi_output = isinstance(self, base.RegressorMixin)
        return tags

    def _checked(self, X: Any, y: Any) -> tuple[Any, Any]:
        if not _has_names(X):
            options = dict.fromkeys(["multi_output", "y_numeric"], base.is_regressor(self))
            X, y = validate_data(self, X, y, accept_sparse="csr", ensure_min_samples=2, **options)
            if base.is_classifier(self):
                check_classification_targets(y)
        elif base.is_classifier(self) and not isinstance(X, str | os.PathLike):
            labels = np.asarray(X[y] if isinstance(y, str) and y in column_keys(X) else y)
            if labels.dtype.kind == "f":  # A frame's rows without a label are left out.
                check_classification_targets(labels[~np.isnan(labels)])
        return X, y

    def _answer(self, method: Any, X: Any, *details: Any) -> Any:
        rows, waiting = self._rows(X), self._waiting
        model = fit(self._solver(), target=rows, **waiting) if waiting else self.model_
        return method(model, rows, *details)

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


def _fitted_has(method: str) -> Any:
    """scikit-learn asks before fitting, when only a trial can tell what the model will have."""

    def has(self: TransferEstimator) -> bool:
        if hasattr(self, "model_"):
            return hasattr(self.model_.fitted, method)
        with contextlib.suppress(Exception):  # What went wrong is for `fit` to say.
            return hasattr(_trial(self._solver(), self._response), method)
        return True

    return has


@functools.lru_cache(maxsize=16)
def _trial(solver: Solver, response: str) -> Any:
    """What the solver fits to a few easy rows."""
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(size=(40, 3)) + 3 * y[:, None]
    shots = (X[:10], y[:10]) if solver.needs.shots == "required" else None
    pairs = (X, X) if solver.needs.pairs == "required" else None
    with warnings.catch_warnings(action="ignore"):
        return fit(solver, (X, y), X, shots, pairs=pairs, response=response).fitted


@attrs.define(eq=False, repr=False, slots=False)
class TransferClassifier(base.ClassifierMixin, TransferEstimator):  # type: ignore[misc]
    """A solver as a classifier. `solver` is a name, class or instance.

    Its parameters appear as `solver__NAME`. After `fit`, `model_` is the `tlkit.Model`. With
    `transductive`, each call of `predict` adapts to the rows that it is given, which is what
    cross-validation by domain needs. `shares` is as for `tlkit.fit`.
    """

    _response, _role = "classes", "solver:classifier"

    transductive: bool = attrs.field(default=False, kw_only=True)
    shares: Any = attrs.field(default=None, kw_only=True)

    @property
    def classes_(self) -> Any:
        return np.array(self.model_.classes)

    def predict(self, X: Any) -> Any:
        return self._answer(Model.predict, X)

    @available_if(_fitted_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._answer(Model.predict_proba, X)


@attrs.define(eq=False, repr=False, slots=False)
class TransferRegressor(base.RegressorMixin, TransferEstimator):  # type: ignore[misc]
    """As `TransferClassifier`, for one value or several."""

    _response, _role = "values", "solver:adapted"

    transductive: bool = attrs.field(default=False, kw_only=True)

    def predict(self, X: Any) -> Any:
        return self._answer(Model.predict, X)

    @available_if(_fitted_has("predict_interval"))  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """The low and the high ends of intervals that should hold this share of the true values."""
        return self._answer(Model.predict_interval, X, level)


@attrs.define(eq=False, repr=False, slots=False)
class TransferTransformer(base.TransformerMixin, TransferEstimator):  # type: ignore[misc]
    """A solver's maps, which take both domains to one space, as a step in front of any estimator.

    `fit_transform` takes source rows and `transform` target rows, as a `Pipeline` calls them.
    `response` is as for `tlkit.fit`.
    """

    _role = "solver:transformer"

    response: str | None = attrs.field(default=None, kw_only=True)

    def fit_transform(self, X: Any, y: Any = None, **given: Any) -> Any:
        """Fit, and give each row by the map of its domain. The arguments are those of `fit`."""
        model, domains = self.fit(X, y, **given).model_, np.asarray(given.get("sample_domain"))
        if not domains.ndim or isinstance(X, str | os.PathLike):
            return model.transform(X, "source")
        has_own_map = np.isin(domains.astype(str), [*getattr(model.fitted, "source_maps", ())])
        names = np.where(has_own_map, domains.astype(str), "source")
        names = np.where(_negative(domains), "target", names)
        parts = [model.transform(_at(X, names == name), name) for name in np.unique(names).tolist()]
        return stacked(parts)[names.argsort(kind="stable").argsort()]

    def transform(self, X: Any, domain: Literal["source", "target"] = "target") -> Any:
        check_is_fitted(self)
        return self.model_.transform(self._rows(X) if domain == "target" else X, domain)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        base.OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # Checks them.
        names = self.model_.source_schema.columns
        if not (names and getattr(self.model_.fitted, "maps_to_source", False)):
            width = self.model_.fitted.transform(np.zeros((1, self.model_.n_features))).shape[1]
            names = tuple(f"x{n + 1}" for n in range(width))
        return np.array(names, dtype=object)
