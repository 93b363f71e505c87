"""What a solver sees: read-only rows with all that they carry, and labels only where allowed."""

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, Rng, dense, row_hashes, sealed
from tlkit.core.columns import Columns, locate
from tlkit.core.errors import listing
from tlkit.core.response import Classes, Response, Values

_MOST_REPEATS = 10  # Whole weights repeat their rows, unless that makes this many times the rows.
_FEW_REPEATS = 0.1  # So small a share of repeated source rows is left as it is.


def _per_row(*, kw_only: bool = True) -> Any:
    return attrs.field(default=None, converter=attrs.converters.optional(sealed), kw_only=kw_only)


@attrs.frozen(eq=False)
class _Rows:
    """Every field other than `columns` has one entry for each row, or is None."""

    def __len__(self) -> int:
        return int(getattr(self, attrs.fields(type(self))[0].name).shape[0])

    def __reduce__(self) -> tuple[Any, ...]:  # Seals the arrays again in a worker process.
        return functools.partial(type(self), **attrs.asdict(self, recurse=False)), ()

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        """A copy of some rows."""
        fields = attrs.asdict(self, recurse=False).items()
        held = {name: a for name, a in fields if name != "columns" and a is not None}
        return attrs.evolve(self, **{name: sealed(a[rows], own=True) for name, a in held.items()})

    def anonymous(self) -> Self:
        """Without `samples` and `positions`, whose order could betray labels."""
        held = [name for name in ("samples", "positions") if getattr(self, name, None) is not None]
        return attrs.evolve(self, **dict.fromkeys(held)) if held else self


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

    def distinct(self) -> Self:
        """With each repeated row once, and its weights summed. Weights get mean 1, or become None.

        So neither repeats nor large weights count as evidence.
        """
        rows, weights = self, self.weights
        if (originals := self._originals(_FEW_REPEATS)) is not None:
            firsts, places = np.unique(originals, return_inverse=True)
            rows, weights = self.take(firsts), np.bincount(places, weights).astype(float)
        if weights is None:
            return rows
        return attrs.evolve(rows, weights=weights / weights.mean() if np.ptp(weights) else None)

    def unweighted(self) -> Self:
        """As `distinct`, but for a solver that takes no weights. Copies of a row share a group."""
        originals = self._originals(_FEW_REPEATS) if self.weights is None else None
        if originals is not None and 1 in np.bincount(originals):  # No fewer copies would do.
            return self if self.groups is not None else attrs.evolve(self, groups=originals)
        return self if originals is None and self.weights is None else self.distinct().resampled()

    def without_repeats(self) -> Self:
        """For shots, each of which is one piece of evidence, whichever file it came in."""
        originals = attrs.evolve(self, origins=None)._originals(0)
        return self if originals is None else self.take(np.unique(originals))

    def resampled(self) -> Self:
        """Without weights: rows are repeated in proportion to them, and no class is lost.

        Copies of a row share a group, so that no fold is tested on what it has learnt.
        """
        if (weights := self.weights) is None:
            return self
        least = weights[weights > 0].min()
        is_whole = np.allclose(weights / least, np.rint(weights / least))
        is_short = weights.mean() / least <= _MOST_REPEATS
        weights = weights / (least if is_whole and is_short else weights.mean())
        # Rounding the running sum class by class keeps each class's total.
        order = np.arange(len(self)) if self.y.ndim == 2 else np.argsort(self.y, kind="stable")
        counts = np.empty(len(self), np.intp)
        counts[order] = np.diff(np.floor(weights[order].cumsum() + 0.5), prepend=0)
        if self.y.ndim == 1:
            for code in np.setdiff1d(self.y, self.y[counts > 0]):
                counts[np.where(self.y == code, weights, -1).argmax()] = 1
        groups = np.arange(len(self)) if self.groups is None else self.groups
        rows = attrs.evolve(self, weights=None, groups=groups)
        return rows.take(np.repeat(np.arange(len(self)), counts))

    def _originals(self, tolerated: float) -> Codes | None:
        """For each row the first that equals it, label and origin included.

        None if no more than a `tolerated` share are repeats, or if they may be coincidences.
        """
        n, X = len(self), self.X
        # A quick look, by sorting, which takes a tenth of the time of `np.unique`.
        if n < 2 or np.sum(np.diff(np.sort(row_hashes(X[:, :4]))) == 0) <= tolerated * n:
            return None
        labels = self.y.reshape(n, -1)
        origins = np.zeros(n) if self.origins is None else np.unique_inverse(self.origins)[1]
        keys = row_hashes(X) ^ 3 * row_hashes(np.column_stack([origins, labels]))
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        if len(firsts) >= (1 - tolerated) * n:
            return None
        sample = firsts[:200]
        cells = np.column_stack([dense(X[sample][:, :5000]), labels[sample]])
        return firsts[places] if _coincidences(cells, len(firsts)) < 0.1 else None


def _coincidences(sample: Array, n_rows: int) -> float:
    """How many pairs among `n_rows` like these would be equal, were the columns independent."""
    ties = sum((sample[gap:] == sample[:-gap]).sum(axis=0) for gap in range(1, len(sample)))
    chances = (ties + 1) / (math.comb(len(sample), 2) + 1)
    return math.comb(n_rows, 2) * float(np.exp(np.log(chances).sum()))


@attrs.frozen(eq=False)
class Pairs(_Rows):
    """Samples that were measured in both domains: row i of each is one sample."""

    source: Array = attrs.field(converter=sealed)
    target: Array = attrs.field(converter=sealed)


