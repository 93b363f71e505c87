"""One column's values in one domain, as the user gave them, and their distance from another's."""

from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array

_MOST_BARS = 12
_BINS = 20
_LEVELS = np.linspace(0, 1, 201)  # Two distribution functions are compared at these quantiles.


@attrs.frozen(eq=False, slots=False)
class Distribution:
    """Numbers with NaN where one is missing, or texts with "".

    `independent` is how many of the rows count as separate observations: their groups, if any.
    """

    values: NDArray[Any]
    independent: float = 1

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind == "U"

    @cached_property
    def present(self) -> NDArray[Any]:
        """The values that are not missing, sorted."""
        return np.sort(self.values[self.values != "" if self.is_text else ~np.isnan(self.values)])

    @cached_property
    def distinct(self) -> NDArray[Any]:
        values = self.present
        return np.asarray(np.asarray(values[np.r_[True, values[1:] != values[:-1]][: len(values)]]))

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """How often each of the `distinct` values occurs."""
        return np.diff(self.present.searchsorted(self.distinct), append=len(self.present))

    @property
    def missing(self) -> float:
        """The share of rows without a value."""
        return 1 - len(self.present) / len(self.values)

    def share_of(self, values: Any) -> Array:
        """The share of all rows that holds each of these values."""
        ends = [self.present.searchsorted(values, side) for side in ("left", "right")]
        return np.asarray((ends[1] - ends[0]) / len(self.values))

    def quantiles(self, levels: Any) -> Any:
        return self.present[np.rint(np.multiply(levels, len(self.present) - 1)).astype(int)]


def distance(a: Distribution, b: Distribution) -> float:
    """From 0 to 1: Kolmogorov–Smirnov for numbers and total variation for texts.

    A change in the share of missing values counts too.
    """
    if a.is_text != b.is_text:
        return 1.0
    missing = abs(a.missing - b.missing)
    if not len(a.present) or not len(b.present):
        return missing
    if a.is_text:
        levels = np.union1d(a.distinct, b.distinct)
        return float(np.abs(a.share_of(levels) - b.share_of(levels)).sum() + missing) / 2
    points = np.concatenate([a.quantiles(_LEVELS), b.quantiles(_LEVELS)])
    below = [side.present.searchsorted(points, "right") / len(side.present) for side in (a, b)]
    return missing + (1 - max(a.missing, b.missing)) * float(np.abs(below[0] - below[1]).max())


def chance_distance(a: Distribution, b: Distribution) -> float:
    """About the `distance` that two samples of one population have."""
    levels = len(a.distinct) if a.is_text else 1
    return float(np.sqrt(max(1, levels / 6) * (1 / a.independent + 1 / b.independent)))


@attrs.frozen(eq=False)
class Histogram:
    """Both domains' shares of rows in the same bars, which have a label each."""

    labels: tuple[str, ...]
    source: Array
    target: Array
    is_binned: bool

    @classmethod
    def of(cls, source: Distribution, target: Distribution) -> Self:
        """A bar for each value if they are few or texts, and else bins. Missing ones have none."""
        levels = np.union1d(source.distinct, target.distinct)
        if levels.dtype.kind == "U":
            shares = source.share_of(levels) + target.share_of(levels)
            levels = levels[np.argsort(-shares, kind="stable")[:_MOST_BARS]]
        if len(levels) <= _MOST_BARS:
            labels = tuple(spelled(level) for level in levels)
            return cls(labels, source.share_of(levels), target.share_of(levels), False)
        ends = np.array([s.quantiles([0.01, 0.99]) for s in (source, target) if len(s.present)])
        low, high = (ends.min(), ends.max()) if np.ptp(ends) else levels[[0, -1]]
        if (levels % 1 == 0).all():  # Bins that hold equally many whole numbers.
            step = np.ceil((high - low + 1) / _BINS)
            edges = low + step * np.arange((high - low) // step + 2)
        else:
            edges = np.linspace(low, high, _BINS + 1)
        ours, theirs = (
            np.diff(np.r_[0, s.present.searchsorted(edges[1:-1]), len(s.present)]) / len(s.values)
            for s in (source, target)
        )
        return cls(tuple(map(spelled, edges[:-1])), ours, theirs, True)


def spelled(value: Any) -> str:
    """A value in few digits."""
    if isinstance(value, str):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def percent(share: float) -> str:
    """Never 0% or 100%, unless it is."""
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"
