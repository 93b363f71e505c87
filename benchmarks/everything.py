"""Every solver and command on small, tall and wide inputs, with peak memory, and beside the peers.

pip install ".[test]" em-transfer-learning==1.0.0 chemotools pycaltransfer
python benchmarks/everything.py [solvers] [values] [peers] [shell] [commands] [others]
"""

import functools
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import gaussian_classes, main, print_table, seconds

import tlkit

NEEDS = {n: c().needs for n, c in tlkit.Registry.discover().solvers.items() if "skada-" not in n}
SOLVERS = [
    n for n, needs in NEEDS.items() if "classes" in needs.responses and needs.pairs != "required"
]
SHAPES = {  # Rows in each domain, features and classes.
    "500 × 20": (500, 20, 4),
    "5,000 rows": (5000, 20, 4),
    "50,000 rows": (50_000, 20, 4),
    "200 features": (500, 200, 4),
    "2,000 features": (500, 2000, 4),
    "40 classes": (4000, 20, 40),
    "400 classes": (4000, 20, 400),
    "3,001 × 333, 17": (3001, 333, 17),
}
ONE_TRIAL = {"repeats": 1, "baselines": False, "jobs": 1, "timeout": 60}
PEERS = {name: f"skada-{name}" for name in ("coral", "linear-ot", "sa", "tca")}
PEERS |= {"reweight": "skada-discriminator"}


def trials(methods: list[str], shape: str, **options: Any) -> dict[str, tlkit.Trial]:
    rows, width, classes = SHAPES[shape]
    source, target = gaussian_classes(width, classes, rows, 2 * rows)  # Half of it is scored.
    study = ONE_TRIAL | {"protocol": "few-shot", "evaluators": "accuracy"} | options
    return {
        t.method: t for t in tlkit.compare(methods, source=source, target=target, **study).trials
    }


def print_costs(columns: dict[str, dict[str, tlkit.Trial]]) -> None:
    def cell(trial: tlkit.Trial) -> str:
        if trial.status != "ok":
            return trial.status
        return f"{trial.fit_seconds:.2f} + {trial.predict_seconds:.2f}, {trial.peak_mib:.0f}"

    names = next(iter(columns.values()))
    rows = ([f"`{name}`", *(cell(column[name]) for column in columns.values())] for name in names)
    print_table(["Fit + predict s, peak MiB", *columns], rows)


def solvers() -> None:
    print_costs({shape: trials(SOLVERS, shape) for shape in SHAPES})


def values() -> None:
    """Each sample is measured in both domains. Methods get 10 of them as pairs and as shots."""

    def column(rows: int, width: int) -> dict[str, tlkit.Trial]:
        moved, still = (tlkit.testing.slope(width, 2 * rows, shift) for shift in (1, 0))
        (X, y), samples = still.source, np.arange(2 * rows)
        offset = (moved.target - still.target)[0]
        source, target = (tlkit.Domain(Z, y, samples=samples) for Z in (X, X + offset))
        study = {"protocol": {"name": "paired", "labelled": True}, "evaluators": "rmse"}
        methods = [name for name, needs in NEEDS.items() if "values" in needs.responses]
        found = tlkit.compare(methods, source=source, target=target, **ONE_TRIAL | study)
        return {trial.method: trial for trial in found.trials}

    shapes = (500, 20), (50_000, 20), (500, 700), (300, 5000)
    print_costs({f"{rows:,} × {width:,}": column(rows, width) for rows, width in shapes})


def peers() -> None:
    """With each side's own defaults, on one core. `classic.py` compares at equal settings."""

    def ratios(shape: str) -> list[str]:
        # skada's TCA would need more memory than the machine has.
        peers = [peer for name, peer in PEERS.items() if name != "tca" or SHAPES[shape][0] < 5000]
        found = trials([*PEERS, *peers], shape, timeout=30)
        took = {m: t.fit_seconds + t.predict_seconds for m, t in found.items() if t.status == "ok"}
        return [
            f"{took[peer] / took[name]:.1f}×"
            if peer in took
            else getattr(found.get(peer), "status", "too large")
            for name, peer in PEERS.items()
        ]

    print_table(["Times faster than skada", *PEERS], ([shape, *ratios(shape)] for shape in SHAPES))


