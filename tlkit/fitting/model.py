"""A fitted model as users see it: raw rows in, their own labels out."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, as_matrix, dense
from tlkit.core.columns import Columns, column_names, positions, require_distinct
from tlkit.core.errors import InputError, unknown
from tlkit.core.labels import Labels
from tlkit.core.predictor import (
    predict_answers,
    predict_bounds,
    predict_probabilities,
    predict_unfamiliar,
)
from tlkit.core.response import Classes, Response
from tlkit.core.solver import Solver
from tlkit.fitting.saving import read_model, write_model
from tlkit.registry import Registry, installed
from tlkit.tables.schema import Schema


@attrs.frozen(eq=False)
class Model:
    """The result of `tlkit.fit`. Its answer for a row never depends on the rest of the batch.

    `fitted` is the solver's own model, which takes checked arrays of `n_features` named `columns`,
    and gives what the `response` decodes. A model that was fitted on files has the `schema` that
    made those arrays.
    """

    solver: Solver
    response: Response
    n_features: int
    columns: Columns = attrs.field(repr=False)
    fitted: Any = attrs.field(repr=False)
    source_schema: Schema = attrs.field(repr=False)
    schema: Schema | None = attrs.field(default=None, repr=False)

    @property
    def classes(self) -> Labels:
        """The labels, sorted."""
        if not isinstance(self.response, Classes):
            raise AttributeError("This model predicts values, so it has no classes.")
        return self.response.labels

    def predict(self, X: Any) -> Labels:
        """A label or value for each target row; rows × outputs if there are several."""
        return self.response.decode(self._ask(predict_answers, X, self.response))

    def predict_proba(self, X: Any) -> Array:
        """Rows × classes, with the columns in the order of `classes`."""
        self._require("predict_proba", "gives no probabilities", "classes")
        return self._ask(predict_probabilities, X, self.response.size)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Array, Array]:
        """The low and the high ends of intervals that should hold this share of the true values."""
        self._require("predict_interval", "gives no intervals", "values")
        if not 0 < level < 1:
            raise InputError(f"The level must lie between 0 and 1, as 0.9 does, not be {level}.")
        ends = self._ask(predict_bounds, X, self.response.size, level)
        return self.response.decode(ends[:, :, 0]), self.response.decode(ends[:, :, 1])

    def unfamiliar(self, X: Any) -> NDArray[np.bool_]:
        """A mask of the target rows that are like nothing that the model has seen."""
        self._require("unfamiliar", "cannot tell unfamiliar rows")
        return self._ask(predict_unfamiliar, X)

    def transform(self, X: Any, domain: Literal["source", "target"] = "target") -> Array:
        """Rows of either domain, in the one space where the model predicts from them."""
        if domain not in ("source", "target"):
            raise unknown("domain", str(domain), ("source", "target"))
        self._require("transform", "learns no transformation")
        if domain == "target":
            return self.solver.needs.apply(self.fitted.transform, self._rows(X))
        rows = self._rows(X, "source")
        if getattr(self.fitted, "maps_to_source", False):
            return np.array(dense(rows))
        self._require("transform_source", "keeps no transformation of source rows")
        return self.solver.needs.apply(self.fitted.transform_source, rows)

    @property
    def importance_weights(self) -> Array | None:
        """The weight that each source row was given, if the method weighs them."""
        return getattr(self.fitted, "importance_weights", None)

    @property
    def trace(self) -> Mapping[str, Array]:
        """Named series with a value for each iteration. Empty if the solver keeps none."""
        return getattr(self.fitted, "trace", {})

    @property
    def explanation(self) -> str:
        """What the method chose and why, if it says."""
        return str(getattr(self.fitted, "explanation", ""))

    @property
    def input_schema(self) -> Schema:
        """How the rows of a file become this model's input."""
        return self.schema or Schema.of_numbers(self.columns, self.n_features)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write arrays and JSON, atomically. `tlkit.load` reads them."""
        parts = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude("solver"))
        write_model(Path(path), self.solver, parts)

    def _require(self, method: str, lack: str, kind: str | None = None) -> None:
        if kind not in (None, self.response.kind):
            raise InputError(f"This model predicts {self.response.kind}, so it {lack}.")
        if not hasattr(self.fitted, method):
            raise InputError(f"{self.solver.name} {lack}.")

    def _ask(self, question: Callable[..., Any], X: Any, *details: Any) -> NDArray[Any]:
        return self.solver.needs.apply(lambda r: question(self.fitted, r, *details), self._rows(X))

    def _rows(self, X: Any, domain: str = "target") -> Array:
        columns, width = self.columns, self.n_features
        if domain == "source":
            columns = self.source_schema.columns
            width = sum(len(feature.outputs) for feature in self.source_schema.features)
        if self.schema is not None:
            X = (self.schema if domain == "target" else self.source_schema).read_rows(X)
        names = column_names(X)
        if names and columns:
            require_distinct(names, "X")
            X = X[[X.columns[position] for position in positions(columns, names, "X")]]
            names = columns
        elif isinstance(X, np.ndarray) and X.shape == (width,):
            X = X[None]
        rows = as_matrix(X, "X", names)
        if rows.shape[1] != width:
            raise InputError(
                f"X has {rows.shape[1]} features, but the model takes {domain} rows with {width}."
            )
        return rows


def load(path: str | os.PathLike[str], registry: Registry | None = None) -> Model:
    """Read a saved model. Its solver must be installed, or be in `registry`."""
    return read_model(Path(path), registry or installed(), Model)
