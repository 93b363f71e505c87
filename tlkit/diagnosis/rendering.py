"""The findings as text, as JSON and as a page."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from tlkit.core.response import Classes
from tlkit.diagnosis import wording
from tlkit.diagnosis.assessment import Assessment
from tlkit.diagnosis.distribution import Histogram
from tlkit.tables.text import columns, printable, render_page

PAGE_SIGNATURE = '<meta name="generator" content="tlkit diagnose">'
_BARS = " ▁▂▃▄▅▆▇█"
ASCII_BARS = str.maketrans(_BARS, " _.-:=+*#")
_MOST_ERRORS, _MOST_COLUMNS, _MOST_ESTIMATES = 10, 5, 16
_LEGEND = (
    "moved: 0% is the same distribution, 100% no overlap. reliance: the column's share in the "
    "model's answers. typical: the median (quartiles), or the commonest value."
)


def as_text(found: Assessment) -> str:
    return "\n".join(_lines(found))


def as_json(found: Assessment) -> str:
    return json.dumps(_document(found), indent=2, allow_nan=False)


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


def as_html(found: Assessment, whole_page: bool) -> str:
    template = "page.html" if whole_page else "findings.html"
    return render_page(
        __package__, template, found=found, wording=wording, signature=PAGE_SIGNATURE
    )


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
    estimates = [
        [f"  {q.name}", q.value, q.interval, q.in_source] for q in wording.quantities(found)
    ]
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
