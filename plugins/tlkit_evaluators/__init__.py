"""Scores for predictions against the hidden labels."""

import tlkit
from tlkit_evaluators.classes import (
    Accuracy,
    BalancedAccuracy,
    Brier,
    HScore,
    MacroF1,
    RocAuc,
    Sensitivity,
    Specificity,
)
from tlkit_evaluators.values import R2, Bias, Mae, Rmse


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
