"""Common fitted estimators as parts, which outlast the library that fitted them.

Only attributes are read, so an estimator may be the library's own object, or a `Record` from the
file of any version. A subclass is not converted, as it may answer otherwise.
"""

import contextlib
import itertools
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, is_sparse
from tlkit.parts.estimators import Booster, ByColumn, Categories, Converted, Duels, Fill, Link
from tlkit.parts.maps import Affine, Clip, KernelExpansion, Map, Scaler
from tlkit.parts.trees import Trees
from tlkit.store.estimators import Record

_Head = tuple[list[Map], str]  # Maps, and what the last of them gives: see `Converted`.
_SUPPORT = "support vectors, which are training rows"
_LOSSES_WITH_PROBABILITIES = "log_loss", "modified_huber"
_LINEAR_REGRESSORS = {
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("BayesianRidge", "ARDRegression", "Huber", "Quantile", "SGD", "LinearSVR"),
}


class _Unconvertible(AttributeError):
    """Any other AttributeError means the same: it is not fitted, or of an unforeseen version."""


def converted(estimator: Any) -> Converted | None:
    """Of a live pipeline, any first steps that have no parts are kept as they are."""
    try:
        *steps, last = _flattened(estimator)
        maps, gives = _head(last)
    except AttributeError:
        return None
    first = next(iter(steps), last)
    # To XGBoost, the zeros of a sparse table are missing.
    go_sparse = any(vars(s).get("sparse_output_", vars(s).get("sparse_output")) for s in steps)
    with contextlib.suppress(AttributeError):
        while steps and not (go_sparse and _kind(last).startswith("XGB")):
            maps = _maps(steps[-1]) + maps
            steps.pop()
    if steps and isinstance(estimator, Record):
        return None
    width, names = (getattr(first, key, None) for key in ("n_features_in_", "feature_names_in_"))
    names = None if names is None else tuple(map(str, names))
    classes = None if gives == "values" else np.array(np.asarray(_classes(last)).tolist())
    return Converted(tuple(steps), tuple(maps), gives, classes, width, names, _kind(estimator))


def _kind(estimator: Any) -> str:
    cls = type(estimator)
    name = estimator.kind if cls is Record else f"{cls.__module__}.{cls.__name__}"
    return name.rpartition(".")[2] if name.startswith(("sklearn.", "lightgbm.", "xgboost.")) else ""


def _classes(estimator: Any) -> Any:
    return getattr(getattr(estimator, "_label_binarizer", estimator), "classes_", None)


def _flattened(estimator: Any) -> list[Any]:
    """The steps that predicting goes through."""
    if (kind := _kind(estimator)) == "Pipeline":
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        return [inner for step in steps for inner in _flattened(step)] or [None]
    if kind.endswith("SearchCV"):
        return _flattened(getattr(estimator, "best_estimator_", None))
    return _flattened(estimator.estimator) if kind == "FrozenEstimator" else [estimator]


def _maps(e: Any) -> list[Any]:
    """Those of a transformer."""
    match _kind(e):
        case "StandardScaler":
            return [_scaler(e.mean_ if e.with_mean else None, e.scale_)]
        case "RobustScaler":
            return [_scaler(e.center_, e.scale_)]
        case "MaxAbsScaler":
            return [_scaler(None, e.scale_), *[Clip(1.0)] * getattr(e, "clip", False)]
        case "MinMaxScaler":
            low, high = e.feature_range
            return [Scaler(-e.min_ / e.scale_, 1 / e.scale_), *[Clip(high, low)] * e.clip]
        case "PCA":
            spread = np.sqrt(e.explained_variance_).clip(np.finfo(float).eps) if e.whiten else 1
            return [Affine.linear(e.components_.T / spread, e.mean_)]
        case "SimpleImputer" if not e.add_indicator:
            _only(isinstance(e.missing_values, float) and np.isnan(e.missing_values))
            fills = {n: value for n, value in enumerate(_cells(e.statistics_)) if value == value}
            values = list(fills.values())
            has_text = any(isinstance(value, str) for value in values)
            return [Fill(np.array([*fills], int), values if has_text else np.array(values, float))]
        case "OneHotEncoder" if not e._infrequent_enabled:
            places = [np.arange(len(levels)) for levels in e.categories_]
            dropped = [None] * len(places) if e.drop_idx_ is None else e.drop_idx_
            shown = [codes[codes != drop] for codes, drop in zip(places, dropped, strict=True)]
            unknown = None if e.handle_unknown == "error" else -1
            return [Categories([*map(_cells, e.categories_)], places, shown, unknown)]
        case "OrdinalEncoder" if not e._infrequent_enabled:
            levels, missing = [*map(_cells, e.categories_)], e.encoded_missing_value
            places = [np.where([v == v for v in own], range(len(own)), missing) for own in levels]
            unknown = None if e.handle_unknown == "error" else e.unknown_value
            return [Categories(levels, places, None, unknown)]
        case "ColumnTransformer" if not e.transformer_weights:
            columns, branches = [], []
            for name, branch, _ in e.transformers_:
                if branch != "drop" and len(chosen := e._transformer_to_input_indices[name]):
                    columns.append(np.array(chosen))
                    branches.append(tuple(m for step in _flattened(branch) for m in _maps(step)))
            return [ByColumn(tuple(columns), tuple(branches))]
        case "FunctionTransformer" if e.func is None:
            return []
    raise _Unconvertible


