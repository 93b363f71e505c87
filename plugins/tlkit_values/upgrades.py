"""What only the model files of 0.2.0 hold."""

from typing import Any

import attrs
import numpy as np

import tlkit
from tlkit import Array


@tlkit.stored("trained-regressor")
@attrs.frozen(eq=False)
class TrainedRegressor:
    """Anything with `predict`, as a map. One fitted on named `columns` gets a DataFrame."""

    estimator: Any
    columns: tuple[str, ...] | None = None

    def __call__(self, X: Array) -> Array:
        rows: Any = np.array(X)
        if self.columns:
            import pandas as pd

            rows = pd.DataFrame(rows, columns=list(self.columns))
        return np.asarray(self.estimator.predict(rows), dtype=float).reshape(len(X), -1)

    def predict(self, X: Array) -> Array:
        return self(X)
