"""The field benchmark's tasks as plain arrays, for what `tlkit compare` cannot measure.

The datasets, the protocols and the solver `reference` define them. This only unpacks those.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

import tlkit
from tlkit import Array, Codes

Rows = tuple[Array, Array]
_resolve = tlkit.Registry.discover().resolve


class ClassTask(NamedTuple):
    collection: str
    name: str
    Xs: Array
    ys: Codes
    Xt: Array
    yt: Codes

    @property
    def source(self) -> Rows:
        return self.Xs, self.ys


class ValueTask(NamedTuple):
    """If `paired`, row i of the source and row i of the pool are one sample."""

    collection: str
    paired: bool
    source: Rows
    pool: Rows
    test: Rows


def suites(tier: str, only: Collection[str] = ()) -> Iterator[tuple[str, tlkit.Suite]]:
    for collection in _resolve(tier).collections():
        if not only or collection.key in only:
            yield collection.key, collection.load()


def splits(
    tier: str, protocol: Any, only: Collection[str] = (), most: int | None = None
) -> Iterator[tuple[str, str, tlkit.Split]]:
    """Each split with the names of its collection and task."""
    protocol = _resolve(protocol)
    for collection, suite in suites(tier, only):
        suite = protocol.arranged(suite)
        for names in suite.tasks[:most]:
            response = suite.domains[names[0]].response(suite.response)
            source, target = (suite.domains[name].encoded(response)[0] for name in names)
            for split in protocol.splits(source, target, np.random.default_rng(0)):
                yield collection, ":".join(names), split


def class_tasks(
    only: Collection[str] = (), most: int = 6, tier: str = "field"
) -> Iterator[ClassTask]:
    for collection, name, split in splits(tier, "field-unlabelled", only, most):
        source, target = split.task.source, split.scored
        yield ClassTask(collection, name, source.X, source.y, target.X, target.y)


def value_tasks(only: Collection[str] = ()) -> Iterator[ValueTask]:
    whole_pool = _resolve("field-shots").configured({"shots": 10**6})
    for collection, _, split in splits("field-values", whole_pool, only):
        parts = split.task.source, split.task.shots, split.scored
        paired = split.scored.samples is not None
        yield ValueTask(collection, paired, *((rows.X, rows.y[:, 0]) for rows in parts))


def by_hand(X: Array, y: Codes, rows: Array, shots: Rows | None = None) -> Array:
    """The reference's probabilities."""
    return tlkit.fit("reference", (X, y), shots=shots).predict_proba(rows)


def ridge(source: Rows, rows: Array, **given: Rows) -> Array:
    """The reference's values, with any `shots` or `pairs`."""
    return tlkit.fit("reference", source, response="values", **given).predict(rows)


@attrs.frozen
class Report:
    """Each task's collection and figures. Means are over its tasks, and then over collections."""

    rows: list[tuple[str, Mapping[str, float]]]

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0][1])

    def by_task(self, column: str) -> Array:
        return np.array([row[column] for _, row in self.rows])

    def by_collection(self, column: str) -> dict[str, float]:
        names, values = np.array([name for name, _ in self.rows]), self.by_task(column)
        return {str(name): float(values[names == name].mean()) for name in np.unique(names)}

    def overall(self, column: str) -> float:
        return float(np.mean(list(self.by_collection(column).values())))
