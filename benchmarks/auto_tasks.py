"""The labelled tasks on which the weights of the evidence are fitted and judged.

Besides the field's own tasks and the standard suites, raw and preprocessed, there are shifts of
each kind simulated on one domain of each collection, and the collections of values with their
labels cut into classes.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import field
import numpy as np
from common import ALL_SUITES, SUITES, splits

from tlkit import Array, Codes, Rng
from tlkit.numerics import Scaler, class_means, one_hot

Rows = tuple[Array, Codes]

_ROWS = 500  # Of each domain, in all but the field's tasks and the suites'.
_THINNED = "amazon-reviews", "emg-shift"  # Four tasks stand for each of these suites.


class Case(NamedTuple):
    """`origin` is the collection whose rows it holds, and `kind` how it was made from them."""

    kind: str
    origin: str
    Xs: Array
    ys: Codes
    Xt: Array
    yt: Codes


def cases() -> list[Case]:
    rng = np.random.default_rng(0)
    real = [Case("field", t.collection, *t[2:]) for t in field.class_tasks()]
    real += [case for suite in ALL_SUITES for case in _suite(suite, raw=False)]
    raw = [case for suite in SUITES[:4] for case in _suite(suite, raw=True)]
    made, bases = [*_cut_values(rng), *_gaussians(rng)], _largest(real) + _largest(raw)
    made += [case for make in (_simulated, _distorted) for b in bases for case in make(b, rng)]
    return real + raw + [case for case in made if len(set(case.ys)) > 1 and len(case.yt) >= 30]


def _suite(suite: str, raw: bool) -> Iterator[Case]:
    settings = {f"{suite}.preprocess": False} if raw else {}
    found = splits(methods="source-only", dataset=suite, settings=settings)
    for split in itertools.islice(found, 0, 12, 3 if suite in _THINNED else 1):
        source, target = split.task.source, split.scored
        yield Case("raw suite" if raw else "suite", suite, source.X, source.y, target.X, target.y)


def _largest(real: list[Case]) -> list[Case]:
    """Each collection's task with the largest source, if that is large enough to halve."""
    largest = {case.origin: case for case in sorted(real, key=lambda case: len(case.ys))}
    return [case for _, case in sorted(largest.items()) if len(case.ys) >= 300]


def _cut_values(rng: Rng) -> Iterator[Case]:
    for name, suite in field.suites("field-values"):
        pairs = [(suite.domains[a], suite.domains[b]) for a, b in suite.tasks]
        for pair, levels in zip(pairs, ([0.5], [0.33, 0.67], [0.75], [0.5]), strict=False):
            values = [domain.y.reshape(len(domain.X), -1)[:, 0] for domain in pair]
            cuts, step = np.quantile(np.concatenate(values), levels), pair[0].X.shape[1] // 100
            ours, theirs = (
                (domain.X[:, :: step or 1], np.searchsorted(cuts, v))
                for domain, v in zip(pair, values, strict=True)
            )
            yield _case("values", name, ours, theirs, rng)


def _simulated(case: Case, rng: Rng) -> Iterator[Case]:
    X, y = case.Xs, case.ys
    source, target = _halves(case, rng)
    # A covariate shift selects rows by a column that tells the classes apart, or in any.
    telling = class_means(X, one_hot(y, y.max() + 1)).std(axis=0) / (X.std(axis=0) + 1e-12)
    for column in telling.argmax(), rng.choice(np.flatnonzero(telling > np.median(telling))):
        key = X[:, column] + 0.3 * X[:, column].std() * rng.normal(size=len(y))
        high = key > np.median(key)
        chosen = rng.random(len(y)) < 0.5
        yield _case("covariate shift", case.origin, (X[high], y[high]), (X[~high], y[~high]), rng)
        theirs = X[high & ~chosen], y[high & ~chosen]
        if column == telling.argmax():
            yield _case("covariate shift", case.origin, (X[chosen], y[chosen]), theirs, rng)
    targets = {"no shift": target, "label shift": _reshared(target, rng)}
    if _continuous(X).mean() > 0.5:
        targets["drift"] = _drifted(target, rng)
        targets["drift and label shift"] = _drifted(_reshared(target, rng), rng)
    for kind, rows in targets.items():
        yield _case(kind, case.origin, source, rows, rng)
    yield _case(
        "real and label shift", case.origin, (X, y), _reshared((case.Xt, case.yt), rng), rng
    )


