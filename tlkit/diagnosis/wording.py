"""The findings in plain words, for the terminal and the page alike."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from tlkit.core.errors import listing
from tlkit.core.response import Classes
from tlkit.diagnosis.assessment import Assessment
from tlkit.diagnosis.columns import percent
from tlkit.diagnosis.estimates import Estimate

_MEANINGS = {
    "label shift": "the same kinds of rows occur, in other proportions",
    "covariate shift": "the target is a different population, measured in the same way",
    "measurement shift": "the same things are measured differently, as by another instrument",
}


class Quantity(NamedTuple):
    """A row of the table of estimates.

    `span` places the value, both ends and any figure of the source on a scale from 0 to 1.
    """

    name: str
    value: str
    interval: str
    in_source: str
    span: list[float]


def answer(found: Assessment) -> str:
    if found.trusted:
        return "Yes, the model can be trusted on the target."
    if found.trusted is False:
        blind = "tells the classes apart no better than guessing"
        why = blind if found.is_useless else "does worse"
        return f"No, the model cannot be trusted on the target: it {why} there."
    which = "more labels" if found.rows["shots"] else "labels"
    return f"Only {which} can tell whether the model can be trusted on the target."


def change(found: Assessment) -> str:
    shift = found.shift
    if not found.rows["source"]:
        return "The model keeps no summary of its source, so nothing shows what has changed."
    if shift.verdict == "no shift" and any(feature.is_broken for feature in found.features):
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


def performance(found: Assessment) -> str:
    model = "Without adaptation, a model" if found.adapter else f"The model ({found.model})"
    score, held_out = quantities(found)[0], 0 if found.held_out is None else found.held_out[0]
    if isinstance(found.response, Classes):
        claim = f"get about {score.value} of the target's rows right"
        usual = f"gets {held_out:.0%}"
    else:
        claim = f"miss {found.response.names[0]!r} by about {score.value} in the target"
        usual = f"misses by {_figure(held_out, held_out)}"
    beside = "" if found.held_out is None else f" In the source, a model {usual}."
    return f"{model} should {claim} ({score.interval}).{beside}"


def row_counts(found: Assessment) -> str:
    rows = found.rows
    pooled = f" from {len(found.sources)} sources" if found.sources else ""
    source = f"{rows['source']:,} source rows{pooled}" if rows["source"] else "no source rows"
    source = f"a summary of {source}" if found.from_summary and rows["source"] else source
    shots = f"{rows['shots'] or 'no'} target label{'s' * (rows['shots'] != 1)}"
    return f"{source}, {rows['target']:,} target rows, and {shots}."


def caveat(found: Assessment) -> str:
    """What the estimates cannot know."""
    if found.contradicted:
        return "The rows contradict the class shares that were given. Check those."
    if found.rows["shots"] and not found.rows["tests"]:
        return "The model was fitted on those labels, so they cannot test it."
    if found.rows["shots"]:
        return ""
    return "Without labels, nothing can show whether the same rows now have other answers."


def quantities(found: Assessment) -> list[Quantity]:
    """The model's scores, and then the target's labels."""
    if not isinstance(found.response, Classes):
        outputs = found.response.names
        return [
            *_rows([f"error (RMSE) in {name}" for name in outputs], found.error, found.held_out),
            *_rows([f"mean of {name}" for name in outputs], found.mean, found.in_source),
        ]
    labels, shares = found.response.labels.tolist(), found.in_source
    negative = labels[labels[0] == found.positive] if len(labels) == 2 else None
    commonest = None if shares is None else [shares.max()]
    table = [
        (["accuracy"], found.accuracy, found.held_out),
        (["always the commonest class"], found.baseline, commonest),
        ([f"sensitivity (finds {found.positive})"], found.sensitivity, None),
        ([f"specificity (finds {negative})"], found.specificity, None),
        (["AUC"], found.auc, None),
        ([f"share of {label}" for label in labels], found.shares, shares),
    ]
    return [row for line in table for row in _rows(*line, are_shares=True)]


def parts(found: Assessment) -> list[list[str]]:
    """A table of the batches or subgroups, with its header."""
    score = quantities(found)[0].name
    table = [["", "rows", "labels", score, "90% interval", "trusted", "change", "likely errors"]]
    for name, part in found.by.items():
        trusted = {True: "yes", False: "no", None: "unclear"}[part.trusted]
        counts = f"{part.rows['target']:,}", f"{part.rows['shots']:,}"
        errors = listing([feature.name for feature in part.features if feature.is_broken], most=2)
        table.append([name, *counts, *quantities(part)[0][1:3], trusted, part.verdict, errors])
    return table


def score(found: Assessment) -> list[float]:
    """The accuracy or the first error, and the ends of its interval."""
    estimate = found.accuracy or found.error
    assert estimate
    return [float(np.ravel(end)[0]) for end in attrs.astuple(estimate)]


def chart_range(found: Assessment) -> tuple[float, float]:
    ends = [end for part in found.by.values() for end in score(part)]
    ends += [] if found.held_out is None else [found.held_out[0]]
    return (min(min(ends) // 0.2, 4) * 0.2, 1) if found.accuracy else (0, max(ends) or 1)


def data_errors(found: Assessment) -> list[str]:
    """Two swapped columns share one sentence."""
    return list(dict.fromkeys(error.text for error in found.data_errors))


def advice(found: Assessment) -> list[str]:
    """What to do next, most urgent first."""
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
    if found.shifted and not found.adapter and (found.unfamiliar or 0) > 0.5:
        steps.append(f"{percent(found.unfamiliar or 0)} of the target's rows are new to the model.")
    if found.trusted is False and not found.shifted and found.rows["tests"]:
        steps.append(
            "The rows look alike, but the labels show that the model does worse here: the same "
            "rows may now have other answers. Label more, and give them to `fit` as `--shots`."
        )
    elif found.trusted is None and found.rows["shots"]:
        steps.append(
            "More labels would narrow the intervals. `tlkit suggest` with these `--shots` chooses "
            "the next rows."
        )
    elif not found.trusted and not found.rows["shots"]:
        steps.append(
            "Label a few rows: `tlkit suggest -n 20` chooses them. Give them as `--shots` to "
            "`diagnose` for narrower intervals, and to `fit` for a better model."
        )
    if found.verdict == "no shift" and found.trusted is not False:
        steps.append("No adaptation is needed. Check a few of the answers from time to time.")
    elif found.shifted and not found.trusted:
        how = f"Run `tlkit fit {found.adapter}` on the same files"
        how = how if found.adapter else "Update the model on this target with `fit --from`"
        steps.append(f"{how}. It adapts only as far as the data support.")
    return steps or ["Use the model, and check a few of its answers from time to time."]


def _rows(
    names: list[str], estimate: Estimate | None, in_source: Any, are_shares: bool = False
) -> list[Quantity]:
    rows = []
    for at, numbers in enumerate(np.column_stack(attrs.astuple(estimate)) if estimate else ()):
        ends = [*numbers.tolist(), *([] if in_source is None else [float(in_source[at])])]
        texts = [f"{end:.0%}" if are_shares else _figure(end, ends[2] - ends[1]) for end in ends]
        start, end = (0, 1) if are_shares else (min(ends), max(ends))
        span = [(number - start) / ((end - start) or 1) for number in ends]
        interval = f"{texts[1]} to {texts[2]}"
        rows.append(Quantity(names[at], texts[0], interval, "".join(texts[3:]), span))
    return rows


def _figure(value: float, width: float) -> str:
    """With the digits that give the `width` of its interval two."""
    decimals = 1 - int(np.floor(np.log10(width))) if width > 0 else 3
    return f"{value:.{max(decimals, 0)}f}" if abs(decimals) < 9 else f"{value:.4g}"
