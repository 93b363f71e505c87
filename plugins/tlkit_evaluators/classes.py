"""Scores for classes."""

from __future__ import annotations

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
