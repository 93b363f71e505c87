"""Stable tags for the classes that model files hold."""

from collections.abc import Callable
from typing import TypeVar

import attrs

T = TypeVar("T", bound=type)


@attrs.frozen
class Tag:
    name: str
    version: int


def stored(tag: str, version: int = 1) -> Callable[[T], T]:
    """Save a class under a tag, so that renaming or moving it leaves old files readable.

    Put it above `@attrs.frozen`, and make all that predicting needs a field. Any other class gives
    a dict from `to_stored()`, which the class method `from_stored(state)` takes back. When fields
    change, raise `version` and write the class method `upgraded(version, state)`, which returns
    today's state for an older one.
    """

    def mark(cls: T) -> T:
        setattr(cls, "__tlkit_tag__", Tag(tag, version))  # noqa: B010
        return cls

    return mark


def tag_of(cls: type) -> Tag | None:
    """A subclass does not inherit a tag."""
    tag: Tag | None = vars(cls).get("__tlkit_tag__")
    return tag
