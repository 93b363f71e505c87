"""`tlkit.compare`: every method on every split."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from tlkit.core.errors import InputError, optional_import, unknown
from tlkit.registry import Registry, installed
from tlkit.study import provenance
from tlkit.study.folder import REPORT, Folder
from tlkit.study.merging import with_published
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.study import Study
from tlkit.study.records import ALL
from tlkit.study.results import Results
from tlkit.study.run.cache import Cache
from tlkit.study.run.engines import Engine, InProcess, Local, Progress, Run
from tlkit.study.run.workers import Setup
from tlkit.study.statistics.collector import Collector
from tlkit.study.statistics.ranking import summarised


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
    given = {
        name: value for name, value in locals().items() if name not in ("registry", "progress")
    }
    study = Study.of(**given)
    registry = (registry or installed()).with_files(study.plugins)
    plan = Plan.of(study, registry)
    runner, hashes = engine_for(study, plan, registry), provenance.data_hashes(plan, study.hashes)
    collector = Collector(plan)

    def run(out: Path | None) -> Results:
        Run(plan, Cache(out, registry) if out else None, collector.add, progress).on(runner)
        findings = provenance.assemble(study, plan, collector, registry, hashes)
        findings = with_published(findings, plan.published)
        if study.against not in (None, ALL, *findings.by_method()):  # Its splits were others.
            findings = attrs.evolve(findings, against=None)
        findings = summarised(findings, collector.noise, collector.trivial_scores)
        return Results.of(findings, folder=out, noise=collector.noise, plan=plan)

    if study.out is None:
        return run(None)
    folder = Folder(Path(study.out))
    with folder.opened([*study.files, *plan.data.folders]):
        folder.begin(provenance.resolved_study(study, plan, registry, hashes, folder.path))
        results = run(folder.path)
        folder.finish(results, collector.noise)
        results.write_report(folder.path / REPORT)
    return results


def engine_for(study: Study, plan: Plan, registry: Registry) -> Engine:
    kind = study.engine or ("dask" if study.scheduler else "local")
    if kind not in ("local", "dask"):
        raise unknown("engine", kind, ("local", "dask"))
    if study.scheduler and kind == "local":
        raise InputError("--scheduler needs --engine dask.")
    if not (study.timeout is None or 0 < study.timeout < 1e9):
        raise InputError("timeout must be a number of seconds above 0.")
    jobs = _jobs(study)
    classes = [type(configured.component) for configured in plan.components.values()]
    running = [cls for cls in classes if cls.kind in ("solver", "scorer")]
    setup = Setup(study.timeout, tuple(registry.files), tuple(cls.__module__ for cls in running))
    if kind == "local":
        return Local(jobs, setup) if jobs else InProcess()
    with optional_import('"dask[distributed]"', "use --engine dask"):
        from tlkit.study.run.cluster import Cluster
    names = [cls.name for cls in running if registry.components.get(cls.name) is cls]
    plugins = {name: origin for name in names if (origin := registry.origin(name)).distribution}
    return Cluster(study.scheduler, max(jobs, 1), setup, plugins)


def _jobs(study: Study) -> int:
    """As asked; else $TLKIT_JOBS; else one for each core that a container or scheduler allows."""
    jobs = os.environ.get("TLKIT_JOBS", "") if study.jobs is None else str(study.jobs)
    if not jobs:
        import joblib  # scikit-learn brings it.

        return int(joblib.cpu_count())
    if not jobs.isdecimal():
        raise InputError(f"jobs must be a whole number from 0 up, not {jobs}.")
    return max(int(jobs), study.timeout is not None)  # Only a worker can be stopped.
