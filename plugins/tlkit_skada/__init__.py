"""skada's shallow classifiers as `skada-<name>`, if skada is installed. Only fitting imports it."""

import importlib.util

import tlkit


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    if importlib.util.find_spec("skada") is None:
        return []
    from tlkit_skada.solvers import SOLVERS, SkadaPipeline

    return [*SOLVERS, SkadaPipeline]
