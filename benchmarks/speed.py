"""The figures of docs/results.md: every method and command, with peak memory, and beside peers.

pip install ".[test]"

The shell's times include its start. Wall times need an idle machine; CPU times mind others less.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    PEAK_KIB,
    TINY,
    built_in,
    documents,
    gaussian_classes,
    main,
    print_table,
    seconds,
)
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tlkit

SHAPES = {  # Rows in each domain, features and classes.
    "500 × 20": (500, 20, 4),
    "50,000 rows": (50_000, 20, 4),
    "2,000 features": (500, 2000, 4),
    "400 classes": (4000, 20, 400),
    "3,001 × 333, 17": (3001, 333, 17),
}
SPARSE = 5000, 50_000
FILES = "--source=source.{0} --target=target.{0}"
COMMANDS = {
    "classes": (
        f"diagnose {FILES}",
        f"suggest {FILES} -n 10",
        f"fit auto {FILES} --shots=shots.{{0}} --out=m",
        f"fit coral {FILES} --tune=default --out=m",
        f"fit auto {FILES} --out=m",
        "predict m target.{0}",
        "predict m target.{0} --unfamiliar",
        "export m --out=m.onnx",
        "fit em-slgmm --source=source.{0} --shots=shots.{0} --out=m",
        "fit em-slgmm --from=m --shots=shots.{0} --out=m",
        f"compare auto {FILES} --out=run",
        "report run --figures=pdf",
    ),
    "values": (
        f"diagnose {FILES}",
        f"fit auto {FILES} --shots=shots.{{0}} --out=m",
        "predict m target.{0}",
    ),
}
TLKIT = "from tlkit.__main__ import main; main()"
READ = """
import sys, joblib
if sys.argv[1].endswith(".svm"):
    from sklearn.datasets import load_svmlight_file
    X, y = load_svmlight_file(sys.argv[1])
else:
    import pandas as pd
    X = {
        "csv": pd.read_csv,
        "txt": lambda path: pd.read_csv(path, sep=";", decimal=","),
        "parquet": pd.read_parquet,
        "xlsx": lambda path: pd.read_excel(path, engine="calamine"),
    }[sys.argv[1].rpartition(".")[2]](sys.argv[1])
    y = X.pop("label")
    if len(X.select_dtypes(exclude="number").columns):
        X = pd.get_dummies(X)
"""
FIT = f"""{READ}
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
scaler = StandardScaler(with_mean=not hasattr(X, "tocsr"))
joblib.dump(make_pipeline(scaler, LogisticRegression()).fit(X, y), sys.argv[2])
"""
PREDICT = f"""{READ}
print(chr(10).join(map(str, joblib.load(sys.argv[2]).predict(X).tolist())))
"""


def trials(methods, source, target, protocol="few-shot", **study):
    """One trial of each method, in a worker of its own. Half of the target is scored."""
    study = {"repeats": 1, "baselines": False, "jobs": 1, "timeout": 60} | study
    results = tlkit.compare(methods, source=source, target=target, protocol=protocol, **study)
    return {trial.method: trial for trial in results.trials}


def dense_domains(shape):
    rows, width, classes = SHAPES[shape]
    return gaussian_classes(width, classes, rows, 2 * rows)


def print_costs(columns):
    def cell(trial):
        if trial is None or trial.status != "ok":
            return trial.status if trial else "made dense"
        return f"{trial.fit_seconds:.2f} + {trial.predict_seconds:.2f}, {trial.peak_mib:.0f}"

    names = next(iter(columns.values()))
    rows = ([f"`{n}`", *(cell(column.get(n)) for column in columns.values())] for n in names)
    print_table(["Fit + predict s, peak MiB", *columns], rows)


def solvers():
    needs = built_in("classes")
    columns = {shape: trials(list(needs), *dense_domains(shape)) for shape in SHAPES}
    counts = documents(0, *SPARSE), documents(1, 2 * SPARSE[0], SPARSE[1])
    sparse = trials([name for name in needs if needs[name].sparse], *counts, "inductive")
    print_costs(columns | {"Sparse, 5,000 × 50,000": sparse})


def values():
    """Each sample is measured in both domains. Methods get 10 of them as pairs and as shots."""

    def column(rows, width):
        moved, still = (tlkit.testing.slope(width, 2 * rows, shift) for shift in (1, 0))
        (X, y), offset = still.source, (moved.target - still.target)[0]
        domains = (tlkit.Domain(Z, y, samples=np.arange(len(y))) for Z in (X, X + offset))
        protocol = {"name": "paired", "labelled": True}
        return trials(list(built_in("values", pairs=True)), *domains, protocol)

    shapes = (500, 20), (50_000, 20), (500, 700), (300, 5000)
    print_costs({f"{rows:,} × {width:,}": column(rows, width) for rows, width in shapes})


def peers():
    """With each side's own defaults, on one core. `classic.py` compares at equal settings."""
    pairs = {name: f"skada-{name}" for name in ("coral", "linear-ot", "sa", "tca")}
    pairs["reweight"] = "skada-discriminator"

    def ratios(shape):
        found = trials([*pairs, *pairs.values()], *dense_domains(shape), timeout=30)
        took = {m: t.fit_seconds + t.predict_seconds for m, t in found.items() if t.status == "ok"}
        return [
            f"{took[peer] / took[name]:.1f}×" if peer in took else found[peer].status
            for name, peer in pairs.items()
        ]

    print_table(["Times faster than skada", *pairs], ([shape, *ratios(shape)] for shape in SHAPES))


