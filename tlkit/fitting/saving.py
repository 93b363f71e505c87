"""Model files: an archive of arrays, with a JSON document of a solver and what it fitted.

A model is asked about some made-up rows as it is saved, and again as it loads. That finds arrays
whose shapes do not fit together, and estimators that a new version of their library has changed.
"""

import contextlib
import importlib
import json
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
from tlkit.core.predictor import predict_answers, predict_probabilities
from tlkit.core.response import Classes
from tlkit.core.solver import Solver
from tlkit.parts.conversion import converted
from tlkit.parts.estimators import Unfitted
from tlkit.registry import Registry, installed
from tlkit.store import estimators
from tlkit.store.archive import read_archive, write_archive
from tlkit.store.codec import Decoder, Encoder, Plugins, package_of

FORMAT = 3
M = TypeVar("M")
_Parts = Mapping[str, Any]  # The fields of a `Model`.
_DOCUMENT = "tlkit-model"
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "ot": "POT"}
_WIDEST = 2**21  # Wider models are not asked, as one row would take too much memory.


class UnsaveableModel(InputError):
    """What the solver fitted does not go into a model file. Nothing has been written."""


class _Changed(InputError):
    """A copy of a model does not answer as the model did."""


def write_model(path: Path, solver: Solver, parts: _Parts) -> None:
    plugins = _plugins(solver, installed())
    try:
        try:
            encoder, body = _encoded(solver, parts, plugins)
        except _Changed:  # Its estimators are then kept as they are.
            encoder, body = _encoded(solver, parts, attrs.evolve(plugins, convert=lambda _: None))
    except Exception as error:
        failure = f"This model cannot be saved and loaded again ({describe(error)})."
        cause = error if type(error) is InputError else failure
        raise UnsaveableModel(f"{solver.name}: {cause}") from error
    origin = installed().origin(solver.name) if solver.name in installed().solvers else None
    versions = {name: metadata.version(name) for name in ("tlkit", "numpy", "scipy")}
    head = {
        "format": FORMAT,
        "versions": versions | ({origin.distribution: origin.version} if origin else {}),
        "libraries": {name: version for name, version in encoder.libraries.items() if version},
        "solver": solver.name,
        "plugin": str(origin or type(solver).__module__),
    }
    document = np.frombuffer(json.dumps(head | body).encode(), np.uint8)
    write_archive(path, {_DOCUMENT: document, **encoder.arrays})
    if revealed := dict.fromkeys(filter(None, [*encoder.revealed, *parts["few_rows"]])):
        message = f"{path} holds {'; '.join(revealed)}. Share it as carefully as its data."
        warnings.warn(message, RowsWarning, stacklevel=3)


def _encoded(solver: Solver, parts: _Parts, plugins: Plugins) -> tuple[Encoder, dict[str, Any]]:
    encoder, is_own = Encoder(plugins), solver.name in plugins.own
    settings = {k: encoder.encode(_parameter(v, plugins)) for k, v in solver.settings().items()}
    model = {name: encoder.encode(value, is_own) for name, value in parts.items()}
    body, is_foreign = {"parameters": settings, "model": model}, encoder.has_estimators
    centres = _centres(encoder.arrays, parts["n_features"]) if is_foreign else []
    answers = _answers(solver, parts, centres)[0]
    if is_foreign or not is_own:  # A faulty copy must not cost the model that it replaces.
        copy = _decoded(body, Decoder(encoder.arrays, FORMAT, plugins), solver)
        _require_alike(_answers(*copy, centres)[0], answers, exactly=is_foreign)
    kept = {key: answer.ravel() if encoder.libraries else None for key, answer in answers.items()}
    body["checks"] = {"centres": encoder.encode(centres), "answers": encoder.encode(kept)}
    return encoder, body


def require_saveable(solver: Solver) -> None:
    """Refuse, before any fit, parameters and named estimators that no model file can hold."""
    plugins, peers = _plugins(solver, installed()), getattr(solver, "peers", {})
    for value in solver.settings().values():
        named = peers.get(value) if isinstance(value, str) else None
        if named is not None and named.kind == "estimator" and value not in plugins.own:
            value = [named().build(response, 0) for response in named.responses]
        Encoder(plugins).encode(value)