RowMap = Callable[[Array], Array]


@attrs.frozen(eq=False)
class Pretrained:
    """A trained source model that stands in for source rows. Its codes follow `classes`.

    A model of values has no classes, and gives its `response`. For a solver with
    `Needs(trained=True)`, `model` is a predictor in the task's codes. Where they are known, it has
    the `n_rows` and class `shares` of its source, and its `held_out` accuracy or RMSE there.
    """

    model: Any
    classes: NDArray[Any] | None
    n_features: int
    columns: Columns = None
    response: Response = attrs.field(kw_only=True)
    n_rows: int = attrs.field(default=0, kw_only=True)
    shares: Array | None = attrs.field(default=None, kw_only=True)
    held_out: Array | None = attrs.field(default=None, kw_only=True)

    @response.default
    def _response(self) -> Response:
        return Values() if self.classes is None else Classes(self.classes)

    def after(self, step: RowMap) -> Any:
        """A predictor that shows the model each row as `step` changes it, gaps and codes aside."""
        return self.model.after(step)


def _summing_to_one(shares: Any) -> Array | None:
    if shares is None:
        return None
    shares = np.asarray(shares, dtype=np.float64)
    return sealed(shares if np.isclose(shares.sum(), 1, 0, 1e-12) else shares / shares.sum())


@attrs.frozen(eq=False)
class Task:
    """One transfer problem. Change it only by `map_rows` or `attrs.evolve`, which drop nothing.

    Every class code 0..c−1 but the `new_classes` occurs in `source`, which pools all sources.
    `target` has no rows when there are no unlabelled ones. `shots` are the few labelled target
    rows, and `pairs` are samples that were measured in both domains. `shares` are the target's
    class shares by code, as far as the user knows them: they sum to 1, and are approximate.

    With a `pretrained` model, `source` has no rows, or rows drawn from a summary to stand in.
    """

    source: Labelled
    target: Unlabelled
    shots: Labelled | None = None
    pretrained: Pretrained | None = None
    response: Response = attrs.field(kw_only=True)
    pairs: Pairs | None = attrs.field(default=None, kw_only=True)
    shares: Array | None = attrs.field(default=None, converter=_summing_to_one, kw_only=True)

    @response.default
    def _response(self) -> Response:
        if self.pretrained:
            return self.pretrained.response
        if (y := self.source.y).ndim == 2:
            return Values.numbered(y.shape[1])
        return Classes(np.arange(y.max(initial=-1) + 1))

    @property
    def n_classes(self) -> int:
        return self.response.size

    @property
    def new_classes(self) -> Codes:
        """The codes of the classes that only the shots have."""
        model = self.pretrained
        if isinstance(self.response, Values) or (model and model.response.size == self.n_classes):
            return np.empty(0, np.intp)
        if model and model.classes is not None:
            return np.flatnonzero(~np.isin(self.response.labels, model.classes))
        return np.flatnonzero(np.bincount(self.source.y, minlength=self.n_classes) == 0)

    @property
    def sources(self) -> dict[str, Labelled]:
        """Each source's rows by its name, in sorted order. One of several may lack a class."""
        if (origins := self.source.origins) is None:
            return {"source": self.source}
        return {str(name): self.source.take(origins == name) for name in np.unique(origins)}

    def map_rows(self, on_source: RowMap, on_target: RowMap | None = None) -> Self:
        """With every matrix changed by its domain's function. By default both share the first."""
        on_target = on_target or on_source
        moved: dict[str, Any] = {"source": attrs.evolve(self.source, X=on_source(self.source.X))}
        for name, rows in self._rows("target", "shots").items():
            moved[name] = attrs.evolve(rows, X=on_target(rows.X))
        if self.pairs is not None:
            moved["pairs"] = Pairs(on_source(self.pairs.source), on_target(self.pairs.target))
        return attrs.evolve(self, **moved)

    def shuffled(self, rng: Rng) -> Self:
        """With all rows of the target in random order, since their order could betray labels."""
        rows = self._rows("target", "shots", "pairs")
        return attrs.evolve(self, **{n: r.take(rng.permutation(len(r))) for n, r in rows.items()})

    def anonymous(self) -> Self:
        """Without what only a protocol may know of the rows."""
        rows = self._rows("source", "target", "shots")
        hidden = {name: new for name, old in rows.items() if (new := old.anonymous()) is not old}
        return attrs.evolve(self, **hidden) if hidden else self

    def feature_mismatch(self) -> str | None:
        """How the two domains' features differ, or None if they are the same."""
        ours, theirs = self.source.columns, self.target.columns
        widths = self.source.X.shape[1], self.target.X.shape[1]
        differences = []
        if widths[0] != widths[1]:
            differences.append(f"the source has {widths[0]} features and the target {widths[1]}")
        if ours and theirs and ours != theirs:
            for side, wanted, names in ("target", ours, theirs), ("source", theirs, ours):
                found = locate(wanted, names)
                if missing := [repr(name) for name in wanted if name not in found]:
                    differences.append(f"the {side} lacks {listing(missing, most=4)}")
            if differences and 2 * len(found) > min(widths):
                differences.append(
                    f"to use just the {len(found)} columns that both have, give --set "
                    "files.shared_columns=true (files={'shared_columns': True} in Python)"
                )
        return "; ".join(differences) or None

    def _rows(self, *names: str) -> dict[str, Any]:
        return {name: rows for name in names if (rows := getattr(self, name)) is not None}
