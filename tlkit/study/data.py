"""The domains of a study, and which of them are paired as tasks."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit import preprocessing
from tlkit.core.dataset import Dataset, Preprocessing, Suite
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing, unknown
from tlkit.study.parts import Parts
from tlkit.study.study import Study
from tlkit.tables.options import FileOptions

ALL_PAIRS, LEAVE_ONE_OUT = "all-pairs", "leave-one-out"


@attrs.frozen(eq=False)
class Pair:
    """One task: two domains of a dataset, by name and as rows."""

    dataset: str
    names: tuple[str, str]
    source: Domain
    target: Domain
    preprocessing: Sequence[Preprocessing]


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def load_suites(study: Study, parts: Parts) -> dict[str, Suite]:
    """By label. A user's own data has the empty label."""
    if study.source is None and study.target is None:
        datasets = [parts.add(entry, Dataset.kind) for entry in study.dataset or ["digits"]]
        return {label: d.load() for p in datasets for label, d in p.labelled_variants().items()}
    if study.dataset:
        raise InputError("Give either a dataset, or a source and a target, not both.")
    if is_path(study.source) and (study.target is None or is_path(study.target)):
        from tlkit.tables.domains import read_suite

        options = parts.add(FileOptions(), FileOptions.kind).component
        return {"": read_suite(Path(study.source), study.target and Path(study.target), options)}
    if study.source is None or study.target is None:
        raise InputError("Give both a source and a target.")
    target = study.target
    if hasattr(target, "shape"):
        target = Domain(target, [], labelled=np.zeros(target.shape[:1], bool), name="target")
    domains = {"source": Domain.of(study.source, "source"), "target": Domain.of(target, "target")}
    return {"": Suite(domains, [("source", "target")])}


def pairs_of(suites: Mapping[str, Suite], study: Study) -> list[Pair]:
    """A task that names domains applies to each dataset that has them."""
    shared = [preprocessing.named(s) if isinstance(s, str) else s for s in study.preprocessing]
    pairs = {}
    for wanted in study.tasks or [None]:
        refusals = []
        for label, suite in suites.items():
            try:
                tasks = list(_tasks(wanted, suite))
            except InputError as refusal:
                refusals.append(refusal)
                continue
            for sources, target in tasks:
                names, steps = ("+".join(sources), target), (*suite.preprocessing, *shared)
                source = _pooled([suite.domains[name] for name in sources], names[0])
                rows = suite.domains[target].ordered_like(source.columns)
                pairs[label, names] = Pair(label, names, source, rows, steps)
        if len(refusals) == len(suites):
            raise refusals[0]
    if not pairs:
        raise InputError("There are no tasks: they need two domains, one of them with labels.")
    return list(pairs.values())


def _tasks(wanted: Any, suite: Suite) -> Iterator[tuple[Sequence[str], str]]:
    if wanted is None or wanted == ALL_PAIRS:
        pairs = suite.tasks if wanted is None else itertools.permutations(suite.domains, 2)
        yield from (([source], target) for source, target in pairs)
    elif wanted == LEAVE_ONE_OUT:
        yield from (([n for n in suite.domains if n != left], left) for left in suite.domains)
    else:
        names = wanted.split(":") if isinstance(wanted, str) else wanted
        if len(names) != 2:
            examples = listing((":".join(pair) for pair in suite.tasks), most=2)
            raise InputError(
                f"A task is {ALL_PAIRS}, {LEAVE_ONE_OUT} or SOURCE:TARGET, as in {examples}; "
                f"not {wanted!r}."
            )
        sources = [names[0]] if names[0] in suite.domains else names[0].split("+")
        for name in (*sources, names[1]):
            if name not in suite.domains:
                raise unknown("domain", name, suite.domains)
        yield sources, names[1]


def _pooled(domains: Sequence[Domain], name: str) -> Domain:
    """Several sources as one. Each keeps its own groups."""
    first, *others = domains
    if unlabelled := [domain.name for domain in domains if not len(domain.y)]:
        raise InputError(f"{unlabelled[0]} has no labels, so it cannot be a source.")
    if not others:
        return first
    domains = [domain.ordered_like(first.columns) for domain in domains]
    if len({(d.X.shape[1], d.columns, d.y.dtype.kind in "US") for d in domains}) > 1:
        raise InputError(f"{name} cannot be pooled: their features or kinds of label differ.")
    groups = [
        np.char.add(f"{n} ", d.groups.astype(str))
        for n, d in enumerate(domains)
        if d.groups is not None
    ]
    return Domain(
        np.vstack([domain.X for domain in domains]),
        np.concatenate([domain.y for domain in domains]),
        groups=np.concatenate(groups) if len(groups) == len(domains) else None,
        columns=first.columns,
        gaps=True,
        name=name,
    )
