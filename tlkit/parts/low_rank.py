"""A square linear map that is stored without its square matrix."""

import attrs

from tlkit.core.arrays import Array
from tlkit.core.stored import stored


@stored("low-rank")
@attrs.frozen(eq=False)
class LowRank:
    """The map x ↦ x @ (rest · I + axes · diag(gains) · axesᵀ)."""

    axes: Array
    gains: Array
    rest: float

    def __call__(self, X: Array) -> Array:
        product: Array = (X @ self.axes * self.gains) @ self.axes.T
        product += self.rest * X
        return product
