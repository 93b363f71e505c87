"""Transfer of regressions and calibrations. Each method's `fit` imports its maths."""

from __future__ import annotations

import abc
import itertools
from functools import partial
from typing import TYPE_CHECKING

import attrs
from attrs.validators import ge, gt

import tlkit

if TYPE_CHECKING:
    from tlkit.parts import Map
    from tlkit_values.standards import Candidates, Standards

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
_WITH_PAIRS = tlkit.Needs(
    unlabelled="unused",
    pairs="required",
    same_features=False,
    responses=("classes", "values"),
    weights=True,
)
_WANG = tlkit.Paper(
    authors="Yongdong Wang and D. J. Veltkamp and B. R. Kowalski",
    title="Multivariate instrument standardization",
    venue="Analytical Chemistry",
    year=1991,
    doi="10.1021/ac00023a016",
)
_BY_PAIRS = "auto is what does best on held-out pairs."
_ANCHORED = (
    "Regress the difference between the domains, so that what the pairs do not show passes "
    f"unchanged. False is the published method; {_BY_PAIRS}"
)


@attrs.frozen(kw_only=True, slots=False)
class Recalibrating(tlkit.RegressingSolver):
    """A solver that leaves the source's model as it is, and so can do without the source's rows."""

    def unmet(self, task: tlkit.Task) -> str | None:
        if task.pretrained and self.has_own_estimator(task.response.kind):
            return "takes a classifier or regressor for training, but the source is trained"
        return super().unmet(task)


