"""Fitted scikit-learn estimators, as the last part of a model."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, Codes, dense, is_sparse
from tlkit.core.stored import require_indices, stored


@stored("fitted-classifier")
@attrs.frozen(eq=False)
class FittedClassifier:
    """A classifier of some of the label `codes`, which has `predict_proba` if `estimator` does.

    It answers with their positions, as XGBoost must, unless it `knows_codes`.
    """

    estimator: Any
    codes: Codes
    n_classes: int
    takes_sparse: bool = False
    knows_codes: bool = False

    def check_stored(self) -> None:
        require_indices(
            self.codes, self.n_classes, np.shape(getattr(self.estimator, "classes_", self.codes))
        )

    def predict(self, X: Array) -> Codes:
        answers = self.estimator.predict(as_input(X, self.takes_sparse)).astype(np.intp)
        return np.asarray(answers if self.knows_codes else self.codes[answers])

    @property
    def predict_proba(self) -> Callable[[Array], Array]:
        method = self.estimator.predict_proba

        def for_every_class(X: Array) -> Array:
            probabilities = np.zeros((X.shape[0], self.n_classes))
            probabilities[:, self.codes] = method(as_input(X, self.takes_sparse))
            return probabilities

        return for_every_class


@stored("fitted-regressor")
@attrs.frozen(eq=False)
class FittedRegressor:
    """The map from rows to rows × outputs of one regressor, or of one for each output."""

    estimators: tuple[Any, ...]
    takes_sparse: bool = False

    def __call__(self, X: Array) -> Array:
        return np.column_stack([e.predict(as_input(X, self.takes_sparse)) for e in self.estimators])

    def predict(self, X: Array) -> Array:
        return self(X)


def as_input(X: Array, sparse: bool) -> Array:
    """A copy that an estimator may write to: dense, or sparse with the indices that all take."""
    if not sparse:
        return np.array(dense(X) if is_sparse(X) else X)
    import scipy.sparse

    rows: Any = scipy.sparse.csr_array(X, copy=True)
    rows.indices, rows.indptr = scipy.sparse.safely_cast_index_arrays(rows)
    return rows  # type: ignore[no-any-return]
