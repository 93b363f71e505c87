"""Learning from transfer standards, or pairs: samples that were measured in both domains.

First come the maps from target rows to the source's, then the choice among them, and then EPO.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import attrs
import numpy as np
import scipy
from numpy.typing import NDArray

import tlkit
from tlkit import Array, Codes, EstimatingSolver, Pairs, Rng, Task, UnsuitableTask, numerics
from tlkit.parts import Adapted, Affine, Banded, Chain, LowRank, Map, Regression, Scaler, Sum
from tlkit_values.filters import BANDS, derivatives, onto_source_axis, smoothed, window_starts

Standardiser: TypeAlias = Callable[[Pairs], Map]
Candidates: TypeAlias = dict[str, Standardiser]  # By the words that describe them.

_SMOOTHNESS = 1 / 6  # The share of a spectrum over which an instrument's response is steady.
_MOST_JUDGED = 200  # Pairs in the cross-validation.
_CLEARLY_BETTER = 0.6  # The share of a simpler map's squared error that a richer one must beat.
_ROWS_FOR_INTERVALS = 300
_MOST_CHECKED = 2000  # Among more pairs, a few mix-ups do little harm.
_FAR = 16  # In squared distance: four times as far apart as the median pair.
_FILLING_RANK = 10


def offset(pairs: Pairs) -> Scaler:
    """Subtract the mean difference."""
    difference = np.mean(pairs.target - pairs.source, axis=0)
    return Scaler(difference, np.ones(len(difference)))


def gains(pairs: Pairs) -> Scaler:
    """Give each column the mean and the spread that it has in the source."""
    ours, theirs = Scaler.fit(pairs.source), Scaler.fit(pairs.target)
    is_varied = (Scaler.spread(pairs.source) > 0) & (Scaler.spread(pairs.target) > 0)
    scale = np.where(is_varied, theirs.scale / ours.scale, 1.0)
    return Scaler(theirs.centre - ours.centre * scale, scale)


def direct(pairs: Pairs, components: int, anchored: bool) -> Map:
    """Direct standardisation: regress source rows on the target's leading principal components.

    If `anchored` it regresses their difference, so that what the pairs do not span is unchanged.
    """
    source, target = _centred(pairs)
    axes, singular = numerics.principal_axes(target, components)
    wanted = source - target if anchored else source
    loadings = (target @ axes).T @ wanted / np.where(singular > 0, singular**2, 1)[:, None]
    return _low_rank(pairs, axes, loadings, anchored)


def spectral_space(pairs: Pairs, components: int) -> Map:
    """Spectral space transformation: x ↦ x + x (P₂ᵀ)⁺ (P₁ − P₂)ᵀ, about each domain's mean.

    P₁ and P₂ are the source's and the target's halves of the principal axes of the joined rows.
    """
    ours, theirs = np.split(numerics.principal_axes(np.hstack(_centred(pairs)), components)[0], 2)
    axes = np.linalg.pinv(theirs.T).astype(float)
    return _low_rank(pairs, axes, (ours - theirs).T, anchored=True)


def piecewise(pairs: Pairs, window: int, components: int, anchored: bool) -> Banded:
    """Piecewise direct standardisation: PLS from the target's channels within ±`window` of each.

    All channels are fitted together by conjugate gradients, whose steps are PLS's components.
    """
    (source, target), width = _centred(pairs), pairs.source.shape[1]
    starts, distances = window_starts(width, np.arange(width, dtype=float), window)
    wanted, weights = source - target if anchored else source, np.zeros(distances.shape)
    size = distances.shape[1]
    windows = np.lib.stride_tricks.sliding_window_view(target.T.copy(), size, axis=0)
    for block in numerics.row_blocks(width, len(pairs) * size):
        X = windows[starts[block]] * (np.abs(distances[block, None]) <= window)
        weights[block] = _conjugate_gradients(X, wanted.T[block], min(components, len(pairs) - 1))
    return _about_means(pairs, starts, weights + anchored * (distances == 0))


def _conjugate_gradients(X: Array, y: Array, steps: int) -> Array:
    """Channels × window: the coefficients for X, channels × rows × window, and y."""
    gradient = (y[:, None] @ X)[:, 0]
    direction, coefficients = gradient, np.zeros(gradient.shape)
    size = first = np.sum(gradient**2, axis=1, keepdims=True)
    for _ in range(steps):
        scores, going = X @ direction[:, :, None], size > 1e-20 * first
        length = going * size / np.where(going, np.sum(scores**2, axis=1), 1)
        coefficients += length * direction
        gradient = gradient - length * (scores.mT @ X)[:, 0]
        size, before = np.sum(gradient**2, axis=1, keepdims=True), size
        direction = gradient + size / np.where(going, before, 1) * direction
    return coefficients


def smooth_response(pairs: Pairs, centre: Array, shrinkage: float) -> Banded:
    """A gain, a shift and a blur that vary smoothly along a spectrum, and any offset.

    They are fitted to the spectra's slopes, which baselines hardly touch. Even one pair shows them.
    `centre` is what was subtracted from all spectra, and a `shrinkage` of 1 about halves the map.
    """
    slope, curvature = derivatives(len(centre))
    identity = np.arange(slope.weights.shape[1]) == (np.arange(len(centre)) - slope.starts)[:, None]
    spectra = pairs.target + centre
    effects = np.stack([spectra, slope(spectra), curvature(spectra)])
    X, y = np.stack([slope(effect) for effect in effects]), slope(pairs.source - pairs.target)
    gram = smoothed(np.einsum("ipc,jpc->cij", X, X), _SMOOTHNESS)
    moments = smoothed(np.einsum("ipc,pc->ci", X, y), _SMOOTHNESS)
    ridge = np.diag(shrinkage * gram.mean(axis=0).diagonal() + 1e-300)
    gain, shift, blur = np.linalg.solve(gram + ridge, moments[:, :, None]).swapaxes(0, 1)
    weights = (1 + gain) * identity + shift * slope.weights + blur * curvature.weights
    return _about_means(pairs, slope.starts, weights)


def _centred(pairs: Pairs) -> tuple[Array, Array]:
    return pairs.source - pairs.source.mean(axis=0), pairs.target - pairs.target.mean(axis=0)


def _low_rank(pairs: Pairs, axes: Array, loadings: Array, anchored: bool) -> Map:
    scores = Affine.linear(axes, pairs.target.mean(axis=0))
    if anchored:
        return Sum([offset(pairs), Chain([scores, Affine.linear(loadings)])])
    return Chain([scores, Affine(loadings, pairs.source.mean(axis=0))])


def _about_means(pairs: Pairs, starts: Codes, weights: Array) -> Banded:
    mapped = Banded(starts, weights, np.zeros(len(starts)))(pairs.target.mean(axis=0)[None])
    return Banded(starts, weights, pairs.source.mean(axis=0) - mapped[0])


class Standardised(NamedTuple):
    """The `steps` from target rows to the source's, and the pairs with held-out target rows.

    A single sample cannot be held out, so its target rows are left unmapped.
    """

    steps: tuple[Map, ...]
    pairs: Pairs
    sentence: str


@attrs.frozen(eq=False)
class Standards:
    """A task's pairs in the source's scaled columns, to which `steps` take any target row."""

    scaler: Scaler
    steps: tuple[Map, ...]
    pairs: Pairs
    is_spectral: bool
    has_common_columns: bool
    reached: NDArray[np.bool_]  # The source's columns that lie within the target's range.

    @classmethod
    def of(cls, task: Task, any_axes: bool = False) -> Self:
        """Spectra on another grid are interpolated. Other columns keep a scale of their own.

        So do spectra whose axes cannot be matched, if the method takes `any_axes`.
        """
        assert task.pairs is not None
        rows = task.source.X if len(task.source) else task.pairs.source
        scaler, spectral = numerics.regression_scaler(rows), numerics.is_spectral(rows)
        steps: tuple[Map, ...] = (scaler,)
        reached, is_alike = np.ones(rows.shape[1], bool), not task.feature_mismatch()
        is_curve = not is_alike and spectral and task.pairs.target.shape[1] > 2
        if is_curve and (matched := onto_source_axis(task)):
            steps, reached, is_alike = (*matched[0], scaler), matched[1], True
        elif not is_alike:
            names = task.source.columns or (), task.target.columns or ()
            if is_curve and not any_axes and all(map(tlkit.spectral_axis, names)):
                ours, theirs = (f"{side[0]!r} to {side[-1]!r}" for side in names)
                raise UnsuitableTask(
                    f"The spectral axes cannot be matched, in nm, µm or cm⁻¹: the source has "
                    f"{ours}, and the target {theirs}. Check the headers, cut the source to the "
                    "target's range, or use ds, which needs no axis but more pairs."
                )
            steps = (numerics.regression_scaler(np.r_[task.pairs.target, task.target.X]),)
        pairs = Pairs(scaler(task.pairs.source), Chain(steps)(task.pairs.target))
        if is_alike:
            pairs = _without_mix_ups(pairs, spectral)
        return cls(scaler, steps, pairs, spectral, is_alike, reached)

    def with_common_columns(self) -> Self:
        """Columns that do not correspond are first made to, by direct standardisation."""
        if self.has_common_columns:
            return self
        step = direct(self.pairs, self.ranks()[-1], anchored=False)
        pairs = Pairs(self.pairs.source, step(self.pairs.target))
        return attrs.evolve(self, steps=(*self.steps, step), pairs=pairs, has_common_columns=True)

    def ranks(self, given: int | None = None) -> list[int]:
        """Numbers of components to try: the one `given`, or from 1 to all that the pairs show."""
        most = max(min(len(self.pairs) - 1, self.pairs.target.shape[1]), 1)
        return [given] if given else sorted({min(int(1.5**k + 0.5), most) for k in range(13)})

    def best(
        self,
        candidates: Candidates,
        measure: Callable[[Array], Array] | None = None,
        margin: float = 1.0,
    ) -> Standardised:
        """The candidate whose held-out rows come nearest to their twins, or whose `measure` does.

        It must have less than `margin` times the squared error of the best one before it.
        """
        if not self.reached.all():
            filled = partial(_with_gaps_filled, reached=self.reached)
            candidates = {name: partial(filled, each) for name, each in candidates.items()}
        count, unscaler = len(self.pairs), self.scaler.inverse()
        judged = self.pairs.take(np.arange(min(count, _MOST_JUDGED)))
        name, rows = next(iter(candidates)), judged.target
        if can_judge := bool(pair_folds(judged)):
            measured = Chain([unscaler, measure] if measure else [])
            least, wanted = np.inf, measured(judged.source)
            rounding = 1e-20 * np.sum(wanted**2)
            for tried, candidate in candidates.items():
                found = held_out(candidate, judged)
                if (loss := np.sum((measured(found) - wanted) ** 2)) + rounding < margin * least:
                    least, name, rows = loss, tried, found
        elif not self.has_common_columns:
            rows = 0 * judged.source
        final = candidates[name](self.pairs)
        if can_judge:  # The folds' offsets are not the final map's.
            rows = rows - rows.mean(axis=0) + final(judged.target).mean(axis=0)
        subject = f"{count} paired samples standardise" if count > 1 else "One pair standardises"
        steps: tuple[Map, ...] = (*self.steps, final, unscaler)
        pairs = Pairs(unscaler(judged.source), unscaler(rows))
        return Standardised(steps, pairs, f"{subject} the target by {name}.")


def _without_mix_ups(pairs: Pairs, is_spectral: bool) -> Pairs:
    """Without repeats, and without pairs whose two rows cannot be one sample.

    Each domain is standardised by itself, which no mix-up changes. Such a pair then lies far wider
    apart than the others, and another row is much nearer, or else it is as far as a stranger's.
    """
    first = np.unique(np.c_[pairs.source, pairs.target], axis=0, return_index=True)[1]
    kept = np.sort(first)
    if not 3 <= len(kept) <= _MOST_CHECKED:
        return pairs.take(kept)
    slope = derivatives(pairs.source.shape[1], BANDS)[0] if is_spectral else Chain(())
    sides = [slope(X[kept]) for X in (pairs.source, pairs.target)]
    sides = [X - X.mean(axis=0) if is_spectral else Scaler.fit(X)(X) for X in sides]
    ours, theirs = (X / numerics.typical_length(X) for X in sides)
    squares = numerics.squared_distances(ours, theirs) + 1e-3  # Strangers have 2.
    own, best = squares.diagonal(), squares[scipy.optimize.linear_sum_assignment(squares)]
    if is_spectral and np.median(own) > max(4 * np.median(best), 0.5):
        raise UnsuitableTask(
            "The pairs are mixed up: most spectra are far more like another's twin than their "
            "own. Check the samples' names, or the order of the rows."
        )
    is_wrong = (own > _FAR * np.median(own)) & (own > np.minimum(4 * squares.min(axis=1), 0.5))
    if is_wrong.any():
        warnings.warn(
            "Pairs that seem to be mixed up or badly measured are left out, counting from 0 in the "
            f"order of the rows or of the sorted names: {', '.join(map(str, kept[is_wrong]))}.",
            stacklevel=2,
        )
    return pairs.take(kept[~is_wrong])


def _with_gaps_filled(standardiser: Standardiser, pairs: Pairs, reached: NDArray[np.bool_]) -> Map:
    """First the channels beyond the target's range are regressed on the others."""
    known = [Scaler.times(mask.astype(float)) for mask in (reached, ~reached)]
    regression = direct(Pairs(pairs.source, known[0](pairs.target)), _FILLING_RANK, False)
    filling = Sum([known[0], Chain([known[0], regression, known[1]])])
    return Chain([filling, standardiser(Pairs(pairs.source, filling(pairs.target)))])


