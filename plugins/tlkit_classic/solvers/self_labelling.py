"""MEDA and SPL, which learn classifiers of their own from pseudo-labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import Paper, param
from tlkit_classic.base import (
    Aligning,
    bandwidth_param,
    components_param,
    landmarks_param,
    rows_param,
    subspace_size,
)

if TYPE_CHECKING:
    from tlkit.adapt.scaling import Domains
    from tlkit.parts import Adapted


@attrs.frozen(kw_only=True)
class Meda(Aligning):
    """Manifold embedded distribution alignment: a kernel classifier that also matches the domains.

    It works on GFK's features, matches classes by pseudo-labels, and is smooth over the graph of
    nearest neighbours. It assumes equal class shares in both domains, since it matches their means.
    """

    name = "meda"
    papers = (
        Paper(
            authors="Jindong Wang and Wenjie Feng and Yiqiang Chen and Han Yu and Meiyu Huang and"
            " Philip S. Yu",
            title="Visual domain adaptation with manifold embedded distribution alignment",
            venue="ACM Multimedia",
            year=2018,
            url="arXiv:1807.07258",
        ),
    )

    components: int | None = components_param(None, 60)
    matching: float = param(10.0, "λ, the weight of the discrepancy.", ge(0), search=(10.0, 1.0))
    smoothing: float = param(1.0, "ρ, the weight of the graph.", ge(0), search=(1.0, 0.1))
    ridge: float = param(0.1, "η, the weight of the classifier's norm.", gt(0))
    balance: float | None = param(
        None, "μ, as for jda; auto estimates it each round.", ge(0), le(1)
    )
    neighbours: int = param(10, "Neighbours of each row in the graph.", ge(1))
    rounds: int = param(10, "The most rounds of training and pseudo-labelling.", ge(1))
    bandwidth: float = bandwidth_param()
    landmarks: int = landmarks_param()
    rows: int = rows_param()

    def _fit(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Adapted:
        from tlkit_classic.meda import fit_meda
        from tlkit_classic.subspaces import follow_geodesic

        with tlkit.numerics.single_threaded():
            domains = follow_geodesic(domains, subspace_size(self.components, task), rng)
        domains = domains.at_unit_length(lifted=self.scale != "none")
        settings = self._settings_but("components", "rows")
        head, trace = fit_meda(*domains.sample(task.source.y, self.rows, rng), rng, **settings)
        return domains.model(head, trace=trace)


@attrs.frozen(kw_only=True)
class Spl(Aligning):
    """Selective pseudo-labelling: a supervised projection that admits confident target rows.

    Rows are labelled by the source's class means and by the target's clusters. With `scale=each` it
    assumes equal class shares in both domains, and its clusters expect every class in the target.
    """

    name = "spl"
    papers = (
        Paper(
            authors="Qian Wang and Toby Breckon",
            title="Unsupervised domain adaptation via structured prediction based selective "
            "pseudo-labeling",
            venue="AAAI",
            year=2020,
            url="arXiv:1911.07982",
        ),
    )

    dimensions: int = param(128, "The most principal components.", ge(1), search=(128, 64))
    components: int = param(128, "The most dimensions of the supervised projection.", ge(1))
    ridge: float = param(
        0.3, "Added to the classes' scatter, relative to the total.", gt(0), search=(0.03, 0.3, 3.0)
    )
    rounds: int = param(10, "Rounds over which pseudo-labelled rows are admitted.", ge(1))

    def _fit(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Adapted:
        from tlkit_classic.spl import fit_spl

        lifted = self.scale != "none"
        return fit_spl(domains, task.source.y, rng, lifted=lifted, **self._settings_but())
