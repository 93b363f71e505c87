"""What tlkit raises, and the wording that its messages share."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class InputError(ValueError):
    """Input was refused. The message names the cause and, where there is one, the remedy."""


class UnsuitableTask(InputError):
    """A solver cannot take this task. A comparison records the trial as `skipped`."""


class Unavailable(InputError):
    """A dataset cannot be had. A benchmark of several collections goes on without it."""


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
