"""The Dask engine, on a real scheduler and workers on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import types

import attrs
import numpy as np
import pytest

import tlkit
from study.helpers import dataset_of
from tlkit.testing import slope

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
PLUGIN = """
import time, tlkit

class Hangs(tlkit.Solver):
    name = "hangs"

    def fit(self, task, rng):
        time.sleep(600)

@tlkit.hookimpl
def tlkit_solvers():
    return [Hangs]
"""


@contextlib.contextmanager
def process(*arguments, **environment):
    command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address=127.0.0.1:0"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | environment, **quiet) as running:
        try:
            yield running
        finally:
            running.terminate()


@pytest.fixture(scope="module")
def client():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    with (
        process("scheduler", f"--port={port}"),
        process("worker", address, "--nthreads=1"),
        distributed.Client(address, timeout=60, set_as_default=False) as client,
    ):
        yield client


def test_losing_a_worker_changes_no_score(client):
    methods = ["em-slgmm", "coral"]
    study = {"repeats": 4, "preprocessing": "standardise"}
    address = client.scheduler.address
    with process("worker", address, "--nthreads=1", "--no-nanny", "--name=doomed") as doomed:
        client.wait_for_workers(2, timeout=60)

        def kill_midway(done, total):
            if done == total // 3:
                doomed.kill()

        there = tlkit.compare(methods, **study, scheduler=address, progress=kill_midway)
        assert doomed.wait(10) == -9
    here = tlkit.compare(methods, **study)
    assert [trial.scores for trial in there.trials] == [trial.scores for trial in here.trials]
    assert {trial.status for trial in there.trials} == {"ok"}


def test_a_worker_that_lacks_a_plugin_is_named_before_the_run(client):
    address, done = client.scheduler.address, []
    with process("worker", address, "--nthreads=1", "--no-nanny", TLKIT_DISABLE="rtl"):
        client.wait_for_workers(2, timeout=60)
        with pytest.raises(tlkit.InputError, match=r"tcp://127.0.0.1:\d+ lacks the plugin rtl"):
            tlkit.compare("rtl", scheduler=address, progress=lambda *step: done.append(step))
    assert not done


def test_tls_without_certificates_is_refused_with_the_remedy(client):
    with pytest.raises(tlkit.InputError, match="DASK_CONFIG"):
        tlkit.compare("coral", scheduler=client.scheduler.address.replace("tcp", "tls"))


def test_dask_s_own_scheduler_address_is_used_and_pairs_and_sources_arrive(client):
    problem, rng = slope(), np.random.default_rng(0)
    X, y = problem.source
    domains = {
        name: tlkit.Domain(X + rng.normal(size=X.shape), y, samples=np.arange(len(y)))
        for name in "abc"
    }

    class Counts(tlkit.Solver):
        name = "counts"
        needs = tlkit.Needs(responses={"values"}, pairs="required")

        def fit(self, task, rng):
            assert (list(task.sources), len(task.pairs)) == (["a", "b"], 10)
            return types.SimpleNamespace(predict=lambda X: X[:, 0] + task.pairs.target.mean())

    study = {"dataset": dataset_of(domains), "tasks": "a+b:c", "baselines": False, "repeats": 1}
    address = {"scheduler-address": client.scheduler.address}
    with distributed.get_task_stream(client) as stream, dask.config.set(address):
        [there] = tlkit.compare(Counts, **study, engine="dask").trials
    assert (there.status, there.scores) == ("ok", tlkit.compare(Counts, **study).trials[0].scores)
    assert stream.data


def test_without_a_scheduler_it_runs_plugin_files_altered_rows_and_timeouts(tmp_path):
    class Noisy(tlkit.Protocol):
        name = "noisy"

        def splits(self, source, target, rng):
            rows = attrs.evolve(target, X=target.X + rng.normal(size=target.X.shape))
            yield tlkit.Split(tlkit.Task(source, rows.unlabelled()), rows)

    (tmp_path / "hangs.py").write_text(PLUGIN)
    registry = tlkit.Registry.discover().with_files([tmp_path / "hangs.py"])
    study = {"tasks": "optical:mfeat", "protocol": Noisy, "registry": registry}
    hung, there, _ = tlkit.compare(["hangs", "coral"], **study, engine="dask", timeout=3).trials
    assert hung.status == "timeout"
    assert there.scores == tlkit.compare("coral", **study).trials[0].scores
