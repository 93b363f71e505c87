"""Start-up, and reading and predicting large files.

pip install skada==0.6.0
python benchmarks/shell.py [start_up] [files]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
from common import in_fresh_process, main, print_table, seconds
from tlkit.tables.pairing import schema_for

from tlkit.tables.domains import read_table
from tlkit.tables.options import FileOptions
from tlkit.tables.sheet import sheet_of


def run(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def start_up() -> None:
    skada = seconds(lambda: run("-c", "import skada"), runs=11)

    def row(command: str, runs: int = 11) -> list[str]:
        ours = seconds(lambda: run("-m", "tlkit", command), runs)
        return [f"`tlkit {command}`", f"{ours:.2f}", f"{ours / skada:.2f}"]

    rows = [["`import skada`", f"{skada:.2f}", "1"], row("list"), row("--help"), row("compare", 3)]
    print_table(["Command", "Seconds", "Share of `import skada`"], rows)


def _write_csv(path: Path, rows: int) -> None:
    features = ", ".join(f"round(random() * 100, 4) AS f{n}" for n in range(50))
    query = f"SELECT {features}, (random() * 3)::INT AS label FROM range({rows})"
    duckdb.sql(query).to_csv(str(path))


def _wall_and_cpu(job: Callable[[], object]) -> tuple[float, float]:
    start = time.process_time()
    return seconds(job, runs=1), time.process_time() - start


def read(path: Path) -> None:
    sheet = sheet_of(read_table(path, options := FileOptions(), "source"), options)
    schema_for([sheet], options, set()).encode(sheet, keep_gaps=True)


def files() -> None:
    def row(folder: Path, size: int) -> list[str]:
        _write_csv(path := folder / "rows.csv", size)
        jobs = (lambda: read(path)), (lambda: duckdb.read_csv(str(path)).fetchnumpy())
        runs = [[_wall_and_cpu(job) for job in jobs] for _ in range(7 if size <= 10**6 else 3)]
        (ours, our_cpu), (theirs, their_cpu) = np.median(runs, axis=0)
        if not (model := folder / "m.tlkit").exists():
            run("-m", "tlkit", "fit", "source-only", f"--source={path}", f"--out={model}")
        elapsed, peak = in_fresh_process(
            "import contextlib, os; from tlkit.cli.app import app",
            "with contextlib.redirect_stdout(open(os.devnull, 'w')): "
            f"app(['predict', {str(model)!r}, {str(path)!r}], standalone_mode=False)",
        )
        values = ours, theirs, ours / theirs, our_cpu / their_cpu, elapsed, peak
        return [f"{size:,}", *(f"{value:.2f}" for value in values)]

    duckdb.execute("SET enable_progress_bar = false")
    reading = "Reading, s", "DuckDB alone, s", "Ratio", "Ratio of CPU time"
    header = "Rows × 50", *reading, "`predict`, s", "`predict`, GiB"
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, (row(Path(folder), size) for size in (10_000, 1_000_000, 3_000_000)))


if __name__ == "__main__":
    main(start_up, files)
