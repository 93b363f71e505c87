"""Methods that bring the domains together by a linear map."""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs
from attrs.validators import ge, le

import tlkit
from tlkit import Paper, param
from tlkit_classic.base import (
    Transforming,
    components_param,
    subspace_size,
)

if TYPE_CHECKING:
    from tlkit.adapt.scaling import Domains


@attrs.frozen(kw_only=True)
class _MatchingMoments(Transforming):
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
            "Sun, Feng and Saenko, Return of frustratingly easy domain adaptation, AAAI, 2016.",
            "arXiv:1511.05547",
        ),
    )

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit.adapt.moments import coral, match_moments

        return match_moments(domains, self.shrinkage, coral)


@attrs.frozen(kw_only=True)
class LinearOt(_MatchingMoments):
    """Linear optimal transport: the least move that gives the source the target's covariance.

    It assumes equal class shares in both domains, since it matches their means and covariances.
    """

    name = "linear-ot"
    papers = (
        Paper(
            "Flamary, Lounici and Ferrari, Concentration bounds for linear Monge mapping "
            "estimation and optimal transport domain adaptation, 2019.",
            "arXiv:1905.10155",
        ),
    )

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit.adapt.moments import match_moments, monge

        return match_moments(domains, self.shrinkage, monge)


@attrs.frozen(kw_only=True)
class Sa(Transforming):
    """Subspace alignment: turn the source's principal subspace onto the target's.

    It assumes equal class shares in both domains, since it centres each.
    """

    name = "sa"
    papers = (
        Paper(
            "Fernando, Habrard, Sebban and Tuytelaars, Unsupervised visual domain adaptation using "
            "subspace alignment, ICCV, 2013."
        ),
    )

    classifier: tlkit.Classifier = param(
        "1nn", "As for source-only.", search=("logistic", "lda", "1nn")
    )
    components: int | None = components_param(None, 15, 80)

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit_classic.subspaces import align_subspaces

        return align_subspaces(domains, subspace_size(self.components, task), rng)


@attrs.frozen(kw_only=True)
class Gfk(Transforming):
    """Geodesic flow kernel: compare rows in every subspace between the source's and the target's.

    With `scale=each` it assumes equal class shares in both domains.
    """

    name = "gfk"
    papers = (
        Paper(
            "Gong, Shi, Sha and Grauman, Geodesic flow kernel for unsupervised domain adaptation, "
            "CVPR, 2012."
        ),
    )

    components: int | None = components_param(None, 15, 80)

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit_classic.subspaces import follow_geodesic

        return follow_geodesic(domains, subspace_size(self.components, task), rng)
