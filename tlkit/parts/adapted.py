"""The general fitted model: maps, and then a head."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs
from numpy.typing import NDArray

from tlkit.core.arrays import Array
from tlkit.core.stored import stored
from tlkit.parts.maps import Chain, Map


@stored("adapted")
@attrs.frozen(eq=False)
class Adapted:
    """Target rows pass through `steps`, and `head` predicts classes or values from them there.

    `source_steps` take source rows to the same place. The model has `predict_proba`,
    `predict_interval` and `unfamiliar` if its head does, and `transform` if it has steps.
    """

    steps: tuple[Map, ...] = attrs.field(converter=tuple[Map, ...])
    head: Any
    source_steps: tuple[Map, ...] | None = None
    trace: Mapping[str, Array] = attrs.field(factory=dict)
    explanation: str = ""
    maps_to_source: bool = False
    importance_weights: Array | None = None
    adapted_source: Array | None = attrs.field(default=None, metadata={"saved": False})

    def predict(self, X: Array) -> NDArray[Any]:
        answers: NDArray[Any] = self.head.predict(Chain(self.steps)(X))
        return answers

    @property
    def predict_proba(self) -> Callable[..., Array]:
        return self._after_steps(self.head.predict_proba)

    @property
    def predict_interval(self) -> Callable[..., tuple[Array, Array]]:
        return self._after_steps(self.head.predict_interval)

    @property
    def unfamiliar(self) -> Callable[..., NDArray[Any]]:
        return self._after_steps(self.head.unfamiliar)

    @property
    def transform(self) -> Map:
        if not self.steps and self.source_steps is None:
            raise AttributeError("transform")
        return Chain(self.steps)

    @property
    def transform_source(self) -> Map:
        if self.source_steps is None:
            raise AttributeError("transform_source")
        return Chain(self.source_steps)

    def _after_steps(self, method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda X, *arguments, **named: method(Chain(self.steps)(X), *arguments, **named)
