"""Refusing what cannot fit in memory, before anything is allocated."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from tlkit.core.errors import InputError

MOST_CELLS = 2_000_000_000  # In one table: 16 GB as float64.
_ROOT = Path("/")


def require_memory(cells: float, what: str, remedy: str = "") -> None:
    """Refuse work that needs `cells` float64 numbers at once, if the process may not have them."""
    needed = 8 * cells
    if needed > 2**28 and needed > usable_bytes():
        raise InputError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, but the limit here is "
            f"{usable_bytes() / 2**30:,.1f}. {remedy}".strip()
        )


def require_table_size(cells: float, where: object) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"{where} has over {MOST_CELLS:,} cells, which is tlkit's limit.")
    require_memory(3 * cells, f"Reading {where}")  # As read, as checked, and one working copy.


@functools.cache
def usable_bytes() -> int:
    """The machine's memory, or less where `ulimit`, a container or a job scheduler sets a limit."""
    import psutil

    return min(int(psutil.virtual_memory().total), *_process_limits(), *_cgroup_limits(), 2**63)


def _process_limits() -> Iterator[int]:
    with contextlib.suppress(ImportError):  # Windows has none.
        import resource

        for kind in resource.RLIMIT_AS, resource.RLIMIT_DATA:
            if (limit := resource.getrlimit(kind)[0]) > 0:
                yield limit


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's control group and of each one above it, in versions 2 and 1."""
    for line in _text(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(group.lstrip("/"))
        for folder in own, *own.parents:
            if (limit := _text(_ROOT / "sys/fs/cgroup" / controllers / folder / name)).isdecimal():
                yield int(limit)


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
