"""The comparison engine: speed-up, overhead, memory and the report.

python benchmarks/engine.py [speed_up] [overhead] [memory] [report] [speed]
"""

import sys
import tempfile
import time
import types
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import psutil
from common import gaussian_classes, main, print_table, seconds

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


def speed() -> None:
    overhead(trials=800, dask=False)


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


if __name__ == "__main__":
    main(speed_up, overhead, memory, report, *[speed] * ("speed" in sys.argv))
