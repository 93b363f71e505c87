"""How well each scorer chooses without the target's labels.

python benchmarks/scorers.py [on_field] [on_suites] [speed]
"""

import contextlib
import time
import warnings
from collections.abc import Iterator
from typing import Any

import attrs
import auto_weights
import field
import numpy as np
from common import ALL_SUITES, gaussian_classes, main, print_table, splits

import tlkit
from tlkit.adapt.evidence import Evidence
from tlkit.numerics import ranks_in_class
from tlkit_scorers.predictions import Judge

SOLVERS = "source-only coral sa tca jda gfk meda spl linear-ot reweight rtl".split()  # noqa: SIM905
CANDIDATES_ON_FIELD = {
    "Those that `compare` runs": ["source-only", "auto", "rtl", "meda", "jda", "coral"],
    "The same without `auto`": ["source-only", "rtl", "meda", "jda", "coral"],
    "Five classic methods": ["source-only", "coral", "linear-ot", "sa", "tca", "jda"],
}
TASKS, ROWS, CANDIDATES, SHOTS = 3, 500, 4, 3
REGISTRY = tlkit.Registry.discover()
SCORERS = [REGISTRY.resolve(n) for n in REGISTRY.scorers if REGISTRY.origin(n).name == "scorers"]

Table = dict[str, list[dict[str, float]]]  # By solver and candidate: accuracy, and every score.


def field_table(case: field.ClassTask, log_odds: Any) -> dict[str, dict[str, float]]:
    """Each solver's accuracy and scores. `log_odds` were fitted without the case's collection."""
    task, table = tlkit.make_task(case.source, case.Xt), {}
    judge = Judge.of(task, np.random.default_rng(0))
    found = judge.beliefs.evidence
    left_out = judge.beliefs._replace(
        evidence=Evidence.of(found.signs, found.source_shares, log_odds)
    )
    for name in dict.fromkeys(n for names in CANDIDATES_ON_FIELD.values() for n in names):
        model = tlkit.fit(name, case.source, case.Xt)
        predicted = model.predict(judge.task.target.X)
        consistency = judge.consistency(predicted)
        table[name] = {
            "plausibility, each collection left out": left_out.plausibility(predicted, consistency),
            "plausibility": judge.beliefs.plausibility(predicted, consistency),
            "consistency": consistency,
            "accuracy": 100 * np.mean(model.predict(case.Xt) == case.yt),
        }
    return table


def on_field() -> None:
    """Points gained over always choosing source-only, as means over collections."""
    cases, log_odds = list(field.class_tasks()), auto_weights.each_left_out()
    tables = [field_table(case, log_odds[case.collection]) for case in cases]

    def row(title: str, chooser: str) -> list[object]:
        rows = []
        for case, table in zip(cases, tables, strict=True):
            chosen = max((table[n] for n in CANDIDATES_ON_FIELD[title]), key=lambda r: r[chooser])
            gain = chosen["accuracy"] - table["source-only"]["accuracy"]
            rows.append((case.collection, {"gain": gain}))
        report = field.Report(rows)
        gains, heart = report.by_task("gain"), report.by_collection("gain")["heart-hospitals"]
        losing = 100 * np.mean(gains < -3)
        return [title, chooser, report.overall("gain"), losing, gains.min(), heart]

    rows = (row(title, c) for title in CANDIDATES_ON_FIELD for c in tables[0]["source-only"])
    print_table(["Candidates", "Chosen by", "Gain", "% losing 3", "Worst task", "Heart"], rows)


@attrs.frozen(kw_only=True)
class FittedOnce(tlkit.Solver):
    """Gives scorers the same model when they ask for a fit on the same rows and labels."""

    name = "fitted-once"
    solver: tlkit.Solver
    models: dict[int, Any] = attrs.Factory(dict)

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        key = hash(tuple(a.tobytes() for a in (task.source.X, task.source.y, task.target.X)))
        if key not in self.models:
            self.models[key] = self.solver.fit(task, rng)
        return self.models[key]


