"""What all scorers do: fit a solver, and look at a bounded number of rows."""

import numpy as np

from tlkit import Array, Codes, Predictor, Rng, Solver, Task, UnsuitableTask

MOST_ROWS = 2000


def fit(solver: Solver, task: Task, rng: Rng) -> Predictor:
    """The solver draws from a generator of its own, so every solver is judged on the same rows."""
    task = solver.needs.visible(task)
    if reason := solver.unmet(task):
        raise UnsuitableTask(f"{solver.name} {reason}.")
    return solver.fit(task, np.random.default_rng(rng.integers(2**63)))


def labels(model: Predictor, X: Array) -> Codes:
    return np.asarray(model.predict(X), dtype=np.intp)


def some_rows(count: int, rng: Rng) -> Codes:
    return rng.permutation(count)[:MOST_ROWS]


def require_source_rows(task: Task) -> None:
    if not len(task.source):
        raise UnsuitableTask("This scorer needs the source's rows, not a trained model.")


def require_target_rows(task: Task, least: int) -> None:
    if len(task.target) < least:
        raise UnsuitableTask(f"This scorer needs {least} or more unlabelled target rows.")
