"""`tlkit export`."""

from pathlib import Path
from typing import Annotated

import typer

import tlkit
from tlkit.cli import shared
from tlkit.cli.apply import ModelFile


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
    from tlkit.tables.outputs import require_replaceable

    model = tlkit.load(model_file, shared.load_registry(plugin))
    out = out or model_file.with_suffix(".onnx")
    require_replaceable(out, [model_file], SIGNATURE)
    to_onnx(model, out, single=single)
    shared.say(f"Wrote {out}.")
