"""The classic methods' accuracy, and their speed beside skada's.

pip install skada==0.6.0
python benchmarks/classic.py [published] [defaults] [baseline] [speed] [large] [sparse]
"""

import functools
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import skada
from common import (
    ALL_SUITES,
    HELD_OUT_EMG,
    gaussian_classes,
    in_fresh_process,
    main,
    print_table,
    splits,
    with_skada,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tlkit

METHODS = "coral", "linear-ot", "sa", "gfk", "tca", "jda", "meda", "spl", "combat", "reweight"
PUBLISHED = {"source-only": 31.37, "gfk": 42.95, "tca": 43.61, "jda": 46.31, "coral": 48.8}
PUBLISHED |= {"meda": 52.7}
PENALTY = 5.0  # About tlkit's own choice on SURF.

Problem = tuple[tlkit.Array, tlkit.Codes, tlkit.Array, tlkit.Codes]


def _means(results: tlkit.Results) -> dict[str, float]:
    assert all(trial.status == "ok" for trial in results.trials), results
    return {summary.method: 100 * summary.scores["accuracy"] for summary in results.summary}


def published() -> None:
    study = Path(__file__).parents[1] / "studies" / "published-surf.toml"
    found = _means(tlkit.compare(config=study))
    rows = ([f"`{m}`", f"{found[m]:.2f}", f"{figure:g}"] for m, figure in PUBLISHED.items())
    print_table(["SURF, published settings", "tlkit", "Published"], rows)


def defaults() -> None:
    """The defaults were chosen on EMG subjects 0 to 6, so the others are scored."""
    methods, columns = ["source-only", *METHODS], []
    for suite in ALL_SUITES:
        columns.append(_means(tlkit.compare(methods, dataset=suite, settings=_settings(suite))))
    rows = ([f"`{method}`", *(column[method] for column in columns)] for method in methods)
    print_table(["Defaults", *ALL_SUITES], rows)


def baseline() -> None:
    """`source-only` beside what one would write with scikit-learn."""
    plain = LogisticRegression(max_iter=1000)
    rivals = {
        "Logistic regression": plain,
        "The same, standardised": make_pipeline(StandardScaler(), plain),
        "1-NN": "1nn",
    }
    rows = [[label] for label in ("`source-only`", *rivals)]
    for suite in ALL_SUITES:
        found = list(splits(methods="coral", dataset=suite, settings=_settings(suite)))
        for row, classifier in zip(rows, ["logistic", *rivals.values()], strict=True):
            models = (
                tlkit.fit("source-only", (s.task.source.X, s.task.source.y), classifier=classifier)
                for s in found
            )
            right = [
                np.mean(m.predict(s.scored.X) == s.scored.y)
                for m, s in zip(models, found, strict=True)
            ]
            row.append(f"{100 * np.mean(right):.1f}")
    print_table(["No adaptation", *ALL_SUITES], rows)


def _settings(suite: str) -> dict[str, Any]:
    return HELD_OUT_EMG if suite == "emg-shift" else {}


def _pairs(problem: Problem, classifier: str) -> Iterator[tuple[str, str, dict[str, Any], Any]]:
    """A label, tlkit's method and settings, and skada's estimator with the same settings."""
    Xs, _, Xt, _ = problem
    base: Any = KNeighborsClassifier(1)
    if classifier == "logistic":
        base = LogisticRegression(C=1 / PENALTY, max_iter=1000).set_fit_request(sample_weight=True)
    yield "`coral`", "coral", {"shrinkage": 0.5}, skada.CORAL(base, reg=0.5)
    yield "`linear-ot`", "linear-ot", {"shrinkage": 0.5}, skada.LinearOTMapping(base, reg=1.0)
    yield "`sa`", "sa", {"components": 30}, skada.SubspaceAlignment(base, 30, random_state=0)
    if classifier == "1nn":
        # skada's μ weighs a discrepancy that is not normalised.
        tca = {"kernel": "linear", "components": 30, "unit_rows": False}
        tca["ridge"] = 1 / (0.1 * (1 / len(Xs) + 1 / len(Xt)))
        yield "`tca`", "tca", tca, skada.TransferComponentAnalysis(base, "linear", 30, mu=0.1)
    else:
        yield "`reweight`, discriminator", "reweight", {}, skada.DiscriminatorReweight(base)
        kmm = {"method": "kmm", "bound": 1000, "bandwidth": 0.5**0.5}  # γ = 1 / features.
        yield "`reweight`, KMM", "reweight", kmm, skada.KMMReweight(base, B=1000)


def _with_tlkit(method: str, settings: dict[str, Any], problem: Problem) -> tlkit.Codes:
    Xs, ys, Xt, _ = problem
    return tlkit.fit(method, (Xs, ys), Xt, scale="none", penalty=PENALTY, **settings).predict(Xt)


def _with_skada(estimator: Any, problem: Problem) -> tlkit.Codes:
    return with_skada(estimator, *problem[:3])


def _measure(job: Callable[[Problem], tlkit.Codes], problem: Problem, budget: float) -> list[float]:
    """The median seconds of up to five runs, as many as start within the budget; and accuracy."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < budget:
        start = time.perf_counter()
        predicted = job(problem)
        times.append(time.perf_counter() - start)
    return [statistics.median(times), 100 * np.mean(predicted == problem[3])]


def _side_by_side(title: str, problems: list[Problem], budget: float) -> None:
    """Fit and predict, as means over the problems."""
    found: dict[tuple[str, str], list[list[float]]] = {}
    for classifier in "1nn", "logistic":
        small = tuple(part[::11] for part in problems[0])
        for _, method, settings, estimator in _pairs(small, classifier):  # Imports are not timed.
            _with_tlkit(method, settings, small)
            _with_skada(estimator, small)
        for problem in problems:
            for label, method, settings, estimator in _pairs(problem, classifier):
                ours = functools.partial(_with_tlkit, method, settings | {"classifier": classifier})
                figures = _measure(ours, problem, budget)
                # skada's TCA holds about eight n×n matrices: 24 GiB for 20,000 rows.
                if method != "tca" or len(problem[0]) + len(problem[2]) < 10_000:
                    figures += _measure(functools.partial(_with_skada, estimator), problem, budget)
                found.setdefault((label, classifier), []).append(figures)

    def row(names: tuple[str, str]) -> list[str]:
        ours, accuracy, *theirs = np.mean(found[names], axis=0)
        peer = ["not run", "", ""]
        if theirs:
            peer = [f"{theirs[0]:.3f}", f"{theirs[0] / ours:.1f}×", f"{theirs[1]:.2f}"]
        return [*names, f"{ours:.3f}", *peer[:2], f"{accuracy:.2f}", peer[2]]

    header = title, "Classifier", "tlkit, s", "skada, s", "Ratio", "tlkit, %", "skada, %"
    print_table(header, map(row, sorted(found)))


def speed() -> None:
    tasks = splits(methods="coral", dataset="office-caltech-surf")
    problems = [(s.task.source.X, s.task.source.y, s.scored.X, s.scored.y) for s in tasks]
    _side_by_side("SURF, mean of 12 tasks", problems, budget=0.1)


def large() -> None:
    """Each domain has a mean variance of 1, at which the two libraries' regularisers agree."""
    (Xs, ys), (Xt, yt) = gaussian_classes(128, 10, 10_000, 10_000)
    Xs, Xt = (X / np.sqrt(X.var(axis=0).mean()) for X in (Xs, Xt))
    _side_by_side("20,000 rows × 128", [(Xs, ys, Xt, yt)], budget=1.0)


def sparse() -> None:
    """skada takes no sparse rows."""
    set_up = "from classic import LogisticRegression\nfrom common import documents\n"
    set_up += "source, (X, _) = documents(0), documents(1)"
    jobs = {"scikit-learn's logistic regression": "LogisticRegression().fit(*source).predict(X)"}
    for method in "source-only", "reweight", "coral", "sa", "tca":
        jobs[f"`{method}`"] = f"tlkit.fit({method!r}, source, X).predict(X)"
    found = ((label, *in_fresh_process(set_up, job)) for label, job in reversed(jobs.items()))
    rows = ([label, seconds, f"{peak:.2f}"] for label, seconds, peak in found)
    print_table(["20,000 + 20,000 rows × 262,144", "Seconds", "GiB"], rows)


if __name__ == "__main__":
    main(published, defaults, baseline, speed, large, sparse, tiny=[sparse])
