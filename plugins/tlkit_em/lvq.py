"""Training GLVQ, GRLVQ, GMLVQ and LGMLVQ by L-BFGS, on the cost of generalised LVQ."""

import itertools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import scipy

from tlkit import Array, Codes, Rng
from tlkit.numerics import class_means, fit_temperature, one_hot, row_blocks, squared_distances
from tlkit.parts import Mixture
from tlkit_em.mixtures import cluster_each_class, covariance_about
from tlkit_em.settings import Metric, PrototypeSettings
from tlkit_em.source import Coordinates, Prototypes, SourceModel, few_rows, require_room

# Local distances to all of many prototypes would take nearly all the time. So each row meets only
# its nearest rivals, which are listed anew in each round.
_RIVALS, _ROUNDS = 8, 3
# A step that gains less ends the training, unless the one before gained much: then it only stalled.
_CONVERGED = 1e-5
_STEEPNESS = 4.0  # β.
_ROWS_PER_POINT = 256  # In one block. With fewer, reading each Ω would take most of the time.


@attrs.frozen(eq=False)
class Objective:
    """The training cost over one flat vector of points and Ω, for an optimiser.

    Each Ω is scaled to a Frobenius norm of 1. The term −ρ log det(ΩΩᵀ), per row of Ω, keeps it
    from collapsing onto one direction.
    """

    Z: Array
    y: Codes
    start: Prototypes
    metric: Metric
    regularisation: float
    rivals: Codes | None = None

    def pack(self, points: Array, omegas: Array) -> Array:
        return np.concatenate([points.ravel(), omegas.ravel() * self._pace])

    def unpack(self, vector: Array) -> tuple[Prototypes, Array]:
        """The model, and the norms that its matrices were divided by."""
        points, omegas = np.split(vector, [self.start.points.size])
        omegas = omegas.reshape(self.start.omegas.shape) / self._pace
        norms = np.linalg.norm(omegas, axis=(1, 2), keepdims=True)
        points = points.reshape(self.start.points.shape)
        return Prototypes(points, self.start.labels, omegas / norms), norms

    def __call__(self, vector: Array) -> tuple[float, Array]:
        model, norms = self.unpack(vector)
        cost, by_points, by_omega = glvq_cost(model, self.Z, self.y, self.rivals)
        omegas = model.omegas
        if self.regularisation and self.metric != "euclidean":
            weight = self.regularisation / (len(omegas) * omegas.shape[1])
            grams = omegas @ omegas.mT * omegas.shape[1]
            cost -= weight * np.linalg.slogdet(grams)[1].sum()
            by_omega -= 2 * weight * omegas.shape[1] * np.linalg.solve(grams, omegas)
        by_omega -= omegas * (by_omega * omegas).sum(axis=(1, 2), keepdims=True)
        if self.metric in ("euclidean", "diagonal"):
            by_omega *= np.eye(omegas.shape[2]) * (self.metric == "diagonal")
        return cost, self.pack(by_points, by_omega / (norms * self._pace**2))

    @property
    def _pace(self) -> float:
        """Gives Ω's entries the size of the points' entries, which speeds up L-BFGS."""
        return float(np.sqrt(self.Z.shape[1]))


