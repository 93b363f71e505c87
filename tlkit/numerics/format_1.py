"""The graphs of format-1 model files, which did not store their constants."""

from collections.abc import Callable
from typing import Any

from tlkit.numerics.graph import Geometry, Graph

CLASSES: dict[str, Callable[..., Any]] = {
    "Geometry": lambda scaler, axes, lift: Geometry(scaler, len(axes) > 48, axes, lift),
    "Graph": lambda geometry, anchors, neighbours: Graph(geometry, anchors, neighbours, 5.0),
}
