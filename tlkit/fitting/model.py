"""A fitted model as users see it: raw rows in, their own labels out."""

import os
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, as_matrix
from tlkit.core.columns import Columns, column_names, positions, require_distinct
from tlkit.core.errors import InputError, describe
from tlkit.core.labels import Labels
from tlkit.core.predictor import predict_codes, predict_probabilities
from tlkit.core.solver import Solver
from tlkit.registry import Registry, installed
from tlkit.store.model_file import Codec, read_document, write_document
from tlkit.tables.schema import Schema


@attrs.frozen(eq=False)
class Model:
    """The result of `tlkit.fit`. Its answer for a row never depends on the rest of the batch.

    `fitted` is the solver's own model, which takes label codes and checked arrays of `n_features`
    named `columns`. A model that was fitted on files has the `schema` that made those arrays.
    """

    solver: Solver
    classes: Labels
    n_features: int
    columns: Columns = attrs.field(repr=False)
    fitted: Any = attrs.field(repr=False)
    source_schema: Schema = attrs.field(repr=False)
    schema: Schema | None = attrs.field(default=None, repr=False)

    def predict(self, X: Any) -> Labels:
        """A label for each target row."""
        return self.classes[predict_codes(self.fitted, self._rows(X), len(self.classes))]

    def predict_proba(self, X: Any) -> Array:
        """Rows × classes, with the columns in the order of `classes`."""
        probabilities = predict_probabilities(self.fitted, self._rows(X), len(self.classes))
        if probabilities is None:
            raise InputError(f"{self.solver.name} gives no probabilities.")
        return probabilities

    def transform(self, X: Any) -> Array:
        """Target rows in the space where the model classifies them."""
        if not hasattr(self.fitted, "transform"):
            raise InputError(f"{self.solver.name} learns no transformation.")
        return np.asarray(self.fitted.transform(self._rows(X)))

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
        codec = Codec(type(self.solver))
        versions = {name: metadata.version(name) for name in ("tlkit", "numpy", "scipy")}
        origin = (
            installed().origin(self.solver.name)
            if self.solver.name in installed().solvers
            else None
        )
        if origin:
            versions[origin.distribution] = origin.version
        parts = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude("solver"))
        document = {
            "versions": versions,
            "solver": self.solver.name,
            "plugin": str(origin or type(self.solver).__module__),
            "parameters": {name: codec.encode(v) for name, v in self.solver.settings().items()},
            "model": {name: codec.encode(part) for name, part in parts.items()},
        }
        write_document(Path(path), document, codec.arrays)

    def _rows(self, X: Any) -> Array:
        if self.schema is not None:
            X = self.schema.read_rows(X)
        names = column_names(X)
        if names and self.columns:
            require_distinct(names, "X")
            X = X[[X.columns[position] for position in positions(self.columns, names, "X")]]
            names = self.columns
        elif isinstance(X, np.ndarray) and X.shape == (self.n_features,):
            X = X[None]
        rows = as_matrix(X, "X", names)
        if rows.shape[1] != self.n_features:
            raise InputError(
                f"X has {rows.shape[1]} features, but the model takes target rows with "
                f"{self.n_features}."
            )
        return rows


def load(path: str | os.PathLike[str], registry: Registry | None = None) -> Model:
    """Read a saved model. Its solver must be installed, or be in `registry`."""
    document, arrays = read_document(Path(path))
    solvers, name = (registry or installed()).solvers, str(document.get("solver"))
    if name not in solvers:
        raise InputError(
            f"{path} needs the solver {name!r} from {document.get('plugin')}. Install that plugin, "
            "or load its file with --plugin."
        )
    codec = Codec(solvers[name], arrays)
    try:
        parameters, parts = (
            {key: codec.decode(node) for key, node in document[section].items()}
            for section in ("parameters", "model")
        )
        return Model(solvers[name]().configured(parameters), **parts)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is from another version of {document.get('plugin')} "
            f"({describe(error)})."
        ) from None
