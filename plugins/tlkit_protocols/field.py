"""The field benchmark's protocols. Their splits are fixed, so no seed changes them.

For classes they take the first few tasks of a dataset, leave out the target rows whose class the
source lacks, and ignore groups. For values they draw ten tasks of one output each, and divide each
target into a pool that methods may learn from and the rows that are scored. A task that the user
names keeps its groups and outputs.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import attrs
from attrs.validators import ge

import tlkit
from tlkit import Split

if TYPE_CHECKING:
    from tlkit import Labelled, Task


class _Fixed(tlkit.Protocol):
    most_tasks: ClassVar[int] = 6

    def arranged(self, suite: tlkit.Suite) -> tlkit.Suite:
        from tlkit_protocols.field_draws import drawn_tasks, ungrouped

        if next(iter(suite.domains.values())).response(suite.response).kind == "values":
            return drawn_tasks(suite)
        domains = {name: ungrouped(domain) for name, domain in suite.domains.items()}
        return attrs.evolve(suite, domains=domains, tasks=suite.tasks[: self.most_tasks])

    def splits(self, source: Labelled, target: Labelled, rng: tlkit.Rng) -> Iterator[Split]:
        from tlkit_protocols.field_draws import divided

        if source.y.ndim == 1:
            yield from self._of_classes(source, target.take(target.y <= source.y.max()))
            return
        source, pool, scored = divided(source, target)
        # A pool whose twins are the source would flatter methods, as unlabelled rows.
        seen = pool if source.samples is None else scored
        yield Split(self._informed(tlkit.Task(source, seen.unlabelled()), pool), scored)

    def _of_classes(self, source: Labelled, target: Labelled) -> Iterator[Split]:
        yield Split(tlkit.Task(source, target.unlabelled()), target)

    def _informed(self, task: Task, pool: Labelled) -> Task:
        """The task of values, with what this protocol gives of the pool."""
        return task


class FieldUnlabelled(_Fixed):
    """The field benchmark's fixed tasks, without target labels."""

    name = "field-unlabelled"
    responses = frozenset({"classes", "values"})


class FieldShares(_Fixed):
    """As field-unlabelled, with the class shares known about as well as from 100 earlier cases."""

    name = "field-shares"

    def _of_classes(self, source: Labelled, target: Labelled) -> Iterator[Split]:
        import numpy as np

        cases = np.random.default_rng(0).choice(target.y, 100)
        counts = np.bincount(cases, minlength=source.y.max() + 1) + 0.5
        yield Split(tlkit.Task(source, target.unlabelled(), shares=counts), target)


class FieldReshared(_Fixed):
    """As field-unlabelled on two tasks, whose targets are cut down to other class shares.

    The five cuts have random shares, one class at 80%, half of the classes, one class, and 20 rows.
    """

    name = "field-reshared"
    most_tasks = 2

    def _of_classes(self, source: Labelled, target: Labelled) -> Iterator[Split]:
        from tlkit_protocols.field_draws import reshared

        for cut in map(target.take, reshared(target.y)):
            yield Split(tlkit.Task(source, cut.unlabelled()), cut)


@attrs.frozen(kw_only=True)
class FieldShots(_Fixed):
    """The field benchmark with some random target labels.

    For classes it takes three tasks, and scores the half of each target that methods do not see.
    """

    name = "field-shots"
    responses = frozenset({"classes", "values"})
    most_tasks = 3

    shots: int = tlkit.param(20, "Labelled rows in all.", ge(1))

    def _of_classes(self, source: Labelled, target: Labelled) -> Iterator[Split]:
        from tlkit_protocols.field_draws import halves

        if len(target) < 4 * self.shots:
            raise tlkit.InputError(f"{len(target)} rows are too few for {self.shots} shots.")
        shots, seen, scored = halves(target, self.shots)
        yield Split(tlkit.Task(source, seen.unlabelled(), shots), scored)

    def _informed(self, task: Task, pool: Labelled) -> Task:
        return attrs.evolve(task, shots=pool.take(slice(self.shots)))  # type: ignore[arg-type]


@attrs.frozen(kw_only=True)
class FieldPairs(_Fixed):
    """The field benchmark for values, with some samples as measured in both domains.

    It takes the collections whose rows name their samples.
    """

    name = "field-pairs"
    responses = frozenset({"values"})

    pairs: int = tlkit.param(10, "Standards: samples that are given in both domains.", ge(1))

    def arranged(self, suite: tlkit.Suite) -> tlkit.Suite:
        if any(domain.samples is None for domain in suite.domains.values()):
            return attrs.evolve(suite, tasks=())
        return super().arranged(suite)

    def _informed(self, task: Task, pool: Labelled) -> Task:
        if task.source.samples is None or pool.samples is None:
            raise tlkit.InputError(f"{self.name} needs each row's sample in both domains.")
        pairs = tlkit.Pairs(task.source.X[: self.pairs], pool.X[: self.pairs])
        return attrs.evolve(task, pairs=pairs)


PROTOCOLS = FieldUnlabelled, FieldShots, FieldShares, FieldReshared, FieldPairs
