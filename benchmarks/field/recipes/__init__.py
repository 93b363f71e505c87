"""How each collection is made from public files. No recipe looks at labels to build a feature.

A recipe returns each domain's arrays: `X` and `y`, and where they apply `columns`, `classes`,
`targets` (the outputs' names), `groups`, and `sample`, an id that pairs rows across domains.
"""

from . import measurements, signals, tables
from .shaping import Arrays


def _named(*modules):
    return {r.__name__.replace("_", "-"): r for module in modules for r in module.RECIPES}


RECIPES = {"classes": _named(tables, signals), "values": _named(measurements)}

__all__ = ["RECIPES", "Arrays"]
