"""Two domains on one scale, and the maps that take each domain's rows there."""

from typing import Any, Literal, Self

import attrs
import numpy as np
from numpy.typing import DTypeLike, NDArray

from tlkit.core.arrays import Array, Rng, dense, is_sparse
from tlkit.numerics import CLIP, robust_moments, row_blocks, row_hashes
from tlkit.parts import Adapted, Clip, Map, Scaler, Sphere

__all__ = [
    "CLIP",
    "WIDE_CLIP",
    "Domains",
    "Spreads",
    "applied",
    "harmoniser",
    "scaled",
    "too_few_rows",
]

WIDE_CLIP = 5.0  # Where the tails matter, or no aligning has brought a real move back.
_SPREAD_FLOOR = 0.3  # Of the pooled spread: a feature that is quiet in one domain stays quiet.
_LIFT = 2.0  # In typical coordinates, so that it hardly counts among many.
_FEWEST_ROWS = 10
_MOST_LEVELS, _LEVEL_ROWS = 3, 1000  # Levels are counted in this many rows of each domain.


@attrs.frozen(eq=False)
class Domains:
    """Both domains' rows so far, and the steps that took the target's and the source's there."""

    source: Array
    target: Array
    steps: tuple[Map, ...] = ()
    source_steps: tuple[Map, ...] = ()

    @property
    def rows(self) -> Array:
        return np.vstack([self.source, self.target])

    def through(self, step: Map, source_step: Map | None = None) -> Self:
        """After one more step, which the source takes too unless it has its own."""
        source_step = source_step or step
        return type(self)(
            applied(source_step, self.source),
            applied(step, self.target),
            (*self.steps, step),
            (*self.source_steps, source_step),
        )

    def at_unit_length(self, lifted: bool = True) -> Self:
        """On a sphere. A lift keeps apart classes that lie in one direction from the centre."""
        coordinate = float(np.linalg.norm(self.source) / np.sqrt(self.source.size))
        return self.through(Sphere(_LIFT * coordinate if lifted else 0.0))

    def sample(self, y: NDArray[Any], most: int, rng: Rng) -> tuple[Self, NDArray[Any]]:
        """About `most` rows of each domain, with at least one of each class, and their labels."""
        order = rng.permutation(len(y))
        firsts = np.unique(y[order], return_index=True)[1] if y.ndim == 1 else slice(0)
        ours = np.union1d(order[:most], order[firsts])
        theirs = np.sort(rng.permutation(len(self.target))[:most])
        source, target = dense(self.source[ours]), dense(self.target[theirs])
        return attrs.evolve(self, source=source, target=target), y[ours]

    def model(self, head: Any, **more: Any) -> Adapted:
        """The model whose `head` was fitted on these rows. `more` are fields of `Adapted`."""
        return Adapted(self.steps, head, self.source_steps, adapted_source=self.source, **more)


@attrs.frozen(eq=False)
class Spreads:
    """Each column's mean and standard deviation in the source (ours) and the target (theirs)."""

    our_mean: Array
    ours: Array
    their_mean: Array
    theirs: Array

    @classmethod
    def measure(cls, source: Array, target: Array, source_weights: Array | None = None) -> Self:
        """A few wild values do not count."""
        return cls(*robust_moments(source, source_weights), *robust_moments(target))

    @property
    def pooled(self) -> Array:
        pooled: Array = np.hypot(self.ours, self.theirs) / np.sqrt(2)
        return pooled

    @property
    def agreement(self) -> Array:
        """1 where the two spreads are equal, and 0 where one of them is nothing."""
        unit = np.where(self.pooled > 0, self.pooled, 1)
        return (self.ours / unit) * (self.theirs / unit)

    def shared(self) -> Scaler:
        """One scaler for both domains, which leaves their difference as it is."""
        return self._scaler((self.our_mean + self.their_mean) / 2, self.pooled)

    def separate(self) -> tuple[Scaler, Scaler]:
        """The source's scaler and the target's, which undo an offset and a gain in each column."""
        return self._scaler(self.our_mean, self.ours), self._scaler(self.their_mean, self.theirs)

    def aligner(self) -> Scaler:
        """Gives each of the target's columns the source's mean and spread, in the same units."""
        ours, theirs = self.separate()
        gain = np.divide(
            theirs.scale, ours.scale, out=np.ones(len(self.ours)), where=self.pooled > 0
        )
        return Scaler(theirs.centre - gain * ours.centre, gain)

    def _scaler(self, centre: Array, spread: Array) -> Scaler:
        floored = np.hypot(spread, _SPREAD_FLOOR * self.pooled)
        return Scaler(centre, np.where(self.pooled > 0, floored, np.inf))


def scaled(
    source: Array,
    target: Array,
    how: Literal["each", "both", "none"] = "each",
    weights: Array | None = None,
    clip: float = CLIP,
    precision: DTypeLike | None = None,
) -> Domains:
    """Standardise `each` domain by itself, or `both` alike, and clip; or do `none` of that.

    `weights` are for the source's rows. Sparse rows become dense. Without a `precision`, float32
    stays float32.
    """
    source, target = (dense(X) if is_sparse(X) else X for X in (source, target))
    if how == "none":
        return Domains(source, target)
    spreads = Spreads.measure(source, target, weights)
    alike = how == "both" or len(target) == 1
    ours, theirs = (spreads.shared(),) * 2 if alike else spreads.separate()
    return Domains(
        ours.clipped(source, clip, np.empty_like(source, precision)),
        theirs.clipped(target, clip, np.empty_like(target, precision)),
        (theirs, Clip(clip)),
        (ours, Clip(clip)),
    )


def harmoniser(source: Array, target: Array, weights: Array | None = None) -> Scaler:
    """Gives each of the target's columns the mean and spread of the weighted source.

    A column of two or three values is a category. It cannot have drifted, and stays.
    """
    aligner = Spreads.measure(source, target, weights).aligner()
    sample = np.hstack([X[:: len(X) // _LEVEL_ROWS + 1].T for X in (source, target)])
    sample.sort()
    drifts = np.count_nonzero(sample[:, 1:] != sample[:, :-1], axis=1) >= _MOST_LEVELS
    return Scaler(np.where(drifts, aligner.centre, 0), np.where(drifts, aligner.scale, 1))


def too_few_rows(target: Array, n_classes: int = 1) -> bool:
    """Whether the target has too few distinct rows for its moments to stand for its domain."""
    least = max(_FEWEST_ROWS, n_classes)
    # The first rows nearly always settle it.
    return all(len(np.unique(row_hashes(target[:n]))) < least for n in (2 * least, None))


def applied(step: Map, X: Array) -> Array:
    """The rows after a step. Rows in float32 stay so, and are widened only a block at a time."""
    if X.dtype != np.float32:
        return step(X)
    return np.concatenate([step(X[rows]).astype(X.dtype) for rows in row_blocks(*X.shape)])
