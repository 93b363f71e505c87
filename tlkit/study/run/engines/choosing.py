"""The engine that a study asks for."""

import os

from tlkit.core.errors import InputError, optional_import, unknown
from tlkit.registry import Registry
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.study import Study
from tlkit.study.run.engines.engine import Engine, InProcess, Local
from tlkit.study.run.engines.process import Setup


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
        from tlkit.study.run.engines.cluster import Cluster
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
