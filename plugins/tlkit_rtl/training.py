"""From a task to a fitted model."""

from typing import cast

import numpy as np

from tlkit import Array, Rng, Task, stacked
from tlkit.adapt.evidence import weigh
from tlkit.adapt.scaling import Domains
from tlkit.adapt.sparse import dense_domains
from tlkit.numerics import Graph, single_threaded
from tlkit.parts import Chain, Sphere
from tlkit_rtl import rounds
from tlkit_rtl.features import fit_features
from tlkit_rtl.hedging import trust_in_rtl, unadapted_model
from tlkit_rtl.labeller import GraphLabeller, PlainLabeller
from tlkit_rtl.model import RtlModel, shares_of_lengths
from tlkit_rtl.settings import Settings


@single_threaded()
def train(task: Task, settings: Settings, rng: Rng) -> RtlModel:
    y, known = task.source.y, np.empty(0, np.intp) if task.shots is None else task.shots.y
    raw = _dense_domains(task, settings.dimensions, rng)
    evidence = weigh(raw.source, y, raw.target, rng)
    trust = trust_in_rtl(raw, task, known, evidence, settings)
    labeller: GraphLabeller | PlainLabeller
    if settings.plain:
        features, slopes = Domains(raw.source, raw.target).through(Sphere()), None
        labeller = PlainLabeller(y, Graph.fit(raw.target, settings.neighbours, rng)[0])
    else:
        # RTL answers for measurement shift, which leaves the class shares as they were.
        shares = evidence.shares + evidence.measurement_shift * (
            evidence.source_shares - evidence.shares
        )
        features, slopes, signal = fit_features(raw, y, shares, settings.dimensions, rng)
        labeller = GraphLabeller(raw, y, known, shares, signal, settings, rng)

    admm = rounds.start(features, np.r_[y, known], task.n_classes, settings)
    probabilities, trace = rounds.run(admm, labeller, len(y), settings)
    embedded, (Z, E) = admm.X.T @ admm.W, admm.layer.solution()
    head, neighbourhood = labeller.head, labeller.neighbourhood
    if settings.classifier is not None:
        labels, neighbourhood = np.r_[y, probabilities.argmax(axis=1)], None
        head = settings.fit_classifier(embedded, labels, task.n_classes, rng=rng)
        trust = trust if hasattr(head, "predict_proba") else float(trust > 0.5)
    return RtlModel(
        reduction=Chain(raw.steps),
        features=Chain(features.steps),
        source_features=Chain(features.source_steps),
        W=admm.W,
        head=head,
        graph=labeller.graph,
        neighbourhood=neighbourhood,
        relevance=_relevance(admm.W if slopes is None else slopes @ admm.W, raw, task),
        trace=trace,
        unadapted=unadapted_model(task, evidence, settings, rng) if trust < 1 else None,
        trust=trust,
        preferences=1 / evidence.shares if settings.balanced else 1.0,
        explanation=f"RTL has {trust:.0%} of the vote, and an unadapted model the rest.",
        P=admm.P,
        E=E,
        T=admm.T,
        Z=Z,
        adapted_source=embedded[: len(y)],
    )


def _dense_domains(task: Task, dimensions: int, rng: Rng) -> Domains:
    """Shots are the target's first rows. Large sparse tables become their principal components."""
    source = task.source.X
    target = task.target.X if task.shots is None else stacked([task.shots.X, task.target.X])
    return dense_domains(source, target, rng, dimensions)


def _relevance(slopes: Array, raw: Domains, task: Task) -> Array:
    if not raw.steps:
        return shares_of_lengths(slopes)
    scaler, projection = cast(Chain, raw.steps[0]).steps
    relevance = np.zeros(task.source.X.shape[1])
    relevance[scaler.columns] = shares_of_lengths(projection.matrix @ slopes)
    return relevance
