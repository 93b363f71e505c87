"""The fitted model of EM transfer."""

import functools
from collections.abc import Mapping
from typing import ClassVar

import attrs

from tlkit import Array, stored
from tlkit.numerics import ScoringModel
from tlkit.parts import Affine, Chain, Softmax, Sum
from tlkit_em.memory import Memory
from tlkit_em.source import SourceModel


@stored("em-transfer")
@attrs.frozen(eq=False)
class MappedModel(ScoringModel):
    """A source model behind the map x ↦ Hx + `intercept`, with a correction for each class.

    `mapping` is that map into the source model's coordinates. `prior` and `penalty` are the H0 and
    λ that were used; λ is infinite where the shots showed no shift. A class's score is `share`
    times the source model's, plus the `correction`. `memory` serves only the next recalibration.
    """

    maps_to_source: ClassVar = True

    source: SourceModel
    mapping: Affine
    prior: str
    penalty: float
    trace: Mapping[str, Array]
    correction: Chain | None = None
    share: float = 1.0
    memory: Memory | None = None
    explanation: str = ""

    @property
    def H(self) -> Array:
        """Source features × target features, in the user's units."""
        return self.mapping.then(self.source.coordinates.restore).matrix.T

    @property
    def intercept(self) -> Array:
        return self.source.coordinates.restore(self.mapping.offset)

    @functools.cached_property
    def parts(self) -> Softmax:
        mixture = self.source.mixture
        softened = attrs.evolve(mixture, temperature=mixture.temperature / self.share)
        mapped = Chain((self.mapping, softened))
        return Softmax(mapped if self.correction is None else Sum((mapped, self.correction)))

    def transform(self, X: Array) -> Array:
        return self.source.coordinates.restore(self.mapping(X))

    def scores(self, X: Array) -> Array:
        return self.parts.scores(X)

    def log_densities(self, X: Array) -> Array:
        """Rows × K: scores for components instead of classes. It needs a model with a memory."""
        mixture = self.source.mixture
        logs = mixture.log_densities(self.mapping(X)) * (self.share / mixture.temperature)
        if self.correction is not None:
            project, own = self.correction.steps
            logs += own.log_densities(project(X)) / own.temperature
        return logs
