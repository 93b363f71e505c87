"""A trained model as the source, and the user's own model inside one of tlkit's.

Solvers work on matrices, in which gaps are filled and categories are columns of 0 and 1. The user's
model must get the user's frame instead. So while a solver fits or predicts, the `Originals` of its
matrices are in hand, and `Adopted` looks each row up there. It changes only the cells that the
solver changed, and decodes only rows that have no original, such as stand-ins for the source.
"""

import contextlib
import copy
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.adapt.familiarity import SourceSummary
from tlkit.core.arrays import Array, Codes, dense, is_sparse, stacked
from tlkit.core.columns import Columns, column_keys, column_names, locate, positions, spell_name
from tlkit.core.errors import InputError, describe, listing, optional_import
from tlkit.core.response import Classes, Labels, Response, Values
from tlkit.core.stored import stored
from tlkit.numerics import equal_rows, one_hot
from tlkit.parts import Chain, Map
from tlkit.parts.estimators import as_input
from tlkit.tables.roles import View
from tlkit.tables.schema import Schema
from tlkit.tables.table import MISSING, Column, number_text

PROBED = 300  # Rows on which it is seen how a model answers.
_MOST_CODES = 50  # More distinct whole numbers in a column are no codes.
_MOST_WORDS = 50  # More distinct ones in a column are text, not categories.


@attrs.frozen(eq=False)
class Originals:
    """The `parts` from which the matrix `X` was made: each a view, and its pandas frame or None.

    If it is known which of them are being asked about, those are the `rows`, and `asked` is their
    matrix before any step changed it.
    """

    parts: Sequence[tuple[View, Any]]
    X: Array
    rows: Codes | None = None
    asked: Array | None = None
    frames: dict["FrameForm | None", Any] = attrs.Factory(dict)  # Each is built once.


_IN_HAND: ContextVar[Originals | None] = ContextVar("originals", default=None)


def _originals_of(X: Array) -> Originals:
    """Those in hand, with the place of each row of a matrix: −1 for one that has no original."""
    known = _IN_HAND.get() or Originals([], np.full((1, X.shape[1]), np.nan))
    if known.rows is not None and len(known.rows) == len(X):
        return known if known.asked is not None else attrs.evolve(known, asked=X)
    if not known.parts:
        return attrs.evolve(known, rows=np.full(len(X), -1), asked=X)
    rows = np.arange(len(X)) if np.array_equal(X, known.X) else equal_rows(X, known.X)
    return attrs.evolve(known, rows=rows, asked=X)


@contextlib.contextmanager
def in_hand(originals: Originals | None) -> Iterator[None]:
    token = _IN_HAND.set(originals)
    try:
        yield
    finally:
        _IN_HAND.reset(token)


