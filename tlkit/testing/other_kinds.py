"""What datasets, protocols and evaluators must do. Each docstring is the check's title."""

import numpy as np

from tlkit.core.dataset import Dataset, Suite
from tlkit.core.domain import Domain
from tlkit.core.evaluator import Evaluator
from tlkit.core.protocol import Protocol, Split
from tlkit.core.rows import Labelled
from tlkit.testing.problems import blobs
from tlkit.testing.verdicts import require


def loads_its_tasks(dataset: Dataset) -> None:
    """Every task names two domains, which are the same on each load"""
    suite, again = dataset.load(), dataset.load()
    require(
        isinstance(suite, Suite) and suite.tasks, "Return a tlkit.Suite with two domains or more."
    )
    for name in {name for task in suite.tasks for name in task}:
        require(isinstance(suite.domains.get(name), Domain), f"Make {name!r} a tlkit.Domain.")
        same = np.array_equal(suite.domains[name].X, again.domains[name].X, equal_nan=True)
        require(same, "Seed whatever is random in `load`.")


def _splits(protocol: Protocol) -> list[Split]:
    """The target is sorted by label, and each row's first feature is its number."""
    problem, numbers = blobs(), np.arange(300)
    X, y = problem.test
    target = Labelled(np.column_stack([numbers, X[:, 1:]]), np.sort(y), groups=numbers % 10)
    return list(protocol.splits(Labelled(*problem.source), target, np.random.default_rng(0)))


def splits_repeatably(protocol: Protocol) -> None:
    """The same seed gives the same splits"""
    first, second = (
        [s.scored.X.tobytes() + s.task.target.X.tobytes() for s in _splits(protocol)] for _ in "12"
    )
    require(first, "Yield at least one tlkit.Split.")
    require(first == second, "Draw all randomness from `rng`.")


def leaks_no_labels(protocol: Protocol) -> None:
    """No scored label reaches the task"""
    for split in _splits(protocol):
        task, scored = split.task, split.scored.X[:, 0]
        require(not hasattr(task.target, "y"), "Give the task `rows.unlabelled()`.")
        for rows in task.target.X[:, 0], scored:
            require(
                len(rows) < 20 or (np.diff(rows // 100) < 0).any(),
                "Shuffle the rows: their order betrays labels.",
            )
        shots = np.empty(0) if task.shots is None else task.shots.X[:, 0]
        require(
            not np.isin(shots % 10, scored % 10).any(), "Score no shot, nor a row of its group."
        )


def prefers_the_truth(evaluator: Evaluator) -> None:
    """Right answers score better than wrong ones"""
    truth = np.arange(30) % 3
    right, wrong = (
        evaluator.score(
            truth, np.eye(3)[codes] * 0.7 + 0.1 if evaluator.needs_probabilities else codes
        )
        for codes in (truth, (truth + 1) % 3)
    )
    require(
        right > wrong if evaluator.higher_is_better else right < wrong,
        f"Right answers scored {right:g} and wrong ones {wrong:g}. Check `higher_is_better`.",
    )
