"""What the benchmark scripts share."""

import argparse
import itertools
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import scipy.sparse

import tlkit
from tlkit.study.plan import Plan
from tlkit.study.request import Study

# The tests run each script so: on a few rows, once, and for only the first row of each table.
TINY = "--tiny" in sys.argv
SUITES = "office-caltech-surf", "usps-mnist", "coil20", "amazon-reviews", "digits"
ALL_SUITES = *SUITES, "emg-shift"
HELD_OUT_EMG = {"emg-shift.subjects": range(7, 14)}  # The defaults were chosen on subjects 0 to 6.
# Code for a process's peak memory. It needs Linux.
PEAK_KIB = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"


def built_in(response: str, pairs: bool = False) -> dict[str, tlkit.Needs]:
    """tlkit's own solvers for classes or for values, with their needs. Some require `pairs`."""
    solvers = tlkit.Registry.discover(disable=["skada"]).solvers
    needs = {name: solver().needs for name, solver in solvers.items()}
    usable = {name: n for name, n in needs.items() if pairs or n.pairs != "required"}
    return {name: n for name, n in usable.items() if response in n.responses}


def seconds(job: Callable[[], object], runs: int = 5) -> float:
    """The median time of a job, after one run to warm up unless it is to run only once."""
    runs = 1 if TINY else runs
    if runs > 1:
        job()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def in_fresh_process(set_up: str, job: str) -> tuple[float, float]:
    """The seconds that `job` takes, and its whole process's peak memory in GiB (on Linux)."""
    code = (
        f"import time, tlkit, numpy as np\nfrom common import gaussian_classes\n{set_up}\n"
        f"start = time.perf_counter()\n{job}\nprint(time.perf_counter() - start)\n"
        f"print({PEAK_KIB})"
    )
    command = [sys.executable, "-c", code, *["--tiny"] * TINY]
    output = subprocess.check_output(command, cwd=sys.path[0], text=True)
    elapsed, peak = map(float, output.split())
    return elapsed, peak / 2**20


def gaussian_classes(
    width: int, classes: int, *sizes: int
) -> list[tuple[tlkit.Array, tlkit.Codes]]:
    """A source of the first size, and linearly distorted samples of the other sizes."""
    if TINY:
        width, classes, sizes = min(width, 8), min(classes, 4), tuple(min(n, 80) for n in sizes)
    rng = np.random.default_rng(0)
    means = rng.normal(size=(classes, width)) * 5 / np.sqrt(width)
    spreads = rng.uniform(0.7, 1.3, size=(classes, width))
    distortion = np.eye(width) + rng.normal(size=(width, width)) / (2 * np.sqrt(width))
    samples = []
    for size in sizes:
        y = np.arange(size) % classes
        X = rng.normal(size=(size, width))
        X *= spreads[y]
        X += means[y]
        samples.append((X @ distortion if samples else X, y))
    return samples


def documents(seed: int, rows: int = 20_000, width: int = 2**18) -> tuple[Any, tlkit.Codes]:
    """Hashed counts of 100 words each. A few tell the class, and some are the domain's own."""
    rows, width = (min(rows, 200), min(width, 500)) if TINY else (rows, width)
    rng, y = np.random.default_rng(seed), np.arange(rows) % 4
    kind, ranks = rng.random((rows, 100)), rng.zipf(1.15, (rows, 100)) % 2_000_000
    words = np.where(kind < 0.06, 50 + 500 * y[:, None] + ranks % 500, ranks)
    words = np.where(kind > 0.85, 5000 + 3000 * seed + ranks % 3000, words)
    cells = np.arange(rows).repeat(100), words.ravel() * 2654435761 % width
    return scipy.sparse.csr_array((np.ones(words.size), np.int32(cells)), shape=(rows, width)), y


def splits(**study: Any) -> Iterator[tlkit.Split]:
    """The preprocessed splits that `tlkit.compare` would use."""
    plan = Plan(Study.of(None, **study), tlkit.Registry.discover())
    return (
        tlkit.Split(inputs.task, attrs.evolve(split.scored, X=inputs.rows))
        for split in plan.splits()
        for inputs in [split.inputs.prepared()]
    )


def accuracies(methods: Sequence[Any], **study: Any) -> list[float]:
    """Each method's mean accuracy in percent."""
    results = tlkit.compare(methods, baselines=False, **study)
    assert all(trial.status == "ok" for trial in results.trials), results
    means = {summary.method: summary.scores["accuracy"] for summary in results.summary}
    return [100 * means[method] for method in results.by_method()]


def variant(solver: tlkit.Solver, name: str) -> tlkit.Solver:
    """The same solver under another name, so that one comparison can hold both."""
    return type(name, (type(solver),), {"name": name})(**solver.settings())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in itertools.islice(rows, 1 if TINY else None):
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def print_ratios(rows: Iterable[tuple[str, str, float, float]]) -> None:
    """Each row is a job, what it is compared with, and the seconds of tlkit and of that."""
    header = "Job", "Compared with", "tlkit, s", "The other, s", "Times as fast"
    print_table(
        header, ([job, by, f"{a:.3g}", f"{b:.3g}", f"{b / a:.2f}"] for job, by, a, b in rows)
    )


def with_skada(estimator: Any, Xs: tlkit.Array, ys: tlkit.Codes, Xt: tlkit.Array) -> tlkit.Codes:
    """Fit one of skada's estimators, and predict the target."""
    domain = np.repeat([1, -1], [len(Xs), len(Xt)])
    labels = np.r_[ys, np.full(len(Xt), -1)]
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(np.vstack([Xs, Xt]), labels, sample_domain=domain).predict(Xt)


def main(*parts: Callable[[], None], tiny: Sequence[Callable[[], None]]) -> None:
    """Run the parts named on the command line, or all. The `tiny` ones need no download or peer."""
    known = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(known)}")
    parser.add_argument("--tiny", action="store_true", help="only show that the script runs")
    names = parser.parse_args().parts
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no part {unknown[0]}. The parts are {', '.join(known)}.")
    for part in [known[name] for name in names] or (tiny if TINY else parts):
        part()
