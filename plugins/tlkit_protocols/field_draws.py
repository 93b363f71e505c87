"""The fixed draws of the field protocols. Published scores depend on every one, in its order."""

import itertools
from collections.abc import Iterator

import attrs
import numpy as np

from tlkit import Codes, Domain, InputError, Labelled, Suite
from tlkit_protocols.sampling import halve, twins

_POOL, _SCORED = "pool", "scored"  # The origins of a drawn target's rows.
_TASKS_OF_VALUES, _MOST_SEEN, _MOST_SCORED = 10, 500, 1000
_FEWEST_IN_CUT, _SIZES_OF_CUT = 15, (60, 300)


def ungrouped(domain: Domain) -> Domain:
    if domain.groups is None:
        return domain
    kept = {name: getattr(domain, name) for name in ("columns", "name", "samples", "weights")}
    return Domain(domain.X, domain.y, gaps=True, **kept)


def halves(target: Labelled, n_shots: int) -> tuple[Labelled, Labelled, Labelled]:
    """The shots, the rest of their half, and the other half."""
    rng = np.random.default_rng(0)
    if target.groups is None:
        pool, scored = map(target.take, np.array_split(rng.permutation(len(target)), 2))
    else:
        pool, scored = halve(target, rng)
    is_shot = np.arange(len(pool)) < n_shots
    return pool.take(is_shot), pool.take(~is_shot), scored


def divided(source: Labelled, target: Labelled) -> tuple[Labelled, Labelled, Labelled]:
    """The source, pool and scored rows of a task of values, as drawn, or else by halving."""
    if target.origins is not None:
        plain = attrs.evolve(target, origins=None)
        return source, plain.take(target.origins == _POOL), plain.take(target.origins == _SCORED)
    rng = np.random.default_rng(0)
    pool, scored = halve(target, rng)
    if source.samples is None or target.samples is None:
        return source, pool, scored
    source, pool = twins(source, pool)
    order = rng.permutation(len(pool))
    return source.take(order), pool.take(order), scored


def reshared(y: Codes) -> Iterator[Codes]:
    """The rows of each cut. A class that is too small for its share gives all that it has."""
    rng = np.random.default_rng(len(y))
    order = rng.permutation(len(y))
    members = [order[y[order] == code] for code in rng.permutation(np.unique(y))]
    sizes, count = np.array([len(rows) for rows in members]), len(members)
    place, cuts = np.arange(count), []
    mostly_first = np.where(place == 0, 0.8, 0.2 / max(count - 1, 1))
    half, last = place < (count + 1) // 2, place == count - 1
    for weights in rng.dirichlet(np.ones(count)), mostly_first, half, last:
        shares = weights / weights.sum()
        total = np.clip(np.min(sizes[shares > 0] / shares[shares > 0]), *_SIZES_OF_CUT)
        kept = [rows[: round(total * share)] for rows, share in zip(members, shares, strict=True)]
        cuts.append(rng.permutation(np.concatenate(kept)))
    return (cut for cut in [*cuts, order[:20]] if len(cut) >= _FEWEST_IN_CUT)


def drawn_tasks(suite: Suite) -> Suite:
    """Ten tasks, which go round the suite's own and round the outputs."""
    domains, tasks = {}, []
    for number, names in zip(range(_TASKS_OF_VALUES), itertools.cycle(suite.tasks)):
        tasks.append(drawn := (f"{names[0]} #{number}", f"{names[1]} #{number}"))
        source, target = (suite.domains[name] for name in names)
        domains[drawn[0]], domains[drawn[1]] = _drawn(source, target, number)
    return attrs.evolve(suite, domains=domains, tasks=tasks, response="values")


def _drawn(source: Domain, target: Domain, number: int) -> tuple[Domain, Domain]:
    """No group or sample is both pooled and scored. A paired source is the pool's twin."""
    rng = np.random.default_rng(number)
    ids = target.groups if target.samples is None else target.samples
    units = np.arange(len(target.y)) if ids is None else ids
    if np.char.isdigit(units.astype(str)).all():  # Samples are text, in which 10 comes before 2.
        units = units.astype(int)
    shuffled = rng.permutation(np.unique(units))
    in_pool = np.isin(units, shuffled[: (len(shuffled) + 1) // 2])
    pool = rng.permutation(np.flatnonzero(in_pool))[:_MOST_SEEN]
    scored = rng.permutation(np.flatnonzero(~in_pool))[:_MOST_SCORED]
    kept = rng.permutation(len(source.y))[:_MOST_SEEN]
    if source.samples is not None and target.samples is not None:
        are_twins = target.samples[pool, None] == source.samples
        if not are_twins.any(axis=1).all():
            raise InputError(f"{source.name} lacks some samples of {target.name}.")
        kept = are_twins.argmax(axis=1)
    parts = np.repeat([_POOL, _SCORED], [len(pool), len(scored)])
    whole = _one_output(target, np.r_[pool, scored], number).marked(origins=parts)
    return _one_output(source, kept, number), whole


def _one_output(domain: Domain, rows: Codes, number: int) -> Domain:
    y = domain.y.reshape(len(domain.y), -1)
    at = number % y.shape[1]
    return Domain(
        domain.X[rows],
        y[rows, at],
        columns=domain.columns,
        gaps=True,
        name=domain.name,
        outputs=domain.outputs and domain.outputs[at : at + 1],
        samples=None if domain.samples is None else domain.samples[rows],
    )
