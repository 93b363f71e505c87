"""The collections, each a set of domains, built from their recipes when first asked for."""

import itertools
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from tlkit_datasets.files import folders

from .recipes import RECIPES, Arrays

Kind = Literal["classes", "values"]


def collections(kind: Kind, only: Collection[str] = ()) -> Iterator[tuple[str, dict[str, Arrays]]]:
    """Each collection's name, and its domains by name."""
    if unknown := set(only).difference(*RECIPES.values()):
        raise ValueError(f"There is no collection called {', '.join(sorted(unknown))}.")
    for name in sorted(RECIPES[kind]):
        if name in only or not only:
            files = sorted(_folder(kind, name).glob("*.npz"), key=lambda file: file.name)
            yield name, {file.stem: dict(np.load(file)) for file in files}


def ordered_pairs(domains: dict[str, Arrays]) -> list[tuple[str, str]]:
    """Every source and target, in a fixed random order."""
    pairs = list(itertools.permutations(domains, 2))
    return [pairs[at] for at in np.random.default_rng(1).permutation(len(pairs))]


def _folder(kind: Kind, name: str) -> Path:
    *_, cache = places = folders(f"field/{kind}/{name}")
    for folder in places:
        if folder.is_dir():
            return folder
    cache.parent.mkdir(parents=True, exist_ok=True)
    domains = RECIPES[kind][name]()
    unfinished = Path(tempfile.mkdtemp(dir=cache.parent))
    for domain, arrays in domains.items():
        np.savez_compressed(unfinished / f"{domain}.npz", **arrays)
    return unfinished.rename(cache)