@attrs.frozen(eq=False)
class NamedRows:
    """Rows that a schema has already made a matrix of, with the names of its columns.

    `sites` are each row's cell in the model's domain column, if the table has it. The `originals`
    are what the user gave, for the user's own model. In the `empty` rows nothing was measured.
    """

    X: Array
    names: Columns
    sites: Labels | None = None
    originals: Originals | None = None
    empty: NDArray[np.bool_] | None = None

    @classmethod
    def of(
        cls, X: Array, schema: Schema, views: Sequence[View], data: Sequence[Any] | None
    ) -> Self:
        """With originals, if the `data` is given from which each view was read."""
        if data is None or is_sparse(X):
            return cls(X, schema.columns)
        frames = (
            part.iloc[view.table.rows - 1] if hasattr(part, "iloc") else None
            for view, part in zip(views, data, strict=True)
        )
        originals = Originals([*zip(views, frames, strict=True)], X := dense(X), np.arange(len(X)))
        return cls(X, schema.columns, None, originals)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The batches of one file."""
        if len(parts) == 1:
            return parts[0]
        X, first = stacked([part.X for part in parts]), parts[0]
        sites = None if first.sites is None else np.hstack([np.asarray(p.sites) for p in parts])
        originals = [each for part in parts if part.originals for each in part.originals.parts]
        own = first.originals and Originals(originals, X, np.arange(len(X)))
        return cls(X, first.names, sites, own, np.hstack([np.asarray(p.empty) for p in parts]))

    def take(self, rows: Any) -> "NamedRows":
        whole = self.originals
        own = whole and attrs.evolve(whole, rows=np.asarray(whole.rows)[rows])
        return NamedRows(self.X[rows], self.names, originals=own)

    def ask(self, question: Callable[[Array], Any]) -> Any:
        """Its answer for the matrix, with the originals in hand."""
        with in_hand(self.originals):
            return question(self.X)


@stored("frame-form")
@attrs.frozen(eq=False)
class FrameForm:
    """The columns that an estimator takes, with their `dtypes` where known, and `categories`."""

    dtypes: dict[Any, str]
    categories: dict[Any, list[Any]]

    @classmethod
    def of(cls, names: Sequence[str], data: Any) -> Self:
        own = {_plain(key): key for key in column_keys(data)} if is_named_frame(data) else {}
        keys = [own.get(_plain(name), name) for name in names]
        types = {key: data[key].dtype for key in keys if _plain(key) in own}
        categories = {key: t.categories.tolist() for key, t in types.items() if t == "category"}
        return cls({key: str(types.get(key, "")) for key in keys}, categories)

    def keys_of(self, schema: Schema) -> dict[str, Any]:
        """The estimator's name for each feature that it takes."""
        keys = list(self.dtypes)
        if not schema.layout.named:
            return dict(zip(schema.features, keys, strict=False))
        return {name: keys[n] for name, n in locate(schema.features, self._names).items()}

    def selected(self, frame: Any) -> Any:
        """From a frame that may have more columns, in any order, or have lost its categories."""
        if list(frame.columns) != list(self.dtypes):
            order = positions(self._names, column_names(frame) or (), "X")
            frame = frame.iloc[:, order].set_axis(list(self.dtypes), axis=1)
        lost = [key for key in self.categories if frame[key].dtype != "category"]
        types = {key: _pandas().CategoricalDtype(self.categories[key]) for key in lost}
        return frame.astype(types) if lost else frame

    @functools.cached_property
    def blank(self) -> Any:
        return self.built(None)

    def built(self, view: View | None) -> Any:
        """From a file or the like, or else one blank row."""
        columns = view.features if view else [Column("", np.full(1, np.nan))] * len(self.dtypes)
        if view and (table := view.table).named:
            columns = [table.columns[n] for n in positions(self._names, table.names, table.where)]
        typed = map(self.typed, self.dtypes, columns)
        return _pandas().DataFrame(dict(zip(self.dtypes, typed, strict=True)))

    def typed(self, key: Any, column: Column) -> Any:
        """A column as pandas would have held it."""
        pandas, dtype = _pandas(), self.dtypes[key]
        if (categories := self.categories.get(key)) is not None:
            texts = (number_text(c) if isinstance(c, float) else str(c) for c in categories)
            code = {text: n for n, text in enumerate(texts)}
            codes = column.mapped(lambda cell: code.get(cell, -1), np.intp)
            return pandas.Series(pandas.Categorical.from_codes(codes, categories))
        column, is_date = column.blanked(MISSING), dtype.startswith("datetime")
        if is_date or dtype in ("object", "str", "string") or column.non_numeric.any():
            cells = pandas.Series(column.cells(), dtype=object).mask(column.blank)
            return pandas.to_datetime(cells) if is_date else cells
        is_whole = dtype.startswith(("int", "bool")) and not (column.numbers % 1).any()
        return pandas.Series(column.numbers).astype(dtype) if is_whole else column.numbers

    @property
    def _names(self) -> list[str]:
        return [spell_name(key) for key in self.dtypes]


