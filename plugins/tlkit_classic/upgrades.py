"""This family's classes in format-1 model files, as today's parts."""

from tlkit.parts import Adapted, Chain, Clip, KernelExpansion, Softmax, Sphere
from tlkit_classic.spl import MeansAndClusters

UPGRADES = {
    "ClassicModel": lambda steps, classifier, trace: Adapted(
        steps or (Chain(()),), classifier, trace=trace
    ),
    "ClippedScores": lambda scaler: Chain((scaler, Clip(3.0))),
    "GaussianExpansion": lambda landmarks, **rest: KernelExpansion(landmarks, **rest),
    "MeansAndClusters": MeansAndClusters,
    "ScoreMap": Softmax,
    "UnitLengthRows": Sphere,
}
