"""Choosing rows: samples, folds and rows to hold out, which respect classes and groups."""

import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, Rng
from tlkit.core.task import Labelled


def ranks_in_class(y: Codes, keys: Array) -> Codes:
    """Each row's place, from 0, when its class is sorted by `keys`."""
    order, sizes = np.lexsort((keys, y)), np.bincount(y)
    ranks = np.empty(len(y), np.intp)
    ranks[order] = np.arange(len(y)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return ranks


def sample_by_class(y: Codes, count: int, rng: Rng) -> Codes:
    """About `count` rows, or all. Every class keeps its share, and at least one row."""
    quotas = np.bincount(y) * count / len(y)
    return np.flatnonzero(ranks_in_class(y, rng.random(len(y))) < quotas[y])


def folds_by_class(y: Codes, count: int, rng: Rng) -> list[Codes]:
    """The rows of each of up to `count` folds. Dealing in turn spreads even the rarest class.

    scikit-learn's folds refuse classes that all have fewer rows than that, as shots often do.
    """
    order = np.lexsort((rng.random(len(y)), y))
    return [order[first::count] for first in range(min(count, len(y)))]


def are_grouped(groups: Codes | None) -> bool:
    """Whether folds must follow the groups: some rows share one, and a fit would keep two."""
    return groups is not None and 3 <= len(np.unique(groups)) < len(groups)


def folds_by_group(
    n_rows: int, groups: Codes | None, count: int, rng: Rng | None = None
) -> list[Codes]:
    """The rows of each of up to `count` folds, in which whole groups stay together.

    Without two groups, each row is its own. They are dealt in turn, after a shuffle by any `rng`.
    """
    if groups is None or (groups == groups[0]).all():
        groups = np.arange(n_rows)
    names, units = np.unique(groups, return_inverse=True)
    folds = (rng.permutation(len(names))[units] if rng else units) % count
    return [np.flatnonzero(folds == fold) for fold in range(min(count, len(names)))]


def rows_to_hold_out(rows: Labelled, share: float, rng: Rng) -> NDArray[np.bool_]:
    """A mask of about this share of the rows, which leaves rows of every class to learn from.

    Whole groups are held out where that is possible, and otherwise a share of each class.
    """
    y = rows.y if rows.y.ndim == 1 else np.zeros(len(rows), np.intp)
    if rows.groups is not None:
        groups = rng.permutation(np.unique(rows.groups))
        held = np.isin(rows.groups, groups[: max(round(share * len(groups)), 1)])
        if np.isin(y, y[~held]).all():
            return held
    sizes = np.bincount(y)
    quotas = np.minimum(np.ceil(share * sizes), sizes - 1)
    return np.asarray(ranks_in_class(y, rng.random(len(y))) < quotas[y])
