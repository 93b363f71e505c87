"""The choice of classifier that baselines share with methods that only transform or reweight."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import attrs

from tlkit import numerics
from tlkit.core.parameters import param
from tlkit.fitting.composed import ComposedSolver

if TYPE_CHECKING:
    from tlkit.core.arrays import Array, Codes
    from tlkit.parts import NearestNeighbour, Softmax

ClassifierKind = Literal["logistic", "lda", "linear", "1nn"]


@attrs.frozen(kw_only=True)
class ClassifyingSolver(ComposedSolver):
    """A solver whose last step is an ordinary classifier."""

    classifier: ClassifierKind = param(
        "logistic",
        "Logistic regression, shrinkage LDA or the mean of both (linear), on standardised features "
        "clipped at ±3; or Euclidean 1-NN on the features as they are.",
        search=("logistic", "lda", "1nn"),
    )
    penalty: float | None = param(
        None, "L2 penalty (1/C) of logistic regression; auto is √rows / 5.", attrs.validators.gt(0)
    )

    def fit_classifier(
        self,
        X: Array,
        y: Codes,
        n_classes: int,
        weights: Array | None = None,
        unlabelled: Array | None = None,
    ) -> Softmax | NearestNeighbour:
        return numerics.fit_classifier(
            self.classifier, X, y, n_classes, weights, self.penalty, unlabelled
        )
