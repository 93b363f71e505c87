"""`tlkit.diagnose`: what changed, and how far to trust a model on the target."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from tlkit.core.errors import unknown
from tlkit.core.response import Classes
from tlkit.diagnosis import rendering
from tlkit.diagnosis.estimates.observations import Observations
from tlkit.diagnosis.evaluated import EvaluatedModel
from tlkit.diagnosis.features import compare_features, moment_change
from tlkit.diagnosis.findings import Findings, Shift
from tlkit.diagnosis.references import References
from tlkit.diagnosis.sampled import SampledTask
from tlkit.fitting.model import Model, load
from tlkit.registry import Registry, installed
from tlkit.store.atomic import write_text


class Diagnosis(Findings):
    """What `diagnose` found. It prints in plain words, and shows as a page in a notebook.

    Args:
        verdict: `"no shift"`, `"label shift"`, `"covariate shift"`, `"measurement shift"`, or
            `"cannot tell"` if no kind stands out or there are too few distinct rows.
        shifted: Whether the domains clearly differ.
        shift: The `support` for each kind of shift, and the `p_value` of the difference.
        accuracy: For classes, the model's accuracy on the target: an `Estimate` from 0 to 1.
        shares: For classes, the target's class shares, in the order of the source's classes.
        error: For values, the model's root mean squared error in each output.
        mean: For values, the target's mean in each output.
        in_source: The source's shares or means.
        held_out: The accuracy or error of a model on held-out source rows.
        features: The columns, most important first. Each has a `name`, how far it `moved` and the
            model's `reliance` on it (both from 0 to 1), its `data_errors` and a `histogram`.
        data_errors: Likely errors in the data, each with a `kind`, a `column` and a `text`.
        sources: With several sources, each one's own `shift`, nearest first.
        unfamiliar: The share of target rows that are new to the model, if it can tell.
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
    response: str | None = None,
    seed: int = 0,
    registry: Registry | None = None,
    **keywords: Any,
) -> Diagnosis:
    """Compare a target with its source, and estimate how well a model does on it.

    `source`, `target`, `shots` and keywords such as `label` and `group` are as for `fit`.
    `model` is a fitted model, its file, or a fitted scikit-learn estimator; without one,
    `source-only` is evaluated. `shots` narrow the estimates, and need not be a random sample.
    """
    registry = registry or installed()
    model = load(model, registry) if isinstance(model, str | os.PathLike) else model
    like = model if isinstance(model, Model) else None
    response = response or (like.response.kind if like else None)
    data = SampledTask.read(
        source,
        target,
        shots,
        response=response,
        like=like,
        seed=seed,
        registry=registry,
        **keywords,
    )
    task = data.task
    shift = Shift.of(data, data.sample.source)
    references = References.fit(data.sample, registry, seed)
    evaluated = EvaluatedModel.of(references.unadapted if model is None else model, task)
    observations = Observations.gather(data, evaluated, references, shift.support)
    y = task.source.y
    return Diagnosis(
        model=evaluated.name,
        response=task.response,
        rows={name: len(getattr(task, name) or ()) for name in ("source", "target", "shots")},
        shift=shift,
        sources=_by_source(data),
        features=compare_features(data, evaluated),
        held_out=references.held_out.score(),
        unfamiliar=evaluated.unfamiliar(data.sample.target.X),
        in_source=np.bincount(y) / len(y) if isinstance(task.response, Classes) else y.mean(axis=0),
        **observations.estimates(data.rng("draws")),
    )


def _by_source(data: SampledTask) -> dict[str, Shift]:
    """The nearest first."""
    sources, target = data.sample.sources, data.sample.target
    if len(sources) < 2:
        return {}
    order = sorted(sources, key=lambda name: moment_change(sources[name].X, target.X).mean())
    return {name: Shift.of(data, sources[name]) for name in order}
