"""Files of named arrays, npz and MATLAB, under the field's usual names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tlkit.core.columns import locate
from tlkit.core.errors import InputError, listing
from tlkit.core.limits import require_table_size
from tlkit.store.archive import read_archive
from tlkit.tables.options import FileOptions
from tlkit.tables.table import LABEL_NAMES, Table, table_of_arrays

_FEATURES = "X", "fts", "feas", "fea", "features", "data"
_ENDINGS = {
    "source": ("_src", "s", "_source", "_s"),
    "target": ("_tar", "t", "_target", "_t", "_tgt"),
}


def read_arrays(path: Path, options: FileOptions, role: str) -> Table:
    if path.suffix.lower() == ".npz":
        arrays: Mapping[str, Any] = read_archive(path, "an npz of plain arrays")
    else:
        from tlkit.tables.formats.matlab import read_matlab

        arrays = read_matlab(path)

    def find(names: Sequence[str], required: bool) -> Any:
        for position in locate(names, list(arrays)).values():
            array = list(arrays.values())[position]
            if hasattr(array, "toarray"):
                require_table_size(array.shape[0] * array.shape[1], path)
                return array.toarray()
            return array
        if required:
            raise InputError(f"{path}: no array named {names[0]!r}. It has: {listing(arrays)}.")
        return None

    # The file may hold both domains, or just one under its role's name.
    X = find([f"X{ending}" for ending in _ENDINGS[role]], required=False)
    labels = [f"Y{ending}" for ending in _ENDINGS[role]]
    if X is None:
        X, labels = find(_FEATURES, required=True), [*LABEL_NAMES, "gnd"]
    y = find([options.label, *labels] if options.label else labels, required=False)
    groups = find([options.group or "groups", "group"], required=options.group is not None)
    if y is not None and X.ndim == 2 and len(X) != y.size == X.shape[1]:
        X = X.T
    if not X.size:
        raise InputError(f"{path}: there are no data rows.")
    return table_of_arrays(str(path), X, label=y, group=groups)
