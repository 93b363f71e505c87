import os
import socket

if "PYTEST_XDIST_WORKER" in os.environ:  # Before NumPy loads: the workers already fill the cores.
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

import pytest
from hypothesis import settings

from support import DATA

os.environ["TLKIT_JOBS"] = "0"  # Tests that want workers ask for them.
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        if host != "127.0.0.1":
            pytest.fail(f"A test tried to reach {host}.")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def benchmark_data():
    """Call with a dataset's name to skip the test unless its files are there."""

    def require(name):
        if not (DATA / name).is_dir():
            pytest.skip(f"needs the benchmark files in $TLKIT_DATA/{name}")
        return name

    return require
