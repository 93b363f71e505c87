"""Linear maps and weights for rows, and what all the methods share. `fit` imports the maths."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, Literal

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import Paper, param

if TYPE_CHECKING:
    from tlkit.adapt.scaling import Domains
    from tlkit.parts import Adapted

FOR_CLASSES = tlkit.Needs(sparse=True, float32=True, shares=True)
FOR_BOTH = attrs.evolve(FOR_CLASSES, responses=("classes", "values"))
TOO_FEW_ROWS = "The target has too few distinct rows to adapt to, so nothing was adapted."
_MOST_FOR_1NN = 5000  # Its time grows with the square of the rows.


def components_param(*search: int | None) -> Any:
    text = "The most dimensions of the subspace; auto is twice the classes, from 30 to 256."
    return param(None, text, ge(1), search=search)


def bandwidth_param() -> Any:
    return param(1.0, "σ of the Gaussian kernel, relative to the rows' typical length.", gt(0))


def landmarks_param(default: int = 500) -> Any:
    text = "Rows that stand for all in the kernel; with no more, it is exact."
    return param(default, text, ge(1))


def rows_param() -> Any:
    return param(5000, "With the Gaussian kernel, a larger domain is sampled down to this.", ge(1))


def subspace_size(given: int | None, task: tlkit.Task) -> int:
    """Unless given, twice the room that the response needs. The cap keeps many classes quick."""
    return given or min(max(30, 2 * task.response.size), 256)


def finished(model: Adapted, task: tlkit.Task) -> Adapted:
    """With any intervals widened for the shift, since only source rows have sized them."""
    if task.shares is not None:  # The adapted rows were resampled, and are not the user's.
        return attrs.evolve(model, adapted_source=None)
    if not hasattr(model.head, "widened_for_shift"):
        return model
    return attrs.evolve(model, head=model.head.widened_for_shift(task.source.X, task.target.X))


@attrs.frozen(kw_only=True, slots=False)
class Aligning(tlkit.Solver):
    """Scales the domains and aligns them, unless the target has too few rows for that."""

    needs = FOR_CLASSES

    scale: Literal["each", "both", "none"] = param(
        "each", "Standardise each domain by itself, both alike, or none."
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit.adapt.scaling import too_few_rows
        from tlkit_classic.linear_maps import prepared
        from tlkit_classic.weighting import with_target_shares

        task = with_target_shares(task)
        source, target, kind = task.source.X, task.target.X, task.response.kind
        if too_few_rows(target, task.response.size):
            domains = prepared(source, source, kind, self.scale, rng)
            model = domains.model(self._head(domains, task, rng), explanation=TOO_FEW_ROWS)
        else:
            model = self._fit(prepared(source, target, kind, self.scale, rng), task, rng)
        return finished(model, task)

    @abc.abstractmethod
    def _fit(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Adapted: ...

    def _head(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        y = task.source.y
        return tlkit.numerics.fit_classifier("logistic", domains.source, y, task.n_classes)

    def _settings_but(self, *names: str) -> dict[str, Any]:
        """The parameters other than `scale` and these, as keywords for the maths."""
        return {name: v for name, v in self.settings().items() if name not in ("scale", *names)}


@attrs.frozen(kw_only=True, slots=False)
class Transforming(Aligning, tlkit.EstimatingSolver):
    """Maps the domains together, and trains the user's choice of head on the mapped source."""

    needs = FOR_BOTH

    def _fit(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Adapted:
        with tlkit.numerics.single_threaded():
            domains = self._map(domains, task, rng)
        return domains.model(self._head(domains, task, rng))

    @abc.abstractmethod
    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains: ...

    def _head(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        # Adapting can leave a mere trace in a column where the target varies much. Standardised by
        # the source alone, that column would decide every prediction.
        y, groups = task.source.y, task.source.groups
        return self.fit_head(
            domains.source, y, task.response, rng, groups=groups, unlabelled=domains.target
        )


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

    It assumes the source's class shares unless it is given the target's, since it matches their
    means and covariances.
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
        from tlkit_classic.linear_maps import coral, match_moments

        return match_moments(domains, self.shrinkage, coral)


@attrs.frozen(kw_only=True)
class LinearOt(_MatchingMoments):
    """Linear optimal transport: the least move that gives the source the target's covariance.

    It assumes the source's class shares unless it is given the target's, since it matches their
    means and covariances.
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
        from tlkit_classic.linear_maps import match_moments, monge

        return match_moments(domains, self.shrinkage, monge)


@attrs.frozen(kw_only=True)
class Sa(Transforming):
    """Subspace alignment: turn the source's principal subspace onto the target's.

    It assumes the source's class shares unless it is given the target's, since it centres each.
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
        from tlkit_classic.linear_maps import align_subspaces

        return align_subspaces(domains, subspace_size(self.components, task), rng)

    def _head(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        is_shrunk = domains.source.shape[1] < task.source.X.shape[1]
        default = "1nn" if is_shrunk and len(task.source) <= _MOST_FOR_1NN else "logistic"
        chosen = attrs.evolve(self, classifier=default) if self.classifier is None else self
        return Transforming._head(chosen, domains, task, rng)


@attrs.frozen(kw_only=True)
class Gfk(Transforming):
    """Geodesic flow kernel: compare rows in every subspace between the source's and the target's.

    With `scale=each` it assumes the source's class shares unless it is given the target's.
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
        from tlkit_classic.linear_maps import follow_geodesic

        return follow_geodesic(domains, subspace_size(self.components, task), rng)


@attrs.frozen(kw_only=True)
class Combat(tlkit.EstimatingSolver):
    """ComBat harmonisation: remove each site's offset and gain in each column, by empirical Bayes.

    Each source and the target is a batch, and `transform` gives harmonised rows in the columns' own
    units. It assumes the source's class shares unless it is given the target's, since it matches
    their means.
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
        from tlkit_classic.weighting import with_target_shares

        task = with_target_shares(task)

        def fit_head(X: tlkit.Array) -> Any:
            return self.fit_head(X, task.source.y, task.response, rng, groups=task.source.groups)

        return finished(harmonised(task, self.shrink, fit_head), task)


def _not_1nn(solver: object, field: object, value: object) -> None:
    if isinstance(value, str) and value == "1nn":
        raise ValueError("classifier '1nn' has no use for weights.")


def _weighted_classifier() -> Any:
    text = "As for source-only, but 1-NN has no use for weights."
    return param("logistic", text, _not_1nn, search=("logistic", "lda"))


@attrs.frozen(kw_only=True)
class Reweight(tlkit.EstimatingSolver):
    """Importance weighting: give more weight to the source rows that look like the target.

    It assumes that a row's label follows the same rule in both domains, and that the source covers
    the target. The class shares may differ.
    """

    name = "reweight"
    papers = (
        Paper(
            authors="Steffen Bickel and Michael Brückner and Tobias Scheffer",
            title="Discriminative learning for differing training and test distributions",
            venue="ICML",
            year=2007,
        ),
        Paper(
            authors="Jiayuan Huang and Alexander J. Smola and Arthur Gretton and Karsten M. "
            "Borgwardt and Bernhard Schölkopf",
            title="Correcting sample selection bias by unlabeled data",
            venue="NIPS",
            year=2006,
        ),
    )

    needs = attrs.evolve(FOR_BOTH, weights=True)

    classifier: tlkit.Classifier = _weighted_classifier()  # noqa: RUF009
    method: Literal["discriminator", "kmm"] = param(
        "discriminator",
        "The odds of a classifier between the domains, or kernel mean matching.",
        search=("discriminator", "kmm"),
    )
    bound: float = param(10.0, "The largest weight, where the mean is 1.", ge(1))
    effective: float = param(
        0.5,
        "Weights are flattened until they are worth at least this share of the rows.",
        ge(0),
        le(1),
        search=(0.5, 0.2),
    )
    scale: Literal["both", "none"] = param("both", "Whether kmm's kernel sees standardised rows.")
    bandwidth: float = bandwidth_param()
    landmarks: int = landmarks_param(200)

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        import numpy as np

        from tlkit.adapt.scaling import too_few_rows
        from tlkit.parts import Adapted
        from tlkit_classic.weighting import flattened, share_factors

        source, too_few = task.source, too_few_rows(task.target.X)
        ratios = (
            np.ones(len(source)) if too_few else flattened(self._ratios(task, rng), self.effective)
        )
        weights = ratios if source.weights is None else ratios * source.weights
        if task.shares is not None:
            factors = share_factors(source.y, weights, task.shares)
            ratios, weights = ratios * factors, weights * factors
        head = self.fit_head(
            source.X,
            source.y,
            task.response,
            rng,
            weights=weights,
            groups=source.groups,
            unadapted=True,
        )
        model = Adapted((), head, explanation=TOO_FEW_ROWS * too_few, importance_weights=ratios)
        return finished(model, task)

    def _ratios(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Array:
        from tlkit.adapt.ratios import by_discriminator
        from tlkit_classic.linear_maps import prepared
        from tlkit_classic.weighting import by_mean_matching

        if self.method == "discriminator":
            return by_discriminator(task.source.X, task.target.X, self.bound)
        rows = prepared(task.source.X, task.target.X, "classes", self.scale, rng)
        return by_mean_matching(
            rows.source, rows.target, self.bound, self.bandwidth, self.landmarks, rng
        )


@attrs.frozen(kw_only=True)
class TrAdaBoost(tlkit.ClassifyingSolver):
    """Boosting for transfer: source rows that disagree with the shots fade, round by round.

    It suits a source of which only a part follows the target's rule. It undoes no shift of the
    features.
    """

    name = "tradaboost"
    needs = attrs.evolve(FOR_CLASSES, shots="required", unlabelled="unused", shares=False)
    papers = (
        Paper(
            authors="Wenyuan Dai and Qiang Yang and Gui-Rong Xue and Yong Yu",
            title="Boosting for transfer learning",
            venue="ICML",
            year=2007,
        ),
    )

    classifier: tlkit.Classifier = _weighted_classifier()  # noqa: RUF009
    rounds: int = param(10, "The most rounds of boosting.", ge(1), search=(10, 30))
    later_half: bool = param(
        False,
        "Only the later half of the rounds vote, as in the paper. They dwell on the hardest shots.",
        search=(False, True),
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit.adapt.pooling import pooled
        from tlkit.parts import Adapted
        from tlkit_classic.weighting import tradaboost

        rows = pooled(task)

        def fit(weights: tlkit.Array) -> Any:
            return self.fit_classifier(rows.X, rows.y, task.n_classes, weights, rng=rng)

        vote, errors, weights = tradaboost(
            fit, rows.X, rows.y, len(task.source), self.rounds, self.later_half
        )
        return Adapted((), vote, trace={"shot_error": errors}, importance_weights=weights)
