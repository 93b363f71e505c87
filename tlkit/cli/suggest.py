"""`tlkit suggest`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tlkit.cli import shared
from tlkit.cli.diagnose import reading


def suggest(
    source: shared.Sources = None,
    target: shared.Target = None,
    model: Annotated[
        Path | None,
        Option("--model", metavar="MODEL", help="Choose for this model. It needs no --source."),
    ] = None,
    count: Annotated[int, Option("-n", metavar="N", help="How many rows to choose.")] = 10,
    shots: shared.Shots = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write a new file instead of printing.")
    ] = None,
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
    """Write CSV with the target rows to label next. Filled in, it is the --shots of fit."""
    from tlkit.diagnosis.sampled import SampledTask
    from tlkit.diagnosis.suggest import choose_rows, label_file
    from tlkit.store.atomic import replacing
    from tlkit.tables.locations import require_replaceable

    registry = shared.load_registry(plugin)
    how = reading(settings, task, response, label=label, group=group, ignore=ignore, domain=domain)
    if out:
        require_replaceable(out, [*(source or ()), *(shots or ()), target, model])
    with shared.output_to_stderr():
        data = SampledTask.read(source, target, shots or None, model, seed, registry, **how)
        rows = choose_rows(data, count, registry)
    content = label_file(data.inputs, rows, how["files"])
    table = data.inputs.views["target"][0].table
    if not table.named:  # The file then has no room for the numbers.
        shared.say(f"Chose the data rows {', '.join(map(str, table.rows[rows]))}")
    if out:
        with replacing(out) as file:
            file.write(content)
    else:
        typer.echo(content, nl=False)
    start = f"Wrote {out}." if out else "Save these rows with --out."
    shared.say(f"{start} Fill in the empty labels, and give the file to fit as --shots.")
