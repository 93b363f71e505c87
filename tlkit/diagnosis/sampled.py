"""The user's data, with samples that bound the work on a large table."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.adapt.familiarity import SourceSummary
from tlkit.adapt.sparse import reduced
from tlkit.core.arrays import Array, Codes, Rng, dense, is_sparse, rng_for, row_hashes
from tlkit.core.errors import InputError, unknown
from tlkit.core.task import Labelled, Task
from tlkit.fitting.adopt import adopt
from tlkit.fitting.inputs import Inputs, read_inputs
from tlkit.fitting.model import Model, load
from tlkit.fitting.trained import names_of
from tlkit.numerics import ranks_in_class, sample_by_class
from tlkit.parts import Chain
from tlkit.registry import Registry
from tlkit.tables.locations import is_path
from tlkit.tables.options import file_options

_KEYWORDS = {"response", "label", "group", "ignore", "domain", "task", "weights", "files"}
_KEYWORDS |= {"shares", "predictions"}
_SIDES = "source", "target", "shots"
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 2000, 10_000, 2**22  # Of each domain's sample.
_SPARSE_AXES, _ROWS_FOR_AXES = 48, 2000
_MOST_PARTS, _FEWEST_ALIKE = 200, 30


@attrs.frozen(eq=False, slots=False)
class SampledTask:
    """The `inputs`, of which these `rows` of the source, the target and the shots are looked at.

    A part of the target is not compared in the column that it was chosen `by`. All parts share the
    `twins`, and the positions of the `features` that each of the user's columns became.
    """

    inputs: Inputs
    seed: int
    rows: Mapping[str, Codes]
    twins: Codes  # For each row of the whole target, the shot that is that row, or −1.
    features: Mapping[str, list[int]]
    by: str | None = None

    @classmethod
    def read(
        cls,
        source: Any,
        target: Any,
        shots: Any,
        model: Any,
        seed: int,
        registry: Registry,
        aside: str | None = None,
        **keywords: Any,
    ) -> Self:
        """As `fit` reads them, or as a model does. The column `aside` becomes no new feature."""
        if strange := sorted(keywords.keys() - _KEYWORDS):
            raise unknown("keyword", strange[0], _KEYWORDS)
        shares, predictions = keywords.pop("shares", None), keywords.pop("predictions", None)
        keywords = {key: value for key, value in keywords.items() if value is not None}
        model = load(model, registry) if is_path(model) else model
        if sum(map(bool, [model is not None, predictions, hasattr(source, "predict")])) > 1:
            raise InputError("Give one model: as the source, as the model, or by its predictions.")
        if model is not None and not hasattr(model, "predict"):
            raise InputError(f"model: expected a fitted model, not {type(model).__name__}.")
        source, model = (model, None) if source is None else (source, model)
        if source is None:
            raise InputError("Give the source: labelled rows, or a model that was fitted on them.")
        if model is not None or predictions:
            model = adopt(predictions or model, source, registry=registry, **keywords)
            keywords.setdefault("response", model.response.kind)
        taker = model or source
        taken = taker.input_schema.features if isinstance(taker, Model) else names_of(taker)
        if aside and aside not in (taken or ()):
            options = file_options(keywords.get("files"), ignore=keywords.pop("ignore", None))
            keywords["files"] = attrs.evolve(options, ignore=(*options.ignore, aside))
        keywords |= {"shares": shares, "like": model, "lenient": True, "registry": registry}
        inputs = read_inputs(source, target, shots, **keywords)
        task = _with_true_source(inputs.task, inputs.model) if inputs.model else inputs.task
        if not len(task.target):
            raise InputError("There are no target rows to look at. Give them as the target.")
        if mismatch := task.feature_mismatch():
            raise InputError(f"Both domains must have the same features, but {mismatch}.")
        rows = {side: np.arange(len(getattr(task, side) or ())) for side in _SIDES}
        features: dict[str, list[int]] = {}
        for at, name in enumerate(inputs.schema.origins):
            features.setdefault(name, []).append(at)
        inputs = attrs.evolve(inputs, task=task, model=model or inputs.model)
        return cls(inputs, seed, rows, _twins(task), features)

    @property
    def task(self) -> Task:
        """With all the rows."""
        return self.inputs.task

    @property
    def has_stand_ins(self) -> bool:
        """Whether the source's rows, if there are any, were drawn from a model's summary."""
        return self.task.pretrained is not None

    @property
    def summary(self) -> SourceSummary | None:
        """What the stand-in rows were drawn from."""
        known = self.inputs.model.familiarity if self.has_stand_ins and self.inputs.model else None
        return known.source if known and len(self.task.source) else None

    def rng(self, purpose: str) -> Rng:
        return rng_for(self.seed, purpose)

    @cached_property
    def sampled(self) -> dict[str, Codes]:
        """The positions of the source's and the target's rows in the `sample`."""
        X, ours, theirs = self.task.target.X, self.rows["source"], self.rows["target"]
        width = X.size // X.shape[0] + 1  # Of a sparse table, only what is not zero counts.
        most = int(np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))
        if len(ours) > most:
            ours = ours[sample_by_class(strata(self.task.source.y[ours]), most, self.rng("source"))]
        return {"source": ours, "target": some_of(theirs, most, self.rng("target"))}

    @cached_property
    def sample(self) -> Task:
        """Without the shots and the known shares."""
        source, target = (getattr(self.task, side).take(at) for side, at in self.sampled.items())
        return attrs.evolve(self.task, source=source, target=target, shots=None, shares=None)

    @cached_property
    def distinct(self) -> tuple[Labelled, Labelled]:
        """The sample's source and target, with their groups, and with repeated rows only once."""
        X, groups = self.sample.target.X, self.inputs.target_groups
        groups = None if groups is None else groups[self.sampled["target"]]
        target = Labelled(X, np.zeros(X.shape[0], np.intp), groups)
        return self.sample.source.distinct(), target.distinct()

    @cached_property
    def densify(self) -> Callable[[Array], Array]:
        """Makes rows dense: sparse ones by reducing them to a few axes."""
        both = [rows.X[:_ROWS_FOR_AXES] for rows in (self.sample.source, self.sample.target)]
        if not any(map(is_sparse, both)):
            return dense
        ours, theirs = both if both[0].shape[0] else both[1:] * 2
        return Chain(reduced(ours, theirs, _SPARSE_AXES, self.rng("axes")).steps)

    def parts(self, by: Any) -> dict[str, "SampledTask"]:
        """For each value of a column, or of a list with one for each target row.

        A subgroup that the source has as well is compared with the source's own.
        """
        column = by if isinstance(by, str) else None
        values = self._cells(column, "target") if column else np.asarray(by).astype(str)
        if values is None or values.shape != (len(self.task.target),):
            raise InputError("by: expected a column of the target, or a value for each row of it.")
        names = list(dict.fromkeys(values.tolist()))
        if len(names) > _MOST_PARTS:
            raise InputError(f"by: {len(names):,} values are too many. The limit is {_MOST_PARTS}.")
        if all(re.match(r"\d{4}\b|\d+$", name) for name in names):  # Numbers, or dates by ISO 8601.
            names.sort(key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
        of_source, of_shots = (self._cells(column, side) for side in ("source", "shots"))
        features = self.features.get(column or "")

        def part(name: str) -> "SampledTask":
            target = np.flatnonzero(values == name)
            twins, source = self.twins[target], np.flatnonzero(of_source == name)
            shots = twins[twins >= 0] if of_shots is None else np.flatnonzero(of_shots == name)
            if of_source is None and features:
                own = self.task.target.X[target[0], features]
                source = np.flatnonzero((self.task.source.X[:, features] == own).all(axis=1))
            source = source if len(source) >= _FEWEST_ALIKE else self.rows["source"]
            rows = {"source": source, "target": target, "shots": shots}
            return attrs.evolve(self, rows=rows, by=column or "")

        return {name or "(empty)": part(name) for name in names}

    def sampled_in_files(self, side: str) -> list[NDArray[np.bool_]]:
        """For each file of the source or the target, a mask of its rows in the `sample`."""
        used = self._used(side)
        chosen = np.zeros(sum(map(len, used)), bool)
        chosen[np.flatnonzero(np.concatenate(used))[self.sampled[side]]] = True
        return np.split(chosen, np.cumsum([*map(len, used)])[:-1])

    def _used(self, side: str) -> list[NDArray[np.bool_]]:
        """The same for the task, which leaves out source rows and shots that have no label."""
        return [view.labelled | (side == "target") for view in self.inputs.views[side]]

    def _cells(self, column: str | None, side: str) -> Any:
        """As texts, or None unless all files of the side have the column."""
        found = [view.table.find(column) for view in self.inputs.views[side]] if column else []
        cells = [one.cells() for one in found if one is not None]
        is_in_all = len(cells) == len(found) > 0
        return np.concatenate(cells)[np.concatenate(self._used(side))] if is_in_all else None


def is_adapted(model: Model) -> bool:
    """Whether it has left its source for some target."""
    return bool(model.starts) or model.starts_for(0)[-1].unlabelled


def _with_true_source(task: Task, model: Model) -> Task:
    """An adapted model's stand-in rows are of its last target, but only its source had labels."""
    if not is_adapted(model):
        return task
    rows = task.source.take(np.empty(0, np.intp))
    if model.familiarity and (summary := model.familiarity.source):
        drawn = summary.draw(min(summary.n_rows, _FEWEST_ROWS), rng_for(0, "stand-ins"))
        y = task.response.encode(model.response.decode(drawn.y), "source")[0]
        rows = Labelled(drawn.X, y, columns=rows.columns)
    return attrs.evolve(task, source=rows)


def strata(y: Array | Codes) -> Codes:
    """The rows' classes or the terciles of their first value, coded without gaps."""
    if y.ndim == 2:
        y = np.quantile(y[:, 0], [1 / 3, 2 / 3]).searchsorted(y[:, 0])
    return np.unique(y, return_inverse=True)[1]


def some_of(rows: Codes, most: int, rng: Rng) -> Codes:
    """All of the positions, or `most` of them, in their order."""
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _twins(task: Task) -> Codes:
    """Rows are equal even if a spreadsheet has rounded their last digits. A shot counts once."""
    twins = np.full(len(task.target), -1)
    if task.shots:
        finite = (X if is_sparse(X) else X.clip(-3e38, 3e38) for X in (task.shots.X, task.target.X))
        keys = np.concatenate([row_hashes(X.astype(np.float32).astype(float)) for X in finite])
        kinds = np.split(np.unique(keys, return_inverse=True)[1], [len(task.shots)])
        # The k-th target row of a kind is the k-th shot of that kind.
        ours, theirs = (k * len(keys) + ranks_in_class(k, np.zeros(len(k))) for k in kinds)
        _, which, where = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
        twins[where] = which
    return twins
