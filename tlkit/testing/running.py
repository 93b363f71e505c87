"""Running checks, for the shell and for pytest."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import attrs

from tlkit.core.component import Component
from tlkit.core.errors import UnsuitableTask, describe
from tlkit.core.solver import Solver
from tlkit.registry import installed
from tlkit.testing import components, solvers
from tlkit.testing.problems import Advice, DoesNotApply, Failed, slope

Test = TypeVar("Test", bound=Callable[..., Any])

_BY_KIND: dict[str, Sequence[Callable[[Any], None]]] = {
    "dataset": [components.loads_its_tasks],
    "protocol": [components.splits_repeatably, components.leaks_no_labels],
    "evaluator": [components.prefers_the_truth],
    "estimator": [components.fits_and_saves],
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
    checks, shared = [], (*solvers.FOR_ANY_RESPONSE, *solvers.AWKWARD)
    if "classes" in instance.needs.responses:
        functions = (*shared, *solvers.FOR_CLASSES, *solvers.AWKWARD_FOR_CLASSES)
        checks += [Check(instance, function) for function in functions]
    if "values" in instance.needs.responses:
        checks += [Check(instance, function, on_values=True) for function in shared]
        checks += [Check(instance, function) for function in solvers.FOR_VALUES]
    return checks


def parametrize_with_checks(
    *given: str | Component | type[Component],
) -> Callable[[Test], Test]:
    """Run a pytest function once for each check, which it takes as the argument `check`."""
    import pytest

    checks = [check for component in given for check in checks_for(component)]
    return pytest.mark.parametrize(
        "check", checks, ids=[f"{c.component.name}-{c.name}" for c in checks]
    )