@stored("adopted")
@attrs.frozen(eq=False)
class Adopted:
    """The user's `estimator`, as a predictor of the matrices that `schema` makes.

    It takes frames of some `form`, or else arrays. The columns that are `coded` are never rescaled.
    Its probabilities are for the `codes`, in that order. If it only repeats stored answers, an
    `imitation` answers for rows that have none.
    """

    estimator: Any
    schema: Schema
    form: FrameForm | None
    coded: NDArray[np.bool_]
    response: Response = attrs.Factory(Values)
    codes: Codes | None = None
    imitation: Any = None
    held_out: Array | None = None

    @classmethod
    def of(cls, estimator: Any, schema: Schema, data: Any, names: Sequence[str] | None) -> Self:
        """It takes the columns `names` of rows like the `data`, or else arrays."""
        # A copy, so that fitting it again changes nothing here. A client or a session has none.
        estimator = copy.deepcopy(estimator) if hasattr(estimator, "get_params") else estimator
        form, coded = FrameForm.of(names, data) if names else None, np.zeros(0, bool)
        if form:
            kinds = {name: form.dtypes[key] for name, key in form.keys_of(schema).items()}
            words = [name for name, kind in kinds.items() if kind in ("category", "bool")]
            coded = np.isin(schema.origins, [*schema.levels, *words])
        return cls(estimator, schema, form, np.resize(coded, schema.width))

    def with_codes_among(self, X: Array) -> Self:
        """Columns of whole numbers are codes if the model cannot bear them a little larger."""
        if is_sparse(X) or not (whole := ~self.coded & ~(np.nan_to_num(X) % 1).any(axis=0)).any():
            return self
        ask = getattr(self, "predict_proba", self.predict)
        with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
            before, after = ask(X), ask(X * (1 + 1e-5 * whole))
            if np.abs(after - before).mean() <= 0.01 * before.std():
                return self
        are_few = np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0) > 0, axis=0) < _MOST_CODES
        return attrs.evolve(self, coded=self.coded | (whole & are_few))

    def answering(self, response: Response) -> Self:
        own, codes = getattr(self.estimator, "classes_", None), None
        if isinstance(response, Classes):
            codes = _coded(response.labels if own is None else own, response)
        return attrs.evolve(self, response=response, codes=codes)

    def answers(self, X: Any) -> NDArray[Any]:
        """In the estimator's own labels."""
        return self._answers("predict", X, np.asarray)

    def predict(self, X: Any) -> NDArray[Any]:
        return self._answers("predict", X, lambda answers: _coded(answers, self.response))

    @property
    def predict_proba(self) -> Callable[[Any], Array]:
        if self.codes is None or not hasattr(self.estimator, "predict_proba"):
            raise AttributeError("predict_proba")
        places = np.eye(self.response.size)[self.codes]

        def by_code(answers: Any) -> Array:
            if np.shape(answers)[1:] != (len(places),):
                raise InputError(f"{self.name} does not give {len(places)} probabilities a row.")
            return np.asarray(answers @ places)

        return lambda X: self._answers("predict_proba", X, by_code)

    @property
    def name(self) -> str:
        return str(getattr(self.estimator, "title", type(self.estimator).__name__))

    @property
    def explanation(self) -> str:
        return f"{self.name}, as it is."

    def _answers(self, method: str, X: Any, encoded: Callable[[Any], Any]) -> NDArray[Any]:
        if self.imitation and not hasattr(X, "iloc") and -1 in np.asarray(_originals_of(X).rows):
            return np.asarray(getattr(self.imitation, method)(X))
        rows = self.input(X)
        try:
            answers = getattr(self.estimator, method)(rows)
        except Exception as error:
            raise InputError(f"{self.name} cannot answer: {describe(error)}") from error
        return np.asarray(encoded(answers))

    def input(self, X: Any) -> Any:
        """The original rows, with the cells in which X differs from them. Gaps stay gaps."""
        if self.form is None and is_sparse(X):
            return as_input(X, sparse=True)
        if self.form and hasattr(X, "iloc"):
            return self.form.selected(X)
        originals = _originals_of(X := dense(X))
        rows, asked = np.asarray(originals.rows), np.asarray(originals.asked)
        is_found, before = rows >= 0, originals.X[rows]
        X, codes = np.array(X), asked[:, self.coded]
        is_rescaled = (codes % 1 > 0) & is_found[:, None]
        X[:, self.coded] = np.where(is_rescaled, before[:, self.coded], codes.round())
        if self.form is None and not originals.parts:
            return X
        if (whole := originals.frames.get(self.form)) is None:
            whole = originals.frames[self.form] = self._joined(originals.parts)
        if self.form is None:
            return np.where(np.isnan(whole[rows]) & is_found[:, None], np.nan, X)
        frame, keys = whole.iloc[rows].reset_index(drop=True), self.form.keys_of(self.schema)
        differs = ~np.isclose(X, before, 1e-9, 1e-12) | ~is_found[:, None]
        gaps = dict(zip(frame, frame.isna().to_numpy().T & is_found, strict=True))
        origins, changed = np.array(self.schema.origins), {}
        for name in filter(keys.__contains__, self.schema.features_where(differs)):
            cells, key = X[:, origins == name], keys[name]
            column = Column(name, cells[:, 0])
            if levels := self.schema.levels.get(name):
                words = np.array([*levels, ""], object)[np.c_[cells, is_found / 2].argmax(axis=1)]
                column = Column(name, np.full(len(X), np.nan), words)
            typed = self.form.typed(key, column)
            changed[key] = _pandas().Series(typed).mask(gaps[key]) if gaps[key].any() else typed
        parts = frame.drop(columns=list(changed)), _pandas().DataFrame(changed, frame.index)
        return _pandas().concat(parts, axis=1)[frame.columns]

    def _joined(self, parts: Sequence[tuple[View, Any]]) -> Any:
        """All as the estimator takes them."""
        if form := self.form:
            frames = [form.selected(f) if is_named_frame(f) else form.built(v) for v, f in parts]
            return _pandas().concat(frames or [form.blank], ignore_index=True)
        if self.schema.columns:
            return np.vstack([self.schema.encode(view) for view, _ in parts])
        return np.hstack([[column.numbers for column in view.features] for view, _ in parts]).T


