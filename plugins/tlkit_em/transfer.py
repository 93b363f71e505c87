"""EM transfer: learn the map that takes target rows back to where a source model works.

Features are standardised, so that the penalty means the same in any units. Wide ones are reduced by
PCA: a few shots cannot fix a wider map, and its cost is cubic. `paper` turns off both.

The shots choose the prior map H0, the penalty λ and the intercept. No fixed λ suits both 2 and 200
shots. An offset is a common shift, but uses up a class's worth of evidence. Each candidate is a
ridge regression from the shots to their class means, scored by its leave-one-out error, which has a
closed form. Error is measured only along the directions that part the source's components:
elsewhere even a perfect map leaves the classes' own spread.
"""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit import Array, Codes, UnsuitableTask
from tlkit.numerics import Affine, LinearRidge, Scaler, class_means, principal_axes
from tlkit_em.correction import SHARE, correction
from tlkit_em.em import e_step, log_evidence, run_em
from tlkit_em.model import MappedModel, MapPlan, Memory, Moments
from tlkit_em.settings import TransferSettings
from tlkit_em.source import SourceModel, require_room
from tlkit_em.unlabelled import assign, under_shares

_GRID = np.logspace(-4, 4, 17)  # Times the number of features.
_ENOUGH_SHOTS = 4  # Of a class, to believe that a few errors among them are chance.
_MOST_SHOTS = 2000  # The best λ hardly depends on the number of shots, so more are not needed.
_PAPER_PENALTY = 1e-5
_UNLABELLED_WEIGHT = 100.0  # Unlabelled rows should refine the shots' map, and not outvote it.
_PASSES = 2  # In which a model assigns unlabelled rows anew. More would confirm its errors.


def answers_of(prior: Affine, X: Array) -> Array:
    """The prior map's rows for X. H0 = 0 gives one row for all."""
    return prior(X) if prior.matrix.any() else prior.offset


