"""Other libraries' fitted estimators as the last part of a model, and what they are saved as."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, dense, is_sparse
from tlkit.core.errors import InputError, optional_import
from tlkit.core.stored import require_indices, require_shapes, stored
from tlkit.numerics.probabilities import normalise_logs
from tlkit.parts.maps import Affine, Chain, Map
from tlkit.store.estimators import Written, check_lightgbm, check_xgboost

_BLOCK = 2**13


@stored("fitted-classifier")
@attrs.frozen(eq=False)
class FittedClassifier:
    """A classifier of some of the label `codes`, which has `predict_proba` if `estimator` does.

    It answers with their positions, as XGBoost must, unless it `knows_codes`.
    """

    estimator: Any
    codes: Codes
    n_classes: int
    takes_sparse: bool = False
    knows_codes: bool = False

    def check_stored(self) -> None:
        require_indices(np.array(self.n_classes), 2**20)
        require_indices(self.codes, self.n_classes, (len(self.codes),))
        answers = self.codes if self.knows_codes else np.arange(len(self.codes))
        if not np.array_equal(getattr(self.estimator, "classes_", answers), answers):
            raise ValueError("its estimator has other classes")

    def predict(self, X: Array) -> Codes:
        answers = self.estimator.predict(as_input(X, self.takes_sparse)).astype(np.intp)
        return np.asarray(answers if self.knows_codes else self.codes[answers])

    @property
    def predict_proba(self) -> Callable[[Array], Array]:
        method = self.estimator.predict_proba

        def for_every_class(X: Array) -> Array:
            probabilities = np.zeros((X.shape[0], self.n_classes))
            probabilities[:, self.codes] = method(as_input(X, self.takes_sparse))
            return probabilities

        return for_every_class


@stored("fitted-regressor")
@attrs.frozen(eq=False)
class FittedRegressor:
    """The map from rows to rows × outputs of one regressor, or of one for each output."""

    estimators: tuple[Any, ...]
    takes_sparse: bool = False

    def __call__(self, X: Array) -> Array:
        return np.column_stack([e.predict(as_input(X, self.takes_sparse)) for e in self.estimators])

    predict = __call__


def as_input(X: Array, sparse: bool) -> Array:
    """A copy that an estimator may write to: dense, or sparse with the indices that all take."""
    if not sparse:
        return np.array(dense(X) if is_sparse(X) else X)
    import scipy.sparse

    rows: Any = scipy.sparse.csr_array(X, copy=True)
    rows.indices, rows.indptr = scipy.sparse.safely_cast_index_arrays(rows)
    return rows  # type: ignore[no-any-return]


@stored("converted")
@attrs.frozen(eq=False)
class Converted:
    """Answers as a fitted estimator did, through `maps`, after any `transformers` that have none.

    The last map `gives` "values", "probabilities", "scores" whose softmax those are, or "ranks",
    which only say which class wins.
    """

    transformers: tuple[Any, ...]
    maps: tuple[Map, ...]
    gives: str
    classes: NDArray[Any] | None
    n_features_in_: int | None
    names: tuple[str, ...] | None
    title: str = "An estimator"

    def check_stored(self) -> None:
        if self.gives not in ("values", "probabilities", "scores", "ranks"):
            raise ValueError(f"no estimator gives {self.gives}")

    def predict(self, X: Any) -> NDArray[Any]:
        numbers = self._numbers(X)
        if self.classes is None:
            return numbers[:, 0] if numbers.shape[1] == 1 else numbers
        require_shapes("nk k", numbers, self.classes)
        return np.asarray(self.classes[numbers.argmax(axis=1)])

    @property
    def predict_proba(self) -> Callable[[Any], Array]:
        if self.gives == "scores":
            return lambda X: normalise_logs(self._numbers(X))[0]
        return _present(self._numbers if self.gives == "probabilities" else None)  # type: ignore[no-any-return]

    @property
    def classes_(self) -> Any:
        return _present(self.classes)

    @property
    def feature_names_in_(self) -> Any:
        return np.array(_present(self.names), object)

    def _numbers(self, X: Any) -> Array:
        if self.names and set(self.names) <= set(getattr(X, "columns", ())):
            X = X[list(self.names)]
        for transformer in self.transformers:
            X = transformer.transform(X)
        if is_sparse(X) or len(X) <= _BLOCK:
            return _through(self.maps, X)
        rows = X.iloc if hasattr(X, "iloc") else X  # Categories may become very many columns.
        starts = range(0, len(X), _BLOCK)
        return np.vstack([_through(self.maps, rows[n : n + _BLOCK]) for n in starts])


def _through(maps: Sequence[Any], X: Any) -> Array:
    """Frames, text and sparse rows stay as they are until a map needs numbers."""
    first = next(iter(maps), None)
    if isinstance(first, ByColumn | Fill | Categories):
        return _through(maps[1:], first(dense(X) if is_sparse(X) else X))
    if isinstance(first, Booster) or (is_sparse(X) and isinstance(first, Affine)):
        return _through(maps[1:], first(X))
    return Chain(maps)(as_input(X, True) if is_sparse(X) else np.asarray(X, float))


def _present(value: Any) -> Any:
    if value is None:
        raise AttributeError("The estimator that was saved has no such attribute.")
    return value


@stored("by-column")
@attrs.frozen(eq=False)
class ByColumn:
    """Side by side, some `columns` after each of the `branches` of maps."""

    columns: tuple[Codes, ...]
    branches: tuple[tuple[Map, ...], ...]

    def __call__(self, X: Any) -> Array:
        cells, pairs = getattr(X, "iloc", X), zip(self.columns, self.branches, strict=True)
        return np.hstack([_through(maps, cells[:, columns]) for columns, maps in pairs])


@stored("fill")
@attrs.frozen(eq=False)
class Fill:
    """Keeps some `columns`, with their `values` in place of NaN."""

    columns: Codes
    values: Array | list[Any]

    def __call__(self, X: Any) -> Array:
        kind = object if isinstance(self.values, list) else float
        kept = np.asarray(X, kind)[:, self.columns]
        return np.where(kept != kept, np.array(self.values, kind).ravel(), kept)


@stored("categories")
@attrs.frozen(eq=False)
class Categories:
    """Each cell's place among its column's `levels`; or, if some are `shown`, a 0 or 1 for those.

    Any other cell gets the place `unknown`, or is refused if that is None.
    """

    levels: list[list[Any]]
    places: list[Any]
    shown: list[Codes] | None
    unknown: float | None

    def __call__(self, X: Any) -> Array:
        found, columns = [], np.asarray(X, object).T
        for cells, levels, places in zip(columns, self.levels, self.places, strict=True):
            known = {v if v == v else ...: place for v, place in zip(levels, places, strict=True)}
            codes = [known.get(v if v == v else ..., self.unknown) for v in cells]
            if None in codes:
                raise ValueError(f"{cells[codes.index(None)]!r} is no category that it knows")
            found.append(np.array(codes, float)[:, None])
        if self.shown:
            found = [codes == shown.ravel() for codes, shown in zip(found, self.shown, strict=True)]
        return np.hstack(found, dtype=float)


@stored("link")
@attrs.frozen
class Link:
    """The function "exp" or "log-sigmoid", of each number."""

    name: str

    def __call__(self, X: Array) -> Array:
        return np.exp(X) if self.name == "exp" else -np.logaddexp(0, -X)


@stored("duels")
@attrs.frozen(eq=False)
class Duels:
    """The number of other classes that each one beats, as in a support vector machine.

    Class i beats a later j if `sides`[i](x)[j − 1] + `sides`[j](x)[i] + their offset is positive.
    """

    sides: tuple[Map, ...]
    offsets: Array

    def check_stored(self) -> None:
        if self.offsets.shape != (len(self.sides) * (len(self.sides) - 1) // 2,):
            raise ValueError("there is not one offset for each pair of classes")

    def __call__(self, X: Array) -> Array:
        count = len(self.sides)
        first, second = np.triu_indices(count, 1)
        sides = np.stack([side(X) for side in self.sides], axis=1)
        margins = sides[:, first, second - 1] + sides[:, second, first] + self.offsets
        winners = np.where(margins > 0, first, second) + count * np.arange(len(X))[:, None]
        wins = np.bincount(winners.ravel(), minlength=len(X) * count)
        return wins.reshape(-1, count).astype(float)


@stored("booster")
@attrs.frozen(eq=False)
class Booster:
    """A model of the `library` LightGBM or XGBoost, in the `text` that its later versions read."""

    library: str
    text: NDArray[np.uint8]
    gives: str
    options: dict[str, Any]

    def check_stored(self) -> None:
        self._predict  # noqa: B018

    def __call__(self, X: Any) -> Array:
        numbers = np.asarray(self._predict(X), float).reshape(X.shape[0], -1)
        is_binary = self.gives == "probabilities" and numbers.shape[1] == 1
        return np.hstack([1 - numbers, numbers]) if is_binary else numbers

    @functools.cached_property
    def _predict(self) -> Any:
        if self.library == "lightgbm":
            with optional_import("lightgbm", "open this model"):
                import lightgbm
            return lightgbm.Booster(model_str=check_lightgbm(self.text.tobytes().decode())).predict
        with optional_import("xgboost", "open this model"):
            import xgboost
        check_xgboost(self.text.tobytes())
        kind = xgboost.XGBRegressor if self.gives == "values" else xgboost.XGBClassifier
        model = kind(**{key: self.options[key] for key in ("missing", "enable_categorical")})
        model.load_model(bytearray(self.text))
        return getattr(model, "predict_proba", model.predict)


@stored("unfitted-estimator")
@attrs.frozen(eq=False, repr=False)
class Unfitted:
    """A solver's parameter that was an estimator. Only using it imports its library."""

    text: str
    data: Any = None
    packages: Collection[str] = attrs.field(default=(), metadata={"saved": False})

    def __sklearn_clone__(self) -> Any:
        if self.data is None:
            raise InputError(f"The model's file could not hold {self.text}. Give it again.")
        return Written(self.data.tobytes()).built(self.packages)

    def get_params(self, deep: bool = True) -> Any:
        return self.__sklearn_clone__().get_params(deep)

    def fit(self, *arguments: Any, **keywords: Any) -> Any:
        return self.__sklearn_clone__().fit(*arguments, **keywords)

    def predict(self, X: Any) -> Any:
        return self.__sklearn_clone__().predict(X)

    def __repr__(self) -> str:
        return self.text
