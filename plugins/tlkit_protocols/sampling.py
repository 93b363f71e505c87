"""Drawing halves, shots, standards and classes from the domains."""

import attrs
import numpy as np

from tlkit import Array, Codes, InputError, Labelled, Rng

_ENOUGH_ROWS = 100


def halve(rows: Labelled, rng: Rng) -> tuple[Labelled, Labelled]:
    """Two shuffled halves, as even as whole groups allow. Labels play no part."""
    _, group_of_row, sizes = np.unique(_units(rows), return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        unit = "row" if rows.groups is None else "group"
        raise InputError(f"The target has one {unit}, so it cannot be halved.")
    order = rng.permutation(len(sizes))
    cut = 1 + np.abs(np.cumsum(sizes[order])[:-1] - len(rows) / 2).argmin()
    in_first = np.isin(group_of_row, order[:cut])
    first, second = (rng.permutation(np.flatnonzero(side)) for side in (in_first, ~in_first))
    return rows.take(first), rows.take(second)


def _units(rows: Labelled) -> Codes:
    """Equal for rows that must stay together: those linked by a group or by a sample."""
    units = np.arange(len(rows)) if rows.groups is None else rows.groups
    if rows.samples is None:
        return units
    import scipy.sparse.csgraph

    named = np.flatnonzero(rows.samples != "")
    units = np.unique(units, return_inverse=True)[1]
    _, first, sample = np.unique(rows.samples[named], return_index=True, return_inverse=True)
    ends = units[named], units[named[first[sample]]]
    links = scipy.sparse.coo_array((np.ones(len(named)), ends), shape=(len(rows), len(rows)))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1][units].astype(int)


def without_classes(rows: Labelled, source: Labelled, withheld: int, rng: Rng) -> Labelled:
    """The rows whose class the source has, less `withheld` of those classes."""
    classes = np.intersect1d(rows.y, source.y)
    if withheld >= len(classes):
        raise InputError(
            f"No shots are left: the unlabelled half of the target has {len(classes)} of the "
            f"source's classes, and {withheld} are withheld."
        )
    return rows.take(np.isin(rows.y, rng.permutation(classes)[withheld:]))


def richest_group(rows: Labelled, per_class: int, rng: Rng) -> Labelled:
    """The group with the most classes, then the most shots to give. Ties are drawn at random."""
    if rows.groups is None:
        return rows
    _, group_of_row = np.unique(rows.groups, return_inverse=True)
    counts = np.zeros((group_of_row.max() + 1, rows.y.max() + 1), dtype=np.intp)
    np.add.at(counts, (group_of_row, rows.y), 1)
    keys = rng.random(len(counts)), counts.clip(max=per_class).sum(axis=1), (counts > 0).sum(axis=1)
    return rows.take(group_of_row == np.lexsort(keys)[-1])


def draw_per_class(rows: Labelled, per_class: int, rng: Rng) -> Labelled:
    """Up to `per_class` random rows of each class."""
    order = rng.permutation(len(rows))
    chosen = [order[rows.y[order] == code][:per_class] for code in np.unique(rows.y)]
    return rows.take(np.concatenate(chosen))


def twins(source: Labelled, target: Labelled) -> tuple[Labelled, Labelled]:
    """One row from each domain for every sample that both have, in the same order."""
    if source.samples is None or target.samples is None:
        raise InputError(
            "Pairs need each row's sample in both domains. Name its column with --pair-by, or "
            "give `samples` to each Domain."
        )
    names, ours, theirs = np.intersect1d(source.samples, target.samples, return_indices=True)
    if not (named := names != "").any():
        raise InputError("No sample of the target's unscored half was measured in the source.")
    return source.take(ours[named]), target.take(theirs[named])


def furthest_apart(X: Array, count: int) -> Codes:
    """Kennard and Stone's choice: the two furthest rows, then always the furthest from those."""
    from scipy.spatial.distance import cdist

    chosen = [int(np.argmax([cdist(row[None], X).max() for row in X]))]
    distances = np.full(len(X), np.inf)
    while len(chosen) < min(count, len(X)):
        distances = np.minimum(distances, cdist(X[chosen[-1:]], X)[0])
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    return np.array(chosen)


def with_fewer_classes(
    rows: Labelled, other: Labelled, count: int | None, rng: Rng, parameter: str
) -> Labelled:
    """Without some of the classes that both domains have, by default a third. Two are left."""
    classes = np.intersect1d(rows.y, other.y)
    count = max(len(classes) // 3, 1) if count is None else count
    if count and len(classes) - count < 2:
        raise InputError(
            f"The domains share {len(classes)} classes, so with {count} {parameter} fewer than two "
            "would be left."
        )
    return rows.take(~np.isin(rows.y, rng.permutation(classes)[:count]))


def recoded(source: Labelled, target: Labelled) -> tuple[Labelled, Labelled, Codes]:
    """With the source's classes coded from 0 and the others after them; and each one's old code."""
    kept = np.unique(source.y)
    old = np.r_[kept, np.setdiff1d(np.arange(max(kept.max(), target.y.max()) + 1), kept)]
    new = old.argsort()
    return attrs.evolve(source, y=new[source.y]), attrs.evolve(target, y=new[target.y]), old


def with_drawn_shares(rows: Labelled, concentration: float, rng: Rng) -> Labelled:
    """As many rows as can have shares from a symmetric Dirichlet distribution.

    If that leaves too few, the classes that run out give all they have, and the others go on.
    """
    classes, sizes = np.unique(rows.y, return_counts=True)
    shares = rng.dirichlet(np.full(len(classes), concentration)).clip(min=1e-12)
    totals = np.sort(sizes / shares)  # At each of these, one more class runs out.
    kept = np.minimum(np.outer(totals, shares), sizes).sum(axis=1)
    enough = max(sizes.mean(), min(_ENOUGH_ROWS, len(rows) / 2))
    counts = np.maximum(np.rint(np.interp(enough, kept, totals) * shares), 1).astype(int)
    members = (rng.permutation(np.flatnonzero(rows.y == code)) for code in classes)
    return rows.take(np.concatenate([m[:n] for m, n in zip(members, counts, strict=True)]))
