"""What runs inside a worker process."""

import contextlib
import ctypes
import importlib
import os
import pickle
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from tlkit.core.arrays import Array
from tlkit.core.errors import describe
from tlkit.core.task import Task
from tlkit.registry import PluginFile
from tlkit.study.plan.inputs import Inputs, Prepared
from tlkit.study.run.attempt import Outcome, attempt

_PROCESS = Path("/proc/self")
_inputs: list[Prepared] = []
_source: list[Array] = []  # Before preprocessing.


def serve(pipe: Any) -> None:
    """Answer each call with its result, or with what went wrong."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            function, arguments = pipe.recv()
            try:
                pipe.send((function(*arguments), None))
            except BaseException as error:
                pipe.send((None, describe(error)))
            del arguments  # Raw rows would count towards a trial's peak memory.


def start(plugin_files: Sequence[PluginFile], modules: Sequence[str]) -> None:
    os.dup2(2, 1)  # Standard output is for the results.
    _end_with_parent()
    with contextlib.suppress(OSError):  # Short of memory, Linux is to end this process first.
        (_PROCESS / "oom_score_adj").write_text("1000")
    for file in plugin_files:
        file.load()
    for name in {"tlkit.numerics", *(module.partition(".")[0] for module in modules)}:
        _import_whole(name)


def take(task: Task, rows: Array, steps: bytes, has_last_source: bool) -> None:
    _inputs.clear()
    if has_last_source:
        task = attrs.evolve(task, source=attrs.evolve(task.source, X=_source[0]))
    _source[:] = [task.source.X]
    _inputs.append(Inputs(task, rows, pickle.loads(steps)).prepared())


def work(job: bytes) -> Outcome:
    """The outcome, with this process's peak memory meanwhile where Linux tells it."""
    try:
        (_PROCESS / "clear_refs").write_text("5")
    except OSError:
        return attempt(pickle.loads(job), _inputs[0])
    before = _peak_mib()
    outcome = attrs.evolve(attempt(pickle.loads(job), _inputs[0]), peak_mib=(peak := _peak_mib()))
    if peak > before + 4:  # What this trial freed must not count towards the next one's peak.
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
    return outcome


def _peak_mib() -> float:
    return int((_PROCESS / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def _end_with_parent() -> None:
    """Even if the parent is killed outright. Linux can do it while a solver holds the GIL."""
    import psutil

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG

    def watch(parent: int) -> None:
        while psutil.pid_exists(parent):
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


def _import_whole(package: str) -> None:
    """Plugins put off their heavy imports, which would then count as fitting time."""
    with contextlib.suppress(Exception):
        for info in pkgutil.iter_modules(importlib.import_module(package).__path__):
            if not info.name.startswith(("__", "test", "conftest", "setup")):
                importlib.import_module(f"{package}.{info.name}")
