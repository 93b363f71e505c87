"""The memory limit is the smallest of the machine's, `ulimit`'s and the control groups'."""

import pytest

import tlkit
from tlkit.core import errors

GIB = 2**30


@pytest.fixture(autouse=True)
def own_root(tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "_ROOT", tmp_path)
    errors.usable_bytes.cache_clear()
    yield
    errors.usable_bytes.cache_clear()


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/jobs/7", {"jobs/memory.max": GIB // 2, "jobs/7/memory.max": "max"}),
        ("0::/", {"memory.max": GIB // 2}),
        ("4:memory:/docker/7", {"memory/memory.limit_in_bytes": GIB // 2}),
    ],
)
def test_a_control_group_or_one_above_it(tmp_path, line, files):
    texts = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in (texts | {"proc/self/cgroup": line}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    with pytest.raises(tlkit.InputError, match=r"1\.0 GiB of memory, but the limit here is 0\.5"):
        tlkit.require_memory(GIB / 8, "This")


def test_ulimit(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("resource"), "getrlimit", lambda _: (GIB // 2, -1))
    assert errors.usable_bytes() == GIB // 2
