"""The shell, start-up included, beside a script that uses pandas and scikit-learn.

pip install pandas skada==0.6.0
python benchmarks/shell.py [start_up] [speed] [tall] [memory]

`speed` takes under a minute. Wall times need an idle machine; CPU times mind others less.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import in_fresh_process, main, print_table, seconds

FIT = """
import sys, joblib, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
table = pd.read_csv(sys.argv[1], sep=sys.argv[3], decimal=sys.argv[4])
y = table.pop("label")
joblib.dump(make_pipeline(StandardScaler(), LogisticRegression()).fit(table, y), sys.argv[2])
"""
PREDICT = """
import sys, joblib, pandas as pd
table = pd.read_csv(sys.argv[1], sep=sys.argv[3], decimal=sys.argv[4]).drop(columns="label")
pd.Series(joblib.load(sys.argv[2]).predict(table)).to_csv(sys.stdout, index=False)
"""


def run(*arguments: object) -> tuple[float, float]:
    """The wall and CPU seconds of one Python process."""
    wall, cpu = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - wall, sum(os.times()[2:4]) - cpu


def start_up() -> None:
    skada = seconds(lambda: run("-c", "import skada"), runs=11)

    def row(command: str, runs: int = 11) -> list[str]:
        ours = seconds(lambda: run("-m", "tlkit", command), runs)
        return [f"`tlkit {command}`", f"{ours:.2f}", f"{ours / skada:.2f}"]

    rows = [["`import skada`", f"{skada:.2f}", "1"], row("list"), row("--help"), row("compare", 3)]
    print_table(["Command", "Seconds", "Share of `import skada`"], rows)


def _write_csv(path: Path, rows: int, width: int, marks: str = ",.", digits: int = 4) -> None:
    """Long files repeat 10,000 rows, which costs a reader no less."""
    X = np.random.default_rng(0).normal(size=(min(rows, 10_000), width)).round(digits)
    lines = "".join(f"{','.join(map(repr, x))},{int(x[0] + x[1] > x[2])}\n" for x in X.tolist())
    header = ",".join([*(f"f{n}" for n in range(width)), "label\n"])
    header, lines = (text.translate(str.maketrans(",.", marks)) for text in (header, lines))
    with path.open("w") as file:
        file.writelines([header, *[lines] * (rows // len(X))])


def _compare(cases: list[tuple[int, int, str, int]], runs: int) -> None:
    def rows(folder: Path) -> Iterator[list[str]]:
        path, ours, theirs = folder / "rows.csv", folder / "m.tlkit", folder / "m.joblib"
        for count, width, marks, digits in cases:
            _write_csv(path, count, width, marks, digits)
            cells = [f"{count:,} × {width:,}", f"{digits} after `{marks[1]}`"]
            for command, script in (
                (["fit", "source-only", "--source", path, "--out", ours], FIT),
                (["predict", ours, path], PREDICT),
            ):
                jobs = ("-m", "tlkit", *command), ("-c", script, path, theirs, *marks)
                us, them = np.min([[run(*job) for job in jobs] for _ in range(runs)], axis=0)
                cells += [f"{us[0]:.2f}", *(f"{ratio:.1f}×" for ratio in them / us)]
            yield cells

    speeds = "Speed", "By CPU time"
    with tempfile.TemporaryDirectory() as folder:
        header = "Rows × columns", "Digits", "`fit`, s", *speeds, "`predict`, s", *speeds
        print_table(header, rows(Path(folder)))


def speed() -> None:
    _compare([(500, 20, ",.", 4), (300, 5000, ",.", 4), (300, 5000, ";,", 4)], runs=2)


def tall() -> None:
    _compare([(300_000, 50, ",.", 4), (300_000, 50, ";,", 4), (300_000, 50, ",.", 16)], runs=2)


def memory() -> None:
    def row(folder: Path, size: int) -> list[str]:
        _write_csv(path := folder / "rows.csv", size, 50)
        if not (model := folder / "m.tlkit").exists():
            run("-m", "tlkit", "fit", "source-only", f"--source={path}", f"--out={model}")
        elapsed, peak = in_fresh_process(
            "import contextlib, os; from tlkit.cli.app import app",
            "with contextlib.redirect_stdout(open(os.devnull, 'w')): "
            f"app(['predict', {str(model)!r}, {str(path)!r}], standalone_mode=False)",
        )
        return [f"{size:,}", f"{elapsed:.1f}", f"{peak:.2f}"]

    with tempfile.TemporaryDirectory() as folder:
        rows = (row(Path(folder), size) for size in (10_000, 1_000_000, 3_000_000))
        print_table(["Rows × 50", "`predict`, s", "GiB"], rows)


if __name__ == "__main__":
    main(start_up, speed, tall, memory)
