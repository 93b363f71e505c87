"""From a task to a fitted model.

Aligning does harm where rows are measured as before, and only their selection or their class shares
changed. So RTL shares the vote with an unadapted model, which is corrected for label shift.
"""

from typing import Any, cast

import numpy as np

from tlkit import Array, Codes, Rng, Task, stacked
from tlkit.adapt.evidence import Evidence, weigh
from tlkit.adapt.scaling import Domains, too_few_rows
from tlkit.adapt.sparse import dense_domains
from tlkit.adapt.unadapted import fit_unadapted, suits_a_forest
from tlkit.numerics import Graph, fit_classifier, single_threaded
from tlkit.parts import Chain, Sphere, Vote
from tlkit_rtl import rounds
from tlkit_rtl.features import fit_features
from tlkit_rtl.labeller import GraphLabeller, PlainLabeller
from tlkit_rtl.model import RtlModel, shares_of_lengths
from tlkit_rtl.settings import Settings

_NEGLIGIBLE, _CONVINCING = 0.3, 2 / 3  # Between these weights, both models have a say.
# Of the weight of covariate shift, which goes to RTL where the unadapted model is only linear too.
_AGAINST_LINEAR = 0.5
_ROWS_FOR_SHARES = 2000


def trust_in_rtl(
    raw: Domains, task: Task, known: Codes, evidence: Evidence, settings: Settings
) -> float:
    """Grows with the weight of measurement shift, and as the source's rule errs on shots."""
    if too_few_rows(raw.target, task.n_classes):
        return 0.0
    if settings.plain or not settings.hedge:
        return 1.0
    doubt = 1 - evidence.measurement_shift
    if settings.classifier is None and not suits_a_forest(task.source.X, task.n_classes):
        doubt -= _AGAINST_LINEAR * evidence.covariate_shift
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
    if shots is not None or not hasattr(model, "predict_proba"):
        return model
    rows = task.target.X[rng.permutation(len(task.target))[:_ROWS_FOR_SHARES]]
    factors = evidence.informed(model.predict_proba(rows)).class_factors
    return Vote({"source": model}, {"source": 1.0}, factors)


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
