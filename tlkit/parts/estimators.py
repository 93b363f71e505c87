"""Other libraries' fitted estimators as the last part of a model, and what they are saved as."""

import functools
from collections.abc import Callable, Collection
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, dense, is_sparse
from tlkit.core.errors import InputError, optional_import
from tlkit.core.stored import require_indices, require_shapes, stored
from tlkit.numerics.probabilities import normalise_logs
from tlkit.parts.maps import Affine, Chain, Map
from tlkit.store.estimators import Written, check_lightgbm, check_xgboost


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
        require_indices(
            self.codes, self.n_classes, np.shape(getattr(self.estimator, "classes_", self.codes))
        )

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

    def predict(self, X: Array) -> Array:
        return self(X)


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
        for transformer in self.transformers:
            X = transformer.transform(X)
        first, *rest = self.maps
        if isinstance(first, Booster) or (is_sparse(X) and isinstance(first, Affine)):
            return Chain(rest)(first(X))  # Frames with categories, and sparse rows, stay so.
        return Chain(self.maps)(as_input(X, True) if is_sparse(X) else np.asarray(X, float))


def _present(value: Any) -> Any:
    if value is None:
        raise AttributeError("The estimator that was saved has no such attribute.")
    return value


@stored("fill")
@attrs.frozen(eq=False)
class Fill:
    """Keeps some `columns`, with their `values` in place of NaN."""

    columns: Codes
    values: Array

    def check_stored(self) -> None:
        require_indices(self.columns, shape=(len(self.values),))

    def __call__(self, X: Array) -> Array:
        return np.where(np.isnan(kept := X[:, self.columns]), self.values, kept)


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
        first, second = np.triu_indices(len(self.sides), 1)
        sides = np.stack([side(X) for side in self.sides], axis=1)
        margins = sides[:, first, second - 1] + sides[:, second, first] + self.offsets
        winners = (
            np.where(margins > 0, first, second) + len(self.sides) * np.arange(len(X))[:, None]
        )
        wins = np.bincount(winners.ravel(), minlength=len(X) * len(self.sides))
        return wins.reshape(len(X), len(self.sides)).astype(float)


@stored("booster")
@attrs.frozen(eq=False)
class Booster:
    """A model of the `library` LightGBM or XGBoost, in the `text` that its later versions read."""

    takes_sparse: ClassVar = True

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
