"""From a task to a fitted model: rounds of ADMM and pseudo-labelling, then ADMM until it converges.

In each round a larger share of the surest rows of each pseudo-class must keep the margin, so early
mistakes stay out of T. λ2 grows with the rows by default, as the regression term does.

Aligning does harm where rows are measured as before, and only their selection or their class shares
changed. So RTL shares the vote with an unadapted model, which is corrected for label shift.
"""

import warnings
from collections import defaultdict
from typing import Any, cast

import attrs
import numpy as np

from tlkit import Array, Codes, ConvergenceWarning, Rng, Task, UnsuitableTask, stacked
from tlkit.adapt.evidence import Evidence, weigh
from tlkit.adapt.pseudo_labels import most_confident
from tlkit.adapt.scaling import Domains, too_few_rows
from tlkit.adapt.sparse import dense_domains
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import Graph, cell_means, fit_classifier, single_threaded
from tlkit.parts import FEWEST_ROWS, Chain, Sphere, Vote
from tlkit_rtl.admm import Admm, RobustAdmm
from tlkit_rtl.features import fit_features
from tlkit_rtl.labeller import GraphLabeller, PlainLabeller
from tlkit_rtl.model import Neighbourhood, RtlModel, shares_of_lengths
from tlkit_rtl.settings import Settings

# μ stays put during the rounds, since a large one would freeze W while the labels still change.
_FIRST_MU, _GROWTH, _LARGEST_MU = 2.0, 2.0, 1e6
_ITERATIONS_PER_ROUND = 2
SOLVERS = {"squared": Admm, "l21": RobustAdmm}
_NEGLIGIBLE, _CONVINCING = 0.15, 0.6  # Between these weights of adapting, both models have a say.
_ROWS_FOR_SHARES = 1000


@single_threaded()
def train(task: Task, settings: Settings, rng: Rng) -> RtlModel:
    y, given, target = task.source.y, task.source.y, task.target.X
    if task.shots is not None:  # They become the target's first rows.
        given, target = np.r_[y, task.shots.y], stacked([task.shots.X, target])
    raw = dense_domains(task.source.X, target, rng, settings.dimensions)
    evidence = weigh(raw.source, y, raw.target, rng, task.source.groups, known=task.shares)
    trust = trust_in_rtl(raw, task, evidence, settings)
    labeller: GraphLabeller | PlainLabeller
    if settings.plain:
        features, slopes = Domains(raw.source, raw.target).through(Sphere()), None
        labeller = PlainLabeller(y, Graph.fit(raw.target, settings.neighbours, rng)[0])
    else:
        # RTL answers for measurement shift, which leaves unknown class shares as they were.
        before = evidence.source_shares
        shares = before if task.shares is None else 0.99 * task.shares + 0.01 * before
        features, slopes, signal = fit_features(raw, y, shares, settings.dimensions, rng)
        labeller = GraphLabeller(raw, given, shares, signal, settings, rng)

    admm = start(features, given, task.n_classes, settings)
    probabilities, trace = run(admm, labeller, len(y), settings)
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


def start(features: Domains, given: Codes, n_classes: int, settings: Settings) -> Admm:
    """The solver, with the labels `given` for the first rows."""
    rows = features.rows
    most = min(n_classes, rows.shape[1])
    if (settings.width or 0) > most:
        raise UnsuitableTask(
            f"rtl has only {most} features here, so it cannot take a width of {settings.width}. "
            "Lower `width`, or raise `dimensions` if the table has more columns."
        )
    sparsity = np.sqrt(len(rows) / 3000) if settings.sparsity is None else settings.sparsity
    weights, solver = (settings.low_rank, sparsity, settings.error_weight), SOLVERS[settings.loss]
    return solver(rows.T, len(features.source), given, n_classes, settings.width or most, weights)


def run(
    admm: Admm, labeller: GraphLabeller | PlainLabeller, n_source: int, settings: Settings
) -> tuple[Array, dict[str, Array]]:
    """The target's last probabilities, and the trace."""
    given, series = admm.labels[admm.admitted], defaultdict(list)

    def iterate(mu: float) -> float:
        residuals = admm.iterate(mu)
        named = {f"{name}_residual": residual for name, residual in residuals.items()}
        for name, value in {"objective": admm.objective(), **named, "label_changes": 0}.items():
            series[name].append(value)
        return max(residuals.values())

    def label(W: Array) -> Array:
        source, target = np.split(admm.X.T @ W, [n_source])
        return labeller(source, target, admm.sample_weights()[:n_source])

    for round_ in range(1, settings.rounds + 1):
        for _ in range(_ITERATIONS_PER_ROUND):
            iterate(_FIRST_MU)
        # AᵀP equals W in the end, and early on it is well ahead of it.
        probabilities = label(admm.A.T @ admm.P)[len(given) - n_source :]
        labels = np.r_[given, probabilities.argmax(axis=1)]
        changes = np.sum(labels != admm.labels) if round_ > 1 else len(probabilities)
        series["label_changes"][-1] = changes
        admitted = most_confident(probabilities, 1 if settings.plain else round_ / settings.rounds)
        admm.relabel(labels, np.r_[np.arange(len(given)), len(given) + admitted], _FIRST_MU)

    mu = _FIRST_MU
    for _ in range(settings.iterations):
        if (residual := iterate(mu)) < settings.tolerance:
            break
        mu = min(mu * _GROWTH, _LARGEST_MU)
    else:
        warnings.warn(
            f"RTL did not converge: a residual is {residual:.1e} after {settings.iterations} "
            "iterations. Raise `iterations` or `tolerance`.",
            ConvergenceWarning,
            stacklevel=6,
        )
    return label(admm.W), {name: np.array(values) for name, values in series.items()}


def trust_in_rtl(raw: Domains, task: Task, evidence: Evidence, settings: Settings) -> float:
    """RTL takes the votes of all adapted models, and more as shots refute the source's rule."""
    if too_few_rows(raw.target, task.n_classes):
        return 0.0
    if settings.plain or not settings.hedge:
        return 1.0
    doubt = evidence.votes["unadapted"]
    if task.shots:
        rule = fit_classifier("logistic", raw.source, task.source.y, task.n_classes, unadapted=True)
        doubt *= np.mean(rule.predict(raw.target[: len(task.shots)]) == task.shots.y)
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


def _without_rows(graph: Graph, near: Neighbourhood | None) -> tuple[Graph, Neighbourhood | None]:
    """Each anchor becomes the mean of a few that lie together and are believed alike."""
    points = graph.anchors if near is None else np.c_[graph.anchors, near.beliefs]
    means, neighbours = cell_means(points, FEWEST_ROWS), max(graph.neighbours // FEWEST_ROWS, 1)
    graph = attrs.evolve(graph, anchors=means @ graph.anchors, neighbours=neighbours, reveals="")
    return graph, near and attrs.evolve(near, beliefs=means @ near.beliefs)


def _relevance(slopes: Array, raw: Domains, task: Task) -> Array:
    if not raw.steps:
        return shares_of_lengths(slopes)
    scaler, projection = cast(Chain, raw.steps[0]).steps
    relevance = np.zeros(task.source.X.shape[1])
    relevance[scaler.columns] = shares_of_lengths(projection.matrix @ slopes)
    return relevance