def direct_maps(ranks: list[int], anchorings: list[bool]) -> Candidates:
    return {
        f"direct standardisation with {described(rank, anchored)}": partial(
            direct, components=rank, anchored=anchored
        )
        for anchored in anchorings
        for rank in ranks
    }


def described(components: int, anchored: bool = False) -> str:
    return f"{components} component{'s' * (components > 1)}{', anchored' * anchored}"


def pair_folds(pairs: Pairs) -> list[tuple[Codes, Codes]]:
    """The kept and the held-out pairs of up to five folds, or of none if there is one sample.

    Pairs with one source row are replicates, and share a fold.
    """
    samples = np.unique_inverse(numerics.equal_rows(pairs.source, pairs.source))[1]
    folds = numerics.folds_by_group(len(pairs), samples, 5) if samples.any() else []
    return [(np.delete(np.arange(len(pairs)), held), held) for held in folds]


def held_out(standardiser: Standardiser, pairs: Pairs) -> Array:
    """Each pair's target row, under a map that was fitted without it. It needs two folds."""
    rows = np.empty(pairs.source.shape)
    for kept, held in pair_folds(pairs):
        rows[held] = standardiser(pairs.take(kept))(pairs.target[held])
    return rows


def standardise(task: Task) -> Standardised:
    """The simplest map that no richer one clearly beats."""
    standards = Standards.of(task)
    if not standards.has_common_columns:
        return standards.best(direct_maps(standards.ranks(), [False]))
    candidates: Candidates = {
        "an offset": offset,
        "a gain and an offset for each column": gains,
    }
    if standards.is_spectral:
        smooth = partial(smooth_response, centre=-standards.scaler.inverse().centre)
        name = "an offset, a gain, a wavelength shift and a change of resolution"
        candidates = {
            f"{name}, the last three damped": partial(smooth, shrinkage=1.0),
            name: partial(smooth, shrinkage=1e-3),
        }
    if len(standards.pairs) < 3:  # Too few to choose by, so the simplest.
        return standards.best(dict([next(iter(candidates.items()))]))
    # Baselines dominate the differences between spectra, and matter least to a calibration.
    slopes = derivatives(task.source.X.shape[1])[0] if standards.is_spectral else None
    candidates |= direct_maps(standards.ranks()[-3:], [True])
    return standards.best(candidates, slopes, _CLEARLY_BETTER)


