"""The first part of a model that was fitted on sparse rows."""

from typing import Any, ClassVar

import attrs
import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes
from tlkit.core.stored import stored
from tlkit.numerics.scaling import Scaler


@stored("sparse-scaler")
@attrs.frozen(eq=False)
class SparseScaler:
    """Keeps some `columns`, scaled and clipped at ±`limit`, less what a zero would become.

    That differs from a `Scaler` and a `Clip` only by an offset, and the rows stay sparse.
    """

    takes_sparse: ClassVar[bool] = True

    columns: Codes
    scaler: Scaler
    limit: float

    def __call__(self, X: Array) -> Array:
        rows: Any = scipy.sparse.csr_array(X)[:, self.columns]
        centre, scale = self.scaler.centre[rows.indices], self.scaler.scale[rows.indices]
        rows.data = np.clip((rows.data - centre) / scale, -self.limit, self.limit)
        rows.data += np.clip(centre / scale, -self.limit, self.limit)
        return rows  # type: ignore[no-any-return]
