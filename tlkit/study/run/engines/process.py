"""One worker process, watched so that a trial that hangs or crashes costs only itself."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import attrs
import cloudpickle
import psutil

from tlkit.core.arrays import Array
from tlkit.core.errors import InputError, describe
from tlkit.core.task import Task
from tlkit.registry import PluginFile
from tlkit.study.plan.job import Inputs
from tlkit.study.run.engines.worker import PROGRAM
from tlkit.study.run.trial import Outcome

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# A task, the rows to predict, and preprocessing steps. Steps and jobs go pickled, as reading them
# may need the plugin files, which only the worker loads.
SentSplit = tuple[Task, Array, bytes]
_PIPE_BYTES = 2**18  # Four times the usual size, so that sending a split waits less often.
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


def sent(inputs: Inputs) -> SentSplit:
    return inputs.task.anonymous(), inputs.rows, pickled(inputs.steps)


class WorkerProcess:
    """It starts on first use. In a pool, one crash would fail every pending trial."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: Any = None
        self._split: Hashable = None
        self._source: Array | None = None
        self._closed, self._lock = False, threading.Lock()

    def run(self, job: bytes, split: Hashable, inputs: SentSplit) -> Outcome:
        """`inputs` are sent once for each `split`.

        A trial has crashed only if it ends a new worker. A used one may have been killed while
        idle, or have run out of memory through what earlier trials left behind, so its trial is
        run once more.
        """
        is_used = self._process is not None
        outcome = self._try(job, split, inputs)
        return self._try(job, split, inputs) if is_used and outcome is _CRASHED else outcome

    def close(self) -> None:
        """From any thread, and for good."""
        self._closed = True
        self._stop()

    def _try(self, job: bytes, split: Hashable, inputs: SentSplit) -> Outcome:
        timeout, is_late = self._setup.timeout, threading.Event()
        try:
            if self._process is None:
                self._start()
            if split != self._split:
                self._send(*inputs)
                self._split = split
            with _killed_after(timeout, self._process, is_late):
                outcome: Outcome = self._call("run", job)
            return outcome
        except EOFError:
            failure = _CRASHED
            if is_late.is_set():
                failure = Outcome("timeout", f"no answer within {timeout:g} seconds")
        except Exception as error:
            failure = Outcome("error", f"could not run in a worker: {describe(error)}")
        self._stop()
        return failure

    def _start(self) -> None:
        with self._lock:
            if self._closed:
                raise RuntimeError("the comparison has ended")
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-c", PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if sys.__stderr__ else subprocess.DEVNULL,  # pythonw has none.
                env=os.environ | _ONE_THREAD,
            )
        assert process.stdin
        if sys.platform == "linux":
            import fcntl

            with contextlib.suppress(OSError):
                fcntl.fcntl(process.stdin, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        pickle.dump(sys.path, process.stdin)
        self._call("start", os.getpid(), self._setup.plugin_files, self._setup.modules)

    def _send(self, task: Task, rows: Array, steps: bytes) -> None:
        """Most splits of a task have the same source rows, which the worker keeps."""
        is_kept, self._source = task.source.X is self._source, task.source.X
        if is_kept:
            task = attrs.evolve(task, source=attrs.evolve(task.source, X=task.source.X[:0]))
        self._call("take", task, rows, steps, is_kept)

    def _call(self, name: str, *arguments: Any) -> Any:
        """A method of the `Worker`. If its process has ended, this raises `EOFError`."""
        process = self._process
        try:
            pickle.dump((name, arguments), process.stdin, protocol=5)  # It copies no array.
            process.stdin.flush()
            result, problem = pickle.load(process.stdout)
        except (OSError, pickle.UnpicklingError):
            raise EOFError from None
        if problem:
            raise InputError(problem)
        return result

    def _stop(self) -> None:
        with self._lock:
            process, self._process, self._split, self._source = self._process, None, None, None
        if process is not None:
            _kill(process)
            with contextlib.suppress(OSError), process:  # Leaving closes its pipes, and waits.
                pass


@contextlib.contextmanager
def _killed_after(seconds: float | None, process: Any, is_late: threading.Event) -> Iterator[None]:
    def expire() -> None:
        is_late.set()
        _kill(process)

    timer = threading.Timer(min(seconds or 0, threading.TIMEOUT_MAX), expire)
    if seconds:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With all that it started. In a Windows virtual environment, Python itself is among those."""
    children: list[psutil.Process] = []
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(process.pid).children(True) if process.poll() is None else []
    for member in process, *children:
        with contextlib.suppress(psutil.Error):
            member.kill()
