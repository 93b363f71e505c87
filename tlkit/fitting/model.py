"""A fitted model as users see it: raw rows in, their own labels out."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.adapt.familiarity import Familiarity
from tlkit.core import predictor
from tlkit.core.arrays import Array, Rng, as_matrix, dense, is_sparse
from tlkit.core.columns import Columns, column_keys
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.reader import Reader
from tlkit.core.response import Classes, Labels, Response
from tlkit.core.solver import Needs, Solver
from tlkit.core.stored import FEWEST_ROWS
from tlkit.core.task import Task
from tlkit.fitting.saving import read_model, write_model
from tlkit.fitting.trained import Adopted, NamedRows, StartingPoint, Trained, is_named_frame
from tlkit.parts.heads import Sites, source_model
from tlkit.registry import Registry, installed
from tlkit.tables.frames import is_frame
from tlkit.tables.options import DEFAULT_OPTIONS, FileOptions
from tlkit.tables.reading import needs_reading, read_rows
from tlkit.tables.schema import Schema

_log = logging.getLogger(__name__)
_FEWEST_AT_HOME = 30  # Fewer rows describe a target worse than its source does.


class AsItIs(Solver):
    """The user's own model, by `tlkit.adopt`."""

    name = "adopted"
    needs = Needs(unlabelled="unused", responses=("classes", "values"), sparse=True, weights=True)

    def fit(self, task: Task, rng: Rng) -> predictor.Predictor:
        raise InputError("An adopted model is fitted by its owner.")


