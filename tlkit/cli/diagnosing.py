"""`tlkit diagnose` and `suggest`."""

import sys
from pathlib import Path
from typing import Any

import typer

import tlkit
from tlkit.cli import shared
from tlkit.cli.shared import Format, configure, option, output_to_stderr, say
from tlkit.core.component import ResponseKind
from tlkit.registry import Registry
from tlkit.tables.locations import require_replaceable


def diagnose(
    registry: Registry,
    settings: dict[str, Any],
    source: list[Path] | None = shared.SOURCE,
    target: Path | None = shared.TARGET,
    model: Path | None = option("MODEL", "Evaluate this model. It needs no --source.", "--model"),
    predictions: str | None = option(
        "COLUMN", "Evaluate the answers that both files hold, not a model."
    ),
    shots: list[Path] | None = shared.SHOTS,
    shares: str | None = shared.SHARES,
    by: str | None = option("COLUMN", "Also judge each batch or subgroup."),
    fail_on: list[str] | None = option(
        "CONDITION",
        "Exit with 3 on errors, shift, or below a bound such as accuracy=0.8. Repeatable.",
    ),
    out: Path | None = option("FILE.html", "Also write a page that works offline."),
    output: Format = shared.FORMAT,
    response: ResponseKind | None = shared.RESPONSE,
    task: str | None = shared.TASK,
    seed: int = shared.SEED,
) -> None:
    """Say what changed in the target, and how far to trust a model there."""
    from tlkit.diagnosis.assessment import parse_condition
    from tlkit.diagnosis.rendering import ASCII_BARS, PAGE_SIGNATURE

    how = {"files": configure(settings)[0], "task": task, "response": response, "model": model}
    how |= {"predictions": predictions, "by": by, "shots": shots or None, "shares": shares}
    conditions = [condition for listed in fail_on or () for condition in listed.split(",")]
    for condition in conditions:
        parse_condition(condition)
    if out:
        inputs = *(source or ()), *(shots or ()), target, model
        require_replaceable(out, inputs, PAGE_SIGNATURE.encode())
    with output_to_stderr():
        found = tlkit.diagnose(source, target, seed=seed, registry=registry, **how)
    text = found.render(output)  # Windows redirects in a code page, which has no block characters.
    typer.echo(text if "utf" in sys.stdout.encoding.lower() else text.translate(ASCII_BARS))
    if out:
        found.write_report(out)
        say(f"Wrote {out}")
    for failure in (failures := found.failures(*conditions)):
        say(f"Failed: {failure}")
    if failures:
        raise typer.Exit(3)


def suggest(
    registry: Registry,
    settings: dict[str, Any],
    source: list[Path] | None = shared.SOURCE,
    target: Path | None = shared.TARGET,
    model: Path | None = option("MODEL", "Choose for this model. It needs no --source.", "--model"),
    count: int = option("N", "How many rows to choose.", "-n", default=10),
    shots: list[Path] | None = shared.SHOTS,
    out: Path | None = shared.OUT_CSV,
    response: ResponseKind | None = shared.RESPONSE,
    task: str | None = shared.TASK,
    seed: int = shared.SEED,
) -> None:
    """Write CSV with the target rows to label next. Filled in, it is the --shots of fit."""
    from tlkit.diagnosis.sampled import SampledTask
    from tlkit.diagnosis.suggest import choose_rows, label_file
    from tlkit.store.atomic import replacing

    how = {"files": configure(settings)[0], "task": task, "response": response}
    if out:
        require_replaceable(out, [*(source or ()), *(shots or ()), target, model])
    with output_to_stderr():
        data = SampledTask.read(source, target, shots or None, model, seed, registry, **how)
        rows = choose_rows(data, count, registry)
    content = label_file(data.inputs, rows, how["files"])
    table = data.inputs.views["target"][0].table
    if not table.named:  # The file then has no room for the numbers.
        say(f"Chose the data rows {', '.join(map(str, table.rows[rows]))}")
    if out:
        with replacing(out) as file:
            file.write(content)
    else:
        typer.echo(content, nl=False)
    start = f"Wrote {out}." if out else "Save these rows with --out."
    say(f"{start} Fill in the empty labels, and give the file to fit as --shots.")
