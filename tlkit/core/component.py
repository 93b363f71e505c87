"""What every kind of plugin shares: a name, a description, parameters."""

import abc
import inspect
import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import attrs

from tlkit.core.errors import InputError, unknown
from tlkit.core.parameters import Parameter, parameters_of

ResponseKind = Literal["classes", "values"]
IMPORTED_AT = time.time()  # No plugin is older, as each imports this module.


def _names(authors: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(authors.split(" and ") if isinstance(authors, str) else authors)


@attrs.frozen
class Paper:
    """A work to credit, from which BibTeX is made.

    `authors` is a list of names, or as in BibTeX: "Ann Lee and Bo Li and {Acme Research}". `url` is
    an address, or starts with `arXiv:`. A `citation` in one sentence may stand for the fields, and
    BibTeX then gets it as a note.
    """

    authors: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True)
    title: str = attrs.field(default="", kw_only=True)
    venue: str = attrs.field(default="", kw_only=True)
    year: int | None = attrs.field(default=None, kw_only=True)
    doi: str = attrs.field(default="", kw_only=True)
    citation: str = attrs.field()
    url: str = ""

    @citation.default
    def _sentence(self) -> str:
        names = [name.strip("{}") for name in self.authors]
        authors = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
        return ", ".join(map(str, filter(None, [authors, self.title, self.venue, self.year]))) + "."

    def __str__(self) -> str:
        return " ".join(filter(None, [self.citation, self.doi and f"doi:{self.doi}", self.url]))


# The interfaces have no slots: a subclass without them would inherit a `__getstate__` that
# leaves its parameters out of copies and pickles.
@attrs.frozen(kw_only=True, slots=False)
class Component(abc.ABC):
    """A named, immutable set of parameters with behaviour. Its docstring is its help."""

    kind: ClassVar[str]
    name: ClassVar[str]
    papers: ClassVar[tuple[Paper, ...]] = ()

    @classmethod
    def description(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "")

    @classmethod
    def summary(cls) -> str:
        """The first line of the description."""
        return cls.description().partition("\n")[0]

    @classmethod
    def parameters(cls) -> tuple[Parameter, ...]:
        return tuple(parameters_of(cls).values())

    def settings(self) -> dict[str, Any]:
        """The value of each parameter."""
        return {name: getattr(self, name) for name in parameters_of(type(self))}

    def configured(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some parameters changed. Values may be text, as the shell gives them."""
        if not changes:
            return self
        known = parameters_of(type(self))
        try:
            if strangers := [name for name in changes if name not in known]:
                raise unknown("parameter", strangers[0], known)
            values = {name: known[name].convert(value) for name, value in changes.items()}
            return attrs.evolve(self, **values)
        except ValueError as error:
            raise InputError(f"{self.name}: {error}") from None

    def among(self, components: Mapping[str, type["Component"]]) -> Self:
        """As it works beside these components. A registry calls this on all that it resolves."""
        return self

    def grid(self, space: Mapping[str, Iterable[Any]]) -> list[Self]:
        """A copy for each combination of the parameters' values."""
        combinations = itertools.product(*space.values())
        return [self.configured(dict(zip(space, values, strict=True))) for values in combinations]


def by_owner(settings: Mapping[str, Any], owners: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Settings such as `rtl.rounds`, grouped by the name before the dot."""
    grouped: dict[str, dict[str, Any]] = {}
    for key, value in settings.items():
        owner, _, parameter = key.rpartition(".")
        if not owner:
            raise InputError(
                f"The setting {key!r} must start with the name of its method or other component, "
                f"as in NAME.{key}."
            )
        if owner not in owners:
            raise unknown("name", owner, owners)
        grouped.setdefault(owner, {})[parameter] = value
    return grouped
