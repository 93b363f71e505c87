"""The built-in steps and their names. A step with a true `sparse` takes sparse rows as they are."""

import re
from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np

from tlkit import numerics
from tlkit.core.arrays import Array, is_sparse
from tlkit.core.dataset import Preprocessing
from tlkit.core.errors import unknown
from tlkit.core.stored import stored


@stored("unit-rows")
@attrs.frozen
class UnitRows:
    """Divides each row by its norm of some `order`."""

    takes_sparse: ClassVar[bool] = True

    order: int

    def __call__(self, X: Any) -> Any:
        if not is_sparse(X):
            return numerics.unit_rows(X, self.order)
        norms = (abs(X) ** self.order).sum(axis=1) ** (1 / self.order)
        return (X / np.where(norms > 0, norms, 1)[:, None]).tocsr()


@attrs.frozen
class UnitSum:
    description = "rows divided by their sum"
    sparse = True

    def fit(self, X: Array) -> Callable[[Array], Array]:
        return UnitRows(1)


@attrs.frozen
class UnitLength:
    description = "rows scaled to unit length"
    sparse = True

    def fit(self, X: Array) -> Callable[[Array], Array]:
        return UnitRows(2)


@attrs.frozen
class ZScore:
    description = "each domain z-scored"

    def fit(self, X: Array) -> Callable[[Array], Array]:
        return numerics.Scaler.fit(X, ddof=1)  # As MATLAB's zscore, which the papers used.


@attrs.frozen
class Standardise(ZScore):
    description = "both domains standardised together"
    joint = True


@attrs.frozen
class Pca:
    components: int
    joint = True

    @property
    def description(self) -> str:
        return f"{self.components} principal components of both domains"

    def fit(self, X: Array) -> Callable[[Array], Array]:
        centre = X.mean(axis=0)
        axes = numerics.principal_axes(X - centre, self.components)[0]
        return numerics.Affine(axes, -centre @ axes)


_BY_NAME: dict[str, Preprocessing] = {
    "unit-sum": UnitSum(),
    "unit-length": UnitLength(),
    "z-score": ZScore(),
    "standardise": Standardise(),
}


def named(name: str) -> Preprocessing:
    """The step `unit-sum`, `unit-length`, `z-score`, `standardise` or, say, `pca-100`."""
    if match := re.fullmatch(r"pca-([1-9]\d*)", name):
        return Pca(int(match[1]))
    if name not in _BY_NAME:
        raise unknown("preprocessing step", name, [*_BY_NAME, "pca-100"])
    return _BY_NAME[name]


def name_of(step: str | Preprocessing) -> str | None:
    """What `named` takes for the step, or None for a step of the user's own."""
    if isinstance(step, str | Pca):
        return step if isinstance(step, str) else f"pca-{step.components}"
    return next((name for name, known in _BY_NAME.items() if known == step), None)
