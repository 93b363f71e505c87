"""The tasks with values, their reference, and the measure on them."""

import itertools
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import gmean
from sklearn.linear_model import Ridge, RidgeCV

import tlkit
from tlkit import Array

from .domains import collections, ordered_pairs
from .report import Report

Rows = tuple[Array, Array]

_TASKS = 10  # For each collection.
_SPECTRUM = 100  # With this many columns, all share one scale.
_EPO_RANK = 4


class ValueTask(NamedTuple):
    """If `paired`, row i of the source and row i of the pool are one sample."""

    collection: str
    paired: bool
    source: Rows
    pool: Rows
    test: Rows


def value_tasks(only: Collection[str] = ()) -> Iterator[ValueTask]:
    """The target is halved into a pool and a test set, with no group or sample in both."""
    for collection, domains in collections("values", only):
        pairs = itertools.islice(itertools.cycle(ordered_pairs(domains)), _TASKS)
        for seed, (ours, theirs) in enumerate(pairs):
            source, target, rng = domains[ours], domains[theirs], np.random.default_rng(seed)
            units = target.get("sample", target.get("groups", np.arange(len(target["X"]))))
            order = rng.permutation(np.unique(units))
            in_pool = np.isin(units, order[: (len(order) + 1) // 2])
            pool = rng.permutation(np.flatnonzero(in_pool))[:500]
            test = rng.permutation(np.flatnonzero(~in_pool))[:1000]
            kept = rng.permutation(len(source["X"]))[:500]
            if paired := "sample" in target:  # A test sample's twin must not be in the source.
                kept = np.argmax(units[pool, None] == source["sample"], axis=1)
            parts = (source, kept), (target, pool), (target, test)
            yield ValueTask(collection, paired, *(_rows(*part, seed) for part in parts))


def _rows(domain: dict[str, Array], positions: Array, turn: int) -> Rows:
    """A collection's outputs take turns."""
    outputs = domain["y"].reshape(len(domain["X"]), -1)
    return domain["X"][positions].astype(float), outputs[positions, turn % outputs.shape[1]]


def ridge(source: Rows, rows: Array, shots: Rows | None = None, pairs: Rows | None = None) -> Array:
    """The reference: ridge regression, with the penalty that leave-one-out picks on the source.

    Shots weigh as much as the whole source. With pairs, the main directions of their differences
    are projected out first, which is external parameter orthogonalisation (EPO).
    """
    X, y = source
    spread = np.sqrt(X.var(axis=0).mean()) if X.shape[1] >= _SPECTRUM else X.std(axis=0) + 1e-12
    axes = np.zeros((0, X.shape[1]))
    if pairs is not None:
        axes = np.linalg.svd((pairs[1] - pairs[0]) / spread, full_matrices=False)[2][:_EPO_RANK]

    def prepared(raw: Array) -> Array:
        scaled = (raw - X.mean(axis=0)) / spread
        return scaled - scaled @ axes.T @ axes

    model = RidgeCV(np.logspace(-9, 2, 34) * X.size / 10).fit(prepared(X), y)
    if shots is not None:
        weights = np.r_[np.ones(len(y)), np.full(len(shots[1]), len(y) / len(shots[1]))]
        both = prepared(np.r_[X, shots[0]]), np.r_[y, shots[1]]
        model = Ridge(model.alpha_).fit(*both, weights / weights.mean())
    return model.predict(prepared(rows))


def values(method: Any, only: Collection[str] = ()) -> Report:
    """The RMSE as a share of the reference's, as geometric means.

    In `5 against 20`, the reference has four times the labels.
    """
    report = Report([(t.collection, _ratios(method, t)) for t in value_tasks(only)], mean=gmean)
    worst = {"worst without labels": max(report.by_collection("no labels").values())}
    return report.summarised({column: report.overall(column) for column in report.columns} | worst)


def _ratios(method: Any, task: ValueTask) -> dict[str, float]:
    source, (pool, labels), (X, y) = task.source, task.pool, task.test
    unlabelled = X if task.paired else pool  # The source's twins would flatter the method.

    def errors(**given: Rows) -> Array:
        """The method's and the reference's."""
        model = tlkit.fit(method, source, unlabelled, response="values", **given)
        predictions = np.array([model.predict(X), ridge(source, X, **given)])
        return np.sqrt(np.mean((predictions - y) ** 2, axis=1))

    found = {"no labels": errors()}
    found |= {f"{n} labels": errors(shots=(pool[:n], labels[:n])) for n in (5, 10, 20)}
    found["5 against 20"] = np.array([found["5 labels"][0], found["20 labels"][1]])
    if task.paired:
        found |= {f"{n} pairs": errors(pairs=(source[0][:n], pool[:n])) for n in (5, 10)}
    return {name: ours / theirs for name, (ours, theirs) in found.items()}
