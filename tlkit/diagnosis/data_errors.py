"""Changes in a column that look like an error in the data, and not like a real difference.

Each check yields the rest of a sentence about the column. A column is named for its missing values
and for the first other check that fires.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import attrs
import numpy as np

from tlkit.core.arrays import Array
from tlkit.core.errors import listing
from tlkit.diagnosis.distribution import (
    Distribution,
    chance_distance,
    distance,
    percent,
    spelled,
)

Kind = Literal["constant", "sentinel", "unit", "swapped", "categories", "missing", "id"]
Sides = Mapping[str, tuple[Distribution, Distribution]]
_Found = Iterator[tuple[Any, ...]]  # The fields of a `DataError`, but for the column.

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

_MOST_CANDIDATES = 40  # The columns that moved most are tried in all pairs.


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


def find_data_errors(columns: Sides, moved: Array | None = None) -> list[DataError]:
    """From each column's values in the source and in the target, and their distance."""
    moved = np.array([distance(*both) for both in columns.values()]) if moved is None else moved
    errors = []
    swapped = {name: pair for pair in swapped_pairs(columns, moved) for name in pair}
    for name, (source, target) in columns.items():
        if pair := swapped.get(name):
            text = f"{pair[0]!r} and {pair[1]!r} seem to have changed places."
            errors.append(DataError("swapped", name, text))
            continue
        found = [*_missing(source, target)]
        if len(source.present) and len(target.present):
            checks = [_categories] if source.is_text else [_id, _sentinel, _temperature, _unit]
            fired = (one for check in (_constant, *checks) for one in check(source, target))
            found += itertools.islice(fired, 1)
        errors += [DataError(kind, name, f"{name!r} {text}.", *rest) for kind, text, *rest in found]
    return errors


def _missing(source: Distribution, target: Distribution) -> _Found:
    """It is empty over twice as often in the target."""
    before, now = source.missing, target.missing
    if now > 2 * before and _clearly_more(now, target, before, source):
        shares = f"{percent(now)} of the target's rows, against {percent(before)} of the source's"
        yield "missing", f"is missing in {shares}", np.nan, True


def _constant(source: Distribution, target: Distribution) -> _Found:
    """It has one value in one domain, which under three rows in four have in the other."""
    for one, here, other, there in _both_ways(source, target):
        if len(one.distinct) == 1 < len(other.distinct):
            value = one.present[0]
            elsewhere = min(float(other.share_of(value)) / (1 - other.missing), 1)
            known = attrs.evolve(one, independent=one.independent * (1 - one.missing))
            if elsewhere < 0.75 and _clearly_more(1, known, elsewhere, other):
                shown = repr(str(value)) if one.is_text else spelled(value)
                rows = f"every {here} row" + (" that has it" if one.missing else "")
                is_stuck = one is target and not one.is_text and len(other.distinct) > 10
                text = f"is {shown} in {rows}, but varies in the {there}"
                yield "constant", text, float(value) if is_stuck else None, True


def _id(source: Distribution, target: Distribution) -> _Found:
    """Its whole numbers all differ, and rise with the rows or follow on from the source's."""
    sides = source, target
    if any(not 20 <= len(s.distinct) == len(s.values) or (s.values % 1).any() for s in sides):
        return
    rises = all((np.diff(side.values) > 0).all() for side in sides)
    if rises or source.present[-1] < target.present[0] or target.present[-1] < source.present[0]:
        yield (
            "id",
            "looks like a running number or a time, which says nothing of later rows",
            None,
            False,
        )


def _sentinel(source: Distribution, target: Distribution) -> _Found:
    """One domain's lowest or highest value recurs, far from all its other values.

    It is a customary code or wildly far off, and both if the other domain has it as often.
    """
    for (one, here, other, _), end in itertools.product(_both_ways(source, target), (0, -1)):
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
        is_wild, is_code = apart > 3 * np.ptp(usual), bool(_CODE.fullmatch(f"{value + 0.0:.10g}"))
        is_new = share > 3 * elsewhere
        is_clear = is_wild or (is_code and _clearly_more(share, one, elsewhere, other))
        if is_clear if is_new else is_wild and is_code and value != 0 and share < 0.5:
            where = f"{spelled(value)} in {percent(share)} of the {here}'s rows"
            where += "" if is_new else f" and {percent(elsewhere)} of the source's"
            stopgap = float(value) if is_new and one is target else None
            text = f"is {where}, which looks like a code for missing values"
            yield "sentinel", text, stopgap, stopgap is not None


def _temperature(source: Distribution, target: Distribution) -> _Found:
    """One domain could be in °C, and converting the other removes most of a large distance."""
    for one, here, other, there in _both_ways(source, target):
        low, high = other.quantiles([0.1, 0.9])
        if not -40 < low < high < min(low + 40, 110):
            continue
        for scale, (zero, degree) in {"°F": (32, 1.8), "kelvin": (273.15, 1)}.items():
            if low <= (one.quantiles(0.5) - zero) / degree <= high:
                before, celsius = _clear_distance(one, other, 0.7), (one.present - zero) / degree
                if _is_much_nearer(celsius, other, before):
                    yield "unit", f"looks like {scale} in the {here} and °C in the {there}"


