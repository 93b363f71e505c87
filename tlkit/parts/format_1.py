"""The shared classes of format-1 model files, as today's parts. Their constants were not stored."""

from collections.abc import Callable
from typing import Any

from tlkit.parts.heads import NearestNeighbour, Softmax
from tlkit.parts.maps import Affine, Chain, Clip, Scaler

CLASSES: dict[str, Callable[..., Any]] = {
    "Affine": Affine,
    "Scaler": Scaler,
    "NearestNeighbour": NearestNeighbour,
    "LinearClassifier": lambda scaler, linear: Softmax(Chain((scaler, Clip(3.0), linear))),
}
