"""From a study's entries to its methods: estimators are wrapped, and grids swept or searched."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tlkit.core.component import Component
from tlkit.core.solver import Solver
from tlkit.fitting.tuning import search_space
from tlkit.registry import Registry
from tlkit.study.names import Numbering
from tlkit.study.plan.components import Configured, as_table
from tlkit.study.plan.job import Method


def methods_of(solver: Configured[Solver], tuner: Any, response: str) -> dict[str, Method]:
    """Swept values are separate methods, unless they are there to be searched."""
    if tuner is None:
        return {label: Method(variant) for label, variant in solver.labelled_variants().items()}
    space = {**search_space(solver.component, response, solver.given), **solver.swept}
    solver.component.grid(space)  # Refuses values that do not go together.
    return {solver.label: Method(solver.component, space, tuner if space else None)}


def with_estimators_wrapped(entries: Sequence[Any], registry: Registry) -> Iterator[Any]:
    """A scikit-learn estimator or skada pipeline goes in the solver that runs it."""
    unique = Numbering()
    for entry in entries:
        table = as_table(entry, Solver.kind)
        if not _is_estimator(estimator := table["name"]):
            yield entry
            continue
        from sklearn.base import is_regressor

        estimator = estimator() if isinstance(estimator, type) else estimator
        runners = {name: cls.running(estimator) for name, cls in registry.solvers.items()}
        if name := next((name for name, parameters in runners.items() if parameters), None):
            table |= {"name": name, **runners[name]}
        else:
            parameter = "regressor" if is_regressor(estimator) else "classifier"
            table |= {"name": registry.role("solver:unadapted")[0], parameter: estimator}
        yield {"label": unique(_label(estimator))} | table


def _is_estimator(value: Any) -> bool:
    cls = value if isinstance(value, type) else type(value)
    return hasattr(cls, "fit") and hasattr(cls, "get_params") and not issubclass(cls, Component)


def _label(estimator: Any) -> str:
    """As `random-forest-classifier`, or for a pipeline `standard-scaler+svc`."""
    if steps := getattr(estimator, "steps", None):
        return "+".join(_label(step) for _, step in steps if _is_estimator(step))
    if type(estimator).__module__ == "skada.base":  # A selector around the step itself.
        estimator = getattr(estimator, "base_estimator", estimator)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", type(estimator).__name__)
    return words.lower()
