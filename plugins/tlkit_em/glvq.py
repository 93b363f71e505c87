"""The cost of generalised LVQ, and its gradients."""

from collections.abc import Iterator

import numpy as np
import scipy.special

from tlkit import Array, Codes
from tlkit.numerics import row_blocks, squared_distances
from tlkit_em.prototypes import Prototypes

_STEEPNESS = 4.0


def glvq_cost(
    model: Prototypes, Z: Array, y: Codes, listed: Codes | None = None
) -> tuple[float, Array, Array]:
    """The mean of sigmoid(β (d⁺ − d⁻) / (d⁺ + d⁻)), and its gradients in the points and in Ω.

    d⁺ and d⁻ are a row's distances to the nearest prototypes of its own class and of another.
    With local metrics, `listed` may name the only prototypes to consider for each row.
    """
    points, omegas = model.points, model.omegas
    centres = (omegas @ points[:, :, None])[:, :, 0]
    if len(omegas) == 1:
        cost, pulls, by_omega = _shared_sums(model, centres, Z, y)
        by_omega -= pulls.T @ points
    else:
        cost, pulls, by_omega = _local_sums(model, centres, Z, y, listed)
        by_omega -= pulls[:, :, None] * points[:, None]
    by_points = -(pulls[:, None] @ omegas)[:, 0]
    return cost / len(Z), 2 * by_points / len(Z), 2 * by_omega / len(Z)


def _shared_sums(
    model: Prototypes, centres: Array, Z: Array, y: Codes
) -> tuple[float, Array, Array]:
    """The cost; each point's pull Σ_j slope_jk Ω (z_j − w_k); and all those terms times z_jᵀ."""
    cost, pulls, by_omega = 0.0, np.zeros_like(centres), np.zeros_like(model.omegas)
    for block in row_blocks(len(Z), centres.shape[1]):
        projected = Z[block] @ model.omegas[0].T
        distances = squared_distances(projected, centres)
        block_cost, slopes = _relative_margins(distances, y[block, None] == model.labels)
        cost += block_cost
        pulls += slopes.T @ projected - slopes.sum(axis=0)[:, None] * centres
        by_omega[0] += (slopes.sum(axis=1)[:, None] * projected - slopes @ centres).T @ Z[block]
    return cost, pulls, by_omega


def _local_sums(
    model: Prototypes, centres: Array, Z: Array, y: Codes, listed: Codes | None
) -> tuple[float, Array, Array]:
    """The same with one Ω for each point. A row pulls on only two of them."""
    cost, pulls, by_omega = 0.0, np.zeros_like(centres), np.zeros_like(model.omegas)
    count = len(centres) if listed is None else listed.shape[1]
    for block in row_blocks(len(Z), max(count, centres.shape[1])):
        rows = Z[block]
        points = np.tile(np.arange(count), (len(rows), 1)) if listed is None else listed[block]
        distances = np.empty(points.shape)
        for k, cells in _cells_of_each(points.ravel(), np.arange(points.size)):
            offsets = (rows if listed is None else rows[cells // count]) @ model.omegas[k].T
            offsets -= centres[k]
            distances.put(cells, np.einsum("ni,ni->n", offsets, offsets))
        block_cost, slopes = _relative_margins(distances, y[block, None] == model.labels[points])
        cost += block_cost
        for k, cells in _cells_of_each(points.ravel(), np.flatnonzero(slopes)):
            near = rows[cells // count]
            by_row = slopes.take(cells)[:, None] * (near @ model.omegas[k].T - centres[k])
            pulls[k] += by_row.sum(axis=0)
            by_omega[k] += by_row.T @ near
    return cost, pulls, by_omega


def _cells_of_each(points: Codes, cells: Codes) -> Iterator[tuple[int, Codes]]:
    """Each point, and those of the `cells` that name it, in order."""
    named = points[cells]
    order = named.astype(np.min_scalar_type(named.max(initial=0))).argsort(kind="stable")
    return enumerate(np.split(cells[order], np.bincount(named).cumsum()[:-1]))


def _relative_margins(distances: Array, own_class: Array) -> tuple[float, Array]:
    """The summed cost, and its slope in each distance."""
    rows = np.arange(len(distances))
    friend = np.where(own_class, distances, np.inf).argmin(axis=1)
    rival = np.where(own_class, np.inf, distances).argmin(axis=1)
    near, far = distances[rows, friend], distances[rows, rival]
    total = np.maximum(near + far, 1e-100)
    costs = scipy.special.expit(_STEEPNESS * (near - far) / total)
    scale = 2 * _STEEPNESS * costs * (1 - costs) / total**2
    slopes = np.zeros_like(distances)
    slopes[rows, friend], slopes[rows, rival] = scale * far, -scale * near
    return float(costs.sum()), slopes
