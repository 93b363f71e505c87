"""The field's standard methods of adapting a classifier or a regressor. `fit` imports the maths."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, Literal

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import param
from tlkit_classic import papers as cited

if TYPE_CHECKING:
    from tlkit.adapt.scaling import Domains
    from tlkit.parts import Adapted
    from tlkit_classic.discrepancy import Eigenproblem

_FOR_CLASSES = tlkit.Needs(sparse=True, float32=True, shares=True)
_FOR_BOTH = attrs.evolve(_FOR_CLASSES, responses=("classes", "values"))
_TOO_FEW_ROWS = "The target has too few distinct rows to adapt to, so nothing was adapted."
_MOST_FOR_1NN = 5000  # Its time grows with the square of the rows.
# With more classes than this, JDA's rounds get their pseudo-labels from LDA, which is quicker. Some
# rows then change for ever, so the rounds end once their share is this small.
_MANY_CLASSES, _RESTLESS = 50, 0.02

_BANDWIDTH = "σ of the Gaussian kernel, relative to the rows' typical length."
_LANDMARKS = "Rows that stand for all in the kernel; with no more, it is exact."
_ROWS = "With the Gaussian kernel, a larger domain is sampled down to this."
_COMPONENTS = "The most dimensions of the subspace; auto is twice the classes, from 30 to 256."
_RIDGE = "λ; the lower, the more closely the means must agree."
_WEIGHTED = "As for source-only, but 1-NN has no use for weights."


def _subspace_size(given: int | None, task: tlkit.Task) -> int:
    """Unless given, twice the room that the response needs. The cap keeps many classes quick."""
    return given or min(max(30, 2 * task.response.size), 256)


def _finished(model: Adapted, task: tlkit.Task) -> Adapted:
    """With any intervals widened for the shift, since only source rows have sized them."""
    if task.shares is not None:  # The adapted rows were resampled, and are not the user's.
        return attrs.evolve(model, adapted_source=None)
    if not hasattr(model.head, "widened_for_shift"):
        return model
    return attrs.evolve(model, head=model.head.widened_for_shift(task.source.X, task.target.X))


@attrs.frozen(kw_only=True, slots=False)
class Aligning(tlkit.Solver):
    """Scales the domains and aligns them, unless the target has too few rows for that."""

    needs = _FOR_CLASSES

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
            model = domains.model(self._head(domains, task, rng), explanation=_TOO_FEW_ROWS)
        else:
            model = self._fit(prepared(source, target, kind, self.scale, rng), task, rng)
        return _finished(model, task)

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

    needs = _FOR_BOTH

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
    moves_least = False

    # On z-scores, 0.5 is the CORAL paper's Cov + I. On wide data much of a covariance is noise.
    shrinkage: float = param(
        0.8,
        "How far each covariance moves towards a multiple of the identity.",
        ge(0),
        le(1),
        search=(0.8, 0.5, 0.1),
    )

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit_classic.linear_maps import coral, match_moments, monge

        return match_moments(domains, self.shrinkage, monge if self.moves_least else coral)


class Coral(_MatchingMoments):
    """Correlation alignment: whiten the source, then give it the target's covariance.

    It assumes the source's class shares unless it is given the target's, since it matches their
    means and covariances.
    """

    name = "coral"
    papers = (cited.CORAL,)


class LinearOt(_MatchingMoments):
    """Linear optimal transport: the least move that gives the source the target's covariance.

    It assumes the source's class shares unless it is given the target's, since it matches their
    means and covariances.
    """

    name = "linear-ot"
    moves_least = True
    papers = (cited.MONGE,)


@attrs.frozen(kw_only=True)
class Sa(Transforming):
    """Subspace alignment: turn the source's principal subspace onto the target's.

    It assumes the source's class shares unless it is given the target's, since it centres each.
    """

    name = "sa"
    papers = (cited.SA,)

    classifier: tlkit.Classifier | None = param(  # type: ignore[assignment]
        None,
        f"As for source-only; auto is 1nn, or logistic beyond {_MOST_FOR_1NN:,} source rows or if "
        "the subspace has all the features.",
        search=("logistic", "lda"),
    )
    components: int | None = param(None, _COMPONENTS, ge(1), search=(None, 15, 80))

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit_classic.linear_maps import align_subspaces

        return align_subspaces(domains, _subspace_size(self.components, task), rng)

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
    papers = (cited.GFK,)

    components: int | None = param(None, _COMPONENTS, ge(1), search=(None, 15, 80))

    def _map(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Domains:
        from tlkit_classic.linear_maps import follow_geodesic

        return follow_geodesic(domains, _subspace_size(self.components, task), rng)


@attrs.frozen(kw_only=True, slots=False)
class _Components(Aligning, tlkit.ClassifyingSolver):
    unit_rows: bool = param(True, "For classes, give rows unit length before and after the map.")
    components: int | None = param(None, _COMPONENTS, ge(1), search=(None, 80))
    # After `scale=each` the plain means agree already, so that linear TCA is little more than PCA.
    kernel: Literal["rbf", "linear", "none"] = param(
        "rbf", "The kernel, or none to project the features themselves.", search=("rbf", "none")
    )
    ridge: float = param(1.0, _RIDGE, gt(0))
    bandwidth: float = param(1.0, _BANDWIDTH, gt(0))
    landmarks: int = param(500, _LANDMARKS, ge(1))
    rows: int = param(5000, _ROWS, ge(1))

    def _fit(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Adapted:
        from tlkit_classic.discrepancy import Eigenproblem

        with tlkit.numerics.single_threaded():
            domains = self._on_sphere(domains, task)
            kernel = self.kernel, self.bandwidth, self.landmarks
            problem = Eigenproblem(domains, task.source.y, *kernel, self.rows, rng)
            axes, trace = self._axes(problem, task, rng)
            domains = self._on_sphere(problem.mapped(axes), task)
        return domains.model(self._head(domains, task, rng), trace=trace)

    def _axes(
        self, problem: Eigenproblem, task: tlkit.Task, rng: tlkit.Rng
    ) -> tuple[tlkit.Array, dict[str, tlkit.Array]]:
        """The components, and the trace of finding them."""
        return problem.axes(_subspace_size(self.components, task), self.ridge), {}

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
    papers = (cited.TCA,)
    needs = _FOR_BOTH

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
    papers = cited.JDA, cited.BDA

    components: int | None = param(None, _COMPONENTS, ge(1))
    ridge: float = param(1.0, _RIDGE, gt(0), search=(1.0, 0.1))
    rounds: int = param(10, "The most rounds of projecting and pseudo-labelling.", ge(1))
    balance: float = param(
        0.5, "μ, the weight of the classes' means against the whole domains'.", ge(0), le(1)
    )

    def _axes(
        self, problem: Eigenproblem, task: tlkit.Task, rng: tlkit.Rng
    ) -> tuple[tlkit.Array, dict[str, tlkit.Array]]:
        from tlkit_classic.spl import label_changes

        count, guesses = _subspace_size(self.components, task), None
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
    papers = (cited.MEDA,)

    components: int | None = param(None, _COMPONENTS, ge(1), search=(None, 60))
    matching: float = param(10.0, "λ, the weight of the discrepancy.", ge(0), search=(10.0, 1.0))
    smoothing: float = param(1.0, "ρ, the weight of the graph.", ge(0), search=(1.0, 0.1))
    ridge: float = param(0.1, "η, the weight of the classifier's norm.", gt(0))
    balance: float | None = param(
        None, "μ, as for jda; auto estimates it each round.", ge(0), le(1)
    )
    neighbours: int = param(10, "Neighbours of each row in the graph.", ge(1))
    rounds: int = param(10, "The most rounds of training and pseudo-labelling.", ge(1))
    bandwidth: float = param(1.0, _BANDWIDTH, gt(0))
    landmarks: int = param(500, _LANDMARKS, ge(1))
    rows: int = param(5000, _ROWS, ge(1))

    def _fit(self, domains: Domains, task: tlkit.Task, rng: tlkit.Rng) -> Adapted:
        from tlkit_classic.discrepancy import fit_meda
        from tlkit_classic.linear_maps import follow_geodesic

        with tlkit.numerics.single_threaded():
            domains = follow_geodesic(domains, _subspace_size(self.components, task), rng)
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
    papers = (cited.SPL,)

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


@attrs.frozen(kw_only=True)
class Combat(tlkit.EstimatingSolver):
    """ComBat harmonisation: remove each site's offset and gain in each column, by empirical Bayes.

    Each source and the target is a batch, and `transform` gives harmonised rows in the columns' own
    units. It assumes the source's class shares unless it is given the target's, since it matches
    their means.
    """

    name = "combat"
    needs = attrs.evolve(_FOR_BOTH, sparse=False)
    papers = (cited.COMBAT,)

    shrink: bool = param(
        True, "Shrink a batch's offsets and gains towards their means.", search=(True, False)
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_classic.combat import harmonised
        from tlkit_classic.weighting import with_target_shares

        task = with_target_shares(task)

        def fit_head(X: tlkit.Array) -> Any:
            return self.fit_head(X, task.source.y, task.response, rng, groups=task.source.groups)

        return _finished(harmonised(task, self.shrink, fit_head), task)


def _not_1nn(solver: object, field: object, value: object) -> None:
    if isinstance(value, str) and value == "1nn":
        raise ValueError("classifier '1nn' has no use for weights.")


@attrs.frozen(kw_only=True)
class Reweight(tlkit.EstimatingSolver):
    """Importance weighting: give more weight to the source rows that look like the target.

    It assumes that a row's label follows the same rule in both domains, and that the source covers
    the target. The class shares may differ.
    """

    name = "reweight"
    papers = cited.DISCRIMINATOR, cited.KMM
    needs = attrs.evolve(_FOR_BOTH, weights=True)

    classifier: tlkit.Classifier = param(
        "logistic", _WEIGHTED, _not_1nn, search=("logistic", "lda")
    )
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
    bandwidth: float = param(1.0, _BANDWIDTH, gt(0))
    landmarks: int = param(200, _LANDMARKS, ge(1))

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
        model = Adapted((), head, explanation=_TOO_FEW_ROWS * too_few, importance_weights=ratios)
        return _finished(model, task)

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
    needs = attrs.evolve(_FOR_CLASSES, shots="required", unlabelled="unused", shares=False)
    papers = (cited.TRADABOOST,)

    classifier: tlkit.Classifier = param(
        "logistic", _WEIGHTED, _not_1nn, search=("logistic", "lda")
    )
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


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [Coral, Sa, Tca, Jda, Gfk, Meda, Spl, LinearOt, Combat, Reweight, TrAdaBoost]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {
        "solver:classes": [Meda, Jda, Coral],
        "solver:values": [Coral],
        "solver:transformer": [Coral],
    }
