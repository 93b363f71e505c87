"""`tlkit.compare`, and what a run records of itself, so that it can be checked and run again."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import attrs

from tlkit.core.component import plain, spell
from tlkit.preprocessing import name_of
from tlkit.registry import Registry
from tlkit.study.cache import data_hashes, versions
from tlkit.study.engines import Progress, Run
from tlkit.study.folder import REPORT, Folder
from tlkit.study.plan import Plan
from tlkit.study.ranking import summarised
from tlkit.study.records import ALL, Condition, Entry, Findings, Metric
from tlkit.study.request import FROM_PYTHON, Configured, Study
from tlkit.study.results import Results, with_published
from tlkit.study.scoring import Collector
from tlkit.study.tasks import FolderOfDomains
from tlkit.tables.locations import is_path

_log = logging.getLogger(__name__)


def compare(
    methods: Any = None,
    *,
    baselines: bool | None = None,
    published: bool | None = None,
    against: str | None = None,
    dataset: Any = None,
    source: Any = None,
    target: Any = None,
    response: str | None = None,
    label: str | Sequence[str] | None = None,
    group: str | None = None,
    domain: str | None = None,
    ignore: Sequence[str] | None = None,
    pair_by: str | None = None,
    tasks: Sequence[str | tuple[str, str]] | None = None,
    preprocessing: Any = None,
    protocol: Any = None,
    evaluators: Any = None,
    tune: Any = None,
    scorer: Any = None,
    settings: Mapping[str, Any] | None = None,
    repeats: int | None = None,
    seed: int | Sequence[int] | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    engine: str | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Results:
    """Run methods on the same splits and score them on the same rows.

    Every part may be given as a name, a class or an instance. Arguments override `config`.

    Args:
        methods: By default a usual few for the kind of response; `"all"` is every one. An entry
            may also be a scikit-learn estimator, which is a baseline; a skada pipeline; or a dict
            such as `{"name": "jda", "label": "bda", "balance": 0.5}`.
        baselines: Whether the dataset's baseline is run too, or else the usual ones.
        published: Whether the dataset's published scores join in, where the splits agree.
        against: The method that gains are measured from. By default the dataset's baseline or
            else the best one, as with `"all"`, which also prints every pair.
        dataset: One or several, by default `digits`. A folder's files are its domains.
        source: In place of a dataset: `(X, y)`, a `Domain`, a file or a frame; or several by name.
        target: One of those, or just `X`, and then `scorer` ranks the methods.
        response: `"classes"` or `"values"`. By default labels with fractions are values.
        label: The label column of files and frames, or for values several.
        group: Their column of groups, which no split divides.
        domain: The column that splits `source` into domains.
        ignore: Columns to leave out.
        pair_by: The column that names samples which were measured in both domains.
        tasks: Each is `"a:b"`, `"a+b:c"`, `"all-pairs"` or `"leave-one-out"`.
        preprocessing: Steps for every method, such as `"z-score"` or `"pca-100"`.
        protocol: By default the plainest that gives each method the shots or pairs it needs.
        evaluators: The first one ranks the methods.
        tune: The scorer that searches each method's space, `"default"` or `"oracle"`.
        scorer: What ranks the methods on a target without labels.
        settings: Such as `{"rtl.rounds": 5}`. A list of values is swept.
        repeats: By default the protocol's.
        seed: One or several. By default 0.
        jobs: Worker processes. By default one for each core; 0 runs solvers in this process.
        timeout: Seconds that a trial may take.
        engine: `local` or `dask`.
        scheduler: The address of a Dask scheduler.
        out: The folder that keeps the results, and from which a broken-off run resumes.
        config: A study file, or a results folder to run again.
        registry: By default the installed plugins.
        progress: Called with the number of trials done and expected.
    """
    given = {key: value for key, value in locals().items() if key not in ("registry", "progress")}
    plan = Plan(study := Study.of(**given), registry)
    run, hashes = Run(plan, progress), data_hashes(plan.transfers)
    for key in (key for key, found in hashes.items() if study.hashes.get(key, found) != found):
        _log.warning("The data of %s has changed since this study was recorded.", key)
    if plan.folder is None:
        return _results(plan, run.finish(), hashes)
    folder = Folder(plan.folder)
    folders = [data.path for data in plan.data.datasets if isinstance(data, FolderOfDomains)]
    with folder.opened([*study.files, *folders]):
        folder.begin(_resolved_study(plan, hashes, folder.path))
        results = _results(plan, run.finish(), hashes)
        folder.finish(results, run.collector.noise())
        results.write_report(folder.path / REPORT)
    return results


def _results(plan: Plan, collector: Collector, hashes: dict[str, str]) -> Results:
    traits = attrgetter(*attrs.fields_dict(Metric))
    metrics = [Metric(*traits(evaluator)) for evaluator in plan.evaluators]
    usual = plan.registry.claimants(f"evaluator:{plan.response}")
    names = [transfer.dataset for transfer in plan.transfers if transfer.dataset]
    if plan.data.collections:
        names = [benchmark.label for benchmark in plan.of_kind("dataset")]
    names += [path.name for path in plan.study.files]
    settings = {  # With a list where values were swept or searched.
        label: _plain({**c.component.settings(), **c.swept, **_searched(plan, label)})
        for label, c in plan.resolved.items()
    }
    protocols = {name: _plain(protocol.settings()) for name, protocol in plan.conditions.items()}
    findings = Findings(
        data=", ".join(dict.fromkeys(names)) or "source, target",
        response=plan.response,
        protocol=plan.protocol.name,
        preprocessing=_preprocessing(plan),
        seeds=plan.seeds,
        metrics=[Metric(plan.ranker.name)] if plan.ranker else metrics,
        usual_metrics=[metric.name for metric in metrics] == usual,
        estimated=plan.ranker is not None,
        baseline=plan.baseline,
        left_out=plan.data.missing,
        settings=settings,
        entries=list(_entries(plan)),
        versions=versions(plan.registry),
        data_hashes=hashes,
        conditions=[Condition(name=name, parameters=values) for name, values in protocols.items()],
        agreement=collector.agreement(),
        trials=[trial for trials in collector.trials.values() for trial in trials],
        close_up=collector.figure_data.close_up(),
        details=collector.figure_data.details(),
    )
    findings, noise = with_published(findings, plan.published), collector.noise()
    if (against := plan.study.against) in (ALL, *findings.by_method()):
        findings = attrs.evolve(findings, against=against)  # A published one may not have joined.
    results = Results.of(findings, folder=plan.folder, noise=noise, plan=plan)
    return summarised(results, noise, collector.trivial)


def _preprocessing(plan: Plan) -> list[str]:
    """The steps in order; or, where datasets differ in them, one entry for each dataset."""
    steps = {t.dataset: [step.description for step in t.preprocessing] for t in plan.transfers}
    if len(set(map(tuple, steps.values()))) == 1:
        return next(iter(steps.values()))
    return [f"{name}: {', then '.join(texts) or 'none'}" for name, texts in steps.items()]


def _searched(plan: Plan, label: str) -> Mapping[str, Sequence[Any]]:
    return plan.methods[label].space if label in plan.methods else {}


def _entries(plan: Plan) -> Iterator[Entry]:
    """One for each point of a grid. A method that is tuned, and the protocol, have just one."""
    collections = {name: Configured(name, c, {}) for name, c in plan.data.collections.items()}
    for family, configured in (collections | plan.resolved).items():
        kind = configured.component.kind
        if family in plan.methods or kind not in ("solver", "dataset"):
            configured = attrs.evolve(configured, given={})
        for label, component in configured.labelled_variants().items():
            yield Entry(
                label=label,
                kind=kind,
                name=component.name,
                family=family,
                parameters=_plain(component.settings()),
                swept=list(configured.swept),
                is_baseline=getattr(component, "is_baseline", False),
                description=component.summary(),
                papers=list(component.papers),
            )


def _resolved_study(plan: Plan, hashes: dict[str, str], folder: Path) -> dict[str, Any]:
    """A study file that leaves nothing to defaults. Its paths are relative to the folder."""
    study = plan.study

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
    for label, configured in plan.resolved.items():
        component = configured.component
        is_folder = isinstance(component, FolderOfDomains)
        name = location(component.path) if is_folder else component.name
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
        "plugins": [location(file.path) for file in plan.registry.files],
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
