"""Opening the results of format 1. All that they state is kept, and what they lack is added."""

import contextlib
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from tlkit.study.records import Entry, Findings
from tlkit.study.statistics.ranking import summarised


def is_format_1(document: dict[str, Any]) -> bool:
    """The folder's marker cannot tell, as a new run updates it before it has any results."""
    return "entries" not in document


def wrote_study(study: Path, results: Path) -> bool:
    """Its study files bear no checksum, so one must be as tlkit lays it out, and not newer."""
    import tomli_w

    with contextlib.suppress(OSError, ValueError):
        text = study.read_text("utf-8")
        if study.stat().st_mtime <= results.stat().st_mtime and text.startswith("methods"):
            is_as_written = tomli_w.dumps(tomllib.loads(text)) == text
            return is_as_written and is_format_1(json.loads(results.read_bytes()))
    return False


def upgraded(document: dict[str, Any], study: Path) -> Findings:
    import cattrs

    conditions = [condition | {"units": condition["tasks"]} for condition in document["conditions"]]
    old = cattrs.structure(document | {"conditions": conditions, "entries": []}, Findings)
    old = attrs.evolve(old, entries=list(_entries(old, _names(study))))
    new = summarised(old, {})
    by_method = {(summary.method, summary.condition): summary for summary in new.summary}
    return attrs.evolve(
        old,
        summary=[
            attrs.evolve(s, deviation=by_method[s.method, s.condition].deviation)
            for s in old.summary
        ],
        tasks=[
            attrs.evolve(a, deviation=b.deviation)
            for a, b in zip(old.tasks, new.tasks, strict=True)
        ],
        contrasts=new.contrasts,
        datasets=new.datasets,
    )


def _names(study: Path) -> dict[str, str]:
    """The plugin's name behind each label, which only the study file has."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        document = tomllib.loads(study.read_text("utf-8"))
        entries = [*document["methods"], *document.get("dataset", ())]
        return {entry["label"]: entry["name"] for entry in entries if isinstance(entry, dict)}
    return {}


def _entries(old: Findings, names: dict[str, str]) -> Iterator[Entry]:
    """A point of a grid was known only by its label, as in `rtl[rounds=1]`."""
    labels = {trial.method: "solver" for trial in old.trials}
    labels |= {trial.dataset: "dataset" for trial in old.trials if trial.dataset}
    gained_over = {summary.baseline for summary in old.summary}
    for label, kind in labels.items():
        family = label if label in old.settings else label.rpartition("[")[0]
        parameters = dict(old.settings.get(family, {}))
        point = dict(re.findall(r"(\w+)=(.*?)(?=,\w+=|\]$)", label.removeprefix(family)))
        for name, text in point.items():
            spelled = {str(value).lower(): value for value in parameters[name]}
            parameters[name] = spelled.get(text.lower().replace("auto", "none"), text)
        name = names.get(family, family)
        yield Entry(
            label=label,
            kind=kind,
            name=name,
            family=family,
            parameters=parameters,
            swept=list(point),
            is_baseline=name in ("source-only", "target-only", "pooled") or label in gained_over,
        )
