"""The field benchmark: real shifts between hospitals, sensors, projects and instruments.

`python -m benchmarks.field` prints the table, and docs/benchmark.md describes it.
"""

from .classes import (
    ClassTask,
    by_hand,
    class_tasks,
    estimates,
    gains,
    shots,
    sources,
    suggested,
    summarise_gains,
    unlabelled,
)
from .domains import collections
from .report import Report
from .values import ValueTask, ridge, value_tasks, values

MEASURES = {m.__name__: m for m in (unlabelled, shots, suggested, estimates, sources, values)}

__all__ = [
    "MEASURES",
    "ClassTask",
    "Report",
    "ValueTask",
    "by_hand",
    "class_tasks",
    "collections",
    "estimates",
    "gains",
    "ridge",
    "shots",
    "sources",
    "suggested",
    "summarise_gains",
    "unlabelled",
    "value_tasks",
    "values",
]
