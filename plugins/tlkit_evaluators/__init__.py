"""Scores for predictions against the hidden labels.

scikit-learn's validate their input on every call, which would be most of a bootstrap's time. With
several outputs, a score for values is the mean of the outputs' own.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

import tlkit

if TYPE_CHECKING:
    from tlkit import Array, Codes


def _class_counts(truth: Codes, predicted: Codes) -> list[Codes]:
    """For each class: rows rightly given it, rows that have it, and rows given it."""
    import numpy as np

    size = int(max(truth.max(), predicted.max())) + 1
    return [np.bincount(y, minlength=size) for y in (truth[truth == predicted], truth, predicted)]


class Accuracy(tlkit.Evaluator):
    """The share of rows that get the right label."""

    name = "accuracy"
    percentage = True

    def score(self, truth: Codes, prediction: Codes) -> float:
        return float(self.row_scores(truth, prediction).mean())

    def row_scores(self, truth: Codes, prediction: Codes) -> Any:
        return (truth == prediction).astype(float)


class BalancedAccuracy(tlkit.Evaluator):
    """Recall, averaged over the classes among the scored rows."""

    name = "balanced-accuracy"
    percentage = True

    def score(self, truth: Codes, prediction: Codes) -> float:
        hits, actual, _ = _class_counts(truth, prediction)
        return float((hits[actual > 0] / actual[actual > 0]).mean())


@attrs.frozen(kw_only=True)
class _AboutOneClass(tlkit.Evaluator):
    percentage = True
    on_positives: ClassVar[bool]  # Or on the other rows.

    positive: str | int | None = tlkit.param(
        None, "Its label. By default the rarer of the source's two, or of equals the later."
    )
    _code: int | None = attrs.field(default=1, metadata={"parameter": False})

    def for_task(self, task: tlkit.Task) -> tlkit.Evaluator:
        import numpy as np

        if self.positive is None:
            sizes = np.bincount(task.source.y, task.source.weights)
            return attrs.evolve(self, code=int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None)
        assert isinstance(task.response, tlkit.Classes)
        if str(self.positive) not in (labels := list(map(str, task.response.labels.tolist()))):
            raise tlkit.InputError(
                f"positive is {self.positive!r}, but the source's labels are {labels[:20]}."
            )
        return attrs.evolve(self, code=labels.index(str(self.positive)))

    def score(self, truth: Codes, prediction: Codes) -> float:
        if self._code is None or not (rows := (truth == self._code) == self.on_positives).any():
            return math.nan
        return float(((prediction[rows] == self._code) == self.on_positives).mean())


class Sensitivity(_AboutOneClass):
    """The share of the positive class's rows that are found. By default it is the rarer class.

    With more than two classes it is undefined, unless `positive` names one.
    """

    name = "sensitivity"
    on_positives = True


class Specificity(_AboutOneClass):
    """The share of the other rows that are not taken for the positive class, by default the rarer.

    With more than two classes it is undefined, unless `positive` names one.
    """

    name = "specificity"
    on_positives = False


class MacroF1(tlkit.Evaluator):
    """F1, averaged over the classes that occur or are predicted."""

    name = "macro-f1"
    percentage = True

    def score(self, truth: Codes, prediction: Codes) -> float:
        hits, actual, claimed = _class_counts(truth, prediction)
        occurs = actual + claimed > 0
        return float((2 * hits[occurs] / (actual + claimed)[occurs]).mean())


class RocAuc(tlkit.Evaluator):
    """Area under the ROC curve of each class against the rest, averaged.

    It is undefined when the scored rows are all of one class.
    """

    name = "roc-auc"
    needs_probabilities = True

    def score(self, truth: Codes, prediction: Array) -> float:
        """The chance that a class's row outranks another row, with ties counting half."""
        import numpy as np

        if len(classes := np.unique(truth)) < 2:
            return math.nan
        areas = []
        for code in classes:
            own, others = prediction[truth == code, code], np.sort(prediction[truth != code, code])
            outranked = others.searchsorted(own, "left") + others.searchsorted(own, "right")
            areas.append(outranked.mean() / (2 * len(others)))
        return float(np.mean(areas))


class Brier(tlkit.Evaluator):
    """Mean squared error of the probabilities; lower is better.

    It is summed over classes, from 0 to 2. Where the source has two it is halved, as is usual.
    """

    name = "brier"
    higher_is_better = False
    padded = False
    needs_probabilities = True

    def score(self, truth: Codes, prediction: Array) -> float:
        return float(self.row_scores(truth, prediction).mean())

    def row_scores(self, truth: Codes, prediction: Array) -> Any:
        n_classes = prediction.shape[1]
        errors = prediction - (truth[:, None] == range(n_classes))
        return ((errors**2).sum(axis=1) + (truth >= n_classes)) / (2 if n_classes == 2 else 1)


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

    def score(self, truth: Codes, prediction: Codes) -> float:
        import numpy as np

        unknown, marked = np.ma.getmaskarray(truth), np.ma.getmaskarray(prediction)
        if unknown.all() or not unknown.any():
            return math.nan
        codes, caught = np.ma.getdata(truth), marked[unknown].mean()
        answers = np.where(marked, codes.max() + 1, np.ma.getdata(prediction))
        known = BalancedAccuracy().score(codes[~unknown], answers[~unknown])
        return float(2 * known * caught / (known + caught)) if known + caught else 0.0


class _Error(tlkit.Evaluator):
    responses = frozenset({"values"})
    higher_is_better = False
    has_units = True


class Rmse(_Error):
    """Root mean squared error; lower is better."""

    name = "rmse"

    def score(self, truth: Array, prediction: Array) -> float:
        return float((((prediction - truth) ** 2).mean(axis=0) ** 0.5).mean())


class Mae(_Error):
    """Mean absolute error; lower is better."""

    name = "mae"

    def score(self, truth: Array, prediction: Array) -> float:
        return float(self.row_scores(truth, prediction).mean())

    def row_scores(self, truth: Array, prediction: Array) -> Any:
        return abs(prediction - truth).mean(axis=1)


class Bias(_Error):
    """The size of the mean error, in either direction; lower is better."""

    name = "bias"

    def score(self, truth: Array, prediction: Array) -> float:
        return float(abs((prediction - truth).mean(axis=0)).mean())


class R2(tlkit.Evaluator):
    """The share of the variance that is explained: 1 at best, and 0 for the scored rows' mean.

    It is undefined where the scored values are all equal.
    """

    name = "r2"
    responses = frozenset({"values"})

    def score(self, truth: Array, prediction: Array) -> float:
        if (truth == truth[0]).all(axis=0).any():
            return math.nan
        return float(1 - (((prediction - truth) ** 2).mean(axis=0) / truth.var(axis=0)).mean())


@tlkit.hookimpl
def tlkit_evaluators() -> list[type[tlkit.Evaluator]]:
    of_classes = Accuracy, BalancedAccuracy, Sensitivity, Specificity, MacroF1, RocAuc, Brier
    return [*of_classes, HScore, Rmse, Mae, R2, Bias]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {
        "evaluator:classes": [Accuracy, BalancedAccuracy, MacroF1, RocAuc, Brier],
        "evaluator:values": [Rmse, Mae, R2, Bias],
        "evaluator:open-set": [HScore, Accuracy],
    }
