"""`tlkit.diagnose`: what changed, and how far to trust a model on the target."""

import datetime
import os
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.errors import unknown
from tlkit.core.response import Classes
from tlkit.diagnosis import rendering
from tlkit.diagnosis.assessment import Assessment, Shift
from tlkit.diagnosis.estimates import ClassPrior, Observations, ValuePrior
from tlkit.diagnosis.features import Columns, moment_change
from tlkit.diagnosis.models import ADAPTED, Panel
from tlkit.diagnosis.sampled import SampledTask
from tlkit.registry import Registry, installed
from tlkit.store.atomic import write_text
from tlkit.tables.locations import is_path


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
        formats = {"table": rendering.as_text, "json": rendering.as_json}
        if format not in formats:
            raise unknown("format", format, formats)
        return formats[format](self)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML page that needs no other file and no network."""
        write_text(Path(path), rendering.as_html(self, whole_page=True))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return rendering.as_html(self, whole_page=False)


def diagnose(
    source: Any,
    target: Any = None,
    *,
    model: Any = None,
    shots: Any = None,
    by: Any = None,
    seed: int = 0,
    registry: Registry | None = None,
    **keywords: Any,
) -> Diagnosis:
    """Compare a target with its source, and estimate how well a model does on it.

    `source`, `target`, `shots` and keywords such as `label`, `group` and `shares` are as for `fit`.
    The source may be a model, which is then the one that is evaluated. Beside source rows, `model`
    is a fitted model or its file, and `predictions` names columns of stored answers, as for
    `adopt`; without either, an unadapted model is evaluated. `shots` narrow the estimates, and need
    not be a random sample. `by` names a column of the target, or has a value for each of its rows,
    and adds the findings for each batch or subgroup.
    """
    registry = registry or installed()
    given = {"model": model, "source": source, "target": target, "shots": shots}
    listed = {role: one if isinstance(one, list) else [one] for role, one in given.items()}
    files = {role: [str(p) for p in some[:20] if is_path(p)] for role, some in listed.items()}
    aside = by if isinstance(by, str) else None
    data = SampledTask.read(source, target, shots, model, seed, registry, aside, **keywords)
    parts = {} if by is None else data.parts(by)
    panel = Panel.fit(data, registry)
    columns = Columns.of(data, panel)
    common: dict[str, Any] = {
        "model": panel.name,
        "response": data.task.response,
        "date": datetime.date.today().isoformat(),
        "files": {role: paths for role, paths in files.items() if paths},
        "from_summary": data.has_stand_ins,
        "held_out": panel.held_out,
        "adapter": registry.role(ADAPTED)[0] if data.inputs.model is None else None,
    }
    by_part = {name: Diagnosis(**common, **_assess(p, panel, columns)) for name, p in parts.items()}
    return Diagnosis(**common, **_assess(data, panel, columns), by=by_part)


def _assess(data: SampledTask, panel: Panel, columns: Columns) -> dict[str, Any]:
    """The findings for the whole target, or for a part of it."""
    features = columns.compared(data)
    shift = Shift.of(data, data.distinct[0], features)
    seen = panel.observe(data, 1 - shift.support["no shift"], columns.lost(features))
    estimates: dict[str, Any]
    response, y = data.task.response, data.task.source.y[data.rows["source"]]
    if isinstance(response, Classes):
        in_source = np.bincount(y, minlength=response.size) / max(len(y), 1)
        estimates = _for_classes(data, seen, response)
    else:
        in_source = y.sum(axis=0) / max(len(y), 1)
        spreads = (data.task.source.y if len(y) else seen.opinions[:, :, 0]).std(axis=0)
        estimates = ValuePrior().estimates(
            seen, np.where(spreads > 0, spreads, 1), data.rng("draws")
        )
    rows = {side: len(at) for side, at in data.rows.items()}
    if data.summary:
        rows["source"] = data.summary.n_rows * len(y) // len(data.task.source)
    return estimates | {
        "rows": rows | {"tests": int(seen.shots.unseen.sum())},
        "shift": shift,
        "sources": _by_source(data),
        "features": features,
        "unfamiliar": panel.unfamiliar(data),
        "in_source": in_source if len(y) else None,
    }


def _for_classes(data: SampledTask, seen: Observations, classes: Classes) -> dict[str, Any]:
    y, told, prior = data.task.source.y, data.task.shares, ClassPrior()
    counts = np.bincount(y if len(y) else seen.unknown.answers, minlength=classes.size)
    positive = int(counts[1] <= counts[0]) if classes.size == 2 else None
    found: dict[str, Any] = prior.estimates(seen, None, positive, data.rng("draws"))
    if told is not None and data.by is None:  # A subgroup has shares of its own.
        free, slack = found["shares"], 2 * np.sqrt(told * (1 - told) / 100) + 0.02
        found |= prior.estimates(seen, told, positive, data.rng("draws"))
        found["contradicted"] = bool(np.any((told < free.low - slack) | (told > free.high + slack)))
    return found | {"positive": None if positive is None else classes.labels.tolist()[positive]}


def _by_source(data: SampledTask) -> dict[str, Shift]:
    """The nearest first."""
    sources, target = attrs.evolve(data.sample, source=data.distinct[0]).sources, data.sample.target
    if len(sources) < 2:
        return {}
    order = sorted(sources, key=lambda name: moment_change(sources[name].X, target.X).mean())
    return {name: Shift.of(data, sources[name]) for name in order}
