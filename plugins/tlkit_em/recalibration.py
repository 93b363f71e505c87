"""Deciding what new target rows mean for a model that may have been calibrated before."""

import attrs
import numpy as np

from tlkit import Array, Codes, Task, UnsuitableTask
from tlkit.numerics import class_means, squared_distances, winsorised
from tlkit_em.correction import correction
from tlkit_em.memory import Memory, Moments
from tlkit_em.model import MappedModel
from tlkit_em.settings import TransferSettings
from tlkit_em.source import SourceModel
from tlkit_em.transfer import Fitter

# Dropping a calibration by mistake costs some 50 points, and keeping one by mistake less.
_CAUTION = 1.5


def recalibrate(
    model: SourceModel | MappedModel, task: Task, settings: TransferSettings
) -> MappedModel:
    source, earlier = (model.source, model) if isinstance(model, MappedModel) else (model, None)
    fitter = Fitter(source, settings, not task.feature_mismatch(), task.target.columns)
    X, shots = winsorised(task.target.X) if len(task.target) else task.target.X, task.shots
    nothing = Moments.empty(len(source.mixture.means), X.shape[1])
    if task.n_classes == 1:
        rows = X if shots is None else np.vstack([shots.X, X])
        if settings.paper:
            return fitter.from_shots(rows, np.zeros(len(rows), np.intp), X[:0], nothing)
        from tlkit_em.unsupervised import likeliest_map

        return likeliest_map(source, rows, fitter.same_features, settings)
    if shots is None:
        return _updated(fitter, earlier or fitter.unchanged(X[:0], np.empty(0, int), nothing), X)
    if earlier is None or settings.paper:
        return fitter.from_shots(shots.X, shots.y, X, nothing)
    memory = earlier.memory
    if memory is None or not memory.suits(X, fitter.columns):
        why = "it has no record of rows with these features"
    elif settings.moved or (
        settings.moved is None and _has_moved(fitter, earlier, memory, shots.X, shots.y)
    ):
        why = "the sensor has moved again"
    else:
        both = np.vstack([memory.X, shots.X]), np.r_[memory.y, shots.y]
        said = "The shots agree with the earlier calibration, so the map was fitted to both."
        return attrs.evolve(fitter.from_shots(*both, X, memory.unlabelled), explanation=said)
    fresh = fitter.from_shots(shots.X, shots.y, X, nothing)
    return attrs.evolve(fresh, explanation=f"The earlier calibration was dropped: {why}.")


def _updated(fitter: Fitter, earlier: MappedModel, X: Array) -> MappedModel:
    memory = earlier.memory
    if not fitter.weight:
        raise UnsuitableTask("Without shots, unlabelled_weight must be above 0.")
    if memory is None:
        raise UnsuitableTask(
            "This model has no record of its calibration, as it was fitted with paper=true or by "
            "tlkit 0.1.0. Recalibrate it with shots once; unlabelled rows can then update it."
        )
    if not memory.suits(X, fitter.columns) or X.shape[1] != len(earlier.mapping.matrix):
        raise UnsuitableTask(
            "Without shots, the rows must have the features that the model takes, in its order."
        )
    if np.isinf(earlier.penalty) and not memory.unlabelled.support:
        memory = attrs.evolve(memory, unlabelled=Moments.of_source(fitter.source))
    model = fitter.updated(earlier, memory, X)
    return attrs.evolve(model, explanation=f"Updated with {len(X):,} unlabelled rows.")


def _has_moved(fitter: Fitter, earlier: MappedModel, memory: Memory, X: Array, y: Codes) -> bool:
    """Whether new shots lie too far from the earlier rows to be of the same placement.

    All distances are squared. One repetition differs from the next by far more than chance, so a
    move must go half the way to the next class, and up to √2 times that if the source is no help.
    It must also pay for the classes without shots, which a fresh start leaves where the source is.
    """
    source, coverage = fitter.source, len(np.unique(y)) / fitter.source.mixture.label_table.shape[1]
    if coverage * np.mean((earlier.predict(X) != y) & np.isin(y, memory.y)) > 1 / 2:
        return True  # Most rows are labelled wrongly, even if all other classes are right.
    points, settled = memory.unlabelled.sigma_points(source.mixture.weights, fitter.weight or 1)
    rows = np.vstack([memory.X, points])
    memberships = np.vstack([source.by_label(earlier.mapping(memory.X), memory.y), settled])
    placed = correction(source, rows, memberships, memory.plan.basis, fitter.same_features)
    project, own = placed.steps
    whitening = own.factors[0]
    found = source.by_label(earlier.mapping(X), y)
    sizes = found.sum(axis=0)
    given = np.flatnonzero(sizes > sizes.max() / 100)
    means, places = class_means(project(X), found)[given] @ whitening, own.means @ whitening

    def distance(to: Array, variance: Array | float) -> float:
        by_chance = len(whitening) * (1 / sizes[given] + variance)
        squares = ((means - to[given]) ** 2).sum(axis=1) - by_chance
        return max(float(np.average(squares, weights=sizes[given])), 0)

    labels = own.label_table.argmax(axis=1)
    gaps = np.where(labels[given, None] == labels, np.inf, squared_distances(places[given], places))
    gap = from_source = float(gaps.min(axis=1).mean())
    if fitter.same_features:
        unmoved = project(source.coordinates.restore(source.mixture.means))
        from_source = distance(unmoved @ whitening, 0)
    move = distance(places, 0 if own.widths is None else own.widths[given] - 1)
    least = (gap + min(gap, from_source)) / 4
    return move > least + _CAUTION * (1 - coverage) * from_source
