"""EM transfer: learn the map that takes target rows back to where a source model works.

`recalibrate` decides what of an earlier calibration still holds, and a `Fitter` fits the map.

Features are standardised, so that the penalty means the same in any units. Wide ones are reduced by
PCA: a few shots cannot fix a wider map, and its cost is cubic. `paper` turns off both.
"""

from collections.abc import Callable

import attrs
import numpy as np
from numpy.typing import ArrayLike

from tlkit import Array, Codes, Task, UnsuitableTask
from tlkit.numerics import (
    Affine,
    Scaler,
    class_means,
    principal_axes,
    squared_distances,
    winsorised,
)
from tlkit_em.correction import SHARE, correction
from tlkit_em.em import e_step, log_evidence, run_em
from tlkit_em.model import MappedModel, MapPlan, Memory, Moments
from tlkit_em.selection import Selector
from tlkit_em.settings import TransferSettings
from tlkit_em.source import SourceModel, require_room
from tlkit_em.unlabelled import assign, under_own_shares

# Dropping a calibration by mistake costs some 50 points, and keeping one by mistake less.
_CAUTION = 1.5
_PAPER_PENALTY = 1e-5
_UNLABELLED_WEIGHT = 100.0  # Unlabelled rows should refine the shots' map, and not outvote it.
_SHOTS_TO_SELECT = 2000  # The best λ hardly depends on the number of shots, so more are not needed.
_PASSES = 2  # In which a model assigns unlabelled rows anew. More confirm its own errors.


