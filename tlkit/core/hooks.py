"""The pluggy hooks, by which a plugin offers classes and claims roles for them."""

from collections.abc import Iterable, Mapping

import pluggy

from tlkit.core.component import Component
from tlkit.core.interfaces import Dataset, Estimator, Evaluator, Protocol, Scorer
from tlkit.core.reader import Reader
from tlkit.core.solver import Solver

hookimpl = pluggy.HookimplMarker("tlkit")

Roles = Mapping[str, Iterable[type[Component]]]  # What the hook `tlkit_roles` returns.
# Each other hook returns a list of subclasses of its interface.
INTERFACES: dict[str, type[Component]] = {
    "tlkit_solvers": Solver,
    "tlkit_datasets": Dataset,
    "tlkit_protocols": Protocol,
    "tlkit_evaluators": Evaluator,
    "tlkit_scorers": Scorer,
    "tlkit_estimators": Estimator,
    "tlkit_readers": Reader,
}

# Each role, and what its holder is to a user. Where one is needed, the first claim wins.
ROLES = {
    "solver:adapted": "a method that decides by itself how to adapt",
    "solver:unadapted": "a method that learns from the source alone",
    "solver:shots-only": "a method that learns from the shots alone",
    "solver:classifier": "a default method for TransferClassifier",
    "solver:transformer": "a default method for TransferTransformer",
    "solver:classes": "methods to compare on classes without shots",
    "solver:classes-with-shots": "methods to compare on classes",
    "solver:values": "methods to compare on values without shots",
    "solver:values-with-shots": "methods to compare on values",
    "solver:pairs": "methods to compare on paired samples",
    "dataset:default": "a dataset to compare on when no data is given",
    "dataset:values": "a dataset of values to try a new plugin on",
    "protocol:unlabelled": "a protocol that scores the rows that were adapted to",
    "protocol:held-out": "a protocol that scores other rows than were adapted to",
    "protocol:shots": "a protocol that gives the methods a few labels",
    "protocol:pairs": "a protocol that gives the methods paired samples",
    "protocol:open-set": "a protocol whose targets have classes of their own",
    "evaluator:classes": "scores for classes",
    "evaluator:values": "scores for values",
    "evaluator:open-set": "scores for targets that have classes of their own",
    "scorer:classes": "a default way to judge methods for classes without hidden labels",
    "scorer:values": "a default way to judge methods for values without hidden labels",
}
