"""The entry point `em-sources`: the source models as classifiers of their own."""

from __future__ import annotations

import attrs

import tlkit
from tlkit_em.settings import Metric
from tlkit_em.solvers import Recalibrates, TrainsMixture, TrainsPrototypes


@attrs.frozen(kw_only=True, slots=False)
class SourceMixture(TrainsMixture):
    """No adaptation: a labelled Gaussian mixture, which EM transfer can recalibrate later."""

    name = "source-mixture"
    needs = tlkit.Needs(unlabelled="unused")

    shared: bool = tlkit.param(True, "One precision for all components, or one for each.")


@attrs.frozen(kw_only=True, slots=False)
class SourceLvq(TrainsPrototypes):
    """No adaptation: an LVQ model, which EM transfer can recalibrate later."""

    name = "source-lvq"
    needs = tlkit.Needs(unlabelled="unused")

    metric: Metric = tlkit.param("matrix", "GLVQ, GRLVQ, GMLVQ or LGMLVQ.")


@attrs.frozen(kw_only=True, slots=False)
class RecentredLda(Recalibrates, TrainsMixture):
    """LDA with the shots' class means and the source's covariance.

    It learns no map, and is the simplest rival of EM transfer. A class without shots stays put.
    """

    name = "recentred-lda"
    papers = ()
    needs = tlkit.Needs(shots="required", unlabelled="unused")
    shared = True

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_em.model import MappedModel

        assert task.shots is not None
        model = self.source_model(task, rng, self.dimensions)
        source = model.source if isinstance(model, MappedModel) else model
        return source.recentred(task.shots.X, task.shots.y)


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [SourceMixture, SourceLvq, RecentredLda]
