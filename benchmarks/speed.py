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

import field
import numpy as np
import pandas as pd
from common import (
    PEAK_KIB,
    TINY,
    built_in,
    documents,
    gaussian_classes,
    main,
    print_ratios,
    print_table,
    seconds,
)
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tlkit

SHAPES = {  # Rows in each domain, features and classes.
    "500 × 20": (500, 20, 4),
    "50,000 rows": (50_000, 20, 4),
    "2,000 features": (500, 2000, 4),
    "400 classes": (4000, 20, 400),
}
BY_HAND = "Logistic regression and a forest"
SPARSE = 5000, 50_000
FILES = "--source=source.{0} --target=target.{0}"
COMMANDS = {
    "classes": (
        f"diagnose {FILES}",
        f"suggest {FILES}",
        f"fit auto {FILES} --shares=equal --out=m",
        f"fit auto {FILES} --set=auto.ring=4 --out=m",
        f"fit auto {FILES} --shots=shots.{{0}} --out=m",
        f"fit auto {FILES} --out=m",
        "predict m target.{0}",
        "export m --out=m.onnx",
        "adopt source.{0}",  # It is no command: see ADOPT.
        "fit auto --from=own --target=target.{0} --out=m",
        "diagnose --model=own --target=batches.{0} --by=batch",
        f"compare auto {FILES} --out=run",
    ),
    "values": (f"fit auto {FILES} --shots=shots.{{0}} --out=m",),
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
        "parquet": pd.read_parquet,
    }[sys.argv[1].rpartition(".")[2]](sys.argv[1])
    y = X.pop("label")
"""
FIT = f"""{READ}
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
scaler = StandardScaler(with_mean=not hasattr(X, "tocsr"))
joblib.dump(make_pipeline(scaler, LogisticRegression()).fit(X, y), sys.argv[2])
"""
ADOPT = f"""import sys; sys.argv.remove("adopt"){READ}
import tlkit
from sklearn.linear_model import LogisticRegression
tlkit.adopt(LogisticRegression().fit(X, y), (X, y)).save("own")
"""
PREDICT = f"""{READ}
print(chr(10).join(map(str, joblib.load(sys.argv[2]).predict(X).tolist())))
"""


def trials(methods, source, target, protocol="few-shot", **study):
    """One trial of each method, on one core. Half of the target is scored."""
    study = {"repeats": 1, "baselines": False, "timeout": 60} | study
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
    """Without the baselines that run scikit-learn's forest, which would take most of the time."""
    forests = "reference", "prior-em", "standardise"
    needs = {name: needs for name, needs in built_in("classes").items() if name not in forests}
    columns = {shape: trials(list(needs), *dense_domains(shape)) for shape in SHAPES}
    counts = documents(0, *SPARSE), documents(1, 2 * SPARSE[0], SPARSE[1])
    sparse = trials([name for name in needs if needs[name].sparse], *counts)
    print_costs(columns | {"Sparse, 5,000 × 50,000": sparse})


def values():
    """Each sample is measured in both domains. Methods get 10 of them as pairs and as shots."""

    def column(rows, width):
        moved, still = (tlkit.testing.slope(width, 2 * rows, shift) for shift in (1, 0))
        (X, y), offset = still.source, (moved.target - still.target)[0]
        domains = (tlkit.Domain(Z, y, samples=np.arange(len(y))) for Z in (X, X + offset))
        protocol = {"name": "paired", "labelled": True}
        return trials(list(built_in("values", pairs=True)), *domains, protocol)

    shapes = (500, 20), (20_000, 20), (300, 2000)
    print_costs({f"{rows:,} × {width:,}": column(rows, width) for rows, width in shapes})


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


def write_domains(folder, shape, response):
    """The source, the target whole and in 12 batches, and 32 shots. It returns their suffix."""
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
            columns = [f"f{n // 4}_{n % 4 + 1}" for n in range(X.shape[1])]  # A ring of four.
            table = pd.DataFrame(X.round(4), columns=columns)
            table.assign(label=y).to_csv(f"{folder}/{name}.csv", index=False)
            if name == "target":
                batches = np.arange(len(y)) * 12 // len(y)
                table.assign(batch=batches).to_csv(f"{folder}/batches.csv", index=False)
    return "svm" if shape == SPARSE else "csv"


