"""Running a plan: each trial is taken from the cache, or else sent to an engine.

Each has one BLAS thread, so that no score depends on the machine's load.
"""

import contextlib
import functools
import logging
import os
import pickle
import queue
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import attrs

from tlkit import numerics
from tlkit.core.arrays import Array
from tlkit.core.errors import InputError, describe, optional_import, unknown
from tlkit.registry import Registry
from tlkit.study import workers
from tlkit.study.cache import Cache, fingerprint
from tlkit.study.plan import Plan
from tlkit.study.request import Study
from tlkit.study.scoring import Collector, SplitOutcomes
from tlkit.study.tasks import PlannedSplit, SkippedSplit
from tlkit.study.trial import Job, Outcome, SplitInputs, run_trial
from tlkit.study.workers import SentSplit, Setup, WorkerProcess

Progress = Callable[[int, int], object]
_LARGE_SPLIT = 2**20  # Cells. Such trials are slow, so no job need wait for a worker.
_log = logging.getLogger(__name__)
# On a Dask worker: each thread's child process, and the run that it serves.
_processes: dict[int, tuple[str, WorkerProcess]] = {}
_RECOUNT_SECONDS = 10


class Engine:
    """This one uses no worker, for a debugger. A solver that hangs or crashes ends the study."""

    workers = 1
    waiting = 0  # Jobs beyond those that run. More would only hold their splits in memory.

    def __init__(self) -> None:
        self._prepared = functools.lru_cache(maxsize=1)(SplitInputs.prepared)

    def running(self) -> contextlib.AbstractContextManager[object]:
        """No worker outlasts this context."""
        return contextlib.nullcontext()

    def stored(self, split: PlannedSplit) -> PlannedSplit:
        """The split as it is kept while its jobs are pending."""
        return split

    def submit(self, job: Job, split: PlannedSplit) -> Any:
        """A future for the outcome. The jobs of one split come in a row."""
        future: Future[Outcome] = Future()
        future.set_result(run_trial(job, self._prepared(split.inputs)))
        return future

    def outcome(self, future: Future[Outcome]) -> Outcome:
        return future.result()


class Local(Engine):
    """Each worker has a thread that waits for it."""

    def __init__(self, jobs: int, setup: Setup) -> None:
        self.workers, self.waiting = jobs, 2 * jobs
        self._threads = ThreadPoolExecutor(jobs)
        self._processes = [WorkerProcess(setup) for _ in range(jobs)]
        self._source: tuple[Any, Any] = None, None  # The last one, and the same in a file.
        self._of_thread = defaultdict[int, WorkerProcess](iter(self._processes).__next__)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._threads.shutdown(wait=False, cancel_futures=True)
            for worker in self._processes:
                worker.close()

    def stored(self, split: PlannedSplit) -> PlannedSplit:
        def on_source(X: Array) -> Array:
            if X is split.inputs.task.source.X and X is not self._source[0]:
                self._source = X, workers.in_file(X)
            return self._source[1] if X is self._source[0] else X

        task = split.inputs.task.map_rows(on_source, workers.in_file)
        rows = workers.in_file(split.inputs.rows)
        inputs = attrs.evolve(split.inputs, task=task, rows=rows)
        scored = split.scored and attrs.evolve(split.scored, X=rows)
        return attrs.evolve(split, inputs=inputs, scored=scored)

    def submit(self, job: Job, split: PlannedSplit) -> Future[Outcome]:
        work = workers.pickled(job), split.id, workers.sent(split.inputs)
        return self._threads.submit(lambda: self._of_thread[threading.get_ident()].run(*work))


