"""The steps that the EM solvers are put together from."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, ClassVar

import attrs
from attrs.validators import ge, le

import tlkit
from tlkit import param
from tlkit_em.settings import Metric, Reduces, Settings

if TYPE_CHECKING:
    from tlkit_em.model import Transfer
    from tlkit_em.source import Coordinates, SourceModel

PAPER = tlkit.Paper(
    "Paassen, Schulz, Hahne and Hammer, Expectation maximization transfer learning and its "
    "application for bionic hand prostheses, Neurocomputing 298, 2018.",
    "arXiv:1711.09256",
)


@attrs.frozen(kw_only=True, slots=False)
class TrainsSource(Reduces):
    """A solver whose first step, or only step, is to train a source model."""

    papers: ClassVar[tuple[tlkit.Paper, ...]] = (PAPER,)

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        return self.train_source(task.source, rng, self.dimensions)

    def train_source(
        self, source: tlkit.Labelled, rng: tlkit.Rng, dimensions: int | None
    ) -> SourceModel:
        from tlkit_em.source import Coordinates

        with tlkit.numerics.single_threaded():
            coordinates = Coordinates.fit(source.X, dimensions)
            return self._train(coordinates, coordinates.embed(source.X), source.y, rng)

    @abc.abstractmethod
    def _train(
        self, coordinates: Coordinates, Z: tlkit.Array, y: tlkit.Codes, rng: tlkit.Rng
    ) -> SourceModel: ...


@attrs.frozen(kw_only=True, slots=False)
class TrainsMixture(TrainsSource):
    components: int = param(1, "Gaussian components, for each class or in all.", ge(1))
    per_class: bool = param(True, "Each class owns its components; otherwise P(y|k) is learned.")
    shrinkage: float | None = param(
        None,
        "How far covariances shrink: local to shared, shared to a sphere.",
        ge(0),
        le(1),
        search=(None, 0.3, 0.9),
    )

    if TYPE_CHECKING:  # Each solver fixes it, or makes it a parameter.

        @property
        def shared(self) -> bool: ...

    def __attrs_post_init__(self) -> None:
        if not self.per_class and self.components < 2:
            raise tlkit.InputError("With per_class=false, set components to 2 or more.")

    def _train(
        self, coordinates: Coordinates, Z: tlkit.Array, y: tlkit.Codes, rng: tlkit.Rng
    ) -> SourceModel:
        from tlkit_em.mixture_training import train_mixture
        from tlkit_em.source import SourceModel, pooled_covariance

        mixture, trace = train_mixture(
            Z,
            y,
            rng,
            components=self.components,
            per_class=self.per_class,
            shared=self.shared,
            shrinkage=self.shrinkage,
        )
        return SourceModel(
            coordinates, mixture, None, {"objective": trace}, pooled_covariance(mixture)
        )


@attrs.frozen(kw_only=True, slots=False)
class TrainsPrototypes(TrainsSource):
    prototypes: int = param(1, "Prototypes for each class.", ge(1), search=(1, 2))
    rank: int | None = param(None, "Rows of each matrix Ω; auto is full rank.", ge(1))
    regularisation: float = param(0.05, "Weight of the term that keeps Ω from collapsing.", ge(0))
    training_steps: int = param(40, "Most L-BFGS steps for the LVQ model.", ge(1))

    if TYPE_CHECKING:  # Each solver fixes it, or makes it a parameter.

        @property
        def metric(self) -> Metric: ...

    def __attrs_post_init__(self) -> None:
        if self.rank is not None and self.metric in ("euclidean", "diagonal"):
            raise tlkit.InputError(f"rank needs a matrix to learn, but metric is {self.metric}.")

    def _train(
        self, coordinates: Coordinates, Z: tlkit.Array, y: tlkit.Codes, rng: tlkit.Rng
    ) -> SourceModel:
        from tlkit_em.lvq_training import train_prototypes
        from tlkit_em.mixture_training import covariance_about
        from tlkit_em.source import SourceModel

        prototypes, trace = train_prototypes(
            Z,
            y,
            rng,
            per_class=self.prototypes,
            metric=self.metric,
            rank=self.rank,
            regularisation=self.regularisation,
            iterations=self.training_steps,
        )
        mixture = prototypes.as_mixture().calibrated(Z, y)
        covariance = covariance_about(mixture, Z, y)
        return SourceModel(coordinates, mixture, prototypes, {"cost": trace}, covariance)


@attrs.frozen(kw_only=True, slots=False)
class Recalibrates(TrainsSource):
    """A solver that trains a source model, or takes one that is trained."""

    def adopt(self, model: object) -> tlkit.Pretrained:
        from tlkit_em.foreign import adopt

        for_transfer = {parameter.name for parameter in Settings.parameters()}
        for given in self.parameters():
            if given.name not in for_transfer and getattr(self, given.name) != given.default:
                raise tlkit.InputError(f"{given.name} is for training, but the source is trained.")
        return adopt(model)

    def source_model(
        self, task: tlkit.Task, rng: tlkit.Rng, dimensions: int | None
    ) -> SourceModel | Transfer:
        given = task.pretrained
        return given.model if given else self.train_source(task.source, rng, dimensions)


@attrs.frozen(kw_only=True, slots=False)
class EmTransfer(Settings, Recalibrates):
    """Trains or adopts a source model, then learns the map from the target to it."""

    needs = tlkit.Needs(shots="required", unlabelled="optional", same_features=False)

    def unmet(self, task: tlkit.Task) -> str | None:
        if task.pretrained and task.shots is None:
            return None if len(task.target) else "needs shots, or unlabelled target rows"
        return super().unmet(task)

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_em.recalibration import recalibrate

        model = self.source_model(task, rng, None if self.paper else self.dimensions)
        with tlkit.numerics.single_threaded():
            return recalibrate(model, task, self)