def kind_of(estimator: Any, where: str) -> str | None:
    """Whether it predicts classes or values, if it says. What cannot predict is refused."""
    name, is_regressor = type(estimator).__name__, False
    if isinstance(estimator, type) or not hasattr(estimator, "predict"):
        raise InputError(f"{where}: expected (X, y) or a model that can predict, not a {name}.")
    if hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "fit"):
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(estimator)
        except ValueError:
            raise InputError(f"{where}: this {name} is not fitted. Fit it first.") from None
        is_regressor = estimator.__sklearn_tags__().estimator_type == "regressor"
    if hasattr(estimator, "classes_") or hasattr(estimator, "predict_proba"):
        return "classes"
    return "values" if is_regressor else None


def is_named_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 2 and column_names(data) is not None


def takes_arrays(estimator: Any) -> bool:
    """One of scikit-learn's that was trained on a frame would know its columns' names."""
    is_scikit = hasattr(estimator, "get_params") and hasattr(estimator, "n_features_in_")
    return is_scikit and not names_of(estimator)


def with_features(view: View, names: Sequence[str]) -> View:
    """With only the features of these names, if it has names."""
    wanted = set(map(_plain, names))
    kept = [c for c in view.features if _plain(c.name) in wanted or not view.table.named]
    return attrs.evolve(view, features=kept)


def _plain(name: Any) -> str:
    """LightGBM writes _ for a space."""
    return spell_name(name).replace(" ", "_")


def names_of(estimator: Any) -> list[str] | None:
    """The columns that it was trained on, if they had names. LightGBM makes some up."""
    names = [*map(str, getattr(estimator, "feature_names_in_", ()))]
    return None if names == [f"Column_{n}" for n in range(len(names))] else names


def unfit_columns(frame: Any) -> list[str]:
    """Those of a pandas frame that only the user's model can read, such as dates and free text."""
    if not hasattr(frame, "iloc"):
        return []
    others = frame.select_dtypes(exclude=["number", "bool"])
    most = min(_MOST_WORDS, len(frame) / 2)
    return [
        spell_name(key)
        for key, cells in others.items()
        if cells.dtype.kind in "mM"
        or (cells.dtype != "category" and cells.astype(str).nunique() > most)
    ]


def _pandas() -> Any:
    with optional_import("pandas", "give a frame to a model that was trained on one"):
        import pandas
    return pandas