def read_model(path: Path, registry: Registry, build: Callable[..., M]) -> M:
    """`build` takes the solver, and as keywords the parts that were written."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    arrays = read_archive(path, "a tlkit model file")
    try:
        document = json.loads(arrays.pop(_DOCUMENT).tobytes())
        is_newer = document["format"] > FORMAT
    except (KeyError, ValueError, TypeError, RecursionError):
        raise InputError(f"{path} is not a tlkit model file.") from None
    if is_newer:
        formats = f"format {document['format']}, but this tlkit reads up to format {FORMAT}"
        raise InputError(f"{path} has {formats}. Upgrade tlkit.")
    name, plugin, needed = str(document.get("solver")), document.get("plugin"), ""
    if name not in registry.solvers:
        remedy = "Install that plugin, or load its file with --plugin."
        raise InputError(f"{path} needs the solver {name!r} from {plugin}. {remedy}")
    plugins = _plugins(default := registry.resolve(name), registry)
    for eagerly in False, True:  # If a plugin's estimator no longer works, its parts may.
        decoder = Decoder(arrays, document["format"], plugins, eagerly)
        try:
            solver, parts = _decoded(document, decoder, default)
            _check(document, decoder, solver, parts, bool(needed or _needed(document, decoder)))
            return build(solver, **parts)
        except Exception as error:
            cause = describe(error)
            with contextlib.suppress(AttributeError, TypeError):
                needed = needed or _needed(document, decoder)
        if not needed:
            raise InputError(f"{path} is damaged, or from another version of {plugin} ({cause}).")
    raise InputError(
        f"{path} holds an estimator that cannot answer here as it did ({cause}). It needs the "
        f"versions that saved it: pip install {needed}"
    )


def _decoded(document: Any, decoder: Decoder, solver: Solver) -> tuple[Solver, _Parts]:
    is_own = solver.name in decoder.plugins.own
    settings = {k: _read_parameter(node, decoder) for k, node in document["parameters"].items()}
    # A parameter that a later version dropped has no say in a fitted model's answers.
    solver = solver.configured({k: v for k, v in settings.items() if k in solver.settings()})
    parts = {key: decoder.decode(node, is_own) for key, node in document["model"].items()}
    if decoder.format == 1:
        parts["response"] = Classes(parts.pop("classes"))
    return solver, parts


def _check(document: Any, decoder: Decoder, solver: Solver, parts: _Parts, strictly: bool) -> None:
    """That the model answers. Where its libraries have changed, it must `strictly` as it did."""
    if decoder.format >= 3:
        centres, answers = (decoder.decode(document["checks"][k]) for k in ("centres", "answers"))
        if strictly and not any(key.startswith("predict") for key in answers):
            raise _Changed("it answered no made-up row, so that cannot be checked")
        _require_alike(_answers(solver, parts, centres)[0], answers, exactly=strictly)
    elif strictly or solver.name in decoder.plugins.own:  # It has no answers to compare with.
        centres = _centres(decoder.arrays, parts["n_features"]) if decoder.libraries else []
        for error in _answers(solver, parts, centres)[1]:  # An estimator may refuse made-up rows.
            modules = (frame.f_globals["__name__"] for frame, _ in walk_tb(error.__traceback__))
            if strictly or not any(module.startswith("sklearn.") for module in modules):
                raise error


def _centres(arrays: Mapping[str, Any], width: int) -> list[Array]:
    """Places near which rows may lie. A model's means and medians are among its arrays."""
    found = [a for a in arrays.values() if a.shape == (width,) and a.dtype.kind == "f"]
    return [np.zeros(1), *found[:1], *found[1:][-2:]]


def _made_up(centres: Sequence[Array], width: int) -> Iterator[Array]:
    """Rows around each centre, also as counts. Stored answers rest on them: never change them."""
    yield np.ones((1, width))
    count = min(max(2**14 // width, 1), 12)
    for centre in centres[:4]:
        noise = np.random.RandomState(0).standard_normal((count, width)) * (1 + abs(centre) / 4)
        rows = np.nan_to_num(centre + noise * np.geomspace(1, 0.05, count)[:, None])
        yield from (rows, abs(rows).round())


def _answers(
    solver: Solver, parts: _Parts, centres: Sequence[Array]
) -> tuple[dict[str, Array], list[Exception]]:
    """Those that the model gives, and an error for each question that it never answers."""
    fitted, response, width = parts["fitted"], parts["response"], parts["n_features"]
    questions: dict[str, Any] = {"predict": lambda X: predict_answers(fitted, X, response)}
    if hasattr(fitted, "predict_proba"):
        questions["predict_proba"] = lambda X: predict_probabilities(fitted, X, response.size)
    questions |= {k: getattr(fitted, k) for k in ("transform", "unfamiliar") if hasattr(fitted, k)}
    if familiarity := parts.get("familiarity"):
        questions["familiarity"] = familiarity.unfamiliar
    answers, errors = {}, dict[str, Exception | None]()
    with warnings.catch_warnings(action="ignore"):
        for number, X in enumerate(_made_up(centres, width) if width <= _WIDEST else ()):
            for name, ask in questions.items():
                try:
                    found, errors[name] = solver.needs.apply(ask, X), None
                    answers[f"{name} {number}"] = found[:, :64] if found.ndim > 1 else found
                except Exception as error:
                    errors.setdefault(name, error)
    return answers, list(filter(None, errors.values()))


def _require_alike(found: Mapping[str, Array], earlier: Mapping[str, Any], exactly: bool) -> None:
    for key, answer in earlier.items():
        if key not in found:
            raise _Changed(f"its {key.split()[0]} fails once it is loaded")
        if exactly and answer is not None:
            size = np.abs(np.nan_to_num(answer.astype(float))).max(initial=1e-300)
            if not np.allclose(found[key].ravel(), answer.ravel(), 0, 1e-5 * size, equal_nan=True):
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
    classes = {solver.name: None, **classes, solver.name: type(solver)}  # It is asked first.
    known, origin = installed().components, installed().origin
    shipped = {package_of(c) for name, c in known.items() if origin(name).distribution == "tlkit"}
    own = {name for name, c in classes.items() if package_of(c) in {"tlkit", *shipped}}
    vouched = {name for c in classes.values() for name in getattr(c, "trusted_packages", ())}
    trusted = {*vouched, *map(package_of, classes.values())} - {"tlkit"}
    solvers = {name: c for name, c in classes.items() if c.kind == Solver.kind}
    return Plugins(solver.name, solvers, own, trusted, converted)
