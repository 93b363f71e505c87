"""Writing a solver and what it fitted to a model file, and reading them back.

A model is asked about some made-up rows as it is saved, and again as it loads. That finds arrays
whose shapes do not fit together, and estimators that a new version of their library has changed.
"""

import contextlib
import functools
import importlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from traceback import walk_tb
from typing import Any, TypeVar

import attrs
import numpy as np

from tlkit.core.arrays import Array
from tlkit.core.errors import InputError, RowsWarning, describe
from tlkit.core.interfaces import Estimator
from tlkit.core.predictor import predict_answers, predict_probabilities
from tlkit.core.response import Classes
from tlkit.core.solver import Solver
from tlkit.core.stored import FEWEST_ROWS
from tlkit.core.task import Task
from tlkit.parts.estimators import Unfitted
from tlkit.registry import Registry, installed
from tlkit.store import estimators
from tlkit.store.archive import FORMAT, read_document, write_document
from tlkit.store.codec import Decoder, Encoder, Plugins
from tlkit.store.lookup import package_of

M = TypeVar("M")
_Parts = Mapping[str, Any]  # The fields of a `Model`.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "ot": "POT"}
_WIDEST = 2**21  # Wider models are not asked, as one row would take too much memory.


class UnsaveableModel(InputError):
    """What the solver fitted does not go into a model file. Nothing has been written."""


def write_model(path: Path, solver: Solver, parts: _Parts) -> None:
    plugins = _plugins(solver, installed())
    try:
        with contextlib.suppress(_Changed):
            return _write(path, solver, parts, plugins)
        return _write(path, solver, parts, attrs.evolve(plugins, convert=lambda estimator: None))
    except _Changed as error:
        raise UnsaveableModel(f"{solver.name}: This model cannot be saved, as {error}.") from None


def _write(path: Path, solver: Solver, parts: _Parts, plugins: Plugins) -> None:
    encoder, is_own = Encoder(plugins), solver.name in plugins.own
    try:
        settings = {k: _parameter(v, plugins) for k, v in solver.settings().items()}
        parameters = {name: encoder.encode(value) for name, value in settings.items()}
        model = {name: encoder.encode(value, is_own) for name, value in parts.items()}
        is_foreign = encoder.has_estimators or bool(encoder.libraries)
        centres = _centres(encoder.arrays, parts["n_features"]) if is_foreign else []
        answers = _answers(solver, parts, centres)
        if is_foreign or not is_own:  # A faulty copy must not cost the model that it replaces.
            decoder = Decoder(encoder.arrays, FORMAT, plugins)
            copy = [
                {k: decoder.decode(n) for k, n in nodes.items()} for nodes in (parameters, model)
            ]
            _require_alike(_answers(solver, copy[1], centres), answers, exactly=is_foreign)
        kept = {
            key: answer.ravel() if encoder.libraries else None for key, answer in answers.items()
        }
        checks = {"centres": encoder.encode(centres), "answers": encoder.encode(kept)}
    except _Changed:
        raise
    except InputError as error:
        raise UnsaveableModel(f"{solver.name}: {error}") from None
    except Exception as error:
        raise UnsaveableModel(
            f"{solver.name}: This model cannot be saved and loaded again ({describe(error)})."
        ) from error
    origin = installed().origin(solver.name) if solver.name in installed().solvers else None
    versions = {name: metadata.version(name) for name in ("tlkit", "numpy", "scipy")}
    document = {
        "versions": versions | ({origin.distribution: origin.version} if origin else {}),
        "libraries": {name: version for name, version in encoder.libraries.items() if version},
        "solver": solver.name,
        "plugin": str(origin or type(solver).__module__),
        "parameters": parameters,
        "model": model,
        "checks": checks,
    }
    write_document(path, document, encoder.arrays)
    if revealed := dict.fromkeys(filter(None, [*encoder.revealed, *parts["few_rows"]])):
        message = f"{path} holds {'; '.join(revealed)}. Share it as carefully as its data."
        warnings.warn(message, RowsWarning, stacklevel=4)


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
    plugins, peers = _plugins(solver, installed()), getattr(solver, "peers", {})
    for value in solver.settings().values():
        named = peers.get(value) if isinstance(value, str) else None
        if named is not None and named.kind == Estimator.kind and value not in plugins.own:
            value = [named().build(response, 0) for response in named.responses]
        Encoder(plugins).encode(value)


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
    plugins, needed = _plugins(solver, registry), ""
    for eagerly in False, True:  # If a plugin's estimator no longer works, its parts may.
        decoder = Decoder(arrays, document["format"], plugins, eagerly)
        try:
            return _read(document, decoder, solver, build, needed)
        except Exception as error:
            cause = describe(error)
            with contextlib.suppress(AttributeError, TypeError):
                needed = needed or _needed(document, decoder)
        if not needed:
            plugin = document.get("plugin")
            raise InputError(
                f"{path} is damaged, or is from another version of {plugin} ({cause})."
            )
    raise InputError(
        f"{path} holds an estimator that cannot answer here as it did ({cause}). It needs the "
        f"versions that saved it: pip install {needed}"
    )


