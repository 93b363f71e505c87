"""One worker process, watched so that a trial that hangs or crashes costs only itself."""

import contextlib
import threading
from collections.abc import Callable, Hashable, Sequence
from multiprocessing.connection import wait
from typing import Any

import attrs
import cloudpickle

from tlkit.core.arrays import Array
from tlkit.core.errors import InputError, describe
from tlkit.core.task import Task
from tlkit.registry import PluginFile
from tlkit.study.run.attempt import Outcome
from tlkit.study.run.engines import worker

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# A task, the rows to predict, and steps. Those and jobs go pickled, as reading them may need the
# plugin files, which only the worker loads.
Sent = tuple[Task, Array, bytes]
_CRASHED = Outcome("crashed", "its process ended, perhaps for lack of memory")


@attrs.frozen
class Setup:
    """A worker loads `plugin_files` and the packages of `modules` before any clock starts."""

    timeout: float | None
    plugin_files: Sequence[PluginFile]
    modules: Sequence[str]


def pickled(value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(
            f"A method or step cannot be sent to a worker ({describe(error)}). Define it in a "
            "file of its own, or run it in this process with jobs=0."
        ) from None


class Guard:
    """It owns a bare process. A pool would replace one that grows, and lose the split it holds."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: Any = None
        self._pipe: Any = None
        self._split: Hashable = None
        self._source: Array | None = None
        self._closed, self._lock = False, threading.Lock()

    def run(self, job: bytes, split: Hashable, inputs: Callable[[], Sent]) -> Outcome:
        """`inputs` is called once for each `split`.

        A trial has crashed only if it ends a new worker. A used one may have been killed while
        idle, or have run out of memory through what earlier trials left behind.
        """
        is_used = self._process is not None
        outcome = self._try(job, split, inputs)
        return self._try(job, split, inputs) if is_used and outcome is _CRASHED else outcome

    def close(self) -> None:
        """From any thread, and for good."""
        self._closed = True
        self._stop()

    def _try(self, job: bytes, split: Hashable, inputs: Callable[[], Sent]) -> Outcome:
        try:
            if self._process is None:
                self._start()
            if split != self._split:
                self._send(*inputs())
                self._split = split
            outcome: Outcome = self._call(worker.work, (job,), self._setup.timeout)
            return outcome
        except TimeoutError:
            failure = Outcome("timeout", f"no answer within {self._setup.timeout:g} seconds")
        except (EOFError, ConnectionError):
            failure = _CRASHED
        except Exception as error:
            failure = Outcome("error", f"could not run in a worker: {describe(error)}")
        self._stop()
        return failure

    def _send(self, task: Task, rows: Array, steps: bytes) -> None:
        """Most splits of a task have the same source rows, which the worker keeps."""
        is_kept, self._source = task.source.X is self._source, task.source.X
        if is_kept:
            task = attrs.evolve(task, source=attrs.evolve(task.source, X=task.source.X[:0]))
        self._call(worker.take, (task, rows, steps, is_kept))

    def _call(self, function: Any, arguments: tuple[Any, ...], timeout: float | None = None) -> Any:
        pipe, sentinel = self._pipe, self._process.sentinel
        pipe.send((function, arguments))
        if not (ready := wait([pipe, sentinel], timeout)):
            raise TimeoutError
        if pipe not in ready:
            raise EOFError
        result, problem = pipe.recv()
        if problem:
            raise InputError(problem)
        return result

    def _start(self) -> None:
        from loky.backend import get_context  # Unlike spawn, it does not run the user's script.

        with self._lock:
            if self._closed:
                raise RuntimeError("the comparison has ended")
            context = get_context("loky")
            self._pipe, theirs = context.Pipe()
            with theirs:
                process = context.Process(target=worker.serve, args=[theirs], env=_ONE_THREAD)
                process.start()
            self._process = process
        self._call(worker.start, (self._setup.plugin_files, self._setup.modules))

    def _stop(self) -> None:
        import psutil

        with self._lock:
            process, self._process, self._split, self._source = self._process, None, None, None
        if process is not None:
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(process.pid)
                for member in root, *root.children(recursive=True):
                    member.kill()
            process.join()