def _coded(answers: Any, response: Response) -> NDArray[Any]:
    labels = np.asarray(answers)
    labels = np.array(labels.tolist()) if labels.dtype == object else labels
    is_column = isinstance(response, Classes) and labels.shape[1:] == (1,)
    codes, unknown = response.encode(labels[:, 0] if is_column else labels, "The model")
    if unknown:
        raise InputError(
            f"The model answers {listing(map(repr, unknown))}, but the source has no such label. "
            "Give rows of every class, labelled as the model labels them. For a column of "
            "probabilities, say whose they are, as in ill=risk."
        )
    return codes


@stored("stored-answers")
@attrs.frozen(eq=False)
class StoredAnswers:
    """Repeats `columns` of a frame: labels, values, or the probabilities of the `classes_`.

    The last class has no column if the others leave its probability. The columns may instead be
    the answers of a `network`: a model whose `predict` gives probabilities, as a booster's does.
    """

    columns: tuple[str, ...]
    classes_: NDArray[Any] | None = None
    network: Any = None

    @property
    def title(self) -> str:
        columns = f"The answers in {listing(map(repr, self.columns))}"
        return columns if self.network is None else type(self.network).__name__

    def predict(self, frame: Any) -> Any:
        if self.classes_ is None:
            return self._cells(frame)
        return self.classes_[self.predict_proba(frame).argmax(axis=1)]

    @property
    def predict_proba(self) -> Callable[[Any], Array]:
        if self.classes_ is None:
            raise AttributeError("predict_proba")
        return functools.partial(self._probabilities, len(self.classes_))

    def _probabilities(self, count: int, frame: Any) -> Array:
        given = self._cells(frame).astype(float)
        P = np.c_[given, 1 - given.sum(axis=1)][:, :count]
        is_off = (P < -0.02).any() or (abs(P.sum(axis=1) - 1) > 0.05).any()  # Files round them.
        if is_off or P.shape[1] < count:
            raise InputError("probabilities must lie from 0 to 1, and sum to 1.")
        return np.asarray(P.clip(0) / P.clip(0).sum(axis=1, keepdims=True))

    def _cells(self, frame: Any) -> NDArray[Any]:
        if self.network is not None:
            return np.asarray(self.network.predict(frame)).reshape(frame.shape[0], -1)
        if (gaps := frame.isna().any(axis=1).to_numpy()).any():
            raise InputError(f"row {gaps.argmax()} has none. Rows count from 0.")
        return np.asarray(frame)


@stored("trained")
@attrs.frozen(eq=False)
class Trained:
    """Any model as solvers get it. It sees rows after the `steps`, in the form that it takes.

    Its classes are the `codes` among `n_classes`. Where it has no probabilities, they are 0 or 1.
    """

    predictor: Any
    takes_sparse: bool
    codes: Codes | None = None
    n_classes: int = 0
    steps: tuple[Map, ...] = ()

    def after(self, step: Map) -> Self:
        return attrs.evolve(self, steps=(step, *self.steps))

    def predict(self, X: Array) -> NDArray[Any]:
        answers = self._ask("predict", X)
        if self.codes is not None:
            return np.asarray(self.codes[answers.astype(np.intp)])
        if not np.isfinite(answers).all():
            raise InputError("source: the trained model gives no finite value for some rows.")
        return answers.reshape(X.shape[0], -1)

    __call__ = predict

    @property
    def predict_proba(self) -> Callable[[Array], Array]:
        if self.codes is None:
            raise AttributeError("predict_proba")
        if not hasattr(self.predictor, "predict_proba"):
            return lambda X: one_hot(self.predict(X), self.n_classes)
        return lambda X: self._ask("predict_proba", X) @ np.eye(self.n_classes)[self.codes]

    def _ask(self, method: str, X: Array) -> NDArray[Any]:
        X = X if self.takes_sparse and is_sparse(X) else dense(X)
        with in_hand(None if is_sparse(X) else _originals_of(X)):
            return np.asarray(getattr(self.predictor, method)(Chain(self.steps)(X)))


@stored("starting-point")
@attrs.frozen(eq=False)
class StartingPoint:
    """A model to adapt, with the `summary` of the domain where it is at home.

    If that is no source, it is `unlabelled`. The model has learnt from so many `shots`.
    """

    model: Trained
    summary: SourceSummary | None
    unlabelled: bool
    shots: float
    held_out: Array | None = None
