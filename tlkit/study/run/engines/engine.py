"""What every engine does, and the simplest one."""

import abc
import contextlib
import functools
import queue
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

from tlkit import numerics
from tlkit.study.plan.inputs import Inputs
from tlkit.study.plan.rounds import Round
from tlkit.study.run.attempt import Job, Outcome, attempt

Tag = TypeVar("Tag")


class Engine(abc.ABC):
    capacity: int  # Jobs in flight. More would only hold their splits in memory.

    @abc.abstractmethod
    def running(self) -> contextlib.AbstractContextManager[object]:
        """No worker outlasts this context."""

    @abc.abstractmethod
    def submit(self, job: Job, round_: Round) -> Any:
        """A future for the outcome. The jobs of one round come in a row."""

    def outcome(self, future: Any) -> Outcome:
        outcome: Outcome = future.result()
        return outcome

    def run(self, work: Iterable[tuple[Tag, Job, Round]]) -> Generator[tuple[Tag, Outcome]]:
        """Outcomes as they arrive. Tags stay in this process."""
        arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()
        flying: dict[Any, Tag] = {}
        with numerics.single_threaded(), self.running():  # Spinning threads would slow workers.
            for tag, job, round_ in work:
                flying[future := self.submit(job, round_)] = tag
                future.add_done_callback(arrived.put)
                while len(flying) >= self.capacity or not arrived.empty():
                    yield flying.pop(future := arrived.get()), self.outcome(future)
            while flying:
                yield flying.pop(future := arrived.get()), self.outcome(future)


class InProcess(Engine):
    """For a debugger. A solver that hangs or crashes takes the comparison with it."""

    capacity = 1

    def __init__(self) -> None:
        self._prepared = functools.lru_cache(maxsize=1)(Inputs.prepared)

    def running(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def submit(self, job: Job, round_: Round) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(attempt(job, self._prepared(round_.inputs)))
        return future
