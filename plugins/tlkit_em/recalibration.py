"""Deciding what new target rows mean for a model that may have been calibrated before."""

import attrs
import numpy as np

from tlkit import Array, Rng, Task, UnsuitableTask, dense, stacked
from tlkit.adapt.rings import Turn, clear_turn, layout_of
from tlkit.numerics import Affine, Scaler, class_means, squared_distances, stays_sparse, winsorised
from tlkit_em.correction import correction
from tlkit_em.model import MappedModel, Memory, Moments
from tlkit_em.settings import TransferSettings
from tlkit_em.source import Coordinates, SourceModel
from tlkit_em.transfer import Fitter
from tlkit_em.unlabelled import likeliest_map, share_factors

_TOLERATED = 0.25  # Up to this share of errors, one repetition is as likely at fault as the model.
_DOUBT = 0.03  # The part of known shares that follows the source's, so that no class is ruled out.
_OTHER_FEATURES = "Without shots, rows must have the features that the model takes, in its order."
_NO_RECORD = (
    "This model has no record of its calibration, as it was fitted with paper=true or by tlkit "
    "0.1.0. Recalibrate it with shots once; unlabelled rows can then update it."
)


def recalibrate(
    model: SourceModel | MappedModel, task: Task, settings: TransferSettings, rng: Rng
) -> MappedModel:
    """Go on from an earlier calibration if it still holds, or else start from the source model."""
    if isinstance(model, SourceModel):
        return _afresh(model, task, settings, rng)
    memory, columns, may_start = model.memory, task.target.columns, task.shots or settings.ring
    if task.n_classes == 1 or (settings.paper and may_start):
        return _afresh(model.source, task, settings, rng)
    if (
        memory is None
        or task.target.X.shape[1] != model.width
        or (columns and memory.columns and columns != memory.columns)
    ):
        if not may_start:
            raise UnsuitableTask(_OTHER_FEATURES if memory else _NO_RECORD)
        why = "it has no record of rows with these features"
    else:
        new, X = _fitter(model.source, model.front, task, settings)
        earlier, moved = attrs.evolve(model, front=None, bias=None), settings.moved
        if moved is None:
            moved = _has_moved(new, earlier, memory, X, task)
        if not (moved and may_start):
            return _finished(_continued(new, earlier, memory, X), model.source, model.front, task)
        why = "the sensor has moved again"
    said = f"The earlier calibration was dropped: {why}. "
    return _afresh(model.source, task, settings, rng, said)


def _afresh(
    source: SourceModel, task: Task, settings: TransferSettings, rng: Rng, said: str = ""
) -> MappedModel:
    front = None
    if settings.ring:
        fitter, X = _fitter(source, None, task, settings)
        turn = _turn(fitter, source.coordinates.restore(source.mixture.means), X, task)
        front = turn.map if turn else None
        said += f"{turn.explanation} " if turn else "The ring shows no clear turn. "
    elif not settings.paper and stays_sparse(*(tables := _tables(task))):
        if task.feature_mismatch():
            front = Coordinates.fit(stacked(tables), settings.dimensions, rng).embed
        elif source.mixture.means.shape[1] < task.target.X.shape[1]:
            front = source.coordinates.embed
    fitter, X = _fitter(source, front, task, settings)
    is_turned = settings.ring and front
    nothing = Moments.empty(len(source.mixture.means), X.shape[1])
    if task.n_classes == 1:
        rows = np.vstack([fitter.X, X])
        if settings.paper:
            model = attrs.evolve(fitter, X=rows, y=np.zeros(len(rows), int)).fitted(X[:0], nothing)
        else:
            model = likeliest_map(fitter.source, rows, fitter.same_features, settings)
    elif task.shots and is_turned and not settings.paper:
        # Turned back, the target is much like the source, and the shots need only mend the rest.
        model = fitter.fitted(X, Moments.of_source(source), may_stay=False)
    elif task.shots:
        model = fitter.fitted(X, nothing)
    elif not fitter.same_features:
        raise UnsuitableTask(_OTHER_FEATURES)
    else:
        model = fitter.unchanged(nothing)
        assert model.memory
        memory = model.memory
        if is_turned:  # Begin under the expected shares, so that no class swallows its neighbour.
            model = _continued(attrs.evolve(fitter, shares=fitter.expected), model, memory, X)
        model = _continued(fitter, model, memory, X)
    return _finished(attrs.evolve(model, explanation=said + model.explanation), source, front, task)


def _continued(new: Fitter, earlier: MappedModel, memory: Memory, X: Array) -> MappedModel:
    """Fitted to what the `earlier` model remembers, to any `new` shots and to unlabelled rows."""
    old, labels = memory.shots.stand_ins()
    if len(new.y):
        # The same shots, given again, are no more evidence.
        again = [
            code
            for code in np.intersect1d(labels, new.y)
            if np.allclose(new.X[new.y == code].mean(axis=0), memory.shots.means[code], 1e-9, 0)
        ]
        kept = ~np.isin(labels, again)
        both = attrs.evolve(new, X=np.r_[old[kept], new.X], y=np.r_[labels[kept], new.y])
        is_partial = set(new.y) < set(labels) and not len(X)
        if is_partial and np.mean(earlier.predict(new.X) != new.y) <= _TOLERATED:
            # A refit would gain nothing on average, and cost over a point one time in ten.
            said = "The shots agree with the earlier calibration, and are only kept for later."
            memory = attrs.evolve(memory, shots=both.shots)
            return attrs.evolve(earlier, memory=memory, explanation=said)
        said = "The shots agree with the earlier calibration, so the map was fitted to both."
        return attrs.evolve(both.fitted(X, memory.unlabelled), explanation=said)
    if not new.weight:
        raise UnsuitableTask("Without shots, unlabelled_weight must be above 0.")
    is_first = not memory.unlabelled.support and (np.isinf(earlier.penalty) or not len(old))
    moments = Moments.of_source(new.source) if is_first else memory.unlabelled
    model = attrs.evolve(new, X=old, y=labels).updated(earlier, memory.plan, moments, X)
    limit = "" if new.settings.ring else " After a sudden move, give shots or `ring` too."
    return attrs.evolve(model, explanation=f"Updated with {len(X):,} unlabelled rows.{limit}")


