"""Answers that were worked out for certain rows, and a head for all others."""

from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes
from tlkit.core.predictor import BrokenPredictor
from tlkit.core.stored import stored
from tlkit.numerics.neighbours import row_hashes


@stored("remembered")
@attrs.frozen(eq=False)
class Remembered:
    """The `probabilities` of the rows with these sorted `hashes`. `head` answers for the rest."""

    hashes: NDArray[np.uint64]
    probabilities: Array
    head: Any

    @classmethod
    def of(cls, X: Array, answers: Any, n_classes: int, learn: Callable[[Codes], Any]) -> Self:
        """From each row's code or probabilities. Equal rows get the mean of their answers."""
        answers = np.asarray(answers)
        if answers.ndim == 1:
            answers = answers[:, None] == np.arange(n_classes)
        is_whole = answers.shape == (X.shape[0], n_classes) and (answers >= 0).all()
        if not (is_whole and answers.any(axis=1).all()):
            raise BrokenPredictor("label must give a code or probabilities for each target row.")
        hashes, places = np.unique(row_hashes(X), return_inverse=True)
        sums = np.zeros((len(hashes), n_classes))
        np.add.at(sums, places, answers)
        return cls(hashes, sums / sums.sum(axis=1, keepdims=True), learn(answers.argmax(axis=1)))

    def predict_proba(self, X: Array) -> Array:
        hashes = row_hashes(X)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        probabilities: Array = self.probabilities[places]
        if (new := self.hashes[places] != hashes).any():
            if hasattr(self.head, "predict_proba"):
                probabilities[new] = self.head.predict_proba(X[new])
            else:
                probabilities[new] = np.eye(probabilities.shape[1])[self.head.predict(X[new])]
        return probabilities

    def predict(self, X: Array) -> Codes:
        codes: Codes = self.predict_proba(X).argmax(axis=1)
        return codes
