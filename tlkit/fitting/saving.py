"""Writing a solver and what it fitted to a model file, and reading them back."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tlkit.core.errors import InputError, RowsWarning, describe
from tlkit.core.interfaces import Estimator
from tlkit.core.response import Classes
from tlkit.core.solver import Solver
from tlkit.core.stored import FEWEST_ROWS
from tlkit.core.task import Task
from tlkit.registry import Registry, installed
from tlkit.store.archive import FORMAT, read_document, write_document
from tlkit.store.codec import Decoder, Encoder
from tlkit.store.lookup import package_of

M = TypeVar("M")


class UnsaveableModel(InputError):
    """What the solver fitted does not go into a model file. Nothing has been written."""


def write_model(path: Path, solver: Solver, parts: Mapping[str, Any]) -> None:
    encoder = _encoder(solver)
    origin = installed().origin(solver.name) if solver.name in installed().solvers else None
    versions = {name: metadata.version(name) for name in ("tlkit", "numpy", "scipy")}
    if origin:
        versions[origin.distribution] = origin.version
    try:
        parameters, model = (
            {name: encoder.encode(value) for name, value in section.items()}
            for section in (solver.settings(), parts)
        )
        if origin is None or origin.distribution != "tlkit":
            # A plugin's faulty `from_stored` must not cost the model that this one replaces.
            family, trusted = _family(solver), _trusted(solver)
            Decoder(encoder.arrays, FORMAT, solver.name, family, trusted).decode(model["fitted"])
    except InputError as error:
        raise UnsaveableModel(f"{solver.name}: {error}") from None
    except Exception as error:
        raise UnsaveableModel(
            f"{solver.name}: This model cannot be saved and loaded again ({describe(error)})."
        ) from error
    document = {
        "versions": versions,
        "solver": solver.name,
        "plugin": str(origin or type(solver).__module__),
        "parameters": parameters,
        "model": model,
    }
    write_document(path, document, encoder.arrays)
    if revealed := dict.fromkeys([*encoder.revealed, *parts["few_rows"]]):
        message = f"{path} holds {'; '.join(revealed)}. Share it as carefully as its data."
        warnings.warn(message, RowsWarning, stacklevel=3)


def few_rows_of(task: Task, solver: Solver) -> Iterator[str]:
    """The groups of a task's rows that are too small to hide in any statistic of theirs."""
    counts = {"unlabelled rows": [len(task.target) * (solver.needs.unlabelled != "unused")]}
    counts["pairs"] = [0 if task.pairs is None else task.pairs.source.shape[0]]
    for name, rows in ("source rows", task.source), ("shots", task.shots):
        if rows is not None and isinstance(task.response, Classes):
            counts[f"{name} of a class"] = np.bincount(rows.y).tolist()
        elif rows is not None:
            counts[name] = [len(rows)]
    for name, sizes in counts.items():
        if (fewest := min(filter(None, sizes), default=FEWEST_ROWS)) < FEWEST_ROWS:
            yield f"statistics of as few {name} as {fewest}"


def require_saveable(solver: Solver) -> None:
    """Refuse, before any fit, parameters and named estimators that no model file can hold."""
    encoder, peers = _encoder(solver), _peers(solver)
    for value in solver.settings().values():
        encoder.encode(value)
        named: Any = peers.get(value) if isinstance(value, str) else None
        if named is not None and named.kind == Estimator.kind:
            encoder.encode([named().build(response, 0) for response in named.responses])


def read_model(path: Path, registry: Registry, build: Callable[..., M]) -> M:
    """`build` takes the solver, and as keywords the parts that were written."""
    document, arrays = read_document(path)
    name = str(document.get("solver"))
    if name not in registry.solvers:
        raise InputError(
            f"{path} needs the solver {name!r} from {document.get('plugin')}. Install that plugin, "
            "or load its file with --plugin."
        )
    solver = registry.resolve(name)
    solvers = {**_family(solver), **registry.solvers, name: type(solver)}
    decoder = Decoder(arrays, document["format"], name, solvers, _trusted(solver))
    try:
        parameters, parts = (
            {key: decoder.decode(node) for key, node in document[section].items()}
            for section in ("parameters", "model")
        )
        if document["format"] == 1:
            parts["response"] = Classes(parts.pop("classes"))
        # A parameter that a later version dropped has no say in a fitted model's answers.
        kept = {key: value for key, value in parameters.items() if key in solver.settings()}
        return build(solver.configured(kept), **parts)
    except Exception as error:
        raise InputError(
            f"{path} is damaged, or is from another version of {document.get('plugin')} "
            f"({describe(error)})."
        ) from None


def _encoder(solver: Solver) -> Encoder:
    return Encoder(_family(solver), _trusted(solver))


def _peers(solver: Solver) -> Mapping[str, Any]:
    peers: Mapping[str, Any] = getattr(solver, "peers", {})
    return peers


def _family(solver: Solver) -> dict[str, type[Solver]]:
    """The solver, and those whose models it may hold."""
    others = {**installed().solvers, **_peers(solver)}
    own = {solver.name: type(solver)}
    return own | {name: c for name, c in others.items() if c.kind == Solver.kind} | own


def _trusted(solver: Solver) -> set[str]:
    """The packages whose classes may be in its estimators: the plugins', and those they name."""
    classes = [*_family(solver).values(), *_peers(solver).values()]
    return {name for c in classes for name in (package_of(c), *getattr(c, "trusted_packages", ()))}
