"""Common fitted estimators as parts, which outlast the library that fitted them.

Only attributes are read, so an estimator may be the library's own object, or a `Record` from the
file of any version. A subclass is not converted, as it may answer otherwise.
"""

import itertools
from collections.abc import Callable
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


class _Unconvertible(Exception):
    pass


def converted(estimator: Any) -> Converted | None:
    """Of a live pipeline, any first steps that have no parts are kept as they are."""
    try:
        *steps, last = _flattened(estimator)
        maps, gives = _find(_HEADS, last)
    except (_Unconvertible, AttributeError):  # It is not fitted, or is of an unforeseen version.
        return None
    # To XGBoost, the zeros of a sparse table are missing.
    is_sparse_table = any(
        vars(s).get("sparse_output_", vars(s).get("sparse_output")) for s in steps
    )
    while steps and not (is_sparse_table and _kind(last).startswith("XGB")):
        try:
            maps = _find(_STEPS, steps[-1]) + maps
        except (_Unconvertible, AttributeError):
            break
        steps.pop()
    if steps and isinstance(estimator, Record):
        return None
    first = (steps or _flattened(estimator))[0]
    names = getattr(first, "feature_names_in_", None)
    classes = getattr(getattr(last, "_label_binarizer", last), "classes_", None)
    return Converted(
        tuple(steps),
        tuple(maps),
        gives,
        None if gives == "values" else np.array(np.asarray(classes).tolist()),
        getattr(first, "n_features_in_", None),
        None if names is None else tuple(map(str, names)),
        _kind(estimator),
    )


def _kind(estimator: Any) -> str:
    cls = type(estimator)
    name = estimator.kind if cls is Record else f"{cls.__module__}.{cls.__name__}"
    return name.rpartition(".")[2] if name.startswith(("sklearn.", "lightgbm.", "xgboost.")) else ""


def _flattened(estimator: Any) -> list[Any]:
    """The steps that predicting goes through."""
    if (kind := _kind(estimator)) == "Pipeline":
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        return [inner for step in steps for inner in _flattened(step)] or [None]
    if kind.endswith("SearchCV"):
        return _flattened(getattr(estimator, "best_estimator_", None))
    return _flattened(estimator.estimator) if kind == "FrozenEstimator" else [estimator]


def _find(table: dict[str, Callable[[Any], Any]], estimator: Any) -> Any:
    kind = _kind(estimator)
    convert = next((f for kinds, f in table.items() if kind in kinds.split()), None)
    _only(convert)
    return convert(estimator)  # type: ignore[misc]


def _only(condition: object) -> None:
    if not condition:
        raise _Unconvertible


def _scaler(centre: Any, scale: Any) -> Scaler:
    """Either may be None."""
    return Scaler(np.zeros(1) if centre is None else centre, np.ones(1) if scale is None else scale)


def _min_max(e: Any) -> list[Map]:
    low, high = e.feature_range
    return [Scaler(-e.min_ / e.scale_, 1 / e.scale_), *[Clip(high, low)] * e.clip]


def _imputer(e: Any) -> list[Map]:
    is_for_nan = isinstance(e.missing_values, float) and np.isnan(e.missing_values)
    _only(is_for_nan and not e.add_indicator)
    values = _cells(e.statistics_)
    kept = np.flatnonzero([value == value for value in values])
    values = [values[n] for n in kept]
    return [
        Fill(kept, values if any(isinstance(v, str) for v in values) else np.array(values, float))
    ]


def _cells(array: Any) -> list[Any]:
    cells = [c.item() if isinstance(c, np.generic) else c for c in array]
    _only(getattr(array, "dtype", np.dtype(object)).kind not in "mM")
    _only(all(cell is None or isinstance(cell, str | int | float) for cell in cells))
    return cells


def _one_hot(e: Any) -> list[Map]:
    _only(not e._infrequent_enabled)
    places = [np.arange(len(levels)) for levels in e.categories_]
    dropped = [None] * len(places) if e.drop_idx_ is None else e.drop_idx_
    shown = [codes[codes != drop] for codes, drop in zip(places, dropped, strict=True)]
    unknown = None if e.handle_unknown == "error" else -1
    return [Categories([*map(_cells, e.categories_)], places, shown, unknown)]


