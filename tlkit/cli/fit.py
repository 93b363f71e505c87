"""`tlkit fit`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import tlkit
from tlkit.cli import shared
from tlkit.core.errors import InputError
from tlkit.core.parameters import spell
from tlkit.core.solver import Solver


def fit(
    method: Annotated[
        str, typer.Argument(help="A solver's name.", autocompletion=shared.completer("solver"))
    ],
    out: Annotated[Path, Option(metavar="MODEL", help="Where to save the model.")],
    source: Annotated[Path | None, Option(metavar="FILE", help="Labelled source rows.")] = None,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Recalibrate this model instead.")
    ] = None,
    target: Annotated[Path | None, Option(metavar="FILE", help="Unlabelled target rows.")] = None,
    shots: Annotated[Path | None, Option(metavar="FILE", help="Labelled target rows.")] = None,
    label: shared.Label = None,
    group: shared.Group = None,
    ignore: shared.Ignore = None,
    domain: shared.DomainColumn = None,
    task: Annotated[
        str | None, Option(metavar="SOURCE:TARGET", help="With --domain, the two domains to use.")
    ] = None,
    settings: shared.Settings = None,
    tune: shared.Tune = None,
    seed: Annotated[int, Option(metavar="N")] = 0,
    plugin: shared.PluginFiles = None,
) -> None:
    """Fit one method on your files and save the model."""
    from tlkit.fitting.files import fit_files
    from tlkit.fitting.tuning import scorer_named

    registry = shared.load_registry(plugin)
    given = shared.file_settings(settings, label=label, group=group, ignore=ignore, domain=domain)
    parts = [registry.resolve(method, Solver.kind), shared.FILES]
    parts += [scorer_named(tune, registry)] if tune else []
    solver, options, *scorer = shared.configure(given, *parts)
    fixed = {k: v for k, v in solver.settings().items() if f"{solver.name}.{k}" in given}
    if (source is None) == (earlier is None):
        raise InputError("Give either --source or --from.")
    if out.exists() and any(p and p.exists() and out.samefile(p) for p in (source, target, shots)):
        raise InputError(f"--out would overwrite the data in {out}.")
    if not out.absolute().parent.is_dir():
        raise InputError(f"Cannot write {out}: there is no folder {out.parent}.")
    origin = source or tlkit.load(earlier or "", registry)
    with warnings.catch_warnings(record=True) as caught, shared.output_to_stderr():
        model = fit_files(
            solver,
            origin,
            target,
            shots,
            options,
            task=task,
            seed=seed,
            registry=registry,
            tune=next(iter(scorer), None),
            **fixed,
        )
    for warning in caught:
        shared.say(f"Warning: {warning.message}")
    if scorer:
        chosen = [f"{name}={spell(getattr(model.solver, name))}" for name in solver.space(fixed)]
        shared.say(f"{scorer[0].name} chose {', '.join(chosen)}" if chosen else "Nothing to tune")
    if model.explanation:
        shared.say(model.explanation)
    model.save(out)
    shared.say(f"Saved {solver.name} to {out}")
