"""What a comparison runs and scores where the user does not say."""

from collections.abc import Sequence

from tlkit.core.solver import Solver
from tlkit.registry import Registry

ALL = "all"  # As the methods, every solver; and as what to compare against, every method.


def usual_methods(
    registry: Registry, response: str, protocol: str | None, has_labels: bool
) -> Sequence[str]:
    if protocol in registry.claimants("protocol:pairs"):
        return registry.role("solver:pairs")
    shotless = registry.claimants("protocol:unlabelled") + registry.claimants("protocol:held-out")
    if not has_labels or (response == "values" and protocol in shotless):
        return registry.role(f"solver:{response}")
    return registry.role(f"solver:{response}-with-shots")


def usual_baselines(registry: Registry, has_shots: bool) -> Sequence[str]:
    with_shots = registry.claimants("solver:shots-only")[:1] if has_shots else []
    return registry.claimants("solver:unadapted")[:1] + with_shots


def usual_protocol(
    registry: Registry, solvers: Sequence[Solver], tuner: object, shares_samples: bool
) -> str:
    """The plainest that gives each method what it needs.

    If the source has measured the target's samples too, only some of them can be scored.
    """
    if shares_samples and any(solver.needs.pairs == "required" for solver in solvers):
        return registry.role("protocol:pairs")[0]
    if any(s.needs.shots == "required" for s in solvers) or getattr(tuner, "needs_shots", False):
        return registry.role("protocol:shots")[0]
    return registry.role("protocol:held-out" if shares_samples else "protocol:unlabelled")[0]


def usual_evaluators(registry: Registry, response: str, protocol: str) -> Sequence[str]:
    is_open = protocol in registry.claimants("protocol:open-set")
    return registry.role("evaluator:open-set" if is_open else f"evaluator:{response}")
