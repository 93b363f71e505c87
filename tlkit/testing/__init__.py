"""The conformance kit, behind `tlkit check` and for pytest:

@tlkit.testing.parametrize_with_checks(MySolver)
def test_conformance(check):
    check()
"""

import warnings
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import attrs

from tlkit.core.component import Component
from tlkit.core.errors import InputError, UnsuitableTask, describe
from tlkit.core.solver import Solver
from tlkit.registry import installed
from tlkit.testing.checks import BY_KIND, FOR_ANY_RESPONSE, FOR_CLASSES, FOR_OWN_DATA, FOR_VALUES
from tlkit.testing.problems import Advice, Draw, Failed, Problem, blobs, slope

__all__ = ["Check", "Finding", "Problem", "blobs", "checks_for", "parametrize_with_checks", "slope"]

Test = TypeVar("Test", bound=Callable[..., Any])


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
    draw: Draw | None = None  # Of the problems, if not the function's default.

    @property
    def name(self) -> str:
        return self.function.__name__ + "_on_values" * (self.draw is slope)

    @property
    def title(self) -> str:
        return (self.function.__doc__ or self.name) + " (values)" * (self.draw is slope)

    def run(self) -> Finding:
        try:
            self.function(self.component, *filter(None, [self.draw]))
        except Advice as advice:
            return Finding("advice", str(advice))
        except UnsuitableTask as reason:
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


def checks_for(
    component: str | Component | type[Component], problem: Problem | None = None
) -> list[Check]:
    """Every check for a solver or any other kind of component: a name, class or instance.

    A solver that needs special rows is checked on your own `problem`, from `Problem.of`.
    """
    instance = installed().resolve(component)
    if problem is not None:
        if not isinstance(instance, Solver):
            raise InputError(f"Only a solver takes data of your own, not a {instance.kind}.")
        return [Check(instance, function, lambda: problem) for function in FOR_OWN_DATA]
    if not isinstance(instance, Solver):
        return [Check(instance, function) for function in BY_KIND[instance.kind]]
    checks = []
    if "classes" in instance.needs.responses:
        checks += [Check(instance, function) for function in (*FOR_ANY_RESPONSE, *FOR_CLASSES)]
    if "values" in instance.needs.responses:
        checks += [Check(instance, function, slope) for function in FOR_ANY_RESPONSE]
        checks += [Check(instance, function) for function in FOR_VALUES]
    return checks


def parametrize_with_checks(
    *given: str | Component | type[Component], problem: Problem | None = None
) -> Callable[[Test], Test]:
    """Run a pytest function once for each check, which it takes as the argument `check`."""
    import pytest

    checks = [check for component in given for check in checks_for(component, problem)]
    return pytest.mark.parametrize("check", checks, ids=lambda c: f"{c.component.name}-{c.name}")