def command(*arguments: object, cwd: str) -> str:
    """Its seconds, and the peak memory of its main process in MiB (on Linux)."""
    code = (
        "import atexit, sys; from tlkit.cli.app import app; atexit.register(lambda: print("
        "open('/proc/self/status').read().split('VmHWM:')[1].split()[0], file=sys.stderr)); app()"
    )
    start = time.perf_counter()
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], cwd=cwd, check=True, **output
    )
    return f"{time.perf_counter() - start:.2f}, {int(done.stderr.split()[-1]) // 1024}"


def frame(X: tlkit.Array, y: tlkit.Codes) -> pd.DataFrame:
    return pd.DataFrame(X.round(4)).add_prefix("f").assign(label=y)


def write_domains(folder: str, rows: int) -> None:
    for name, part in zip(
        ("s", "t", "shots"), gaussian_classes(20, 4, rows, rows, 32), strict=True
    ):
        frame(*part).to_csv(Path(folder, f"{name}.csv"), index=False)


def shell() -> None:
    def cells(name: str, folder: str) -> list[str]:
        files = ["--source=s.csv", "--target=t.csv"]
        files += ["--shots=shots.csv"] * (NEEDS[name].shots == "required")
        times = [
            command("fit", name, *files, "--out=m", cwd=folder),
            command("predict", "m", "t.csv", cwd=folder),
        ]
        path = Path(folder, "m")
        jobs = functools.partial(tlkit.load(path).save, path), functools.partial(tlkit.load, path)
        return [*times, " + ".join(f"{1000 * seconds(job, 3):.0f}" for job in jobs)]

    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        write_domains(small, 500)
        write_domains(large, 50_000)
        jobs = "`fit` s, MiB", "`predict` s, MiB", "save + load, ms"
        header = ["Solver", *(f"{rows} rows: {job}" for rows in ("500", "50,000") for job in jobs)]
        print_table(header, ([f"`{n}`", *cells(n, small), *cells(n, large)] for n in SOLVERS))


def commands() -> None:
    lines = "--help", "list", "show rtl", "new mine", "check rtl", "compare"
    on_files = (
        "compare em-slgmm coral --source=s.csv --target=t.csv --out=run",
        "report run --figures=pdf",
        "fit em-slgmm --source=s.csv --shots=shots.csv --out=m",
        "fit em-slgmm --from=m --shots=shots.csv --out=m",
        "fit coral --source=s.csv --target=t.csv --tune=default --out=m",
        "transform m t.csv",
        "export m --out=m.onnx",
        "diagnose --source=s.csv --target=t.csv --model=m",
        "suggest --source=s.csv --target=t.csv -n 10",
        "fit auto --source=s.csv --target=t.csv --set=auto.classifier=forest --out=m",
        "predict m t.csv --unfamiliar",
    )
    with tempfile.TemporaryDirectory() as folder:
        rows = ([f"`tlkit {line}`", command(*line.split(), cwd=folder)] for line in lines)
        print_table(["Command", "s, MiB"], rows)
        columns = []
        for size in 500, 5000, 50_000:
            write_domains(folder, size)
            columns.append([command(*line.split(), cwd=folder) for line in on_files])
    header = "Command: s, MiB", "500 rows", "5,000", "50,000"
    print_table(header, zip((f"`tlkit {line}`" for line in on_files), *columns, strict=True))


def others() -> None:
    """The timings beside the peers, which the other scripts hold."""
    for name in "auto", "classic", "rtl", "em", "values", "diagnosis", "shell", "engine":
        subprocess.run(
            [sys.executable, Path(__file__).with_name(f"{name}.py"), "speed"], check=True
        )


if __name__ == "__main__":
    main(solvers, values, peers, shell, commands, others)
