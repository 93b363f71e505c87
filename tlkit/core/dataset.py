"""The dataset interface."""

from __future__ import annotations

import abc
import itertools
import typing
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

from tlkit.core.component import Component, ResponseKind

if TYPE_CHECKING:
    from tlkit.core.arrays import Array
    from tlkit.core.domain import Domain


class Preprocessing(typing.Protocol):
    """A step that is fitted after splitting, on rows that the solver may see.

    It is fitted to each domain apart, unless it has a true attribute `joint`.
    """

    @property
    def description(self) -> str: ...

    def fit(self, X: Array) -> Callable[[Array], Array]: ...


@attrs.frozen(eq=False)
class Suite:
    """Raw domains by name, with their (source, target) tasks: by default all ordered pairs.

    `response` says whether the labels are classes or values, where they do not show it.
    """

    domains: Mapping[str, Domain]
    tasks: Sequence[tuple[str, str]] = attrs.field()
    preprocessing: Sequence[Preprocessing] = ()
    response: ResponseKind | None = attrs.field(default=None, kw_only=True)

    @tasks.default
    def _all_pairs(self) -> Sequence[tuple[str, str]]:
        return tuple(itertools.permutations(self.domains, 2))


@attrs.frozen(kw_only=True, slots=False)
class Dataset(Component):
    """A source of domains. It is never handed to a solver."""

    kind = "dataset"
    baseline: ClassVar[str | None] = None  # The solver that gains are measured from.
    protocols: ClassVar[Mapping[str, str]] = {}  # Its own, for each one that would be the default.
    part_of: ClassVar[str | None] = None  # The benchmark that it is a collection of.

    @abc.abstractmethod
    def load(self) -> Suite:
        """Read the domains. Raise `Unavailable`, with the remedy, if their files are missing."""

    def collections(self) -> Sequence[Dataset]:
        """The datasets that a benchmark consists of. A comparison loads them in its place."""
        return ()

    def published(self) -> Sequence[Path]:
        """Files from `Results.publish`. Their methods join a comparison on the same splits."""
        return ()
