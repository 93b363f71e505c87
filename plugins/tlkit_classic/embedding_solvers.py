"""TCA, JDA, MEDA and SPL, which learn a space in which the domains' classes meet."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import Paper, param
from tlkit_classic.solvers import (
    FOR_BOTH,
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
    from tlkit_classic.discrepancy import Eigenproblem

# With more classes than this, JDA's rounds get their pseudo-labels from LDA, which is quicker. Some
# rows then change for ever, so the rounds end once their share is this small.
_MANY_CLASSES, _RESTLESS = 50, 0.02


def _ridge(*search: float) -> Any:
    return param(1.0, "λ; the lower, the more closely the means must agree.", gt(0), search=search)


@attrs.frozen(kw_only=True, slots=False)
class _Components(Aligning, tlkit.ClassifyingSolver):
    unit_rows: bool = param(True, "For classes, give rows unit length before and after the map.")
    components: int | None = components_param(None, 80)
    # After `scale=each` the plain means agree already, so that linear TCA is little more than PCA.
    kernel: Literal["rbf", "linear", "none"] = param(
        "rbf", "The kernel, or none to project the features themselves.", search=("rbf", "none")
    )
    ridge: float = _ridge()
    bandwidth: float = bandwidth_param()
    landmarks: int = landmarks_param()
    rows: int = rows_param()

    def _fit(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Adapted:
        from tlkit_classic.discrepancy import Eigenproblem

        with tlkit.numerics.single_threaded():
            domains, y = self._on_sphere(domains, task), task.source.y
            if self.kernel == "rbf":
                sample = domains.sample(y, self.rows, rng)
                problem = Eigenproblem.gaussian(*sample, self.bandwidth, self.landmarks, rng)
            else:
                problem = Eigenproblem.linear(domains, y, as_kernel=self.kernel == "linear")
            axes, trace = self._axes(problem, task, rng)
            domains = self._on_sphere(problem.mapped(domains, axes), task)
        return domains.model(self._head(domains, task, rng), trace=trace)

    def _axes(
        self, problem: Eigenproblem, task: tlkit.Task, rng: tlkit.Rng
    ) -> tuple[tlkit.Array, dict[str, tlkit.Array]]:
        """The components, and the trace of finding them."""
        return problem.axes(subspace_size(self.components, task), self.ridge), {}

    def _on_sphere(self, domains: Domains, task: tlkit.Task) -> Domains:
        wanted = self.unit_rows and task.response.kind == "classes"
        return domains.at_unit_length(lifted=self.scale != "none") if wanted else domains


@attrs.frozen(kw_only=True)
class Tca(_Components, tlkit.EstimatingSolver):
    """Transfer component analysis: directions of much variance along which the domains agree.

    It assumes the source's class shares unless it is given the target's, since it matches their
    means.
    """

    name = "tca"
    papers = (
        Paper(
            authors="Sinno Jialin Pan and Ivor W. Tsang and James T. Kwok and Qiang Yang",
            title="Domain adaptation via transfer component analysis",
            venue="IEEE Transactions on Neural Networks",
            year=2011,
        ),
    )

    needs = FOR_BOTH

    def _head(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        y, groups = task.source.y, task.source.groups
        return self.fit_head(domains.source, y, task.response, rng, groups=groups)


@attrs.frozen(kw_only=True)
class Jda(_Components):
    """Joint distribution adaptation: TCA that also matches each class, by pseudo-labels.

    A `balance` other than 0.5 makes it balanced distribution adaptation (BDA). It assumes the
    source's class shares unless it is given the target's, since it matches their means.
    """

    name = "jda"
    papers = (
        Paper(
            authors="Mingsheng Long and Jianmin Wang and Guiguang Ding and Jiaguang Sun and "
            "Philip S. Yu",
            title="Transfer feature learning with joint distribution adaptation",
            venue="ICCV",
            year=2013,
        ),
        Paper(
            authors="Jindong Wang and Yiqiang Chen and Shuji Hao and Wenjie Feng and Zhiqi Shen",
            title="Balanced distribution adaptation for transfer learning",
            venue="ICDM",
            year=2017,
        ),
    )

    components: int | None = components_param()
    ridge: float = _ridge(1.0, 0.1)
    rounds: int = param(10, "The most rounds of projecting and pseudo-labelling.", ge(1))
    balance: float = param(
        0.5, "μ, the weight of the classes' means against the whole domains'.", ge(0), le(1)
    )

    def _axes(
        self, problem: Eigenproblem, task: tlkit.Task, rng: tlkit.Rng
    ) -> tuple[tlkit.Array, dict[str, tlkit.Array]]:
        from tlkit_classic.spl import label_changes

        count, guesses = subspace_size(self.components, task), None
        by_lda = self.classifier == "logistic" and task.n_classes > _MANY_CLASSES
        labeller = attrs.evolve(self, classifier="lda") if by_lda else self
        history: list[tlkit.Codes] = []
        for _ in range(self.rounds):
            axes = problem.axes(count, self.ridge, guesses, self.balance)
            embedded = self._on_sphere(problem.embedded(axes), task)
            head = labeller.fit_classifier(embedded.source, problem.y, task.n_classes, rng=rng)
            history.append(guesses := head.predict(embedded.target))
            if len(history) > 1 and (history[-2] != guesses).mean() <= _RESTLESS * by_lda:
                break
        return axes, label_changes(history)

    def _head(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        return self.fit_classifier(domains.source, task.source.y, task.n_classes, rng=rng)


@attrs.frozen(kw_only=True)
class Meda(Aligning):
    """Manifold embedded distribution alignment: a kernel classifier that also matches the domains.

    It works on GFK's features, matches classes by pseudo-labels, and is smooth over the graph of
    nearest neighbours. It assumes the source's class shares unless it is given the target's, since
    it matches their means.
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
        from tlkit_classic.discrepancy import fit_meda
        from tlkit_classic.linear_maps import follow_geodesic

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
    assumes the source's class shares unless it is given the target's, and its clusters expect every
    class in the target.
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
