"""What a measure found."""

from collections.abc import Callable, Iterable, Mapping

import attrs
import numpy as np

from tlkit import Array

Row = tuple[str, Mapping[str, float]]  # A task's collection, and its figures by name.


@attrs.frozen
class Report:
    """Figures for each task. Means are over a collection's tasks, and then over collections."""

    rows: list[Row]
    summary: dict[str, float] = attrs.field(factory=dict)
    mean: Callable[[Iterable[float]], float] = np.mean

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for _, row in self.rows for column in row))

    def by_task(self, column: str) -> Array:
        return np.array([row[column] for _, row in self.rows if column in row])

    def by_collection(self, column: str) -> dict[str, float]:
        found: dict[str, list[float]] = {}
        for collection, row in self.rows:
            if column in row:
                found.setdefault(collection, []).append(row[column])
        return {collection: float(self.mean(figures)) for collection, figures in found.items()}

    def overall(self, column: str) -> float:
        return float(self.mean(list(self.by_collection(column).values())))

    def summarised(self, figures: Mapping[str, float]) -> "Report":
        return attrs.evolve(self, summary={name: float(value) for name, value in figures.items()})
