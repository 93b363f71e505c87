"""What `compare` returns: reading it back, joining it with others, and fitting a trial again."""

import functools
import gzip
import json
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import attrs
import numpy as np

from tlkit import numerics
from tlkit.core.component import plain
from tlkit.core.errors import InputError, listing, unknown
from tlkit.fitting.model import Model
from tlkit.parts.maps import Chain
from tlkit.preprocessing import Preprocessed, seen_of_target
from tlkit.registry import Registry
from tlkit.store.atomic import replacing
from tlkit.study import formats
from tlkit.study.cache import data_hashes, read_predictions
from tlkit.study.folder import REPORT, Folder
from tlkit.study.inference import Noise
from tlkit.study.plan import Plan
from tlkit.study.ranking import summarised
from tlkit.study.records import FORMAT, Condition, Findings, Trial, grouped, read_published
from tlkit.study.request import Study
from tlkit.study.scoring import Judge
from tlkit.study.tasks import PlannedSplit, splits_of
from tlkit.study.trial import SplitId, answer_of
from tlkit.tables.domains import FillMedians


@attrs.frozen(kw_only=True, repr=False)
class Results(Findings):
    """What `tlkit.compare` returns: `Findings`, and ways to use them. Print it for the table."""

    folder: Path | None = attrs.field(default=None, eq=False)
    _noise: Noise | None = attrs.field(default=None, eq=False)
    _plan: Plan | None = attrs.field(default=None, eq=False)

    @classmethod
    def of(cls, findings: Findings, **more: Any) -> Self:
        return cls(**attrs.asdict(findings, recurse=False), **more)

    def over(self, method: str | None) -> Self:
        """As if `compare` had been given this as `against`. Nothing is run again."""
        if self.estimated:
            raise InputError("The target has no labels, so there are no gains.")
        return summarised(attrs.evolve(self, against=method), self._row_noise())

    def predictions(self, trial: Trial) -> dict[str, Any]:
        """Arrays from the results folder: `rows` of the target, counted from 0, their `truth` and
        the `prediction`; `probabilities` for the `classes`, or the names of the `outputs`; and
        under an open-set evaluator the mask `unfamiliar`. Those that a trial lacks are left out.
        """
        if self.folder is None or trial.status != "ok" or not trial.files:
            raise InputError("Only a finished trial of a comparison with `out` has predictions.")
        return read_predictions(self.folder, trial)

    def model(self, trial: Trial, registry: Registry | None = None, **given: Any) -> Model:
        """The trial's model, fitted again on the same rows with the same seed. It takes raw rows.

        Results that were loaded read their data again, and run the study's plugin files. What was
        given to `compare` in Python must then be `given` again. It warns if the score differs.
        """
        if trial.status != "ok":
            raise InputError(f"That trial has no model: {trial.message}")
        if (plan := self._plan) is None or given:
            if self.folder is None:
                raise InputError("These results have neither their data nor a folder naming it.")
            plan = Plan(Study.of(Folder(self.folder).study, **given), registry)
        hashes = data_hashes(plan.transfers)  # A plan may hold the user's own arrays.
        if changed := [key for key, old in self.data_hashes.items() if hashes.get(key, old) != old]:
            raise InputError(f"The data of {changed[0]} has changed since the comparison.")
        return _refit(plan, trial)

    def render(self, format: str = "table") -> str:
        """As `table`, `json`, `csv`, `markdown`, `latex` or `bibtex`."""
        if format not in formats.FORMATS:
            raise unknown("format", format, formats.FORMATS)
        return formats.FORMATS[format](self)

    def to_frame(
        self, rows: Literal["trials", "tasks", "datasets", "summary", "contrasts"] = "trials"
    ) -> Any:
        """A pandas DataFrame with a column for each score, and for each parameter: `rtl.rounds`."""
        import pandas

        return pandas.DataFrame(formats.records(self, rows))

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML page that needs no other file and no network."""
        formats.write_report(self, Path(path))

    def publish(self, path: str | os.PathLike[str]) -> None:
        """Write each trial's scores, with their versions, for `Dataset.published` to name."""
        # The same scores give the same bytes. Hashes would differ with a rounding error.
        document: dict[str, Any] = {"format": FORMAT, **self.document(), "data_hashes": {}}
        document |= {name: [] for name in ("summary", "contrasts", "datasets", "tasks")}
        for entry in (entry for entry in document["entries"] if entry["kind"] == "solver"):
            entry |= {"published": True, "versions": entry["versions"] or self.versions}
        for trial in document["trials"]:
            trial |= {"explanation": "", "predict_seconds": None, "files": ()}
        if Path(path).exists():
            read_published(Path(path))  # Nothing else is replaced.
        with replacing(Path(path)) as file:
            file.write(gzip.compress(json.dumps(document).encode(), mtime=0))

    def save(self, folder: str | os.PathLike[str]) -> Self:
        """Write a results folder with the report, the tables and the scores, but no predictions."""
        target, trials = Folder(Path(folder)), [attrs.evolve(t, files=()) for t in self.trials]
        if target.study.exists():
            raise InputError(f"{folder} holds a study of its own. Choose another --out.")
        results = attrs.evolve(self, trials=trials, folder=target.path, noise=self._row_noise())
        with target.opened([]):
            target.finish(results, results._row_noise())
            results.write_report(target.path / REPORT)
        return results

    def figures(self) -> dict[str, Any]:
        """The report's matplotlib figures, by name. They need the extra `figures`."""
        from tlkit.study.figures import figures

        return {drawing.name: drawing.figure for drawing in figures(self)}

    def _row_noise(self) -> Noise:
        return self._noise or (Folder(self.folder).noise(self) if self.folder else {})

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes without the data."""
        rebuild = functools.partial(self.of, folder=self.folder, noise=self._noise)
        return rebuild, (self.findings(),)

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return formats.as_html(self, "notebook.html")


def load_results(folder: str | os.PathLike[str], *others: str | os.PathLike[str]) -> Results:
    """Read what `compare` wrote to `out`, or published scores. No plugin or data is needed.

    The methods of `others` join in, if their splits are the same. The first one's metrics are used.
    """
    first, *rest = (_read(Path(path)) for path in (folder, *others))
    if not others:
        return first
    findings, noise = first.findings(), dict(first._row_noise())
    for path, theirs in zip(others, rest, strict=True):
        try:
            findings, labels = _merged(findings, theirs, Path(path).as_posix())
        except InputError as difference:
            raise InputError(f"Cannot merge {folder} and {path}: {difference}.") from None
        if theirs.metrics[0] == first.metrics[0]:
            found = theirs._row_noise().items()
            noise |= {(c, task, labels[m]): n for (c, task, m), n in found if m in labels}
    return Results.of(summarised(findings, noise), noise=noise)


def _read(path: Path) -> Results:
    if path.is_file():
        return Results.of(summarised(read_published(path), {}))
    return Results.of(Folder(path).read(), folder=path)


def _refit(plan: Plan, trial: Trial) -> Model:
    wanted = SplitId(*trial.task, trial.condition, trial.seed, trial.repeat, trial.fold)
    conditions = {name: p for name, p in plan.conditions.items() if name == trial.condition}
    transfers = (transfer for transfer in plan.transfers if transfer.name == trial.task)
    splits = (split for t in transfers for split in splits_of(t, conditions, [trial.seed]))
    split = next((split for split in splits if split.id == wanted), None)
    if trial.method not in plan.methods or not isinstance(split, PlannedSplit):
        raise InputError("The study has no such trial. Give it the data and methods that it had.")
    job = attrs.evolve(plan.jobs(wanted)[trial.method], embed=False)
    grid, chosen = job.method.solver.grid(job.method.space), trial.chosen.items()
    solver = next(s for s in grid if all(plain(getattr(s, k)) == value for k, value in chosen))
    with numerics.single_threaded():
        inputs = split.inputs.prepared()
        fitted = job.fit(solver, inputs.task)
        answer = answer_of(job, solver, fitted, inputs.task, inputs.rows)
    task, transfer = split.inputs.task, split.transfer
    if split.scored is not None:
        first = plan.evaluators[0].for_task(task)
        score = Judge(first, split.scored.y, task.response).score(answer)
        if not np.isclose(score or 0, (recorded := trial.scores.get(first.name)) or 0, 1e-6):
            warnings.warn(
                f"This is not quite the trial's model: its {first.name} is {score}, not "
                f"{recorded}. The code has changed, or does not take its seed from tlkit.",
                stacklevel=3,
            )

    # A file's gaps are filled by its schema, as for any model, and not by a step.
    filled = sum(isinstance(step, FillMedians) for step in transfer.preprocessing[:1])
    if inputs.on_target[filled:]:
        sides = inputs.on_source[filled:], inputs.on_target[filled:]
        # Each inner chain widens sparse rows if it must.
        on_source, on_target = (Chain([Chain([change]) for change in side]) for side in sides)
        fitted = Preprocessed(on_source, on_target, fitted)
    source, target = None, None
    if schemas := plan.data.schemas[transfer.dataset]:
        source = schemas[next(iter(transfer.sources))].filled_from(task.source.X)
        target = schemas[transfer.target_name].filled_from(seen_of_target(task))
    seen = task.map_rows(inputs.on_source[0], inputs.on_target[0]) if filled else task
    return Model.of(solver, fitted, seen, source, target)


def with_published(ours: Findings, files: Iterable[Findings]) -> Findings:
    """With each published method that did not run, and was scored on all of our splits."""
    refused: dict[str, str] = {}
    for theirs in (found for found in files if found.protocol == ours.protocol):
        labels = {m: m for m in theirs.by_method() if m not in ours.entries_of("solver")}
        try:
            ours = _with_methods(ours, theirs, labels)
        except InputError as refusal:
            refused |= dict.fromkeys(labels, str(refusal))
    reasons = grouped(sorted(refused.keys() - ours.entries_of("solver")), refused.__getitem__)
    left_out = {f"the published {listing(labels, 3)}": why for why, labels in reasons.items()}
    return attrs.evolve(ours, left_out=ours.left_out | left_out)


def _merged(ours: Findings, theirs: Findings, name: str) -> tuple[Findings, dict[str, str]]:
    """The methods of both, and the labels that theirs now have. A refusal says what differs.

    A method of both is kept once if it scored alike, and otherwise theirs is marked by `name`.
    """
    lacking = theirs.left_out.keys() & {trial.dataset for trial in ours.trials}
    left_out = ours.left_out | {dataset: theirs.left_out[dataset] for dataset in sorted(lacking)}
    shared = [trial for trial in ours.trials if trial.dataset not in lacking]
    ours = attrs.evolve(ours, trials=shared, left_out=left_out)
    if theirs.trials_run():  # Published scores may cover more.
        _require_same_study(ours, theirs)
    first, taken, labels = ours.metrics[0].name, ours.by_method(), {}
    for label, trials in _on_our_splits(ours, theirs).items():
        scores = [trial.scores.get(first) for trial in trials]
        if label not in taken:
            labels[label] = label
        elif scores != [trial.scores.get(first) for trial in taken[label]]:
            labels[label] = f"{label} ({name})"
    return _with_methods(ours, theirs, labels), labels


def _require_same_study(ours: Findings, theirs: Findings) -> None:
    """Both must have all of each other's splits, apart from datasets that one could not get."""
    if ours.protocol != theirs.protocol:
        raise InputError(f"their protocols are {ours.protocol} and {theirs.protocol}")
    if set(ours.seeds) != set(theirs.seeds):
        raise InputError(f"their seeds are {listing(ours.seeds)} and {listing(theirs.seeds)}")
    if ours.preprocessing != theirs.preprocessing and not ours.left_out:
        steps = (", then ".join(found.preprocessing) or "none" for found in (ours, theirs))
        raise InputError(f"their preprocessing is {' and '.join(steps)}")
    for domain, found in ours.data_hashes.items():
        if theirs.data_hashes.get(domain, found) != found:
            raise InputError(f"the data of {domain} differs")
    shared = [trial for trial in theirs.trials if trial.dataset not in ours.left_out]
    _on_our_splits(attrs.evolve(theirs, trials=shared, metrics=ours.metrics), ours)