class Cluster(Engine):
    """Dask distributed, at the `address` or Dask's own, or else with `jobs` threads here.

    A task runs its trial in a child process, as Dask cannot stop a running task. Workers need no
    data and no shared disk. Scoring, and so the scored labels, stay on this machine.
    """

    def __init__(self, address: str | None, jobs: int, setup: Setup, plugins: Mapping[str, str]):
        with optional_import('"dask[distributed]"', "use --engine dask"):
            import dask
            import distributed
        self._config, self._distributed = dask.config, distributed
        self._address = address or self._config.get("scheduler-address", None) or None
        self._jobs, self._setup, self._plugins = jobs, setup, plugins
        self._run, self._split = secrets.token_hex(8), functools.lru_cache(maxsize=1)(self._send)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        quiet = self._config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        with quiet, self._connect() as self._client:
            if not self._client.nthreads():
                _log.info("Waiting for a Dask worker")
                self._client.wait_for_workers(1)
            self._count_workers()
            self._check_workers()
            try:
                yield
            finally:
                with contextlib.suppress(Exception):  # The scheduler may be what went wrong.
                    self._client.run(_close_processes, self._run, on_error="ignore")

    def submit(self, job: Job, split: PlannedSplit) -> Any:
        inputs = self._split(split)
        arguments = self._run, self._setup, workers.pickled(job), f"{inputs.key} inputs", inputs
        return self._client.submit(_trial, *arguments, key=f"trial-{secrets.token_hex(8)}")

    def outcome(self, future: Any) -> Outcome:
        if future.status == "finished" and time.monotonic() > self._counted + _RECOUNT_SECONDS:
            self._count_workers()
        try:
            return super().outcome(future)
        except self._distributed.KilledWorker:
            return Outcome("crashed", "the Dask workers that ran it were lost")
        except Exception as error:
            if future.cancelled():
                raise InputError(f"The Dask scheduler was lost ({describe(error)}).") from None
            return Outcome("error", f"could not run on a Dask worker: {describe(error)}")

    def _connect(self) -> Any:
        connect: Any = functools.partial(self._distributed.Client, set_as_default=False)
        if self._address is None:
            local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            threads = {"n_workers": 1, "threads_per_worker": self._jobs, "processes": False}
            quiet = {"memory_limit": 0, "scheduler_kwargs": {"dashboard": False}}
            return connect(**local, **threads, **quiet)
        certificates = self._config.get("distributed.comm.tls.ca-file")
        if self._address.startswith("tls:") and not certificates:
            raise InputError(
                f"{self._address} needs certificates. Set distributed.comm.tls in Dask's "
                "configuration, such as a YAML file that DASK_CONFIG names."
            )
        try:
            return connect(self._address, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self._address}: {error}") from None

    def _count_workers(self) -> None:
        """More may join during a run, as a batch system starts them."""
        with contextlib.suppress(OSError):  # The futures tell of a scheduler that is lost.
            self.workers = sum(self._client.nthreads().values()) + 1
        self.waiting, self._counted = 2 * self.workers + 100, time.monotonic()

    def _check_workers(self) -> None:
        ours, problems = self._plugins, []
        for worker, theirs in self._client.run(_origins, on_error="return").items():
            if isinstance(theirs, Exception):
                problems.append(f"The Dask worker {worker} lacks tlkit ({describe(theirs)}).")
            elif lacking := {plugin for name, plugin in ours.items() if theirs.get(name) != plugin}:
                problems.append(f"The Dask worker {worker} lacks the plugin {', '.join(lacking)}.")
        if problems:
            raise InputError(" ".join(problems))

    def _send(self, split: PlannedSplit) -> Any:
        """As a task and not scattered, so that it survives the loss of the workers that hold it."""
        key = f"split-{secrets.token_hex(8)}"
        return self._client.submit(pickle.loads, pickle.dumps(workers.sent(split.inputs)), key=key)


def _origins() -> dict[str, str]:
    registry = Registry.discover()
    return {name: str(registry.origin(name)) for name in registry.components}


def _trial(run: str, setup: Setup, job: bytes, key: str, split: SentSplit) -> Outcome:
    owner, process = _processes.get(threading.get_ident(), ("", WorkerProcess(setup)))
    if owner != run:
        process.close()
        process = WorkerProcess(setup)
        _processes[threading.get_ident()] = run, process
    return process.run(job, key, split)


def _close_processes(run: str) -> None:
    for owner, process in list(_processes.values()):
        if owner == run:
            process.close()


