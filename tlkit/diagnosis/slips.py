"""Changes in a column that look like a mistake in the data rather than like another population."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Literal

import attrs
import numpy as np

from tlkit.core.errors import listing
from tlkit.diagnosis.cells import Cells, distance, noise, percent, spelled
from tlkit.diagnosis.swaps import swapped_pairs

Kind = Literal["constant", "sentinel", "unit", "swapped", "categories", "gaps"]

_CLEAR = 4.0  # Standard errors. Many columns are searched, and most hold no slip.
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
    for first, second in swapped_pairs(columns):
        swapped |= {first: second, second: first}
    for name, (source, target) in columns.items():
        found = [*_gaps(source, target)]
        if name in swapped:
            found = [("swapped", f"seems to have changed places with {swapped[name]!r}")]
        elif len(source.present) and len(target.present):
            checks = (
                (_constant, _categories)
                if source.is_text
                else (_constant, _sentinel, _temperature, _unit)
            )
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


def _temperature(source: Cells, target: Cells) -> Iterator[tuple[Kind, str]]:
    for cells, here, other, there in _both_ways(source, target):
        low, high = other.quantiles(0.1, 0.9)
        scales = {"°F": (cells.present - 32) / 1.8, "kelvin": cells.present - 273.15}
        for scale, celsius in scales.items():
            if -40 < low < high < min(low + 40, 110) and _mends(cells, celsius, other, 0.7):
                yield "unit", f"looks like {scale} in the {here} and °C in the {there}"


def _unit(source: Cells, target: Cells) -> Iterator[tuple[Kind, str]]:
    sides = source.present, target.present
    sizes = [np.abs(side[side != 0]) for side in sides]
    if not all(map(len, sizes)):
        return
    ratio = float(np.exp(np.log(sizes[1]).mean() - np.log(sizes[0]).mean()))
    factor = max(ratio, 1 / ratio)
    are_counts = all((side % 1 == 0).all() and side[0] <= 1 for side in sides)
    # Populations differ by small factors too, but then they overlap.
    least = 0.75 if factor < 5 else 0
    # A ratio a hair off would part values that are tied in both domains.
    converted = _snapped(target.present / ratio, source)
    if factor > (8 if are_counts else 2) and _mends(target, converted, source, least):
        like = [f" ({pair}?)" for k, pair in _UNITS.items() if abs(factor / k - 1) < 0.05]
        change = f"{spelled(float(f'{factor:.3g}'))} times {'larger' if ratio > 1 else 'smaller'}"
        yield "unit", f"is about {change} in the target, as if in another unit{''.join(like[:1])}"


def _mends(cells: Cells, converted: np.ndarray, other: Cells, least: float) -> bool:
    """Whether a conversion takes away most of a clear distance of at least `least`."""
    goal = Cells(other.present, 1)
    before, after = (distance(Cells(values, 1), goal) for values in (cells.present, converted))
    return before > max(least, 2 * noise(cells, other)) and after < min(before / 2, 0.35)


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
