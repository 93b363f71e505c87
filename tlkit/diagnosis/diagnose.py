"""`tlkit.diagnose`: what changed, and how far to trust a model on the target."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from tlkit.core.errors import unknown
from tlkit.core.response import Classes
from tlkit.diagnosis import views
from tlkit.diagnosis.case import Case
from tlkit.diagnosis.estimating import Basis
from tlkit.diagnosis.features import compare_features, moment_change
from tlkit.diagnosis.findings import Findings, Shift
from tlkit.diagnosis.judged import Judged
from tlkit.diagnosis.opinions import Advisers
from tlkit.fitting.model import Model, load
from tlkit.registry import Registry, installed
from tlkit.store.atomic import write_text


class Diagnosis(Findings):
    """The findings, which print in plain words and show as a page in a notebook."""

    __slots__ = ()

    def render(self, format: str = "table") -> str:
        """As `table` or `json`."""
        formats = {"table": views.as_text, "json": views.as_json}
        if format not in formats:
            raise unknown("format", format, formats)
        return formats[format](self)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML page that needs no other file and no network."""
        write_text(Path(path), views.as_html(self, whole_page=True))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return views.as_html(self, whole_page=False)


def diagnose(
    source: Any,
    target: Any = None,
    *,
    model: Any = None,
    shots: Any = None,
    response: str | None = None,
    seed: int = 0,
    registry: Registry | None = None,
    **keywords: Any,
) -> Diagnosis:
    """Compare a target with its source, and estimate how well a model does on it.

    `source`, `target`, `shots` and keywords such as `label` and `group` are as for `fit`.
    `model` is a fitted model, its file, or a fitted scikit-learn estimator; without one,
    `source-only` is judged. `shots` narrow the estimates, and need not be a random sample.
    """
    registry = registry or installed()
    model = load(model, registry) if isinstance(model, str | os.PathLike) else model
    like = model if isinstance(model, Model) else None
    response = response or (like.response.kind if like else None)
    case = Case.read(source, target, shots, response=response, like=like, seed=seed, **keywords)
    task = case.task
    shift = Shift.of(case.evidence(case.sample.source), len(task.target))
    advisers = Advisers.fit(case.sample, registry, seed)
    judged = Judged.of(advisers.unadapted if model is None else model, task)
    basis = Basis.gather(case, judged, advisers, shift.support)
    y = task.source.y
    return Diagnosis(
        model=judged.name,
        response=task.response,
        rows={name: len(getattr(task, name) or ()) for name in ("source", "target", "shots")},
        shift=shift,
        sources=_by_source(case),
        features=compare_features(case, judged),
        control=advisers.control.score(),
        unfamiliar=judged.unfamiliar(case.sample.target.X),
        in_source=np.bincount(y) / len(y) if isinstance(task.response, Classes) else y.mean(axis=0),
        **basis.estimates(case.rng("draws")),
    )


def _by_source(case: Case) -> dict[str, Shift]:
    """The nearest first."""
    sources, target = case.sample.sources, case.sample.target
    if len(sources) < 2:
        return {}
    order = sorted(sources, key=lambda name: moment_change(sources[name].X, target.X).mean())
    return {name: Shift.of(case.evidence(sources[name]), len(case.task.target)) for name in order}