def _engine(plan: Plan) -> Engine:
    study = plan.study
    kind = study.engine or ("dask" if study.scheduler else "local")
    if kind not in ("local", "dask"):
        raise unknown("engine", kind, ("local", "dask"))
    if study.scheduler and kind == "local":
        raise InputError("--scheduler needs --engine dask.")
    if not (study.timeout is None or 0 < study.timeout < 1e9):
        raise InputError("timeout must be a number of seconds above 0.")
    jobs = _jobs(study)
    running = [c.component for c in (*plan.of_kind("solver"), *plan.of_kind("scorer"))]
    setup = Setup(study.timeout, tuple(plan.registry.files), [type(c).__module__ for c in running])
    if kind == "local":
        return Local(jobs, setup) if jobs else Engine()
    installed = [c.name for c in running if plan.registry.components.get(c.name) is type(c)]
    origins = {name: plan.registry.origin(name) for name in installed}
    plugins = {name: str(origin) for name, origin in origins.items() if origin.distribution}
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


class Run:
    """It hands each split to the `collector` once all methods have had it, in any order."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self._plan, self._engine, self._progress = plan, _engine(plan), progress
        self._cache = Cache(plan.folder, plan.registry) if plan.folder else None
        self.collector = Collector(plan)
        self._pending: dict[Any, tuple[SplitOutcomes, str]] = {}  # By future.
        self._arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()
        repeats = sum(protocol.repeats for protocol in plan.conditions.values())
        self._expected = len(plan.transfers) * len(plan.seeds) * repeats * len(plan.methods)
        self._done = self._reused = 0

    def finish(self) -> Collector:
        engine = self._engine
        with numerics.single_threaded(), engine.running():  # Spinning threads would slow workers.
            # `map` does not hold on to a split's rows once the engine has stored them.
            for ran, jobs in map(self._begin, self._plan.splits()):
                for label, job in jobs.items():
                    split = ran.split
                    assert isinstance(split, PlannedSplit)
                    self._pending[future := engine.submit(job, split)] = ran, label
                    future.add_done_callback(self._arrived.put)
                    capacity = engine.workers + engine.waiting
                    if split.inputs.task.source.X.size + split.inputs.rows.size > _LARGE_SPLIT:
                        capacity = engine.workers
                        workers.return_unused_memory()
                    self._wait(capacity)
            self._wait(1)
        if self._reused:
            _log.info("Reused %d of %d trials", self._reused, self._done)
        return self.collector

    def _begin(self, split: PlannedSplit | SkippedSplit) -> tuple[SplitOutcomes, dict[str, Job]]:
        """With the jobs whose outcomes are not known yet."""
        methods, cache, ran = self._plan.methods, self._cache, SplitOutcomes(split)
        self.collector.trials[split.id] = []  # This keeps the plan's order.
        if split.id.fold > 0:  # The plan cannot know how many folds a protocol makes.
            self._expected += len(methods)
        if isinstance(split, SkippedSplit):
            for label in methods:
                self._receive(ran, label, Outcome("skipped", split.reason))
            return ran, {}
        jobs, ran.fingerprint = self._plan.jobs(split.id), fingerprint(split)
        ran.files = cache.files_for(split, jobs) if cache else {}
        for label in methods:
            if cache and (known := cache.finished_outcome(ran.files[label][1])):
                self._reused += 1
                self._receive(ran, label, known)
                del jobs[label]
        ran.split = self._engine.stored(split) if jobs else split
        return ran, jobs

    def _wait(self, capacity: int) -> None:
        """Take all outcomes that have arrived, and more until fewer jobs than this are pending."""
        while len(self._pending) >= capacity or not self._arrived.empty():
            try:
                future = self._arrived.get(timeout=0.2)
            except queue.Empty:  # On Windows, Ctrl-C cannot interrupt a wait that has no end.
                continue
            (ran, label), outcome = self._pending.pop(future), self._engine.outcome(future)
            if self._cache:
                self._cache.write_outcome(ran.files[label][1], outcome)
            self._receive(ran, label, outcome)

    def _receive(self, ran: SplitOutcomes, label: str, outcome: Outcome) -> None:
        ran.outcomes[label] = outcome
        if len(ran.outcomes) == len(self._plan.methods):
            self.collector.add(ran)
        self._done += 1
        if self._progress:
            self._progress(self._done, self._expected)
