"""The transfer standards, or pairs: choosing a standardisation by cross-validation, and EPO."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import attrs
import numpy as np
import scipy
from numpy.typing import NDArray

from tlkit import Array, Codes, EstimatingSolver, Pairs, Rng, Task, UnsuitableTask, spectral_axis
from tlkit.numerics import (
    equal_rows,
    fit_ridge,
    folds_by_group,
    is_spectral,
    principal_axes,
    regression_scaler,
    squared_distances,
    typical_length,
)
from tlkit.parts import Adapted, Chain, LowRank, Map, Regression, Scaler, Sum
from tlkit_values import standardisation as maps
from tlkit_values.filters import broad_slope, derivatives, onto_source_axis
from tlkit_values.standardisation import Standardiser

_MOST_JUDGED = 200  # Pairs in the cross-validation.
_CLEARLY_BETTER = 0.6  # The share of a simpler map's squared error that a richer one must beat.
_ROWS_FOR_INTERVALS = 300
_MOST_CHECKED = 2000  # Among more pairs, a few mix-ups do little harm.
_FAR = 16  # In squared distance: four times as far apart as the median pair.
_FILLING_RANK = 10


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
        scaler, spectral = regression_scaler(rows), is_spectral(rows)
        steps: tuple[Map, ...] = (scaler,)
        reached, is_alike = np.ones(rows.shape[1], bool), not task.feature_mismatch()
        is_curve = not is_alike and spectral and task.pairs.target.shape[1] > 2
        if is_curve and (matched := onto_source_axis(task)):
            steps, reached, is_alike = (*matched[0], scaler), matched[1], True
        elif not is_alike:
            names = task.source.columns or (), task.target.columns or ()
            if is_curve and not any_axes and all(map(spectral_axis, names)):
                ours, theirs = (f"{side[0]!r} to {side[-1]!r}" for side in names)
                raise UnsuitableTask(
                    f"The spectral axes cannot be matched, in nm, µm or cm⁻¹: the source has "
                    f"{ours}, and the target {theirs}. Check the headers, cut the source to the "
                    "target's range, or use ds, which needs no axis but more pairs."
                )
            steps = (regression_scaler(np.r_[task.pairs.target, task.target.X]),)
        pairs = Pairs(scaler(task.pairs.source), Chain(steps)(task.pairs.target))
        if is_alike:
            pairs = _without_mix_ups(pairs, spectral)
        return cls(scaler, steps, pairs, spectral, is_alike, reached)

    def with_common_columns(self) -> Self:
        """Columns that do not correspond are first made to, by direct standardisation."""
        if self.has_common_columns:
            return self
        step = maps.direct(self.pairs, self.ranks()[-1], anchored=False)
        pairs = Pairs(self.pairs.source, step(self.pairs.target))
        return attrs.evolve(self, steps=(*self.steps, step), pairs=pairs, has_common_columns=True)

    def ranks(self) -> list[int]:
        """Numbers of components to try, from one to all that the pairs can show."""
        most = max(min(len(self.pairs) - 1, self.pairs.target.shape[1]), 1)
        return sorted({min(int(1.5**power + 0.5), most) for power in range(13)})

    def best(
        self,
        candidates: dict[str, Standardiser],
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
        if can_judge := can_hold_out(judged):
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
    slope = broad_slope(pairs.source.shape[1]) if is_spectral else Chain(())
    sides = [slope(X[kept]) for X in (pairs.source, pairs.target)]
    sides = [X - X.mean(axis=0) if is_spectral else Scaler.fit(X)(X) for X in sides]
    squares = squared_distances(*(X / typical_length(X) for X in sides)) + 1e-3  # Strangers: 2.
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
    regression = maps.direct(Pairs(pairs.source, known[0](pairs.target)), _FILLING_RANK, False)
    filling = Sum([known[0], Chain([known[0], regression, known[1]])])
    return Chain([filling, standardiser(Pairs(pairs.source, filling(pairs.target)))])


def direct_maps(ranks: Sequence[int], anchorings: Sequence[bool]) -> dict[str, Standardiser]:
    return {
        f"direct standardisation with {described(rank, anchored)}": partial(
            maps.direct, components=rank, anchored=anchored
        )
        for anchored in anchorings
        for rank in ranks
    }


def described(components: int, anchored: bool = False) -> str:
    return f"{components} component{'s' * (components > 1)}{', anchored' * anchored}"


def pair_folds(pairs: Pairs) -> list[Codes]:
    """Up to five. Pairs with one source row are replicates, and share a fold."""
    samples = np.unique_inverse(equal_rows(pairs.source, pairs.source))[1]
    return folds_by_group(len(samples), samples, 5) if samples.any() else []


def can_hold_out(pairs: Pairs) -> bool:
    return bool(pair_folds(pairs))


def held_out(standardiser: Standardiser, pairs: Pairs) -> Array:
    """Each pair's target row, under a map that was fitted without it. It needs two folds."""
    rows = np.empty(pairs.source.shape)
    for held in pair_folds(pairs):
        rest = pairs.take(np.delete(np.arange(len(rows)), held))
        rows[held] = standardiser(rest)(pairs.target[held])
    return rows


