"""The steps that the EM solvers are put together from."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import attrs

import tlkit
from tlkit_em.settings import MixtureSettings, PrototypeSettings, Reduces, TransferSettings

if TYPE_CHECKING:
    from tlkit_em.model import MappedModel
    from tlkit_em.source import SourceModel

PAPER = tlkit.Paper(
    authors="Benjamin Paaßen and Alexander Schulz and Janne Hahne and Barbara Hammer",
    title="Expectation maximization transfer learning and its application for bionic hand "
    "prostheses",
    venue="Neurocomputing",
    year=2018,
    url="arXiv:1711.09256",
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
            coordinates = Coordinates.fit(source.X, dimensions, rng)
            return self._trainer()(self, coordinates, coordinates.embed(source.X), source.y, rng)

    @abc.abstractmethod
    def _trainer(self) -> Callable[..., SourceModel]: ...


@attrs.frozen(kw_only=True, slots=False)
class TrainsMixture(MixtureSettings, TrainsSource):
    def _trainer(self) -> Callable[..., SourceModel]:
        from tlkit_em.mixture_training import train_mixture

        return train_mixture


@attrs.frozen(kw_only=True, slots=False)
class TrainsPrototypes(PrototypeSettings, TrainsSource):
    def _trainer(self) -> Callable[..., SourceModel]:
        from tlkit_em.lvq_training import train_prototypes

        return train_prototypes


@attrs.frozen(kw_only=True, slots=False)
class Recalibrates(TrainsSource):
    """A solver that trains a source model, or takes one that is trained."""

    def pretrain(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Task:
        import numpy as np

        source, model = task.source, self.train_source(task.source, rng, self.dimensions)
        codes = np.arange(task.n_classes)
        trained = tlkit.Pretrained(model, codes, source.X.shape[1], source.columns)
        return attrs.evolve(task, source=source.take(codes[:0]), pretrained=trained)

    def adopt(self, model: object) -> tlkit.Pretrained:
        from tlkit_em.foreign import adopt

        for_transfer = {parameter.name for parameter in TransferSettings.parameters()}
        for given in self.parameters():
            if given.name not in for_transfer and getattr(self, given.name) != given.default:
                raise tlkit.InputError(f"{given.name} is for training, but the source is trained.")
        return adopt(model)

    def source_model(
        self, task: tlkit.Task, rng: tlkit.Rng, dimensions: int | None
    ) -> SourceModel | MappedModel:
        given = task.pretrained
        return given.model if given else self.train_source(task.source, rng, dimensions)


@attrs.frozen(kw_only=True, slots=False)
class EmTransfer(TransferSettings, Recalibrates):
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
