"""Choosing among standardisations, by how each does on pairs that it was not fitted to."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import attrs
import numpy as np

from tlkit import Array, Pairs, Task
from tlkit.numerics import is_spectral, regression_scaler
from tlkit.parts import Chain, Map, Regression, Scaler
from tlkit_values import standardisation as maps
from tlkit_values.standardisation import Standardiser, held_out, pair_folds
from tlkit_values.windows import derivatives, resampling

_MOST_JUDGED = 200
_CLEARLY_BETTER = 0.6  # The share of a simpler map's squared error that a richer one must beat.


@attrs.frozen(eq=False)
class Standardised:
    """The `steps` from target rows to the source's, and the pairs with held-out target rows.

    A single sample cannot be held out, so its target rows are left unmapped.
    """

    steps: tuple[Map, ...]
    pairs: Pairs
    name: str

    @property
    def sentence(self) -> str:
        return f"The pairs map target rows to the source's by {self.name}."


@attrs.frozen(eq=False)
class Bridge:
    """A task's pairs in the source's scaled columns, to which `steps` take any target row."""

    scaler: Scaler
    steps: tuple[Map, ...]
    pairs: Pairs
    is_spectral: bool
    has_common_columns: bool

    @classmethod
    def of(cls, task: Task) -> Self:
        """Spectra on another grid are interpolated. Other columns keep a scale of their own."""
        assert task.pairs is not None
        rows = task.source.X if len(task.source) else task.pairs.source
        scaler, spectral = regression_scaler(rows), is_spectral(rows)
        steps: tuple[Map, ...] = (scaler,)
        if task.feature_mismatch() and spectral and task.pairs.target.shape[1] > 2:
            steps = resampling(*_wavelengths(task)), scaler
        elif task.feature_mismatch():
            steps = (regression_scaler(np.r_[task.pairs.target, task.target.X]),)
        pairs = Pairs(scaler(task.pairs.source), Chain(steps)(task.pairs.target))
        return cls(scaler, steps, pairs, spectral, steps[-1] is scaler)

    def with_common_columns(self) -> Self:
        """Columns that do not correspond are first made to, by direct standardisation."""
        if self.has_common_columns:
            return self
        step = maps.direct(self.pairs, self.ranks()[-1], anchored=False)
        pairs = Pairs(self.pairs.source, step(self.pairs.target))
        return attrs.evolve(self, steps=(*self.steps, step), pairs=pairs, has_common_columns=True)

    @property
    def unscaler(self) -> Scaler:
        return Scaler(-self.scaler.centre / self.scaler.scale, 1 / self.scaler.scale)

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
        judged = self.pairs.take(np.arange(len(self.pairs))[:_MOST_JUDGED])
        measured = Chain([self.unscaler, measure] if measure else [])
        least, wanted = np.inf, measured(judged.source)
        rounding = 1e-20 * np.sum(wanted**2)
        name, rows = (
            next(iter(candidates)),
            judged.target if self.has_common_columns else 0 * judged.source,
        )
        can_judge = pair_folds(judged).any()
        for tried, candidate in candidates.items() if can_judge else ():
            found = held_out(candidate, judged)
            if (loss := np.sum((measured(found) - wanted) ** 2)) + rounding < margin * least:
                least, name, rows = loss, tried, found
        final = candidates[name](self.pairs)
        if can_judge:  # The folds' offsets are not the final map's.
            rows = rows - rows.mean(axis=0) + final(judged.target).mean(axis=0)
        steps: tuple[Map, ...] = (*self.steps, final, self.unscaler)
        return Standardised(steps, Pairs(self.unscaler(judged.source), self.unscaler(rows)), name)


def _wavelengths(task: Task) -> tuple[Array, Array]:
    """The target's and the source's: their columns' names, or else even steps over one range."""
    domains = task.target, task.source
    with contextlib.suppress(ValueError):
        theirs, ours = (np.array(rows.columns or "none", dtype=float) for rows in domains)
        # Names in other units, or mere counters, do not say where the channels lie.
        if np.mean((theirs.min() <= ours) & (ours <= theirs.max())) > 0.25 and ours.min() > 1:
            return theirs, ours
    theirs, ours = (np.linspace(0, 1, rows.X.shape[1]) for rows in domains)
    return theirs, ours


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


def widened(head: Regression, squares: Array, n_pairs: int) -> Regression:
    """With intervals that also cover the mean `squares` by which its values for twins differ.

    The degrees of freedom are Satterthwaite's, for the output that has fewest.
    """
    own, total = head.spread**2, head.spread**2 + squares + 1e-300
    inverse = (own / total) ** 2 / head.freedom + (squares / total) ** 2 / max(n_pairs - 1, 1)
    return Regression(head.function, np.sqrt(total), float(1 / max(inverse.max(), 1e-9)))


def standardise(task: Task) -> Standardised:
    """The simplest map that no richer one clearly beats."""
    bridge = Bridge.of(task)
    if not bridge.has_common_columns:
        return bridge.best(direct_maps(bridge.ranks(), [False]))
    candidates: dict[str, Standardiser] = {
        "an offset": maps.offset,
        "a gain and an offset for each column": maps.gains,
    }
    if bridge.is_spectral:
        smooth = partial(maps.smooth_response, centre=bridge.scaler.centre / bridge.scaler.scale)
        candidates = {
            "an offset, and a cautious gain, shift and blur": partial(smooth, shrinkage=1.0),
            "an offset, and a smooth gain, shift and blur": partial(smooth, shrinkage=1e-3),
        }
    if len(bridge.pairs) < 3:
        return bridge.best(dict([next(iter(candidates.items()))]))
    # Baselines dominate the differences between spectra, and matter least to a calibration.
    slopes = derivatives(task.source.X.shape[1])[0] if bridge.is_spectral else None
    return bridge.best(
        candidates | direct_maps(bridge.ranks()[-3:], [True]), slopes, _CLEARLY_BETTER
    )
