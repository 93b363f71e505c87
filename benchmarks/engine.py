"""The comparison engine: its overhead, and its time and memory beside a plain loop."""

import contextlib
import itertools
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import psutil
from common import TINY, documents, gaussian_classes, main, print_table

import tlkit


@attrs.frozen(kw_only=True)
class Idle(tlkit.Solver):
    name = "idle"
    variant: int = tlkit.param(0, "Makes another method of it.")

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        return types.SimpleNamespace(predict=lambda X: np.zeros(len(X), int))


def overhead() -> None:
    """Over the last three quarters of the trials, so without start-up and the report."""
    source, target = gaussian_classes(64, 10, 1000, 1000)
    study = {"source": source, "target": target, "protocol": "inductive", "baselines": False}
    study |= {"methods": {"name": Idle(), "variant": range(4)}, "repeats": 2 if TINY else 150}

    def row(out: str | None) -> list[str]:
        times = []
        tlkit.compare(**study, out=out, progress=lambda *_: times.append(time.perf_counter()))
        return ["Yes" if out else "No", f"{1000 * np.diff(times[len(times) // 4 :]).mean():.1f}"]

    with tempfile.TemporaryDirectory() as folder:
        print_table(["`--out`", "ms a trial"], map(row, (None, folder)))


# Rows, features and classes of each domain; then the numbers of domains and of methods.
WORKLOADS = {
    "many trials": ((300, 20, 4), 4, 20),
    "tall": ((300_000, 50, 10), 2, 2),
    "wide": ((1000, 10_000, 10), 2, 2),
    "sparse": ((20_000, 2**18, 4), 2, 2),
}
REPEATS = 2


def workload(name: str) -> tuple[list[Any], list[Any]]:
    """Domains, and naive Bayes classifiers, which are so quick that all else shows."""
    from sklearn.naive_bayes import BernoulliNB

    (rows, width, classes), count, methods = WORKLOADS[name]
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    domains = [
        documents(n, rows, width) if name == "sparse" else (rng.normal(size=(rows, width)), y)
        for n in range(count)
    ]
    return domains, [BernoulliNB(alpha=1 + n) for n in range(methods)]


def with_tlkit(domains: list[Any], estimators: list[Any]) -> None:
    study = {"tasks": "all-pairs", "protocol": "inductive", "repeats": REPEATS, "baselines": False}
    if len(domains) == 2:
        study |= {"source": domains[0], "target": domains[1]}
    else:
        suite = tlkit.Suite({str(n): tlkit.Domain(*domain) for n, domain in enumerate(domains)})
        study["dataset"] = type("Made", (tlkit.Dataset,), {"name": "made", "load": lambda _: suite})
    results = tlkit.compare(estimators, **study)
    assert all(trial.status == "ok" for trial in results.trials), results


def with_joblib(domains: list[Any], estimators: list[Any]) -> None:
    """The same trials and five scores, but no intervals or tests."""
    from joblib import Parallel, delayed
    from sklearn import base, metrics, model_selection

    def trial(estimator: Any, source: Any, target: Any, repeat: int) -> list[float]:
        rows = np.arange(len(target[1]))
        halves = {"test_size": 0.5, "stratify": target[1], "random_state": repeat}
        X, y = (part[model_selection.train_test_split(rows, **halves)[1]] for part in target)
        model = base.clone(estimator).fit(*source)
        labels, probabilities = model.predict(X), model.predict_proba(X)
        return [
            metrics.accuracy_score(y, labels),
            metrics.balanced_accuracy_score(y, labels),
            metrics.f1_score(y, labels, average="macro"),
            metrics.roc_auc_score(y, probabilities, multi_class="ovr"),
            metrics.brier_score_loss(y, probabilities),
        ]

    trials = itertools.product(itertools.permutations(domains, 2), range(REPEATS), estimators)
    Parallel(-1)(delayed(trial)(estimator, *task, repeat) for task, repeat, estimator in trials)


def whole_program(runner: str, name: str) -> list[float]:
    """Seconds, CPU seconds and peak MiB (on Linux) of a fresh process with its workers."""
    code = f"import engine; engine.{runner}(*engine.workload({name!r}))"
    start, cpu, peak = time.perf_counter(), {}, 0
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parent) as running:
        root = psutil.Process(running.pid)
        while running.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
                peak = max(peak, sum(process.memory_full_info().pss for process in family))
            time.sleep(0.1)
    assert running.returncode == 0
    return [time.perf_counter() - start, sum(cpu.values()), peak // 2**20]


def peers() -> None:
    def row(name: str) -> list[object]:
        return [name, *whole_program("with_tlkit", name), *whole_program("with_joblib", name)]

    header = "Data", "tlkit, s", "CPU s", "MiB", "scikit-learn with joblib, s", "CPU s", "MiB"
    print_table(header, map(row, WORKLOADS))


if __name__ == "__main__":
    main(overhead, peers, tiny=[overhead])
