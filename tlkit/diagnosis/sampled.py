"""The user's data, with samples that bound the work on a large table."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from tlkit.adapt.sparse import reduced
from tlkit.core.arrays import Array, Codes, Rng, dense, is_sparse, rng_for
from tlkit.core.errors import InputError, unknown
from tlkit.core.task import Labelled, Task
from tlkit.fitting.inputs import Inputs, read_inputs
from tlkit.fitting.model import Model
from tlkit.numerics import CLIP, Scaler, robust_moments, sample_by_class, sketched_axes
from tlkit.parts import Chain
from tlkit.registry import Registry

_KEYWORDS = "response", "label", "group", "ignore", "domain", "task", "weights", "files"
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 2000, 20_000, 2**23  # Of each domain's sample.
_SPARSE_AXES, _PRINCIPAL_AXES, _ROWS_FOR_AXES = 48, 12, 2000


@attrs.frozen(eq=False, slots=False)
class SampledTask:
    """The `task` holds all rows, and the `sample` some of each domain."""

    inputs: Inputs
    seed: int

    @classmethod
    def read(
        cls,
        source: Any,
        target: Any,
        shots: Any = None,
        *,
        like: Model | None = None,
        seed: int = 0,
        registry: Registry | None = None,
        **keywords: Any,
    ) -> Self:
        """As `fit` reads them, or as the model `like` does."""
        if source is None or isinstance(source, Model):
            raise InputError("Give the source: the labelled rows that the target is compared with.")
        if strange := sorted(keywords.keys() - _KEYWORDS):
            raise unknown("keyword", strange[0], _KEYWORDS)
        inputs = read_inputs(
            source, target, shots, like=like, lenient=True, registry=registry, **keywords
        )
        if not len(inputs.task.target):
            raise InputError("There are no target rows to look at. Give them as the target.")
        if mismatch := inputs.task.feature_mismatch():
            raise InputError(f"Both domains must have the same features, but {mismatch}.")
        return cls(inputs, seed)

    @property
    def task(self) -> Task:
        return self.inputs.task

    def rng(self, purpose: str) -> Rng:
        return rng_for(self.seed, purpose)

    @cached_property
    def source_rows(self) -> Codes:
        """The positions of the source's rows in the `sample`."""
        most = self._most_rows()
        return np.sort(sample_by_class(strata(self.task.source), most, self.rng("source rows")))

    @cached_property
    def target_rows(self) -> Codes:
        return some_rows(len(self.task.target), self._most_rows(), self.rng("target rows"))

    @cached_property
    def sample(self) -> Task:
        source, target = self.task.source, self.task.target
        rows = source.take(self.source_rows), target.take(self.target_rows)
        return attrs.evolve(self.task, source=rows[0], target=rows[1])

    @cached_property
    def densify(self) -> Callable[[Array], Array]:
        """Makes rows dense: sparse ones by reducing them to a few axes."""
        if not is_sparse(self.task.source.X) and not is_sparse(self.task.target.X):
            return dense
        both = self.sample.source.X[:_ROWS_FOR_AXES], self.sample.target.X[:_ROWS_FOR_AXES]
        return Chain(reduced(*both, _SPARSE_AXES, self.rng("axes")).steps)

    @cached_property
    def coordinates(self) -> Callable[[Array], Array]:
        """Gives rows' coordinates on the target's principal axes, whose variances sum to 1."""
        rows = self.densify(self.sample.target.X[:_ROWS_FOR_AXES])
        centre, spread = robust_moments(rows)
        scaler = Scaler(centre, np.where(spread > 0, spread, np.inf))
        standard = scaler.clipped(rows, CLIP)
        axes = sketched_axes(standard, _PRINCIPAL_AXES, self.rng("place"))[0]
        axes = axes / (np.sqrt((standard @ axes).var(axis=0).sum()) or 1)
        return lambda X: scaler.clipped(self.densify(X), CLIP) @ axes

    def _most_rows(self) -> int:
        X = self.task.source.X
        width = X.size // X.shape[0] + 1  # Of a sparse table, only what is not zero counts.
        return int(np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))


def strata(rows: Labelled) -> Codes:
    """The rows' classes or the terciles of their first value, coded without gaps."""
    y = rows.y
    if y.ndim == 2:
        y = np.quantile(y[:, 0], [1 / 3, 2 / 3]).searchsorted(y[:, 0])
    return np.unique(y, return_inverse=True)[1]


def some_rows(n_rows: int, most: int, rng: Rng) -> Codes:
    """All positions in order, or `most` of them in random order."""
    return np.arange(n_rows) if n_rows <= most else rng.choice(n_rows, most, replace=False)


def row_keys(X: Any) -> Iterator[bytes]:
    """Equal for equal rows, even if a spreadsheet has rounded their last digits."""
    if is_sparse(X):
        X = X @ np.cos(np.arange(X.shape[1])[:, None] * np.arange(1, 5))
    return map(bytes, (X + 0.0).clip(-3e38, 3e38).astype(np.float32, order="C"))
