"""Running a plan: each trial is taken from the cache, or else sent to an engine.

Each has one BLAS thread, so that no score depends on the machine's load.
"""

import contextlib
import functools
import logging
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import attrs

from tlkit import numerics
from tlkit.core.arrays import Array
from tlkit.study.cache import Cache, fingerprint
from tlkit.study.plan import Plan
from tlkit.study.scoring import Collector, SplitOutcomes
from tlkit.study.tasks import PlannedSplit, SkippedSplit
from tlkit.study.trial import Job, Outcome, SplitId, SplitInputs, run_trial
from tlkit.study.workers import (
    SentSplit,
    Setup,
    WorkerProcess,
    in_file,
    pickled,
    return_unused_memory,
    sent,
)

Progress = Callable[[int, int], object]
_LARGE_SPLIT = 2**20  # Cells. Such trials are slow, so no job need wait for a worker.
_log = logging.getLogger(__name__)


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
        self._idle = queue.LifoQueue[WorkerProcess]()
        for worker in self._processes:
            self._idle.put(worker)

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
                self._source = X, in_file(X)
            return self._source[1] if X is self._source[0] else X

        task, rows = split.inputs.task.map_rows(on_source, in_file), in_file(split.inputs.rows)
        inputs = attrs.evolve(split.inputs, task=task, rows=rows)
        scored = split.scored and attrs.evolve(split.scored, X=rows)
        return attrs.evolve(split, inputs=inputs, scored=scored)

    def submit(self, job: Job, split: PlannedSplit) -> Future[Outcome]:
        return self._threads.submit(self._run, pickled(job), split.id, sent(split.inputs))

    def _run(self, job: bytes, split: SplitId, inputs: SentSplit) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.run(job, split, inputs)
        finally:
            self._idle.put(worker)


class Run:
    """It hands each split to the `collector` once all methods have had it, in any order."""

    def __init__(self, plan: Plan, engine: Engine, progress: Progress | None) -> None:
        self._plan, self._engine, self._progress = plan, engine, progress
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
                        return_unused_memory()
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
