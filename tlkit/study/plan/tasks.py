"""Loading a study's datasets, folders, files or arrays, and pairing their domains as tasks."""

import functools
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit import preprocessing
from tlkit.core.arrays import is_sparse
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, Unavailable
from tlkit.core.interfaces import Dataset, Preprocessing, Suite
from tlkit.core.response import Response
from tlkit.study.plan.components import Resolver, as_table
from tlkit.study.plan.study import Study
from tlkit.study.records import TaskName
from tlkit.study.sharing import borrowed
from tlkit.tables.domains import read_domains, read_suite, split_task
from tlkit.tables.locations import is_path
from tlkit.tables.reading import needs_reading
from tlkit.tables.schema import Schema

Loaded = tuple[Suite, Mapping[str, Schema]]  # Only domains from files and frames have a schema.
ALL_PAIRS, LEAVE_ONE_OUT = "all-pairs", "leave-one-out"
_log = logging.getLogger(__name__)


@attrs.frozen(kw_only=True)
class FolderOfDomains(Dataset):
    """A folder whose files are its domains."""

    name = "folder"

    path: Path = attrs.field(metadata={"parameter": False})

    def load(self) -> Suite:
        return read_suite(self.path)


@attrs.frozen
class StudyData:
    """The `datasets` that a study names, their `collections`, and why some of those are `missing`.

    `suites` are by label, which is empty for the data in `source` and `target`.
    """

    suites: dict[str, Loaded] = attrs.field(factory=dict)
    datasets: list[Dataset] = attrs.field(factory=list)
    collections: dict[str, Dataset] = attrs.field(factory=dict)
    missing: dict[str, str] = attrs.field(factory=dict)

    def declared(self, what: str) -> Any:
        """The `baseline` or the `protocols` of the datasets, if they agree."""
        found = [getattr(dataset, what) for dataset in self.datasets]
        return found[0] if found and found.count(found[0]) == len(found) else None

    @property
    def folders(self) -> list[Path]:
        return [dataset.path for dataset in self.datasets if isinstance(dataset, FolderOfDomains)]

    def add_collections(self, collections: Mapping[str, Dataset]) -> None:
        for label, collection in collections.items():
            try:
                self.suites[label], self.collections[label] = (collection.load(), {}), collection
            except Unavailable as reason:
                _log.warning("Leaving out %s: %s", label, reason)
                self.missing[label] = str(reason)
        if collections.keys() <= self.missing.keys():
            raise Unavailable(f"No collection can be had. {next(iter(self.missing.values()))}")


def load_data(study: Study, resolver: Resolver) -> StudyData:
    def read(source: Any, target: Any = None) -> Loaded:
        has_cells = needs_reading(source) or needs_reading(target)
        options = resolver.file_options() if has_cells else None
        return read_domains(source, target, options, study.response)

    if study.source is None and study.target is None:
        data = StudyData()
        for entry in study.dataset or resolver.registry.role("dataset:default")[:1]:
            configured = resolver.add(_with_folder(entry, resolver), Dataset.kind)
            for label, dataset in configured.labelled_variants().items():
                data.datasets.append(dataset)
                if isinstance(dataset, FolderOfDomains):
                    data.suites[label] = read(dataset.path)
                elif members := dataset.collections():
                    point = label.removeprefix(configured.label)  # Of a sweep, as in [size=9].
                    data.add_collections({member.name + point: member for member in members})
                else:
                    data.suites[label] = dataset.load(), {}
        return data
    if study.dataset:
        raise InputError("Give either a dataset, or a source and a target, not both.")
    if study.source is None:
        raise InputError("Give both a source and a target.")
    return StudyData({"": read(*map(_without_copy, (study.source, study.target)))})


def _without_copy(data: Any) -> Any:
    is_pair = isinstance(data, tuple) and len(data) > 1
    return (borrowed(data[0]), *data[1:]) if is_pair else borrowed(data)