def run(code, *arguments, folder=None):
    """The wall seconds, CPU seconds and peak MiB of a Python process; NaN if it refuses."""
    code = (
        f"import atexit, sys; atexit.register(lambda: print({PEAK_KIB}, file=sys.stderr))\n{code}"
    )
    wall, cpu = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if done.returncode == 2 and not TINY:
        return np.full(3, np.nan)
    assert done.returncode == 0, done.stderr.decode()
    peak = int(done.stderr.split()[-1]) / 1024
    return np.array([time.perf_counter() - wall, sum(os.times()[2:4]) - cpu, peak])


def start_up():
    """Medians of 15 turns, so that a change in the machine's pace touches both sides."""
    turns = [[run(TLKIT, "list")[0], run("import skada")[0]] for _ in range(15)]
    ours, skada = np.median(turns, axis=0)
    print_table(["`tlkit list`, s", "`import skada`, s"], [[f"{ours:.3f}", f"{skada:.3f}"]])


def write_domains(folder, shape, response):
    """The source, the target and 32 shots. It returns their files' suffix."""
    rows, width = shape
    if shape == SPARSE:
        X, y = documents(1, rows + 32, width)
        parts = [documents(0, rows, width), (X[32:], y[32:]), (X[:32], y[:32])]
    else:
        parts = gaussian_classes(width, 4, rows, rows, 32)
    for name, (X, y) in zip(("source", "target", "shots"), parts, strict=True):
        y = y + np.random.default_rng(0).normal(0, 0.3, len(y)) if response == "values" else y
        if shape == SPARSE:
            dump_svmlight_file(X, y, f"{folder}/{name}.svm")
        else:
            table = pd.DataFrame(X.round(4)).add_prefix("f").assign(label=y)
            table.to_csv(f"{folder}/{name}.csv", index=False)
    return "svm" if shape == SPARSE else "csv"


def commands():
    def column(response, shape):
        with tempfile.TemporaryDirectory() as folder:
            suffix = write_domains(folder, shape, response)
            for line in COMMANDS[response]:
                wall, _, peak = run(TLKIT, *line.format(suffix).split(), folder=folder)
                yield f"{wall:.2f}, {peak:.0f}"

    shapes = (500, 20), (50_000, 20), (300, 5000), SPARSE
    for response, lines in COMMANDS.items():
        names = (f"`{line.replace(f' {FILES}', '').replace('.{0}', '')}`" for line in lines)
        header = [f"For {response}: s, MiB", *(f"{rows:,} × {width:,}" for rows, width in shapes)]
        print_table(header, zip(names, *(column(response, s) for s in shapes), strict=True))


