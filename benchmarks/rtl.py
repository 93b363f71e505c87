"""RTL's ablations, robustness and speed.

pip install skada==0.6.0
python benchmarks/rtl.py [ablation] [reconstruction] [robustness] [speed] [scale]
"""

import copy
import functools
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import attrs
import field
import numpy as np
from common import (
    SUITES,
    main,
    print_scale,
    print_table,
    seconds,
    skada_tca_seconds,
    splits,
)
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import tlkit
from tlkit.numerics import one_hot, principal_axes, single_threaded, unit_rows
from tlkit_rtl import rounds
from tlkit_rtl.admm import Admm, Weights


class StrictLabels(Admm):
    """One-hot targets in place of relaxed ones."""

    def targets_near(self, scores: tlkit.Array) -> tlkit.Array:
        targets = scores.copy()
        targets[:, self.admitted] = one_hot(self.labels[self.admitted], len(scores)).T
        return targets


class NoPseudoLabels(Admm):
    def relabel(self, labels: tlkit.Codes, admitted: tlkit.Codes, mu: float) -> None:
        """No target row is ever admitted."""


class Ridge(Admm):
    """The control: all of ADMM is replaced by a ridge regression on the admitted rows."""

    def __init__(self, *arguments: Any, penalty: float, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.penalty, self.P = penalty, np.eye(len(self.A))
        self.relabel(self.labels, self.admitted, 0)

    def relabel(self, labels: tlkit.Codes, admitted: tlkit.Codes, mu: float) -> None:
        X, Y = self.X[:, admitted], one_hot(labels[admitted], len(self.A))
        self.W = np.linalg.solve(X @ X.T + self.penalty * np.eye(len(X)), X @ Y)
        self.A, self.labels = self.W.T, labels

    def iterate(self, mu: float) -> dict[str, float]:
        return {"none": 0}

    def objective(self) -> float:
        return 0


Variants = dict[str, tuple[Any, dict[str, Any]]]  # A solver class, and parameters.
ABLATIONS: Variants = {
    "Ridge control, penalty 1": (functools.partial(Ridge, penalty=1), {}),
    "Ridge control, penalty 10": (functools.partial(Ridge, penalty=10), {}),
    "No reconstruction (`error_weight=1e-9`)": (Admm, {"error_weight": 1e-9}),
    "No row sparsity (`sparsity=0`)": (Admm, {"sparsity": 0}),
    "No relaxed labels": (StrictLabels, {}),
    "No pseudo-labels": (NoPseudoLabels, {}),
    "`loss=l21`": (Admm, {"loss": "l21"}),
}


@single_threaded()
def probabilities(source: Any, X: tlkit.Array, variants: Variants) -> list[tlkit.Array]:
    """Those of `rtl`, of each variant on the same features, graph and hedge, and of no hedge."""
    with (
        mock.patch.object(rounds, "start", wraps=rounds.start) as start,
        mock.patch.object(rounds, "run", wraps=rounds.run) as run,
    ):
        model = tlkit.fit("rtl", source, X)
    fitted = model.fitted
    other = (1 - fitted.trust) * fitted.unadapted.predict_proba(X) if fitted.trust < 1 else 0

    def unhedged(**parts: Any) -> tlkit.Array:
        return attrs.evolve(fitted, trust=1.0, **parts).predict_proba(X)

    found = [unhedged()]
    for solver, parameters in variants.values() if fitted.trust else ():
        settings, labeller = (
            attrs.evolve(model.solver, **parameters),
            copy.copy(run.call_args[0][1]),
        )
        labeller.neighbourhood = None
        with mock.patch.dict(rounds.SOLVERS, squared=solver):
            admm = rounds.start(*start.call_args[0][:-1], settings)
        rounds.run(admm, labeller, len(source[1]), settings)
        found.append(unhedged(W=admm.W, head=labeller.head, neighbourhood=labeller.neighbourhood))
    found *= 1 if fitted.trust else 1 + len(variants)
    return [*(fitted.trust * own + other for own in found), found[0]]


def suite_tasks(suite: str, **study: Any) -> Iterator[tuple[Any, tlkit.Array, tlkit.Codes]]:
    for split in splits(methods="rtl", dataset=suite, **study):
        yield (split.task.source.X, split.task.source.y), split.scored.X, split.scored.y


def on_suites(variants: Variants) -> tlkit.Array:
    """Accuracies, as the rows of `probabilities` × the suites and their mean."""
    columns = [
        np.mean(
            [
                [100 * np.mean(P.argmax(axis=1) == y) for P in probabilities(source, X, variants)]
                for source, X, y in suite_tasks(suite)
            ],
            axis=0,
        )
        for suite in SUITES
    ]
    return np.column_stack([*columns, np.mean(columns, axis=0)])


def ablation() -> None:
    names = "`rtl`", *ABLATIONS, "`hedge=false`"
    rows: dict[str, list[Any]] = {name: [] for name in names}
    for task in field.class_tasks():
        reference = field.by_hand(*task.source, task.Xt)
        for name, P in zip(names, probabilities(task.source, task.Xt, ABLATIONS), strict=True):
            rows[name].append((task.collection, field.gains(P, reference, task.yt)))
    gains = [field.Report(rows[name]).overall("gain") for name in names]
    table = zip(names, *on_suites(ABLATIONS).T, gains, strict=True)
    print_table(["", *SUITES, "Mean", "Field gain"], table)


def reconstruction() -> None:
    """Heavier weights for the low-rank layer."""
    weights = (3, 1), (30, 1), (300, 1), (30, 0.01)
    variants: Variants = {
        f"λ1 = {low_rank}, λ3 = {error}": (Admm, {"low_rank": low_rank, "error_weight": error})
        for low_rank, error in weights
    }
    table = zip(["`rtl`", *variants], *on_suites(variants)[:-1].T, strict=True)
    print_table(["", *SUITES, "Mean"], table)


def _disturbed(source: Any, X: tlkit.Array, y: tlkit.Codes, rng: tlkit.Rng) -> list[float]:
    """Noise has the mean and spread of the data that it joins."""
    (Xs, ys), n_classes = source, source[1].max() + 1
    extra, noisy = round(0.3 * X.shape[1]), rng.permutation(len(X)) < len(X) / 10
    wide = [np.hstack([A, rng.normal(X.mean(), X.std(), (len(A), extra))]) for A in (Xs, X)]
    spoilt = np.where(noisy[:, None], rng.normal(X.mean(axis=0), X.std(axis=0), X.shape), X)
    others = (ys + rng.integers(1, n_classes, len(ys))) % n_classes
    flipped = Xs, np.where(rng.random(len(ys)) < 0.2, others, ys)

    def right(source: Any, target: tlkit.Array, method: str = "rtl", **more: Any) -> Any:
        model = tlkit.fit(method, source, target, **more)
        return 100.0 * (model.predict(target) == y), model.fitted

    clean, plain = right(source, X)[0], right(source, X, "source-only")[0]
    widened, wide_model = right((wide[0], ys), wide[1])
    rest, spoilt_model = right(source, spoilt)
    return [
        np.mean(clean - widened),
        np.mean(plain - right((wide[0], ys), wide[1], "source-only")[0]),
        roc_auc_score(np.arange(X.shape[1] + extra) < X.shape[1], wide_model.relevance),
        np.mean((clean - rest)[~noisy]),
        roc_auc_score(noisy, spoilt_model.outlier_scores(spoilt)),
        np.mean(clean - right(flipped, X)[0]),
        np.mean(right(source, X, loss="l21")[0] - right(flipped, X, loss="l21")[0]),
    ]


def robustness() -> None:
    """Six runs for each suite: every other task of twelve, or each of two tasks three times."""

    def row(suite: str) -> list[str]:
        tasks, rng = list(suite_tasks(suite)), np.random.default_rng(0)
        runs = [_disturbed(*task, rng) for task in (tasks[::2] if len(tasks) > 6 else tasks * 3)]
        return [f"`{suite}`", *(f"{figure:.2f}" for figure in np.mean(runs, axis=0))]

    features = "Noise features: `rtl` loses", "`source-only` loses", "Relevance AUC"
    rows, labels = ("Noise rows: others lose", "Outlier AUC"), ("Wrong labels: squared", "L2,1")
    print_table(["", *features, *rows, *labels], map(row, SUITES))


def speed() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import dense_rtl

    split = next(splits(methods="rtl", dataset="office-caltech-surf", tasks="caltech:amazon"))
    Xs, ys, Xt = split.task.source.X, split.task.source.y, split.task.target.X
    both, labels = np.vstack([Xs, Xt]), np.r_[ys, KNeighborsClassifier(1).fit(Xs, ys).predict(Xt)]

    def row(job: str, ours: float, theirs: float) -> list[str]:
        return [job, f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.0f}×"]

    def solver_row(rows: tlkit.Array) -> list[str]:
        X = unit_rows(rows).T

        @single_threaded()
        def factored() -> None:
            admm = Admm(X, len(ys), labels, np.arange(len(labels)), 10, 10, Weights(0.1, 0.3))
            for mu in 0.1 * 1.2 ** np.arange(40):
                admm.iterate(mu)

        steps = dense_rtl.iterates(X[:, : len(ys)], X[:, len(ys) :], labels, 10, 10, 0.1, 0.3)
        dense = seconds(lambda: [step["mu"] for step in itertools.islice(steps, 40)], runs=1)
        return row(
            f"40 iterations × {len(X)} features, against the dense steps", seconds(factored), dense
        )

    ours = seconds(lambda: tlkit.fit("rtl", (Xs, ys), Xt).predict(Xt))
    rows = [solver_row(both @ principal_axes(both, 64)[0]), solver_row(both)]
    theirs = skada_tca_seconds(Xs, ys, Xt)
    rows.append(row("Default fit and predict, against skada's linear TCA", ours, theirs))
    print_table(["SURF, caltech to amazon", "tlkit, s", "Other, s", "Ratio"], rows)


def scale() -> None:
    shapes = (10_000, 64, 10), (100_000, 64, 10), (225, 4096, 10), (4000, 2048, 65), (4000, 64, 400)
    print_scale("rtl", *shapes)


if __name__ == "__main__":
    main(ablation, reconstruction, robustness, speed, scale, tiny=[scale])