def train_prototypes(
    settings: PrototypeSettings, coordinates: Coordinates, Z: Array, y: Codes, rng: Rng
) -> SourceModel:
    owners = cluster_each_class(Z, y, settings.prototypes, rng)
    prototypes, trace = _optimised(settings, Z, y, owners)
    mixture, some = prototypes.as_mixture(), slice(None, None, -(-len(Z) // 5000))
    factor = fit_temperature(mixture.scores(Z[some]), y[some])
    mixture = attrs.evolve(mixture, temperature=mixture.temperature * factor)
    covariance = covariance_about(mixture, Z, y)
    reveals = few_rows(np.bincount(owners).astype(float), "source rows")
    return SourceModel(coordinates, mixture, prototypes, {"cost": trace}, covariance, reveals)


def _optimised(
    settings: PrototypeSettings, Z: Array, y: Codes, owners: Codes
) -> tuple[Prototypes, Array]:
    """From the rows' clusters: the model, and its cost at the start and after each step."""
    per_class, metric, rank = settings.prototypes, settings.metric, settings.rank
    points = class_means(Z, one_hot(owners, owners.max() + 1))
    labels = y[np.unique(owners, return_index=True)[1]]
    require_room(Z.shape[1], 25 * (len(points) if metric == "local" else 1))
    omega = np.eye(Z.shape[1])
    if rank is not None and rank < len(omega):  # Start along the directions that part the points.
        omega = np.linalg.svd(points - points.mean(axis=0))[2][:rank]
    omegas = np.tile(omega / np.linalg.norm(omega), (len(points) if metric == "local" else 1, 1, 1))
    if metric == "local":  # Its products take most of the time, and half as long in float32.
        Z = Z.astype(np.float32)
    objective = Objective(Z, y, Prototypes(points, labels, omegas), metric, settings.regularisation)
    vector, trace = objective.pack(points, omegas), list[float]()
    listing = metric == "local" and len(points) > 2 * (per_class + _RIVALS)
    rounds = min(_ROUNDS, settings.training_steps) if listing else 1

    def record(intermediate_result: Any) -> None:
        trace.append(intermediate_result.fun)
        gains = -np.diff(trace[-3:])
        if gains[-1] <= _CONVERGED and gains[0] <= 100 * _CONVERGED:
            raise StopIteration

    for steps in map(len, np.array_split(range(settings.training_steps), rounds)):
        if listing:
            rivals = _nearest_rivals(objective.unpack(vector)[0], Z, y)
            objective = attrs.evolve(objective, rivals=rivals)
        if not trace:
            trace.append(objective(vector)[0])
        vector = scipy.optimize.minimize(
            objective,
            vector,
            jac=True,
            method="L-BFGS-B",
            callback=record,
            options={"maxiter": steps, "maxcor": 5, "ftol": 0},
        ).x
    return objective.unpack(vector)[0], np.array(trace)


def _nearest_rivals(model: Prototypes, Z: Array, y: Codes) -> Codes:
    """Rows × `_RIVALS`: the nearest prototypes of other classes."""
    rivals = np.empty((len(Z), _RIVALS), dtype=np.intp)
    omegas = model.omegas[:1] if (model.omegas == model.omegas[0]).all() else model.omegas
    points, factors = model.points.astype(Z.dtype), omegas.mT.astype(Z.dtype)
    mixture = Mixture(np.ones(len(points)), np.ones((len(points), 1)), points, factors)
    for block in row_blocks(len(Z), len(points)):
        distances = mixture.distances(Z[block])
        distances[y[block, None] == model.labels] = np.inf
        rivals[block] = distances.argpartition(_RIVALS - 1, axis=1)[:, :_RIVALS]
    return rivals


def glvq_cost(
    model: Prototypes, Z: Array, y: Codes, rivals: Codes | None = None
) -> tuple[float, Array, Array]:
    """The mean of sigmoid(β (d⁺ − d⁻) / (d⁺ + d⁻)), and its gradients in the points and in Ω.

    d⁺ and d⁻ are a row's distances to the nearest prototypes of its own class and of another.
    With local metrics, `rivals` may name the only other prototypes to consider for each row.
    """
    points, omegas, own = model.points, model.omegas, model.by_class()[y]
    centres = (omegas @ points[:, :, None])[:, :, 0]
    if len(omegas) == 1:
        cost, pulls, by_omega = _shared_sums(omegas[0], centres, Z, own)
        by_omega -= pulls.T @ points
    else:
        cost, pulls, by_omega = _local_sums(omegas, centres, Z, own, rivals)
        by_omega -= pulls[:, :, None] * points[:, None]
    by_points = -(pulls[:, None] @ omegas)[:, 0]
    return cost / len(Z), 2 * by_points / len(Z), 2 * by_omega / len(Z)


def _shared_sums(omega: Array, centres: Array, Z: Array, own: Codes) -> tuple[float, Array, Array]:
    """The cost; each point's pull Σ_j slope_jk Ω (z_j − w_k); and all those terms times z_jᵀ."""
    cost, pulls, by_omega = 0.0, np.zeros_like(centres), np.zeros_like(omega)
    for block in row_blocks(len(Z), max(centres.shape)):
        projected = Z[block] @ omega.T
        block_cost, pairs, slopes = _margins(squared_distances(projected, centres), own[block])
        cost += block_cost
        cells = slopes.ravel(), pairs.ravel(), 2 * np.arange(len(pairs) + 1)
        table = scipy.sparse.csr_array(cells, shape=(len(pairs), len(centres)))
        totals = np.bincount(pairs.ravel(), slopes.ravel(), len(centres))
        pulls += table.T @ projected - totals[:, None] * centres
        by_omega += (slopes.sum(axis=1)[:, None] * projected - table @ centres).T @ Z[block]
    return cost, pulls, by_omega[None]


def _local_sums(
    omegas: Array, centres: Array, Z: Array, own: Codes, rivals: Codes | None
) -> tuple[float, Array, Array]:
    """The same with one Ω for each point, in the precision of Z.

    The pairs of a row and a point are sorted by point, so that each Ω meets its rows in one slice.
    """
    maps = np.concatenate([omegas, -centres[:, :, None]], axis=2, dtype=Z.dtype)  # Of (z, 1).
    met = np.broadcast_to(np.arange(len(maps)), (len(Z), len(maps)))
    if rivals is not None:
        met, own = np.hstack([own, rivals]), np.indices(own.shape)[1]
    cost, sums, count = 0.0, np.zeros_like(maps), met.shape[1]
    step = max(_ROWS_PER_POINT, 4 * Z.shape[1]) * len(maps) // count
    for block in (slice(start, start + step) for start in range(0, len(Z), step)):
        points = met[block].astype(np.min_scalar_type(len(maps)))  # Small integers sort by radix.
        order = points.argsort(axis=None, kind="stable")
        bounds: Codes = np.r_[0, np.bincount(points.ravel()).cumsum()]
        rows = np.column_stack([Z[block], np.ones(len(points), Z.dtype)]).take(order // count, 0)
        offsets, distances = np.empty((len(rows), maps.shape[1]), Z.dtype), np.empty(points.shape)
        for k, part in _slices(bounds):
            np.matmul(rows[part], maps[k].T, out=offsets[part])
        distances.put(order, np.einsum("ni,ni->n", offsets, offsets))
        block_cost, pairs, pair_slopes = _margins(distances, own[block])
        cost += block_cost
        slopes = np.zeros(points.shape, Z.dtype)
        np.put_along_axis(slopes, pairs, pair_slopes, axis=1)
        pulling = np.flatnonzero(slopes.take(order) != 0)
        pulls = offsets.take(pulling, 0) * slopes.take(order[pulling])[:, None]
        rows = rows.take(pulling, 0)
        for k, part in _slices(pulling.searchsorted(bounds)):
            sums[k] += pulls[part].T @ rows[part]
    return cost, sums[:, :, -1].astype(float), sums[:, :, :-1].astype(float)


def _slices(bounds: Codes) -> Iterator[tuple[int, slice]]:
    return enumerate(itertools.starmap(slice, itertools.pairwise(bounds.tolist())))


def _margins(distances: Array, own: Codes) -> tuple[float, Codes, Array]:
    """The summed cost; each row's columns of d⁺ and d⁻; and the cost's slopes in those two.

    `own` holds the columns of each row's class, which are overwritten in `distances`.
    """
    rows = np.arange(len(distances))
    friend = own[rows, distances[rows[:, None], own].argmin(axis=1)]
    near = distances[rows, friend]
    distances[rows[:, None], own] = np.inf
    rival = distances.argmin(axis=1)
    far = distances[rows, rival]
    total = np.maximum(near + far, 1e-100)
    costs = scipy.special.expit(_STEEPNESS * (near - far) / total)
    scale = 2 * _STEEPNESS * costs * (1 - costs) / total**2
    slopes = np.column_stack([scale * far, -scale * near])
    return float(costs.sum()), np.column_stack([friend, rival]), slopes
