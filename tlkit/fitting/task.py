"""From matrices and domains to a validated task."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, as_matrix, dense, require_finite, stacked
from tlkit.core.columns import Columns, positions
from tlkit.core.domain import Domain, same_columns
from tlkit.core.errors import InputError, listing
from tlkit.core.response import Classes, Response
from tlkit.core.task import Labelled, Pairs, Pretrained, Task, Unlabelled


@attrs.frozen(eq=False)
class NamedRows:
    """Rows that a schema has already made a matrix of, with the names of its columns."""

    X: Array
    names: Columns


def joined(matrices: Sequence[Array]) -> Array:
    """One below the other. A single one is not copied."""
    return stacked(matrices) if len(matrices) > 1 else matrices[0]


def task_of(
    source: Any,
    target: Any = None,
    shots: Any = None,
    *,
    pairs: Any = None,
    response: str | None = None,
) -> Task:
    pretrained = source if isinstance(source, Pretrained) else None
    if pretrained:
        found = pretrained.response
        if response not in (None, found.kind):
            raise InputError(f"source: the model predicts {found.kind}, not {response}.")
        no_labels = found.encode(np.empty(0), "source")[0]
        rows = Labelled(np.empty((0, source.n_features)), no_labels, columns=source.columns)
    else:
        domain = _without_gaps(source, "source")
        found = domain.response(response)
        rows = _labelled(domain, found)
    labelled = None
    if shots is not None:
        labelled = _labelled(_without_gaps(shots, "shots").ordered_like(rows.columns), found)
    # Without unlabelled rows, the shots, the pairs or the source show what target rows look like.
    seen = {} if labelled is None else {"shots": labelled.unlabelled()}
    paired = None if pairs is None else _pairs(pairs, rows, _columns(seen, rows))
    seen |= {} if paired is None else {"pairs": paired[1]}
    if target is not None:
        seen["target"] = _unlabelled(target, "target", _columns(seen, rows))
    _require_alike(seen)
    like = next(iter(seen.values()), rows)
    X = seen["target"].X if target is not None else like.X[:0]
    columns = next((part.columns for part in seen.values() if part.columns), like.columns)
    both = None if paired is None else Pairs(dense(paired[0].X), dense(paired[1].X))
    return Task(rows, Unlabelled(X, columns), labelled, pretrained, response=found, pairs=both)


def _columns(seen: dict[str, Unlabelled], source: Labelled) -> Columns:
    return next((part.columns for part in seen.values() if part.columns), source.columns)


def _without_gaps(data: Any, name: str) -> Domain:
    domain = Domain.of(data, name)
    if not isinstance(data, tuple | list):  # Only a ready-made Domain may have let NaN through.
        require_finite(domain.X, domain.name, domain.columns)
    return domain


def _labelled(domain: Domain, response: Response) -> Labelled:
    rows, unseen = domain.encoded(response, anonymous=True)
    if unseen and isinstance(response, Classes):
        raise InputError(
            f"shots: the source has no label {listing(map(repr, unseen))}. "
            f"Its labels are {listing(map(repr, response.labels.tolist()))}."
        )
    return rows


def _unlabelled(rows: Any, where: str, columns: Columns) -> Unlabelled:
    rows, names = (rows.X, rows.names) if isinstance(rows, NamedRows) else (rows, None)
    X = as_matrix(rows, where, names)
    order = same_columns(columns, names)
    if order is None:
        return Unlabelled(X, names)
    return Unlabelled(X if order == sorted(order) else X[:, order], columns)


def _pairs(pairs: Any, source: Labelled, columns: Columns) -> tuple[Unlabelled, Unlabelled]:
    ours = _unlabelled(pairs[0], "pairs on the source", source.columns)
    theirs = _unlabelled(pairs[1], "pairs on the target", columns)
    if len(ours) != len(theirs) or not len(ours):
        raise InputError(
            f"pairs: there are {len(ours)} rows on the source and {len(theirs)} on the target, but "
            "row i of each must be one sample."
        )
    _require_alike({"source": source.unlabelled(), "pairs on the source": ours}, "source")
    return ours, theirs


def _require_alike(parts: dict[str, Unlabelled], domain: str = "target") -> None:
    """All are rows of one domain, so they have the first one's features."""
    for first, rows in list(parts.items())[:1]:
        for other, more in parts.items():
            if rows.columns and more.columns and rows.columns != more.columns:
                positions(rows.columns, more.columns, other)
            if rows.X.shape[1] != more.X.shape[1]:
                raise InputError(
                    f"The {first} have {rows.X.shape[1]} features and the {other} has "
                    f"{more.X.shape[1]}, but both must be rows of the {domain} domain."
                )
