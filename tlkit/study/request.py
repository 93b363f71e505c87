"""What a comparison is asked to do, by keywords or a study file, and the components it names."""

import contextlib
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.component import Component, ResponseKind, by_owner, parameters_of, spell
from tlkit.core.errors import InputError, unknown
from tlkit.core.solver import Solver
from tlkit.registry import Registry
from tlkit.study.records import unique
from tlkit.tables.locations import is_path
from tlkit.tables.options import FileOptions, file_options

NAME_IN_FOLDER = "study.toml"
FILE_SHORTCUTS = "label", "group", "domain", "ignore", "pair_by"
FROM_PYTHON = "(given in Python)"  # Running a recorded study alone is then refused, naming this.
_KINDS: dict[tuple[str, tuple[type, ...]], str] = {
    ("text in quotes or a table", (str, dict)): "methods dataset source",
    ("text in quotes", (str,)): "target response against tasks preprocessing protocol evaluators "
    f"tune scorer plugins engine scheduler out {' '.join(FILE_SHORTCUTS)}",
    ("a whole number", (int,)): "repeats seed jobs",
    ("a number", (int, float)): "timeout",
    ("true or false", (bool,)): "baselines published",
    ("a table", (dict,)): "set defaults hashes",
}
_KEYS = {key: kind for kind, keys in _KINDS.items() for key in keys.split()}
_LISTS = "methods", "dataset", "tasks", "preprocessing", "ignore", "evaluators", "plugins", "seed"
_PLURALS = {"datasets": "dataset", "seeds": "seed", "sources": "source", "labels": "label"}


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)


@attrs.frozen(kw_only=True, eq=False)
class Study:
    """The arguments of `tlkit.compare`, which documents them.

    A results folder's study also records the `defaults` and data `hashes` of its run. Settings in
    `overridden` are from a file whose parts were replaced, so they need not be used.
    """

    methods: Sequence[Any] = attrs.field(default=(), converter=_several)
    baselines: bool = True
    published: bool = True
    against: str | None = None
    dataset: Sequence[Any] = attrs.field(default=(), converter=_several)
    source: Any = None
    target: Any = None
    response: ResponseKind | None = None
    tasks: Sequence[Any] = attrs.field(default=(), converter=_several)
    preprocessing: Sequence[Any] = attrs.field(default=(), converter=_several)
    protocol: Any = None
    evaluators: Sequence[Any] = attrs.field(default=(), converter=_several)
    tune: Any = None
    scorer: Any = None
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    repeats: int | None = None
    seed: Sequence[int] = attrs.field(default=0, converter=_several)
    plugins: Sequence[Path] = attrs.field(default=(), converter=_several)
    jobs: int | None = None
    timeout: float | None = None
    engine: str | None = None
    scheduler: str | None = None
    out: str | os.PathLike[str] | None = None
    defaults: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)
    hashes: Mapping[str, str] = attrs.field(factory=dict)
    overridden: frozenset[str] = frozenset()

    @classmethod
    def of(cls, config: str | os.PathLike[str] | None, **given: Any) -> "Study":
        """The file's study, with each argument that is not None taking the place of the file's."""
        values = {} if config is None else _read(Path(config))
        given = {key: value for key, value in given.items() if value is not None}
        inherited = _settings(values)
        if given.keys() & {"methods", "baselines", "dataset", "source", "protocol", "tune"}:
            values["overridden"] = frozenset(inherited.keys() - _settings(given).keys())
        # A dataset and a pair of files are two answers to one question.
        if "dataset" in given or ("source" in given and "source" not in values):
            values = _without(values, "dataset", "source", "target", "tasks", "response")
        if given.get("engine") == "local":
            values = _without(values, "scheduler")
        if any(key.endswith(".repeats") for key in _settings(given)):
            values = _without(values, "repeats")
        if "methods" in given:  # A label from the file stands for its entry.
            values = _without(values, "against")
            entries = {m.get("label"): m for m in values.get("methods", ()) if isinstance(m, dict)}
            methods = _several(given["methods"])
            given["methods"] = [entries.get(m, m) if isinstance(m, str) else m for m in methods]
        merged: dict[str, Any] = values | given | {"settings": inherited | _settings(given)}
        return cls(**_without(merged, *FILE_SHORTCUTS))

    @property
    def files(self) -> list[Path]:
        """The data files that `source` and `target` name."""
        source = self.source
        sources = source.values() if isinstance(source, Mapping) else _several(source)
        return [Path(data) for data in (*sources, self.target) if is_path(data)]


def _read(path: Path) -> dict[str, Any]:
    """A study file's values, or a results folder's. Paths in it are relative to it."""
    path = path / NAME_IN_FOLDER if path.is_dir() else path
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None
    if not document:
        raise InputError(f"{path} is empty.")
    values: dict[str, Any] = {}
    for spelled, value in document.items():
        key = _PLURALS.get(spelled, spelled)
        if key not in _KEYS:
            raise InputError(f"{path}: {unknown('key', key, _KEYS)}")
        if key in values:
            raise InputError(f"{path}: give {key} or {key}s, not both.")
        kind, allowed = _KEYS[key]
        is_list = key in (*_LISTS, "source", "label") and isinstance(value, list)
        items = value if is_list else [value]
        if any(type(item) not in allowed for item in items):
            raise InputError(f"{path}: {spelled} takes {kind}, not {value!r}.")
        if key in ("source", "target", "out", "plugins", "dataset"):
            items = [_beside(item, key, path) for item in items]
        name = "settings" if key == "set" else key
        values[name] = items if is_list or key in _LISTS else items[0]
    if not all(isinstance(table, dict) for table in values.get("defaults", {}).values()):
        raise InputError(f"{path}: defaults takes a table for each name.")
    return values


