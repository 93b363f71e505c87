"""Accuracy on the standard datasets, and the classic methods' speed beside skada's.

`speed` needs skada 0.6.0.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    ALL_SUITES,
    HELD_OUT_EMG,
    TINY,
    accuracies,
    gaussian_classes,
    main,
    print_ratios,
    print_table,
    seconds,
    splits,
    with_skada,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import tlkit

METHODS = "auto", "rtl", "meda", "spl", "jda", "tca", "sa", "gfk", "linear-ot", "coral", "combat"
METHODS += "reweight", "source-only"
NEAREST = {"name": "source-only", "label": "Unadapted 1-NN", "classifier": "1nn"}
PUBLISHED = {"source-only": 31.37, "tca": 43.61, "jda": 46.31, "gfk": 42.95, "coral": 48.8}
PUBLISHED |= {"meda": 52.7}
PENALTY = 5.0  # About tlkit's own choice on SURF.


def published() -> None:
    """The table of docs/classic.md."""
    results = tlkit.compare(config=Path(__file__).parents[1] / "studies" / "published-surf.toml")
    assert all(trial.status == "ok" for trial in results.trials), results
    found = {summary.method: 100 * summary.scores["accuracy"] for summary in results.summary}
    rows = ([f"`{m}`", f"{found[m]:.2f}", f"{figure:g}"] for m, figure in PUBLISHED.items())
    print_table(["Method", "tlkit", "Published"], rows)


def defaults() -> None:
    """The table of docs/benchmark.md."""

    def column(study: dict[str, Any]) -> list[float]:
        with_shares = []
        for split in splits(methods="auto", **study):
            source, scored = split.task.source, split.scored
            model = tlkit.fit("auto", (source.X, source.y), scored.X, shares="source")
            with_shares.append(100 * np.mean(model.predict(scored.X) == scored.y))
        return [np.mean(with_shares), *accuracies([*METHODS, NEAREST], **study)]

    studies = {suite: {"dataset": suite} for suite in ALL_SUITES}
    studies["emg-shift"] |= {"settings": HELD_OUT_EMG}
    if TINY:
        source, target = gaussian_classes(8, 4, 80, 80)
        studies = {"made up": {"source": source, "target": target, "jobs": 0}}
    names = ['`auto`, `shares="source"`', *(f"`{name}`" for name in METHODS), NEAREST["label"]]
    rows = zip(names, *map(column, studies.values()), strict=True)
    print_table(["Method", *(f"`{suite}`" for suite in studies)], rows)


def _rivals(n_source: int, n_target: int) -> Iterator[tuple[str, dict[str, Any], Any]]:
    """tlkit's method and settings, and skada's estimator with the same settings."""
    import skada

    base = LogisticRegression(C=1 / PENALTY, max_iter=1000).set_fit_request(sample_weight=True)
    yield "coral", {"shrinkage": 0.5}, skada.CORAL(base, reg=0.5)
    yield "linear-ot", {"shrinkage": 0.5}, skada.LinearOTMapping(base, reg=1.0)
    yield "reweight", {}, skada.DiscriminatorReweight(base)
    base, subspace = KNeighborsClassifier(1), {"components": 30, "classifier": "1nn"}
    yield "sa", subspace, skada.SubspaceAlignment(base, 30, random_state=0)
    # skada's μ weighs a discrepancy that is not normalised.
    ridge = 1 / (0.1 * (1 / n_source + 1 / n_target))
    linear = subspace | {"kernel": "linear", "unit_rows": False, "ridge": ridge}
    yield "tca", linear, skada.TransferComponentAnalysis(base, "linear", 30, mu=0.1)


def speed() -> None:
    """Fit and predict on SURF, from caltech to amazon."""
    split = next(splits(methods="coral", dataset="office-caltech-surf", tasks="caltech:amazon"))
    Xs, ys, Xt = split.task.source.X, split.task.source.y, split.scored.X

    def job(method: str, **settings: Any) -> tlkit.Codes:
        return tlkit.fit(method, (Xs, ys), Xt, **settings).predict(Xt)

    def rows() -> Iterator[tuple[str, str, float, float]]:
        for method, settings, rival in _rivals(len(Xs), len(Xt)):
            ours = seconds(partial(job, method, scale="none", penalty=PENALTY, **settings), 3)
            theirs = seconds(partial(with_skada, rival, Xs, ys, Xt), 2)
            yield f"`{method}`", "skada, at equal settings", ours, theirs
        yield "`rtl`", "skada's TCA", seconds(partial(job, "rtl"), 3), theirs  # The last rival's.

    print_ratios(rows())


if __name__ == "__main__":
    main(published, defaults, speed, tiny=[defaults])