def _read(
    document: dict[str, Any], decoder: Decoder, solver: Solver, build: Callable[..., M], needed: str
) -> M:
    is_own = solver.name in decoder.plugins.own
    settings = {k: _read_parameter(node, decoder) for k, node in document["parameters"].items()}
    # A parameter that a later version dropped has no say in a fitted model's answers.
    solver = solver.configured({k: v for k, v in settings.items() if k in solver.settings()})
    parts = {key: decoder.decode(node, is_own) for key, node in document["model"].items()}
    if decoder.format == 1:
        parts["response"] = Classes(parts.pop("classes"))
    needed = needed or _needed(document, decoder)
    if decoder.format >= 3:
        centres, answers = (decoder.decode(document["checks"][k]) for k in ("centres", "answers"))
        if needed and not any(key.startswith("predict") for key in answers):
            raise _Changed("it answered no made-up row, so that cannot be checked")
        _require_alike(_answers(solver, parts, centres), answers, exactly=bool(needed))
    elif needed or is_own:  # The file has no answers to compare with.
        errors: dict[str, Exception | None] = {}
        centres = _centres(decoder.arrays, parts["n_features"]) if decoder.libraries else []
        _answers(solver, parts, centres, errors)
        for error in filter(None, errors.values()):  # An estimator may refuse made-up rows.
            modules = (frame.f_globals["__name__"] for frame, _ in walk_tb(error.__traceback__))
            if needed or not any(module.startswith("sklearn.") for module in modules):
                raise error
    return build(solver, **parts)


class _Changed(InputError):
    """A copy of a model does not answer as the model did."""


def _centres(arrays: Mapping[str, Any], width: int) -> list[Array]:
    """Places near which rows may lie. A model's means and medians are among its arrays."""
    found = [a for a in arrays.values() if a.shape == (width,) and a.dtype.kind == "f"]
    return [np.zeros(1), *found[:1], *found[1:][-2:]]