def _ordinal(e: Any) -> list[Map]:
    _only(not e._infrequent_enabled)
    levels = [*map(_cells, e.categories_)]
    places = [
        np.where([v == v for v in vs], range(len(vs)), e.encoded_missing_value) for vs in levels
    ]
    return [
        Categories(levels, places, None, None if e.handle_unknown == "error" else e.unknown_value)
    ]


def _by_column(e: Any) -> list[Map]:
    _only(not e.transformer_weights)
    columns, branches = [], []
    for name, branch, _ in e.transformers_:
        if branch != "drop" and len(chosen := e._transformer_to_input_indices[name]):
            columns.append(np.array(chosen))
            branches.append(tuple(m for step in _flattened(branch) for m in _find(_STEPS, step)))
    return [ByColumn(tuple(columns), tuple(branches))]


def _identity(e: Any) -> list[Map]:
    _only(e.func is None)
    return []


def _pca(e: Any) -> list[Map]:
    spread = np.sqrt(e.explained_variance_).clip(np.finfo(float).eps) if e.whiten else 1
    return [Affine.linear(e.components_.T / spread, e.mean_)]


def _two_classes(scores: list[Map], e: Any) -> list[Map]:
    """With two classes there is one score, for the second."""
    is_binary = len(getattr(e, "_label_binarizer", e).classes_) == 2
    return [*scores, Affine.linear(np.array([[0.0, 1.0]]))] if is_binary else scores


def _linear(e: Any) -> list[Map]:
    _only(isinstance(e.coef_, np.ndarray))
    matrix = np.ascontiguousarray(np.atleast_2d(e.coef_).T, float)
    return [Affine(matrix, np.zeros(matrix.shape[1]) + e.intercept_)]


def _logistic(e: Any) -> _Head:
    scheme = getattr(e, "multi_class", None)  # Before scikit-learn 1.8.
    if len(e.classes_) == 2:
        return _two_classes(
            _linear(e) + [Scaler.times(2.0)] * (scheme == "multinomial"), e
        ), "scores"
    is_each_against_the_rest = scheme == "ovr" or e.solver == "liblinear"
    return _linear(e) + [Link("log-sigmoid")] * is_each_against_the_rest, "scores"


def _linear_ranks(e: Any) -> _Head:
    _only(
        getattr(e, "loss", None) not in ("log_loss", "modified_huber")
    )  # Those give probabilities.
    return _two_classes(_linear(e), e), "ranks"


def _forest(e: Any) -> _Head:
    is_classifier = hasattr(e, "classes_")
    _only(not is_classifier or e.n_outputs_ == 1)
    return [Trees.of(e)], "probabilities" if is_classifier else "values"


def _boosted(trees: Trees, rounds: int, rate: float, start: Array, e: Any) -> _Head:
    outputs = len(trees.roots) // rounds
    trees = attrs.evolve(trees, outputs=outputs, leaves=trees.leaves * rate * rounds)
    maps: list[Map] = [trees, Scaler(-start.ravel(), np.ones(1))]
    if hasattr(e, "classes_"):
        return _two_classes(maps, e), "scores"
    return maps + [Link("exp")] * (e.loss in ("poisson", "gamma")), "values"


def _gradient_boosting(e: Any) -> _Head:
    _only(e.init is None and e.loss != "exponential")
    start = np.log(e.init_.class_prior_) if hasattr(e, "classes_") else e.init_.constant_
    start = np.diff(start) if len(start) == 2 else start
    return _boosted(Trees.of(e), len(e.estimators_), e.learning_rate, start, e)


def _histogram_boosting(e: Any) -> _Head:
    _only(e.is_categorical_ is None and isinstance(e.loss, str))
    nodes = [tree.nodes for tree in itertools.chain(*e._predictors)]
    names = "left", "right", "feature_idx", "num_threshold", "missing_go_to_left"
    trees = Trees.joined(nodes, names, np.concatenate([table["value"] for table in nodes])[:, None])
    trees = attrs.evolve(trees, single=False)
    return _boosted(trees, len(e._predictors), 1.0, e._baseline_prediction, e)


