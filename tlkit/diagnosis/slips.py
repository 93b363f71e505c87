"""Changes in a column that look like a mistake in the data rather than like another population."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Literal

import attrs
import numpy as np

from tlkit.core.errors import listing
from tlkit.diagnosis.cells import Cells, distance, noise, percent, spelled

Kind = Literal["constant", "sentinel", "unit", "swapped", "categories", "gaps"]

_CLEAR = 4.0  # Standard errors. Many columns are searched, and most hold no slip.
_SWAP_CANDIDATES = 40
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


@attrs.frozen
class Slip:
    """`text` is a sentence that names the column."""

    kind: Kind
    column: str
    text: str


def find_slips(columns: Mapping[str, tuple[Cells, Cells]]) -> list[Slip]:
    """From each column's cells in the source and in the target."""
    slips: list[Slip] = []
    swapped: dict[str, str] = {}
    for first, second in _swaps(columns):
        swapped |= {first: second, second: first}
    for name, (source, target) in columns.items():
        found = [*_gaps(source, target)]
        if name in swapped:
            found = [("swapped", f"seems to have changed places with {swapped[name]!r}")]
        elif len(source.present) and len(target.present):
            checks = (_constant, _categories) if source.is_text else (_constant, _sentinel, _unit)
            found += itertools.islice((s for check in checks for s in check(source, target)), 1)
        slips += [Slip(kind, name, f"{name!r} {text}.") for kind, text in found]
    return slips


def _clearly_more(share: float, of: Cells, other_share: float, other: Cells) -> bool:
    """A test of two proportions, on the scale that makes their variance constant."""
    rise = 2 * (np.arcsin(np.sqrt(share)) - np.arcsin(np.sqrt(other_share)))
    return bool(rise > _CLEAR * np.sqrt(1 / of.independent + 1 / other.independent))


def _both_ways(source: Cells, target: Cells) -> Iterator[tuple[Cells, str, Cells, str]]:
    yield target, "target", source, "source"
    yield source, "source", target, "target"


def _gaps(source: Cells, target: Cells) -> Iterator[tuple[Kind, str]]:
    if target.gaps > 2 * source.gaps and _clearly_more(target.gaps, target, source.gaps, source):
        shares = f"{percent(target.gaps)} of the target's rows, against {percent(source.gaps)}"
        yield "gaps", f"is empty in {shares} of the source's"


def _constant(source: Cells, target: Cells) -> Iterator[tuple[Kind, str]]:
    for cells, here, other, there in _both_ways(source, target):
        if len(cells.tally[0]) == 1 < len(other.tally[0]):
            value = cells.present[0]
            elsewhere = min(float(other.share_of(value)) / (1 - other.gaps), 1)
            known = attrs.evolve(cells, independent=cells.independent * (1 - cells.gaps))
            if elsewhere < 0.75 and _clearly_more(1, known, elsewhere, other):
                shown = repr(str(value)) if cells.is_text else spelled(value)
                rows = f"every {here} row" + (" that has it" if cells.gaps else "")
                yield "constant", f"is {shown} in {rows}, but varies in the {there}"


def _sentinel(source: Cells, target: Cells) -> Iterator[tuple[Kind, str]]:
    """One domain's lowest or highest value recurs, far from all its other values."""
    for cells, here, other, _ in _both_ways(source, target):
        levels, counts = cells.tally
        for end in 0, -1:
            rest = Cells(cells.present[cells.present != levels[end]], 1)
            if len(levels) < 2 or counts[end] < 3:
                continue
            low, high = rest.quantiles(0.1, 0.9)
            apart = abs(levels[end] - rest.present[end])
            steps = np.diff(np.union1d(rest.tally[0], other.tally[0]))
            if not len(steps) or apart < max((high - low) / 2, 4 * np.median(steps)):
                continue
            share, elsewhere = (float(side.share_of(levels[end])) for side in (cells, other))
            is_wild = apart > 3 * max(np.ptp(rest.present), np.ptp(other.present))
            if share > 3 * elsewhere and (is_wild or _clearly_more(share, cells, elsewhere, other)):
                where = f"{spelled(levels[end])} in {percent(share)} of the {here}'s rows"
                yield "sentinel", f"is {where}, far from its other values, like a code for a gap"


