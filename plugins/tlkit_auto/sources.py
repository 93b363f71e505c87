"""Several sources: each is adapted by itself, and counts the more the nearer it is.

Pooling alone blurs the classes with the differences between the sources. The pool keeps at least a
quarter of the weight. The rest goes to the sources in proportion to d⁻⁷, where d is the typical
distance from a target row to that source's nearest row.
"""

import attrs
import numpy as np
import scipy

from tlkit import Array, Codes, Rng, Task, dense
from tlkit.adapt.scaling import scaled
from tlkit.numerics import squared_distances
from tlkit.parts import Vote
from tlkit_auto.candidates import Candidates, Choice, by_evidence, listed, notable

_ROWS = 500  # Of each domain, to measure the distances on.
_STEEPNESS = 7.0  # A source's weight falls with this power of its distance.
_POOLED = 0.25  # The least weight of all sources together.
_MOST_APART = 6
_POOL = "all pooled"


def kept_apart(task: Task, pool: Candidates, anchors: int, rng: Rng) -> Choice:
    """A source that lacks a class, or is not among the nearest, speaks only through the pool."""
    sources, nearness = task.sources, _nearness(task, pool, rng)
    nearest = list(notable(nearness))[:_MOST_APART]
    apart = [name for name in nearest if len(np.unique(sources[name].y)) == task.n_classes]
    weights = {name: (1 - _POOLED) * nearness[name] for name in apart}
    weights[_POOL] = 1 - sum(weights.values())
    together = by_evidence(pool)
    members = {_POOL: together.vote}
    for name in apart:
        alone = Candidates(attrs.evolve(task, source=sources[name]), anchors // 2, rng)
        members[name] = by_evidence(alone).vote
    explanation = f"Sources, weighed by nearness to the target: {listed(weights)}."
    explanation += f"\nFor the pool:\n{together.explanation}"
    return attrs.evolve(together, vote=Vote(members, weights), explanation=explanation)


def _nearness(task: Task, pool: Candidates, rng: Rng) -> dict[str, float]:
    """Weights by the typical distance from a target row to the nearest row of each source."""
    source, target, origins = pool.dense.source, pool.dense.target, task.source.origins
    assert origins is not None

    def sample(rows: Array, among: Codes) -> Array:
        return dense(rows[rng.permutation(among)[:_ROWS]])

    theirs = sample(target, np.arange(len(target)))
    ours = {
        str(name): sample(source, np.flatnonzero(origins == name)) for name in np.unique(origins)
    }
    domains = scaled(np.vstack(list(ours.values())), theirs, "both")
    parts = np.split(domains.source, np.cumsum([len(X) for X in ours.values()])[:-1])
    squares = [squared_distances(domains.target, X).min(axis=1) for X in parts]
    weights = scipy.special.softmax(-_STEEPNESS * np.log(np.array(squares) + 0.01).mean(axis=1) / 2)
    return dict(zip(ours, map(float, weights), strict=True))
