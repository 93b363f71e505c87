"""The comparison engine: speed-up, overhead, memory, the report, and a plain loop beside it.

python benchmarks/engine.py [speed_up] [overhead] [memory] [report] [peers] [speed]
"""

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
from common import documents, gaussian_classes, main, print_table, seconds

import tlkit


@attrs.frozen(kw_only=True)
class Busy(tlkit.Solver):
    name = "busy"
    products: int = tlkit.param(0, "Matrix products to work out.")
    variant: int = tlkit.param(0, "Makes another method of it.")

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        for _ in range(self.products):
            np.ones((300, 300)) @ np.ones((300, 300))
        return types.SimpleNamespace(predict=lambda X: np.zeros(len(X), int))


def compare(methods: int, repeats: int, products: int = 0, **options: Any) -> tlkit.Results:
    source, target = gaussian_classes(64, 10, 1000, 1000)
    entry = {"name": Busy(products=products), "variant": range(methods)}
    study = {"source": source, "target": target, "protocol": "inductive", "baselines": False}
    return tlkit.compare(entry, repeats=repeats, **study, **options)


def speed_up() -> None:
    products = round(100 / compare(1, 3, 100, jobs=1).summary[0].fit_seconds)
    one, two = (seconds(lambda n=n: compare(4, 6, products, jobs=n), runs=1) for n in (1, 2))
    rows = [["24 trials of a second", one, two, f"{one / two:.2f}×"]]
    print_table(["Job", "1 worker, s", "2 workers, s", "Speed-up"], rows)


def overhead(trials: int = 1200, dask: bool = True) -> None:
    def milliseconds(methods: int, **options: Any) -> str:
        """Between the 200th trial and the last, so without start-up and the report."""
        times = []
        compare(
            methods, trials // methods, **options, progress=lambda *_: times.append(time.time())
        )
        return f"{1000 * (times[-1] - times[199]) / (len(times) - 200):.2f}"

    def row(methods: int) -> list[object]:
        with tempfile.TemporaryDirectory() as out:
            options = {}, {"out": out}, {"out": out}, *[{"engine": "dask"}] * dask
            return [methods, *(milliseconds(methods, **option) for option in options)]

    header = "Methods per split", "ms per trial", "With `--out`", "Resumed", "On Dask"
    print_table(header[: 4 + dask], map(row, (1, 8)))


def memory() -> None:
    rows, process = [], psutil.Process()

    def note(done: int, _: int) -> None:
        if done in (1000, 5000, 10_000):
            workers = max(child.memory_info().rss for child in process.children())
            rows.append([f"{done:,}", process.memory_info().rss // 2**20, workers // 2**20])

    with tempfile.TemporaryDirectory() as out:
        compare(8, 1250, out=out, progress=note)
    print_table(["Trials done", "Main process, MiB", "Largest worker, MiB"], rows)


def report() -> None:
    def row(methods: int, repeats: int) -> list[object]:
        results = compare(methods, repeats)
        with tempfile.TemporaryDirectory() as out:
            elapsed = seconds(lambda: results.write_report(Path(out, "r.html")), runs=2)
        return [methods, f"{len(results.trials):,}", elapsed]

    print_table(["Methods", "Trials", "Report, s"], (row(4, 3), row(40, 3), row(40, 30)))


# Rows, features and classes of each domain; then the numbers of domains and of methods.
WORKLOADS = {
    "small": ((1000, 64, 10), 2, 3),
    "many trials": ((300, 20, 4), 4, 20),
    "tall": ((300_000, 50, 10), 2, 3),
    "wide": ((1000, 10_000, 10), 2, 3),
    "sparse": ((20_000, 2**18, 4), 2, 3),
    "many classes": ((8000, 50, 400), 2, 1),
}
REPEATS = 3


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


def speed() -> None:
    overhead(trials=800, dask=False)


if __name__ == "__main__":
    main(speed_up, overhead, memory, report, peers, speed, tiny=[report])
