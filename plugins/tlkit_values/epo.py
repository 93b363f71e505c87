"""External parameter orthogonalisation."""

import numpy as np

from tlkit import Array, EstimatingSolver, Pairs, Rng, Task
from tlkit.numerics import fit_ridge, principal_axes
from tlkit.parts import Adapted, Chain, LowRank, Regression
from tlkit_values.standards import Standards, can_hold_out, pair_folds

_ROWS_FOR_INTERVALS = 300


def orthogonalisation(pairs: Pairs, components: int) -> LowRank:
    """Projects out the leading axes of the pairs' differences, their mean included."""
    axes, singular = principal_axes(pairs.target - pairs.source, components)
    return LowRank(axes, -1.0 * (singular > 1e-9 * np.linalg.norm(pairs.source)), 1.0)


def fit_epo(solver: EstimatingSolver, task: Task, components: int | None, rng: Rng) -> Adapted:
    standards, source = Standards.of(task).with_common_columns(), task.source
    components = components or int(np.clip(source.X.shape[1] // 4, 1, 4))
    projection = orthogonalisation(standards.pairs, components)
    source_steps = standards.scaler, projection, standards.scaler.inverse()
    X, weights, groups = Chain(source_steps)(source.X), source.weights, source.groups
    head = solver.fit_head(X, source.y, task.response, rng, weights=weights, groups=groups)
    if isinstance(head, Regression) and can_hold_out(standards.pairs):
        rows = source.take(rng.permutation(len(source))[:_ROWS_FOR_INTERVALS])
        squares = _held_out_squares(standards.scaler(rows.X), rows.y, standards.pairs, components)
        head = head.widened(squares, len(standards.pairs) - 1)
    return Adapted((*standards.steps, *source_steps[1:]), head, source_steps)


def _held_out_squares(X: Array, Y: Array, pairs: Pairs, components: int) -> Array:
    """How far ridge's values differ within pairs, when the projection was fitted without them."""
    errors = []
    for held in pair_folds(pairs):
        rest = pairs.take(np.delete(np.arange(len(pairs)), held))
        projection = orthogonalisation(rest, components)
        differences = projection((pairs.target - pairs.source)[held])
        errors += list(differences @ fit_ridge(projection(X), Y).function.matrix)
    return np.asarray(np.mean(np.square(errors), axis=0))
