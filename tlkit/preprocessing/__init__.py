"""Preprocessing steps that datasets and studies share."""

from tlkit.preprocessing.steps import Pca, Standardise, UnitLength, UnitSum, ZScore, named

__all__ = ["Pca", "Standardise", "UnitLength", "UnitSum", "ZScore", "named"]
