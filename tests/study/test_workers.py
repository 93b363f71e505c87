"""Comparisons in real processes, which hang, crash and are killed."""

import contextlib
import json
import os
import pathlib
import signal
import subprocess
import sys
import time
import types

import numpy as np
import psutil
import pytest

import tlkit
from tlkit.study import workers
from tlkit.testing import blobs

PLUGIN = """
import ctypes, os, re, sys, time, types
import attrs, numpy as np, threadpoolctl, tlkit

os.system("echo chatter on import")

@attrs.frozen(kw_only=True)
class Odd(tlkit.Solver):
    name = "odd"
    act: str = tlkit.param("", "What to do.")

    def fit(self, task, rng):
        if self.act == "print":
            print("chatter"), os.write(1, b"chatter"), sys.stdin.read()
            (ctypes.cdll.msvcrt if os.name == "nt" else ctypes.CDLL(None)).puts(b"chatter")
        if self.act == "hang":
            re.match("(a*)*b", "a" * 99)  # Holds the GIL.
        if self.act == "crash":
            if hasattr(os, "fork") and not os.fork():  # A child that outlives the crash.
                os.closerange(1, 3), time.sleep(10)
            os._exit(9)
        if self.act == "exit":
            sys.exit(0)
        if self.act == "exhaust":
            np.ones(10**14)
        if self.act == "hoard":
            np.ones(10 * 2**20), time.sleep(0.1)
        if self.act == "stall":  # After three fits, while the file `stall` is there.
            with open("fits", "a") as log:
                log.write("x")
            while os.path.exists("stall") and os.path.getsize("fits") > 3:
                # Only Linux ends an orphan that holds the GIL.
                re.match("(a*)*b", "a" * 99) if sys.platform == "linux" else time.sleep(99)
        assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
        return types.SimpleNamespace(predict=lambda X: rng.integers(3, size=len(X)))

@tlkit.hookimpl
def tlkit_solvers():
    return [Odd]
"""
COMMAND = "compare odd --plugin odd.py --source s.npz --target t.npz --format json --no-baselines"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TLKIT_JOBS")
    (tmp_path / "odd.py").write_text(PLUGIN)
    for name, (X, y) in {"s": blobs().source, "t": blobs().test}.items():
        np.savez(name, X=X, y=y)


