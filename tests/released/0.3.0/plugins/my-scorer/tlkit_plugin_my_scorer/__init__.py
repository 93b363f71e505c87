"""The scorer `my-scorer`."""

import attrs
import numpy as np
import tlkit
from attrs.validators import ge


@attrs.frozen(kw_only=True)
class MyScorerScorer(tlkit.Scorer):
    """How often neighbouring target rows get the same label, beyond chance.

    It trusts the target's classes to form clusters.
    """

    name = "my-scorer"
    # To judge by task.shots instead of unlabelled rows: needs_shots = True

    rows: int = tlkit.param(2000, "Most target rows to look at.", ge(2))

    def score(self, solver: tlkit.Solver, task: tlkit.Task, rng: tlkit.Rng) -> float:
        X = task.target.X[rng.permutation(len(task.target))[: self.rows]]
        codes = np.asarray(solver.fit(solver.needs.visible(task), rng).predict(X))
        scaled = tlkit.numerics.Scaler.fit(X)(X)
        neighbours = tlkit.numerics.nearest(scaled, scaled, 6)
        agreement = np.mean(codes[neighbours] == codes[:, None])
        chance = np.sum(np.unique(codes, return_counts=True)[1] ** 2) / len(X) ** 2
        return float(agreement - chance)


@tlkit.hookimpl
def tlkit_scorers() -> list[type[tlkit.Scorer]]:
    return [MyScorerScorer]
