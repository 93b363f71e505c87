"""What the recipes share: reading public files, and turning tables into domains' arrays."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .downloads import fetch

Arrays = dict[str, np.ndarray]
Domains = dict[str, Arrays]

_MOST_ROWS = 2000


def read_csv(repository: str, name: str, **options: Any) -> pd.DataFrame:
    return pd.read_csv(fetch(repository, name), **options)


def read_r(repository: str, name: str) -> Any:
    """The one object in a file that R saved."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # It has no converter for some of R's classes.
        (found,) = rdata.read_rda(fetch(repository, name)).values()
    return found.rename(columns=str) if isinstance(found, pd.DataFrame) else found


def split(X: Any, y: Any, by: Any, groups: Any = None, keep: Sequence[str] = ()) -> Domains:
    """One table, cut into domains `by` a name for each row. Text becomes indicators."""
    X, by = pd.get_dummies(pd.DataFrame(X), dtype=float), np.asarray(by).astype(str)
    parts = [X, np.asarray(y)] + ([] if groups is None else [np.asarray(groups)])
    return with_classes({name: [p[by == name] for p in parts] for name in keep or np.unique(by)})


def with_classes(domains: Mapping[str, Sequence[Any]]) -> Domains:
    """From each domain's table, labels and perhaps groups.

    Constant columns are dropped, a gap gets its column's median over all domains, and the rows
    are shuffled and cut to 2,000.
    """
    tables = {
        name: pd.DataFrame(X).astype(float).replace([np.inf, -np.inf], np.nan)
        for name, (X, *_) in domains.items()
    }
    whole = pd.concat(tables.values())
    whole = whole.loc[:, whole.nunique() > 1]
    classes = np.unique(np.concatenate([parts[1] for parts in domains.values()]))
    found = {}
    for name, (_, y, *groups) in domains.items():
        rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
        found[name] = {
            "X": tables[name][whole.columns].fillna(whole.median()).to_numpy(np.float32)[rows],
            "y": np.searchsorted(classes, np.asarray(y)[rows]),
            "columns": np.array([str(column) for column in whole.columns]),
            "classes": np.array([str(label) for label in classes]),
        }
        if groups:
            found[name]["groups"] = pd.factorize(groups[0][rows])[0]
    return found


def with_values(X: Any, y: Any, **more: Any) -> Arrays:
    """One domain."""
    arrays = {"X": np.asarray(X, np.float32), "y": np.asarray(y, float)}
    return arrays | {name: np.asarray(column) for name, column in more.items()}
