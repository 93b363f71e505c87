"""Tests in which the task or the dataset is the unit (Demšar, JMLR 2006)."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from tlkit.core.arrays import Array
from tlkit.core.seeds import rng_for

ENOUGH_UNITS = 6  # With fewer, Wilcoxon's two-sided p cannot fall below 0.05.
_MOST_EXACT = 100  # Beyond so many gains and losses, the normal approximation is as good.
_MOST_PERMUTED, _PERMUTATIONS = 30, 9999


def mean_ranks(scores: Array) -> Array:
    """From methods × units, higher being better. The best is 1, and equals share their ranks."""
    ranks: Array = _ranks(scores).mean(axis=1)
    return ranks


def wilcoxon(gains: Array) -> float:
    """The two-sided p of the signed ranks, given their ties. Gains of zero are left out.

    SciPy's test turns to the normal approximation from 14 gains up, if any are zero or tied.
    """
    gains = gains[gains.round(12) != 0]
    ranks = _ranks(-np.abs(gains)[:, None]).ravel()
    smaller = min(ranks[gains > 0].sum(), ranks[gains < 0].sum())
    if len(gains) > _MOST_EXACT:
        return math.erfc((ranks.sum() / 2 - smaller) / math.sqrt(ranks @ ranks / 2))
    chances = _rank_sums(tuple(sorted((2 * ranks).astype(int).tolist())))
    return min(2 * float(chances[: int(2 * smaller) + 1].sum()), 1.0)


@functools.lru_cache(maxsize=64)
def _rank_sums(ranks: tuple[int, ...]) -> Array:
    """The chance of each sum, if a coin decides whether a rank counts."""
    chances = np.zeros(sum(ranks) + 1)
    chances[0] = 1
    for rank in ranks:
        chances[rank:] = chances[rank:] + chances[:-rank]
        chances /= 2
    return chances


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for their number."""
    order = np.argsort(p_values)
    scaled = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    corrected: list[float] = scaled.clip(max=1)[order.argsort()].tolist()
    return corrected


def friedman(scores: Array) -> float | None:
    """The p that methods × units would differ so in rank by chance. It needs three methods.

    On few units with ties the χ² approximation is too small, so there ranks are permuted.
    """
    from scipy.special import chdtrc

    if len(scores) < 3:
        return None
    ranks = _ranks(scores) - (len(scores) + 1) / 2
    ranks = ranks[:, ranks.any(axis=0)]
    if not ranks.size:
        return 1.0
    found, has_ties = (
        (ranks.sum(axis=1) ** 2).sum(),
        (np.diff(np.sort(ranks, 0), axis=0) == 0).any(),
    )
    if ranks.shape[1] > _MOST_PERMUTED or (ranks.shape[1] >= ENOUGH_UNITS and not has_ties):
        return float(chdtrc(len(ranks) - 1, (len(ranks) - 1) * found / (ranks**2).sum()))
    rng = rng_for(0, "friedman")
    sums = sum(rng.permuted(np.tile(unit, (_PERMUTATIONS, 1)), axis=1) for unit in np.sort(ranks.T))
    return float((1 + (np.square(sums).sum(axis=1) >= found).sum()) / (1 + _PERMUTATIONS))


def critical_difference(methods: int, units: int) -> float | None:
    """Nemenyi's: mean ranks that are further apart differ at the 5% level."""
    from scipy.stats import studentized_range

    if methods < 2:
        return None
    quantile = studentized_range.ppf(0.95, methods, np.inf) / math.sqrt(2)
    return float(quantile * math.sqrt(methods * (methods + 1) / (6 * units)))


def _ranks(scores: Array) -> Array:
    """Down each column, from 1 for the highest. Importing scipy.stats would take a second."""
    scores = scores.round(12)
    above, alike = scores[:, None] > scores, scores[:, None] == scores
    ranks: Array = above.sum(axis=0) + (alike.sum(axis=0) + 1) / 2
    return ranks
