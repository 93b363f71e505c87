"""What a comparison is asked to do, from keywords and from a study file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from tlkit.core.component import ResponseKind
from tlkit.core.errors import InputError
from tlkit.study.plan.study_file import FILE_SHORTCUTS, read_study
from tlkit.tables.locations import is_path
from tlkit.tables.options import file_options

FROM_PYTHON = "(given in Python)"  # Running a recorded study alone is then refused, naming this.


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
