"""The findings of a results folder that tlkit 0.1.0 wrote, in today's form."""

import contextlib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import cattrs

from tlkit.study.ranking import summarised
from tlkit.study.records import Entry, Findings


def from_format_1(document: dict[str, Any], study: Path) -> Findings:
    """All that it states is kept, and what it lacks is added."""
    conditions = [condition | {"units": condition["tasks"]} for condition in document["conditions"]]
    old = cattrs.structure(document | {"conditions": conditions, "entries": []}, Findings)
    old = attrs.evolve(old, entries=list(_entries(old, study)))
    new = summarised(old, {})
    deviations = {(s.method, s.condition): s.deviation for s in new.summary}
    summary = [attrs.evolve(s, deviation=deviations[s.method, s.condition]) for s in old.summary]
    pairs = zip(old.tasks, new.tasks, strict=True)
    tasks = [attrs.evolve(stored, deviation=found.deviation) for stored, found in pairs]
    return attrs.evolve(new, conditions=old.conditions, summary=summary, tasks=tasks)


def _entries(old: Findings, study: Path) -> Iterator[Entry]:
    """A point of a grid was known only by its label, as in `rtl[rounds=1]`."""
    names = {}  # The plugin's name behind each label, which only the study file has.
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        document = tomllib.loads(study.read_text("utf-8"))
        listed = [*document["methods"], *document.get("dataset", ())]
        names = {entry["label"]: entry["name"] for entry in listed if isinstance(entry, dict)}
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
