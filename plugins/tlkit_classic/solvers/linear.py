"""Methods that bring the domains together by a linear map."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import attrs
from attrs.validators import ge, le

import tlkit
from tlkit import Paper, param
from tlkit_classic.base import FOR_BOTH, Transforming, components_param, subspace_size, widened

if TYPE_CHECKING:
    from tlkit.adapt.scaling import Domains

_MOST_FOR_1NN = 5000  # Its time grows with the square of the rows.


@attrs.frozen(kw_only=True)
class _MatchingMoments(Transforming):
    # On z-scores, 0.5 is the CORAL paper's Cov + I. On wide data much of a covariance is noise.
    shrinkage: float = param(
        0.8,
        "How far each covariance moves towards a multiple of the identity.",
        ge(0),
        le(1),
        search=(0.8, 0.5, 0.1),
    )


@attrs.frozen(kw_only=True)
class Coral(_MatchingMoments):
    """Correlation alignment: whiten the source, then give it the target's covariance.

    It assumes equal class shares in both domains, since it matches their means and covariances.
    """

    name = "coral"
    papers = (
        Paper(
            authors="Baochen Sun and Jiashi Feng and Kate Saenko",
            title="Return of frustratingly easy domain adaptation",
            venue="AAAI",
            year=2016,
            url="arXiv:1511.05547",
        ),
    )

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit_classic.moments import coral, match_moments

        return match_moments(domains, self.shrinkage, coral)


@attrs.frozen(kw_only=True)
class LinearOt(_MatchingMoments):
    """Linear optimal transport: the least move that gives the source the target's covariance.

    It assumes equal class shares in both domains, since it matches their means and covariances.
    """

    name = "linear-ot"
    papers = (
        Paper(
            authors="Rémi Flamary and Karim Lounici and André Ferrari",
            title="Concentration bounds for linear Monge mapping estimation and optimal transport"
            " domain adaptation",
            year=2019,
            url="arXiv:1905.10155",
        ),
    )

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit_classic.moments import match_moments, monge

        return match_moments(domains, self.shrinkage, monge)


@attrs.frozen(kw_only=True)
class Sa(Transforming):
    """Subspace alignment: turn the source's principal subspace onto the target's.

    It assumes equal class shares in both domains, since it centres each.
    """

    name = "sa"
    papers = (
        Paper(
            authors="Basura Fernando and Amaury Habrard and Marc Sebban and Tinne Tuytelaars",
            title="Unsupervised visual domain adaptation using subspace alignment",
            venue="ICCV",
            year=2013,
        ),
    )

    classifier: tlkit.Classifier | None = param(  # type: ignore[assignment]
        None,
        f"As for source-only; auto is 1nn, or logistic beyond {_MOST_FOR_1NN:,} source rows or if "
        "the subspace has all the features.",
        search=("logistic", "lda"),
    )
    components: int | None = components_param(None, 15, 80)

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit_classic.subspaces import align_subspaces

        return align_subspaces(domains, subspace_size(self.components, task), rng)

    def _head(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        is_shrunk = domains.source.shape[1] < task.source.X.shape[1]
        default = "1nn" if is_shrunk and len(task.source) <= _MOST_FOR_1NN else "logistic"
        chosen = attrs.evolve(self, classifier=default) if self.classifier is None else self
        return Transforming._head(chosen, domains, task, rng)


@attrs.frozen(kw_only=True)
class Gfk(Transforming):
    """Geodesic flow kernel: compare rows in every subspace between the source's and the target's.

    With `scale=each` it assumes equal class shares in both domains.
    """

    name = "gfk"
    papers = (
        Paper(
            authors="Boqing Gong and Yuan Shi and Fei Sha and Kristen Grauman",
            title="Geodesic flow kernel for unsupervised domain adaptation",
            venue="CVPR",
            year=2012,
        ),
    )

    components: int | None = components_param(None, 15, 80)

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit_classic.subspaces import follow_geodesic

        return follow_geodesic(domains, subspace_size(self.components, task), rng)


@attrs.frozen(kw_only=True)
class Combat(tlkit.EstimatingSolver):
    """ComBat harmonisation: remove each site's offset and gain in each column, by empirical Bayes.

    Each source and the target is a batch, and `transform` gives harmonised rows in the columns' own
    units. It assumes equal class shares in all of them, since it matches their means.
    """

    name = "combat"
    needs = attrs.evolve(FOR_BOTH, sparse=False)
    papers = (
        Paper(
            authors="W. Evan Johnson and Cheng Li and Ariel Rabinovic",
            title="Adjusting batch effects in microarray expression data using empirical Bayes "
            "methods",
            venue="Biostatistics",
            year=2007,
            doi="10.1093/biostatistics/kxj037",
        ),
    )

    shrink: bool = param(
        True, "Shrink a batch's offsets and gains towards their means.", search=(True, False)
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_classic.combat import harmonised

        def fit_head(X: tlkit.Array) -> Any:
            return self.fit_head(X, task.source.y, task.response, rng, groups=task.source.groups)

        return widened(harmonised(task, self.shrink, fit_head), task)
