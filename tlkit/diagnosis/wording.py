"""The findings in plain words, for the terminal and the page alike."""

from collections.abc import Callable

import attrs
import numpy as np

from tlkit.core.errors import listing
from tlkit.core.response import Classes
from tlkit.diagnosis.distribution import percent
from tlkit.diagnosis.estimates.intervals import Estimate
from tlkit.diagnosis.findings import Findings
from tlkit.diagnosis.references import ADAPTED, UNADAPTED
from tlkit.registry import installed

_MEANINGS = {
    "label shift": "the same kinds of rows occur, in other proportions",
    "covariate shift": "the target is a different population, measured in the same way",
    "measurement shift": "the same things are measured differently, as by another instrument",
}
_WIDE = 0.15  # An interval of the accuracy that more labels should narrow.


@attrs.frozen
class Quantity:
    """A row of the table of estimates.

    `span` places the value, both ends and the source's figure on a scale from 0 to 1.
    """

    name: str
    value: str
    interval: str
    in_source: str
    span: tuple[float, float, float, float | None]


def headline(found: Findings) -> str:
    shift = found.shift
    if shift.verdict == "no shift" and found.data_errors:
        return "No shift was found in the rows as a whole, but some columns look wrong."
    if shift.verdict == "no shift":
        return "No shift was found: the target looks like more rows of the source."
    if shift.verdict in _MEANINGS:
        return f"The data point to {shift.verdict}: {_MEANINGS[shift.verdict]}."
    if not shift.shifted:
        return "There are too few distinct rows to tell whether the target differs from the source."
    first, second = sorted(_MEANINGS, key=lambda kind: -shift.support[kind])[:2]
    return (
        f"The target differs from the source, but the data cannot tell how. Either "
        f"{_MEANINGS[first]} ({first}), or {_MEANINGS[second]} ({second})."
    )


def trust(found: Findings) -> str:
    is_default = found.model in installed().claimants(UNADAPTED)
    model = "Without adaptation, a model" if is_default else f"The model ({found.model})"
    score, held_out = quantities(found)[0], float(found.held_out[0])
    if isinstance(found.response, Classes):
        claim = f"get about {score.value} of the target's rows right"
        usual = f"gets {held_out:.0%}"
    else:
        claim = f"miss {found.response.names[0]!r} by about {score.value} in the target"
        usual = f"misses by {_figure(held_out, held_out)}"
    return f"{model} should {claim} ({score.interval}). On held-out source rows, a model {usual}."


def row_counts(found: Findings) -> str:
    rows = found.rows
    pooled = f" from {len(found.sources)} sources" if found.sources else ""
    shots = f"{rows['shots']:,}" if rows["shots"] else "no"
    return (
        f"{rows['source']:,} source rows{pooled}, {rows['target']:,} target rows, and {shots} "
        f"target label{'s' * (rows['shots'] != 1)}."
    )


def caveat(found: Findings) -> str:
    """What the estimates cannot know."""
    if found.rows["shots"]:
        return ""
    if found.shift.support["measurement shift"] > 0.5:
        what = "class shares" if found.shares else "mean"
        return (
            f"Without labels, a change in the {what} is hard to tell from a change of measurement, "
            "so the truth may lie further from the source than this."
        )
    return "Without labels, nothing can show whether the same rows now have other answers."


def quantities(found: Findings) -> list[Quantity]:
    """The model's score, and then the target's labels."""
    if isinstance(found.response, Classes):
        names = [f"share of {label}" for label in found.response.labels.tolist()]
        return [
            *_rows(["accuracy"], found.accuracy, None, _points, (0, 1)),
            *_rows(names, found.shares, found.in_source, _points, (0, 1)),
        ]
    outputs = found.response.names
    return [
        *_rows([f"error (RMSE) in {name}" for name in outputs], found.error, None, _figure),
        *_rows([f"mean of {name}" for name in outputs], found.mean, found.in_source, _figure),
    ]


