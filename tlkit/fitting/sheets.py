"""The rows of one fit, from files and frames, by the steps that a comparison takes."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.arrays import Array, dense
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.labels import Labels
from tlkit.fitting.task import NamedRows, joined
from tlkit.tables.cells import names_in
from tlkit.tables.domains import domain_of, labels_of, report
from tlkit.tables.features import schemas_for
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import Reader, named_parts
from tlkit.tables.roles import Sheet
from tlkit.tables.schema import Schema
from tlkit.tables.tasks import split_task

_log = logging.getLogger(__name__)


@attrs.frozen
class Sheets:
    """All that was read. The `pool` is what came as a source, before a task chose from it."""

    pool: Mapping[str, Sheet] = attrs.Factory(dict)
    sources: Mapping[str, Sheet] = attrs.Factory(dict)
    shots: Sequence[Sheet] = ()
    target: Sequence[Sheet] = ()
    pairs: Sequence[Sheet] = ()

    @classmethod
    def read(
        cls, reader: Reader, source: Any, target: Any, shots: Any, pairs: Any, task: str | None
    ) -> Self:
        sources = pool = {} if source is None else reader.sources(source)
        targets = []
        if task is not None:
            if len(pool) < 2 or target is not None:
                raise InputError(
                    "--task chooses among the domains of --source: the files of a folder, or the "
                    "values of a --domain column. It takes no --target."
                )
            names, name = split_task(task, pool)
            sources, targets = {n: pool[n] for n in names}, [pool[name]]
        paired = [attrs.evolve(reader).sheet(pairs[0], "pairs", "source")] if pairs else []
        parts = {} if shots is None else named_parts(shots, "shots")
        labelled = [reader.sheet(part, name, labelled=True) for name, part in parts.items()]
        paired += [reader.sheet(pairs[1], "pairs")] if pairs else []
        targets += [] if target is None else [reader.sheet(target, "target")]
        if not (pool or labelled or targets or paired):
            raise InputError("Recalibrating a model needs --shots or --target.")
        return cls(pool, sources, labelled, targets, paired)

    def encoded(
        self, options: FileOptions, old: Schema | None, given: Schema | None, lenient: bool
    ) -> tuple["Matrices", "Matrices"]:
        """The source and the target. A model may bring an `old` schema, and the target's too."""
        ours = [*self.sources.values(), *self.pairs[:1]]
        theirs = [*self.shots, *self.target, *self.pairs[1:]]
        later = [sheet for sheet in theirs if sheet not in self.pool.values()]
        old = old.with_features() if old and [*ours, *theirs][0].features else old
        by_name, schema = schemas_for(self.pool, later, options, old, lenient)
        own = {self.pool[name]: found for name, found in by_name.items()}
        source = Matrices.of(ours, old or own[ours[0]], old, refill=bool(self.sources))
        if given or not theirs:
            return source, Matrices.of(theirs, given or source.schema, source.schema, refill=False)
        return source, Matrices.of(theirs, schema if later else own[theirs[0]], source.schema)


@attrs.frozen
class Matrices:
    """The sheets of the source or of the target as matrices, with their gaps filled."""

    schema: Schema
    matrices: Mapping[Sheet, Array]

    @classmethod
    def of(
        cls, sheets: Sequence[Sheet], schema: Schema, other: Schema | None, refill: bool = True
    ) -> Self:
        matrices = {sheet: schema.encode(sheet) for sheet in sheets}
        if matrices and (refill or schema.fills is None):
            schema = schema.filled_from(joined(list(matrices.values())), other)
        return cls(schema, {sheet: schema.filled(X, sheet) for sheet, X in matrices.items()})

    def rows(self, sheet: Sheet) -> NamedRows:
        return NamedRows(self.matrices[sheet], self.schema.columns)

    def pooled(self, sheets: Mapping[str, Sheet], labels: Mapping[Sheet, Any]) -> Domain | None:
        domains = {}
        for name, sheet in sheets.items():
            if sheet not in labels:
                raise InputError(f"{sheet.table.where} has no labels. Fill some in.")
            report(sheet, self.schema, labels[sheet], "are not used")
            domains[name] = domain_of(sheet, self.schema, self.matrices[sheet], labels[sheet])
        return Domain.pooled(domains) if domains else None

    @property
    def samples(self) -> Labels:
        """Each row's id for pairing, which is empty if it has none."""
        ids = (
            names_in(s.keys["pair_by"]) if "pair_by" in s.keys else np.full(len(s.table.rows), "")
            for s in self.matrices
        )
        return np.concatenate([np.empty(0, str), *ids])

    def means(self, samples: Labels) -> NamedRows:
        """A row for each of these sorted samples. Several measurements of one are averaged."""
        chosen = np.isin(ids := self.samples, samples)
        X = dense(joined(list(self.matrices.values()))[chosen])
        sums, codes = np.zeros((len(samples), X.shape[1])), samples.searchsorted(ids[chosen])
        np.add.at(sums, codes, X)
        return NamedRows(sums / np.bincount(codes)[:, None], self.schema.columns)


def rows_of(
    sheets: Sheets,
    encoded: tuple[Matrices, Matrices],
    options: FileOptions,
    response: str | None,
    classes: Labels | None,
) -> tuple[Any, Any, Any, Any]:
    """The source, target, shots and pairs. Labels are of the type of a model's `classes`."""
    (ours, theirs), target, pairs = encoded, None, None
    # Of several rounds of labelling, one may be still empty.
    begun = [sheet for sheet in sheets.shots if sheet.labelled.any()] or sheets.shots
    labelled = [*sheets.sources.values(), *begun]
    labels = labels_of(labelled, options, response, classes) if labelled else {}
    source = ours.pooled(sheets.sources, labels)
    shots = theirs.pooled({sheet.table.where: sheet for sheet in begun}, labels)
    for sheet in sheets.target:
        unread = "its labels are not used; only --shots gives target labels"
        report(sheet, theirs.schema, None, unread)
        target = theirs.rows(sheet)
    if sheets.pairs:
        pairs = ours.rows(sheets.pairs[0]), theirs.rows(sheets.pairs[1])
    elif options.pair_by:
        if not len(shared := np.setdiff1d(np.intersect1d(ours.samples, theirs.samples), [""])):
            raise InputError(
                f"No value of the column {options.pair_by!r} is in both the source and the target."
            )
        alone = [repr(name) for name in np.setdiff1d(theirs.samples, [*shared, ""]).tolist()]
        note = f"; only in the target: {listing(alone)}" if alone else ""
        _log.info("%d samples are paired by column %r%s", len(shared), options.pair_by, note)
        pairs = ours.means(shared), theirs.means(shared)
    return source, target, shots, pairs
