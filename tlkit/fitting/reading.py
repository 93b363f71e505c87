"""The rows of one fit, from files and frames, by the steps that a comparison takes."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, dense, stacked
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError
from tlkit.core.labels import Labels
from tlkit.core.response import Classes, Response
from tlkit.core.task import Pretrained
from tlkit.fitting.task import NamedRows
from tlkit.tables.domains import domain_of, labels_of, report
from tlkit.tables.features import schemas_for
from tlkit.tables.labels import names_in
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import Reader, several
from tlkit.tables.schema import Schema
from tlkit.tables.sheet import Sheet
from tlkit.tables.tasks import split_task

ROLES = "source", "shots", "target", "pairs"


@attrs.define
class Reading:
    """Call `read`, then `encode`, and then take the parts. `old` is the schema of a model."""

    options: FileOptions
    old: Schema | None
    sheets: dict[str, list[Sheet]] = attrs.Factory(lambda: {role: [] for role in ROLES})
    _pool: dict[str, Sheet] = attrs.Factory(dict)
    _on_source: list[Sheet] = attrs.Factory(list)
    _schemas: dict[Sheet, Schema] = attrs.Factory(dict)
    _matrices: dict[Sheet, Array] = attrs.Factory(dict)

    def read(self, source: Any, target: Any, shots: Any, pairs: Any, task: str | None) -> None:
        old, sheets = self.old, self.sheets
        has_columns = old is not None and not old.matrix
        like = old.spelled_out().layout if old and old.indices is None else None
        reader = Reader(self.options, like, False if has_columns else None)
        if not isinstance(source, Pretrained):
            self._pool = reader.sources(source)
        sheets["source"] = list(self._pool.values())
        if task is not None:
            if len(self._pool) < 2 or target is not None:
                raise InputError(
                    "--task chooses among the domains of --source: the files of a folder, or the "
                    "values of a --domain column. It takes no --target."
                )
            sources, name = split_task(task, self._pool)
            sheets["source"], sheets["target"] = (
                [self._pool[n] for n in sources],
                [self._pool[name]],
            )
        if pairs is not None:
            self._on_source = [
                attrs.evolve(reader).sheet(pairs[0], "pairs on the source", "source")
            ]
        for name, part in ({} if shots is None else several(shots, "shots")).items():
            sheets["shots"].append(reader.sheet(part, name, labelled=True))
        if pairs is not None:
            sheets["pairs"] = [reader.sheet(pairs[1], "pairs on the target")]
        if target is not None:
            sheets["target"] = [reader.sheet(target, "target")]
        if not any(sheets.values()):
            raise InputError("Recalibrating a model needs --shots or --target.")

    def encode(self, given: Schema | None, lenient: bool) -> tuple[Schema, Schema]:
        """The source's schema and the target's, unless that is `given`, each with its fills."""
        ours = self.sheets["source"]
        theirs = [sheet for role in ROLES[1:] for sheet in self.sheets[role]]
        later = [sheet for sheet in theirs if sheet not in self._pool.values()]
        old = self.old.spelled_out() if self.old and (ours or theirs)[0].features else self.old
        own, schema = schemas_for(self._pool, later, self.options, old, lenient)
        of = {self._pool[name]: found for name, found in own.items()}
        source = self._filled(
            ours + self._on_source, old or of[ours[0]], old, keep=bool(old and not ours)
        )
        if given or not theirs:
            return source, self._filled(theirs, given or source, source, keep=True)
        return source, self._filled(theirs, schema if later else of[theirs[0]], source, keep=False)

    def _filled(
        self, sheets: Sequence[Sheet], schema: Schema, other: Schema | None, keep: bool
    ) -> Schema:
        matrices = [schema.encode(sheet) for sheet in sheets]
        if matrices and not (keep and schema.fills is not None):
            schema = schema.filled_from(stacked(matrices) if matrices[1:] else matrices[0], other)
        for sheet, X in zip(sheets, matrices, strict=True):
            self._schemas[sheet], self._matrices[sheet] = schema, schema.filled(X, sheet)
        return schema

    def labelled(
        self, known: Response | None, kind: str | None
    ) -> tuple[Domain | None, Domain | None]:
        """The source and the shots. A model's `known` response says what type the labels are."""
        sheets = [*self.sheets["source"], *self.sheets["shots"]]
        classes = known.labels if isinstance(known, Classes) else None
        labels = (
            labels_of(sheets, self.options, known.kind if known else kind, classes)
            if sheets
            else {}
        )
        domains = {}
        for sheet in sheets:
            if sheet not in labels and (
                sheet in self.sheets["source"] or len(self.sheets["shots"]) == 1
            ):
                raise InputError(f"{sheet.table.where} has no labels. Fill some in.")
            report(sheet, self._schemas[sheet], labels.get(sheet), "are not used")
            if sheet in labels:
                domains[sheet] = domain_of(
                    sheet, self._schemas[sheet], self._matrices[sheet], labels[sheet]
                )
        sources = {
            name: domains[s]
            for s in self.sheets["source"]
            for name in self._pool
            if self._pool[name] is s
        }
        shots = {s.table.where: domains[s] for s in self.sheets["shots"] if s in domains}
        return (
            Domain.pooled(sources) if sources else None,
            Domain.pooled(shots) if shots else None,
        )

    def target(self) -> NamedRows | None:
        for sheet in self.sheets["target"]:
            unread = "its labels are not used; only --shots gives target labels"
            report(sheet, self._schemas[sheet], None, unread)
            return self._rows(sheet)
        return None

    def pairs(self) -> tuple[NamedRows, NamedRows] | None:
        """As they were given, or by their ids. Several measurements of a sample are averaged."""
        if self._on_source:
            return self._rows(self._on_source[0]), self._rows(self.sheets["pairs"][0])
        if not (name := self.options.pair_by):
            return None
        sides = self.sheets["source"], [*self.sheets["shots"], *self.sheets["target"]]
        ours, theirs = ([sheet for sheet in side if "pair_by" in sheet.keys] for side in sides)
        ids = [
            np.concatenate([[], *(names_in(s.keys["pair_by"]) for s in side)])
            for side in (ours, theirs)
        ]
        if not len(shared := np.setdiff1d(np.intersect1d(ids[0], ids[1]), [""])):
            raise InputError(
                f"No value of the column {name!r} is in both the source and the target."
            )
        return self._means(ours, ids[0], shared), self._means(theirs, ids[1], shared)

    def _rows(self, sheet: Sheet) -> NamedRows:
        return NamedRows(self._matrices[sheet], self._schemas[sheet].columns)

    def _means(self, sheets: Sequence[Sheet], ids: Labels, shared: Labels) -> NamedRows:
        paired = np.isin(ids, shared)
        X = dense(stacked([self._matrices[sheet] for sheet in sheets])[paired])
        sums, codes = np.zeros((len(shared), X.shape[1])), shared.searchsorted(ids[paired])
        np.add.at(sums, codes, X)
        return NamedRows(sums / np.bincount(codes)[:, None], self._schemas[sheets[0]].columns)
