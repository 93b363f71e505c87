"""The shared classes of earlier model files, as today's. Format 1 did not store their constants."""

from tlkit.numerics import Geometry, Graph
from tlkit.parts import Affine, Chain, Clip, NearestNeighbour, Scaler, Softmax

UPGRADES = {
    "Affine": Affine,
    "Geometry": lambda scaler, axes, lift: Geometry(scaler, len(axes) > 48, axes, lift),
    "Graph": lambda geometry, anchors, neighbours: Graph(geometry, anchors, neighbours, 5.0),
    "LinearClassifier": lambda scaler, linear: Softmax(Chain((scaler, Clip(3.0), linear))),
    "NearestNeighbour": NearestNeighbour,
    "Scaler": Scaler,
}
