"""The commands that take a user's files: from `tlkit diagnose` to `fit` and `export`."""

import codecs
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

import tlkit
from tlkit.cli import shared
from tlkit.cli.shared import Format, argument, configure, option, output_to_stderr, say
from tlkit.core.component import ResponseKind, spell
from tlkit.core.errors import InputError
from tlkit.core.solver import Solver
from tlkit.registry import Registry
from tlkit.store.atomic import replacing
from tlkit.tables.locations import require_replaceable
from tlkit.tables.text import csv_lines, spreadsheet_cell

Output = Iterable[tuple[str, list[Any]]]
_MODEL_SIGNATURE = b"tlkit-model.npy"  # The name of a member of every model's archive.
_CHECKED_ROWS = 300  # Of each batch, to tell whether most rows are unfamiliar.
_MODEL = typer.Argument(metavar="MODEL", help="A saved model.")
_ROWS = typer.Argument(metavar="FILE", help="The rows. Any --label column is passed over.")
_FROM = "--model", "--from"  # The second is what `fit` calls the same file.
_IDENTIFIER = option("COLUMN", "Copy this column to the output.", "--id")


def diagnose(
    registry: Registry,
    settings: dict[str, Any],
    source: list[Path] | None = shared.SOURCE,
    target: Path | None = shared.TARGET,
    model: Path | None = option("MODEL", "Evaluate this model. It needs no --source.", *_FROM),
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
    model: Path | None = option("MODEL", "Choose for this model. It needs no --source.", *_FROM),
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


def fit(
    registry: Registry,
    settings: dict[str, Any],
    method: str = argument("A solver's name.", names="solver"),
    out: Path = option("MODEL", "Where to save the model.", default=...),
    source: list[Path] | None = shared.SOURCE,
    earlier: Path | None = option("MODEL", "Adapt this model instead.", "--from"),
    target: Path | None = shared.TARGET,
    shots: list[Path] | None = shared.SHOTS,
    shares: str | None = shared.SHARES,
    task: str | None = shared.TASK,
    response: ResponseKind | None = shared.RESPONSE,
    tune: str | None = shared.TUNE,
    seed: int = shared.SEED,
) -> None:
    """Fit one method on your files and save the model."""
    from tlkit.fitting.fit import scorer_named, search_space
    from tlkit.fitting.saving import UnsaveableModel, require_saveable

    usual = [scorer_named(tune, registry, response or "classes")] if tune else []
    solver, *scorer, files = configure(settings, registry.resolve(method, Solver.kind), *usual)
    # Which scorer is the default depends on the labels, so it stays a name unless it was set.
    chooser = tune if scorer == usual else scorer[0]
    fixed = {k: v for k, v in solver.settings().items() if f"{solver.name}.{k}" in settings}
    if bool(source) == bool(earlier):
        raise InputError("Give either --source or --from.")
    require_replaceable(out, [*(source or ()), target, *(shots or ())], _MODEL_SIGNATURE)
    require_saveable(solver)
    origin = source or tlkit.load(earlier or "", registry)
    how = {"shares": shares, "files": files, "task": task, "response": response, "seed": seed}
    how |= {"registry": registry, "tune": chooser, **fixed}
    with shared.warnings_said():
        model = tlkit.fit(solver, origin, target, shots or None, **how)
    if chooser:
        name = scorer_named(chooser, registry, model.response.kind).name
        space = search_space(solver, model.response.kind, fixed)
        chosen = [f"{key}={spell(getattr(model.solver, key))}" for key in space]
        say(f"{name} chose {', '.join(chosen)}" if chosen else "Nothing to tune")
    for line in model.explanation.splitlines():
        say(line)
    try:
        with shared.warnings_said():
            model.save(out)
    except UnsaveableModel as error:
        raise InputError(
            f"{error} {out} is as it was. `tlkit check {solver.name}` finds this fault without a "
            "long fit. Until it is fixed, `compare` works, and so does predicting in Python."
        ) from None
    say(f"Saved {solver.name} to {out}")


def predict(
    registry: Registry,
    settings: dict[str, Any],
    model_file: Path = _MODEL,
    file: Path = _ROWS,
    proba: bool = option(None, "Add each class's probability.", "--proba"),
    interval: bool = option(None, "Add the ends of an interval for each value.", "--interval"),
    level: float = option("SHARE", "The share of values that intervals should hold.", default=0.9),
    unfamiliar: bool = option(None, "Mark rows like nothing the model has seen.", "--unfamiliar"),
    out: Path | None = shared.OUT_CSV,
    identifier: str | None = _IDENTIFIER,
) -> None:
    """Write CSV with a label or value for each row of a file, in order."""
    model = tlkit.load(model_file, registry)
    checked: list[bool] = []

    def columns(rows: Any) -> Output:
        if model.response.kind == "values":
            yield from _outputs("prediction", model, model.predict(rows))
        else:
            spelled = {c: spreadsheet_cell(str(c)) for c in model.classes.tolist()}
            yield "prediction", list(map(spelled.get, model.predict(rows).tolist()))
        if proba:
            yield from _outputs("probability", model, model.predict_proba(rows))
        if interval:
            low, high = model.predict_interval(rows, level)
            yield from [*_outputs("low", model, low), *_outputs("high", model, high)]
        if unfamiliar:
            checked.extend(marks := model.unfamiliar(rows).tolist())
            yield "unfamiliar", ["true" if mark else "false" for mark in marks]
        elif model.familiarity:
            sample = rows.take(slice(None, None, max(rows.X.shape[0] // _CHECKED_ROWS, 1)))
            checked.extend(model.unfamiliar(sample).tolist())

    batches = model.batches(file, configure(settings)[0], "target", identifier)
    _write(_csv(batches, identifier, columns), out, file)
    if interval and not model.had_shots:
        say(
            "The model had no labelled target rows, so these intervals describe the source. The "
            "target's errors may be larger."
        )
    if 2 * sum(checked) > len(checked):
        say(
            f"{sum(checked) / len(checked):.0%} of the rows are like nothing that the model was "
            "fitted on, so its answers may be wrong. Check the units and columns, or run tlkit "
            "diagnose."
        )


def _outputs(what: str, model: "tlkit.Model", values: "tlkit.Array") -> Output:
    if values.ndim == 1:
        return [(what, values.tolist())]
    names = getattr(model.response, "names", None) or model.classes.tolist()
    return zip((f"{what}_{name}" for name in names), values.T.tolist(), strict=True)


def transform(
    registry: Registry,
    settings: dict[str, Any],
    model_file: Path = _MODEL,
    file: Path = _ROWS,
    domain: str | None = option(
        "NAME",
        "Whose rows these are: target, source, or one source. By default the file's domain column "
        "says, or else they are the target's.",
    ),
    out: Path | None = shared.OUT_CSV,
    identifier: str | None = _IDENTIFIER,
) -> None:
    """Write CSV with each row of either domain in the one space where the model predicts."""
    model = tlkit.load(model_file, registry)

    def columns(rows: Any) -> Output:
        found, schema = model.transform(rows, domain), model.source_schema
        names = schema.columns if model.keeps_columns else None
        numbered = (f"x{n + 1}" for n in range(found.shape[1]))
        yield from zip(names or numbered, found.T.tolist(), strict=True)
        for name, levels in schema.levels.items() if names else ():
            own = found[:, [origin == name for origin in schema.origins]]
            words, codes = ["", *map(spreadsheet_cell, levels)], own.argmax(axis=1) + 1
            yield name, [words[code] for code in (codes * own.any(axis=1)).tolist()]
        if model.sites and rows.sites is not None and identifier != model.sites.column:
            yield model.sites.column, [*map(spreadsheet_cell, rows.sites.tolist())]

    batches = model.batches(file, configure(settings)[0], domain or "target", identifier)
    _write(_csv(batches, identifier, columns), out, file)


def _csv(
    batches: Iterable[Any], identifier: str | None, columns: Callable[[Any], Output]
) -> Iterator[bytes]:
    for index, (rows, ids) in enumerate(batches):
        first = [] if ids is None else [(str(identifier), [*map(spreadsheet_cell, ids)])]
        names, values = zip(*first, *columns(rows), strict=True)
        if index == 0:
            yield csv_lines([map(spreadsheet_cell, names)]).encode()
        yield csv_lines(zip(*values, strict=True)).encode()


def _write(chunks: Iterable[bytes], out: Path | None, rows: Path) -> None:
    """The output waits in a temporary file, so that a refusal far down leaves none behind."""
    if out:
        require_replaceable(out, [rows])
    with tempfile.TemporaryFile() as spool:
        is_ascii = True
        with output_to_stderr():
            for chunk in chunks:
                spool.write(chunk)
                is_ascii &= chunk.isascii()
        spool.seek(0)
        if not out:
            shutil.copyfileobj(spool, typer.get_binary_stream("stdout"))
            return
        with replacing(out) as file:
            file.write(b"" if is_ascii else codecs.BOM_UTF8)  # Excel would garble the accents.
            shutil.copyfileobj(spool, file)
    say(f"Wrote {out}")


def export(
    registry: Registry,
    model_file: Path = _MODEL,
    out: Path | None = option("FILE.onnx", "By default, beside the model."),
    single: bool = option(None, "Take and compute float32 instead of float64.", "--single"),
) -> None:
    """Write a model as ONNX, preprocessing included, to run it without Python."""
    from tlkit.export import SIGNATURE, to_onnx

    model = tlkit.load(model_file, registry)
    out = out or model_file.with_suffix(".onnx")
    require_replaceable(out, [model_file], SIGNATURE)
    to_onnx(model, out, single=single)
    say(f"Wrote {out}.")