def data_errors(found: Findings) -> list[str]:
    """Two swapped columns share one sentence."""
    return list(dict.fromkeys(error.text for error in found.data_errors))


def advice(found: Findings) -> list[str]:
    """What to do next, most urgent first."""
    steps, is_default = _about_the_data(found), found.model in installed().claimants(UNADAPTED)
    fit = " ".join(["tlkit fit", *installed().claimants(ADAPTED)[:1]])
    if found.shifted and not is_default and (found.unfamiliar or 0) > 0.5:
        steps.append(
            f"{percent(found.unfamiliar or 0)} of the target's rows are like nothing that the "
            "model has seen. Fit it again with this target."
        )
    if not found.shifted and found.rows["shots"] and _falls_short(found):
        steps.append(
            "The rows look alike, but the labels show that the model does worse here: the same "
            f"rows may now have other answers. Label more, and give them to `{fit}` as "
            "`--shots`."
        )
    elif found.verdict == "no shift":
        steps.append("No adaptation is needed. Check a few of the answers from time to time.")
    elif not found.shifted:
        steps.append("Collect more rows. The target's need no labels.")
    if found.shifted and not found.rows["shots"]:
        steps.append(
            "Label a few rows: `tlkit suggest -n 10` chooses them. Give them as `--shots` to `fit` "
            "for a better model, and to `diagnose` for narrower intervals."
        )
    elif found.shifted and (not found.accuracy or found.accuracy.high - found.accuracy.low > _WIDE):
        steps.append(
            "More labels would narrow the intervals. `tlkit suggest` with these `--shots` chooses "
            "the next rows."
        )
    if found.shifted and is_default:
        steps.append(f"Run `{fit}` on the same files. It adapts only as far as the data support.")
    return steps or ["Use the model, and check a few of its answers from time to time."]


def _about_the_data(found: Findings) -> list[str]:
    kinds, steps = {error.kind for error in found.data_errors}, []
    if kinds - {"missing"}:
        steps.append(
            "Check the likely errors against the raw data. Correct them, or leave a column out "
            "with `--ignore`."
        )
    if kinds & {"sentinel", "constant"}:
        steps[0] += " Declare a code for missing values with `--set files.missing=COLUMN:VALUE`."
    if empty := [repr(error.column) for error in found.data_errors if error.kind == "missing"]:
        steps.append(
            f"Find out why values of {listing(empty, most=3)} are missing. `fit` fills in numbers "
            "with the median; if they are not missing at random, use `--ignore`."
        )
    return steps


def _falls_short(found: Findings) -> bool:
    """Whether the model clearly does worse than can be done within the source."""
    if found.error:
        return bool(np.any(found.error.low > 1.5 * found.held_out))
    return bool(found.accuracy and found.accuracy.high < found.held_out[0] - 0.1)


def _rows(
    names: list[str],
    estimate: Estimate | None,
    in_source: np.ndarray | None,
    spell: Callable[[float, float], str],
    scale: tuple[float, float] | None = None,
) -> list[Quantity]:
    assert estimate
    rows = []
    for at, numbers in enumerate(np.column_stack(attrs.astuple(estimate)).tolist()):
        width = numbers[2] - numbers[1]
        value, low, high = (spell(number, width) for number in numbers)
        before = None if in_source is None else float(in_source[at])
        ends = [*numbers, before or 0]
        start, end = scale or (min(ends), max(ends))
        a, b, c, d = ((number - start) / ((end - start) or 1) for number in ends)
        span = a, b, c, None if before is None else d
        was = "" if before is None else spell(before, width)
        rows.append(Quantity(names[at], value, f"{low} to {high}", was, span))
    return rows


def _points(share: float, width: float = 1) -> str:
    return f"{share:.0%}"


def _figure(value: float, width: float) -> str:
    """With the digits that give the `width` of its interval two."""
    decimals = 1 - int(np.floor(np.log10(width))) if width > 0 else 3
    return f"{value:.{max(decimals, 0)}f}" if abs(decimals) < 9 else f"{value:.4g}"
