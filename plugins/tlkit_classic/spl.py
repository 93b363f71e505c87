"""SPL: a supervised projection, relearned as ever more pseudo-labelled target rows are admitted.

Rows get unit length, are reduced by a joint PCA, and get unit length again. Each round then

1. finds the `locality_preserving_axes` of the labelled rows;
2. projects and centres all rows, and gives them unit length;
3. labels the target by the source's class means or by its own clusters, which start at those means;
4. admits the most confident rows of each class, whose share grows to all.
"""

import attrs
import numpy as np
import scipy

from tlkit import Array, Codes, Rng, stored
from tlkit.adapt.scaling import Domains
from tlkit.numerics import (
    ScoringModel,
    class_means,
    fit_temperature,
    nearest,
    normalise_logs,
    one_hot,
    single_threaded,
    sketched_axes,
    squared_distances,
    unit_rows,
)
from tlkit.parts import Adapted, Affine, require_shapes

_MOST_CLUSTERING_STEPS = 30


@stored("means-and-clusters")
@attrs.frozen(eq=False)
class MeansAndClusters(ScoringModel):
    """Each class gets the larger of two probabilities: by its source mean, and by its cluster."""

    means: Array
    clusters: Array
    temperature: float = 1.0

    def check_stored(self) -> None:
        require_shapes("cd cd", self.means, self.clusters)

    def scores(self, X: Array) -> Array:
        logs = [-np.sqrt(squared_distances(X, points)) for points in (self.means, self.clusters)]
        by_mean, by_cluster = (log - normalise_logs(log)[1][:, None] for log in logs)
        larger: Array = np.maximum(by_mean, by_cluster)
        return larger / self.temperature


@single_threaded()
def fit_spl(
    domains: Domains,
    y: Codes,
    rng: Rng,
    *,
    lifted: bool,
    dimensions: int,
    components: int,
    ridge: float,
    rounds: int,
) -> Adapted:
    from tlkit.adapt.pseudo_labels import most_confident  # It loads what predicting does not need.

    domains = domains.at_unit_length(lifted)
    rows = domains.rows
    centre = rows.mean(axis=0)
    axes = sketched_axes(rows - centre, dimensions, rng)[0]
    domains = domains.through(Affine.linear(axes, centre)).at_unit_length(lifted)
    rows = domains.rows

    history: list[Codes] = []
    labelled, labels = domains.source, y
    for round_ in range(1, rounds + 2):
        P = locality_preserving_axes(labelled, labels, ridge)[:, :components]
        embedded = domains.through(Affine.linear(P, rows.mean(axis=0))).at_unit_length(lifted)
        means = unit_rows(class_means(embedded.source, one_hot(y, y.max() + 1)))
        classifier = MeansAndClusters(means, unit_rows(_k_means(embedded.target, means)))
        scores = classifier.scores(embedded.target)
        history.append(guesses := scores.argmax(axis=1))
        admitted = most_confident(scores, round_ / rounds)
        labelled = np.vstack([domains.source, domains.target[admitted]])
        labels = np.r_[y, guesses[admitted]]
    temperature = fit_temperature(classifier.scores(embedded.source), y)
    classifier = attrs.evolve(classifier, temperature=temperature)
    return embedded.model(classifier, trace=label_changes(history))


def locality_preserving_axes(X: Array, y: Codes, ridge: float) -> Array:
    """The solutions of XᵀDX p = λ (XᵀLX + αI) p, best first, where W links rows of a class.

    A row's degree is its class's size, and XᵀWX follows from the classes' sums. α is `ridge`
    times the mean eigenvalue of XᵀDX: the paper's α = 1 is almost nothing at ordinary sizes.
    """
    weighted, sums = X * np.sqrt(np.bincount(y))[y, None], one_hot(y, y.max() + 1).T @ X
    spread = weighted.T @ weighted
    alpha = ridge * np.trace(spread) / len(spread) or 1.0
    within = spread - sums.T @ sums + alpha * np.eye(X.shape[1])
    return scipy.linalg.eigh(spread, within, check_finite=False)[1][:, ::-1]


def label_changes(history: list[Codes]) -> dict[str, Array]:
    """The trace of how many pseudo-labels each round changed. The first sets them all."""
    changed = np.count_nonzero(np.diff(history, axis=0, prepend=-1), axis=1)
    return {"label_changes": changed}


def _k_means(X: Array, centres: Array) -> Array:
    """Lloyd's steps. Unlike in scikit-learn's, an empty cluster stays, and so keeps its class."""
    for _ in range(_MOST_CLUSTERING_STEPS):
        members = one_hot(nearest(X, centres)[:, 0], len(centres))
        moved = np.where(members.sum(axis=0)[:, None] > 0, class_means(X, members), centres)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres
