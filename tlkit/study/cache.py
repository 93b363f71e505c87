"""The outcomes and splits of a results folder, each named by the digest of all that shaped it.

That includes the code. The files are not forced to disk, which is slow: a damaged one is made
again.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import importlib.util
import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

import attrs
import cloudpickle
import numpy as np

from tlkit.core.arrays import is_sparse
from tlkit.core.component import IMPORTED_AT, Component
from tlkit.core.errors import InputError, describe
from tlkit.core.response import Values
from tlkit.registry import Registry
from tlkit.store.archive import read_archive, write_archive
from tlkit.store.codec import package_of
from tlkit.study.records import Trial
from tlkit.study.tasks import PlannedSplit, Transfer
from tlkit.study.trial import Answer, Job, Outcome

FOLDERS = "outcomes", "splits"
_ARRAYS = "prediction", "probabilities", "unfamiliar", "embedding"
_IMPORT = re.compile(rb"^\s*(?:from|import)\s+([A-Za-z_]\w*)", re.MULTILINE)
_LIBRARIES = "numpy", "scipy", "scikit-learn"
_SAMPLED_ROWS = 100
_log = logging.getLogger(__name__)


class Cache:
    def __init__(self, folder: Path, registry: Registry) -> None:
        self._folder = folder
        self._with_code = functools.partial(digest, code=functools.cache(CodeDigests(registry).of))
        self._of_method = functools.cache(self._with_code)
        self._of_steps = functools.lru_cache(1)(lambda t: self._with_code(t.preprocessing))
        self._of_source = functools.lru_cache(1)(digest)

    def files_for(self, split: PlannedSplit, jobs: Mapping[str, Job]) -> dict[str, tuple[str, ...]]:
        """The names of each job's split, which it writes, and of its outcome."""
        inputs, split_file = split.inputs, self._write_split(split)
        task = attrs.asdict(inputs.task, recurse=False)
        digests = {k: self._of_source(v) if k == "source" else digest(v) for k, v in task.items()}
        # A split's jobs differ only in their methods.
        request = attrs.asdict(next(iter(jobs.values())), recurse=False) | {"method": None}
        shared = digest(inputs.rows, self._of_steps(split.transfer), self._with_code(request))
        files: dict[str, tuple[str, ...]] = {}
        for label, job in jobs.items():
            unused = () if inputs.steps else job.method.unused  # A step may be fitted to those.
            used = [part for name, part in digests.items() if name not in unused]
            name = digest(shared, self._of_method(job.method), *used)
            files[label] = split_file, f"outcomes/{name}.npz"
        return files

    def write_outcome(self, name: str, outcome: Outcome) -> None:
        document = attrs.asdict(outcome, recurse=False)
        document["answers"] = [attrs.asdict(answer, recurse=False) for answer in outcome.answers]
        arrays: dict[str, Any] = {}
        for number, answer in enumerate(document["answers"]):
            found = {f"{key}-{number}": answer.pop(key) for key in _ARRAYS}
            arrays |= {key: array for key, array in found.items() if array is not None}
        text = json.dumps(document, default=repr).encode()
        arrays = {"outcome": np.frombuffer(text, np.uint8), **arrays}
        write_archive(self._folder / name, arrays, durable=False)

    def finished_outcome(self, name: str) -> Outcome | None:
        """None if it is not there, is damaged or is of a failure, which may not happen again."""
        with contextlib.suppress(InputError):
            if (outcome := _read_outcome(self._folder / name)).status == "ok":
                return outcome
        return None

    def _write_split(self, split: PlannedSplit) -> str:
        """What its predictions are to be read against. A damaged file is written anew."""
        response, spare = split.inputs.task.response, split.transfer.target.spare
        arrays: dict[str, Any] = {}
        if isinstance(response, Values):
            arrays["outputs"] = np.array(response.names)
        else:
            arrays["classes"] = split.classes[split.codes]
        if split.scored is not None:
            arrays["truth"] = split.scored.y
        if (rows := split.positions) is not None:
            if spare and split.scored is not None:  # Only some of the file's rows have labels.
                rows = np.flatnonzero(spare.labelled)[rows]
            arrays["rows"] = rows
        path = self._folder / (name := f"splits/{digest(arrays)}.npz")
        with contextlib.suppress(InputError):
            if digest(read_archive(path, "a split")) == path.stem:
                return name
        write_archive(path, arrays, durable=False)
        return name


def read_predictions(folder: Path, trial: Trial) -> dict[str, Any]:
    arrays = read_archive(folder / trial.files[0], "a split")
    answers = _read_outcome(folder / trial.files[1]).answers
    answer = next(answer for answer in answers if answer.chosen == trial.chosen)
    said = {key: getattr(answer, key) for key in ("prediction", "probabilities", "unfamiliar")}
    said = {key: array for key, array in said.items() if array is not None}
    if "truth" not in arrays:  # Then the file's own order is all that a reader has to go by.
        order = arrays["rows"].argsort()
        said = {key: array[order] for key, array in (said | {"rows": arrays["rows"]}).items()}
    arrays |= said
    response = Values(arrays["outputs"]) if "outputs" in arrays else None
    for key in {"truth", "prediction"} & arrays.keys():
        arrays[key] = response.decode(arrays[key]) if response else arrays["classes"][arrays[key]]
    if answer.probabilities is not None:
        arrays["classes"] = arrays["classes"][: answer.probabilities.shape[1]]
    return arrays


def _read_outcome(path: Path) -> Outcome:
    found = read_archive(path, "an outcome")
    # Format 1 had only classes, and called a prediction its codes.
    arrays: dict[str, Any] = {key.replace("codes", "prediction"): v for key, v in found.items()}
    try:
        document = json.loads(arrays["outcome"].tobytes())
        answers = [
            Answer(**answer, **{key: arrays.get(f"{key}-{number}") for key in _ARRAYS})  # type: ignore[arg-type]
            for number, answer in enumerate(document.pop("answers"))
        ]
        return Outcome(answers=answers, **document)
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({describe(error)}).") from None


def digest(*values: Any, code: Callable[[Any], str] | None = None) -> str:
    """Of arrays, scalars, and attrs instances, estimators, lists and dicts of those.

    `code` gives the digest of each class and function that is met.
    """
    hasher = hashlib.sha256()
    for chunk in _chunks(values, code):
        hasher.update(chunk)
    return hasher.hexdigest()[:32]


def fingerprint(split: PlannedSplit) -> str:
    """Of its rows' positions, its labels, its preprocessing and the size of its numbers.

    Rounding errors seldom change it, so it holds on other machines. Published scores are matched by
    it, so for the same split its terms must never change.
    """
    task, scored = split.inputs.task, split.scored
    parts = [rows for rows in (task.source, task.target, task.shots, scored) if rows is not None]
    arrays = [getattr(rows, name, None) for rows in parts for name in ("positions", "y", "X")]
    arrays += [task.pairs.source, task.pairs.target] if task.pairs else []
    terms, size = [[step.description for step in split.inputs.steps]], 0.0
    for array in (array for array in arrays if array is not None):
        if array.ndim == 1:
            terms.append(array.astype("<i8"))
        else:
            sample = array[:: array.shape[0] // _SAMPLED_ROWS + 1]
            cells = sample.data if is_sparse(sample) else sample
            size += np.nansum(np.arcsinh(np.abs(cells, dtype=float)))
            terms.append(list(array.shape))
    return digest(terms, f"{size:.4g}")[:16]


def data_hashes(transfers: Iterable[Transfer]) -> dict[str, str]:
    """Of each domain as it was read. They are recorded, so their terms must never change."""
    hashes = {}
    for transfer in transfers:
        for name, domain in *transfer.sources.items(), (transfer.target_name, transfer.target):
            if (key := f"{transfer.dataset}/{name}".lstrip("/")) not in hashes:
                spare, later = domain.spare, [domain.samples, domain.weights]
                spare_terms = spare and ("SpareRows", (spare.X, spare.groups, spare.labelled))
                later = later if any(term is not None for term in later) else []
                hashes[key] = digest(domain.X, domain.y, domain.groups, spare_terms, *later)
    return hashes


def _chunks(value: Any, code: Callable[[Any], str] | None) -> Iterator[Any]:
    cls = type(value)
    if value is None or isinstance(value, str | int | float):
        yield f"{value!r},".encode()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype.str}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif isinstance(value, list | tuple | Mapping):
        yield f"[{len(value)}".encode()
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _chunks(item, code)
    elif isinstance(value, type | FunctionType):
        yield code(value).encode() if code else _pickled(value)
    elif attrs.has(cls):
        fields = attrs.astuple(value, recurse=False)
        yield from _chunks((cls if code else cls.__qualname__, fields), code)
    elif is_sparse(value):
        rows = value.tocsr()
        yield from _chunks((rows.shape, rows.indptr, rows.indices, rows.data), code)
    elif hasattr(value, "get_params"):  # Its parameters, and all that it may have learned.
        yield from _chunks((cls, getattr(value, "__dict__", None) or value.get_params()), code)
    else:
        yield value if isinstance(value, bytes) else _pickled(value)
        yield code(cls).encode() if code else b""


def _pickled(value: Any) -> bytes:
    with contextlib.suppress(Exception):
        return bytes(cloudpickle.dumps(value))
    return os.urandom(16)  # What cannot be pickled equals nothing.


def versions(registry: Registry) -> dict[str, str]:
    plugins = {p.distribution: p.version for p in registry.plugins if p.distribution}
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"python": sys.version.split()[0], **plugins, **libraries}


class CodeDigests:
    """The code behind a class: its package, the user's modules that it imports, all of tlkit's own
    packages, which call on each other through the registry, and the versions of libraries."""

    def __init__(self, registry: Registry) -> None:
        self._files = {file.module: file.source for file in registry.files}
        self._package = functools.cache(self._read_package)
        classes = registry.components.items()
        self._registered = {  # A plugin may make its classes in a loop.
            cls: name
            for name, cls in classes
            if registry.origin(name).distribution or cls.__module__ in self._files
        }
        own = {package_of(c) for n, c in classes if registry.origin(n).distribution == "tlkit"}
        self._shared = digest(
            [self._package(name)[0] for name in sorted({"tlkit", *own})],
            [importlib.metadata.version(name) for name in _LIBRARIES],
        )

    def of(self, code: Any) -> str:
        """Of a class or a function. One that no module holds by its name equals nothing."""
        module = None if code.__module__ == "__main__" else sys.modules.get(code.__module__)
        is_held = getattr(module, code.__name__, None) is code
        if not (is_held or code in self._registered or code.__module__ == "builtins"):
            _log.info("%s is in no module of its own, so its trials run again.", code.__name__)
            return os.urandom(16).hex()
        bases = getattr(code, "__mro__", [code])
        names = set(map(package_of, bases))
        plugins = set(names) if Component in bases or hasattr(code, "description") else set()
        seen: dict[str, str] = {}
        while names:
            name = names.pop()
            seen[name], imports = self._package(name, is_plugin=name in plugins)
            names |= set() if name == "tlkit" else imports - seen.keys()
        known_as = code.__qualname__, self._registered.get(code)
        return digest(self._shared, sorted(seen.items()), *known_as)

    def _read_package(self, name: str, is_plugin: bool = True) -> tuple[str, set[str]]:
        """Its digest, and the names that it imports."""
        if name in self._files:
            return digest(self._files[name]), _imports([self._files[name]])
        files = [] if name in sys.stdlib_module_names else _files_of(name, is_plugin)
        if not files:
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                return importlib.metadata.version(name), set()
        contents = [file.read_bytes() for file in files]
        sources = [text for f, text in zip(files, contents, strict=True) if f.suffix == ".py"]
        # A file that changed since its package could have been imported may not be what runs.
        stale = any(IMPORTED_AT < file.stat().st_mtime <= time.time() for file in files)
        return digest(contents, IMPORTED_AT if stale else None), _imports(sources)


def _imports(sources: list[bytes]) -> set[str]:
    return {name.decode() for source in sources for name in _IMPORT.findall(source)}


def _files_of(name: str, is_plugin: bool) -> list[Path]:
    """None for an installed library, whose version speaks for it."""
    origin = getattr(sys.modules.get(name), "__file__", None)
    with contextlib.suppress(ValueError, ImportError):
        origin = origin or getattr(importlib.util.find_spec(name), "origin", None)
    if not origin or not (path := Path(origin)).is_file():
        return []
    if not is_plugin and {"site-packages", "dist-packages"} & set(path.parts):
        return []
    if path.stem != "__init__":
        return [path]
    return sorted(f for f in path.parent.rglob("*") if f.is_file() and "__pycache__" not in f.parts)
