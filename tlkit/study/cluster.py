"""Dask distributed. A task runs its trial in a child process, as Dask cannot stop a running task.

Workers need no data and no shared disk. Scoring, and so the scored labels, stay on this machine.
"""

import contextlib
import functools
import logging
import pickle
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

import dask.config
import distributed

from tlkit.core.errors import InputError, describe
from tlkit.registry import Registry
from tlkit.study.engines import Engine
from tlkit.study.tasks import PlannedSplit
from tlkit.study.trial import Job, Outcome
from tlkit.study.workers import SentSplit, Setup, WorkerProcess, pickled, sent

# On a Dask worker: each thread's child process, and the run that it serves.
_processes: dict[int, tuple[str, WorkerProcess]] = {}
_RECOUNT_SECONDS = 10
_log = logging.getLogger(__name__)


class Cluster(Engine):
    """Without an `address`, its own or Dask's, it starts `jobs` threads on this machine."""

    def __init__(self, address: str | None, jobs: int, setup: Setup, plugins: Mapping[str, str]):
        self._address = address or dask.config.get("scheduler-address", None) or None
        self._jobs, self._setup, self._plugins = jobs, setup, plugins
        self._run = secrets.token_hex(8)
        self._split = functools.lru_cache(maxsize=1)(self._send)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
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
        arguments = self._run, self._setup, pickled(job), f"{inputs.key} inputs", inputs
        return self._client.submit(_trial, *arguments, key=f"trial-{secrets.token_hex(8)}")

    def outcome(self, future: Any) -> Outcome:
        if future.status == "finished" and time.monotonic() > self._counted + _RECOUNT_SECONDS:
            self._count_workers()
        try:
            return super().outcome(future)
        except distributed.KilledWorker:
            return Outcome("crashed", "the Dask workers that ran it were lost")
        except Exception as error:
            if future.cancelled():
                raise InputError(f"The Dask scheduler was lost ({describe(error)}).") from None
            return Outcome("error", f"could not run on a Dask worker: {describe(error)}")

    def _connect(self) -> Any:
        connect: Any = functools.partial(distributed.Client, set_as_default=False)
        if self._address is None:
            return connect(
                n_workers=1,
                threads_per_worker=self._jobs,
                processes=False,
                memory_limit=0,
                protocol="tcp://",
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
            )
        if self._address.startswith("tls:") and not dask.config.get("distributed.comm.tls.ca-file"):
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
        return self._client.submit(pickle.loads, pickle.dumps(sent(split.inputs)), key=key)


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
