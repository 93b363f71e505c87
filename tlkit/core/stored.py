"""Stable tags for the classes that model files hold."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=type)
FEWEST_ROWS = 5  # A statistic of fewer gives its rows away.


def stored(tag: str, version: int = 1) -> Callable[[T], T]:
    """Save a class under a tag, so that renaming or moving it leaves old files readable.

    Put it above `@attrs.frozen`, and make all that predicting needs a field. Any other class gives
    a dict from `to_stored()`, which the class method `from_stored(state)` takes back. When fields
    change, raise `version` and write the class method `upgraded(version, state)`, which returns
    today's state for an older one.

    A method `check_stored()` is called on loading, and raises `ValueError` at a wrong index or
    shape. A class that holds rows, or statistics of fewer than five, says which in a text
    `reveals`, and `save` warns of it.
    """

    def mark(cls: T) -> T:
        setattr(cls, "__tlkit_tag__", (tag, version))  # noqa: B010
        return cls

    return mark


def name_of(cls: type) -> tuple[str, int | None]:
    """Its tag and version, which a subclass does not inherit; or else its name and None."""
    return vars(cls).get("__tlkit_tag__", (cls.__name__, None))  # type: ignore[no-any-return]


def require_indices(
    indices: Any, count: int = 2**31, shape: tuple[int, ...] | None = None, least: int = 0
) -> None:
    """For `check_stored`: an array of whole numbers below `count`, and of any `shape` given."""
    if indices.dtype.kind not in "iu" or shape not in (None, indices.shape):
        raise ValueError(f"some indices have the shape {indices.shape} and type {indices.dtype}")
    if indices.size and not least <= indices.min() <= indices.max() < count:
        raise ValueError(f"an index points outside its {count} entries")


def require_shapes(pattern: str, *arrays: Any) -> None:
    """For `check_stored`: each array has the axes of its word, as in "nd d"."""
    sizes: dict[str, int] = {}
    for axes, array in zip(pattern.split(), arrays, strict=True):
        pairs = zip(axes, array.shape, strict=False)
        if array.ndim != len(axes) or any(sizes.setdefault(a, size) != size for a, size in pairs):
            raise ValueError(f"arrays of the shapes {[a.shape for a in arrays]} do not match")


def require_vectors(*values: Any) -> None:
    """For `check_stored`: numbers or vectors, which cannot multiply the rows by broadcasting."""
    if any(getattr(value, "ndim", 0) > 1 or isinstance(value, list | tuple) for value in values):
        raise ValueError("a table stands in the place of a vector")
