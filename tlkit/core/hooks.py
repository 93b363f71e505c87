"""The pluggy hooks. Each returns the classes of one kind that a plugin offers."""

from collections.abc import Iterable

import pluggy

from tlkit.core.component import Component
from tlkit.core.dataset import Dataset
from tlkit.core.estimator import Estimator
from tlkit.core.evaluator import Evaluator
from tlkit.core.protocol import Protocol
from tlkit.core.scorer import Scorer
from tlkit.core.solver import Solver

hookspec = pluggy.HookspecMarker("tlkit")
hookimpl = pluggy.HookimplMarker("tlkit")

INTERFACES: dict[str, type[Component]] = {
    "tlkit_solvers": Solver,
    "tlkit_datasets": Dataset,
    "tlkit_protocols": Protocol,
    "tlkit_evaluators": Evaluator,
    "tlkit_scorers": Scorer,
    "tlkit_estimators": Estimator,
}


@hookspec
def tlkit_solvers() -> Iterable[type[Solver]]:
    """Transfer-learning methods."""
    return ()


@hookspec
def tlkit_datasets() -> Iterable[type[Dataset]]:
    """Collections of domains."""
    return ()


@hookspec
def tlkit_protocols() -> Iterable[type[Protocol]]:
    """Ways to split a target domain."""
    return ()


@hookspec
def tlkit_evaluators() -> Iterable[type[Evaluator]]:
    """Scores."""
    return ()


@hookspec
def tlkit_scorers() -> Iterable[type[Scorer]]:
    """Ways to judge a solver without hidden labels."""
    return ()


@hookspec
def tlkit_estimators() -> Iterable[type[Estimator]]:
    """Names for `classifier=` and `regressor=`."""
    return ()