def sampled(suite: str, rng: tlkit.Rng) -> Iterator[tlkit.Split]:
    """Only `shots-cv` gets the shots, which are not among the scored rows."""
    every = list(splits(methods="rtl", dataset=suite))
    for index in rng.permutation(len(every))[:TASKS]:
        source, target = every[index].task.source, every[index].scored
        is_shot = ranks_in_class(target.y, rng.random(len(target))) < SHOTS
        source, scored = (
            rows.take(rng.permutation(len(rows))[:ROWS]) for rows in (source, target.take(~is_shot))
        )
        yield tlkit.Split(tlkit.Task(source, scored.unlabelled(), target.take(is_shot)), scored)


def measure(solver: tlkit.Solver, split: tlkit.Split) -> dict[str, float]:
    shared, unlabelled = FittedOnce(solver=solver), attrs.evolve(split.task, shots=None)
    predicted = shared.fit(unlabelled, np.random.default_rng(0)).predict(split.scored.X)
    row = {"accuracy": 100 * np.mean(predicted == split.scored.y)}
    for scorer in SCORERS:
        row[scorer.name] = -np.inf
        with contextlib.suppress(tlkit.UnsuitableTask):
            task = split.task if scorer.needs_shots else unlabelled
            row[scorer.name] = scorer.score(shared, task, np.random.default_rng(0))
    return row


def table_for(split: tlkit.Split, rng: tlkit.Rng) -> Table:
    table = {}
    for name in SOLVERS:
        default, *others = REGISTRY.solvers[name]().candidates()
        chosen = [default, *(others[i] for i in rng.permutation(len(others))[: CANDIDATES - 1])]
        table[name] = [measure(candidate, split) for candidate in chosen]
    return table


def regret(rows: list[dict[str, float]], chooser: str) -> float:
    """Ties go to the first row, which is the default setting, or `source-only`."""
    accuracies = [row["accuracy"] for row in rows]
    if chooser == "at random":
        return max(accuracies) - float(np.mean(accuracies))
    return max(accuracies) - max(rows, key=lambda row: row.get(chooser, 0))["accuracy"]


def among_settings(table: Table, chooser: str) -> float:
    return float(np.mean([regret(rows, chooser) for rows in table.values() if len(rows) > 1]))


def among_solvers(table: Table, chooser: str) -> float:
    return regret([rows[0] for rows in table.values()], chooser)


def on_suites() -> None:
    """Regret: the points lost against choosing by the labels, on samples of the suites."""
    rng = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tlkit.ConvergenceWarning)
        tables = [[table_for(split, rng) for split in sampled(suite, rng)] for suite in ALL_SUITES]
    for title, loss, first in (
        ("Choosing a solver's settings", among_settings, "always the default"),
        ("Choosing among solvers", among_solvers, "always source-only"),
    ):
        rows = []
        for chooser in *(scorer.name for scorer in SCORERS), first, "at random":
            means = [np.mean([loss(table, chooser) for table in suite]) for suite in tables]
            rows.append([chooser, *means, np.mean(means)])
        print_table([title, *ALL_SUITES, "Mean"], sorted(rows, key=lambda row: row[-1]))


def speed() -> None:
    """The first solver that is judged on a task pays for what the others can reuse."""
    source, (X, _) = gaussian_classes(30, 5, 5000, 5000)
    task, rows = tlkit.make_task(source, X), []
    for seed, scorer in enumerate(s for s in SCORERS if not s.needs_shots):
        times = []
        for name in "source-only", "coral":
            start = time.perf_counter()
            scorer.score(REGISTRY.resolve(name), task, np.random.default_rng(seed))
            times.append(1000 * (time.perf_counter() - start))
        rows.append([scorer.name, *times])
    print_table(["5,000 × 30", "First solver, ms", "Second, ms"], rows)


if __name__ == "__main__":
    main(on_field, on_suites, speed, tiny=[speed])
