"""From a collection's name to its suite: arrays that are found or built, checked, and paired."""

import functools
import hashlib
import itertools
import json
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit import Domain, ResponseKind, Suite, Unavailable
from tlkit_datasets.files import folders

Arrays = Mapping[str, Any]  # X and y; `classes` or `targets` (names); `groups` or `sample`.

_MOST_TASKS = {"classes": 6, "values": 10}
_LEAST_KNOWN = 0.8  # Of a target's rows must have a class that its source has.
_ROUNDING = 1e-6  # How far a digest's mean may move.
_log = logging.getLogger("tlkit.datasets")


@attrs.frozen
class Origin:
    """Where a collection comes from. Its recipe and pins are named `key`."""

    key: str
    repository: str
    revision: str
    response: ResponseKind
    folder: str  # Of its arrays, in $TLKIT_DATA or the cache.


@functools.cache
def pins() -> dict[str, Any]:
    """By collection: its arrays' `digest`, and the bytes and SHA-256 of its `files`, if known."""
    return dict(json.loads(Path(__file__).with_name("pins.json").read_bytes()))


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


def suite_of(collection: Origin) -> Suite:
    folder = _prepared(collection) or _prepare(collection)
    try:
        files = sorted(folder.glob("*.npz"), key=lambda file: file.name)
        domains = {file.stem: _read(file) for file in files}
        _require_pinned(collection, domains)
    except Exception as error:
        raise Unavailable(f"{folder}: {error} Delete that folder to build it again.") from error
    response = collection.response
    return Suite(
        {name: _domain(name, arrays) for name, arrays in domains.items()},
        _fixed_tasks(domains)[: _MOST_TASKS[response]],
        response=response,
    )


def announce_downloads(name: str, collections: Sequence[Origin]) -> None:
    """Say how much must be downloaded, if anything."""
    sizes, unknown = {}, []
    for collection in (c for c in collections if not _prepared(c)):
        raw = folders(f"field/raw/{collection.repository}")
        files = pins()[collection.key]["files"]
        unknown += [] if files else [collection.key]
        for file, (size, sha256) in files.items():
            if not any((folder / file).is_file() for folder in raw):
                sizes[sha256] = size
    parts = [f"{max(sum(sizes.values()) / 1e6, 0.1):.1f} MB"] if sizes else []
    if unknown:
        parts.append(f"the files of {', '.join(unknown)}, whose size is not recorded,")
    if parts:
        _log.warning("%s: downloading %s into %s", name, " and ".join(parts), folders("field")[-1])


def built(collection: Origin, hashes: Mapping[str, str]) -> dict[str, Arrays]:
    """Each domain's arrays, by its recipe, in the order of their files' names."""
    from tlkit_datasets.field.recipes import recipe_for, shaping

    files = shaping.Files(collection.repository, collection.revision, hashes)
    rows = recipe_for(collection.key)(files)
    is_values = collection.response == "values"
    domains = shaping.with_values(rows) if is_values else shaping.with_classes(rows)
    return {name: domains[name] for name in sorted(domains, key=lambda name: f"{name}.npz")}


def _prepared(collection: Origin) -> Path | None:
    places = folders(collection.folder)
    return next((place for place in places if place.is_dir()), None)


def _prepare(collection: Origin) -> Path:
    """Build the arrays and put them in the cache, all or none."""
    announce_downloads(collection.key, [collection])
    hashes = {file: sha256 for file, (_, sha256) in pins()[collection.key]["files"].items()}
    folder = folders(collection.folder)[-1]
    try:
        domains = built(collection, hashes)
        _require_pinned(collection, domains)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (unfinished := Path(scratch, "arrays")).mkdir()
            for name, arrays in domains.items():
                np.savez_compressed(unfinished / f"{name}.npz", **arrays)
            return _prepared(collection) or unfinished.rename(folder)
    except ImportError as error:
        raise Unavailable(f'It needs {error.name}. Run: pip install "tlkit[benchmark]"') from error
    except Unavailable:
        raise
    except Exception as error:
        raw = folders(f"field/raw/{collection.repository}")[-1]
        raise Unavailable(
            f"{collection.key} could not be built ({error}). To download it anew, delete {raw}."
        ) from error


def _read(file: Path) -> Arrays:
    with file.open("rb") as opened:
        return dict(np.load(opened))


def _require_pinned(collection: Origin, domains: Mapping[str, Arrays]) -> None:
    (layout, mean), pinned = digest(domains), pins()[collection.key]["digest"]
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