@attrs.frozen(kw_only=True)
class AutoValues(Recalibrating):
    """What auto does for values, with whatever it is given: unlabelled rows, shots or pairs.

    Pairs standardise the target's rows. Source models are averaged by the error that each should
    have in the target: for spectra, ridge after the usual pretreatments; for a table, ridge, a
    Gaussian process and extra trees. Unlabelled spectra set the level and the spread, and another
    Gaussian process learns from the shots what is still wrong. Large sparse tables get PLS alone.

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
        trained=True,
    )

    regressor: tlkit.Regressor | None = tlkit.param(  # type: ignore[assignment]
        None, "The one source model to use, as for source-only; auto fits many."
    )

    def unmet(self, task: tlkit.Task) -> str | None:
        if (reason := super().unmet(task)) or task.shots or task.pairs:
            return reason
        mismatch = task.feature_mismatch()
        return mismatch and f"needs labelled target rows (shots) or pairs, because {mismatch}"

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.auto import fit_values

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
    needs = attrs.evolve(_WITH_SHOTS, unlabelled="optional", trained=True)

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.auto import fit_values

        return fit_values(task, rng, self.fit_regressor)


@attrs.frozen(kw_only=True)
class SlopeBias(Recalibrating):
    """Slope and bias correction: a straight line from the source model's values to the shots'."""

    name = "slope-bias"
    needs = attrs.evolve(_WITH_SHOTS, trained=True)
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
        from tlkit_values.with_shots import fit_line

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
        from tlkit_values.with_shots import boost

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
        from tlkit_values.with_shots import fit_augmented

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


@attrs.frozen(kw_only=True, slots=False)
class _Standardising(Recalibrating, tlkit.EstimatingSolver):
    """Maps target rows to the source's, where the source's model then applies."""

    needs = attrs.evolve(_WITH_PAIRS, trained=True)
    takes_any_columns = False  # Otherwise they are first made to correspond to the source's.

    components: int | None = tlkit.param(None, f"Number of components; {_BY_PAIRS}", ge(1))

    @abc.abstractmethod
    def _candidates(self, standards: Standards) -> Candidates: ...

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.standards import Standards, fit_standardised

        standards = Standards.of(task, any_axes=self.takes_any_columns)
        standards = standards if self.takes_any_columns else standards.with_common_columns()
        return fit_standardised(self, task, standards, self._candidates(standards), rng)


@attrs.frozen(kw_only=True)
class Ds(_Standardising):
    """Direct standardisation: one linear map from target rows to source rows.

    It suits any columns, and is the choice when the domains' columns do not correspond. It knows
    only what the pairs span, so it wants many of them.
    """

    name = "ds"
    takes_any_columns = True
    papers = (_WANG,)

    anchored: bool | None = tlkit.param(None, _ANCHORED)

    def _candidates(self, standards: Standards) -> Candidates:
        from tlkit_values.standards import direct_maps

        anchorings = _anchorings(self.anchored) if standards.has_common_columns else [False]
        return direct_maps(standards.ranks(self.components), anchorings)


@attrs.frozen(kw_only=True)
class Pds(_Standardising):
    """Piecewise direct standardisation: each source channel from a window of the target's.

    It mends shifts of wavelength and changes of gain and resolution. The columns must be in the
    order of the spectrum. Spectra on another grid are first interpolated.
    """

    name = "pds"
    papers = (_WANG,)

    window: int | None = tlkit.param(None, f"Channels on either side; {_BY_PAIRS}", ge(0))
    anchored: bool | None = tlkit.param(None, _ANCHORED)

    def _candidates(self, standards: Standards) -> Candidates:
        from tlkit_values.standards import described, piecewise

        windows = (1, 4, 12) if self.window is None else (self.window,)
        ranks = standards.ranks(self.components)[:3]
        settings = itertools.product(_anchorings(self.anchored), windows, ranks)
        return {
            f"windows of {2 * window + 1} channels with {described(rank, anchored)}": partial(
                piecewise, window=window, components=rank, anchored=anchored
            )
            for anchored, window, rank in settings
        }


@attrs.frozen(kw_only=True)
class Sst(_Standardising):
    """Spectral space transformation: swap the target's loadings of a joint PCA for the source's.

    What the components do not explain passes unchanged, so a few pairs are enough.
    """

    name = "sst"
    papers = (
        tlkit.Paper(
            authors="W. Du and Z.-P. Chen and L.-J. Zhong and S.-X. Wang and R.-Q. Yu and A. "
            "Nordon and D. Littlejohn and M. Holden",
            title="Maintaining the predictive abilities of multivariate calibration models by "
            "spectral space transformation",
            venue="Analytica Chimica Acta",
            year=2011,
            doi="10.1016/j.aca.2011.02.014",
        ),
    )

    def _candidates(self, standards: Standards) -> Candidates:
        from tlkit_values.standards import described, spectral_space

        return {
            f"spectral space transformation with {described(rank)}": partial(
                spectral_space, components=rank
            )
            for rank in standards.ranks(self.components)
        }


@attrs.frozen(kw_only=True)
class Epo(tlkit.EstimatingSolver):
    """External parameter orthogonalisation: remove the directions in which the pairs differ.

    The model is fitted on what is left, so it serves both domains alike. `transform` gives rows of
    either without those directions.
    """

    name = "epo"
    needs = _WITH_PAIRS
    papers = (
        tlkit.Paper(
            authors="Jean-Michel Roger and Fabien Chauchard and Véronique Bellon-Maurel",
            title="EPO–PLS external parameter orthogonalisation of PLS application to "
            "temperature-independent measurement of sugar content of intact fruits",
            venue="Chemometrics and Intelligent Laboratory Systems",
            year=2003,
            doi="10.1016/S0169-7439(03)00051-0",
        ),
    )

    components: int | None = tlkit.param(
        None,
        "Directions to remove; auto is 4, or a quarter of the columns if that is fewer.",
        ge(1),
        search=(1, 2, 4, 8),
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_values.standards import fit_epo

        return fit_epo(self, task, self.components, rng)


def _anchorings(anchored: bool | None) -> list[bool]:
    return [True, False] if anchored is None else [anchored]


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    with_shots = SlopeBias, GpCorrection, TrAdaBoostR2, FeatureAugmentation
    return [AutoValues, *with_shots, Ds, Pds, Sst, Epo, DiPls]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {
        "solver:values": [DiPls],
        "solver:values-with-shots": [GpCorrection, SlopeBias],
        "solver:pairs": [Ds, Pds, Sst, Epo],
    }