def commands():
    def column(response, shape):
        with tempfile.TemporaryDirectory() as folder:
            suffix = write_domains(folder, shape, response)
            for line in COMMANDS[response]:
                if suffix == "svm" and "--by" in line:  # Such a file has no column to name.
                    yield ""
                    continue
                code = ADOPT if line.startswith("adopt") else TLKIT
                wall, _, peak = run(code, *line.format(suffix).split(), folder=folder)
                yield f"{wall:.2f}, {peak:.0f}"

    shapes = (500, 20), (50_000, 20), (300, 5000), SPARSE
    for response, lines in COMMANDS.items():
        names = (f"`{line.replace(f' {FILES}', '').replace('.{0}', '')}`" for line in lines)
        header = [f"For {response}: s, MiB", *(f"{rows:,} × {width:,}" for rows, width in shapes)]
        print_table(header, zip(names, *(column(response, s) for s in shapes), strict=True))


def frame(rows, numbers):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, numbers)).round(4)).add_prefix("f")
    return table.assign(label=np.where(table["f0"] > table["f1"], "ill", "well"))


def files():
    """`fit source-only` and `predict`, beside a script that uses pandas and scikit-learn."""
    writers = {
        "500 × 20 .csv": lambda path: frame(500, 20).to_csv(path, index=False),
        "300,000 × 50 .csv": lambda path: frame(300_000, 50).to_csv(path, index=False),
        "300,000 × 50 .parquet": lambda path: frame(300_000, 50).to_parquet(path),
        "10,000 × 5,000 .svm": lambda path: dump_svmlight_file(*documents(0, 10_000, 5000), path),
    }

    def rows(name, folder):
        writers[name](path := f"{folder}/rows{Path(name).suffix}")
        for script, *command in [
            (FIT, "fit", "source-only", "--source", path, "--out=m"),
            (PREDICT, "predict", "m", path),
        ]:
            ours, theirs = run(TLKIT, *command, folder=folder), run(script, path, f"{folder}/peer")
            yield f"`tlkit {command[0]}`, {name}", "A script", ours[0], theirs[0]

    with tempfile.TemporaryDirectory() as folder:
        print_ratios(row for name in writers for row in rows(name, folder))


def frames():
    """`source-only` in Python, beside scikit-learn's logistic regression."""

    def row(rows, width):
        y = (X := frame(rows, width)).pop("label")
        theirs = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
        times = (seconds(partial(m.predict, X)) for m in (tlkit.fit("source-only", (X, y)), theirs))
        return f"`predict`, a frame of {rows:,} × {width:,}", "scikit-learn", *times

    print_ratios(row(*shape) for shape in [(300, 2000), (300_000, 30)])


def by_hand(source):
    """The solver `reference` as its user would have it, in scikit-learn's classes."""
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    forest = RandomForestClassifier(min_samples_leaf=2, random_state=0)
    return VotingClassifier([("linear", linear), ("forest", forest)], voting="soft").fit(*source)


def saved():
    source, (X, _) = gaussian_classes(20, 4, 2000, 20_000)
    with tempfile.TemporaryDirectory() as folder:
        tlkit.fit("auto", source, X).save(path := Path(folder, "m"))
        models = tlkit.load(path), by_hand(source)
    print_ratios(
        (f"A saved `auto`, {name}", BY_HAND, *(seconds(partial(m.predict, rows)) for m in models))
        for name, rows in {"one row": X[:1], "20,000 rows": X}.items()
    )


def auto():
    """Fit and predict: on the first task of each development collection, and on a tall table."""

    def times(source, X, theirs):
        jobs = partial(tlkit.fit, "auto", source, X), partial(theirs, source)
        return [seconds(lambda fit=fit: fit().predict(X), runs=1) for fit in jobs]

    tasks = list(field.class_tasks(["heart-hospitals"] * TINY, 1))
    _, *each = (times(task.source, task.Xt, by_hand) for task in [tasks[0], *tasks])  # Warm.
    source, (X, _) = gaussian_classes(40, 4, 500_000, 500_000)
    tall = times(source, X, lambda rows: HistGradientBoostingClassifier().fit(*rows))
    print_ratios(
        [
            (f"`auto` on {len(tasks)} field tasks", BY_HAND, *np.sum(each, axis=0)),
            ("`auto` on 500,000 × 40", "Histogram boosting", *tall),
        ]
    )


if __name__ == "__main__":
    main(auto, saved, frames, files, solvers, values, commands, tiny=[frames, saved])