class Selector:
    """The shots, the source's class means, and the axes along which errors count."""

    def __init__(self, source: SourceModel, X: Array, y: Codes) -> None:
        step, mixture = -(-len(y) // _MOST_SHOTS), source.mixture
        self.X, self.y, self.source = X[::step], y[::step], source
        shares = mixture.label_table * mixture.weights[:, None]
        self.class_means = class_means(mixture.means, shares)
        root = np.linalg.cholesky(mixture.mean_precision)
        spread = (mixture.means - mixture.means.mean(axis=0)) @ root
        self.axes = root @ principal_axes(spread, len(spread))[0]

    def choose(
        self, basis: Array, priors: dict[str, Affine], settings: TransferSettings
    ) -> tuple[MapPlan, float]:
        """The best candidate, and its error."""
        features, y, penalty = self.X @ basis, self.y, settings.penalty
        seen = np.isin(np.arange(len(self.class_means)), y)
        grid = np.array([penalty]) if penalty else _GRID * features.shape[1]
        # From H0 = 0, a penalty above a fifth of one class's shots pulls the classes together.
        modest = grid <= max(0.2 * features.size / seen.sum(), grid[0])
        candidates = []
        for intercept in (True, False) if settings.intercept is None else (settings.intercept,):
            ridge = LinearRidge.of(features, intercept=intercept)
            for name, prior in priors.items():
                gaps = (self.class_means[y] - answers_of(prior, self.X)) @ self.axes
                penalties = grid[modest] if name == "zero" else grid
                errors = _mean_square(ridge.left_out(gaps, penalties / len(y)))
                if not seen.all():
                    # Classes without shots stay as far off as the prior leaves the shots. Where the
                    # regression overrides it, they come no nearer than the flat of the others.
                    unseen = self._out_of_reach(seen, intercept)
                    if name != "zero":
                        kept = _mean_square(gaps - intercept * gaps.mean(axis=0))
                        fitted = ridge.variances / (ridge.variances + penalties[:, None] / len(y))
                        overridden = fitted.sum(axis=1) / features.shape[1]
                        unseen = kept + overridden * np.maximum(unseen - kept, 0)
                    errors = seen.mean() * errors + (1 - seen.mean()) * unseen
                plan = MapPlan(basis, name, prior, float(penalties[errors.argmin()]), intercept)
                candidates.append((plan, errors.min()))
        return min(candidates, key=lambda candidate: candidate[1])

    def finds_no_shift(self, best_error: float) -> bool:
        """Whether the source model should stay as it is.

        It must beat chance on the shots, and err no more often than its probabilities expect. Its
        error must be near the best candidate's, which looks better than it is for being chosen.
        """
        unmapped, y = self.source.coordinates.embed(self.X), self.y
        probabilities = self.source.mixture.predict_proba(unmapped)
        expected = (1 - probabilities.max(axis=1)).sum()
        enough = len(y) >= _ENOUGH_SHOTS * len(np.unique(y))
        slack = 2 * np.sqrt(expected) + len(y) / 20 if enough else 0.5
        errors, by_chance = (probabilities.argmax(axis=1) != y).sum(), 1 - 1 / len(self.class_means)
        if errors > expected + slack or errors / len(y) >= by_chance - 1e-9:
            return False
        # A regression gains by drawing rows towards the centre, so the model may do that too.
        centre = self.class_means.mean(axis=0)
        given, wanted = ((Z - centre) @ self.axes for Z in (unmapped, self.class_means[y]))
        slope = np.clip(np.vdot(given, wanted) / (np.vdot(given, given) or 1), 0, 1)
        error = _mean_square(wanted - slope * given)
        return bool(error <= (1 + 3 / np.sqrt(given.size)) * best_error)

    def _out_of_reach(self, seen: NDArray[np.bool_], intercept: bool) -> Array:
        """How far the classes without shots lie from the flat that holds the others."""
        origin = self.source.coordinates.embed.offset
        through = self.class_means[seen].mean(axis=0) if intercept else origin
        offsets = (self.class_means - through) @ self.axes
        span, lengths = principal_axes(offsets[seen], len(offsets))
        span = span[:, lengths > 0]
        return _mean_square(offsets[~seen] - offsets[~seen] @ span @ span.T)


def _mean_square(residuals: Array) -> Array:
    """The mean over the first axis of the squared length along the last."""
    mean: Array = np.einsum("i...j,i...j->...", residuals, residuals) / len(residuals)
    return mean


@attrs.frozen(eq=False)
class Fitter:
    """Fits maps from the shots X and y, and from further rows, to one source model.

    `shares` are the components' in the target, if the user knows the classes'.
    """

    source: SourceModel
    settings: TransferSettings
    same_features: bool
    columns: tuple[str, ...] | None
    shares: Array | None
    X: Array
    y: Codes

    @property
    def expected(self) -> Array:
        """The components' shares, as known or else as in the source."""
        return self.source.mixture.weights if self.shares is None else self.shares

    @property
    def weight(self) -> float:
        """What all unlabelled rows together count as, in shots."""
        given = self.settings.unlabelled_weight
        return given if given is not None else 0 if self.settings.paper else _UNLABELLED_WEIGHT

    def fitted(self, unlabelled: Array, earlier: Moments, may_stay: bool = True) -> MappedModel:
        """Fit the map to the shots and to `earlier` rows, and then again with the new ones."""
        mixture, unlabelled = self.source.mixture, unlabelled[: None if self.weight else 0]
        rows = np.vstack([self.X, unlabelled]) if len(unlabelled) else self.X
        if earlier.support:
            sigma_points, memberships = earlier.sigma_points(self.expected, earlier.sizes.sum())
            weights = np.r_[np.ones(len(rows)), memberships.sum(axis=1)]
            scale, basis = self._features(np.vstack([rows, sigma_points]), weights)
        else:
            scale, basis = self._features(rows, None)
        if not (chosen := self._choose(scale, basis, may_stay)):
            return self.unchanged(earlier)
        plan, start = chosen
        model = self._fit(plan, earlier, start)
        if len(unlabelled):
            logs, evidence = model.log_densities(rows), log_evidence(mixture, self.y)
            found = assign(mixture, rows @ basis, logs, evidence, self.weight)
            model = self._absorb(model, plan, earlier, unlabelled, found)
            model = self.updated(model, plan, earlier, unlabelled, found.any(axis=0))
        more = f" and {len(unlabelled):,} unlabelled rows" if len(unlabelled) else ""
        said = f"The map was fitted to {len(self.y):,} shots{more}."
        return attrs.evolve(model, explanation=said)

    def unchanged(self, unlabelled: Moments) -> MappedModel:
        """The source model as it is, ready for an update."""
        embed = self.source.coordinates.embed
        plan = MapPlan(embed.matrix, "identity", embed, float(len(embed.offset)), True)
        memory = Memory(self.shots, unlabelled, plan, self.columns)
        trace, said = {"objective": np.empty(0)}, "The shots show no shift, so the model is kept."
        return MappedModel(
            self.source, embed, "identity", np.inf, trace, memory=memory, explanation=said
        )

    def updated(
        self, model: MappedModel, plan: MapPlan, earlier: Moments, X: Array, present: Any = True
    ) -> MappedModel:
        """With unlabelled rows as well, which the model assigns to the components `present`."""
        for _ in range(_PASSES):
            logs = np.where(present, model.log_densities(X), -np.inf)
            found = under_shares(logs, self.source.mixture.weights, self.shares)
            model = self._absorb(model, plan, earlier, X, found)
        return model

    @functools.cached_property
    def shots(self) -> Moments:
        """What a model keeps of them."""
        n_classes = self.source.mixture.label_table.shape[1]
        return Moments.of_shots(self.X, self.y, n_classes, self.settings.dimensions)

    def _absorb(
        self, model: MappedModel, plan: MapPlan, earlier: Moments, X: Array, memberships: Array
    ) -> MappedModel:
        moments = earlier.absorbing(X, memberships, self.expected, plan.basis.shape[1])
        return self._fit(plan, moments, lambda: self.source.by_label(model.mapping(self.X), self.y))

    def _features(self, X: Array, weights: Array | None) -> tuple[Array, Array]:
        """Each column's spread, and the basis of the features that the map is linear in."""
        paper, width, most = self.settings.paper, X.shape[1], self.settings.dimensions
        require_room(width if paper else min(width, most), 8)
        if paper:
            return np.ones(width), np.eye(width)
        scale = Scaler.fit(X, weights).scale
        if width <= most:
            return scale, np.diag(1 / scale)
        rows = X / scale if weights is None else X / scale * np.sqrt(weights)[:, None]
        return scale, principal_axes(rows, most)[0] / scale[:, None]

    def _choose(
        self, scale: Array, basis: Array, may_stay: bool
    ) -> tuple[MapPlan, Callable[[], Array]] | None:
        """The plan and what gives the shots' first memberships, unless they show no shift."""
        X, y, source, settings = self.X, self.y, self.source, self.settings
        priors, embed = self._priors(scale), source.coordinates.embed
        if settings.paper:
            [(name, prior)], penalty = priors.items(), settings.penalty or _PAPER_PENALTY
            plan = MapPlan(basis, name, prior, penalty, bool(settings.intercept))
            padding = np.eye(len(scale), len(embed.matrix))
            return plan, lambda: e_step(source.mixture, embed(X @ padding), y)[0]
        selector = Selector(source, X, y)
        plan, error = selector.choose(basis, priors, settings)
        may_stay &= "identity" in priors and settings.penalty is None
        if may_stay and selector.finds_no_shift(error):
            return None
        images = selector.class_means[y] if plan.name == "zero" else plan.prior(X)
        return plan, lambda: source.by_label(images, y)

    def _priors(self, scale: Array) -> dict[str, Affine]:
        """The candidates for H0, as maps into the source model's coordinates.

        The identity suits a small shift, and zero a large one.
        """
        embed, spread = self.source.coordinates.embed, self.source.coordinates.spread
        wanted = self.settings.prior or ("zero" if self.settings.paper else None)
        priors = {"zero": Affine(np.zeros((len(scale), len(embed.offset))), embed.offset)}
        if self.same_features and wanted != "zero":
            priors["identity"] = embed
            priors["rescaled"] = Affine(embed.matrix * (spread / scale)[:, None], embed.offset)
        if wanted is not None and wanted not in priors:
            raise UnsuitableTask(f"prior={wanted} needs the same features in both domains.")
        return priors if wanted is None else {wanted: priors[wanted]}

    def _fit(self, plan: MapPlan, unlabelled: Moments, start: Callable[[], Array]) -> MappedModel:
        """The map and the correction for the shots and these unlabelled rows."""
        settings, mixture = self.settings, self.source.mixture
        sigma_points, settled = unlabelled.sigma_points(self.expected, self.weight)
        X = np.vstack([self.X, sigma_points]) if len(settled) else self.X
        width = plan.basis.shape[1]
        features, penalties = X if settings.paper else X @ plan.basis, np.full(width, plan.penalty)
        if plan.intercept:
            centre = features.mean(axis=0)
            features = np.column_stack([features - centre, np.ones(len(features))])
            penalties = np.append(penalties, 0)
        # Sigma points only approximate the rows, so an exact solution would be wasted on them.
        limits = settings.iterations, settings.tolerance ** (0.5 if len(settled) else 1)
        answers = answers_of(plan.prior, X)
        D, memberships, objective = run_em(
            mixture, features, answers, penalties, self.y, settled, start, *limits
        )
        slopes = D[:width]
        offset = D[width] - centre @ slopes if plan.intercept else 0
        mapping = Affine(plan.prior.matrix + plan.basis @ slopes, plan.prior.offset + offset)
        trace = {"objective": objective}
        kept = None if settings.paper else Memory(self.shots, unlabelled, plan, self.columns)
        model = MappedModel(self.source, mapping, plan.name, plan.penalty, trace, memory=kept)
        if settings.paper if settings.correct is None else not settings.correct:
            return model
        own = correction(self.source, X, memberships, plan.basis, self.same_features)
        return attrs.evolve(model, correction=own, share=1 - SHARE)