def _unit(source: Distribution, target: Distribution) -> _Found:
    """A factor of over 2, or 8 for counts, removes most of a clear distance."""
    sides = source.present, target.present
    sizes = [np.abs(side[side != 0]) for side in sides]
    if not all(map(len, sizes)):
        return
    ratio = float(np.exp(np.log(sizes[1]).mean() - np.log(sizes[0]).mean()))
    factor = max(ratio, 1 / ratio)
    if factor <= 2 or (factor <= 8 and all((s % 1 == 0).all() and s[0] <= 1 for s in sides)):
        return
    # Populations differ by small factors too, but then they overlap.
    before = _clear_distance(target, source, 0.75 if factor < 5 else 0)
    # A ratio a hair off would part values that are tied in both domains.
    levels = source.distinct
    snapped = levels[((levels[1:] + levels[:-1]) / 2).searchsorted(target.present / ratio)]
    if _is_much_nearer(snapped, source, before):
        like = [f" ({pair}?)" for k, pair in _UNITS.items() if abs(factor / k - 1) < 0.05]
        change = f"{spelled(float(f'{factor:.3g}'))} times {'larger' if ratio > 1 else 'smaller'}"
        yield "unit", f"is about {change} in the target, as if in another unit{''.join(like[:1])}"


def _categories(source: Distribution, target: Distribution) -> _Found:
    """More rows have new categories than the source's rare ones let one expect."""
    is_new = ~np.isin(target.distinct, source.distinct)
    new, counts = target.distinct[is_new], target.counts[is_new]
    share = counts.sum() / len(target.values)
    # Good and Turing: as many rows are new by chance as have a category that was seen only once.
    by_chance = (source.counts <= len(source.values) / source.independent).sum()
    if share > 3 * (by_chance + 1) / source.independent + 2 / len(target.values):
        names = listing((repr(str(name)) for name in new[np.argsort(-counts)]), most=3)
        yield "categories", f"has new categories in {percent(share)} of the target's rows: {names}"


def _both_ways(
    source: Distribution, target: Distribution
) -> list[tuple[Distribution, str, Distribution, str]]:
    return [(target, "target", source, "source"), (source, "source", target, "target")]


def _clearly_more(share: float, of: Distribution, other_share: float, other: Distribution) -> bool:
    """A test of two proportions, on the scale that makes their variance constant."""
    rise = 2 * (np.arcsin(np.sqrt(share)) - np.arcsin(np.sqrt(other_share)))
    return bool(rise > _CLEAR * np.sqrt(1 / of.independent + 1 / other.independent))


def _clear_distance(one: Distribution, other: Distribution, least: float) -> float:
    """That of the values that are present, or 0 unless it is over `least` and beyond chance."""
    found = distance(Distribution(one.present), Distribution(other.present))
    return found if found > max(least, 2 * chance_distance(one, other)) else 0


def _is_much_nearer(converted: Array, other: Distribution, before: float) -> bool:
    return distance(Distribution(converted), Distribution(other.present)) < min(before / 2, 0.35)


def swapped_pairs(columns: Sides, moved: Array) -> Iterator[tuple[str, str]]:
    """Pairs of which each column in the target resembles the other in the source.

    Columns of one distribution, such as standardised ones, are told apart by their correlations.
    """
    names = list(columns)
    chance = np.array([chance_distance(*columns[name]) for name in names])
    candidates = set(itertools.combinations(np.sort(np.argsort(-moved)[:_MOST_CANDIDATES]), 2))
    by_correlation = set(_correlations_swapped([columns[name] for name in names]))
    # Where every column moved, some pairs match crosswise by chance.
    least = min(0.8, 0.3 + 3 * np.quantile(moved, 0.25))
    found = []
    for i, j in sorted(candidates | by_correlation):
        own, limit = min(moved[i], moved[j]), max(chance[i], chance[j])
        if (i, j) in by_correlation:
            most = max(moved[i], moved[j], 2 * limit)
        elif own > max(least, 2.5 * limit):
            most = own / 3
        else:
            continue
        (ours, theirs), (our_other, their_other) = columns[names[i]], columns[names[j]]
        crossed = max(distance(ours, their_other), distance(our_other, theirs))
        if crossed <= most:
            found.append((crossed, names[i], names[j]))
    taken: set[str] = set()
    for _, first, second in sorted(found):
        if taken.isdisjoint((first, second)):
            taken |= {first, second}
            yield first, second


def _correlations_swapped(
    columns: list[tuple[Distribution, Distribution]],
) -> Iterator[tuple[int, int]]:
    """Pairs whose correlations with other columns clearly changed, unless they are exchanged."""
    numeric = [at for at, (source, _) in enumerate(columns) if not source.is_text]
    if len(numeric) < 4:
        return
    ours, theirs = (_correlations([columns[at][side] for at in numeric]) for side in (0, 1))
    squares = (ours - theirs) ** 2
    own = squares.sum(axis=1)[:, None] - squares  # Column i against itself, without column j.
    crossed = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1) - 2 * ours @ theirs
    crossed -= ours**2 + theirs**2
    chance = (len(numeric) + 20) * chance_distance(*columns[numeric[0]]) ** 2
    swapped = (np.minimum(own, own.T) > 3 * chance) & (crossed + crossed.T < (own + own.T) / 5)
    yield from ((numeric[i], numeric[j]) for i, j in np.argwhere(np.triu(swapped, 1)))


def _correlations(columns: list[Distribution]) -> Array:
    """Of the columns' signs about their medians, with zeros on the diagonal."""
    medians = [one.quantiles(0.5) if len(one.present) else 0 for one in columns]
    signs = np.nan_to_num(np.sign(np.stack([one.values for one in columns], axis=1) - medians))
    signs -= signs.mean(axis=0)
    signs /= np.linalg.norm(signs, axis=0).clip(1e-12)
    return np.asarray(signs.T @ signs * (1 - np.eye(len(columns))))
