"""`tlkit compare`."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import tlkit
from tlkit.cli import shared
from tlkit.cli.report import Against, ResultsFormat, print_results
from tlkit.core.errors import InputError


def _name(kind: str, help: str, metavar: str = "NAME") -> Any:
    return Option(f"--{kind}", metavar=metavar, help=help, autocompletion=shared.completer(kind))


def compare(
    methods: Annotated[
        list[str] | None,
        typer.Argument(
            help="By default the baselines and a few usual methods: auto and its rivals.",
            autocompletion=shared.completer("solver"),
        ),
    ] = None,
    every_solver: Annotated[bool, Option("--all", help="Run every installed solver.")] = False,
    baselines: Annotated[
        bool | None,
        Option(help="Also run the dataset's baseline, or else the usual ones. On by default."),
    ] = None,
    published: Annotated[
        bool | None, Option(help="Add the dataset's published scores. On by default.")
    ] = None,
    against: Against = None,
    dataset: Annotated[
        list[str] | None,
        _name("dataset", "By default digits; or a folder of files. Repeatable.", "NAME|DIR"),
    ] = None,
    source: shared.Sources = None,
    target: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Target rows. Those with labels are scored; with none, a scorer ranks.",
        ),
    ] = None,
    response: shared.ResponseOption = None,
    label: shared.Label = None,
    group: shared.Group = None,
    domain: shared.DomainColumn = None,
    ignore: shared.Ignore = None,
    pair_by: shared.PairBy = None,
    tasks: Annotated[
        list[str] | None,
        Option(
            "--task",
            metavar="SOURCE:TARGET",
            help="Or A+B:C, all-pairs or leave-one-out. Repeatable.",
        ),
    ] = None,
    preprocessing: Annotated[
        list[str] | None,
        Option(
            "--preprocess",
            metavar="STEP",
            help="unit-sum, unit-length, z-score, standardise or pca-N. Repeatable.",
        ),
    ] = None,
    protocol: Annotated[
        str | None,
        _name("protocol", "By default transductive, or few-shot or paired if a method needs it."),
    ] = None,
    evaluators: Annotated[
        list[str] | None, _name("evaluator", "A score to show. Repeatable.")
    ] = None,
    tune: shared.Tune = None,
    scorer: Annotated[str | None, _name("scorer", "Ranks if the target has no labels.")] = None,
    settings: shared.Settings = None,
    config: Annotated[
        Path | None,
        Option(metavar="FILE.toml", help="A study file, or a results folder to run again."),
    ] = None,
    repeats: Annotated[int | None, Option(metavar="N", help="By default the protocol's.")] = None,
    seed: Annotated[list[int] | None, Option(metavar="N", help="By default 0. Repeatable.")] = None,
    jobs: Annotated[
        int | None,
        Option(
            metavar="N", help="Worker processes; by default one for each core, and none with 0."
        ),
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop a trial after so long.")
    ] = None,
    engine: Annotated[str | None, Option(metavar="local|dask", help="Where trials run.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep results and a report here, and resume from it."),
    ] = None,
    plugin: shared.PluginFiles = None,
    output: Annotated[
        ResultsFormat, Option("--format", help="How to print the results.")
    ] = ResultsFormat.table,
) -> None:
    """Run methods on the same splits and compare their scores.

    Several values in --set, as in few-shot.shots=1,2,4, are swept. --tune also takes oracle, which
    chooses by the scored labels.

    Exit status: 0 done, 1 some trial failed, 2 refused input.
    """
    given = {name: None if value == [] else value for name, value in locals().items()}
    if every_solver and methods:
        raise InputError("Name methods or give --all, not both.")
    study = {name: given[name] for name in given.keys() - {"every_solver", "plugin", "output"}}
    study |= {"methods": "all"} if every_solver else {}
    study |= {"source": _one_or_several(source), "label": _one_or_several(label)}
    study |= {"settings": shared.parse_settings(settings), "registry": shared.load_registry(plugin)}
    with _progress_bar() as progress, shared.output_to_stderr():
        results = tlkit.compare(**study, progress=progress)
    print_results(results, output)
    if results.folder:
        shared.say(f"Wrote {results.folder / 'report.html'}")
    elif not (methods or config) and output is ResultsFormat.table:
        shared.say("To look up a name: tlkit show NAME. For a report with charts, add --out DIR.")
    if any(trial.status not in ("ok", "skipped") for trial in results.trials_run()):
        raise typer.Exit(1)


def _one_or_several(values: list[Any] | None) -> Any:
    return values[0] if values and len(values) == 1 else values or None


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    parts = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*parts, console=console, transient=True, disable=not console.is_terminal) as bar:
        trials = bar.add_task("Trials", total=None)
        yield lambda done, total: bar.update(trials, completed=done, total=total)
