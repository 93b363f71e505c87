"""A worker process, from outside and inside, and the large tables that it shares with its parent.

A trial that hangs or crashes costs only itself.
"""

import contextlib
import ctypes
import gc
import importlib
import mmap
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import attrs
import cloudpickle
import numpy as np
import psutil

from tlkit.core.arrays import Array, is_sparse
from tlkit.core.errors import InputError, describe
from tlkit.core.task import Task
from tlkit.registry import PluginFile
from tlkit.study.trial import Outcome, SplitInputs, run_trial

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# A task, the rows to predict, and preprocessing steps. Steps and jobs go pickled, as reading them
# may need the plugin files, which only the worker loads.
SentSplit = tuple[Task, Array, bytes]
_CRASHED = Outcome("crashed", "its process ended, perhaps for lack of memory")
# A worker's whole program. Unlike multiprocessing's spawn, it does not run the user's script
# again. It first hides its pipes from solvers, which may read or print, and leaves Ctrl-C to the
# parent. Collecting garbage would only slow its imports.
PROGRAM = f"""
import gc, os, pickle, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
gc.disable()
calls, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
sys.path[:] = pickle.load(calls)
from {__name__} import Worker
Worker().serve(calls, replies)
"""
_PR_SET_PDEATHSIG = 1
T = TypeVar("T")
_SAMPLING_SECONDS = 0.005
_WORTH_RETURNING_MIB = 4  # Returning freed memory to Linux takes time, so a little is left.
_LARGE_BYTES = 2**22
_paths: dict[int, str] = {}  # Of the tables that are in files, by their ids.
_mappings = weakref.WeakSet[mmap.mmap]()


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


def sent(inputs: SplitInputs) -> SentSplit:
    return inputs.task.anonymous(), inputs.rows, pickled(inputs.steps)


class WorkerProcess:
    """It starts on first use. In a pool, one crash would fail every pending trial."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: Any = None
        self._split: Hashable = None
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

        def expire() -> None:
            is_late.set()
            _kill(process)

        timer = threading.Timer(min(timeout or 0, threading.TIMEOUT_MAX), expire)
        try:
            process = self._process or self._start()
            if split != self._split:
                self._call("take", *inputs)
                self._split = split
            if timeout:
                timer.start()
            return self._call("run", job)  # type: ignore[no-any-return]
        except EOFError:
            failure = _CRASHED
            if is_late.is_set():
                failure = Outcome("timeout", f"no answer within {timeout:g} seconds")
        except Exception as error:
            failure = Outcome("error", f"could not run in a worker: {describe(error)}")
        finally:
            timer.cancel()
        self._stop()
        return failure

    def _start(self) -> subprocess.Popen[bytes]:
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
        pickle.dump(sys.path, process.stdin)
        self._call("start", os.getpid(), self._setup)
        return process

    def _call(self, name: str, *arguments: Any) -> Any:
        """A method of the `Worker`. If its process has ended, this raises `EOFError`."""
        process = self._process
        try:
            _Pickler(process.stdin, 5).dump((name, arguments))  # Protocol 5 copies no array.
            process.stdin.flush()
            result, problem = pickle.load(process.stdout)
        except (OSError, pickle.UnpicklingError):
            raise EOFError from None
        if problem:
            raise InputError(problem)
        return result

    def _stop(self) -> None:
        with self._lock:
            process, self._process, self._split = self._process, None, None
        if process is not None:
            _kill(process)
            with contextlib.suppress(OSError), process:  # Leaving closes its pipes, and waits.
                pass


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With all that it started. In a Windows virtual environment, Python itself is among those."""
    children: list[psutil.Process] = []
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(process.pid).children(True) if process.poll() is None else []
    for member in process, *children:
        with contextlib.suppress(psutil.Error):
            member.kill()


class Worker:
    """It holds one split at a time. The parent calls its methods by name."""

    _inputs: SplitInputs | None = None

    def serve(self, calls: BinaryIO, replies: BinaryIO) -> None:
        """Answer each call with its result, or with what went wrong."""
        if sys.platform != "win32":  # A solver's fork would keep the pipes open after a crash.
            os.register_at_fork(after_in_child=lambda: (calls.close(), replies.close()))
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):  # No parent is left.
            while True:
                name, arguments = pickle.load(calls)
                try:
                    replies.write(pickle.dumps((getattr(self, name)(*arguments), None)))
                except BaseException as error:
                    replies.write(pickle.dumps((None, describe(error))))
                replies.flush()
                del arguments  # Raw rows would count towards a trial's peak memory.

    def start(self, parent: int, setup: Setup) -> None:
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
        if sys.platform == "linux":
            # Linux ends this process with its parent even while a solver holds the GIL, and when
            # memory runs out, it ends this one first.
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            with contextlib.suppress(OSError):
                Path("/proc/self/oom_score_adj").write_bytes(b"1000")
        self._bare_mib = _resident_mib()
        for file in setup.plugin_files:
            file.load()
        for name in {"tlkit.numerics", *(module.partition(".")[0] for module in setup.modules)}:
            _import_whole(name)
        import scipy.linalg  # noqa: F401  # Most solvers import it while their fit is being timed.

        gc.freeze()
        gc.enable()

    def take(self, task: Task, rows: Array, steps: bytes) -> None:
        self._inputs = None  # Two splits need not fit in memory.
        self._inputs = SplitInputs(task, rows, pickle.loads(steps)).prepared()
        tables = self._inputs.task.source.X, self._inputs.task.target.X, self._inputs.rows
        # A mapped table counts once a trial reads it.
        sizes = (X.data.nbytes for X in tables if is_sparse(X) or X.base is None)
        self._data_mib = sum(sizes) / 2**20
        if self._data_mib > _WORTH_RETURNING_MIB:
            return_unused_memory()

    def run(self, job: bytes) -> Outcome:
        """Its peak leaves out libraries, and all else that other methods left in the worker."""
        assert self._inputs is not None
        outcome, added = with_added_mib(run_trial, pickle.loads(job), self._inputs)
        return attrs.evolve(outcome, peak_mib=self._bare_mib + self._data_mib + added)


