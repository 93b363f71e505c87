"""EM transfer: learn the map that takes target rows back to where a source model works.

Features are standardised, so that the penalty means the same in any units. Wide ones are reduced by
PCA: a few shots cannot fix a wider map, and its cost is cubic. `paper` turns off both.
"""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from tlkit import Array, Codes, UnsuitableTask
from tlkit.numerics import Affine, Scaler, principal_axes
from tlkit_em.correction import SHARE, correction
from tlkit_em.em import e_step, log_evidence, run_em
from tlkit_em.model import MappedModel, MapPlan, Memory, Moments
from tlkit_em.selection import Selector, answers_of
from tlkit_em.settings import TransferSettings
from tlkit_em.source import SourceModel, require_room
from tlkit_em.unlabelled import assign, under_shares

_PAPER_PENALTY = 1e-5
_UNLABELLED_WEIGHT = 100.0  # Unlabelled rows should refine the shots' map, and not outvote it.
_PASSES = 2  # In which a model assigns unlabelled rows anew. More would confirm its errors.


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
