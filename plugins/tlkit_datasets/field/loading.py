"""From a collection's name to its suite: arrays that are found or built, checked, and paired."""

import hashlib
import importlib
import itertools
import json
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tlkit import Domain, Suite, Unavailable
from tlkit_datasets.catalogue import Entry, pins
from tlkit_datasets.files import Files, places

Arrays = Mapping[str, Any]  # X and y; `classes` or `targets` (names); `groups` or `sample`.

_MOST_TASKS = {"classes": 6, "values": 10}
_LEAST_KNOWN = 0.8  # Of a target's rows must have a class that its source has.
_ROUNDING = 1e-6  # How far a digest's mean may move.
_log = logging.getLogger("tlkit.datasets")


def digest(domains: Mapping[str, Arrays]) -> tuple[str, float]:
    """A hash of the names and shapes, and a weighted mean of all numbers, in their order.

    The numbers are not hashed, since their last bits depend on the processor.
    """
    layout = [(name, arrays["X"].shape) for name, arrays in domains.items()]
    total, rng = 0.0, np.random.default_rng(0)
    for arrays, part in itertools.product(domains.values(), ("X", "y", "groups", "sample")):
        sizes = np.arcsinh(np.ravel(arrays.get(part, 0)), dtype=float)
        total += float(np.mean(sizes * rng.random(len(sizes))))
    return hashlib.sha256(json.dumps(layout).encode()).hexdigest()[:16], total


def suite_of(entry: Entry) -> Suite:
    folder, arrays = _prepared(entry) or _prepare(entry), {}
    try:
        for file in sorted(folder.glob("*.npz"), key=lambda file: file.name):
            with file.open("rb") as opened:
                arrays[file.stem] = dict(np.load(opened))
        _require_pinned(entry, arrays)
    except Exception as error:
        raise Unavailable(f"{folder}: {error} Delete that folder to build it again.") from error
    domains = {name: _domain(name, own) for name, own in arrays.items()}
    tasks = _fixed_tasks(arrays)[: _MOST_TASKS[entry.response]]
    return Suite(domains, tasks, response=entry.response)


def announce_downloads(name: str, entries: Sequence[Entry]) -> None:
    """Say how much must be downloaded, if anything."""
    needed = [(entry, pins()[entry.key]["files"]) for entry in entries if not _prepared(entry)]
    sizes = {
        sha256: size
        for entry, files in needed
        for file, (size, sha256) in files.items()
        if not any(map(Path.is_file, places(f"{entry.raw}/{file}")))
    }
    parts = [f"{max(sum(sizes.values()) / 1e6, 0.1):.1f} MB"] if sizes else []
    if unknown := [entry.key for entry, files in needed if not files]:
        parts.append(f"the files of {', '.join(unknown)}, whose size is not recorded,")
    if parts:
        _log.warning("%s: downloading %s into %s", name, " and ".join(parts), places("field")[-1])


def recipe_for(entry: Entry) -> Any:
    """From the module of its tier. Those need pandas, which prepared arrays do not."""
    name = "held_out" if "test" in entry.tier else entry.response
    return getattr(importlib.import_module(f"{__package__}.{name}"), entry.key.replace("-", "_"))


def built(files: Files) -> dict[str, Arrays]:
    """Each domain's arrays, by its recipe, in the order of their files' names."""
    from tlkit_datasets.field.shaping import with_classes, with_values

    rows = dict(recipe_for(files.entry)(files))
    domains = with_values(rows) if files.entry.response == "values" else with_classes(rows)
    return {name: domains[name] for name in sorted(domains, key=lambda name: f"{name}.npz")}


def _prepared(entry: Entry) -> Path | None:
    return next(filter(Path.is_dir, places(entry.prepared)), None)


def _prepare(entry: Entry) -> Path:
    """Build the arrays and put them in the cache, all or none."""
    announce_downloads(entry.key, [entry])
    folder = places(entry.prepared)[-1]
    try:
        domains = built(Files(entry))
        _require_pinned(entry, domains)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (unfinished := Path(scratch, "arrays")).mkdir()
            for name, arrays in domains.items():
                np.savez_compressed(unfinished / f"{name}.npz", **arrays)
            return _prepared(entry) or unfinished.rename(folder)
    except ImportError as error:
        raise Unavailable(f'It needs {error.name}. Run: pip install "tlkit[benchmark]"') from error
    except Unavailable:
        raise
    except Exception as error:
        remedy = f"To download it anew, delete {places(entry.raw)[-1]}."
        raise Unavailable(f"{entry.key} could not be built ({error}). {remedy}") from error


def _require_pinned(entry: Entry, domains: Mapping[str, Arrays]) -> None:
    (layout, mean), pinned = digest(domains), pins()[entry.key]["digest"]
    if layout != pinned[0] or not abs(mean - pinned[1]) < _ROUNDING:
        raise ValueError("The arrays are not those that the benchmark pins.")


def _domain(name: str, arrays: Arrays) -> Domain:
    y, outputs = arrays["y"], arrays["targets"].tolist() if "targets" in arrays else None
    if (classes := arrays.get("classes")) is not None:  # Numbers keep their order.
        y = (classes.astype(int) if np.char.isdigit(classes).all() else classes)[y]
    ids: dict[str, Any] = {"groups": arrays.get("groups"), "samples": arrays.get("sample")}
    return Domain(arrays["X"].astype(float), y, outputs=outputs, name=name, **ids)


def _fixed_tasks(domains: Mapping[str, Arrays]) -> list[tuple[str, str]]:
    """Every source and target that suit each other, in a fixed random order."""

    def suit(source: Arrays, target: Arrays) -> Any:
        if "targets" in source:
            return np.array_equal(source["targets"], target["targets"])
        return np.ptp(source["y"]) > 0 and np.isin(target["y"], source["y"]).mean() >= _LEAST_KNOWN

    pairs = list(itertools.permutations(domains, 2))
    pairs = [pairs[at] for at in np.random.default_rng(1).permutation(len(pairs))]
    return [(source, target) for source, target in pairs if suit(domains[source], domains[target])]