def frame(rows, numbers, words=0, digits=4):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, numbers)).round(digits)).add_prefix("f")
    towns = {f"town{n}": rng.choice(["Leeds", "York", "Hull"], rows) for n in range(words)}
    return table.assign(**towns, label=np.where(table["f0"] > table["f1"], "ill", "well"))


def files():
    """`fit source-only` and `predict`, beside a script that uses pandas and scikit-learn."""
    writers = {
        "500 × 20 .csv": lambda path: frame(500, 20).to_csv(path, index=False),
        "300 × 5,000 .csv": lambda path: frame(300, 5000).to_csv(path, index=False),
        "300,000 × 50 .csv": lambda path: frame(300_000, 50).to_csv(path, index=False),
        "With 16 digits .csv": lambda path: frame(300_000, 50, 0, 16).to_csv(path, index=False),
        "With decimal commas .txt": lambda path: frame(300_000, 50).to_csv(
            path, index=False, sep=";", decimal=","
        ),
        "100,000 × 16, half words .csv": lambda path: frame(100_000, 8, 8).to_csv(
            path, index=False
        ),
        "300,000 × 50 .parquet": lambda path: frame(300_000, 50).to_parquet(path),
        "5,000 × 50 .xlsx": lambda path: frame(5000, 50).to_excel(path, index=False),
        "10,000 × 5,000 .svm": lambda path: dump_svmlight_file(*documents(0, 10_000, 5000), path),
    }

    def row(name, folder):
        writers[name](path := f"{folder}/rows{Path(name).suffix}")
        yield name
        for script, *command in [
            (FIT, "fit", "source-only", "--source", path, "--out=m"),
            (PREDICT, "predict", "m", path),
        ]:
            ours, theirs = run(TLKIT, *command, folder=folder), run(script, path, f"{folder}/peer")
            yield from (
                f"{ours[0]:.2f}, {ours[2]:.0f}",
                *(f"{r:.1f}×" for r in (theirs / ours)[:2]),
            )

    header = [h for c in ("fit", "predict") for h in (f"`{c}` s, MiB", "Speed", "By CPU time")]
    with tempfile.TemporaryDirectory() as folder:
        print_table(["File", *header], (row(name, folder) for name in writers))


def beside(ours, theirs):
    ours, theirs = seconds(ours), seconds(theirs)
    return f"{1000 * ours:.2f} ({theirs / ours:.1f}×)"


def frames():
    """`source-only` in Python, beside scikit-learn's logistic regression."""

    def row(rows, width):
        y = (X := frame(rows, width)).pop("label")
        ours = partial(tlkit.fit, "source-only", (X, y))
        theirs = partial(make_pipeline(StandardScaler(), LogisticRegression()).fit, X, y)
        asked = [[partial(fit().predict, part) for fit in (ours, theirs)] for part in (X, X[:1])]
        return [f"{rows:,} × {width:,}", *(beside(*jobs) for jobs in ([ours, theirs], *asked))]

    header = "DataFrame", "`fit`, ms", "`predict`, ms", "One row, ms"
    print_table(header, (row(*shape) for shape in [(500, 20), (300, 2000), (100_000, 30)]))


def saved():
    """A saved `auto` model, beside scikit-learn's logistic regression with a forest."""

    def row(shape, path):
        source, (X, _) = dense_domains(shape)
        tlkit.fit("auto", source, X).save(path)
        linear = make_pipeline(StandardScaler(), LogisticRegression())
        members = [("linear", linear), ("forest", RandomForestClassifier(random_state=0))]
        models = tlkit.load(path), VotingClassifier(members, voting="soft").fit(*source)
        asked = [[partial(model.predict, part) for model in models] for part in (X[:1], X)]
        loading = 1000 * seconds(partial(tlkit.load, path))
        return [shape, path.stat().st_size // 1024, loading, *(beside(*jobs) for jobs in asked)]

    with tempfile.TemporaryDirectory() as folder:
        rows = (row(shape, Path(folder, "m")) for shape in list(SHAPES)[:3])
        print_table(["Data", "KiB", "Load, ms", "One row, ms", "The target, ms"], rows)


if __name__ == "__main__":
    main(solvers, values, peers, start_up, commands, files, frames, saved, tiny=[frames, saved])
