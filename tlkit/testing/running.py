"""Running checks, for the shell and for pytest."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import attrs

from tlkit.core.component import Component
from tlkit.core.errors import InputError, UnsuitableTask, describe
from tlkit.core.solver import Solver
from tlkit.registry import installed
from tlkit.testing import components, solvers
from tlkit.testing.problems import Advice, DoesNotApply, Draw, Failed, Problem, slope

Test = TypeVar("Test", bound=Callable[..., Any])

_BY_KIND: dict[str, Sequence[Callable[[Any], None]]] = {
    "dataset": [components.loads_its_tasks],
    "protocol": [components.splits_repeatably, components.leaks_no_labels],
    "evaluator": [components.prefers_the_truth],
    "estimator": [components.fits_and_saves],
    "reader": [components.has_suffixes],
    "scorer": components.FOR_SCORERS,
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
        return [Check(instance, function, lambda: problem) for function in solvers.FOR_OWN_DATA]
    if not isinstance(instance, Solver):
        return [Check(instance, function) for function in _BY_KIND[instance.kind]]
    checks, shared = [], (*solvers.FOR_ANY_RESPONSE, *solvers.AWKWARD)
    if "classes" in instance.needs.responses:
        functions = (*shared, *solvers.FOR_CLASSES, *solvers.AWKWARD_FOR_CLASSES)
        checks += [Check(instance, function) for function in functions]
    if "values" in instance.needs.responses:
        checks += [Check(instance, function, slope) for function in shared]
        checks += [Check(instance, function) for function in solvers.FOR_VALUES]
    return checks


def parametrize_with_checks(
    *given: str | Component | type[Component], problem: Problem | None = None
) -> Callable[[Test], Test]:
    """Run a pytest function once for each check, which it takes as the argument `check`."""
    import pytest

    checks = [check for component in given for check in checks_for(component, problem)]
    return pytest.mark.parametrize(
        "check", checks, ids=[f"{c.component.name}-{c.name}" for c in checks]
    )
