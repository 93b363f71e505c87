"""What every engine does, and the two that run trials on this machine."""

import abc
import contextlib
import functools
import queue
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from tlkit import numerics
from tlkit.study.plan.job import Inputs, Job, SplitId
from tlkit.study.plan.splits import PlannedSplit
from tlkit.study.run.engines.process import SentSplit, Setup, WorkerProcess, pickled, sent
from tlkit.study.run.trial import Outcome, run_trial

Tag = TypeVar("Tag")
_LARGE_SPLIT = 2**20  # Cells to predict. Such trials are slow, so one waiting job is enough.


class Engine(abc.ABC):
    capacity: int  # Pending jobs. More would only hold their splits in memory.

    @abc.abstractmethod
    def running(self) -> contextlib.AbstractContextManager[object]:
        """No worker outlasts this context."""

    @abc.abstractmethod
    def submit(self, job: Job, split: PlannedSplit) -> Any:
        """A future for the outcome. The jobs of one split come in a row."""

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
                while len(pending) >= self.capacity or not arrived.empty():
                    yield next_outcome()
            while pending:
                yield next_outcome()


class InProcess(Engine):
    """For a debugger. A solver that hangs or crashes takes the comparison with it."""

    capacity = 1

    def __init__(self) -> None:
        self._prepared = functools.lru_cache(maxsize=1)(Inputs.prepared)

    def running(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def submit(self, job: Job, split: PlannedSplit) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(run_trial(job, self._prepared(split.inputs)))
        return future


class Local(Engine):
    """Each worker has a thread that waits for it."""

    def __init__(self, jobs: int, setup: Setup) -> None:
        self._threads = ThreadPoolExecutor(jobs)
        self._workers = [WorkerProcess(setup) for _ in range(jobs)]
        self._idle = queue.LifoQueue[WorkerProcess]()
        for worker in self._workers:
            self._idle.put(worker)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._threads.shutdown(wait=False, cancel_futures=True)
            for worker in self._workers:
                worker.close()

    def submit(self, job: Job, split: PlannedSplit) -> Future[Outcome]:
        jobs = len(self._workers)
        self.capacity = jobs + 1 if split.inputs.rows.size > _LARGE_SPLIT else 3 * jobs
        return self._threads.submit(self._run, pickled(job), split.id, sent(split.inputs))

    def _run(self, job: bytes, split: SplitId, inputs: SentSplit) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.run(job, split, inputs)
        finally:
            self._idle.put(worker)
