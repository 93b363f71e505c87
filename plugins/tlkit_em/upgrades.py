"""This family's classes in earlier model files, as today's."""

from typing import Any

from tlkit import Array, Codes
from tlkit.parts import Affine, Chain, LeastDistance, Mixture
from tlkit_em.model import MappedModel, MapPlan, Memory, Moments
from tlkit_em.source import Coordinates, Prototypes, SourceModel, pooled_covariance


def _source(mixture: Mixture, prototypes: Prototypes | None, **fields: Any) -> SourceModel:
    covariance = None if prototypes else pooled_covariance(mixture)
    return SourceModel(mixture=mixture, prototypes=prototypes, covariance=covariance, **fields)


def _bonus(axes: Array, points: Array, weights: Array) -> Chain:
    """Classes without shots scored more, the further a mapped row lay from the others."""
    return Chain((Affine.linear(axes), LeastDistance(points), Affine.linear(weights[None])))


def _transfer(mapping: Affine, unseen: Chain | None = None, **fields: Any) -> MappedModel:
    correction = None if unseen is None else Chain((mapping, *unseen.steps))
    return MappedModel(mapping=mapping, correction=correction, **fields)


def _memory(X: Array, y: Codes, plan: MapPlan, **fields: Any) -> Memory:
    """It held the shots themselves."""
    shots = Moments.of_shots(X, y, y.max(initial=0) + 1, plan.basis.shape[1])
    return Memory(shots=shots, plan=plan, **fields)


UPGRADES = {
    "Coordinates": Coordinates,
    "Mixture": Mixture,
    "Prototypes": Prototypes,
    "SourceModel": _source,
    "Transfer": _transfer,
    "UnseenClasses": _bonus,
    "em-memory@1": _memory,
}
