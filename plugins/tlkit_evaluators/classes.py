"""Scores for classes."""

from __future__ import annotations

import math

import attrs

import tlkit


@attrs.frozen(kw_only=True)
class Accuracy(tlkit.Evaluator):
    """The share of rows that get the right label."""

    name = "accuracy"
    percentage = True

    def score(self, truth: tlkit.Codes, prediction: tlkit.Codes) -> float:
        return float(self.row_scores(truth, prediction).mean())

    def row_scores(self, truth: tlkit.Codes, prediction: tlkit.Codes) -> tlkit.Array:
        hits: tlkit.Array = (truth == prediction).astype(float)
        return hits


@attrs.frozen(kw_only=True)
class BalancedAccuracy(tlkit.Evaluator):
    """Recall, averaged over the classes among the scored rows."""

    name = "balanced-accuracy"
    percentage = True

    def score(self, truth: tlkit.Codes, prediction: tlkit.Codes) -> float:
        from tlkit_evaluators.metrics import mean_recall

        return mean_recall(truth, prediction)


@attrs.frozen(kw_only=True)
class _AboutOneClass(tlkit.Evaluator):
    percentage = True

    positive: str | int | None = tlkit.param(
        None, "Its label. By default the rarer of the source's two, or of equals the later."
    )
    _code: int | None = attrs.field(default=1, metadata={"parameter": False})

    def for_task(self, task: tlkit.Task) -> tlkit.Evaluator:
        from tlkit_evaluators.metrics import positive_code

        return attrs.evolve(self, code=positive_code(task, self.positive))

    def _share_right(self, truth: tlkit.Codes, prediction: tlkit.Codes, positive: bool) -> float:
        """Among the positive rows, or among the others."""
        if self._code is None or not (rows := (truth == self._code) == positive).any():
            return math.nan
        return float(((prediction[rows] == self._code) == positive).mean())


@attrs.frozen(kw_only=True)
class Sensitivity(_AboutOneClass):
    """The share of the positive class's rows that are found. By default it is the rarer class.

    With more than two classes it is undefined, unless `positive` names one.
    """

    name = "sensitivity"

    def score(self, truth: tlkit.Codes, prediction: tlkit.Codes) -> float:
        return self._share_right(truth, prediction, positive=True)


@attrs.frozen(kw_only=True)
class Specificity(_AboutOneClass):
    """The share of the other rows that are not taken for the positive class, by default the rarer.

    With more than two classes it is undefined, unless `positive` names one.
    """

    name = "specificity"

    def score(self, truth: tlkit.Codes, prediction: tlkit.Codes) -> float:
        return self._share_right(truth, prediction, positive=False)


@attrs.frozen(kw_only=True)
class MacroF1(tlkit.Evaluator):
    """F1, averaged over the classes that occur or are predicted."""

    name = "macro-f1"
    percentage = True

    def score(self, truth: tlkit.Codes, prediction: tlkit.Codes) -> float:
        from tlkit_evaluators.metrics import mean_f1

        return mean_f1(truth, prediction)


@attrs.frozen(kw_only=True)
class RocAuc(tlkit.Evaluator):
    """Area under the ROC curve of each class against the rest, averaged.

    It is undefined when the scored rows are all of one class.
    """

    name = "roc-auc"
    needs_probabilities = True

    def score(self, truth: tlkit.Codes, prediction: tlkit.Array) -> float:
        from tlkit_evaluators.metrics import mean_auc

        return mean_auc(truth, prediction)


@attrs.frozen(kw_only=True)
class Brier(tlkit.Evaluator):
    """Mean squared error of the probabilities; lower is better.

    It is summed over classes, from 0 to 2. Where the source has two it is halved, as is usual.
    """

    name = "brier"
    higher_is_better = False
    padded = False
    needs_probabilities = True

    def score(self, truth: tlkit.Codes, prediction: tlkit.Array) -> float:
        return float(self.row_scores(truth, prediction).mean())

    def row_scores(self, truth: tlkit.Codes, prediction: tlkit.Array) -> tlkit.Array:
        from tlkit_evaluators.metrics import squared_errors

        return squared_errors(truth, prediction)


@attrs.frozen(kw_only=True)
class HScore(tlkit.Evaluator):
    """For open sets: the harmonic mean of recall on the known classes and on the unknown ones.

    A known row is right if it gets its label and is not marked as unfamiliar, and an unknown row if
    it is marked. It is undefined unless there are rows of both kinds.
    """

    name = "h-score"
    percentage = True
    open_set = True
    papers = (
        tlkit.Paper(
            authors="Silvia Bucci and Mohammad Reza Loghmani and Tatiana Tommasi",
            title="On the effectiveness of image rotation for open set domain adaptation",
            venue="ECCV",
            year=2020,
            url="arXiv:2007.12360",
        ),
    )

    def score(self, truth: tlkit.Codes, prediction: tlkit.Codes) -> float:
        from tlkit_evaluators.metrics import open_set_harmonic_mean

        return open_set_harmonic_mean(truth, prediction)
