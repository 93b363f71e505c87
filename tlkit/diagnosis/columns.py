"""A column's values in two domains, as the user gave them: how far they moved, and likely errors.

An error is a change that looks like no real difference. A column is named for its missing values,
and for the first other check that fires.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array
from tlkit.core.errors import listing

Kind = Literal["constant", "sentinel", "unit", "swapped", "categories", "missing", "id"]

_MOST_BARS, _BINS = 12, 20
_LEVELS = np.linspace(0, 1, 201)  # Two distribution functions are compared at these quantiles.
_MOST_CANDIDATES = 40  # The columns that moved most are tried in all pairs.
_CLEAR = 4.0  # Standard errors. Many columns are searched, and most hold no error.
_CODE = re.compile(r"0|-\d|-?(9+[789]?|77+|88+)(\.9+)?|-10+|255|-?3276[78]|65535")
_UNITS = {
    2.2046: "pounds and kilograms",
    2.54: "centimetres and inches",
    3.2808: "feet and metres",
    4.184: "joules and calories",
    12: "months and years",
    18.02: "glucose in mg/dL and mmol/L",
    38.67: "cholesterol in mg/dL and mmol/L",
    57.296: "degrees and radians",
    60: "seconds and minutes",
    100: "percentages and fractions",
    365.25: "days and years",
}


@attrs.frozen(eq=False, slots=False)
class Distribution:
    """Numbers with NaN where one is missing, or texts with "", of one `side`.

    `independent` is how many of the rows count as separate observations: their groups, if any.
    """

    values: NDArray[Any]
    independent: float = 1
    side: str = ""

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind == "U"

    @cached_property
    def present(self) -> NDArray[Any]:
        """The values that are not missing, sorted."""
        return np.sort(self.values[self.values != "" if self.is_text else ~np.isnan(self.values)])

    @cached_property
    def distinct(self) -> NDArray[Any]:
        values = self.present
        return np.asarray(values[np.r_[True, values[1:] != values[:-1]][: len(values)]])

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """How often each of the `distinct` values occurs."""
        return np.diff(self.present.searchsorted(self.distinct), append=len(self.present))

    @property
    def missing(self) -> float:
        """The share of rows without a value."""
        return 1 - len(self.present) / len(self.values)

    def share_of(self, values: Any) -> Array:
        """The share of all rows that holds each of these values."""
        ends = [self.present.searchsorted(values, side) for side in ("left", "right")]
        return np.asarray((ends[1] - ends[0]) / len(self.values))

    def quantiles(self, levels: Any) -> Any:
        return self.present[np.rint(np.multiply(levels, len(self.present) - 1)).astype(int)]

    @property
    def typical(self) -> str:
        if self.missing > 0.5:
            return f"missing in {percent(self.missing)}"
        if self.is_text or len(self.distinct) <= 3:
            commonest = self.distinct[self.counts.argmax()]
            return f"{spelled(commonest)} in {percent(self.counts.max() / len(self.values))}"
        return "{} ({} to {})".format(*map(spelled, self.quantiles([0.5, 0.25, 0.75])))


def distance(a: Distribution, b: Distribution) -> float:
    """From 0 to 1: Kolmogorov–Smirnov for numbers and total variation for texts.

    A change in the share of missing values counts too.
    """
    if a.is_text != b.is_text:
        return 1.0
    missing = abs(a.missing - b.missing)
    if not len(a.present) or not len(b.present):
        return missing
    if a.is_text:
        levels = np.union1d(a.distinct, b.distinct)
        return float(np.abs(a.share_of(levels) - b.share_of(levels)).sum() + missing) / 2
    points = np.concatenate([a.quantiles(_LEVELS), b.quantiles(_LEVELS)])
    below = [side.present.searchsorted(points, "right") / len(side.present) for side in (a, b)]
    return missing + (1 - max(a.missing, b.missing)) * float(np.abs(below[0] - below[1]).max())


@attrs.frozen(eq=False)
class Histogram:
    """Both domains' shares of rows in the same bars, which have a label each."""

    labels: tuple[str, ...]
    source: Array
    target: Array
    is_binned: bool

    @classmethod
    def of(cls, source: Distribution, target: Distribution) -> Self:
        """A bar for each value if they are few or texts, and else bins. Missing ones have none."""
        levels = np.union1d(source.distinct, target.distinct)
        if levels.dtype.kind == "U":
            shares = source.share_of(levels) + target.share_of(levels)
            levels = levels[np.argsort(-shares, kind="stable")[:_MOST_BARS]]
        if len(levels) <= _MOST_BARS:
            labels = tuple(spelled(level) for level in levels)
            return cls(labels, source.share_of(levels), target.share_of(levels), False)
        ends = np.array([s.quantiles([0.01, 0.99]) for s in (source, target) if len(s.present)])
        low, high = (ends.min(), ends.max()) if np.ptp(ends) else levels[[0, -1]]
        if (levels % 1 == 0).all():  # Bins that hold equally many whole numbers.
            step = np.ceil((high - low + 1) / _BINS)
            edges = low + step * np.arange((high - low) // step + 2)
        else:
            edges = np.linspace(low, high, _BINS + 1)
        ours, theirs = (
            np.diff(np.r_[0, s.present.searchsorted(edges[1:-1]), len(s.present)]) / len(s.values)
            for s in (source, target)
        )
        return cls(tuple(map(spelled, edges[:-1])), ours, theirs, True)


def spelled(value: Any) -> str:
    """A value in few digits."""
    if isinstance(value, str):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def percent(share: float) -> str:
    """Never 0% or 100%, unless it is."""
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


@attrs.frozen
class DataError:
    """A likely error in the user's data. `text` is a sentence that names the column.

    The target has the value `stopgap` where nothing was measured, or NaN for an empty cell. An
    error that both domains have is not `is_new`.
    """

    kind: Kind
    column: str
    text: str
    stopgap: float | None = attrs.field(default=None, repr=False)
    is_new: bool = attrs.field(default=True, repr=False)


@attrs.frozen(eq=False, slots=False)
class Comparison:
    """One column in both domains. Each check for an error yields what it finds."""

    name: str
    source: Distribution
    target: Distribution

    @cached_property
    def moved(self) -> float:
        return distance(self.source, self.target)

    @cached_property
    def chance(self) -> float:
        """About the distance that two samples of one population have."""
        a, b = self.source, self.target
        levels = len(a.distinct) if a.is_text else 1
        return float(np.sqrt(max(1, levels / 6) * (1 / a.independent + 1 / b.independent)))

    def errors(self) -> list[DataError]:
        if not len(self.source.present) or not len(self.target.present):
            return [*self._missing()]
        of_numbers = [self._id(), self._sentinel(), self._temperature(), self._unit()]
        checks = [self._categories()] if self.source.is_text else of_numbers
        return [*self._missing(), *itertools.islice(itertools.chain(self._constant(), *checks), 1)]

    def _error(self, kind: Kind, text: str, **details: Any) -> DataError:
        return DataError(kind, self.name, f"{self.name!r} {text}.", **details)

    def _both_ways(self) -> list[tuple[Distribution, Distribution]]:
        return [(self.target, self.source), (self.source, self.target)]

    def _missing(self) -> Iterator[DataError]:
        """It is empty over twice as often in the target."""
        before, now = self.source.missing, self.target.missing
        if now > 2 * before and _clearly_more(now, self.target, before, self.source):
            rows = f"{percent(now)} of the target's rows, against {percent(before)} of the source's"
            yield self._error("missing", f"is missing in {rows}", stopgap=np.nan)

    def _constant(self) -> Iterator[DataError]:
        """It has one value in one domain, which under three rows in four have in the other."""
        for one, other in self._both_ways():
            if len(one.distinct) == 1 < len(other.distinct):
                value = one.present[0]
                elsewhere = min(float(other.share_of(value)) / (1 - other.missing), 1)
                known = attrs.evolve(one, independent=one.independent * (1 - one.missing))
                if elsewhere < 0.75 and _clearly_more(1, known, elsewhere, other):
                    shown = repr(str(value)) if one.is_text else spelled(value)
                    rows = f"every {one.side} row" + (" that has it" if one.missing else "")
                    is_stuck = one is self.target and not one.is_text and len(other.distinct) > 10
                    text = f"is {shown} in {rows}, but varies in the {other.side}"
                    yield self._error("constant", text, stopgap=float(value) if is_stuck else None)

    def _id(self) -> Iterator[DataError]:
        """Its whole numbers all differ, and rise with the rows or follow on from the source's."""
        sides = self.source, self.target
        if all(20 <= len(s.distinct) == len(s.values) and not (s.values % 1).any() for s in sides):
            rises = all((np.diff(side.values) > 0).all() for side in sides)
            if rises or any(one.present[-1] < other.present[0] for one, other in self._both_ways()):
                text = "looks like a running number or a time, which says nothing of later rows"
                yield self._error("id", text, is_new=False)

    def _sentinel(self) -> Iterator[DataError]:
        """One domain's lowest or highest value recurs, far from all its other values.

        It is a customary code or wildly far off, and both if the other domain has it as often.
        """
        for (one, other), end in itertools.product(self._both_ways(), (0, -1)):
            if len(one.distinct) < 3 - (len(other.distinct) > 2) or one.counts[end] < 3:
                continue
            value = one.distinct[end]
            share, elsewhere = float(one.share_of(value)), float(other.share_of(value))
            rest = Distribution(one.present[one.present != value])
            low, high = rest.quantiles([0.1, 0.9])
            apart, usual = abs(value - rest.present[end]), np.union1d(rest.distinct, other.distinct)
            usual = usual[usual != value]
            if len(usual) < 2 or apart < max((high - low) / 2, 4 * np.median(np.diff(usual))):
                continue
            is_wild, is_code = apart > 3 * np.ptp(usual), _CODE.fullmatch(f"{value + 0.0:.10g}")
            is_new = share > 3 * elsewhere
            is_clear = is_wild or (is_code and _clearly_more(share, one, elsewhere, other))
            if is_clear if is_new else is_wild and is_code and value != 0 and share < 0.5:
                where = f"{spelled(value)} in {percent(share)} of the {one.side}'s rows"
                where += "" if is_new else f" and {percent(elsewhere)} of the source's"
                stopgap = float(value) if is_new and one is self.target else None
                text = f"is {where}, which looks like a code for missing values"
                yield self._error("sentinel", text, stopgap=stopgap, is_new=stopgap is not None)

    def _temperature(self) -> Iterator[DataError]:
        """One domain could be in °C, and converting the other removes most of a large distance."""
        for one, other in self._both_ways():
            low, high = other.quantiles([0.1, 0.9])
            if not -40 < low < high < min(low + 40, 110):
                continue
            for scale, (zero, degree) in {"°F": (32, 1.8), "kelvin": (273.15, 1)}.items():
                is_near = low <= (one.quantiles(0.5) - zero) / degree <= high
                if is_near and self._is_mended((one.present - zero) / degree, other, 0.7):
                    text = f"looks like {scale} in the {one.side} and °C in the {other.side}"
                    yield self._error("unit", text)

    def _unit(self) -> Iterator[DataError]:
        """A factor of over 2, or 8 for counts, removes most of a clear distance."""
        sides, levels = (self.source.present, self.target.present), self.source.distinct
        sizes = [np.abs(side[side != 0]) for side in sides]
        if not all(map(len, sizes)):
            return
        ratio = float(np.exp(np.log(sizes[1]).mean() - np.log(sizes[0]).mean()))
        factor, way = (ratio, "larger") if ratio > 1 else (1 / ratio, "smaller")
        if factor <= 2 or (factor <= 8 and all((s % 1 == 0).all() and s[0] <= 1 for s in sides)):
            return
        # A ratio a hair off would part values that are tied in both domains.
        snapped = levels[((levels[1:] + levels[:-1]) / 2).searchsorted(sides[1] / ratio)]
        # Populations differ by small factors too, but then they overlap.
        if self._is_mended(snapped, self.source, 0.75 if factor < 5 else 0):
            like = next((f" ({u}?)" for k, u in _UNITS.items() if abs(factor / k - 1) < 0.05), "")
            change = f"about {spelled(float(f'{factor:.3g}'))} times {way} in the target"
            yield self._error("unit", f"is {change}, as if in another unit{like}")

    def _is_mended(self, converted: Array, other: Distribution, least: float) -> bool:
        """Whether converting one side removes most of a distance beyond chance and `least`."""
        before = distance(Distribution(self.source.present), Distribution(self.target.present))
        after = distance(Distribution(converted), Distribution(other.present))
        return before > max(least, 2 * self.chance) and after < min(before / 2, 0.35)

    def _categories(self) -> Iterator[DataError]:
        """More rows have new categories than the source's rare ones let one expect."""
        source, target = self.source, self.target
        is_new = ~np.isin(target.distinct, source.distinct)
        new, counts = target.distinct[is_new], target.counts[is_new]
        share = counts.sum() / len(target.values)
        # Good and Turing: as many rows are new by chance as have a category that was seen once.
        by_chance = (source.counts <= len(source.values) / source.independent).sum()
        if share > 3 * (by_chance + 1) / source.independent + 2 / len(target.values):
            names = listing((repr(str(name)) for name in new[np.argsort(-counts)]), most=3)
            text = f"has new categories in {percent(share)} of the target's rows: {names}"
            yield self._error("categories", text)


def _clearly_more(share: float, of: Distribution, other_share: float, other: Distribution) -> bool:
    """A test of two proportions, on the scale that makes their variance constant."""
    rise = 2 * (np.arcsin(np.sqrt(share)) - np.arcsin(np.sqrt(other_share)))
    return bool(rise > _CLEAR * np.sqrt(1 / of.independent + 1 / other.independent))


def find_data_errors(columns: Sequence[Comparison]) -> list[list[DataError]]:
    """Those of each column."""
    swapped: dict[str, DataError] = {}
    for _, *pair in sorted(_swapped_pairs(columns)):
        if swapped.keys().isdisjoint(pair):
            text = f"{pair[0]!r} and {pair[1]!r} seem to have changed places."
            swapped |= {name: DataError("swapped", name, text) for name in pair}
    return [[swapped[c.name]] if c.name in swapped else c.errors() for c in columns]


def _swapped_pairs(columns: Sequence[Comparison]) -> Iterator[tuple[float, str, str]]:
    """Pairs of which each column in the target resembles the other in the source, and how nearly.

    Columns of one distribution, such as standardised ones, are told apart by their correlations.
    """
    moved = np.array([column.moved for column in columns])
    candidates = set(itertools.combinations(np.sort(np.argsort(-moved)[:_MOST_CANDIDATES]), 2))
    by_correlation = set(_correlations_swapped(columns))
    # Where every column moved, some pairs match crosswise by chance.
    least = min(0.8, 0.3 + 3 * np.quantile(moved, 0.25))
    for i, j in candidates | by_correlation:
        a, b = columns[i], columns[j]
        own, chance = min(a.moved, b.moved), max(a.chance, b.chance)
        if (i, j) in by_correlation or own > max(least, 2.5 * chance):
            most = max(a.moved, b.moved, 2 * chance) if (i, j) in by_correlation else own / 3
            if (crossed := max(distance(a.source, b.target), distance(b.source, a.target))) <= most:
                yield crossed, a.name, b.name


def _correlations_swapped(columns: Sequence[Comparison]) -> Iterator[tuple[int, int]]:
    """Pairs whose correlations with other columns clearly changed, unless they are exchanged."""
    numeric = [at for at, column in enumerate(columns) if not column.source.is_text]
    if len(numeric) < 4:
        return
    ours = _correlations([columns[at].source for at in numeric])
    theirs = _correlations([columns[at].target for at in numeric])
    squares = (ours - theirs) ** 2
    own = squares.sum(axis=1)[:, None] - squares  # Column i against itself, without column j.
    crossed = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1) - 2 * ours @ theirs
    crossed -= ours**2 + theirs**2
    chance = (len(numeric) + 20) * columns[numeric[0]].chance ** 2
    swapped = (np.minimum(own, own.T) > 3 * chance) & (crossed + crossed.T < (own + own.T) / 5)
    yield from ((numeric[i], numeric[j]) for i, j in np.argwhere(np.triu(swapped, 1)))


def _correlations(columns: list[Distribution]) -> Array:
    """Of the columns' signs about their medians, with zeros on the diagonal."""
    medians = [one.quantiles(0.5) if len(one.present) else 0 for one in columns]
    signs = np.nan_to_num(np.sign(np.stack([one.values for one in columns], axis=1) - medians))
    signs -= signs.mean(axis=0)
    signs /= np.linalg.norm(signs, axis=0).clip(1e-12)
    return np.asarray(signs.T @ signs * (1 - np.eye(len(columns))))
