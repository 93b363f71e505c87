"""What a comparison runs and scores where the user does not say."""

from collections.abc import Sequence

from tlkit.core.solver import Solver
from tlkit.registry import Registry

ALL = "all"  # As the methods, every solver; and as what to compare against, every method.
_BASELINES = "source-only", "target-only", "pooled"
_METHODS = {
    "classes": ("rtl", "em-slgmm", "em-lgmm", "em-lvq", "em-local-lvq", *_BASELINES),
    "values": ("auto", "gp-correction", "slope-bias", *_BASELINES),
}
_METHODS_WITHOUT_LABELS = {
    "classes": ("auto", "rtl", "meda", "jda", "coral", "source-only"),
    "values": ("auto", "di-pls", "coral", "source-only"),
}
_METHODS_FOR_PAIRS = "auto", "ds", "pds", "sst", "epo", "source-only"
EVALUATORS = {
    "classes": ("accuracy", "balanced-accuracy", "macro-f1", "roc-auc", "brier"),
    "values": ("rmse", "mae", "r2", "bias"),
}


def usual_methods(
    response: str, protocol: str | None, has_labels: bool, registry: Registry
) -> Sequence[str]:
    """Those that are installed. For values, they also suit the protocol if one is named."""
    usual = _METHODS[response]
    if protocol == "paired":
        usual = _METHODS_FOR_PAIRS
    elif not has_labels or (response == "values" and protocol in ("transductive", "inductive")):
        usual = _METHODS_WITHOUT_LABELS[response]
    able = solvers_of(response, registry)
    return [name for name in usual if name in able] or usual


def solvers_of(response: str, registry: Registry) -> list[str]:
    return [
        name for name, solver in registry.solvers.items() if response in solver().needs.responses
    ]


def usual_protocol(solvers: Sequence[Solver], tuner: object, has_twins: bool) -> str:
    """The plainest that gives each method what it needs. Twins rule out scoring every row."""
    if has_twins and any(solver.needs.pairs == "required" for solver in solvers):
        return "paired"
    if any(s.needs.shots == "required" for s in solvers) or getattr(tuner, "needs_shots", False):
        return "few-shot"
    return "inductive" if has_twins else "transductive"


def usual_evaluators(response: str, protocol: str) -> Sequence[str]:
    return ("h-score", "accuracy") if protocol == "open-set" else EVALUATORS[response]
