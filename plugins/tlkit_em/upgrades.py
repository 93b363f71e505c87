"""This family's classes in format-1 model files, as today's."""

from collections.abc import Callable
from typing import Any

from tlkit import Array
from tlkit.parts import Affine, Chain, LeastDistance, Mixture
from tlkit_em.model import MappedModel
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


UPGRADES: dict[str, Callable[..., Any]] = {
    "Coordinates": Coordinates,
    "Mixture": Mixture,
    "Prototypes": Prototypes,
    "SourceModel": _source,
    "Transfer": _transfer,
    "UnseenClasses": _bonus,
}
