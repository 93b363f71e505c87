"""The ablation of docs/rtl.md."""

import functools
from typing import Any
from unittest import mock

import numpy as np
from common import SUITES, TINY, gaussian_classes, main, print_table, splits

import tlkit
from tlkit.numerics import one_hot
from tlkit_rtl import training
from tlkit_rtl.admm import Admm


class StrictLabels(Admm):
    """One-hot targets in place of relaxed ones."""

    def targets_near(self, scores: tlkit.Array) -> tlkit.Array:
        targets = scores.copy()
        targets[:, self.admitted] = one_hot(self.labels[self.admitted], len(scores)).T
        return targets


class NoPseudoLabels(Admm):
    def relabel(self, labels: tlkit.Codes, admitted: tlkit.Codes, mu: float) -> None:
        """No target row is ever admitted."""


class Ridge(Admm):
    """The control: all of ADMM is replaced by a ridge regression on the admitted rows."""

    def __init__(self, *arguments: Any, penalty: float, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.penalty, self.P = penalty, np.eye(len(self.A))
        self.relabel(self.labels, self.admitted, 0)

    def relabel(self, labels: tlkit.Codes, admitted: tlkit.Codes, mu: float) -> None:
        X, Y = self.X[:, admitted], one_hot(labels[admitted], len(self.A))
        self.W = np.linalg.solve(X @ X.T + self.penalty * np.eye(len(X)), X @ Y)
        self.A, self.labels = self.W.T, labels

    def iterate(self, mu: float) -> dict[str, float]:
        return {"none": 0}

    def objective(self) -> float:
        return 0


VARIANTS: dict[str, tuple[Any, dict[str, Any]]] = {  # What runs the steps, and parameters.
    "`rtl`": (Admm, {}),
    "Ridge control, penalty 1": (functools.partial(Ridge, penalty=1), {}),
    "Ridge control, penalty 10": (functools.partial(Ridge, penalty=10), {}),
    "No low-rank reconstruction": (Admm, {"error_weight": 1e-9}),
    "A heavy one": (Admm, {"low_rank": 30, "error_weight": 1}),
    "No row sparsity": (Admm, {"sparsity": 0}),
    "No relaxed labels": (StrictLabels, {}),
    "No pseudo-labels": (NoPseudoLabels, {}),
    "`loss=l21`": (Admm, {"loss": "l21"}),
}


def tasks_of(suite: str) -> list[Any]:
    """Each one's source and target, as (X, y)."""
    if TINY:
        return [gaussian_classes(8, 4, 80, 80)]
    found = splits(methods="rtl", dataset=suite)
    return [[(rows.X, rows.y) for rows in (split.task.source, split.scored)] for split in found]


def ablation() -> None:
    """Without the hedge, which would hide a part of each difference."""

    def accuracy(tasks: list[Any], steps: Any, parameters: dict[str, Any]) -> float:
        fit = functools.partial(tlkit.fit, "rtl", hedge=False, **parameters)
        with mock.patch.dict(training.SOLVERS, squared=steps):
            right = [np.mean(fit(source, X).predict(X) == y) for source, (X, y) in tasks]
        return 100 * float(np.mean(right))

    suites = SUITES[:1] if TINY else SUITES
    columns = [
        [accuracy(t, *variant) for variant in VARIANTS.values()] for t in map(tasks_of, suites)
    ]
    rows = zip(VARIANTS, *columns, np.mean(columns, axis=0), strict=True)
    print_table(["", *suites, "Mean"], rows)


if __name__ == "__main__":
    main(ablation, tiny=[ablation])
