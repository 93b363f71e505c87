"""Running checks, for the shell and for pytest."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import attrs

from tlkit.core.component import Component
from tlkit.core.errors import UnsuitableTask, describe
from tlkit.core.solver import Solver
from tlkit.registry import installed
from tlkit.testing import awkward, contracts, other_kinds, scorers
from tlkit.testing.problems import slope
from tlkit.testing.verdicts import Advice, DoesNotApply, Failed

Test = TypeVar("Test", bound=Callable[..., Any])

_BY_KIND: dict[str, Sequence[Callable[[Any], None]]] = {
    "dataset": [other_kinds.loads_its_tasks],
    "protocol": [other_kinds.splits_repeatably, other_kinds.leaks_no_labels],
    "evaluator": [other_kinds.prefers_the_truth],
    "estimator": [other_kinds.fits_and_saves],
    "scorer": scorers.CHECKS,
}


@attrs.frozen
class Finding:
    status: Literal["passed", "failed", "advice", "skipped"]
    message: str = ""
    cause: BaseException | None = None


@attrs.frozen
class Check:
    """One check of one component. Calling it raises on a failure, and warns of advice."""

    component: Component
    function: Callable[..., None]
    on_values: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__ + "_on_values" * self.on_values

    @property
    def title(self) -> str:
        return (self.function.__doc__ or self.name) + " (values)" * self.on_values

    def run(self) -> Finding:
        try:
            self.function(self.component, *[slope] * self.on_values)
        except Advice as advice:
            return Finding("advice", str(advice))
        except (DoesNotApply, UnsuitableTask) as reason:
            return Finding("skipped", str(reason))
        except Exception as error:
            message = str(error) if isinstance(error, Failed) else f"It raised {describe(error)}"
            return Finding("failed", message, error)
        return Finding("passed")

    def __call__(self) -> None:
        finding = self.run()
        if finding.status == "failed":
            raise AssertionError(f"{self.title}: {finding.message}") from finding.cause
        if finding.status == "advice":
            warnings.warn(Advice(f"{self.title}: {finding.message}"), stacklevel=2)


def checks_for(component: str | Component | type[Component]) -> list[Check]:
    """Every check for a solver or any other kind of component: a name, class or instance."""
    instance = installed().resolve(component)
    if not isinstance(instance, Solver):
        return [Check(instance, function) for function in _BY_KIND[instance.kind]]
    checks, shared = [], (*contracts.FOR_ANY_RESPONSE, *awkward.FOR_ANY_RESPONSE)
    if "classes" in instance.needs.responses:
        functions = (*shared, *contracts.FOR_CLASSES, *awkward.FOR_CLASSES)
        checks += [Check(instance, function) for function in functions]
    if "values" in instance.needs.responses:
        checks += [Check(instance, function, on_values=True) for function in shared]
        checks += [Check(instance, function) for function in contracts.FOR_VALUES]
    return checks


def parametrize_with_checks(
    *components: str | Component | type[Component],
) -> Callable[[Test], Test]:
    """Run a pytest function once for each check, which it takes as the argument `check`."""
    import pytest

    checks = [check for component in components for check in checks_for(component)]
    return pytest.mark.parametrize(
        "check", checks, ids=[f"{c.component.name}-{c.name}" for c in checks]
    )
