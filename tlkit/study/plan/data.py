"""Loading a study's data: datasets by name, folders, and the user's files, frames or arrays."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from tlkit.core.dataset import Dataset, Suite
from tlkit.core.errors import InputError, Unavailable
from tlkit.study.plan.components import Resolver, as_table
from tlkit.study.plan.study import Study
from tlkit.tables.domains import read_domains, read_suite
from tlkit.tables.locations import is_path
from tlkit.tables.reading import needs_reading
from tlkit.tables.schema import Schema

Loaded = tuple[Suite, Mapping[str, Schema]]  # Only domains from files and frames have a schema.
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
    """The `suites` by label, the `collections` of benchmarks, and why some of those are `missing`.

    The data in `source` and `target` has the empty label.
    """

    suites: dict[str, Loaded] = attrs.field(factory=dict)
    collections: dict[str, Dataset] = attrs.field(factory=dict)
    missing: dict[str, str] = attrs.field(factory=dict)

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
    return StudyData({"": read(study.source, study.target)})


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
