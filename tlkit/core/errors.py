"""What tlkit refuses and how: its errors, their shared wording, and the limits on memory."""

import contextlib
import difflib
import functools
from collections.abc import Iterable, Iterator
from pathlib import Path


class InputError(ValueError):
    """Input was refused. The message names the cause and, where there is one, the remedy."""


class UnsuitableTask(InputError):
    """A solver cannot take this task. A comparison records the trial as `skipped`."""


class Unavailable(InputError):
    """A dataset cannot be had. A benchmark of several collections goes on without it."""


class RowsWarning(UserWarning):
    """A model file holds rows, or statistics of fewer than five, and is as private as they."""


class ConvergenceWarning(UserWarning):
    """An iterative solver ran out of iterations."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name: the nearest match, or else the choices."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        hint = f"Did you mean {by_lower_case[nearest[0]]!r}?"
    else:
        hint = f"Choose from: {listing(choices, most=20)}." if choices else "There are none."
    return InputError(f"Unknown {what} {name!r}. {hint}")


@contextlib.contextmanager
def optional_import(package: str, purpose: str) -> Iterator[None]:
    """Around the import of what an extra installs. Its absence is refused, with the remedy."""
    try:
        yield
    except ImportError as error:
        raise InputError(f"To {purpose}, run: pip install {package}") from error


def listing(items: Iterable[object], most: int = 8) -> str:
    """Items joined by commas, cut short after `most`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def describe(error: BaseException) -> str:
    """An exception on one line. Only unexpected ones need their type."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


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

    limits = [int(psutil.virtual_memory().total), *_cgroup_limits()]
    with contextlib.suppress(ImportError):  # Windows has none.
        import resource

        limits += [resource.getrlimit(k)[0] for k in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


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