def _head(e: Any) -> _Head:
    """Kinds are named without their last word, Classifier or Regressor."""
    is_classifier = _classes(e) is not None
    match kind := _kind(e).removesuffix("Classifier").removesuffix("Regressor"):
        case "PLSRegression":
            return [_scaler(e._x_mean, None), _linear(e)], "values"
        case "LogisticRegression" | "LogisticRegressionCV":
            scheme = getattr(e, "multi_class", None)  # Before scikit-learn 1.8.
            if len(e.classes_) == 2:
                doubled = [Scaler.times(2.0)] * (scheme == "multinomial")
                return _by_class([_linear(e), *doubled], e), "scores"
            is_each_against_the_rest = scheme == "ovr" or e.solver == "liblinear"
            return [_linear(e), *[Link("log-sigmoid")] * is_each_against_the_rest], "scores"
        case "LinearDiscriminantAnalysis":
            return _by_class([_linear(e)], e), "scores"
        case "Ridge" | "RidgeClassifierCV" | "LinearSVC" | "SGD" | "Perceptron" if is_classifier:
            _only(getattr(e, "loss", None) not in _LOSSES_WITH_PROBABILITIES)
            return _by_class([_linear(e)], e), "ranks"
        case _ if kind in _LINEAR_REGRESSORS:
            return [_linear(e)], "values"
        case "DecisionTree" | "RandomForest" | "ExtraTrees":
            _only(not is_classifier or e.n_outputs_ == 1)
            return [Trees.of(e)], "probabilities" if is_classifier else "values"
        case "GradientBoosting" if e.init is None and e.loss != "exponential":
            start = np.log(e.init_.class_prior_) if is_classifier else e.init_.constant_
            start = np.diff(start) if len(start) == 2 else start
            return _boosted(Trees.of(e), len(e.estimators_), e.learning_rate, start, e)
        case "HistGradientBoosting" if e.is_categorical_ is None and isinstance(e.loss, str):
            nodes = [tree.nodes for tree in itertools.chain(*e._predictors)]
            names = "left", "right", "feature_idx", "num_threshold", "missing_go_to_left"
            values = np.concatenate([table["value"] for table in nodes])[:, None]
            trees = attrs.evolve(Trees.joined(nodes, names, values), single=False)
            return _boosted(trees, len(e._predictors), 1.0, e._baseline_prediction, e)
        case "SVC" | "NuSVC" | "SVR" | "NuSVR" if e.kernel == "rbf" and not len(e._probA):
            return _support_vectors(e)
        case "TransformedTarget" if _kind(e.transformer_) == "StandardScaler":
            maps, gives = _head(e.regressor_)
            return [*maps, _maps(e.transformer_)[0].inverse()], gives
        case "Dummy" if e.strategy == "prior" and e.n_outputs_ == 1:
            zeros = np.zeros((e.n_features_in_, len(e.classes_)))
            return [Affine(zeros, e.class_prior_)], "probabilities"
        case "LGBM" | "XGB" | "XGBRF" | "Booster" if not isinstance(e, Record):
            return _booster(e)
    raise _Unconvertible


def _only(condition: object) -> None:
    if not condition:
        raise _Unconvertible


def _scaler(centre: Any, scale: Any) -> Scaler:
    """Either may be None."""
    return Scaler(np.zeros(1) if centre is None else centre, np.ones(1) if scale is None else scale)


def _cells(array: Any) -> list[Any]:
    cells = [c.item() if isinstance(c, np.generic) else c for c in array]
    _only(getattr(array, "dtype", np.dtype(object)).kind not in "mM")
    _only(all(cell is None or isinstance(cell, str | int | float) for cell in cells))
    return cells


def _linear(e: Any) -> Affine:
    _only(isinstance(e.coef_, np.ndarray))
    matrix = np.ascontiguousarray(np.atleast_2d(e.coef_).T, float)
    return Affine(matrix, np.zeros(matrix.shape[1]) + e.intercept_)


def _by_class(scores: list[Map], e: Any) -> list[Map]:
    """With two classes there is one score, for the second."""
    return [*scores, Affine.linear(np.array([[0.0, 1.0]]))] if len(_classes(e)) == 2 else scores


def _boosted(trees: Trees, rounds: int, rate: float, start: Array, e: Any) -> _Head:
    outputs = len(trees.roots) // rounds
    trees = attrs.evolve(trees, outputs=outputs, leaves=trees.leaves * rate * rounds)
    maps: list[Map] = [trees, _scaler(-start.ravel(), None)]
    if hasattr(e, "classes_"):
        return _by_class(maps, e), "scores"
    return maps + [Link("exp")] * (e.loss in ("poisson", "gamma")), "values"


def _support_vectors(e: Any) -> _Head:
    points, gamma, weights = e.support_vectors_, float(e._gamma), e._dual_coef_.T
    _only(not is_sparse(points) and len(points))
    if not hasattr(e, "classes_"):
        expansion = KernelExpansion(points, gamma, weights, _SUPPORT)
        return [expansion, _scaler(-e._intercept_, None)], "values"
    _only(not e.break_ties and e._n_support.all())
    owns = np.split(np.arange(len(points)), e._n_support.cumsum()[:-1])
    sides = tuple(KernelExpansion(points[own], gamma, weights[own], _SUPPORT) for own in owns)
    return [Duels(sides, e._intercept_)], "ranks"


def _booster(e: Any) -> _Head:
    _only(not callable(getattr(e, "objective", None)))
    gives = "probabilities" if _kind(e).endswith("Classifier") else "values"
    if (library := type(e).__module__.partition(".")[0]) == "lightgbm":
        text, options = getattr(e, "booster_", e).model_to_string().encode(), {}
    else:
        text = e.get_booster().save_raw("json")
        options = {"missing": e.missing, "enable_categorical": e.enable_categorical}
    return [Booster(library, np.frombuffer(text, np.uint8), gives, options)], gives
