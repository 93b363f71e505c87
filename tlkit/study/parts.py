"""The named parts of a study, each with its label, its settings and the values that it sweeps."""

from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar

import attrs
import numpy as np

from tlkit.core.component import Component, by_owner
from tlkit.core.errors import InputError
from tlkit.core.parameters import parameters_of, spell
from tlkit.registry import Registry
from tlkit.study.study import Study
from tlkit.tables.options import FileOptions

C = TypeVar("C", bound=Component)


@attrs.frozen
class Part(Generic[C]):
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
        return {self.label + f"[{key}]" * bool(key): v for key, v in self.variants().items()}


class Parts:
    """Resolves a study's entries one by one, and then knows whether a setting went unused."""

    def __init__(self, study: Study, registry: Registry) -> None:
        self._study, self._registry = study, registry
        entries = (*study.methods, *study.dataset, *study.evaluators, study.protocol, study.tune)
        owners = [*registry.components, FileOptions.name, *map(_label, (*entries, study.scorer))]
        owners += [key.rpartition(".")[0] for key in study.overridden]
        self._settings = by_owner(study.settings, list(filter(None, owners)))
        self.resolved: dict[str, Part[Any]] = {}

    def add(self, entry: Any, kind: str, **overrides: Any) -> Part[Any]:
        """An entry is a name, class or instance, or a table of `name`, `label` and parameters."""
        inline = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
        if "name" not in inline:
            raise InputError(f'The {kind} {entry!r} needs a name, as in {{name = "rtl"}}.')
        named = inline.pop("name")
        is_options = isinstance(named, FileOptions)
        component = named if is_options else self._registry.resolve(named, kind)
        label = str(inline.pop("label", component.name))
        if label in self.resolved:
            raise InputError(f"{label} is given twice. In a study file, give each its own label.")
        settings = inline | self._settings.get(label, {}) | overrides
        can_sweep = kind in ("solver", "dataset", "protocol")
        given = {
            name: _values(component, name, value, can_sweep) for name, value in settings.items()
        }
        first = {name: values[0] for name, values in given.items()}
        recorded = self._study.defaults.get(label, {})
        self.resolved[label] = Part(label, component.configured({**recorded, **first}), given)
        return self.resolved[label]

    def refuse_unused_settings(self) -> None:
        for key in self._study.settings.keys() - self._study.overridden:
            if (owner := key.rpartition(".")[0]) not in self.resolved:
                raise InputError(
                    "--label and the other file options need --source and --target files."
                    if owner == FileOptions.name
                    else f"A parameter of {owner} is set, but this comparison does not use it."
                )


def _label(entry: Any) -> str:
    if isinstance(entry, Mapping):
        return str(entry.get("label") or _label(entry.get("name")))
    return str(getattr(entry, "name", ""))


def _values(component: Component, name: str, value: Any, can_sweep: bool) -> tuple[Any, ...]:
    """One value if the parameter takes it whole, and else the items of a list or of `1,2,4`."""
    parameter = parameters_of(type(component)).get(name)
    if parameter is None:
        return (value,)  # Configuring refuses the name.
    try:
        return (parameter.convert(value),)
    except InputError as refusal:
        items: Iterable[Any] = value.split(",") if isinstance(value, str) else value
        try:
            if not (
                can_sweep and isinstance(items, list | tuple | range | np.ndarray) and len(items)
            ):
                raise refusal
            stripped = (item.strip() if isinstance(item, str) else item for item in items)
            return tuple(dict.fromkeys(map(parameter.convert, stripped)))
        except InputError as error:
            raise InputError(f"{component.name}: {error}") from None
