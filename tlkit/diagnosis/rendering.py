"""`tlkit.Diagnosis`: the findings as text, as JSON and as a page."""

import json
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.errors import unknown
from tlkit.core.response import Classes
from tlkit.diagnosis import wording
from tlkit.diagnosis.assessment import Assessment
from tlkit.diagnosis.columns import Histogram
from tlkit.store.atomic import write_text
from tlkit.tables.text import columns, printable, render_page

PAGE_SIGNATURE = '<meta name="generator" content="tlkit diagnose">'
_BARS = " ▁▂▃▄▅▆▇█"
ASCII_BARS = str.maketrans(_BARS, " _.-:=+*#")
_MOST_ERRORS, _MOST_COLUMNS, _MOST_ESTIMATES = 10, 5, 16
_LEGEND = (
    "moved: 0% is the same distribution, 100% no overlap. reliance: the column's share in the "
    "model's answers. typical: the median (quartiles), or the commonest value."
)


class Diagnosis(Assessment):
    """What `diagnose` found. It prints in plain words, and shows as a page in a notebook.

    Args:
        trusted: Whether the model does about as well as in the source, or None if unclear.
        verdict: `"no shift"`, `"label shift"`, `"covariate shift"`, `"measurement shift"`, or
            `"cannot tell"` if no kind stands out or there are too few distinct rows.
        shifted: Whether the domains clearly differ.
        shift: The `support` for each kind of shift, and the `p_value` of the difference.
        accuracy: For classes, the model's accuracy on the target: an `Estimate` from 0 to 1.
        baseline: The accuracy of always answering the target's commonest class.
        sensitivity: For two classes, the share of the `positive` one that the model finds. That is
            the rarer one in the source. `specificity` and `auc` go with it.
        shares: For classes, the target's class shares, in the order of the source's classes.
        contradicted: Whether the rows clearly contradict the `shares` that were given.
        error: For values, the model's root mean squared error in each output.
        mean: For values, the target's mean in each output.
        in_source: The source's shares or means.
        held_out: The accuracy or error of a model on held-out source rows.
        features: The columns, most important first. Each has a `name`, how far it `moved` and the
            model's `reliance` on it (both from 0 to 1), its `data_errors` and a `histogram`.
        data_errors: Likely errors in the data, each with a `kind`, a `column` and a `text`.
        sources: With several sources, each one's own `shift`, nearest first.
        unfamiliar: The share of target rows that are new to the model, if it can tell.
        by: With `by`, a `Diagnosis` for each batch or subgroup.
    """

    __slots__ = ()

    def render(self, format: str = "table") -> str:
        """As `table` or `json`."""
        if format == "json":
            return json.dumps(_document(self), indent=2, allow_nan=False)
        if format != "table":
            raise unknown("format", format, ["table", "json"])
        return "\n".join(_lines(self))

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML page that needs no other file and no network."""
        write_text(Path(path), self._repr_html_("page.html"))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self, page: str = "findings.html") -> str:
        return render_page(__package__, page, found=self, wording=wording, signature=PAGE_SIGNATURE)


def _document(found: Assessment) -> dict[str, Any]:
    def plain(_: Any, __: Any, value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    shown = attrs.filters.exclude("by", "stopgap", "adapter")
    fields = attrs.asdict(found, filter=shown, value_serializer=plain)
    [names] = fields.pop("response").values()
    for written, feature in zip(fields["features"], found.features, strict=True):
        written["is_clear"] = feature.is_clear
    document = {
        "trusted": found.trusted,
        **fields.pop("shift"),
        "summary": [wording.answer(found), wording.change(found), wording.performance(found)],
        "advice": wording.advice(found),
        "classes" if isinstance(found.response, Classes) else "outputs": names,
    }
    document |= {name: value for name, value in fields.items() if value is not None}
    parts = {name: _document(part) for name, part in found.by.items()}
    return document | ({"by": parts} if parts else {})


def _lines(found: Assessment) -> Iterator[str]:
    for sentence in wording.answer, wording.change, wording.performance:
        yield from _wrapped(sentence(found))
    if found.by:
        yield ""
        yield from columns(wording.parts(found))
    if errors := wording.data_errors(found):
        yield "\nLikely data errors"
        for error in errors[:_MOST_ERRORS]:
            yield from _wrapped(error, "  - ")
        yield from _rest(len(errors) - _MOST_ERRORS)
    if moved := [f for f in found.features if f.is_clear and (found.shifted or f.data_errors)]:
        rows = [["Columns that moved", "moved", "reliance", "", "typical", "distribution"]]
        for feature in moved[:_MOST_COLUMNS]:
            ours, theirs = _sparklines(feature.histogram)
            sizes = f"{feature.moved:.0%}", f"{feature.reliance:.0%}"
            rows.append([f"  {feature.name}", *sizes, "source", feature.source, ours])
            rows.append(["", "", "", "target", feature.target, theirs])
        yield ""
        yield from columns(rows)
        yield from _rest(len(moved) - _MOST_COLUMNS)
        yield from _wrapped(_LEGEND, "  ")
    if found.sources:
        yield ""
        each = ([f"  {name}", shift.verdict] for name, shift in found.sources.items())
        yield from columns([["Sources, nearest first", "verdict"], *each])
    estimates = [[f"  {name}", *figures] for name, *figures, _ in wording.quantities(found)]
    yield ""
    header = ["Estimates for the target", "estimate", "90% interval", "source"]
    yield from columns([header, *estimates[:_MOST_ESTIMATES]], numeric=True)
    yield from _rest(len(estimates) - _MOST_ESTIMATES)
    yield from _wrapped(f"From {wording.row_counts(found)} {wording.caveat(found)}", "  ")
    yield "\nNext"
    for number, step in enumerate(wording.advice(found), 1):
        yield from _wrapped(step, f"  {number}. ")


def _wrapped(text: str, start: str = "") -> list[str]:
    """A `command` stays on one line: its spaces are hidden as a character that no text keeps."""
    text = re.sub("`.{,40}?`", lambda command: command[0].replace(" ", "\0"), printable(text))
    indents: dict[str, Any] = {"initial_indent": start, "subsequent_indent": " " * len(start)}
    lines = textwrap.wrap(text, 96, break_on_hyphens=False, **indents)
    return [line.replace("\0", " ") for line in lines]


def _rest(count: int) -> list[str]:
    return [f"  and {count} more"] if count > 0 else []


def _sparklines(histogram: Histogram) -> list[str]:
    """Each is as tall as its own tallest bar."""
    sides = histogram.source, histogram.target
    heights = (np.ceil(8 * (side / (side.max(initial=0) or 1))).astype(int) for side in sides)
    return [f"|{''.join(_BARS[height] for height in side)}|" for side in heights]
