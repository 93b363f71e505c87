"""Read-only rows, and all that each carries through splits and preprocessing."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, sealed
from tlkit.core.columns import Columns

_BOOKKEEPING = "samples", "positions"
_MOST_REPEATS = 10  # Whole weights repeat their rows, unless that makes this many times the rows.


def _per_row(*, kw_only: bool = True) -> Any:
    return attrs.field(default=None, converter=attrs.converters.optional(sealed), kw_only=kw_only)


class _Rows:
    """Every field other than `columns` has one entry for each row, or is None."""

    __slots__ = ()

    def __len__(self) -> int:
        first = attrs.fields(type(self))[0].name  # type: ignore[arg-type]
        return int(getattr(self, first).shape[0])

    def __reduce__(self) -> tuple[Any, ...]:  # Seals the arrays again in a worker process.
        return _built, (type(self), attrs.asdict(self, recurse=False))  # type: ignore[arg-type]

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        """A copy of some rows."""
        return self._with({name: sealed(a[rows], own=True) for name, a in self._arrays().items()})

    def anonymous(self) -> Self:
        """Without `samples` and `positions`, whose order could betray labels."""
        held = [name for name in _BOOKKEEPING if getattr(self, name, None) is not None]
        return self._with(dict.fromkeys(held)) if held else self

    def _arrays(self) -> dict[str, Any]:
        values = attrs.asdict(self, recurse=False)  # type: ignore[arg-type]
        return {name: v for name, v in values.items() if name != "columns" and v is not None}

    def _with(self, changes: dict[str, Any]) -> Self:
        return attrs.evolve(self, **changes)  # type: ignore[misc]


def _built(cls: type, values: dict[str, Any]) -> Any:
    return cls(**values)


@attrs.frozen(eq=False)
class Unlabelled(_Rows):
    """Rows × features, and no labels."""

    X: Array = attrs.field(converter=sealed)
    columns: Columns = None
    samples: NDArray[np.str_] | None = _per_row()
    positions: Codes | None = _per_row()


@attrs.frozen(eq=False)
class Labelled(_Rows):
    """Rows × features, with a label code each, or for values with `y` as rows × outputs.

    Rows of one group are not independent. With several sources, `origins` names each row's own.
    `weights` are the user's. Protocols also see `samples`, which are equal where one thing was
    measured in two domains, and each row's `positions` in its domain; solvers see neither.
    """

    X: Array = attrs.field(converter=sealed)
    y: NDArray[Any] = attrs.field(converter=sealed)
    groups: NDArray[Any] | None = _per_row(kw_only=False)
    columns: Columns = None
    origins: NDArray[np.str_] | None = _per_row()
    weights: Array | None = _per_row()
    samples: NDArray[np.str_] | None = _per_row()
    positions: Codes | None = _per_row()

    def unlabelled(self) -> Unlabelled:
        """The same rows without their labels or their groups, which could betray labels."""
        return Unlabelled(self.X, self.columns, samples=self.samples, positions=self.positions)

    def resampled(self) -> Self:
        """Without weights: rows are repeated in proportion to them, and no class is lost."""
        if (weights := self.weights) is None:
            return self
        if (weights % 1).any() or weights.mean() > _MOST_REPEATS:
            weights = weights / weights.mean()
        # Rounding the running sum class by class keeps each class's total.
        order = np.arange(len(self)) if self.y.ndim == 2 else np.argsort(self.y, kind="stable")
        counts = np.empty(len(self), np.intp)
        counts[order] = np.diff(np.floor(weights[order].cumsum() + 0.5), prepend=0)
        if self.y.ndim == 1:
            for code in np.setdiff1d(self.y, self.y[counts > 0]):
                counts[np.where(self.y == code, weights, -1).argmax()] = 1
        return self._with({"weights": None}).take(np.repeat(np.arange(len(self)), counts))


@attrs.frozen(eq=False)
class Pairs(_Rows):
    """Samples that were measured in both domains: row i of each is one sample."""

    source: Array = attrs.field(converter=sealed)
    target: Array = attrs.field(converter=sealed)
