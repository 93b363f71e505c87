"""The evaluator interface."""

from __future__ import annotations

import abc
from collections.abc import Set
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from tlkit.core.component import Component

if TYPE_CHECKING:
    from numpy.typing import NDArray


@attrs.frozen(kw_only=True, slots=False)
class Evaluator(Component):
    """A score for predictions against the true labels."""

    kind = "evaluator"
    responses: ClassVar[Set[str]] = frozenset({"classes"})  # Or "values", or both.
    higher_is_better: ClassVar[bool] = True
    needs_probabilities: ClassVar[bool] = False
    percentage: ClassVar[bool] = False  # Tables show the score times 100.
    has_units: ClassVar[bool] = False  # Means over tasks are then ratios to the baseline.
    padded: ClassVar[bool] = True  # Probabilities get zeros for classes that only the target has.
    open_set: ClassVar[bool] = False

    @abc.abstractmethod
    def score(self, truth: NDArray[Any], prediction: NDArray[Any]) -> float:
        """Score label codes, or rows × classes if `needs_probabilities`. NaN means undefined.

        Values are rows × outputs. With `open_set` both arguments are masked arrays: `truth` where
        the source lacks the class, and `prediction` where the model found the row unfamiliar.
        """

    def row_scores(self, truth: NDArray[Any], prediction: NDArray[Any]) -> NDArray[Any] | None:
        """If the score is a mean over rows, its terms. They make intervals much quicker."""
        return None
