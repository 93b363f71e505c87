"""95% intervals, over tasks or over the scored rows, and tests over tasks (Demšar, JMLR 2006)."""

import bisect
import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import scipy  # It loads each of its packages on first use.
from numpy.typing import NDArray

from tlkit.core.arrays import Array, rng_for
from tlkit.study.records import Interval, TaskName

MOST_UNITS = 1000  # Further rows or groups are left out in random blocks.
_UNSEEN_ROWS = 2  # A sample may just have missed a row that goes either way (Bonett and Price).
ENOUGH_UNITS = 6  # With fewer, Wilcoxon's two-sided p cannot fall below 0.05.
_MOST_EXACT = 100  # Beyond so many gains and losses, the normal approximation is as good.
_MOST_PERMUTED, _PERMUTATIONS = 30, 9999  # Beyond so many units, χ² holds even with ties.


@attrs.frozen(eq=False)
class RowNoise:
    """How one method's score on one task would vary with other rows.

    The squares of the `influence` of its `units` sum to its variance. It rests on so many `rows`,
    or on fewer `groups`. It is `best` for right answers, and `best + span` at worst; either may be
    NaN, for unknown.
    """

    influence: NDArray[np.floating]
    units: float
    rows: float
    groups: float
    best: float
    span: float


Noise = dict[tuple[str, TaskName, str], RowNoise]  # By condition, task and method.


def around(centre: float, margin: float | None) -> Interval | None:
    """Rounded, as the order in which trials arrive shows in the last digits."""
    return None if margin is None else _rounded(centre - margin, centre + margin)


def margin_over_units(values: Array) -> float | None:
    """Student's. Values that are all alike say nothing of how others would vary."""
    if len(values) < 2 or np.ptp(values) < 1e-12:
        return None
    return _quantile(len(values) - 1) * float(values.std(ddof=1)) / math.sqrt(len(values))


class SamplingError:
    """The covariances of the methods' weighted means, had other rows and seeds been drawn.

    Each target has a term for each of its tasks: its weight; and by method the slope of the
    averaged quantity in the score, the noise, and the scores in the repeats. A target's tasks share
    their rows, and different targets are independent. Degrees of freedom are Satterthwaite's.
    """

    def __init__(self, targets: Iterable[Sequence[tuple[float, Array, Any, Array]]]) -> None:
        # Each target is two sources of variance: its rows, and then its repeats.
        covariances, freedoms, row_weights = [], [], []
        self._best = self._span = math.nan
        unknown = np.full(MOST_UNITS, np.nan)
        for terms in targets:
            weights, slopes, noises, repeats = (np.array(part) for part in zip(*terms, strict=True))
            factors = (weights[:, None] * slopes)[:, :, None]  # Tasks × methods × 1.
            influences = [[n.influence if n else unknown for n in noise] for noise in noises]
            influence, repeats = (factors * influences).sum(0), (factors * repeats).sum(0)
            repeats, count = repeats - repeats.mean(axis=1, keepdims=True), repeats.shape[1]
            covariances += [influence @ influence.T, repeats @ repeats.T / max(count**2 - count, 1)]
            known = [noise for noise in noises.flat if noise]
            sizes = [(noise.units, noise.rows, noise.groups) for noise in known]
            units, rows, groups = np.min(sizes or [(1, 1, 1)], axis=0)
            freedoms += [max(units - 1, 1), max(count - 1, 1)]
            row_weights += [(weights.sum() ** 2 / rows, weights.sum() ** 2 / groups), (0, 0)]
            if known:
                self._best, self._span = known[0].best, known[0].span
        self._covariances, self._freedoms = np.array(covariances), np.array(freedoms)
        self._per_row, self._per_group = np.array(row_weights).T

    def margin(self, contrast: Mapping[int, float]) -> float | None:
        """For a difference between methods, given as their positions and factors."""
        variances, weights = self._variances(contrast)
        if math.isfinite(span := self._span):
            variances = variances + _UNSEEN_ROWS * span**2 * weights * weights.sum()
        if not variances.sum() > 0:
            return None
        return _quantile(self._freedom(variances)) * math.sqrt(variances.sum())

    def interval(self, method: int, score: float) -> Interval | None:
        """For one method's score. It is asymmetric near a bound."""
        best, span, (variances, weights) = self._best, self._span, self._variances({method: 1})
        if math.isnan(variance := variances.sum()):
            return None
        if 0 <= (share := (score - best) / span) <= 1:
            # Korn and Graubard's: Clopper and Pearson's for the count of rows that varies as much.
            one_row, unseen = weights.sum(), _UNSEEN_ROWS * weights.sum()
            count = (share * (1 - share) + unseen) / (variance / span**2 + unseen * one_row)
            freedom = self._freedom(variances + span**2 * unseen * weights)
            count *= min(_quantile(max(1 / one_row - 1, 1)) / _quantile(freedom), 1) ** 2
            return _rounded(*sorted(best + span * end for end in _clopper_pearson(share, count)))
        if not variance > 0:
            return None
        margin = _quantile(self._freedom(variances)) * math.sqrt(variance)
        if not abs(loss := score - best) > 0:  # No bound is known.
            return around(score, margin)
        # A mean of errors is skewed, and its logarithm much less so.
        reach = margin / abs(loss)
        near, far = (math.exp(-reach), math.exp(reach)) if reach < 1 else (0, 1 + 2 * reach)
        return _rounded(*sorted([best + near * loss, best + far * loss]))

    def _variances(self, contrast: Mapping[int, float]) -> tuple[Array, Array]:
        """Of each source, and one row's weight in it; the weights sum to 1 / effective rows.

        Rows that all agree may be alike within their groups, so then only the groups count.
        """
        methods, factors = np.array(list(contrast)), np.array(list(contrast.values()))
        variances = self._covariances[:, methods[:, None], methods] @ factors @ factors
        size = self._covariances[:, methods, methods].sum(axis=1)
        variances = np.where(variances <= 1e-10 * size, 0, variances)  # Rounding errors.
        weights = self._per_row if variances[::2].any() else self._per_group
        if math.isnan(self._span):  # Few errors seldom include a large one (Bonett, 2006).
            variances[::2] /= max(1 - _UNSEEN_ROWS * weights.sum(), 0.5)
        return variances, weights

    def _freedom(self, variances: Array) -> float:
        shares = variances / variances.sum()
        return float(1 / (shares**2 / self._freedoms).sum())


