"""All that a worker gets of a split, and its preprocessing."""

from collections.abc import Sequence

import attrs

from tlkit.core.arrays import Array, dense, sealed
from tlkit.core.dataset import Preprocessing
from tlkit.core.task import RowMap, Task
from tlkit.preprocessing.applying import preprocess


@attrs.frozen(eq=False)
class Inputs:
    """A task and the `rows` to predict, with the preprocessing `steps` that they still need."""

    task: Task
    rows: Array
    steps: Sequence[Preprocessing] = ()

    def prepared(self) -> "Prepared":
        task, on_source, on_target = preprocess(self.task.anonymous(), self.steps)
        rows = self.rows
        for step, change in zip(self.steps, on_target, strict=True):
            rows = change(rows if getattr(step, "sparse", False) else dense(rows))
        return Prepared(task, sealed(rows), on_source, on_target)


@attrs.frozen(eq=False)
class Prepared:
    """Inputs as methods get them, and the maps that took each domain's raw rows there."""

    task: Task
    rows: Array
    on_source: Sequence[RowMap]
    on_target: Sequence[RowMap]