@pytest.fixture
def start():
    """Starts the shell as a terminal would: a background job's children would ignore Ctrl-C."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with contextlib.ExitStack() as stack:

        def start(*options):
            arguments = [sys.executable, "-m", "tlkit", *COMMAND.split(), *options]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            run = subprocess.Popen(arguments, **pipes, text=True, start_new_session=True)
            stack.enter_context(run)
            stack.callback(run.kill)
            return run

        yield start
    signal.signal(signal.SIGINT, handler)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_each_kind_of_trouble_costs_only_its_own_trial(tmp_path, start):
    acts = "hang", "crash", "exit", "exhaust", "hoard", "print"
    (tmp_path / "acts.toml").write_text(f"[set.odd]\nact = {list(acts)}")
    run = start("--config=acts.toml", "--timeout=3")
    trials = json.loads(run.communicate(timeout=120)[0])["trials"]
    assert run.returncode == 1
    assert [t["status"] for t in trials] == ["timeout", "crashed", "error", "error", "ok", "ok"]
    assert trials[4]["peak_mib"] - trials[5]["peak_mib"] == pytest.approx(80, abs=20)


@pytest.mark.parametrize("how", ["ctrl-c", "kill -9"])
def test_a_broken_off_run_leaves_no_worker_and_resumes(tmp_path, start, how):
    if how == "ctrl-c" and sys.platform == "win32":
        pytest.skip("needs process groups")
    options = "--set=odd.act=stall", "--repeats=6", "--out=out", "--jobs=1"
    (tmp_path / "stall").touch()
    run = start(*options)
    wait_until(lambda: len(list(tmp_path.glob("out/outcomes/*.npz"))) == 3)
    wait_until(lambda: (tmp_path / "fits").stat().st_size == 4)
    children = psutil.Process(run.pid).children(recursive=True)
    os.killpg(run.pid, signal.SIGINT) if how == "ctrl-c" else run.kill()
    assert "Traceback" not in run.communicate(timeout=60)[1]
    assert children
    wait_until(lambda: not any(map(is_alive, children)))

    (tmp_path / "stall").unlink()
    resumed = json.loads(start(*options).communicate(timeout=120)[0])["trials"]
    assert (tmp_path / "fits").stat().st_size == 4 + 3
    fresh = json.loads(start("--repeats=6", "--jobs=2").communicate(timeout=120)[0])["trials"]
    assert [trial["scores"] for trial in resumed] == [trial["scores"] for trial in fresh]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_worker_that_grows_or_is_killed_between_trials_costs_none():
    class Hoards(tlkit.Solver):
        name = "hoards"

        def fit(self, task, rng):
            sys.hoard = np.ones(45 * 2**20)  # More than a pool lets its workers grow.
            model = tlkit.fit("source-only", (task.source.X, task.source.y), classifier="1nn")
            if not pathlib.Path("killed").exists() and hasattr(sys, "has_worked"):
                pathlib.Path("killed").touch()
                psutil.Process().kill()
            sys.has_worked = True
            return model

    study = {"source": "s.npz", "target": "t.npz", "baselines": False}
    trials = tlkit.compare(Hoards, **study, repeats=3, jobs=1, timeout=1e8).trials
    assert [trial.status for trial in trials] == ["ok"] * 3
    assert pathlib.Path("killed").exists()


def test_a_method_s_peak_memory_does_not_depend_on_its_neighbours():
    class Heavy(tlkit.Solver):
        name = "heavy"

        def fit(self, task, rng):
            sys.hoard = np.ones(100 * 2**17)
            return Light().fit(task, rng)

    class Light(tlkit.Solver):
        name = "light"

        def fit(self, task, rng):
            import sklearn.svm  # noqa: F401  # Whoever runs first imports it.

            np.ones(40 * 2**17)
            return types.SimpleNamespace(predict=lambda X: np.zeros(len(X), int))

    study = {"source": "s.npz", "target": "t.npz", "baselines": False, "jobs": 1}
    first, heavy = tlkit.compare([Light, Heavy], **study).trials
    _, second = tlkit.compare([Heavy, Light], **study).trials
    assert first.peak_mib == pytest.approx(second.peak_mib, abs=5)
    assert heavy.peak_mib - first.peak_mib == pytest.approx(100, abs=5)


def test_without_linux_s_high_water_mark_peak_memory_is_sampled(monkeypatch):
    def hoard(mib):
        return np.ones(mib * 2**17), time.sleep(0.2)

    monkeypatch.setattr(workers, "_reset_high_water_mark", lambda: False)
    high, low = (workers.with_added_mib(lambda n=n: len(hoard(n)))[1] for n in (80, 0))
    assert high - low == pytest.approx(80, abs=20)


def test_what_cannot_reach_a_worker_is_refused_with_the_remedy():
    generator = (n for n in range(3))
    stuck = type("Stuck", (tlkit.Solver,), {"name": "stuck", "fit": lambda *_: next(generator)})
    with pytest.raises(tlkit.InputError, match="jobs=0"):
        tlkit.compare(stuck, jobs=1)


def test_large_tables_are_shared_with_workers_and_not_copied():
    class Looks(tlkit.Solver):
        name = "looks"

        def fit(self, task, rng):
            tables = task.source.X, task.target.X
            explanation = f"{[X.flags.owndata for X in tables]} {task.source.X.sum()}"
            assert not any(X.flags.writeable for X in tables)
            return types.SimpleNamespace(
                predict=lambda X: 1 * (X[:, 0] > 0), explanation=explanation
            )

    tables = (np.random.default_rng(seed).normal(size=(1100, 500)) for seed in (0, 1))
    source, target = ((X, 1 * (X[:, 0] > 0)) for X in tables)
    results = tlkit.compare(Looks, source=source, target=target, baselines=False, repeats=2, jobs=1)
    copied = [sys.platform != "linux"] * 2
    assert {trial.explanation for trial in results.trials} == {f"{copied} {source[0].sum()}"}
    assert {trial.scores["accuracy"] for trial in results.trials} == {1}
    assert source[0].flags.writeable
    source[0][0, 0] += 1
    with pytest.raises(tlkit.InputError, match="source has changed"):
        results.model(results.trials[0])
