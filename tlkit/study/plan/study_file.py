"""Reading a study from TOML."""

import os
import tomllib
from pathlib import Path
from typing import Any

from tlkit.core.errors import InputError, unknown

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