def _end_with(parent: int) -> None:
    """Even if the parent is killed outright."""
    if sys.platform == "win32":  # There an orphan keeps its parent's id.
        psutil.Process(parent).wait()
    else:
        own_parent = os.getppid()
        while os.getppid() == own_parent:
            time.sleep(1)
    os._exit(1)


def _import_whole(package: str) -> None:
    """Plugins put off their heavy imports, which would then count as fitting time."""
    with contextlib.suppress(Exception):
        for info in pkgutil.iter_modules(importlib.import_module(package).__path__):
            if not info.name.startswith(("__", "test", "conftest", "setup")):
                importlib.import_module(f"{package}.{info.name}")


def with_added_mib(function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    """With the most memory that the call added to this process.

    Only the first call that needs a library imports it, so what such a call leaves is not counted.
    """
    before = sampled = _resident_mib()
    modules, done = len(sys.modules), threading.Event()

    def sample() -> None:  # It misses a peak that is over between two samples.
        nonlocal sampled
        while not done.wait(_SAMPLING_SECONDS):
            sampled = max(sampled, _resident_mib())

    if not (has_mark := _reset_high_water_mark()):
        threading.Thread(target=sample, daemon=True).start()
    try:
        result = function(*arguments)
    finally:
        done.set()
    peak = _high_water_mark() if has_mark else max(sampled, _resident_mib())
    if peak > before + _WORTH_RETURNING_MIB:
        gc.collect()
        return_unused_memory()  # A later call would fill it, and seem to need none.
    if len(sys.modules) > modules:
        gc.freeze()
        before = _resident_mib()
    return result, max(peak - before, 0)


def _resident_mib() -> float:
    return float(psutil.Process().memory_info().rss / 2**20)


def _reset_high_water_mark() -> bool:
    with contextlib.suppress(OSError):  # Some sandboxes forbid it.
        return sys.platform == "linux" and Path("/proc/self/clear_refs").write_bytes(b"5") > 0
    return False


def _high_water_mark() -> float:
    return int(Path("/proc/self/status").read_bytes().partition(b"VmHWM:")[2].split()[0]) / 1024


def return_unused_memory() -> None:
    """Give back what was freed, and the pages of mapped tables, which return when they are read."""
    if sys.platform == "linux":
        for mapping in list(_mappings):
            mapping.madvise(mmap.MADV_DONTNEED)
        with contextlib.suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).malloc_trim(0)


def borrowed(X: Any) -> Any:
    """A user's large array, or `(X, y)`, as a read-only view, which `sealed` does not copy."""
    if isinstance(X, tuple) and len(X) > 1:
        return borrowed(X[0]), *X[1:]
    if not (_is_large(X) and X.base is None and X.flags.c_contiguous):
        return X
    return np.frombuffer(X.data.toreadonly(), X.dtype).reshape(X.shape)


def in_file(X: Array) -> Array:
    """A large table, mapped from a file without a name, which not even a crash leaves behind.

    Only Linux lets workers open such a file. Elsewhere, or if the disk is full, they get copies.
    """
    if sys.platform == "linux" and _is_large(X):
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:
            X.tofile(file)
            descriptors = Path("/proc/self/fd").resolve()
            X = _mapped(f"{descriptors}/{file.fileno()}", X.dtype, X.shape)
            kept = os.dup(file.fileno())
            _paths[id(X)] = f"{descriptors}/{kept}"
            weakref.finalize(X, os.close, kept)
            weakref.finalize(X, _paths.pop, id(X))
    return X


class _Pickler(pickle.Pickler):
    """It sends a table that is `in_file` as its path."""

    def reducer_override(self, value: Any) -> Any:
        path = _paths.get(id(value))
        return (_mapped, (path, value.dtype, value.shape)) if path else NotImplemented


def _mapped(path: str, dtype: Any, shape: tuple[int, ...]) -> Array:
    with Path(path).open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _mappings.add(mapping)
    return np.frombuffer(memoryview(mapping), dtype).reshape(shape)


def _is_large(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype.kind == "f" and X.nbytes >= _LARGE_BYTES
