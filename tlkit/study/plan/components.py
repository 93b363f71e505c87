"""The components of a study, each with its label and settings, and the methods that they make."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import attrs
import numpy as np

from tlkit.core.component import Component, by_owner
from tlkit.core.errors import InputError
from tlkit.core.parameters import parameters_of, spell
from tlkit.core.solver import Solver
from tlkit.fitting.fit import search_space
from tlkit.registry import Registry
from tlkit.study.names import Numbering
from tlkit.study.plan.study import FROM_PYTHON, Study
from tlkit.study.trial import Method
from tlkit.tables.options import FileOptions

C = TypeVar("C", bound=Component)


@attrs.frozen
class Configured(Generic[C]):
    """`given` holds the values that the user set: several for a parameter that is swept."""

    label: str
    component: C
    given: Mapping[str, tuple[Any, ...]]

    @property
    def swept(self) -> dict[str, tuple[Any, ...]]:
        return {name: values for name, values in self.given.items() if len(values) > 1}

    def variants(self) -> dict[str, C]:
        """Each combination of the swept values, under a name such as `shots=2,withheld=1`."""
        return {
            ",".join(f"{name}={spell(getattr(variant, name))}" for name in self.swept): variant
            for variant in self.component.grid(self.swept)
        }

    def labelled_variants(self) -> dict[str, C]:
        return {f"{self.label}[{k}]" if k else self.label: v for k, v in self.variants().items()}


class Resolver:
    """Resolves a study's entries one by one, and then knows whether a setting went unused."""

    def __init__(self, study: Study, registry: Registry) -> None:
        self._study, self.registry = study, registry
        entries = (*study.methods, *study.dataset, *study.evaluators, study.protocol, study.tune)
        owners = [*registry.components, FileOptions.name, *map(_label, (*entries, study.scorer))]
        owners += [key.rpartition(".")[0] for key in study.overridden]
        self._settings = by_owner(study.settings, list(filter(None, owners)))
        self.resolved: dict[str, Configured[Any]] = {}

    def add(self, entry: Any, kind: str, **overrides: Any) -> Configured[Any]:
        """An entry is a name, class or instance, or a table of `name`, `label` and parameters."""
        inline = as_table(entry, kind)
        named = inline.pop("name")
        is_options = isinstance(named, FileOptions)
        component = named if is_options else self.registry.resolve(named, kind)
        label = str(inline.pop("label", component.name))
        if label in self.resolved:
            raise InputError(f"{label} is given twice. In a study file, give each its own label.")
        settings = inline | self._settings.get(label, {}) | overrides
        recorded = self._study.defaults.get(label, {})
        recorded = {
            k: v for k, v in recorded.items() if k in component.settings().keys() - settings.keys()
        }
        for values in settings, recorded:
            for name in [k for k, v in values.items() if isinstance(v, str) and v == FROM_PYTHON]:
                values[name] = inline.get(name, getattr(component, name, None))
                if not hasattr(values[name], "get_params"):
                    raise InputError(f"{label}.{name} was given in Python. Give it again there.")
        can_sweep = kind in ("solver", "dataset", "protocol")
        given = {
            name: _values(component, name, value, can_sweep) for name, value in settings.items()
        }
        first = {name: values[0] for name, values in given.items()}
        self.resolved[label] = Configured(label, component.configured({**recorded, **first}), given)
        return self.resolved[label]

    def add_missing_solvers(self, names: Sequence[str | None]) -> list[Configured[Any]]:
        """Those that are installed, and not in the study yet."""
        missing = [n for n in names if n in self.registry.solvers and n not in self.resolved]
        return [self.add(name, "solver") for name in missing]

    def file_options(self) -> FileOptions:
        """How the user's own files and frames are read."""
        configured = self.resolved.get(FileOptions.name) or self.add(
            FileOptions(), FileOptions.kind
        )
        options: FileOptions = configured.component
        return options.read_by(self.registry.readers.values())

    def refuse_unused_settings(self) -> None:
        for key in self._study.settings.keys() - self._study.overridden:
            if (owner := key.rpartition(".")[0]) not in self.resolved:
                raise InputError(
                    "--label and the other file options need files or frames as data."
                    if owner == FileOptions.name
                    else f"A parameter of {owner} is set, but this comparison does not use it."
                )


def as_table(entry: Any, kind: str) -> dict[str, Any]:
    """An entry as its `name`, and perhaps a `label` and parameters."""
    table = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
    if "name" not in table:
        raise InputError(f'The {kind} {entry!r} needs a name, as in {{name = "my-method"}}.')
    return table


def _label(entry: Any) -> str:
    if isinstance(entry, Mapping):
        return str(entry.get("label") or _label(entry.get("name")))
    return str(getattr(entry, "name", ""))


def _values(component: Component, name: str, value: Any, can_sweep: bool) -> tuple[Any, ...]:
    """One value if the component takes it whole, and else the items of a list or of `1,2,4`."""
    parameter = parameters_of(type(component)).get(name)
    if parameter is None:
        return (value,)  # Configuring refuses the name.
    items = [item.strip() for item in value.split(",")] if isinstance(value, str) else value
    is_list = can_sweep and isinstance(items, list | tuple | range | np.ndarray) and len(items)
    try:
        if is_list and not _takes(component, name, value):
            return tuple(dict.fromkeys(map(parameter.convert, items)))
        return (parameter.convert(value),)
    except InputError as error:
        raise InputError(f"{component.name}: {error}") from None


def _takes(component: Component, name: str, value: Any) -> bool:
    """A tuple is one value even where it does not go with the other parameters' defaults."""
    with contextlib.suppress(InputError):
        whole = parameters_of(type(component))[name].convert(value)
        is_tuple = isinstance(whole, tuple) and whole is not value
        return is_tuple or component.configured({name: whole}) is not None
    return False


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
        yield {"label": unique(_estimator_label(estimator))} | table


def _is_estimator(value: Any) -> bool:
    cls = value if isinstance(value, type) else type(value)
    return hasattr(cls, "fit") and hasattr(cls, "get_params") and not issubclass(cls, Component)


def _estimator_label(estimator: Any) -> str:
    """As `random-forest-classifier`, or for a pipeline `standard-scaler+svc`."""
    if steps := getattr(estimator, "steps", None):
        return "+".join(_estimator_label(step) for _, step in steps if _is_estimator(step))
    if type(estimator).__module__ == "skada.base":  # A selector around the step itself.
        estimator = getattr(estimator, "base_estimator", estimator)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", type(estimator).__name__)
    return words.lower()
