"""From a task to a fitted model.

Aligning does harm where rows are measured as before, and only their selection or their class shares
changed. So RTL shares the vote with an unadapted model, which is corrected for label shift.
"""

from typing import Any, cast

import attrs
import numpy as np

from tlkit import Array, Codes, Rng, Task, stacked
from tlkit.adapt.evidence import Evidence, weigh
from tlkit.adapt.scaling import Domains, too_few_rows
from tlkit.adapt.sparse import dense_domains
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import Graph, cell_means, fit_classifier, single_threaded
from tlkit.parts import FEWEST_ROWS, Chain, Sphere, Vote
from tlkit_rtl import rounds
from tlkit_rtl.features import fit_features
from tlkit_rtl.labeller import GraphLabeller, PlainLabeller
from tlkit_rtl.model import Neighbourhood, RtlModel, shares_of_lengths
from tlkit_rtl.settings import Settings

_NEGLIGIBLE, _CONVINCING = 0.15, 0.6  # Between these weights of adapting, both models have a say.
_ROWS_FOR_SHARES = 1000


def trust_in_rtl(
    raw: Domains, task: Task, known: Codes, evidence: Evidence, settings: Settings
) -> float:
    """RTL takes the votes of all adapted models, and more as shots refute the source's rule."""
    if too_few_rows(raw.target, task.n_classes):
        return 0.0
    if settings.plain or not settings.hedge:
        return 1.0
    doubt = evidence.votes["unadapted"]
    if len(known):
        rule = fit_classifier("logistic", raw.source, task.source.y, task.n_classes, unadapted=True)
        doubt *= np.mean(rule.predict(raw.target[: len(known)]) == known)
    return float(np.interp(1 - doubt, (_NEGLIGIBLE, _CONVINCING), (0, 1)))


def unadapted_model(task: Task, evidence: Evidence, settings: Settings, rng: Rng) -> Any:
    """Learns from the source, and from any shots, which together weigh half as much."""
    X, y, weights = task.source.X, task.source.y, None
    if (shots := task.shots) is not None:
        weights = np.r_[np.ones(len(y)), np.full(len(shots), max(len(y) / len(shots) / 2, 1))]
        X, y = stacked([X, shots.X]), np.r_[y, shots.y]
    if settings.classifier is None:
        model = fit_unadapted(X, y, task.n_classes, rng, weights)
    else:
        model = settings.fit_classifier(X, y, task.n_classes, weights, rng=rng, unadapted=True)
    if not hasattr(model, "predict_proba") or not task.target:
        return model
    if shots is not None:  # They may have been picked, and must not move the shares.
        evidence = attrs.evolve(evidence, known=evidence.shares)
    rows = task.target.X[rng.permutation(len(task.target))[:_ROWS_FOR_SHARES]]
    factors = evidence.informed(model.predict_proba(rows)).class_factors
    return Vote({"source": model}, {"source": 1.0}, factors)


@single_threaded()
def train(task: Task, settings: Settings, rng: Rng) -> RtlModel:
    y, known = task.source.y, np.empty(0, np.intp) if task.shots is None else task.shots.y
    raw = _dense_domains(task, settings.dimensions, rng)
    evidence = weigh(raw.source, y, raw.target, rng, task.source.groups, known=task.shares)
    trust = trust_in_rtl(raw, task, known, evidence, settings)
    labeller: GraphLabeller | PlainLabeller
    if settings.plain:
        features, slopes = Domains(raw.source, raw.target).through(Sphere()), None
        labeller = PlainLabeller(y, Graph.fit(raw.target, settings.neighbours, rng)[0])
    else:
        # RTL answers for measurement shift, which leaves unknown class shares as they were.
        before = evidence.source_shares
        shares = before if task.shares is None else 0.99 * task.shares + 0.01 * before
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
    graph, neighbourhood = _without_rows(labeller.graph, neighbourhood)
    return RtlModel(
        reduction=Chain(raw.steps),
        features=Chain(features.steps),
        source_features=Chain(features.source_steps),
        W=admm.W,
        head=head,
        graph=graph,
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


def _without_rows(graph: Graph, near: Neighbourhood | None) -> tuple[Graph, Neighbourhood | None]:
    """Each anchor becomes the mean of a few that lie together and are believed alike."""
    means = cell_means(
        graph.anchors if near is None else np.c_[graph.anchors, near.beliefs], FEWEST_ROWS
    )
    neighbours = max(graph.neighbours // FEWEST_ROWS, 1)
    graph = attrs.evolve(graph, anchors=means @ graph.anchors, neighbours=neighbours, reveals="")
    return graph, near and attrs.evolve(near, beliefs=means @ near.beliefs)


def _relevance(slopes: Array, raw: Domains, task: Task) -> Array:
    if not raw.steps:
        return shares_of_lengths(slopes)
    scaler, projection = cast(Chain, raw.steps[0]).steps
    relevance = np.zeros(task.source.X.shape[1])
    relevance[scaler.columns] = shares_of_lengths(projection.matrix @ slopes)
    return relevance