def _support_vectors(e: Any) -> _Head:
    points, weights = e.support_vectors_, e._dual_coef_
    _only(e.kernel == "rbf" and not is_sparse(points) and not len(e._probA) and len(points))
    if not hasattr(e, "classes_"):
        expansion = KernelExpansion(points, float(e._gamma), weights.T, _SUPPORT)
        return [expansion, Scaler(-e._intercept_, np.ones(1))], "values"
    _only(not e.break_ties and e._n_support.all())
    owns = np.split(np.arange(len(points)), e._n_support.cumsum()[:-1])
    sides = (KernelExpansion(points[i], float(e._gamma), weights.T[i], _SUPPORT) for i in owns)
    return [Duels(tuple(sides), e._intercept_)], "ranks"


def _transformed_target(e: Any) -> _Head:
    _only(_kind(e.transformer_) == "StandardScaler")
    maps, gives = _find(_HEADS, e.regressor_)
    return [*maps, _find(_STEPS, e.transformer_)[0].inverse()], gives


def _prior(e: Any) -> _Head:
    _only(e.strategy == "prior" and e.n_outputs_ == 1)
    return [Affine(np.zeros((e.n_features_in_, len(e.classes_))), e.class_prior_)], "probabilities"


def _booster(e: Any) -> _Head:
    _only(not isinstance(e, Record) and not callable(getattr(e, "objective", None)))
    gives = "probabilities" if _kind(e).endswith("Classifier") else "values"
    if (library := type(e).__module__.partition(".")[0]) == "lightgbm":
        text, options = getattr(e, "booster_", e).model_to_string().encode(), {}
    else:
        text = e.get_booster().save_raw("json")
        options = {"missing": e.missing, "enable_categorical": e.enable_categorical}
    return [Booster(library, np.frombuffer(text, np.uint8), gives, options)], gives


_STEPS: dict[str, Callable[[Any], list[Map]]] = {
    "StandardScaler": lambda e: [_scaler(e.mean_ if e.with_mean else None, e.scale_)],
    "RobustScaler": lambda e: [_scaler(e.center_, e.scale_)],
    "MaxAbsScaler": lambda e: [_scaler(None, e.scale_), *[Clip(1.0)] * getattr(e, "clip", False)],
    "MinMaxScaler": _min_max,
    "SimpleImputer": _imputer,
    "PCA": _pca,
    "OneHotEncoder": _one_hot,
    "OrdinalEncoder": _ordinal,
    "ColumnTransformer": _by_column,
    "FunctionTransformer": _identity,
}
_HEADS: dict[str, Callable[[Any], _Head]] = {
    "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV BayesianRidge "
    "ARDRegression HuberRegressor QuantileRegressor SGDRegressor LinearSVR": lambda e: (
        _linear(e),
        "values",
    ),
    "PLSRegression": lambda e: ([_scaler(e._x_mean, None), *_linear(e)], "values"),
    "LogisticRegression LogisticRegressionCV": _logistic,
    "LinearDiscriminantAnalysis": lambda e: (_two_classes(_linear(e), e), "scores"),
    "RidgeClassifier RidgeClassifierCV LinearSVC SGDClassifier Perceptron": _linear_ranks,
    "DecisionTreeClassifier RandomForestClassifier ExtraTreesClassifier": _forest,
    "DecisionTreeRegressor RandomForestRegressor ExtraTreesRegressor": _forest,
    "GradientBoostingClassifier GradientBoostingRegressor": _gradient_boosting,
    "HistGradientBoostingClassifier HistGradientBoostingRegressor": _histogram_boosting,
    "SVC NuSVC SVR NuSVR": _support_vectors,
    "TransformedTargetRegressor": _transformed_target,
    "DummyClassifier": _prior,
    "LGBMClassifier LGBMRegressor XGBClassifier XGBRegressor": _booster,
    "XGBRFClassifier XGBRFRegressor Booster": _booster,
}
