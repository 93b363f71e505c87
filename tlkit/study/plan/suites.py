"""Loading a study's data: datasets by name, folders, and the user's files, frames or arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import attrs
import numpy as np

from tlkit.core.dataset import Dataset, Suite
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError
from tlkit.registry import Registry
from tlkit.study.plan.components import Parts, as_table
from tlkit.study.plan.study import Study
from tlkit.tables.options import FileOptions
from tlkit.tables.places import is_path


@attrs.frozen(kw_only=True)
class FolderOfDomains(Dataset):
    """A folder whose files are its domains."""

    name: ClassVar[str] = "folder"

    path: Path = attrs.field(metadata={"parameter": False})
    options: FileOptions = attrs.field(metadata={"parameter": False})
    response: str | None = attrs.field(metadata={"parameter": False})

    def load(self) -> Suite:
        return _read(self.path, None, self.options, self.response)


def load_suites(study: Study, parts: Parts, registry: Registry) -> dict[str, Suite]:
    """By label. The data in `source` and `target` has the empty label."""
    if study.source is None and study.target is None:
        entries = (_with_folder(e, study, parts, registry) for e in study.dataset or ["digits"])
        datasets = [parts.add(entry, Dataset.kind) for entry in entries]
        return {label: d.load() for p in datasets for label, d in p.labelled_variants().items()}
    if study.dataset:
        raise InputError("Give either a dataset, or a source and a target, not both.")
    if study.source is None:
        raise InputError("Give both a source and a target.")
    if study.files:
        return {"": _read(study.source, study.target, parts.file_options(), study.response)}
    target = study.target
    if hasattr(target, "shape"):
        target = Domain(target, [], labelled=np.zeros(target.shape[:1], bool), name="target")
    sources = study.source if isinstance(study.source, Mapping) else {"source": study.source}
    domains = {name: Domain.of(rows, name) for name, rows in {**sources, "target": target}.items()}
    return {"": Suite(domains, [("+".join(sources), "target")])}


def _with_folder(entry: Any, study: Study, parts: Parts, registry: Registry) -> Any:
    """A registered name wins over a folder of that name, which `./name` gives."""
    table = as_table(entry, Dataset.kind)
    name = table["name"]
    if not is_path(name) or name in registry.components:
        return entry
    if not (path := Path(name)).is_dir():
        if isinstance(name, str) and path.name == name and not path.exists():
            return entry  # A mistyped name, which the registry explains.
        raise InputError(f"The dataset {name} is no folder. For a file, use --source.")
    folder = FolderOfDomains(path=path, options=parts.file_options(), response=study.response)
    label = path.resolve().name
    return {"label": path.as_posix() if label in parts.resolved else label, **table, "name": folder}


def _read(source: Any, target: Any, options: FileOptions, response: str | None) -> Suite:
    from tlkit.tables.domains import read_suite

    return read_suite(Path(source), target and Path(target), options)
