"""The features on which source models are fitted, with the maps that make them."""

from typing import Self

import attrs
import numpy as np

from tlkit import Array, Rng, Task
from tlkit.adapt.kernels import nystrom
from tlkit.numerics import regression_scaler, with_scaler_folded_in
from tlkit.parts import Affine, Chain, KernelExpansion, Map, Scaler, Sum

_LANDMARKS = 200


@attrs.frozen(eq=False)
class Representation:
    """A task whose rows are the `width` columns that the `steps` give, and then the `kernel`'s."""

    task: Task
    width: int
    steps: tuple[Map, ...] = ()
    kernel: tuple[Map, ...] = ()

    @classmethod
    def of(cls, task: Task, *steps: Map) -> Self:
        mapped = task.map_rows(_in_turn(*steps))
        return cls(mapped, mapped.target.X.shape[1], steps)

    def then(self, *steps: Map) -> Self:
        return attrs.evolve(self.of(self.task, *steps), steps=self.steps + steps)

    def with_kernel(self, *kernel: Map) -> Self:
        task = self.task.map_rows(lambda X: np.c_[X, Chain(kernel)(X)]) if kernel else self.task
        return attrs.evolve(self, task=task, kernel=kernel)

    def function(self, matrix: Array, offset: Array) -> Map:
        """The map from raw rows to features @ matrix + offset, in as few steps as can be."""
        linear, steps = Affine(matrix[: self.width], offset), list(self.steps)
        if self.kernel:
            *scaling, expansion = self.kernel
            assert isinstance(expansion, KernelExpansion)
            curved = Chain([*scaling, expansion.times(matrix[self.width :])])
            return Chain([*steps, Sum([linear, curved])])
        if steps and isinstance(steps[-1], Scaler):
            linear = with_scaler_folded_in(steps[-1], linear)
            steps.pop()
        if steps and isinstance(steps[-1], Affine):
            linear = steps[-1].then(linear)
            steps.pop()
        return _in_turn(*steps, linear)


def _in_turn(*steps: Map) -> Map:
    """A chain would make sparse rows dense, which one affine map does not need."""
    return steps[0] if len(steps) == 1 and isinstance(steps[0], Affine) else Chain(steps)


def without_source(task: Task) -> Task:
    """For a model that is fitted already. One row stays, since estimators refuse an empty table."""
    return attrs.evolve(task, source=task.source.take(np.arange(1)))


def general_features(task: Task, rng: Rng) -> Representation:
    """The scaled columns and a Gaussian kernel, of about equal variance."""
    scaler = regression_scaler(task.source.X)
    scaled = Representation.of(
        task, Scaler(scaler.centre, scaler.scale * np.sqrt(len(scaler.scale)))
    )
    return scaled.with_kernel(nystrom(scaled.task.source.X, 0.5, _LANDMARKS, rng))
