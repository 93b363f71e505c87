"""What the recipes share: cutting tables into domains, and making those into arrays.

A recipe has its collection's name. It reads `Files`, and gives each domain's name and `Rows`.
No recipe looks at labels to build a feature.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

Table: TypeAlias = Any  # One of pandas' frames or columns.


class Rows(NamedTuple):
    """One domain. For values, `y` is a table or a dict, which names the outputs."""

    X: Any
    y: Any
    groups: Any = None
    sample: Any = None  # Equal for rows of two domains that measure one thing.


Domains: TypeAlias = Iterator[tuple[str, Rows]]


def columns(table: Table, names: str) -> Table:
    """Those with these names, which spaces separate."""
    return table[names.split()]


def bands(values: Any, edges: Any, names: str) -> Any:
    """The name of the band that each value falls in."""
    return np.array(names.split())[np.digitize(np.asarray(values, float), edges)]


def numbered(prefix: str, values: Any) -> list[str]:
    """A neutral name for each distinct value, in order of appearance."""
    return [f"{prefix}{code + 1}" for code in pd.factorize(np.asarray(values))[0]]


def commonest(values: Table, count: int) -> list[str]:
    return list(values.value_counts(sort=False).nlargest(count).index)


def split(X: Any, y: Any, by: Any, groups: Any = None, keep: Iterable[str] = ()) -> Domains:
    """One table, cut into domains `by` a name for each row. Text becomes indicators."""
    X, by = pd.get_dummies(pd.DataFrame(X), dtype=float), np.asarray(by).astype(str)
    y = pd.DataFrame(y) if isinstance(y, dict | pd.DataFrame) else np.asarray(y)
    whole = Rows(X, y, None if groups is None else np.asarray(groups))
    return ((str(name), _cut(whole, by == name)) for name in list(keep) or np.unique(by))


def thinned(rows: Rows, most: int = 3000) -> Rows:
    """At most so many, drawn at random and left in their order."""
    count = len(rows.X)
    drawn = np.random.default_rng(0).choice(count, min(most, count), replace=False)
    return _cut(rows, np.isin(np.arange(count), drawn))


def _cut(rows: Rows, mask: Any) -> Rows:
    return Rows(*(None if part is None else part[mask] for part in rows))


def with_classes(domains: dict[str, Rows], most: int = 2000) -> dict[str, dict[str, Any]]:
    """Constant columns go, gaps get the median of all domains, and rows are shuffled and cut."""
    tables = {
        name: pd.DataFrame(rows.X).astype(float).replace([np.inf, -np.inf], np.nan)
        for name, rows in domains.items()
    }
    whole = pd.concat(tables.values())
    medians = whole.loc[:, whole.nunique() > 1].median()
    classes = np.unique(np.concatenate([np.asarray(rows.y) for rows in domains.values()]))
    found = {}
    for name, (_, y, groups, _) in domains.items():
        kept = np.random.default_rng(0).permutation(len(y))[:most]
        found[name] = {
            "X": tables[name][medians.index].fillna(medians).to_numpy(np.float32)[kept],
            "y": np.searchsorted(classes, np.asarray(y)[kept]),
            "classes": classes.astype(str),
        }
        if groups is not None:
            found[name]["groups"] = pd.factorize(np.asarray(groups)[kept])[0]
    return found


def with_values(domains: dict[str, Rows]) -> dict[str, dict[str, Any]]:
    found = {}
    for name, (X, y, groups, sample) in domains.items():
        y, ids = pd.DataFrame(y), {"groups": groups, "sample": sample}
        found[name] = {
            "X": np.asarray(X, np.float32),
            "y": y.to_numpy(float),
            "targets": np.array(y.columns, str),
        } | {key: np.asarray(values) for key, values in ids.items() if values is not None}
    return found