def _made_up(centres: Sequence[Array], width: int) -> Iterator[Array]:
    """Rows around each centre, also as counts. Stored answers rest on them: never change them."""
    yield np.ones((1, width))
    shape = min(max(2**14 // width, 1), 12), width
    for centre in centres[:4]:
        noise = np.random.RandomState(0).standard_normal(shape)
        rows = np.nan_to_num(
            centre + noise * (1 + abs(centre) / 4) * np.geomspace(1, 0.05, shape[0])[:, None]
        )
        yield from (rows, abs(rows).round())


def _answers(
    solver: Solver, parts: _Parts, centres: Sequence[Array], errors: Any = None
) -> dict[str, Array]:
    """Those that the model gives. `errors` gets one for each question that it never answers."""
    fitted, response, errors = parts["fitted"], parts["response"], {} if errors is None else errors
    questions: dict[str, Any] = {"predict": lambda X: predict_answers(fitted, X, response)}
    if hasattr(fitted, "predict_proba"):
        questions["predict_proba"] = lambda X: predict_probabilities(fitted, X, response.size)
    questions |= {k: getattr(fitted, k) for k in ("transform", "unfamiliar") if hasattr(fitted, k)}
    if familiarity := parts.get("familiarity"):
        questions["familiarity"] = familiarity.unfamiliar
    answers, width = {}, parts["n_features"]
    with warnings.catch_warnings(action="ignore"):
        for number, X in enumerate(_made_up(centres, width) if width <= _WIDEST else ()):
            for name, ask in questions.items():
                try:
                    found = solver.needs.apply(ask, X)
                    answers[f"{name} {number}"], errors[name] = (
                        found[:, :64] if found.ndim > 1 else found,
                        None,
                    )
                except Exception as error:
                    errors.setdefault(name, error)
    return answers


def _require_alike(found: Mapping[str, Array], earlier: Mapping[str, Any], exactly: bool) -> None:
    for key, answer in earlier.items():
        if key not in found:
            raise _Changed(f"its {key.split()[0]} fails once it is loaded")
        if exactly and answer is not None:
            tolerance = 1e-5 * max(
                np.abs(np.nan_to_num(answer.astype(float))).max(initial=0), 1e-300
            )
            if not np.allclose(found[key].ravel(), answer.ravel(), 0, tolerance, equal_nan=True):
                raise _Changed(f"its {key.split()[0]} gives other answers once it is loaded")


def _needed(document: Mapping[str, Any], decoder: Decoder) -> str:
    """The versions of the estimators' libraries, as pip takes them, where others are installed."""
    known, pins = {"sklearn", "lightgbm", "xgboost", *decoder.plugins.trusted}, []
    for name, version in (decoder.libraries | document.get("libraries", {})).items():
        if version and name in known:
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
            if estimators.version_of(name) != version:
                pins.append(f"{_DISTRIBUTIONS.get(name, name)}=={version}")
    return " ".join(pins)


def _parameter(value: Any, plugins: Plugins) -> Any:
    """An estimator is kept without what it has learned, or failing that only as text."""
    if not estimators.is_estimator(value) or isinstance(value, Unfitted):
        return value
    from sklearn.base import clone

    with contextlib.suppress(InputError, TypeError, RuntimeError):
        data = estimators.to_bytes(clone(value), plugins.trusted)
        return Unfitted(repr(value), np.frombuffer(data, np.uint8))
    return Unfitted(repr(value))


def _read_parameter(node: Any, decoder: Decoder) -> Any:
    if isinstance(node, dict) and "estimator" in node and decoder.format == 2:
        data = decoder.decode(node["estimator"])
        name = estimators.Written(data.tobytes()).plain.kind.rpartition(".")[2]
        value: Any = Unfitted(f"{name}(...)", data)
    elif not isinstance(value := decoder.decode(node), Unfitted):
        return value
    return attrs.evolve(value, packages=decoder.plugins.trusted)


def _plugins(solver: Solver, registry: Registry) -> Plugins:
    classes = {**installed().solvers, **registry.solvers, **getattr(solver, "peers", {})}
    classes = {solver.name: None, **classes, solver.name: type(solver)}
    solvers = {name: c for name, c in classes.items() if c.kind == Solver.kind}
    trusted = {
        n for c in classes.values() for n in (package_of(c), *getattr(c, "trusted_packages", ()))
    }
    own = {name for name, c in classes.items() if package_of(c) in _own_packages()}
    return Plugins(solver.name, solvers, own, trusted - {"tlkit"}, _converted)


@functools.cache
def _own_packages() -> set[str]:
    known = {**installed().solvers, **installed().estimators}
    return {
        "tlkit",
        *(package_of(c) for n, c in known.items() if installed().origin(n).distribution == "tlkit"),
    }


def _converted(estimator: Any) -> Any:
    from tlkit.parts.conversion import converted

    return converted(estimator)