def _on_our_splits(ours: Findings, theirs: Findings) -> dict[str, list[Trial]]:
    """Each of their methods' trials, in the order of ours and under our conditions' names."""
    if (metric := ours.metrics[0]) not in theirs.metrics:
        raise InputError(f"only one of them is scored by {metric.name}")
    conditions = {own.name: _matching(own, ours.protocol, theirs).name for own in ours.conditions}
    found = {(t.method, t.condition, t.place): t for t in theirs.trials}
    matched: dict[str, list[Trial]] = {label: [] for label in theirs.by_method()}
    for own in next(iter(ours.by_method().values())):
        task = f"{own.dataset} {own.source}:{own.target}".strip()
        for label, trials in matched.items():
            if (other := found.get((label, conditions[own.condition], own.place))) is None:
                which = f"seed {own.seed}, repeat {own.repeat}, fold {own.fold}"
                raise InputError(f"only one of them has the split of {task} with {which}")
            # Older folders have no fingerprints, but name a split's file by its rows and labels.
            is_old = any(trial.files and not trial.split for trial in (own, other))
            is_same = own.files[:1] == other.files[:1] if is_old else own.split == other.split
            if not is_same:
                raise InputError(f"the split of {task} has other rows, labels or preprocessing")
            trials.append(attrs.evolve(other, condition=own.condition, files=()))
    return matched


