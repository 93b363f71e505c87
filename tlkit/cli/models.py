"""The commands about a model file: `tlkit fit`, `predict`, `transform` and `export`."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import tlkit
from tlkit.cli import shared
from tlkit.core.errors import InputError
from tlkit.core.parameters import spell
from tlkit.core.solver import Solver
from tlkit.tables.locations import require_replaceable
from tlkit.tables.text import spreadsheet_cell

if TYPE_CHECKING:
    from tlkit.fitting.task import NamedRows

_MODEL_SIGNATURE = b"tlkit-model.npy"  # The name of a member of every model's archive.


def fit(
    method: Annotated[
        str, typer.Argument(help="A solver's name.", autocompletion=shared.completer("solver"))
    ],
    out: Annotated[Path, Option(metavar="MODEL", help="Where to save the model.")],
    source: shared.Sources = None,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Adapt this model instead.")
    ] = None,
    target: shared.Target = None,
    shots: shared.Shots = None,
    shares: shared.Shares = None,
    label: shared.Label = None,
    group: shared.Group = None,
    ignore: shared.Ignore = None,
    domain: shared.DomainColumn = None,
    task: shared.TaskOption = None,
    response: shared.ResponseOption = None,
    pair_by: shared.PairBy = None,
    settings: shared.Settings = None,
    tune: shared.Tune = None,
    seed: shared.Seed = 0,
    plugin: shared.PluginFiles = None,
) -> None:
    """Fit one method on your files and save the model."""
    from tlkit.fitting.fit import scorer_named, search_space
    from tlkit.fitting.saving import UnsaveableModel, require_saveable

    registry = shared.load_registry(plugin)
    given = shared.file_settings(
        settings, label=label, group=group, ignore=ignore, domain=domain, pair_by=pair_by
    )
    parts = [registry.resolve(method, Solver.kind), shared.FILES]
    parts += [scorer_named(tune, registry, response or "classes")] if tune else []
    solver, options, *scorer = shared.configure(given, *parts)
    # Which scorer is the default depends on the labels, so it stays a name unless it was set.
    chooser = scorer[0] if scorer and scorer[0] != parts[-1] else tune
    fixed = {k: v for k, v in solver.settings().items() if f"{solver.name}.{k}" in given}
    if bool(source) == bool(earlier):
        raise InputError("Give either --source or --from.")
    require_replaceable(out, [*(source or ()), target, *(shots or ())], _MODEL_SIGNATURE)
    require_saveable(solver)
    origin = source or tlkit.load(earlier or "", registry)
    with warnings.catch_warnings(record=True) as caught, shared.output_to_stderr():
        model = tlkit.fit(
            solver,
            origin,
            target,
            shots or None,
            shares=shares,
            files=options,
            task=task,
            response=response,
            seed=seed,
            registry=registry,
            tune=chooser,
            **fixed,
        )
    for warning in caught:
        shared.say(f"Warning: {warning.message}")
    if chooser:
        name = scorer_named(chooser, registry, model.response.kind).name
        space = search_space(solver, model.response.kind, fixed)
        chosen = [f"{key}={spell(getattr(model.solver, key))}" for key in space]
        shared.say(f"{name} chose {', '.join(chosen)}" if chosen else "Nothing to tune")
    for line in model.explanation.splitlines():
        shared.say(line)
    try:
        with warnings.catch_warnings(record=True) as caught:
            model.save(out)
    except UnsaveableModel as error:
        raise InputError(
            f"{error} {out} is as it was. `tlkit check {solver.name}` finds this fault without a "
            "long fit. Until it is fixed, `compare` works, and so does predicting in Python."
        ) from None
    for warning in caught:
        shared.say(f"Warning: {warning.message}")
    shared.say(f"Saved {solver.name} to {out}")


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")]
RowsFile = Annotated[Path, typer.Argument(metavar="FILE", help="The rows.")]
OutFile = Annotated[
    Path | None, typer.Option(metavar="FILE.csv", help="Write a new file instead of printing.")
]
UnusedLabel = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column of labels, to pass over.")
]
Output = Iterable[tuple[str, list[Any]]]
_CHECKED_ROWS = 300  # Of each batch, to tell whether most rows are unfamiliar.


def predict(
    model_file: ModelFile,
    file: RowsFile,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        bool, typer.Option("--interval", help="Add the ends of an interval for each value.")
    ] = False,
    level: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of values that intervals should hold.")
    ] = 0.9,
    unfamiliar: Annotated[
        bool, typer.Option("--unfamiliar", help="Mark rows like nothing that the model has seen.")
    ] = False,
    out: OutFile = None,
    identifier: shared.Identifier = None,
    label: UnusedLabel = None,
    ignore: shared.Ignore = None,
    settings: shared.Settings = None,
    plugin: shared.PluginFiles = None,
) -> None:
    """Write CSV with a label or value for each row of a file, in order."""
    model = tlkit.load(model_file, shared.load_registry(plugin))
    checked: list[bool] = []

    def columns(rows: NamedRows) -> Output:
        if model.response.kind == "values":
            yield from _outputs("prediction", model, model.predict(rows))
        else:
            spelled = {c: spreadsheet_cell(str(c)) for c in model.classes.tolist()}
            yield "prediction", list(map(spelled.get, model.predict(rows).tolist()))
        if proba:
            values = model.predict_proba(rows).T.tolist()
            yield from zip(
                (f"probability_{c}" for c in model.classes.tolist()), values, strict=True
            )
        if interval:
            for end, bounds in zip(
                ("low", "high"), model.predict_interval(rows, level), strict=True
            ):
                yield from _outputs(end, model, bounds)
        if unfamiliar:
            checked.extend(marks := model.unfamiliar(rows).tolist())
            yield "unfamiliar", ["true" if mark else "false" for mark in marks]
        elif model.familiarity:
            sample = rows.take(slice(None, None, max(rows.X.shape[0] // _CHECKED_ROWS, 1)))
            checked.extend(model.unfamiliar(sample).tolist())

    given = shared.file_settings(settings, label=label, ignore=ignore)
    _write(model, file, out, given, identifier, columns)
    if interval and not model.had_shots:
        shared.say(
            "The model had no labelled target rows, so these intervals describe the source. The "
            "target's errors may be larger."
        )
    if 2 * sum(checked) > len(checked):
        shared.say(
            f"{sum(checked) / len(checked):.0%} of the rows are like nothing that the model was "
            "fitted on, so its answers may be wrong. Check the units and columns, or run tlkit "
            "diagnose."
        )


def _outputs(what: str, model: tlkit.Model, values: tlkit.Array) -> Output:
    if values.ndim == 1:
        return [(what, values.tolist())]
    names = (f"{what}_{name}" for name in getattr(model.response, "names", ()))
    return zip(names, values.T.tolist(), strict=True)


def transform(
    model_file: ModelFile,
    file: RowsFile,
    domain: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Whose rows these are: target, source, or one source. By default the file's "
            "domain column says, or else they are the target's.",
        ),
    ] = None,
    out: OutFile = None,
    identifier: shared.Identifier = None,
    label: UnusedLabel = None,
    ignore: shared.Ignore = None,
    settings: shared.Settings = None,
    plugin: shared.PluginFiles = None,
) -> None:
    """Write CSV with each row of either domain in the one space where the model predicts."""
    model = tlkit.load(model_file, shared.load_registry(plugin))

    def columns(rows: NamedRows) -> Output:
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

    given = shared.file_settings(settings, label=label, ignore=ignore)
    _write(model, file, out, given, identifier, columns, domain or "target")


def _write(
    model: tlkit.Model,
    file: Path,
    out: Path | None,
    settings: dict[str, Any],
    identifier: str | None,
    columns: Callable[[NamedRows], Output],
    domain: str = "target",
) -> None:
    [options] = shared.configure(settings, shared.FILES)
    with _all_or_nothing(out, file) as stream, shared.output_to_stderr():
        for index, (rows, ids) in enumerate(model.batches(file, options, domain, identifier)):
            first = [] if ids is None else [(str(identifier), [*map(spreadsheet_cell, ids)])]
            names, values = zip(*first, *columns(rows), strict=True)
            writer = csv.writer(text := io.StringIO(), lineterminator="\n")
            if index == 0:
                writer.writerow(map(spreadsheet_cell, names))
            writer.writerows(zip(*values, strict=True))
            stream.write(text.getvalue().encode())


@contextlib.contextmanager
def _all_or_nothing(out: Path | None, rows: Path) -> Iterator[IO[bytes]]:
    """The output waits in a temporary file, so that a refusal far down leaves none behind."""
    from tlkit.store.atomic import replacing
    from tlkit.tables.locations import require_replaceable

    if out:
        require_replaceable(out, [rows])
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        is_ascii = all(map(bytes.isascii, iter(lambda: spool.read(2**20), b"")))
        spool.seek(0)
        with (
            replacing(out)
            if out
            else contextlib.nullcontext(typer.get_binary_stream("stdout")) as file
        ):
            if out and not is_ascii:
                file.write(codecs.BOM_UTF8)  # Without it, Excel garbles the accents.
            shutil.copyfileobj(spool, file)
    if out:
        shared.say(f"Wrote {out}")


def export(
    model_file: ModelFile,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.onnx", help="By default, beside the model.")
    ] = None,
    single: Annotated[
        bool, typer.Option("--single", help="Take and compute float32 instead of float64.")
    ] = False,
    plugin: shared.PluginFiles = None,
) -> None:
    """Write a model as ONNX, preprocessing included, to run it without Python."""
    from tlkit.export import SIGNATURE, to_onnx
    from tlkit.tables.locations import require_replaceable

    model = tlkit.load(model_file, shared.load_registry(plugin))
    out = out or model_file.with_suffix(".onnx")
    require_replaceable(out, [model_file], SIGNATURE)
    to_onnx(model, out, single=single)
    shared.say(f"Wrote {out}.")