def _distorted(case: Case, rng: Rng) -> Iterator[Case]:
    """Measurement shifts that involve all columns at once."""
    if _continuous(case.Xs).mean() <= 0.5:
        return
    source, (X, y) = _halves(case, rng)
    yield _case("common gain", case.origin, source, (X * rng.choice([0.3, 0.6, 1.7, 3]), y), rng)
    scaler, width, size = Scaler.fit(X), X.shape[1], rng.choice([0.7, 1.2])
    mixing = np.eye(width) + size * rng.normal(size=(width, width)) / np.sqrt(width)
    mixed = scaler(X) @ mixing / np.hypot(1, size) + 0.3 * size * rng.normal(size=width)
    target = scaler.centre + mixed * X.std(axis=0), y
    yield _case("mixed columns", case.origin, source, target, rng)


def _gaussians(rng: Rng) -> Iterator[Case]:
    """Classes in a row along one column, where an offset is hardest to tell from a label shift."""

    def sample(width: int, shares: tuple[float, ...], gap: float) -> Rows:
        X, y = rng.normal(size=(_ROWS, width)), rng.choice(len(shares), _ROWS, p=shares)
        X[:, 0] += gap * y
        return X, y

    all_shares = (0.5, 0.5), (0.8, 0.2), (0.4, 0.3, 0.3)
    for width, shares, gap in itertools.product((3, 8, 25), all_shares, (1.5, 3.5, 5.0)):
        source, (X, y) = sample(width, shares, gap), sample(width, shares, gap)
        X[:, -1 if gap < 2 else 0] += rng.choice([-1, 1]) * rng.uniform(0.3, 0.8) * max(gap, 3)
        yield _case("idle offset" if gap < 2 else "offset", "gaussians", source, (X, y), rng)
        yield _case(
            "label shift", "gaussians", source, _reshared(sample(width, shares, gap), rng), rng
        )


def _halves(case: Case, rng: Rng) -> tuple[Rows, Rows]:
    half = rng.random(len(case.ys)) < 0.5
    return (case.Xs[half], case.ys[half]), (case.Xs[~half], case.ys[~half])


def _continuous(X: Array) -> Array:
    return np.array([len(set(column)) > 3 for column in X.T])


def _reshared(rows: Rows, rng: Rng) -> Rows:
    X, y = rows
    n_classes = y.max() + 1
    odds = np.exp(1.5 * rng.normal(size=n_classes)) if n_classes > 2 else rng.permutation([1, 5])
    kept = rng.random(len(y)) < (odds / odds.max())[y]
    return X[kept], y[kept]


def _drifted(rows: Rows, rng: Rng) -> Rows:
    """With an offset and a gain in each continuous column."""
    X, y = rows
    size = rng.choice([0.4, 0.8, 1.5]) * _continuous(X)
    gains, offsets = (
        np.exp(size * rng.normal(size=len(size)) / 4),
        size * rng.normal(size=len(size)),
    )
    return X.mean(axis=0) + (X - X.mean(axis=0)) * gains + offsets * X.std(axis=0), y


def _case(kind: str, origin: str, source: Rows, target: Rows, rng: Rng) -> Case:
    """A sample of each domain, without the target's rows of classes that the source lacks."""
    ours = rng.permutation(len(source[1]))[:_ROWS]
    classes, ys = np.unique(source[1][ours], return_inverse=True)
    theirs = rng.permutation(np.flatnonzero(np.isin(target[1], classes)))[:_ROWS]
    yt = np.searchsorted(classes, target[1][theirs])
    return Case(kind, origin, source[0][ours], ys, target[0][theirs], yt)