def _matching(own: Condition, protocol: str, theirs: Findings) -> Condition:
    """Their condition with the same parameters. More repeats only add splits."""
    for other in theirs.conditions:
        shared = sorted(own.parameters.keys() & other.parameters.keys() - {"repeats"})
        if not (unlike := [key for key in shared if own.parameters[key] != other.parameters[key]]):
            return other
    raise InputError(f"only one of them has {protocol}.{unlike[0]}={own.parameters[unlike[0]]}")


def _with_methods(ours: Findings, theirs: Findings, labels: Mapping[str, str]) -> Findings:
    """With some of their methods, under new labels."""
    trials, solvers = _on_our_splits(ours, theirs), theirs.entries_of("solver")
    entries, settings, joined = list(ours.entries), {}, list(ours.trials)
    for old, new in labels.items():
        entry, versions = solvers[old], solvers[old].versions or theirs.versions
        family = entry.family + new.removeprefix(old)
        entries.append(attrs.evolve(entry, label=new, family=family, versions=versions))
        settings[family] = theirs.settings[entry.family]
        joined += [attrs.evolve(trial, method=new) for trial in trials[old]]
    details = ours.details
    for name in "reliability", "traces":
        added = {labels[m]: v for m, v in getattr(theirs.details, name).items() if m in labels}
        details = attrs.evolve(details, **{name: getattr(details, name) | added})
    settings |= ours.settings
    return attrs.evolve(ours, entries=entries, settings=settings, trials=joined, details=details)
