"""The findings in plain words, for the terminal and the page alike."""

from collections.abc import Callable

import attrs
import numpy as np

from tlkit.core.response import Classes
from tlkit.diagnosis.cells import percent
from tlkit.diagnosis.estimate import Estimate
from tlkit.diagnosis.findings import Findings, Shift

_MEANINGS = {
    "label shift": "the same kinds of rows occur, in other proportions",
    "covariate shift": "the target is another population, measured in the same way",
    "measurement shift": "the same things are measured differently, as by another instrument",
}
_WIDE = 0.15


@attrs.frozen
class Quantity:
    """A row of the table of estimates. `span` places its numbers on a scale from 0 to 1."""

    name: str
    value: str
    interval: str
    in_source: str
    span: tuple[float, float, float, float | None]


def headline(shift: Shift) -> str:
    if shift.verdict == "no shift":
        return "No shift was found: the target looks like more rows of the source."
    if shift.verdict in _MEANINGS:
        return f"The data point to {shift.verdict}: {_MEANINGS[shift.verdict]}."
    if not shift.shifted:
        return "The target has too few rows to tell whether it differs from the source."
    first, second = sorted(_MEANINGS, key=lambda kind: -shift.support[kind])[:2]
    return (
        f"The target differs from the source, but the data cannot tell how. Either "
        f"{_MEANINGS[first]} ({first}), or {_MEANINGS[second]} ({second})."
    )


def basis(found: Findings) -> str:
    rows = found.rows
    pooled = f" from {len(found.sources)} sources" if found.sources else ""
    shots = f"{rows['shots']:,}" if rows["shots"] else "no"
    return (
        f"{rows['source']:,} source rows{pooled}, {rows['target']:,} target rows, and {shots} "
        f"target label{'s' * (rows['shots'] != 1)}."
    )


def trust(found: Findings) -> str:
    is_default = found.model == "source-only"
    model = "Without adaptation, a model" if is_default else f"The model ({found.model})"
    score, control = quantities(found)[0], float(found.control[0])
    if isinstance(found.response, Classes):
        return (
            f"{model} should get about {score.value} of the target's rows right "
            f"({score.interval}). Within the source, {_points(control)} can be reached."
        )
    return (
        f"{model} should miss {found.response.names[0]!r} by about {score.value} in the target "
        f"({score.interval}). Within the source, {_figure(control, control)} can be reached."
    )


def quantities(found: Findings) -> list[Quantity]:
    """The model's score, and then the target's labels."""
    if isinstance(found.response, Classes):
        assert found.accuracy
        assert found.shares
        names = [f"share of {label}" for label in found.response.labels.tolist()]
        return [
            *_rows(["accuracy"], found.accuracy, None, _points, (0, 1)),
            *_rows(names, found.shares, found.in_source, _points, (0, 1)),
        ]
    assert found.error
    assert found.mean
    outputs = found.response.names
    return [
        *_rows([f"error (RMSE) in {name}" for name in outputs], found.error, None, _figure),
        *_rows([f"mean of {name}" for name in outputs], found.mean, found.in_source, _figure),
    ]


def warnings(found: Findings) -> list[str]:
    """The likely slips, with each swap once."""
    slips = found.slips
    swaps = [slip for slip in slips if slip.kind == "swapped"]
    echoes = [
        s
        for at, s in enumerate(swaps)
        if any(e.text.endswith(f" {s.column!r}.") for e in swaps[:at])
    ]
    return [slip.text for slip in slips if slip not in echoes]


def advice(found: Findings) -> list[str]:
    """What to do next, most urgent first."""
    steps = []
    if found.slips:
        steps.append(
            "Check the likely slips against the raw data. Mend them, declare a code for gaps with "
            "`--set files.missing=`, or leave a column out with `--ignore`."
        )
    if found.shifted and found.model != "source-only" and (found.unfamiliar or 0) > 0.5:
        steps.append(
            f"{percent(found.unfamiliar or 0)} of the target's rows are like nothing that the "
            "model has seen. Fit it again with this target."
        )
    if not found.shifted and found.rows["shots"] and _falls_short(found):
        steps.append(
            "The rows look alike, but the labels show that the model does worse here: the same "
            "rows may now have other answers. Label more, and fit `auto` with them as `--shots`."
        )
    elif found.verdict == "no shift":
        steps.append(
            "No adaptation is needed. Only labels can show whether the same rows now have other "
            "answers, so check a few from time to time."
        )
    elif not found.shifted:
        steps.append("Collect more target rows. They need no labels.")
    elif found.model == "source-only":
        steps.append("Fit `auto` on both domains. It adapts only as far as this evidence supports.")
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
    return steps or ["Use the model, and check a few of its answers from time to time."]


def _falls_short(found: Findings) -> bool:
    """Whether the model clearly does worse than can be done within the source."""
    if found.error:
        return bool(np.any(found.error.low > 1.5 * found.control))
    return bool(found.accuracy and found.accuracy.high < found.control[0] - 0.1)


def _rows(
    names: list[str],
    estimate: Estimate,
    in_source: np.ndarray | None,
    spell: Callable[[float, float], str],
    scale: tuple[float, float] | None = None,
) -> list[Quantity]:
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
