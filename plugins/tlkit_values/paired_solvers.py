"""Methods that learn from samples that were measured in both domains."""

from __future__ import annotations

import abc
import itertools
from functools import partial
from typing import TYPE_CHECKING

import attrs
from attrs.validators import ge

import tlkit
from tlkit_values.solvers import Recalibrating

if TYPE_CHECKING:
    from tlkit_values.standardisation import Standardiser
    from tlkit_values.standards import Standards

_NEEDS = tlkit.Needs(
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
class _Standardising(Recalibrating, tlkit.EstimatingSolver):
    """Maps target rows to the source's, where the source's model then applies."""

    needs = _NEEDS

    components: int | None = tlkit.param(None, f"Number of components; {_BY_PAIRS}", ge(1))

    @abc.abstractmethod
    def _candidates(self, standards: Standards) -> dict[str, Standardiser]: ...

    def _prepared(self, standards: Standards) -> Standards:
        return standards.with_common_columns()

    def _ranks(self, standards: Standards) -> list[int]:
        return [self.components] if self.components else standards.ranks()

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit.parts import Adapted, Regression
        from tlkit_values.standards import Standards

        rows, standards = task.source, self._prepared(Standards.of(task))
        if task.pretrained:
            head = task.pretrained.model
        else:
            given = {"weights": rows.weights, "groups": rows.groups}
            head = self.fit_head(rows.X, rows.y, task.response, rng, **given)  # type: ignore[arg-type]
        measure = head.predict if task.response.kind == "values" else None
        found = standards.best(self._candidates(standards), measure)
        if isinstance(head, Regression):
            gaps = head.predict(found.pairs.target) - head.predict(found.pairs.source)
            head = head.widened((gaps**2).mean(axis=0), len(gaps) - 1)
        return Adapted(found.steps, head, explanation=found.sentence, maps_to_source=True)


@attrs.frozen(kw_only=True)
class Ds(_Standardising):
    """Direct standardisation: one linear map from target rows to source rows.

    It suits any columns, and is the choice when the domains' columns do not correspond. It knows
    only what the pairs span, so it wants many of them.
    """

    name = "ds"
    papers = (_WANG,)

    anchored: bool | None = tlkit.param(None, _ANCHORED)

    def _prepared(self, standards: Standards) -> Standards:
        return standards

    def _candidates(self, standards: Standards) -> dict[str, Standardiser]:
        from tlkit_values.standards import direct_maps

        anchorings = _anchorings(self.anchored) if standards.has_common_columns else [False]
        return direct_maps(self._ranks(standards), anchorings)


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

    def _candidates(self, standards: Standards) -> dict[str, Standardiser]:
        from tlkit_values.standardisation import piecewise
        from tlkit_values.standards import described

        windows = (1, 4, 12) if self.window is None else (self.window,)
        ranks = [self.components] if self.components else standards.ranks()[:3]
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

    def _candidates(self, standards: Standards) -> dict[str, Standardiser]:
        from tlkit_values.standardisation import spectral_space
        from tlkit_values.standards import described

        return {
            f"spectral space transformation with {described(rank)}": partial(
                spectral_space, components=rank
            )
            for rank in self._ranks(standards)
        }


@attrs.frozen(kw_only=True)
class Epo(tlkit.EstimatingSolver):
    """External parameter orthogonalisation: remove the directions in which the pairs differ.

    The model is fitted on what is left, so it serves both domains alike. `transform` gives rows of
    either without those directions.
    """

    name = "epo"
    needs = _NEEDS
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
        from tlkit_values.epo import fit_epo

        return fit_epo(self, task, self.components, rng)


def _anchorings(anchored: bool | None) -> list[bool]:
    return [True, False] if anchored is None else [anchored]
