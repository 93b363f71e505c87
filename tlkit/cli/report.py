"""`tlkit report`."""

import enum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import tlkit
from tlkit.cli import shared
from tlkit.core.errors import InputError

Against = Annotated[
    str | None,
    Option(
        metavar="METHOD|all",
        help="Measure gains from this method, not the best baseline; or compare all pairs.",
        autocompletion=shared.completer("solver"),
    ),
]


class ResultsFormat(enum.StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"
    bibtex = "bibtex"


def report(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="From tlkit compare --out, or published scores."),
    ],
    against: Against = None,
    figures: Annotated[
        str | None,
        Option(
            metavar="svg|pdf|png", help="Also save each figure in DIR/figures (needs matplotlib)."
        ),
    ] = None,
    model: Annotated[
        list[int] | None,
        Option(
            metavar="N",
            help="Also fit the Nth trial of trials.csv again, and save it in DIR/models. This "
            "reads the data and runs the study's plugins. Repeatable.",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the results and their report here instead.")
    ] = None,
    publish: Annotated[
        Path | None, Option(metavar="FILE.json.gz", help="Write scores for a dataset to publish.")
    ] = None,
    output: Annotated[
        ResultsFormat | None, Option("--format", help="Also print the results.")
    ] = None,
) -> None:
    """Write DIR/report.html, one page that works offline, and the LaTeX in DIR/tables.tex.

    Several folders with the same splits are merged into one table, which --out keeps. It needs no
    plugin and no data.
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
        print_results(results, output or ResultsFormat.table)
    for path in saved:
        shared.say(f"Wrote {path}")
    if not folder:
        shared.say("For a report with charts, add --out DIR.")
    elif not results.estimated:
        chosen = results.against if results.against != "all" else None
        baseline = chosen or results.baseline or "the best baseline"
        shared.say(f"Gains are over {baseline}; --against METHOD changes that.")


def print_results(results: "tlkit.Results", output: ResultsFormat) -> None:
    """What other programs will read is UTF-8, which on Windows standard output is not."""
    text = results.render(output)
    typer.echo(text if output is ResultsFormat.table else text.encode())


def _save_model(results: "tlkit.Results", number: int, folder: Path) -> Path:
    if not 1 <= number <= len(results.trials):
        raise InputError(f"--model takes a trial's number, from 1 to {len(results.trials)}.")
    with shared.output_to_stderr():
        model = results.model(results.trials[number - 1], shared.load_registry(None))
    folder.mkdir(exist_ok=True)
    model.save(path := folder / f"trial-{number}.tlkit")
    return path