def _clopper_pearson(share: float, count: float) -> tuple[float, float]:
    some, rest = share * count, (1 - share) * count
    low = float(scipy.special.betaincinv(some, rest + 1, 0.025)) if some > 1e-9 else 0.0
    return low, float(scipy.special.betaincinv(some + 1, rest, 0.975)) if rest > 1e-9 else 1.0


def _quantile(freedom: float) -> float:
    return float(scipy.special.stdtrit(freedom, 0.975))


def _rounded(low: float, high: float) -> Interval:
    return float(f"{low:.7g}"), float(f"{high:.7g}")


def mean_ranks(scores: Array) -> Array:
    """From methods × units, higher being better. The best is 1, and equals share their ranks."""
    return np.asarray(_ranks(scores).mean(axis=1))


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

    On few units with ties the χ² approximation is too small, so there each unit's ranks are
    permuted, from a fixed seed.
    """
    if len(scores) < 3:
        return None
    ranks = _ranks(scores) - (len(scores) + 1) / 2
    ranks = ranks[:, ranks.any(axis=0)]
    if not ranks.size:
        return 1.0
    found = (ranks.sum(axis=1) ** 2).sum()
    has_ties = (np.diff(np.sort(ranks, axis=0), axis=0) == 0).any()
    if ranks.shape[1] > _MOST_PERMUTED or (ranks.shape[1] >= ENOUGH_UNITS and not has_ties):
        return float(
            scipy.special.chdtrc(len(ranks) - 1, (len(ranks) - 1) * found / (ranks**2).sum())
        )
    rng = rng_for(0, "friedman")
    sums = sum(rng.permuted(np.tile(unit, (_PERMUTATIONS, 1)), axis=1) for unit in np.sort(ranks.T))
    return float((1 + (np.square(sums).sum(axis=1) >= found).sum()) / (1 + _PERMUTATIONS))


def critical_difference(methods: int, units: int) -> float | None:
    """Nemenyi's: mean ranks that are further apart differ at the 5% level."""
    if methods < 2:
        return None
    largest, step = np.linspace(-8, 8, 321, retstep=True)
    weights, below = step * np.exp(-(largest**2) / 2) / math.sqrt(2 * math.pi), scipy.special.ndtr

    def chance(billionths: int) -> Any:
        """That so many normal draws span less. Importing scipy.stats for it takes 0.6 s."""
        others = (below(largest) - below(largest - billionths / 1e9)) ** (methods - 1)
        return methods * weights @ others

    widest = bisect.bisect(range(16 * 10**9), 0.95, key=chance) / 1e9
    return widest * math.sqrt(methods * (methods + 1) / (12 * units))


def _ranks(scores: Array) -> Array:
    """Down each column, from 1 for the highest. Importing scipy.stats takes 0.6 s."""
    scores = scores.round(12)
    above, alike = scores[:, None] > scores, scores[:, None] == scores
    return np.asarray(above.sum(axis=0) + (alike.sum(axis=0) + 1) / 2)
