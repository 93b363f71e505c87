"""One column of one domain as the user gave it, and how far it is from another."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array

_MOST_BARS = 12
_BINS = 20


@attrs.frozen(eq=False)
class Cells:
    """Numbers with NaN for a gap, or texts with "" for one.

    `independent` is how many of the rows count as separate observations: their groups, if any.
    """

    values: NDArray[Any]
    independent: float

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind == "U"

    @cached_property
    def present(self) -> NDArray[Any]:
        """The cells that are not gaps, sorted."""
        return np.sort(self.values[self.values != "" if self.is_text else ~np.isnan(self.values)])

    @cached_property
    def tally(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The distinct values, and how often each occurs."""
        return np.unique(self.present, return_counts=True)

    @property
    def gaps(self) -> float:
        return 1 - len(self.present) / len(self.values)

    def share_of(self, values: Any) -> Array:
        """The part of all rows that holds each of these values."""
        ends = [self.present.searchsorted(values, side) for side in ("left", "right")]
        return np.asarray((ends[1] - ends[0]) / len(self.values))

    def quantiles(self, *levels: float) -> Array:
        places = np.array(levels) * (len(self.present) - 1)
        return np.asarray(self.present[places.round().astype(int)])


def distance(a: Cells, b: Cells) -> float:
    """From 0 to 1: Kolmogorov–Smirnov for numbers and total variation for texts, with the gaps."""
    if a.is_text != b.is_text:
        return 1.0
    gaps = abs(a.gaps - b.gaps)
    if not len(a.present) or not len(b.present):
        return gaps
    if a.is_text:
        levels = np.union1d(a.tally[0], b.tally[0])
        return float(np.abs(a.share_of(levels) - b.share_of(levels)).sum() + gaps) / 2
    points = np.concatenate([side.quantiles(*np.linspace(0, 1, 201)) for side in (a, b)])
    below = [side.present.searchsorted(points, "right") / len(side.present) for side in (a, b)]
    return gaps + (1 - max(a.gaps, b.gaps)) * float(np.abs(below[0] - below[1]).max())


def noise(a: Cells, b: Cells) -> float:
    """About the `distance` that two samples of one population have."""
    levels = len(a.tally[0]) if a.is_text else 1
    return float(np.sqrt(max(1, levels / 6) * (1 / a.independent + 1 / b.independent)))


@attrs.frozen(eq=False)
class Picture:
    """Both domains' shares of rows in the same bars, which have a label each."""

    labels: tuple[str, ...]
    source: Array
    target: Array
    is_histogram: bool

    @classmethod
    def of(cls, source: Cells, target: Cells) -> "Picture":
        """A bar for each value if they are few or texts, and else a histogram. Gaps have no bar."""
        both = Cells(np.concatenate([source.present, target.present]), 1)
        levels = both.tally[0]
        if both.is_text:
            shares = source.share_of(levels) + target.share_of(levels)
            levels = levels[np.argsort(-shares, kind="stable")[:_MOST_BARS]]
        if len(levels) <= _MOST_BARS:
            labels = tuple(spelled(level) for level in levels)
            return cls(labels, source.share_of(levels), target.share_of(levels), False)
        ends = np.array([s.quantiles(0.01, 0.99) for s in (source, target) if len(s.present)])
        low, high = (ends.min(), ends.max()) if np.ptp(ends) else levels[[0, -1]]
        if (levels % 1 == 0).all():  # Bins that hold equally many whole numbers.
            step = np.ceil((high - low + 1) / _BINS)
            edges = low + step * np.arange((high - low) // step + 2)
        else:
            edges = np.linspace(low, high, _BINS + 1)
        ours, theirs = (
            np.bincount(edges[1:-1].searchsorted(s.present, "right"), minlength=len(edges) - 1)
            / len(s.values)
            for s in (source, target)
        )
        return cls(tuple(map(spelled, edges[:-1])), ours, theirs, True)


def spelled(value: Any) -> str:
    """A cell in few digits."""
    if isinstance(value, str):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"
