"""The rows of one fit, from files and frames, by the steps that a comparison takes."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.arrays import Array, dense
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.response import Labels
from tlkit.fitting.task import NamedRows, joined
from tlkit.tables.cells import names_in
from tlkit.tables.domains import domain_of, labels_of, report, split_task
from tlkit.tables.features import schemas_for
from tlkit.tables.labels import require_plain_marks
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import ViewReader, named_parts
from tlkit.tables.roles import View
from tlkit.tables.schema import Schema

_log = logging.getLogger(__name__)


@attrs.frozen
class GivenRows:
    """All that was read. The `pool` is what came as a source, before a task chose from it."""

    pool: Mapping[str, View] = attrs.Factory(dict)
    sources: Mapping[str, View] = attrs.Factory(dict)
    shots: Sequence[View] = ()
    target: Sequence[View] = ()
    pairs: Sequence[View] = ()

    @classmethod
    def read(
        cls, reader: ViewReader, source: Any, target: Any, shots: Any, pairs: Any, task: str | None
    ) -> Self:
        sources = pool = {} if source is None else reader.sources(source)
        targets: list[View] = []
        if task is not None:
            sources, targets = _chosen(pool, task, target)
        paired = [attrs.evolve(reader).view(pairs[0], "pairs", "source")] if pairs else []
        parts = {} if shots is None else named_parts(shots, "shots")
        labelled = [reader.view(part, name, labelled=True) for name, part in parts.items()]
        paired += [reader.view(pairs[1], "pairs")] if pairs else []
        targets += [] if target is None else [reader.view(target, "target")]
        if not (pool or labelled or targets or paired):
            raise InputError("Recalibrating a model needs --shots or --target.")
        return cls(pool, sources, labelled, targets, paired)

    def encoded(
        self, options: FileOptions, old: Schema | None, given: Schema | None, lenient: bool
    ) -> tuple["Matrices", "Matrices"]:
        """The source and the target. A model may bring an `old` schema, and the target's too."""
        ours = [*self.sources.values(), *self.pairs[:1]]
        theirs = [*self.shots, *self.target, *self.pairs[1:]]
        later = [view for view in theirs if view not in self.pool.values()]
        old = old.with_features() if old and [*ours, *theirs][0].features else old
        by_name, schema = schemas_for(self.pool, later, options, old, lenient)
        own = {self.pool[name]: found for name, found in by_name.items()}
        source = Matrices.of(ours, old or own[ours[0]], old, refill=bool(self.sources))
        if given or not theirs:
            return source, Matrices.of(theirs, given or source.schema, source.schema, refill=False)
        return source, Matrices.of(theirs, schema if later else own[theirs[0]], source.schema)


def _chosen(pool: Mapping[str, View], task: str, target: Any) -> tuple[dict[str, View], list[View]]:
    if len(pool) < 2 or target is not None:
        raise InputError(
            "--task chooses among the domains of --source: the files of a folder, or the "
            "values of a --domain column. It takes no --target."
        )
    names, name = split_task(task, pool)
    return {n: pool[n] for n in names}, [pool[name]]


@attrs.frozen
class Matrices:
    """The views of the source or of the target as matrices, with their gaps filled."""

    schema: Schema
    matrices: Mapping[View, Array]

    @classmethod
    def of(
        cls, views: Sequence[View], schema: Schema, other: Schema | None, refill: bool = True
    ) -> Self:
        matrices = {view: schema.encode(view) for view in views}
        if matrices and (refill or schema.fills is None):
            schema = schema.filled_from(joined(list(matrices.values())), other)
        return cls(schema, {view: schema.filled(X, view) for view, X in matrices.items()})

    def rows(self, view: View) -> NamedRows:
        return NamedRows(self.matrices[view], self.schema.columns)

    def pooled(self, views: Mapping[str, View], labels: Mapping[View, Any]) -> Domain | None:
        domains = {}
        for name, view in views.items():
            if view not in labels:
                raise InputError(f"{view.table.where} has no labels. Fill some in.")
            report(view, self.schema, labels[view], "are not used")
            domains[name] = domain_of(view, self.schema, self.matrices[view], labels[view])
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
    views: GivenRows,
    encoded: tuple[Matrices, Matrices],
    options: FileOptions,
    response: str | None,
    classes: Labels | None,
) -> tuple[Any, Any, Any, Any]:
    """The source, target, shots and pairs. Labels are of the type of a model's `classes`."""
    (ours, theirs), target, pairs = encoded, None, None
    # Of several rounds of labelling, one may be still empty.
    begun = [view for view in views.shots if view.labelled.any()] or views.shots
    for view in begun if response == "values" and not views.sources else ():
        require_plain_marks(view, options)
    labelled = [*views.sources.values(), *begun]
    labels = labels_of(labelled, options, response, classes) if labelled else {}
    source = ours.pooled(views.sources, labels)
    shots = theirs.pooled({view.table.where: view for view in begun}, labels)
    for view in views.target:
        unread = "its labels are not used; only --shots gives target labels"
        report(view, theirs.schema, None, unread)
        target = theirs.rows(view)
    if views.pairs:
        pairs = ours.rows(views.pairs[0]), theirs.rows(views.pairs[1])
    elif options.pair_by:
        pairs = _paired(ours, theirs, options.pair_by)
    return source, target, shots, pairs


def _paired(ours: Matrices, theirs: Matrices, column: str) -> tuple[NamedRows, NamedRows]:
    if not len(shared := np.setdiff1d(np.intersect1d(ours.samples, theirs.samples), [""])):
        raise InputError(f"No value of the column {column!r} is in both the source and the target.")
    alone = [repr(name) for name in np.setdiff1d(theirs.samples, [*shared, ""]).tolist()]
    note = f"; only in the target: {listing(alone)}" if alone else ""
    _log.info("%d samples are paired by column %r%s", len(shared), column, note)
    return ours.means(shared), theirs.means(shared)
