"""Training GLVQ, GRLVQ, GMLVQ and LGMLVQ by L-BFGS."""

import attrs
import numpy as np
import scipy.optimize

from tlkit import Array, Codes, Rng
from tlkit.numerics import class_means, fit_temperature, one_hot, row_blocks
from tlkit.parts import Mixture
from tlkit_em.clusters import cluster_each_class
from tlkit_em.glvq import glvq_cost
from tlkit_em.limits import require_room
from tlkit_em.mixture_training import covariance_about
from tlkit_em.prototypes import Prototypes
from tlkit_em.settings import Metric, PrototypeSettings
from tlkit_em.source import Coordinates, SourceModel

# Local distances to all of many prototypes would take nearly all the time. So each row meets only
# its nearest rivals, which are listed anew in each round.
_RIVALS, _ROUNDS = 8, 3
# A step that gains less ends the training, unless the one before gained much: then it only stalled.
_CONVERGED = 1e-5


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
    prototypes, trace = _optimised(settings, Z, y, rng)
    mixture, some = prototypes.as_mixture(), slice(None, None, -(-len(Z) // 5000))
    factor = fit_temperature(mixture.scores(Z[some]), y[some])
    mixture = attrs.evolve(mixture, temperature=mixture.temperature * factor)
    covariance = covariance_about(mixture, Z, y)
    return SourceModel(coordinates, mixture, prototypes, {"cost": trace}, covariance)


def _optimised(
    settings: PrototypeSettings, Z: Array, y: Codes, rng: Rng
) -> tuple[Prototypes, Array]:
    """The model, and its cost at the start and after each step of L-BFGS."""
    per_class, metric, rank = settings.prototypes, settings.metric, settings.rank
    owners = cluster_each_class(Z, y, per_class, rng)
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

    def record(intermediate_result: scipy.optimize.OptimizeResult) -> None:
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
