"""Worker processes on this machine."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from tlkit.study.plan.rounds import Round
from tlkit.study.run.attempt import Job, Outcome
from tlkit.study.run.engines.engine import Engine
from tlkit.study.run.engines.guard import Guard, Setup, pickled


class Local(Engine):
    """A thread for each worker, which waits on that worker's guard."""

    def __init__(self, jobs: int, setup: Setup) -> None:
        self.capacity = 3 * jobs
        self._threads = ThreadPoolExecutor(jobs)
        self._unclaimed = [Guard(setup) for _ in range(jobs)]
        self._own = threading.local()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        guards = list(self._unclaimed)
        try:
            yield
        finally:
            self._threads.shutdown(wait=False, cancel_futures=True)
            for guard in guards:
                guard.close()

    def submit(self, job: Job, round_: Round) -> Future[Outcome]:
        return self._threads.submit(self._run, pickled(job), round_, pickled(round_.inputs.steps))

    def _run(self, job: bytes, round_: Round, steps: bytes) -> Outcome:
        if not hasattr(self._own, "guard"):
            self._own.guard = self._unclaimed.pop()
        guard: Guard = self._own.guard
        inputs = round_.inputs
        return guard.run(job, round_.place, lambda: (inputs.task.anonymous(), inputs.rows, steps))
