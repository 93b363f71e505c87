"""`tlkit.diagnose`: what changed, and how far to trust a model on the target."""

import datetime
from functools import partial
from typing import Any

import attrs
import numpy as np

from tlkit.core.response import Classes
from tlkit.diagnosis.assessment import Shift
from tlkit.diagnosis.estimates import ClassPrior, Observations, ValuePrior
from tlkit.diagnosis.features import lost, moment_change, ranked, reliance_on_columns
from tlkit.diagnosis.models import ADAPTED, Panel
from tlkit.diagnosis.rendering import Diagnosis
from tlkit.diagnosis.sampled import SampledTask
from tlkit.registry import Registry, installed
from tlkit.tables.locations import is_path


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
    reliance = reliance_on_columns(data, panel.evaluated)
    positive = _positive(data, panel)

    def assessed(data: SampledTask, by: dict[str, Diagnosis]) -> Diagnosis:
        """For the whole target, or for a part of it."""
        features = ranked(data, reliance)
        shift = Shift.of(data, data.distinct[0], features)
        seen = panel.observe(data, 1 - shift.support["no shift"], partial(lost, data, features))
        rows = {side: len(at) for side, at in data.rows.items()}
        if data.summary:
            rows["source"] = data.summary.n_rows * rows["source"] // len(data.task.source)
        is_values = data.task.response.kind == "values"
        estimates = _for_values(data, seen) if is_values else _for_classes(data, seen, positive)
        return Diagnosis(
            model=panel.name,
            response=data.task.response,
            date=datetime.date.today().isoformat(),
            files={role: paths for role, paths in files.items() if paths},
            rows=rows | {"tests": int(seen.shots.unseen.sum())},
            shift=shift,
            sources=_by_source(data),
            features=features,
            unfamiliar=panel.unfamiliar(data),
            held_out=panel.held_out,
            from_summary=data.has_stand_ins,
            adapter=registry.role(ADAPTED)[0] if data.inputs.model is None else None,
            by=by,
            **estimates,
        )

    return assessed(data, {name: assessed(part, {}) for name, part in parts.items()})


def _for_values(data: SampledTask, seen: Observations) -> dict[str, Any]:
    y = data.task.source.y
    spreads = (y if len(y) else seen.opinions[:, :, 0]).std(axis=0)
    found = ValuePrior().estimates(seen, np.where(spreads > 0, spreads, 1), data.rng("draws"))
    return found | {"in_source": y[data.rows["source"]].mean(axis=0) if len(y) else None}


def _positive(data: SampledTask, panel: Panel) -> int | None:
    """The rarer of two classes in the source, or else in the answers for the whole target."""
    if data.task.response.kind == "values" or data.task.n_classes != 2:
        return None
    if not len(y := data.task.source.y):
        y = panel.evaluated.answers(data.inputs.rows("target").take(data.sampled["target"]))
    return int(y.mean() <= 0.5)


def _for_classes(data: SampledTask, seen: Observations, positive: int | None) -> dict[str, Any]:
    y, classes = data.task.source.y[data.rows["source"]], data.task.response
    assert isinstance(classes, Classes)
    told, prior = data.task.shares, ClassPrior()
    found: dict[str, Any] = prior.estimates(seen, None, positive, data.rng("draws"))
    if told is not None and data.by is None:  # A subgroup has shares of its own.
        free, slack = found["shares"], 2 * np.sqrt(told * (1 - told) / 100) + 0.02
        found |= prior.estimates(seen, told, positive, data.rng("draws"))
        found["contradicted"] = bool(np.any((told < free.low - slack) | (told > free.high + slack)))
    found["in_source"] = np.bincount(y, minlength=classes.size) / len(y) if len(y) else None
    return found | {"positive": None if positive is None else classes.labels.tolist()[positive]}


def _by_source(data: SampledTask) -> dict[str, Shift]:
    """The nearest first."""
    sources, target = attrs.evolve(data.sample, source=data.distinct[0]).sources, data.sample.target
    if len(sources) < 2:
        return {}
    order = sorted(sources, key=lambda name: moment_change(sources[name].X, target.X).mean())
    return {name: Shift.of(data, sources[name]) for name in order}