def _beside(item: Any, key: str, study: Path) -> Any:
    """A source may be a table of files by name. A dataset is a folder if it has a slash."""
    if key == "dataset":
        if isinstance(item, dict):
            return {k: _beside(v, key, study) if k == "name" else v for k, v in item.items()}
        is_folder = isinstance(item, str) and ("/" in item or os.sep in item)
        return study.parent / item if is_folder else item
    if isinstance(item, dict):
        return {name: _beside(file, key, study) for name, file in item.items()}
    if not isinstance(item, str):
        raise InputError(f"{study}: {key} takes paths in quotes, not {item!r}.")
    return study.parent / item


def _without(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}


def _settings(values: dict[str, Any]) -> dict[str, Any]:
    """Both {"rtl": {"rounds": 5}} and {"rtl.rounds": 5} as the latter, and then the shortcuts."""
    if not isinstance(settings := values.get("settings", {}), Mapping):
        raise InputError(f"Settings must map NAME.PARAMETER to a value, not be {settings!r}.")
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{parameter}": item for parameter, item in value.items()}
        else:
            flat[key] = value
    given = {key: values[key] for key in FILE_SHORTCUTS if key in values}
    return flat | {f"files.{key}": getattr(file_options(**given), key) for key in given}


@attrs.frozen
class Configured:
    """`given` holds the values that the user set: several for a parameter that is swept."""

    label: str
    component: Any
    given: Mapping[str, tuple[Any, ...]]

    @property
    def swept(self) -> dict[str, tuple[Any, ...]]:
        return {name: values for name, values in self.given.items() if len(values) > 1}

    def variants(self) -> dict[str, Any]:
        """Each combination of the swept values, under a name such as `shots=2,withheld=1`."""
        return {
            ",".join(f"{name}={spell(getattr(variant, name))}" for name in self.swept): variant
            for variant in self.component.grid(self.swept)
        }

    def labelled_variants(self) -> dict[str, Any]:
        return {f"{self.label}[{k}]" if k else self.label: v for k, v in self.variants().items()}


class Resolver:
    """Resolves a study's entries one by one, and then knows whether a setting went unused."""

    def __init__(self, study: Study, registry: Registry) -> None:
        self.study, self.registry = study, registry
        self.solver_entries = list(_with_estimators_wrapped(study.methods, registry))
        entries = (*self.solver_entries, *study.dataset, *study.evaluators, study.protocol)
        labels = map(_label, (*entries, study.tune, study.scorer))
        owners = [*registry.components, FileOptions.name, *labels]
        owners += [key.rpartition(".")[0] for key in study.overridden]
        self._settings = by_owner(study.settings, list(filter(None, owners)))
        self.resolved: dict[str, Configured] = {}

    def add(self, entry: Any, kind: str, **overrides: Any) -> Configured:
        """An entry is a name, class or instance, or a table of `name`, `label` and parameters."""
        inline = as_table(entry, kind)
        named = inline.pop("name")
        component = named if isinstance(named, FileOptions) else self.registry.resolve(named, kind)
        label = str(inline.pop("label", component.name))
        if label in self.resolved:
            raise InputError(f"{label} is given twice. In a study file, give each its own label.")
        settings = inline | self._settings.get(label, {}) | overrides
        unset = component.settings().keys() - settings.keys()
        recorded = {k: v for k, v in self.study.defaults.get(label, {}).items() if k in unset}
        for values in settings, recorded:
            for name in [k for k, v in values.items() if isinstance(v, str) and v == FROM_PYTHON]:
                values[name] = inline.get(name, getattr(component, name, None))
                if not hasattr(values[name], "get_params"):
                    raise InputError(f"{label}.{name} was given in Python. Give it again there.")
        given = {name: _values(component, name, value) for name, value in settings.items()}
        first = {name: values[0] for name, values in given.items()}
        self.resolved[label] = Configured(label, component.configured({**recorded, **first}), given)
        return self.resolved[label]

    def once(self, component: Any) -> Any:
        """With its settings, though it may be in the study already."""
        return (self.resolved.get(component.name) or self.add(component, component.kind)).component

    def of_kind(self, kind: str) -> list[Configured]:
        return [found for found in self.resolved.values() if found.component.kind == kind]

    def refuse_unused_settings(self) -> None:
        for key in self.study.settings.keys() - self.study.overridden:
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


def _values(component: Component, name: str, value: Any) -> tuple[Any, ...]:
    """One value if the component takes it whole, and else the items of a list or of `1,2,4`."""
    parameter = parameters_of(type(component)).get(name)
    if parameter is None:
        return (value,)  # Configuring refuses the name.
    items = [item.strip() for item in value.split(",")] if isinstance(value, str) else value
    can_sweep = component.kind in ("solver", "dataset", "protocol")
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


def _with_estimators_wrapped(entries: Sequence[Any], registry: Registry) -> Iterator[Any]:
    """A scikit-learn estimator or skada pipeline goes in the solver that runs it."""
    uses = Counter[str]()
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
        yield {"label": unique(_estimator_label(estimator), uses)} | table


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
