"""`tlkit compare` and `report`."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args

import typer

import tlkit
from tlkit.cli import shared
from tlkit.cli.shared import argument, load_registry, option, output_to_stderr, say
from tlkit.core.component import ResponseKind
from tlkit.core.errors import InputError
from tlkit.registry import Registry

ResultsFormat = Literal["table", "json", "csv", "markdown", "latex", "bibtex"]
_FORMATS = "|".join(get_args(ResultsFormat))
_FOLDERS = typer.Argument(metavar="DIR...", help="From tlkit compare --out, or published scores.")
_AGAINST = option(
    "METHOD|all",
    "Measure gains from this method, not the best baseline; or compare all pairs.",
    names="solver",
)


def compare(
    registry: Registry,
    settings: dict[str, Any],
    methods: list[str] | None = argument(
        "By default the baselines and a few usual methods: auto and its rivals.", None, "solver"
    ),
    every_solver: bool = option(None, "Run every installed solver.", "--all", default=False),
    baselines: bool | None = option(
        None, "Also run the dataset's baseline, or else the usual ones. On by default."
    ),
    published: bool | None = option(None, "Add the dataset's published scores. On by default."),
    against: str | None = _AGAINST,
    dataset: list[str] | None = option(
        "NAME|DIR", "By default digits; or a folder of files. Repeatable.", names="dataset"
    ),
    source: list[Path] | None = shared.SOURCE,
    target: Path | None = option(
        "FILE", "Target rows. Those with labels are scored; with none, a scorer ranks."
    ),
    response: ResponseKind | None = shared.RESPONSE,
    tasks: list[str] | None = option(
        "SOURCE:TARGET", "Or A+B:C, all-pairs or leave-one-out. Repeatable.", "--task"
    ),
    preprocessing: list[str] | None = option(
        "STEP", "unit-sum, unit-length, z-score, standardise or pca-N. Repeatable.", "--preprocess"
    ),
    protocol: str | None = option(
        "NAME", "By default transductive, or few-shot or paired if needed.", names="protocol"
    ),
    evaluators: list[str] | None = option(
        "NAME", "A score to show. Repeatable.", "--evaluator", names="evaluator"
    ),
    tune: str | None = shared.TUNE,
    scorer: str | None = option("NAME", "Ranks if the target has no labels.", names="scorer"),
    config: Path | None = option("FILE.toml", "A study file, or a results folder to run again."),
    repeats: int | None = option("N", "By default the protocol's."),
    seed: list[int] | None = option("N", "By default 0. Repeatable."),
    jobs: int | None = option("N", "Worker processes; by default one a core, and none with 0."),
    timeout: float | None = option("SECONDS", "Stop a trial after so long."),
    engine: str | None = option("local|dask", "Where trials run."),
    scheduler: str | None = option("ADDRESS", "A Dask scheduler."),
    out: Path | None = option("DIR", "Keep results and a report here, and resume from it."),
    output: ResultsFormat = option(_FORMATS, "How to print results.", "--format", default="table"),
) -> None:
    """Run methods on the same splits and compare their scores.

    Several values in --set, as in few-shot.shots=1,2,4, are swept. --tune also takes oracle, which
    chooses by the scored labels.

    Exit status: 0 done, 1 some trial failed, 2 refused input.
    """
    study = {name: None if value == [] else value for name, value in locals().items()}
    del study["every_solver"], study["output"]
    if every_solver and methods:
        raise InputError("Name methods or give --all, not both.")
    study |= {"methods": "all"} if every_solver else {}
    study |= {"source": source[0]} if source and len(source) == 1 else {}
    with _progress_bar() as progress, output_to_stderr():
        results = tlkit.compare(**study, progress=progress)
    _print(results, output)
    if results.folder:
        say(f"Wrote {results.folder / 'report.html'}")
    elif not (methods or config) and output == "table":
        say("To look up a name: tlkit show NAME. For a report with charts, add --out DIR.")
    if any(trial.status not in ("ok", "skipped") for trial in results.trials_run()):
        raise typer.Exit(1)


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    parts = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*parts, console=console, transient=True, disable=not console.is_terminal) as bar:
        trials = bar.add_task("Trials", total=None)
        yield lambda done, total: bar.update(trials, completed=done, total=total)


def report(
    folders: list[Path] = _FOLDERS,
    against: str | None = _AGAINST,
    figures: str | None = option("svg|pdf|png", "Also save each figure in DIR/figures."),
    model: list[int] | None = option(
        "N",
        "Also fit the Nth trial of trials.csv again, and save it in DIR/models. This reads the "
        "data and runs the study's plugins. Repeatable.",
    ),
    out: Path | None = option("DIR", "Write the results and their report here instead."),
    publish: Path | None = option("FILE.json.gz", "Write scores for a dataset to publish."),
    output: ResultsFormat | None = option(_FORMATS, "Also print the results.", "--format"),
) -> None:
    """Write DIR/report.html, one page that works offline, and the LaTeX in DIR/tables.tex.

    Several folders with the same splits are merged into one table, which --out keeps. It needs no
    plugin and no data. Figures need matplotlib.
    """
    from tlkit.study.folder import REPORT, Folder

    results = tlkit.load_results(*folders)
    if against:
        results = results.over(against)
    if model and (out or not results.folder):
        raise InputError("--model takes one results folder, and no --out.")
    if figures and not (out or results.folder):
        raise InputError("Say with --out where the figures go.")
    results = results.save(out) if out else results
    saved = []
    if folder := results.folder:
        if figures:  # First, as it is refused without matplotlib.
            from tlkit.study.figures import save_figures

            saved += save_figures(results, folder / "figures", figures)
        saved += [_save_model(results, number, folder / "models") for number in model or ()]
        results.write_report(folder / REPORT)
        saved += [Folder(folder).write_tables(results), folder / REPORT]
    if publish:
        results.publish(publish)
        saved.append(publish)
    if output or against or len(folders) > 1 or not saved:
        _print(results, output or "table")
    for path in saved:
        say(f"Wrote {path}")
    if not folder:
        say("For a report with charts, add --out DIR.")
    elif not results.estimated:
        chosen = results.against if results.against != "all" else None
        baseline = chosen or results.baseline or "the best baseline"
        say(f"Gains are over {baseline}; --against METHOD changes that.")


def _print(results: "tlkit.Results", output: ResultsFormat) -> None:
    """What other programs will read is UTF-8, which on Windows standard output is not."""
    text = results.render(output)
    typer.echo(text if output == "table" else text.encode())


def _save_model(results: "tlkit.Results", number: int, folder: Path) -> Path:
    if not 1 <= number <= len(results.trials):
        raise InputError(f"--model takes a trial's number, from 1 to {len(results.trials)}.")
    with output_to_stderr():
        model = results.model(results.trials[number - 1], load_registry())
    folder.mkdir(exist_ok=True)
    model.save(path := folder / f"trial-{number}.tlkit")
    return path
