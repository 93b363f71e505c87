"""What a comparison is asked to do, from keywords and from a study file in TOML."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from tlkit.core.component import ResponseKind
from tlkit.core.errors import InputError, unknown
from tlkit.tables.locations import is_path
from tlkit.tables.options import file_options

NAME_IN_FOLDER = "study.toml"
FILE_SHORTCUTS = "label", "group", "domain", "ignore", "pair_by"

_Kind = tuple[str, tuple[type, ...]]
_TEXT: _Kind = "text in quotes", (str,)
_WHOLE: _Kind = "a whole number", (int,)
_KEYS: dict[str, _Kind] = {
    **dict.fromkeys(("methods", "dataset", "source"), ("text in quotes or a table", (str, dict))),
    **dict.fromkeys(
        ("target", "response", "against", "tasks", "preprocessing", *FILE_SHORTCUTS), _TEXT
    ),
    **dict.fromkeys(("protocol", "evaluators", "tune", "scorer", "plugins"), _TEXT),
    **dict.fromkeys(("engine", "scheduler", "out"), _TEXT),
    **dict.fromkeys(("repeats", "seed", "jobs"), _WHOLE),
    **dict.fromkeys(("set", "defaults", "hashes"), ("a table", (dict,))),
    "timeout": ("a number", (int, float)),
    **dict.fromkeys(("baselines", "published"), ("true or false", (bool,))),
}
_LISTS = "methods", "dataset", "tasks", "preprocessing", "ignore", "evaluators", "plugins", "seed"
_ONE_OR_SEVERAL = "source", "label"
_PLURALS = {"datasets": "dataset", "seeds": "seed", "sources": "source", "labels": "label"}
FROM_PYTHON = "(given in Python)"  # Running a recorded study alone is then refused, naming this.


def read_study(path: Path) -> dict[str, Any]:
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
        is_list = key in (*_LISTS, *_ONE_OR_SEVERAL) and isinstance(value, list)
        items = value if is_list else [value]
        if any(type(item) not in allowed for item in items):
            raise InputError(f"{path}: {spelled} takes {kind}, not {value!r}.")
        if key in ("source", "target", "out", "plugins", "dataset"):
            items = [_beside(item, key, path) for item in items]
        values["settings" if key == "set" else key] = (
            items if is_list or key in _LISTS else items[0]
        )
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
        values = {} if config is None else read_study(Path(config))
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
        sources = (
            self.source.values() if isinstance(self.source, Mapping) else _several(self.source)
        )
        return [Path(data) for data in (*sources, self.target) if is_path(data)]


def _without(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}


def _settings(values: dict[str, Any]) -> dict[str, Any]:
    given = {key: values[key] for key in FILE_SHORTCUTS if key in values}
    options = file_options(**given)
    shortcuts = {f"files.{key}": getattr(options, key) for key in given}
    return _dotted(values.get("settings", {})) | shortcuts


def _dotted(settings: Any) -> dict[str, Any]:
    """Both {"rtl": {"rounds": 5}} and {"rtl.rounds": 5} as the latter."""
    if not isinstance(settings, Mapping):
        raise InputError(f"Settings must map NAME.PARAMETER to a value, not be {settings!r}.")
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{parameter}": item for parameter, item in value.items()}
        else:
            flat[key] = value
    return flat
