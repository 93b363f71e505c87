"""What a run records of itself, so that it can be checked and run again."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tlkit.core.domain import Domain
from tlkit.core.parameters import plain, spell
from tlkit.preprocessing import name_of
from tlkit.registry import Registry
from tlkit.study.plan.components import Configured
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.study import FROM_PYTHON, Study
from tlkit.study.plan.tasks import FolderOfDomains
from tlkit.study.records import Condition, Entry, Findings, Metric
from tlkit.study.run.cache import digest, versions
from tlkit.study.statistics.collector import Collector
from tlkit.tables.locations import is_path

_log = logging.getLogger(__name__)


def assemble(
    study: Study, plan: Plan, collector: Collector, registry: Registry, hashes: dict[str, str]
) -> Findings:
    metrics = [
        Metric(e.name, e.higher_is_better, e.percentage, e.has_units) for e in plan.evaluators
    ]
    benchmarks = [label for label, c in plan.components.items() if c.component.kind == "dataset"]
    names = (
        benchmarks if plan.data.collections else [t.dataset for t in plan.transfers if t.dataset]
    )
    names += [path.name for path in study.files]
    settings = {name: protocol.settings() for name, protocol in plan.conditions.items()}
    return Findings(
        data=", ".join(dict.fromkeys(names)) or "source, target",
        response=plan.response,
        protocol=next(iter(plan.conditions.values())).name,
        preprocessing=_preprocessing(plan),
        seeds=list(plan.seeds),
        metrics=[Metric(plan.ranker.name)] if plan.ranker else metrics,
        usual_metrics=[m.name for m in metrics] == registry.claimants(f"evaluator:{plan.response}"),
        estimated=plan.ranker is not None,
        against=study.against,
        baseline=plan.data.declared("baseline"),
        left_out=plan.data.missing,
        settings=_settings(plan),
        entries=_entries(plan),
        versions=versions(registry),
        data_hashes=hashes,
        conditions=[
            Condition(name=name, parameters={key: plain(v) for key, v in values.items()})
            for name, values in settings.items()
        ],
        agreement=collector.agreement,
        trials=collector.trials,
        close_up=collector.figure_data.close_up(),
        details=collector.figure_data.details(),
    )


def _preprocessing(plan: Plan) -> list[str]:
    """The steps in order; or, where datasets differ in them, one entry for each dataset."""
    steps = {t.dataset: [step.description for step in t.preprocessing] for t in plan.transfers}
    if len(set(map(tuple, steps.values()))) == 1:
        return next(iter(steps.values()))
    return [f"{name}: {', then '.join(texts) or 'none'}" for name, texts in steps.items()]


def data_hashes(plan: Plan, recorded: Mapping[str, str]) -> dict[str, str]:
    """Of each domain as it was read. Those that differ from the record are reported."""
    hashes = {}
    for transfer in plan.transfers:
        for name, domain in *transfer.sources.items(), (transfer.target_name, transfer.target):
            if (key := f"{transfer.dataset}/{name}".lstrip("/")) not in hashes:
                hashes[key] = _hash(domain)
                if recorded.get(key, hashes[key]) != hashes[key]:
                    _log.warning("The data of %s has changed since this study was recorded.", key)
    return hashes


def _hash(domain: Domain) -> str:
    """Recorded hashes are compared with it, so for the same data its terms must never change."""
    spare = domain.spare
    spare_terms = spare and ("SpareRows", (spare.X, spare.groups, spare.labelled))
    terms = [domain.X, domain.y, domain.groups, spare_terms]
    if domain.samples is not None or domain.weights is not None:
        terms += [domain.samples, domain.weights]
    return digest(*terms)


def _settings(plan: Plan) -> dict[str, dict[str, Any]]:
    """Every parameter of every component, with a list where values were swept or searched."""
    return {
        label: _plain({**c.component.settings(), **c.swept, **_searched(plan, label)})
        for label, c in plan.components.items()
    }


def _searched(plan: Plan, label: str) -> Mapping[str, Sequence[Any]]:
    return plan.methods[label].space if label in plan.methods else {}


def _entries(plan: Plan) -> list[Entry]:
    """One for each point of a grid. A method that is tuned, and the protocol, have just one."""
    found = []
    collections = {name: Configured(name, c, {}) for name, c in plan.data.collections.items()}
    for family, configured in (collections | dict(plan.components)).items():
        kind = configured.component.kind
        is_whole = family in plan.methods or kind not in ("solver", "dataset")
        variants = {family: configured.component} if is_whole else configured.labelled_variants()
        found += [
            Entry(
                label=label,
                kind=kind,
                name=component.name,
                family=family,
                parameters=_plain(component.settings()),
                swept=[] if is_whole else list(configured.swept),
                is_baseline=getattr(component, "is_baseline", False),
                description=component.summary(),
                papers=list(component.papers),
            )
            for label, component in variants.items()
        ]
    return found


def resolved_study(
    study: Study, plan: Plan, registry: Registry, hashes: dict[str, str], folder: Path
) -> dict[str, Any]:
    """A study file that leaves nothing to defaults. Its paths are relative to the folder."""

    def location(data: Any) -> Any:
        if is_path(data):
            return _relative(Path(data).resolve(), folder.resolve())
        if study.files and isinstance(data, Mapping):
            return {str(name): location(file) for name, file in data.items()}
        if isinstance(data, list) and data and all(map(is_path, data)):
            return list(map(location, data))
        return None if data is None else FROM_PYTHON

    listed: dict[str, list[Any]] = defaultdict(list)  # By kind.
    given, defaults = {}, {}
    for label, configured in plan.components.items():
        component = configured.component
        name = (
            location(component.path) if isinstance(component, FolderOfDomains) else component.name
        )
        listed[component.kind].append(name if name == label else {"name": name, "label": label})
        values = {**configured.given, **_searched(plan, label)}
        given[label] = {n: _toml(tuple(v) if len(v) > 1 else v[0]) for n, v in values.items()}
        defaults[label] = {n: _toml(v) for n, v in component.settings().items() if n not in values}
    document = {
        "methods": listed["solver"],
        "baselines": study.baselines,
        "published": None if study.published else False,
        "against": study.against,
        "dataset": listed["dataset"],
        "source": location(study.source),
        "target": location(study.target),
        "response": study.response,
        "tasks": [task if isinstance(task, str) else ":".join(task) for task in study.tasks],
        "preprocessing": [name_of(step) or FROM_PYTHON for step in study.preprocessing],
        "protocol": listed["protocol"][0],
        "evaluators": listed["evaluator"],
        "tune": next((method.tuning for method in plan.methods.values() if method.tuning), None),
        "scorer": plan.ranker and plan.ranker.name,
        "seed": plan.seeds,
        "timeout": study.timeout,
        "plugins": [location(file.path) for file in registry.files],
        "set": {label: values for label, values in given.items() if values},
        "defaults": {label: values for label, values in defaults.items() if values},
        "hashes": hashes,
    }
    return {key: value for key, value in document.items() if value not in (None, [], {})}


def _relative(path: Path, folder: Path) -> str:
    try:
        relative = Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # Windows has no path from one drive to another.
        return path.as_posix()
    return relative if "/" in relative else f"./{relative}"


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: plain(value) for name, value in values.items()}


def _toml(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_toml(item) for item in value]
    if hasattr(value, "get_params"):
        return FROM_PYTHON
    return value if isinstance(value, int | float) else spell(value)
