"""Joining results that were scored on the same splits: other folders, and published scores."""

import gzip
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import cattrs

from tlkit.core.errors import InputError, describe, listing
from tlkit.store.atomic import replacing
from tlkit.study.records import FORMAT, Condition, Findings, Trial, grouped, refuse_newer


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


def merged(ours: Findings, theirs: Findings, name: str) -> tuple[Findings, dict[str, str]]:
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


def write_published(findings: Findings, path: Path) -> None:
    """Only the trials' scores and what names them, as a results folder's JSON, compressed.

    The same scores give the same bytes. Hashes would differ with a rounding error.
    """
    document: dict[str, Any] = {"format": FORMAT, **findings.document(), "data_hashes": {}}
    document |= {name: [] for name in ("summary", "contrasts", "datasets", "tasks")}
    for entry in document["entries"]:
        if entry["kind"] == "solver":
            entry |= {"published": True, "versions": entry["versions"] or findings.versions}
    for trial in document["trials"]:
        trial |= {"explanation": "", "predict_seconds": None, "files": ()}
    if path.exists():
        read_published(path)  # Nothing else is replaced.
    with replacing(path) as file:
        file.write(gzip.compress(json.dumps(document).encode(), mtime=0))


def read_published(path: Path) -> Findings:
    try:
        document = json.loads(gzip.decompress(path.read_bytes()))
        refuse_newer(document["format"], path)
        return cattrs.structure(document, Findings)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is neither a results folder nor published scores ({describe(error)})."
        ) from None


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
            if not _is_same_split(own, other):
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


def _is_same_split(first: Trial, second: Trial) -> bool:
    """Older folders have no fingerprints, but name a split's file by its rows and labels."""
    if any(trial.files and not trial.split for trial in (first, second)):
        return first.files[:1] == second.files[:1]
    return first.split == second.split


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
    details = attrs.evolve(
        ours.details,
        reliability=ours.details.reliability | _relabelled(theirs.details.reliability, labels),
        traces=ours.details.traces | _relabelled(theirs.details.traces, labels),
    )
    settings |= ours.settings
    return attrs.evolve(ours, entries=entries, settings=settings, trials=joined, details=details)


def _relabelled(by_method: Mapping[str, Any], labels: Mapping[str, str]) -> dict[str, Any]:
    return {labels[method]: value for method, value in by_method.items() if method in labels}
