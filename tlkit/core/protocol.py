"""The protocol interface: what a solver may see, and which rows are scored."""

from __future__ import annotations

import abc
from collections.abc import Iterator, Set
from typing import TYPE_CHECKING, ClassVar

import attrs

from tlkit.core.component import Component
from tlkit.core.parameters import param

if TYPE_CHECKING:
    from tlkit.core.arrays import Codes, Rng
    from tlkit.core.dataset import Suite
    from tlkit.core.rows import Labelled
    from tlkit.core.task import Task


@attrs.frozen(eq=False)
class Split:
    """A task for the solvers, and the labelled target rows that score them.

    A protocol that codes the classes anew gives `codes`: the old code for each new one.
    """

    task: Task
    scored: Labelled
    codes: Codes | None = attrs.field(default=None, kw_only=True)


@attrs.frozen(kw_only=True, slots=False)
class Protocol(Component):
    """A way to split a target domain. A comparison calls `splits` once for each repeat."""

    kind = "protocol"
    responses: ClassVar[Set[str]] = frozenset({"classes"})  # Or "values", or both.
    sparse: ClassVar[bool] = False  # Otherwise it gets dense float64 rows.

    repeats: int = param(1, "Times to repeat with another seed.", attrs.validators.ge(1))

    def arranged(self, suite: Suite) -> Suite:
        """The suite with the tasks to split, if any, in a comparison that names none."""
        return suite

    @abc.abstractmethod
    def splits(self, source: Labelled, target: Labelled, rng: Rng) -> Iterator[Split]:
        """Yield one split, or several folds.

        A target class that the source lacks has a code above the source's, and cannot be a shot.
        Cut rows with `take`, which keeps all that they carry. tlkit shuffles them afterwards.
        """