@attrs.frozen(eq=False)
class Model:
    """The result of `tlkit.fit`. Its answer for a row never depends on the rest of the batch.

    `fitted` is the solver's own model, which takes checked arrays of `n_features` named `columns`,
    and gives what the `response` decodes. A model that was fitted on files or frames has the
    `schema` that made those arrays. Rows are given as an array, a frame, records or a path. If it
    was fitted by a domain column, each row of a table that has the column is treated as its site's.

    scikit-learn's tools and MAPIE take it as a fitted estimator that is never fitted again.
    """

    solver: Solver
    response: Response
    n_features: int
    columns: Columns = attrs.field(repr=False)
    fitted: Any = attrs.field(repr=False)
    source_schema: Schema = attrs.field(repr=False)
    schema: Schema | None = attrs.field(default=None, repr=False)
    familiarity: Familiarity | None = attrs.field(default=None, repr=False)
    had_shots: bool = attrs.field(default=False, repr=False)
    few_rows: tuple[str, ...] = attrs.field(default=(), repr=False)
    sites: Sites | None = attrs.field(default=None, repr=False)
    takes_originals: bool = attrs.field(default=False, repr=False)  # It holds the user's own model.
    starts: tuple[StartingPoint, ...] = attrs.field(default=(), repr=False)
    n_shots: float = attrs.field(default=np.inf, repr=False)  # Infinite if nothing can replace it.
    readers: tuple[type[Reader], ...] = attrs.field(default=(), repr=False)

    @classmethod
    def of(
        cls,
        solver: Solver,
        fitted: Any,
        task: Task,
        source_schema: Schema | None = None,
        schema: Schema | None = None,
        earlier: "Model | None" = None,
    ) -> Self:
        """Around what a solver has fitted to a task, perhaps starting from an `earlier` model."""
        task, source = solver.needs.relevant(task), task.source
        n_shots = len(task.shots or ())
        is_update = not (task.pairs or task.feature_mismatch() or len(task.new_classes))
        starts = earlier.starts_for(n_shots) if earlier and solver.needs.trained else ()
        holds_own = isinstance(fitted, Adopted) or bool(earlier and earlier.takes_originals)
        return cls(
            solver,
            task.response,
            task.target.X.shape[1],
            task.target.columns or (source.columns if solver.needs.same_features else None),
            fitted,
            source_schema or Schema.of_numbers(source.columns, source.X.shape[1]),
            schema,
            Familiarity.of(task, earlier.familiarity if earlier else None),
            had_shots=task.shots is not None,
            few_rows=(*(earlier.few_rows if earlier else ()), *_few_rows(task, solver)),
            takes_originals=holds_own,
            starts=starts if is_update else (),
            n_shots=n_shots if is_update and starts else np.inf,
        )

    def starts_for(self, n_shots: int) -> tuple[StartingPoint, ...]:
        """The models that an update with so many shots keeps. It adapts the last of them.

        An update replaces earlier ones that had at most twice its shots. So errors cannot pile up,
        and however many updates there are, only a few models are ever held.
        """
        known, needs = self.familiarity, self.solver.needs
        home, latest = (known.source, known.target) if known else (None, None)
        is_adapted = needs.unlabelled != "unused" or self.had_shots or self.starts
        moved = bool(is_adapted and latest and (home is None or latest.n_rows >= _FEWEST_AT_HOME))
        size, held_out = self.response.size, getattr(self.fitted, "held_out", None)
        codes = np.arange(size) if isinstance(self.response, Classes) else None
        model = Trained(self.fitted, needs.sparse, codes, size)
        own = StartingPoint(model, latest if moved else home, moved, self.n_shots, held_out)
        return tuple(start for start in (*self.starts, own) if start.shots > 2 * n_shots)

    def among(self, registry: Registry) -> Self:
        """A copy that reads files by this registry's readers."""
        return attrs.evolve(self, readers=tuple(registry.readers.values()))

    @property
    def classes(self) -> Labels:
        """The labels, sorted."""
        if not isinstance(self.response, Classes):
            raise AttributeError("This model predicts values, so it has no classes.")
        return self.response.labels

    def predict(self, X: Any) -> Labels:
        """A label or value for each target row; rows × outputs if there are several."""
        return self.response.decode(self._ask(predictor.predict_answers, X, self.response))

    def predict_proba(self, X: Any) -> Array:
        """Rows × classes, with the columns in the order of `classes`."""
        self._require("predict_proba", "gives no probabilities", "classes")
        return self._ask(predictor.predict_probabilities, X, self.response.size)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Array, Array]:
        """The low and the high ends of intervals that should hold this share of the true values."""
        self._require("predict_interval", "gives no intervals", "values")
        if not 0 < level < 1:
            raise InputError(f"The level must lie between 0 and 1, as 0.9 does, not be {level}.")
        ends = self._ask(predictor.predict_bounds, X, self.response.size, level)
        return self.response.decode(ends[:, :, 0]), self.response.decode(ends[:, :, 1])

    def unfamiliar(self, X: Any) -> NDArray[np.bool_]:
        """A mask of the target rows that are like nothing that the model has seen."""
        rows = attrs.evolve(self._rows(X), sites=None)
        masks = [self.familiarity.unfamiliar(rows.X)] if self.familiarity else []
        if hasattr(self.fitted, "unfamiliar"):
            masks.append(self._ask(predictor.predict_unfamiliar, rows))
        if not masks:
            raise InputError(
                "This model keeps no summary of the rows that it was fitted on, so it cannot tell "
                "unfamiliar ones. Models of tlkit 0.1.0 have none: fit it again."
            )
        return np.asarray(np.any(masks if rows.empty is None else [*masks, rows.empty], axis=0))

    def transform(self, X: Any, domain: str | None = None) -> Array:
        """Rows of the `"target"`, the `"source"` or a named source, in the model's one space.

        By default they are of their own site, if they have the domain column, or else the target's.
        """
        names = getattr(self.fitted, "source_maps", None) or getattr(self.sites, "sources", ())
        if domain not in (None, "source", "target", *names):
            raise unknown("domain", str(domain), ("source", "target", *names))
        self._require("transform", "learns no transformation")
        rows = self._rows(X, domain or "target")
        if domain or rows.sites is None or self.sites is None:
            found = self._transformed(domain, rows.X)
        elif strangers := self.sites.strangers(rows.sites):
            remedy = "Fit it with those rows too, or say whose they are with --domain"
            raise InputError(f"{strangers} {remedy} (domain= in Python).")
        else:
            found = self.sites.by_site(self._transformed, rows.X, rows.sites)
        schema = self.source_schema
        if self.keeps_columns and schema.levels and schema.columns == self.input_schema.columns:
            found = np.where(np.isin(schema.origins, list(schema.levels)), rows.X, found)
        return found

    @property
    def keeps_columns(self) -> bool:
        """Whether `transform` gives the source's own columns, in their units."""
        return any(getattr(self.fitted, key, None) for key in ("maps_to_source", "source_maps"))

    def batches(
        self, X: Any, options: FileOptions, domain: str = "target", identifier: str | None = None
    ) -> Iterator[tuple[NamedRows, list[str] | None]]:
        """A file's rows as the other methods take them, in bounded memory, with a column of ids."""
        role = "target" if domain == "target" else "source"
        schema, classes = self._schema_of(domain), getattr(self, "classes", None)
        options = options.read_by(self.readers)
        site = self.sites.column if self.sites else None
        data = [X] if self.takes_originals else None
        for batch in read_rows(X, schema, options, role, classes, identifier, site):
            matrix = as_matrix(batch.X, "X", schema.columns, lent=True)
            rows = NamedRows.of(matrix, schema, [batch.view], data)
            yield attrs.evolve(rows, sites=batch.sites, empty=batch.unmeasured), batch.ids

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

    @functools.cached_property
    def input_schema(self) -> Schema:
        """How the rows of a file become this model's input."""
        return self.schema or Schema.of_numbers(self.columns, self.n_features)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write arrays and JSON, atomically, for `tlkit.load`. It warns if they hold rows."""
        parts = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude("solver", "readers"))
        write_model(Path(path), self.solver, parts)

    # What scikit-learn and MAPIE ask of a fitted estimator.

    classes_ = classes
    n_features_in_ = property(lambda self: len(self.input_schema.features) or self.n_features)

    def fit(self, *_: Any, **__: Any) -> Self:
        """Does nothing, as for scikit-learn's `FrozenEstimator`."""
        return self

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.dummy import DummyClassifier, DummyRegressor

        like = DummyClassifier() if hasattr(self, "classes") else DummyRegressor()
        return like.__sklearn_tags__()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """None can be set."""
        return {}

    def _require(self, method: str, lack: str, kind: str | None = None) -> None:
        if kind not in (None, self.response.kind):
            raise InputError(f"This model predicts {self.response.kind}, so it {lack}.")
        if not hasattr(self.fitted, method):
            raise InputError(f"{self.solver.name} {lack}.")

    def _ask(self, question: Callable[..., Any], X: Any, *details: Any) -> NDArray[Any]:
        if isinstance(own := self.fitted, Adopted) and own.form and is_named_frame(X):
            return np.asarray(question(own, X, *details))  # It needs no reading at all.

        def answers(site: str | None, X: Array) -> NDArray[Any]:
            fitted = source_model(self.fitted, site) or sites.unadapted if site else self.fitted
            return self.solver.needs.apply(lambda rows: question(fitted, rows, *details), X)

        if (rows := self._rows(X)).sites is None or self.sites is None:
            return np.asarray(rows.ask(functools.partial(answers, None)))
        if strangers := (sites := self.sites).strangers(rows.sites):
            _log.warning("%s Those rows are taken for the target's.", strangers)
        return sites.by_site(answers, rows.X, rows.sites)

    def _transformed(self, domain: str | None, X: Array) -> Array:
        maps = getattr(self.fitted, "source_maps", None) or {}
        if domain in (None, "target"):
            return self.solver.needs.apply(self.fitted.transform, X)
        if domain in maps:
            return self.solver.needs.apply(maps[domain], X)
        if getattr(self.fitted, "maps_to_source", False):
            return np.array(dense(X))
        if maps and not hasattr(self.fitted, "transform_source"):
            raise InputError(f"Each source has its own transformation. Name one: {listing(maps)}.")
        self._require("transform_source", "keeps no transformation of source rows")
        return self.solver.needs.apply(self.fitted.transform_source, X)

    def _schema_of(self, domain: str) -> Schema:
        return self.input_schema if domain == "target" else self.source_schema

    def _rows(self, X: Any, domain: str = "target") -> NamedRows:
        if isinstance(X, NamedRows):
            return X
        if hasattr(X, "iloc") and X.ndim == 1:  # A row of a frame, whose index has the names.
            X = X.to_frame().T.infer_objects()
        if (plain := self._plain(X, self._schema_of(domain))) is not None:
            return NamedRows(plain, self.columns)
        if needs_reading(X) or (self.schema and not (is_sparse(X) and self.schema.indices is None)):
            return NamedRows.joined([rows for rows, _ in self.batches(X, DEFAULT_OPTIONS, domain)])
        width = self.n_features if domain == "target" else self.source_schema.width
        rows = as_matrix(X[None] if isinstance(X, np.ndarray) and X.shape == (width,) else X, "X")
        if rows.shape[1] != width:
            raise InputError(
                f"X has {rows.shape[1]} features, but the model takes {domain} rows with {width}."
            )
        return NamedRows(rows, self.columns)

    def _plain(self, X: Any, schema: Schema) -> Array | None:
        """The matrix, if the features are there as finite numbers, and so need no reading."""
        names, cells = list(schema.columns or ()), X
        if not schema.takes_plain_numbers or np.ma.is_masked(X):
            return None
        with contextlib.suppress(Exception):  # Reading fills the gap, or names the fault.
            if not isinstance(X, np.ndarray):
                if self.sites or self.takes_originals:  # Its other columns count too.
                    return None
                if isinstance(X, dict) and names:
                    cells = [[X[name] for name in names]]
                elif is_frame(X):
                    cells = X if column_keys(X) == names else X[names]
                elif not isinstance(X, list):
                    return None
            cells = np.atleast_2d(cells)
            if cells.dtype.kind in "fiu" and cells.shape[1:] == (schema.width,):
                return as_matrix(cells, "X", lent=True)
        return None


def _few_rows(task: Task, solver: Solver) -> Iterator[str]:
    """The groups of a task's rows that are too small to hide in any statistic of theirs."""
    counts = {"unlabelled rows": [len(task.target) * (solver.needs.unlabelled != "unused")]}
    counts["pairs"] = [len(task.pairs or ())]
    for name, rows in ("source rows", not task.pretrained and task.source), ("shots", task.shots):
        if rows and isinstance(task.response, Classes):
            counts[f"{name} of a class"] = np.bincount(rows.y).tolist()
        elif rows:
            counts[name] = [len(rows)]
    for name, sizes in counts.items():
        if (fewest := min(filter(None, sizes), default=FEWEST_ROWS)) < FEWEST_ROWS:
            yield f"statistics of as few {name} as {fewest}"


def load(path: str | os.PathLike[str], registry: Registry | None = None) -> Model:
    """Read a saved model. Its solver must be installed, or be in `registry`."""
    registry = registry or installed()
    (with_adopted := registry.with_files([])).add(AsItIs, replace=True)
    return read_model(Path(path), with_adopted, Model).among(registry)