@attrs.frozen(eq=False)
class Fitter:
    """Fits maps to one source model."""

    source: SourceModel
    settings: TransferSettings
    same_features: bool
    columns: tuple[str, ...] | None

    @property
    def weight(self) -> float:
        """What all unlabelled rows together count as, in shots."""
        given = self.settings.unlabelled_weight
        return given if given is not None else 0 if self.settings.paper else _UNLABELLED_WEIGHT

    def from_shots(self, X: Array, y: Codes, unlabelled: Array, earlier: Moments) -> MappedModel:
        """Fit the map to the shots and to `earlier` rows, and then again with the new ones."""
        mixture, unlabelled = self.source.mixture, unlabelled[: None if self.weight else 0]
        rows = np.vstack([X, unlabelled]) if len(unlabelled) else X
        if earlier.support:
            sigma_points, memberships = earlier.sigma_points(mixture.weights, earlier.sizes.sum())
            weights = np.r_[np.ones(len(rows)), memberships.sum(axis=1)]
            scale, basis = self._features(np.vstack([rows, sigma_points]), weights)
        else:
            scale, basis = self._features(rows, None)
        plan, start = self._choose(X, y, scale, basis)
        memory = Memory(X, y, earlier, plan, self.columns)
        if plan.penalty == np.inf:
            return self.unchanged(X, y, earlier)
        model = self._fit(memory, start)
        if len(unlabelled):
            logs, evidence = model.log_densities(rows), log_evidence(mixture, y)
            found = assign(mixture, rows @ basis, logs, evidence, self.weight)
            model = self._absorb(model, memory, unlabelled, found)
            model = self.updated(model, memory, unlabelled, found.any(axis=0))
        return model

    def unchanged(self, X: Array, y: Codes, unlabelled: Moments) -> MappedModel:
        """The source model as it is, ready for an update."""
        embed = self.source.coordinates.embed
        plan = MapPlan(embed.matrix, "identity", embed, float(len(embed.offset)), True)
        memory = Memory(X, y, unlabelled, plan, self.columns).bounded()
        trace, said = {"objective": np.empty(0)}, "The shots show no shift, so the model is kept."
        return MappedModel(
            self.source, embed, "identity", np.inf, trace, memory=memory, explanation=said
        )

    def updated(
        self, model: MappedModel, memory: Memory, X: Array, present: ArrayLike = True
    ) -> MappedModel:
        """`memory` and unlabelled rows, which the model assigns to the components `present`."""
        for _ in range(_PASSES):
            logs = np.where(present, model.log_densities(X), -np.inf)
            found = under_own_shares(logs, self.source.mixture.weights)
            model = self._absorb(model, memory, X, found)
        return model

    def _absorb(
        self, model: MappedModel, memory: Memory, X: Array, memberships: Array
    ) -> MappedModel:
        shares, rank = self.source.mixture.weights, memory.plan.basis.shape[1]
        summary = memory.unlabelled.absorbing(X, memberships, shares, rank)
        memory = attrs.evolve(memory, unlabelled=summary)
        return self._fit(memory, lambda: self.source.by_label(model.mapping(memory.X), memory.y))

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
        self, X: Array, y: Codes, scale: Array, basis: Array
    ) -> tuple[MapPlan, Callable[[], Array]]:
        """H0, λ and the intercept; and what gives the shots' first memberships."""
        settings, embed = self.settings, self.source.coordinates.embed
        priors = self._priors(scale)
        if settings.paper:
            (name, prior), penalty = next(iter(priors.items())), settings.penalty or _PAPER_PENALTY

            def from_identity() -> Array:
                padded = X @ np.eye(len(scale), len(embed.matrix))
                return e_step(self.source.mixture, embed(padded), y)[0]

            return MapPlan(basis, name, prior, penalty, bool(settings.intercept)), from_identity
        selector = Selector.of(self.source.mixture, origin=embed.offset)
        some = slice(None, None, -(-len(y) // _SHOTS_TO_SELECT))
        answers = {name: _answers(prior, X[some]) for name, prior in priors.items()}
        intercepts = (True, False) if settings.intercept is None else (settings.intercept,)
        choice = selector.choose(X[some] @ basis, y[some], answers, intercepts, settings.penalty)
        may_stay = "identity" in priors and settings.penalty is None
        stays = may_stay and selector.finds_no_shift(answers["identity"], y[some], choice)
        prior = priors[choice.prior]
        penalty = np.inf if stays else float(choice.penalty)
        plan = MapPlan(basis, choice.prior, prior, penalty, choice.intercept)

        def start() -> Array:
            images = selector.class_means[y] if choice.prior == "zero" else prior(X)
            return self.source.by_label(images, y)

        return plan, start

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

    def _fit(self, memory: Memory, start: Callable[[], Array]) -> MappedModel:
        """The map and the correction for all that is in `memory`."""
        settings, mixture, plan = self.settings, self.source.mixture, memory.plan
        sigma_points, settled = memory.unlabelled.sigma_points(mixture.weights, self.weight)
        X = np.vstack([memory.X, sigma_points]) if len(settled) else memory.X
        width = plan.basis.shape[1]
        features, penalties = X if settings.paper else X @ plan.basis, np.full(width, plan.penalty)
        if plan.intercept:
            centre = features.mean(axis=0)
            features = np.column_stack([features - centre, np.ones(len(features))])
            penalties = np.append(penalties, 0)
        # Sigma points only approximate the rows, so an exact solution would be wasted on them.
        limits = settings.iterations, settings.tolerance ** (0.5 if len(settled) else 1)
        answers = _answers(plan.prior, X)
        D, memberships, objective = run_em(
            mixture, features, answers, penalties, memory.y, settled, start, *limits
        )
        slopes = D[:width]
        offset = D[width] - centre @ slopes if plan.intercept else 0
        mapping = Affine(plan.prior.matrix + plan.basis @ slopes, plan.prior.offset + offset)
        trace = {"objective": objective}
        kept = None if settings.paper else memory.bounded()
        rows = f" and {memory.unlabelled.sizes.sum():,.0f} unlabelled rows" if len(settled) else ""
        said = f"The map was fitted to {len(memory.y):,} shots{rows}."
        model = MappedModel(
            self.source, mapping, plan.name, plan.penalty, trace, memory=kept, explanation=said
        )
        if settings.paper if settings.correct is None else not settings.correct:
            return model
        own = correction(self.source, X, memberships, plan.basis, self.same_features)
        return attrs.evolve(model, correction=own, share=1 - SHARE)


def _answers(prior: Affine, X: Array) -> Array:
    """The prior map's rows for X. H0 = 0 gives one row for all."""
    return prior(X) if prior.matrix.any() else prior.offset


def recalibrate(
    model: SourceModel | MappedModel, task: Task, settings: TransferSettings
) -> MappedModel:
    source, earlier = (model.source, model) if isinstance(model, MappedModel) else (model, None)
    fitter = Fitter(source, settings, not task.feature_mismatch(), task.target.columns)
    X, shots = winsorised(task.target.X) if len(task.target) else task.target.X, task.shots
    nothing = Moments.empty(len(source.mixture.means), X.shape[1])
    if task.n_classes == 1:
        rows = X if shots is None else np.vstack([shots.X, X])
        if settings.paper:
            return fitter.from_shots(rows, np.zeros(len(rows), np.intp), X[:0], nothing)
        from tlkit_em.unsupervised import likeliest_map

        return likeliest_map(source, rows, fitter.same_features, settings)
    if shots is None:
        return _updated(fitter, earlier or fitter.unchanged(X[:0], np.empty(0, int), nothing), X)
    if earlier is None or settings.paper:
        return fitter.from_shots(shots.X, shots.y, X, nothing)
    memory = earlier.memory
    if memory is None or not memory.suits(X, fitter.columns):
        why = "it has no record of rows with these features"
    elif settings.moved or (
        settings.moved is None and _has_moved(fitter, earlier, memory, shots.X, shots.y)
    ):
        why = "the sensor has moved again"
    else:
        both = np.vstack([memory.X, shots.X]), np.r_[memory.y, shots.y]
        said = "The shots agree with the earlier calibration, so the map was fitted to both."
        return attrs.evolve(fitter.from_shots(*both, X, memory.unlabelled), explanation=said)
    fresh = fitter.from_shots(shots.X, shots.y, X, nothing)
    return attrs.evolve(fresh, explanation=f"The earlier calibration was dropped: {why}.")


def _updated(fitter: Fitter, earlier: MappedModel, X: Array) -> MappedModel:
    memory = earlier.memory
    if not fitter.weight:
        raise UnsuitableTask("Without shots, unlabelled_weight must be above 0.")
    if memory is None:
        raise UnsuitableTask(
            "This model has no record of its calibration, as it was fitted with paper=true or by "
            "tlkit 0.1.0. Recalibrate it with shots once; unlabelled rows can then update it."
        )
    if not memory.suits(X, fitter.columns) or X.shape[1] != len(earlier.mapping.matrix):
        raise UnsuitableTask(
            "Without shots, the rows must have the features that the model takes, in its order."
        )
    if np.isinf(earlier.penalty) and not memory.unlabelled.support:
        memory = attrs.evolve(memory, unlabelled=Moments.of_source(fitter.source))
    model = fitter.updated(earlier, memory, X)
    return attrs.evolve(model, explanation=f"Updated with {len(X):,} unlabelled rows.")


def _has_moved(fitter: Fitter, earlier: MappedModel, memory: Memory, X: Array, y: Codes) -> bool:
    """Whether new shots lie too far from the earlier rows to be of the same placement.

    All distances are squared. One repetition differs from the next by far more than chance, so a
    move must go half the way to the next class, and up to √2 times that if the source is no help.
    It must also pay for the classes without shots, which a fresh start leaves where the source is.
    """
    source, coverage = fitter.source, len(np.unique(y)) / fitter.source.mixture.label_table.shape[1]
    if coverage * np.mean((earlier.predict(X) != y) & np.isin(y, memory.y)) > 1 / 2:
        return True  # Most rows are labelled wrongly, even if all other classes are right.
    points, settled = memory.unlabelled.sigma_points(source.mixture.weights, fitter.weight or 1)
    rows = np.vstack([memory.X, points])
    memberships = np.vstack([source.by_label(earlier.mapping(memory.X), memory.y), settled])
    placed = correction(source, rows, memberships, memory.plan.basis, fitter.same_features)
    project, own = placed.steps
    whitening = own.factors[0]
    found = source.by_label(earlier.mapping(X), y)
    sizes = found.sum(axis=0)
    given = np.flatnonzero(sizes > sizes.max() / 100)
    means, places = class_means(project(X), found)[given] @ whitening, own.means @ whitening

    def distance(to: Array, variance: Array | float) -> float:
        by_chance = len(whitening) * (1 / sizes[given] + variance)
        squares = ((means - to[given]) ** 2).sum(axis=1) - by_chance
        return max(float(np.average(squares, weights=sizes[given])), 0)

    labels = own.label_table.argmax(axis=1)
    gaps = np.where(labels[given, None] == labels, np.inf, squared_distances(places[given], places))
    gap = from_source = float(gaps.min(axis=1).mean())
    if fitter.same_features:
        unmoved = project(source.coordinates.restore(source.mixture.means))
        from_source = distance(unmoved @ whitening, 0)
    move = distance(places, 0 if own.widths is None else own.widths[given] - 1)
    least = (gap + min(gap, from_source)) / 4
    return bool(move > least + _CAUTION * (1 - coverage) * from_source)
