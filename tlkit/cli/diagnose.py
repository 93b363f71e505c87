"""`tlkit diagnose`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import tlkit
from tlkit.cli import shared


def diagnose(
    source: shared.Sources = None,
    target: shared.Target = None,
    model: Annotated[
        Path | None,
        Option("--model", metavar="MODEL", help="Evaluate this model. It needs no --source."),
    ] = None,
    predictions: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Evaluate the answers that both files hold, not a model."),
    ] = None,
    shots: shared.Shots = None,
    shares: shared.Shares = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also judge each batch or subgroup.")
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        Option(
            metavar="CONDITION",
            help="Exit with 3 on errors, shift, or below a bound such as accuracy=0.8. Repeatable.",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page that works offline.")
    ] = None,
    output: shared.FormatOption = shared.Format.table,
    label: shared.Label = None,
    response: shared.ResponseOption = None,
    group: shared.Group = None,
    ignore: shared.Ignore = None,
    domain: shared.DomainColumn = None,
    task: shared.TaskOption = None,
    settings: shared.Settings = None,
    seed: shared.Seed = 0,
    plugin: shared.PluginFiles = None,
) -> None:
    """Say what changed in the target, and how far to trust a model there."""
    from tlkit.diagnosis.assessment import parse_condition
    from tlkit.diagnosis.rendering import ASCII_BARS, PAGE_SIGNATURE
    from tlkit.tables.locations import require_replaceable

    registry = shared.load_registry(plugin)
    how = reading(settings, task, response, label=label, group=group, ignore=ignore, domain=domain)
    how |= {"model": model, "predictions": predictions, "by": by}
    how |= {"shots": shots or None, "shares": shares}
    conditions = [condition for listed in fail_on or () for condition in listed.split(",")]
    for condition in conditions:
        parse_condition(condition)
    if out:
        inputs = *(source or ()), *(shots or ()), target, model
        require_replaceable(out, inputs, PAGE_SIGNATURE.encode())
    with shared.output_to_stderr():
        found = tlkit.diagnose(source, target, seed=seed, registry=registry, **how)
    text = found.render(output)  # Windows redirects in a code page, which has no block characters.
    typer.echo(text if "utf" in sys.stdout.encoding.lower() else text.translate(ASCII_BARS))
    if out:
        found.write_report(out)
        shared.say(f"Wrote {out}")
    for failure in (failures := found.failures(*conditions)):
        shared.say(f"Failed: {failure}")
    if failures:
        raise typer.Exit(3)


def reading(
    settings: list[str] | None, task: str | None, response: str | None, **columns: object
) -> dict[str, Any]:
    """The options that say how to read the files, as keywords of `diagnose` and `suggest`."""
    [files] = shared.configure(shared.file_settings(settings, **columns), shared.FILES)
    return {"files": files, "task": task, "response": response}