def standardise(task: Task) -> Standardised:
    """The simplest map that no richer one clearly beats."""
    standards = Standards.of(task)
    if not standards.has_common_columns:
        return standards.best(direct_maps(standards.ranks(), [False]))
    candidates: dict[str, Standardiser] = {
        "an offset": maps.offset,
        "a gain and an offset for each column": maps.gains,
    }
    if standards.is_spectral:
        smooth = partial(maps.smooth_response, centre=-standards.scaler.inverse().centre)
        name = "an offset, a gain, a wavelength shift and a change of resolution"
        candidates = {
            f"{name}, the last three damped": partial(smooth, shrinkage=1.0),
            name: partial(smooth, shrinkage=1e-3),
        }
    if len(standards.pairs) < 3:  # Too few to choose by, so the simplest.
        return standards.best(dict([next(iter(candidates.items()))]))
    # Baselines dominate the differences between spectra, and matter least to a calibration.
    slopes = derivatives(task.source.X.shape[1])[0] if standards.is_spectral else None
    return standards.best(
        candidates | direct_maps(standards.ranks()[-3:], [True]), slopes, _CLEARLY_BETTER
    )


def orthogonalisation(pairs: Pairs, components: int) -> LowRank:
    """Projects out the leading axes of the pairs' differences, their mean included."""
    axes, singular = principal_axes(pairs.target - pairs.source, components)
    return LowRank(axes, -1.0 * (singular > 1e-9 * np.linalg.norm(pairs.source)), 1.0)


def fit_epo(solver: EstimatingSolver, task: Task, components: int | None, rng: Rng) -> Adapted:
    standards, source = Standards.of(task).with_common_columns(), task.source
    components = components or int(np.clip(source.X.shape[1] // 4, 1, 4))
    projection = orthogonalisation(standards.pairs, components)
    source_steps = standards.scaler, projection, standards.scaler.inverse()
    X, weights, groups = Chain(source_steps)(source.X), source.weights, source.groups
    head = solver.fit_head(X, source.y, task.response, rng, weights=weights, groups=groups)
    if isinstance(head, Regression) and can_hold_out(standards.pairs):
        rows = source.take(rng.permutation(len(source))[:_ROWS_FOR_INTERVALS])
        squares = _held_out_squares(standards.scaler(rows.X), rows.y, standards.pairs, components)
        head = head.widened(squares, len(standards.pairs) - 1)
    return Adapted((*standards.steps, *source_steps[1:]), head, source_steps)


def _held_out_squares(X: Array, Y: Array, pairs: Pairs, components: int) -> Array:
    """How far ridge's values differ within pairs, when the projection was fitted without them."""
    errors = []
    for held in pair_folds(pairs):
        rest = pairs.take(np.delete(np.arange(len(pairs)), held))
        projection = orthogonalisation(rest, components)
        differences = projection((pairs.target - pairs.source)[held])
        errors += list(differences @ fit_ridge(projection(X), Y).function.matrix)
    return np.asarray(np.mean(np.square(errors), axis=0))
