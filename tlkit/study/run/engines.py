"""Running a plan: each trial is taken from the cache, or else sent to an engine.

Each has one BLAS thread, so that no score depends on the machine's load.
"""

import abc
import contextlib
import functools
import itertools
import logging
import queue
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import attrs

from tlkit import numerics
from tlkit.core.arrays import Array
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.splits import PlannedSplit, SkippedSplit
from tlkit.study.run.cache import Cache, fingerprint
from tlkit.study.run.workers import SentSplit, Setup, WorkerProcess, pickled, sent
from tlkit.study.sharing import in_file, return_unused_memory
from tlkit.study.trial import Job, Outcome, SplitId, SplitInputs, run_trial

Progress = Callable[[int, int], object]
Tag = TypeVar("Tag")
_LARGE_SPLIT = 2**20  # Cells. Such trials are slow, so no job need wait for a worker.
_log = logging.getLogger(__name__)


class Engine(abc.ABC):
    workers: int
    waiting: int  # Jobs beyond those that run. More would only hold their splits in memory.

    @abc.abstractmethod
    def running(self) -> contextlib.AbstractContextManager[object]:
        """No worker outlasts this context."""

    @abc.abstractmethod
    def submit(self, job: Job, split: PlannedSplit) -> Any:
        """A future for the outcome. The jobs of one split come in a row."""

    def stored(self, split: PlannedSplit) -> PlannedSplit:
        """The split as it is kept while its jobs are pending."""
        return split

    def outcome(self, future: Any) -> Outcome:
        outcome: Outcome = future.result()
        return outcome

    def run(self, work: Iterable[tuple[Tag, Job, PlannedSplit]]) -> Generator[tuple[Tag, Outcome]]:
        """Outcomes as they arrive. Tags stay in this process."""
        arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()
        pending: dict[Any, Tag] = {}

        def next_outcome() -> tuple[Tag, Outcome]:
            while True:  # On Windows, Ctrl-C cannot interrupt a wait that has no end.
                with contextlib.suppress(queue.Empty):
                    return pending.pop(future := arrived.get(timeout=0.2)), self.outcome(future)

        with numerics.single_threaded(), self.running():  # Spinning threads would slow workers.
            for tag, job, split in work:
                pending[future := self.submit(job, split)] = tag
                future.add_done_callback(arrived.put)
                capacity = self.workers + self.waiting
                if split.inputs.task.source.X.size + split.inputs.rows.size > _LARGE_SPLIT:
                    capacity = self.workers
                    return_unused_memory()
                while len(pending) >= capacity or not arrived.empty():
                    yield next_outcome()
            while pending:
                yield next_outcome()


class InProcess(Engine):
    """For a debugger. A solver that hangs or crashes takes the comparison with it."""

    workers, waiting = 1, 0

    def __init__(self) -> None:
        self._prepared = functools.lru_cache(maxsize=1)(SplitInputs.prepared)

    def running(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def submit(self, job: Job, split: PlannedSplit) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(run_trial(job, self._prepared(split.inputs)))
        return future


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
        return attrs.evolve(
            split, inputs=inputs, scored=split.scored and attrs.evolve(split.scored, X=rows)
        )

    def submit(self, job: Job, split: PlannedSplit) -> Future[Outcome]:
        return self._threads.submit(self._run, pickled(job), split.id, sent(split.inputs))

    def _run(self, job: bytes, split: SplitId, inputs: SentSplit) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.run(job, split, inputs)
        finally:
            self._idle.put(worker)


@attrs.define(eq=False)
class SplitOutcomes:
    """A split at its `position` in the plan, with each method's outcome and its files."""

    position: int
    split: PlannedSplit | SkippedSplit
    fingerprint: str = ""
    outcomes: dict[str, Outcome] = attrs.field(factory=dict)
    files: dict[str, tuple[str, ...]] = attrs.field(factory=dict)


class Run:
    """It hands each split to `finished` once all methods have had it, in any order."""

    def __init__(
        self,
        plan: Plan,
        cache: Cache | None,
        finished: Callable[[SplitOutcomes], None],
        progress: Progress | None,
    ) -> None:
        self._plan, self._cache, self._finished, self._progress = plan, cache, finished, progress
        self._done, self._reused, self._expected = 0, 0, plan.expected_trials

    def on(self, engine: Engine) -> None:
        # Nothing here may hold on to a split's rows once the engine has stored them.
        begun = map(functools.partial(self._begin, engine), itertools.count(), self._plan.splits())
        with contextlib.closing(engine.run(itertools.chain.from_iterable(begun))) as outcomes:
            for (ran, label), outcome in outcomes:
                if self._cache:
                    self._cache.write_outcome(ran.files[label][1], outcome)
                self._receive(ran, label, outcome)
        if self._reused:
            _log.info("Reused %d of %d trials", self._reused, self._done)

    def _begin(
        self, engine: Engine, position: int, split: PlannedSplit | SkippedSplit
    ) -> list[tuple[tuple[SplitOutcomes, str], Job, PlannedSplit]]:
        """The split's jobs whose outcomes are not known yet."""
        methods, cache, ran = self._plan.methods, self._cache, SplitOutcomes(position, split)
        if split.id.fold > 0:  # The plan cannot know how many folds a protocol makes.
            self._expected += len(methods)
        if isinstance(split, SkippedSplit):
            for label in methods:
                self._receive(ran, label, Outcome("skipped", split.reason))
            return []
        jobs, ran.fingerprint = self._plan.jobs(split.id), fingerprint(split)
        ran.files = cache.files_for(split, jobs) if cache else {}
        for label in methods:
            if cache and (known := cache.finished_outcome(ran.files[label][1])):
                self._reused += 1
                self._receive(ran, label, known)
                del jobs[label]
        ran.split = split = engine.stored(split) if jobs else split
        return [((ran, label), job, split) for label, job in jobs.items()]

    def _receive(self, ran: SplitOutcomes, label: str, outcome: Outcome) -> None:
        ran.outcomes[label] = outcome
        if len(ran.outcomes) == len(self._plan.methods):
            self._finished(ran)
        self._done += 1
        if self._progress:
            self._progress(self._done, self._expected)