def _with_folder(entry: Any, resolver: Resolver) -> Any:
    """A registered name wins over a folder of that name, which `./name` gives."""
    table = as_table(entry, Dataset.kind)
    name = table["name"]
    if not is_path(name) or name in resolver.registry.components:
        return entry
    if not (path := Path(name)).is_dir():
        if path.name == name and not path.exists():
            return entry  # A mistyped name, which the registry explains.
        raise InputError(f"The dataset {name} is no folder. For a file, use --source.")
    is_taken = path.resolve().name in (*resolver.resolved, *resolver.registry.components)
    label = "/".join(path.resolve().parts[-2:]) if is_taken else path.resolve().name
    return {"label": label, **table, "name": FolderOfDomains(path=path)}


@attrs.frozen(eq=False, slots=False)
class Transfer:
    """One task before it is split. It `is_named` if the user asked for it in particular."""

    dataset: str
    sources: Mapping[str, Domain]
    target_name: str
    target: Domain
    preprocessing: Sequence[Preprocessing]
    kind: str | None  # Of the response, where the labels need not show it.
    schemas: Mapping[str, Schema]
    is_named: bool

    @property
    def name(self) -> TaskName:
        return self.dataset, "+".join(self.sources), self.target_name

    @property
    def source(self) -> Domain:
        """All sources together. It is not kept, as every task of a study would hold a copy."""
        return Domain.pooled(self.sources)

    @functools.cached_property
    def response(self) -> Response:
        return self.source.response(self.kind)

    @property
    def shares_samples(self) -> bool:
        """Whether some sample was measured in a source and in the target."""
        if (theirs := self.target.samples) is None:
            return False
        ours = [domain.samples for domain in self.sources.values() if domain.samples is not None]
        return any(np.isin(theirs[theirs != ""], samples).any() for samples in ours)

    def require_two_domains(self) -> None:
        for name, source in self.sources.items():
            if len(self.target.y) and same_rows(source.X, self.target.X):
                raise InputError(
                    f"{name} and {self.target_name} hold the same rows, so every method would be "
                    "scored on what it learned from."
                )


def same_rows(first: Any, second: Any) -> bool:
    if first.shape != second.shape or is_sparse(first) != is_sparse(second):
        return False
    if is_sparse(first):
        return not (first != second).nnz
    return all(np.array_equal(first[:n], second[:n], equal_nan=True) for n in (1, None))


def transfers_of(suites: Mapping[str, Loaded], study: Study) -> list[Transfer]:
    """A task that names domains applies to each dataset that has them."""
    shared = [preprocessing.named(s) if isinstance(s, str) else s for s in study.preprocessing]
    transfers = {}
    for wanted in study.tasks or [None]:
        refusals = []
        for label, (suite, schemas) in suites.items():
            try:
                tasks = list(_tasks(wanted, suite))
            except InputError as refusal:
                refusals.append(refusal)
                continue
            for names, target in tasks:
                sources = {name: suite.domains[name] for name in names}
                columns = next((d.columns for d in sources.values() if d.columns), None)
                transfer = Transfer(
                    label,
                    sources,
                    target,
                    suite.domains[target].ordered_like(columns),
                    (*suite.preprocessing, *shared),
                    study.response or suite.response,
                    schemas,
                    is_named=wanted not in (None, ALL_PAIRS, LEAVE_ONE_OUT),
                )
                transfers[transfer.name] = transfer
        if len(refusals) == len(suites):
            raise refusals[0]
    if not transfers:
        raise InputError("There are no tasks: they need two domains, one of them with labels.")
    return list(transfers.values())


def _tasks(wanted: Any, suite: Suite) -> Iterator[tuple[Sequence[str], str]]:
    if wanted == LEAVE_ONE_OUT:
        labelled = [name for name, domain in suite.domains.items() if len(domain.y)]
        tasks = (([name for name in labelled if name != left], left) for left in suite.domains)
        yield from (task for task in tasks if task[0])
    elif wanted == ALL_PAIRS:
        yield from (([one], other) for one, other in itertools.permutations(suite.domains, 2))
    else:
        yield from (
            split_task(t, suite.domains) for t in (suite.tasks if wanted is None else [wanted])
        )