def _tables(task: Task) -> list[Array]:
    return [task.target.X, task.shots.X] if task.shots else [task.target.X]


def _fitter(
    source: SourceModel, front: Affine | None, task: Task, settings: TransferSettings
) -> tuple[Fitter, Array]:
    """The fitter for the shots, and the unlabelled rows, both as they come out of the front."""
    X, *shots = (front(table) if front else dense(table) for table in _tables(task))
    same, mixture, shares = not task.feature_mismatch(), source.mixture, None
    if same and X.shape[1] != task.target.X.shape[1]:  # The front is the source's own reduction.
        unit = Scaler(np.zeros(X.shape[1]), np.ones(X.shape[1]))
        spread = np.sqrt(source.within.diagonal() + Scaler.spread(mixture.means) ** 2)
        plain = attrs.evolve(Coordinates.along(unit, np.eye(X.shape[1])), spread=spread)
        source = attrs.evolve(source, coordinates=plain)
    if task.shares is not None:
        shares = mixture.weights * (mixture.label_table @ _share_ratios(source, task.shares))
    given = (shots[0], task.shots.y) if task.shots else (X[:0], np.empty(0, np.intp))
    fitter = Fitter(source, settings, same, task.target.columns, shares, *given)
    return fitter, winsorised(X) if len(X) else X


def _finished(
    model: MappedModel, source: SourceModel, front: Affine | None, task: Task
) -> MappedModel:
    """For rows as the user has them, and with a bias for each class if their shares are known."""
    model = attrs.evolve(model, source=source, front=front)
    if task.shares is None:
        return model
    factors = _share_ratios(source, task.shares)
    if len(task.target):
        known = factors * (source.mixture.weights @ source.mixture.label_table)
        factors = factors * share_factors(model.predict_proba(task.target.X) * factors, known)
    return attrs.evolve(model, bias=np.log(factors))


def _share_ratios(source: SourceModel, shares: Array) -> Array:
    """Each class's share in the target, over its share in the source model."""
    ratios: Array = (1 - _DOUBT) * shares / (source.mixture.weights @ source.mixture.label_table)
    return ratios + _DOUBT


def _turn(fitter: Fitter, means: Array, X: Array, task: Task) -> Turn | None:
    """How the ring has turned since the components had these `means`."""
    source, restore = fitter.source, fitter.source.coordinates.restore.matrix
    variances = np.einsum("ij,ij->j", source.within @ restore, restore)
    layout = layout_of(task, fitter.settings.ring or 0)
    return clear_turn(layout, means, variances, source.mixture.label_table, X, fitter.X, fitter.y)


def _has_moved(new: Fitter, earlier: MappedModel, memory: Memory, X: Array, task: Task) -> bool:
    """Whether a ring has turned, or new shots lie too far from the earlier rows."""
    if not (len(new.y) or new.settings.ring):
        return False
    source, (old, labels) = new.source, memory.shots.stand_ins()
    points, settled = memory.unlabelled.sigma_points(source.mixture.weights, new.weight or 1)
    rows = np.vstack([old, points])
    memberships = np.vstack([source.by_label(earlier.mapping(old), labels), settled])
    if new.settings.ring:
        seen, means = memberships.sum(axis=0)[:, None] > 0.5, source.mixture.means
        means = np.where(seen, class_means(rows, memberships), source.coordinates.restore(means))
        if _turn(new, means, X, task):
            return True
    return len(new.y) > 0 and _shots_lie_far(new, earlier, memory, rows, memberships)


def _shots_lie_far(
    new: Fitter, earlier: MappedModel, memory: Memory, rows: Array, memberships: Array
) -> bool:
    """Whether the shots are of another placement than these earlier, weighted rows.

    All distances are squared. One repetition differs from the next by far more than chance, so a
    move must go half the way to the next class, and up to √2 times that if the source is no help.
    The classes with shots must also pay for the others, which a fresh start leaves at the source.
    """
    source, X, y = new.source, new.X, new.y
    coverage = len(np.unique(y)) / source.mixture.label_table.shape[1]
    is_known = np.isin(y, np.flatnonzero(memory.shots.sizes)) | (not memory.shots.support)
    if coverage * np.mean((earlier.predict(X) != y) & is_known) > 1 / 2:
        return True  # Most rows are labelled wrongly, even if all other classes are right.
    project, own = correction(source, rows, memberships, memory.plan.basis, new.same_features).steps
    found, whitening = source.by_label(earlier.mapping(X), y), own.factors[0]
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
    if new.same_features:
        unmoved = project(source.coordinates.restore(source.mixture.means))
        from_source = distance(unmoved @ whitening, 0)
    move = distance(places, 0 if own.widths is None else own.widths[given] - 1)
    least = (gap + min(gap, from_source)) / 4
    return bool(move > least + (1 - coverage) / coverage * from_source)
