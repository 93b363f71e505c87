"""ComBat: a batch's offset and gain in each column, shrunk towards those of its other columns.

There are no covariates, since the target has no labels to protect.
"""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit import Array, Task, stored
from tlkit.adapt.scaling import applied, too_few_rows
from tlkit.numerics import outlier_rows_replaced, robust_moments
from tlkit.parts import Adapted, Chain, Map, Scaler, require_shapes

_MOST_STEPS, _TOLERANCE = 1000, 1e-9
_LEAST_VARIANCE = 1e-6  # Of the pooled one, for a column that is constant in a batch.


@stored("harmonised")
@attrs.frozen(eq=False)
class Harmonised(Adapted):
    """A model with a map for each of several sources."""

    source_maps: dict[str, Map] = attrs.field(factory=dict)

    def check_stored(self) -> None:
        scalers = [m for m in (*self.steps, *self.source_maps.values()) if isinstance(m, Scaler)]
        require_shapes("d " * len(scalers), *(scaler.centre for scaler in scalers))


def harmonised(task: Task, shrink: bool, fit_head: Callable[[Array], Any]) -> Harmonised:
    """A batch with too few rows to have moments of its own is left as it is."""
    batches = [*(rows.X for rows in task.sources.values()), task.target.X]
    able = [at for at, rows in enumerate(batches) if not too_few_rows(rows, task.response.size)]
    maps: list[Map] = [Chain(())] * len(batches)
    if len(able) > 1:
        for at, scaler in zip(able, harmonisers([batches[at] for at in able], shrink), strict=True):
            maps[at] = scaler
    source, origins = np.array(task.source.X), task.source.origins
    source_maps = dict(zip(task.sources, maps, strict=False))
    for name, step in source_maps.items():
        rows: Any = slice(None) if origins is None else origins == name
        source[rows] = applied(step, source[rows])
    left = [name for at, name in enumerate([*source_maps, "target"]) if at not in able]
    return Harmonised(
        (maps[-1],),
        fit_head(source if task.response.kind == "classes" else outlier_rows_replaced(source)),
        (maps[0],) if len(source_maps) == 1 else None,
        explanation=f"Too few distinct rows to harmonise: {', '.join(left)}." if left else "",
        adapted_source=source,
        source_maps=source_maps,
    )


def harmonisers(batches: Sequence[Array], shrink: bool = True) -> list[Scaler]:
    """For each batch, x ↦ α + σ ((x − α) / σ − γ) / δ.

    α is a column's grand mean and σ its deviation within batches. γ and δ are the batch's mean and
    deviation in those units, by parametric empirical Bayes unless `shrink` is off.
    """
    sizes = np.array([len(rows) for rows in batches])
    means, spreads = np.stack([np.array(robust_moments(rows)) for rows in batches], axis=1)
    grand, within = sizes @ means / sizes.sum(), np.sqrt(sizes @ spreads**2 / sizes.sum())
    is_measured = ~_two_valued(batches)
    varies, scalers = (within > 0) & is_measured, []
    for size, mean, spread in zip(sizes, means, spreads, strict=True):
        offset, gain = (mean - grand) * is_measured, np.ones(len(mean))
        gamma = offset[varies] / within[varies]
        variances = (spread[varies] / within[varies]) ** 2 * size / max(size - 1, 1)
        if shrink and len(gamma) > 1:
            gamma, variances = _posterior(gamma, variances, size)
        offset[varies] = gamma * within[varies]
        gain[varies] = np.sqrt(np.where(variances > _LEAST_VARIANCE, variances, 1))
        scalers.append(Scaler(grand + offset - gain * grand, gain))
    return scalers


def _two_valued(batches: Sequence[Array]) -> NDArray[np.bool_]:
    """The columns that hold just two numbers, as categories do. A site cannot have bent those."""
    low = np.min([rows.min(axis=0) for rows in batches], axis=0)
    high = np.max([rows.max(axis=0) for rows in batches], axis=0)
    return np.asarray(np.all([((low == X) | (high == X)).all(axis=0) for X in batches], axis=0))


def _posterior(means: Array, variances: Array, size: int) -> tuple[Array, Array]:
    """The posterior means, under a normal and an inverse gamma prior whose moments are theirs."""
    centre, tau = means.mean(), means.var(ddof=1)
    typical, scatter = variances.mean(), max(variances.var(ddof=1), 1e-12)
    shape = 2 + typical**2 / scatter
    gamma, delta = means, np.maximum(variances, _LEAST_VARIANCE)
    for _ in range(_MOST_STEPS):
        before = delta
        gamma = (size * tau * means + delta * centre) / (size * tau + delta)
        squares = (size - 1) * variances + size * (means - gamma) ** 2
        delta = (typical * (shape - 1) + squares / 2) / (size / 2 + shape - 1)
        delta = np.maximum(delta, _LEAST_VARIANCE)
        if np.abs(delta / before - 1).max() < _TOLERANCE:
            break
    return gamma, delta