def fit_standardised(
    solver: EstimatingSolver, task: Task, standards: Standards, candidates: Candidates, rng: Rng
) -> Adapted:
    """The source's model, behind the candidate that best keeps its values, or else the rows."""
    head = task.pretrained.model if task.pretrained else _head(solver, task, task.source.X, rng)
    measure = head.predict if task.response.kind == "values" else None
    steps, pairs, sentence = standards.best(candidates, measure)
    if isinstance(head, Regression):
        gaps = head.predict(pairs.target) - head.predict(pairs.source)
        head = head.widened((gaps**2).mean(axis=0), len(gaps) - 1)
    return Adapted(steps, head, explanation=sentence, maps_to_source=True)


def _head(solver: EstimatingSolver, task: Task, X: Array, rng: Rng) -> Any:
    rows = task.source
    return solver.fit_head(X, rows.y, task.response, rng, weights=rows.weights, groups=rows.groups)


def orthogonalisation(pairs: Pairs, components: int) -> LowRank:
    """Projects out the leading axes of the pairs' differences, their mean included."""
    axes, singular = numerics.principal_axes(pairs.target - pairs.source, components)
    return LowRank(axes, -1.0 * (singular > 1e-9 * np.linalg.norm(pairs.source)), 1.0)


def fit_epo(solver: EstimatingSolver, task: Task, components: int | None, rng: Rng) -> Adapted:
    """Intervals also cover how far ridge's values differ within pairs that were held out."""
    standards, source = Standards.of(task).with_common_columns(), task.source
    scaler, pairs = standards.scaler, standards.pairs
    components = components or int(np.clip(source.X.shape[1] // 4, 1, 4))
    source_steps = scaler, orthogonalisation(pairs, components), scaler.inverse()
    head = _head(solver, task, Chain(source_steps)(source.X), rng)
    if isinstance(head, Regression) and (folds := pair_folds(pairs)):
        rows, errors = source.take(rng.permutation(len(source))[:_ROWS_FOR_INTERVALS]), []
        for kept, held in folds:
            projection = orthogonalisation(pairs.take(kept), components)
            matrix = numerics.fit_ridge(projection(scaler(rows.X)), rows.y).function.matrix
            errors += list(projection((pairs.target - pairs.source)[held]) @ matrix)
        head = head.widened(np.mean(np.square(errors), axis=0), len(pairs) - 1)
    return Adapted((*standards.steps, *source_steps[1:]), head, source_steps)
