"""EM transfer learning: map target rows back to where a source classifier works.

This module and `settings` declare the solvers, and import no numerics. A `source` model comes from
`mixtures`, `lvq` or `foreign`. `recalibration` decides what of an earlier calibration still holds.
`transfer` then drives `em`, `unlabelled` and `correction`, and returns a `model`.
"""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import attrs

import tlkit
from tlkit_em.settings import Metric, MixtureSettings, PrototypeSettings, Reduces, TransferSettings

_NEEDS = tlkit.Needs(
    shots="required", unlabelled="optional", same_features=False, sparse=True, shares=True
)
_WITH_RING = attrs.evolve(_NEEDS, shots="optional")


@attrs.frozen(kw_only=True, slots=False)
class TrainsSource(Reduces):
    """A solver whose first step, or only step, is to train a source model."""

    papers: ClassVar[tuple[tlkit.Paper, ...]] = (
        tlkit.Paper(
            authors="Benjamin Paaßen and Alexander Schulz and Janne Hahne and Barbara Hammer",
            title="Expectation maximization transfer learning and its application for bionic hand "
            "prostheses",
            venue="Neurocomputing",
            year=2018,
            url="arXiv:1711.09256",
        ),
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        return self.train_source(task.source, rng, self.dimensions)

    def train_source(
        self, source: tlkit.Labelled, rng: tlkit.Rng, dimensions: int | None
    ) -> tlkit.Predictor:
        """A model of the kind that the solver has settings for."""
        from tlkit_em.lvq import train_prototypes
        from tlkit_em.mixtures import train_mixture
        from tlkit_em.source import Coordinates

        with tlkit.numerics.single_threaded():
            coordinates = Coordinates.fit(source.X, dimensions, rng)
            Z = coordinates.embed(source.X)
            if isinstance(self, MixtureSettings):
                return train_mixture(self, coordinates, Z, source.y, rng)
            assert isinstance(self, PrototypeSettings)
            return train_prototypes(self, coordinates, Z, source.y, rng)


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

    def source_model(self, task: tlkit.Task, rng: tlkit.Rng, dimensions: int | None) -> Any:
        given = task.pretrained
        return given.model if given else self.train_source(task.source, rng, dimensions)


@attrs.frozen(kw_only=True, slots=False)
class EmTransfer(TransferSettings, Recalibrates):
    """Trains or adopts a source model, then learns the map from the target to it."""

    @property
    def needs(self) -> tlkit.Needs:
        return _WITH_RING if self.ring else _NEEDS

    def unmet(self, task: tlkit.Task) -> str | None:
        if (task.pretrained or self.ring) and task.shots is None:
            return None if len(task.target) else "needs shots, or unlabelled target rows"
        return super().unmet(task)

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_em.recalibration import recalibrate

        model = self.source_model(task, rng, None if self.paper else self.dimensions)
        with tlkit.numerics.single_threaded():
            return recalibrate(model, task, self, rng)


@attrs.frozen(kw_only=True, slots=False)
class EmSlgmm(EmTransfer, MixtureSettings):
    """EM transfer to a Gaussian mixture with one shared precision.

    Learns a linear map from a few labelled target rows back to the source space. The M-step has a
    closed form, so this is the fastest variant, and the one to try first.
    """

    name = "em-slgmm"
    shared = True


@attrs.frozen(kw_only=True, slots=False)
class EmLgmm(EmTransfer, MixtureSettings):
    """EM transfer to a Gaussian mixture with a precision for each component.

    Learns a linear map from a few labelled target rows back to the source space, where classes may
    differ in shape. The M-step is solved by conjugate gradients.
    """

    name = "em-lgmm"
    shared = False


@attrs.frozen(kw_only=True, slots=False)
class EmLvq(EmTransfer, PrototypeSettings):
    """EM transfer to LVQ prototypes with one learned metric (GMLVQ).

    Learns a linear map from a few labelled target rows back to the source space. The M-step has a
    closed form.
    """

    name = "em-lvq"
    metric: Literal["euclidean", "diagonal", "matrix"] = tlkit.param(
        "matrix", "GLVQ, GRLVQ or GMLVQ."
    )


@attrs.frozen(kw_only=True, slots=False)
class EmLocalLvq(EmTransfer, PrototypeSettings):
    """EM transfer to LVQ prototypes with a learned metric each (LGMLVQ).

    Learns a linear map from a few labelled target rows back to the source space. The M-step is
    solved by conjugate gradients.
    """

    name = "em-local-lvq"
    metric = "local"


@attrs.frozen(kw_only=True, slots=False)
class SourceMixture(MixtureSettings, TrainsSource):
    """No adaptation: a labelled Gaussian mixture, which EM transfer can recalibrate later."""

    name = "source-mixture"
    needs = tlkit.Needs(unlabelled="unused", sparse=True)

    shared: bool = tlkit.param(True, "One precision for all components, or one for each.")


@attrs.frozen(kw_only=True, slots=False)
class SourceLvq(PrototypeSettings, TrainsSource):
    """No adaptation: an LVQ model, which EM transfer can recalibrate later."""

    name = "source-lvq"
    needs = tlkit.Needs(unlabelled="unused", sparse=True)

    metric: Metric = tlkit.param("matrix", "GLVQ, GRLVQ, GMLVQ or LGMLVQ.")


@attrs.frozen(kw_only=True, slots=False)
class RecentredLda(Recalibrates, MixtureSettings):
    """LDA with the shots' class means and the source's covariance.

    It learns no map, and is the simplest rival of EM transfer. A class without shots stays put.
    """

    name = "recentred-lda"
    papers = ()
    needs = tlkit.Needs(shots="required", unlabelled="unused", sparse=True)
    shared = True

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_em.model import MappedModel

        assert task.shots is not None
        model = self.source_model(task, rng, self.dimensions)
        source = model.source if isinstance(model, MappedModel) else model
        return source.recentred(task.shots.X, task.shots.y)


class _Plugin:
    """An entry point of its own, so that each variant can be disabled alone."""

    def __init__(self, *solvers: type[tlkit.Solver]) -> None:
        self.solvers = list(solvers)

    @tlkit.hookimpl
    def tlkit_solvers(self) -> list[type[tlkit.Solver]]:
        return self.solvers

    @tlkit.hookimpl
    def tlkit_roles(self) -> tlkit.Roles:
        return {"solver:classes-with-shots": [s for s in self.solvers if issubclass(s, EmTransfer)]}


SLGMM, LGMM = _Plugin(EmSlgmm), _Plugin(EmLgmm)
LVQ, LOCAL_LVQ = _Plugin(EmLvq), _Plugin(EmLocalLvq)
SOURCES = _Plugin(SourceMixture, SourceLvq, RecentredLda)