def _unit(source: Cells, target: Cells) -> Iterator[tuple[Kind, str]]:
    """A conversion takes away most of a clear difference."""
    before, chance = (
        distance(*(Cells(s.present, 1) for s in (source, target))),
        noise(source, target),
    )
    if before < 2 * chance:
        return

    def mends(converted: np.ndarray) -> bool:
        after = distance(Cells(source.present, 1), Cells(converted, 1))
        return after < min(before / 2, 0.35)

    for converted, here, there in (
        ((target.present - 32) / 1.8, "°F", "°C"),
        (target.present * 1.8 + 32, "°C", "°F"),
        (target.present - 273.15, "kelvin", "°C"),
        (target.present + 273.15, "°C", "kelvin"),
    ):
        celsius = source.present if there == "°C" else target.present
        if before > 0.6 and -60 < np.median(celsius) < 120 and np.ptp(celsius) and mends(converted):
            yield "unit", f"looks like {here} in the target and {there} in the source"
    sizes = [np.abs(side.present[side.present != 0]) for side in (source, target)]
    if not all(map(len, sizes)):
        return
    ratio = float(np.exp(np.log(sizes[1]).mean() - np.log(sizes[0]).mean()))
    factor = max(ratio, 1 / ratio)
    are_counts = all(
        (side.present % 1 == 0).all() and side.present[0] <= 1 for side in (source, target)
    )
    # A ratio a hair off would part values that are tied in both domains.
    rounded = _snapped(target.present / ratio, source)
    if factor > (8 if are_counts else 2) and mends(rounded):
        like = [f" ({pair}?)" for k, pair in _UNITS.items() if abs(factor / k - 1) < 0.05]
        change = f"{spelled(float(f'{factor:.3g}'))} times {'larger' if ratio > 1 else 'smaller'}"
        yield "unit", f"is about {change} in the target, as if in another unit{''.join(like[:1])}"


def _snapped(values: np.ndarray, like: Cells) -> np.ndarray:
    """Each value as the nearest one that `like` has."""
    levels = like.tally[0]
    return np.asarray(levels[((levels[1:] + levels[:-1]) / 2).searchsorted(values)])


def _categories(source: Cells, target: Cells) -> Iterator[tuple[Kind, str]]:
    levels, counts = target.tally
    new = ~np.isin(levels, source.tally[0])
    share = counts[new].sum() / len(target.values)
    # Good and Turing: as many rows are new by chance as have a category that was seen only once.
    by_chance = (source.tally[1] <= len(source.values) / source.independent).sum()
    if share > 3 * by_chance / source.independent and new.any():
        names = listing((repr(str(v)) for v in levels[new][np.argsort(-counts[new])]), most=3)
        yield (
            "categories",
            f"has new categories in {percent(share)} of the target's rows: {names}",
        )


def _swaps(columns: Mapping[str, tuple[Cells, Cells]]) -> Iterator[tuple[str, str]]:
    """Pairs of which each column in the target resembles the other in the source.

    Columns of one distribution, such as standardised ones, are told apart by their correlations.
    """
    names = list(columns)
    moved = np.array([distance(*columns[name]) for name in names])
    chance = np.array([noise(*columns[name]) for name in names])
    candidates = set(itertools.combinations(np.sort(np.argsort(-moved)[:_SWAP_CANDIDATES]), 2))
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


def _correlations_swapped(columns: list[tuple[Cells, Cells]]) -> Iterator[tuple[int, int]]:
    """Pairs whose correlations with other columns clearly changed, unless they are exchanged."""
    numeric = [at for at, (source, _) in enumerate(columns) if not source.is_text]
    if len(numeric) < 4:
        return
    ours, theirs = (_correlations([columns[at][side] for at in numeric]) for side in (0, 1))
    squares = (ours - theirs) ** 2
    own = squares.sum(axis=1)[:, None] - squares  # Column i against itself, without column j.
    crossed = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1) - 2 * ours @ theirs
    crossed -= ours**2 + theirs**2
    chance = (len(numeric) + 20) * noise(*columns[numeric[0]]) ** 2
    swapped = (np.minimum(own, own.T) > 3 * chance) & (crossed + crossed.T < (own + own.T) / 5)
    yield from ((numeric[i], numeric[j]) for i, j in np.argwhere(np.triu(swapped, 1)))


def _correlations(columns: list[Cells]) -> np.ndarray:
    """Of the columns' signs about their medians, with zeros on the diagonal."""
    medians = [cells.quantiles(0.5)[0] if len(cells.present) else 0 for cells in columns]
    signs = np.nan_to_num(np.sign(np.stack([cells.values for cells in columns], axis=1) - medians))
    signs -= signs.mean(axis=0)
    signs /= np.linalg.norm(signs, axis=0).clip(1e-12)
    return np.asarray(signs.T @ signs * (1 - np.eye(len(columns))))
