"""Methods for values that learn from labelled or unlabelled target rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs
from attrs.validators import ge, gt

import tlkit

if TYPE_CHECKING:
    from tlkit.parts import Map

_WITH_SHOTS = tlkit.Needs(
    shots="required", unlabelled="unused", responses=("values",), weights=True
)
_KENNEDY = tlkit.Paper(
    authors="Marc C. Kennedy and Anthony O'Hagan",
    title="Predicting the output from a complex computer code when fast approximations are "
    "available",
    venue="Biometrika",
    year=2000,
    doi="10.1093/biomet/87.1.1",
)


@attrs.frozen(kw_only=True, slots=False)
class Recalibrating(tlkit.RegressingSolver):
    """A solver that leaves the source's model as it is, and so can do without the source's rows."""

    def adopt(self, model: object) -> tlkit.Pretrained:
        from tlkit_values.trained import adopt

        if self.has_own_estimator("values"):
            raise tlkit.InputError("`regressor` is for training, but the source is trained.")
        return adopt(model)


@attrs.frozen(kw_only=True)
class AutoValues(Recalibrating):
    """What auto does for values, with whatever it is given: unlabelled rows, shots or pairs.

    Pairs standardise the target's rows. Source models are averaged by the error that each should
    have in the target: for spectra, ridge after the usual pretreatments; for a table, ridge, a
    Gaussian process and extra trees. Unlabelled rows set the level, and another Gaussian process
    learns from the shots what is still wrong. Large sparse tables get PLS alone.

    Trees and one ridge draw on all rows. The other models see at most 10,000 (1,500 if there are
    more columns than that), and the correction 600 shots.
    """

    name = "auto-values"
    papers = (_KENNEDY,)
    needs = attrs.evolve(
        _WITH_SHOTS,
        shots="optional",
        unlabelled="optional",
        pairs="optional",
        same_features=False,
        sparse=True,
    )

    regressor: tlkit.Regressor | None = tlkit.param(  # type: ignore[assignment]
        None, "The one source model to use, as for source-only; auto fits many."
    )

    def unmet(self, task: tlkit.Task) -> str | None:
        if (reason := super().unmet(task)) or task.shots or task.pairs:
            return reason
        if task.pretrained:
            return "needs labelled target rows (shots) or pairs to correct a trained model"
        mismatch = task.feature_mismatch()
        return mismatch and f"needs labelled target rows (shots) or pairs, because {mismatch}"

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.auto.fitting import fit_values

        return fit_values(task, rng, None if self.regressor is None else self.fit_regressor)

    def standardisation(self, task: tlkit.Task) -> tuple[Map, str]:
        """For a task with pairs, of classes too: a map to the source's rows, and what it is."""
        from tlkit.parts import Chain
        from tlkit_values.standards import standardise

        found = standardise(task)
        return Chain(found.steps), found.sentence


@attrs.frozen(kw_only=True)
class GpCorrection(Recalibrating):
    """A Gaussian process on the errors that the source's model makes on the shots.

    With few shots it moves the offset and the slope, and with more it changes the model's shape.
    """

    name = "gp-correction"
    papers = (_KENNEDY,)
    needs = attrs.evolve(_WITH_SHOTS, unlabelled="optional")

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.auto.fitting import fit_values

        return fit_values(task, rng, self.fit_regressor)


@attrs.frozen(kw_only=True)
class SlopeBias(Recalibrating):
    """Slope and bias correction: a straight line from the source model's values to the shots'."""

    name = "slope-bias"
    needs = _WITH_SHOTS
    papers = (
        tlkit.Paper(
            authors="E. Bouveresse and C. Hartmann and D. L. Massart and I. R. Last and K. A. "
            "Prebble",
            title="Standardization of near-infrared spectrometric instruments",
            venue="Analytical Chemistry",
            year=1996,
            doi="10.1021/ac9510595",
        ),
    )

    slope: bool = tlkit.param(
        True, "Correct the slope too, given three shots or more.", search=(True, False)
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.slope_bias import fit_line

        assert task.shots is not None
        if task.pretrained:
            return fit_line(task.pretrained.model, task.shots, self.slope)
        rows = task.source
        head = self.fit_regressor(rows.X, rows.y, rng, rows.weights, rows.groups, intervals=False)
        return fit_line(getattr(head, "function", head), task.shots, self.slope)


@attrs.frozen(kw_only=True)
class TrAdaBoostR2(tlkit.RegressingSolver):
    """Boosting that raises the weights of ill-fitted shots, and lowers those of such source rows.

    It suits a source of which only a part is like the target.
    """

    name = "tradaboost-r2"
    needs = _WITH_SHOTS
    papers = (
        tlkit.Paper(
            authors="David Pardoe and Peter Stone",
            title="Boosting for regression transfer",
            venue="ICML",
            year=2010,
        ),
    )

    regressor: tlkit.Regressor = tlkit.param("ridge", "As for source-only; fitted in every round.")
    rounds: int = tlkit.param(10, "Rounds of boosting.", ge(1), search=(10, 30))
    rate: float = tlkit.param(1.0, "Learning rate of the weights.", gt(0))

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.tradaboost import boost

        return boost(self, task, self.rounds, self.rate, rng)


@attrs.frozen(kw_only=True)
class FeatureAugmentation(tlkit.EstimatingSolver):
    """One model on three copies of the columns: shared, the source's own and the target's own.

    A further column tells the domain, so that each has an offset of its own.
    """

    name = "feature-augmentation"
    needs = attrs.evolve(_WITH_SHOTS, responses=("classes", "values"))
    papers = (
        tlkit.Paper(
            authors="Hal Daumé III",
            title="Frustratingly easy domain adaptation",
            venue="ACL",
            year=2007,
            url="arXiv:0907.1815",
        ),
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.augmentation import fit_augmented

        return fit_augmented(self, task, rng)


@attrs.frozen(kw_only=True)
class DiPls(tlkit.Solver):
    """Domain-invariant PLS: components that vary alike in both domains.

    Each domain is centred on its own mean, so it assumes that the values have the same
    distribution in both.
    """

    name = "di-pls"
    needs = tlkit.Needs(responses=("values",))
    papers = (
        tlkit.Paper(
            authors="Ramin Nikzad-Langerodi and Werner Zellinger and Susanne Saminger-Platz and "
            "Bernhard A. Moser",
            title="Domain adaptation for regression under Beer–Lambert's law",
            venue="Knowledge-Based Systems",
            year=2020,
            doi="10.1016/j.knosys.2020.106447",
        ),
    )

    components: int | None = tlkit.param(
        None, "Number of components; auto is PLS's by cross-validation on the source.", ge(1)
    )
    invariance: float | None = tlkit.param(
        None,
        "Weight λ of the domains' difference, on scaled columns; auto balances it with the fit.",
        ge(0),
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.di_pls import fit_di_pls

        return fit_di_pls(task, self.components, self.invariance)
