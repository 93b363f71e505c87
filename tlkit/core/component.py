"""What every kind of plugin shares: a name, a description, parameters.

Parameters are declared once, as attrs fields. Parsing, checking and help derive from them.
"""

import abc
import contextlib
import functools
import inspect
import itertools
import math
import numbers
import sys
import time
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import attrs

from tlkit.core.errors import InputError, unknown

Validator = Callable[[Any, Any, Any], object]

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_UNIONS = (typing.Union, types.UnionType)
ResponseKind = Literal["classes", "values"]
IMPORTED_AT = time.time()  # No plugin is older, as each imports this module.


def param(default: Any, help: str, *validators: Validator, search: Iterable[Any] = ()) -> Any:
    """Declare a parameter. Values, text included, are converted to the annotated type.

    `None`, written `auto` in the shell, leaves the choice to the plugin and skips the validators.
    `search` holds the values that tuning tries.
    """

    def convert(value: Any, owner: Any, field: "attrs.Attribute[Any]") -> Any:
        if value is default:
            return value
        return parameters_of(owner.__class__)[field.name].convert(value)

    def validate(owner: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        try:
            for validator in validators if value is not None else ():
                validator(owner, field, value)
        except (ValueError, TypeError) as error:
            raise InputError(f"Parameter {error.args[0]}") from None

    converter = attrs.Converter(convert, takes_self=True, takes_field=True)
    metadata = {"help": help, "search": tuple(search)}
    return attrs.field(default=default, converter=converter, validator=validate, metadata=metadata)


@attrs.frozen
class Parameter:
    """One parameter of a solver, dataset, protocol or evaluator, as data."""

    name: str
    annotation: Any
    default: Any
    help: str
    search: tuple[Any, ...]

    @property
    def type(self) -> str:
        """The type as a user would write it, such as `float | auto`."""
        return _type_name(self.annotation)

    def convert(self, value: Any) -> Any:
        """`value` as the annotated type, or an `InputError`."""
        try:
            return _convert(value, self.annotation)
        except (ValueError, TypeError, KeyError, OverflowError):
            if typing.get_origin(self.annotation) is Literal:
                choices = map(str, typing.get_args(self.annotation))
                raise unknown(self.name, str(value), choices) from None
            raise InputError(f"Parameter {self.name!r} takes {self.type}, not {value!r}.") from None


@functools.cache
def parameters_of(owner: type[Any]) -> dict[str, Parameter]:
    """The parameters of an attrs class, by name."""
    annotations = {k: v for cls in reversed(owner.__mro__) for k, v in _annotations(cls).items()}
    return {
        field.name: Parameter(
            field.name,
            annotations.get(field.name, Any),
            field.default,
            field.metadata.get("help", ""),
            field.metadata.get("search", ()),
        )
        for field in attrs.fields(owner)
        if field.init and field.metadata.get("parameter", True)
    }


@functools.cache
def _annotations(cls: type) -> dict[str, Any]:
    """A class's own. `get_type_hints` would evaluate every base's again, a quarter of start-up."""
    own = type(cls.__name__, (), {"__annotations__": inspect.get_annotations(cls)})
    module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    return typing.get_type_hints(own, dict(vars(cls)), module)


def spell(value: object) -> str:
    """A value as `--set` takes it."""
    if value is None:
        return "auto"
    if isinstance(value, tuple | list):
        return ",".join(map(spell, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def plain(value: object) -> Any:
    """A value as JSON gives it back."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def _convert(value: Any, annotation: Any) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in _UNIONS:
        for option in sorted(arguments, key=lambda option: option is not types.NoneType):
            with contextlib.suppress(ValueError, TypeError, KeyError):
                return _convert(value, option)
        raise ValueError(value)
    if origin is Literal:
        if hasattr(value, "get_params"):  # Spelling an estimator takes a millisecond.
            raise TypeError(value)
        return {spell(choice): choice for choice in arguments}[spell(value)]
    if origin is tuple:
        if isinstance(value, str):
            value = [item.strip() for item in value.split(",") if item.strip()]
        items = value if isinstance(value, Iterable) else [value]
        return tuple(_convert(item, arguments[0]) for item in items)
    if annotation is types.NoneType:
        return {"auto": None, "none": None}[str(value).lower()]
    if annotation is bool:
        return _TRUTH[str(value).lower()]
    if annotation in (int, float):
        if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
            raise TypeError(value)
        number = float(value)
        if not math.isfinite(number) or annotation(number) != number:
            raise ValueError(value)
        return annotation(number)
    if annotation is str and not isinstance(value, str):
        raise TypeError(value)
    return value


def _type_name(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in _UNIONS:
        return " | ".join(map(_type_name, arguments))
    if origin is Literal:
        return " | ".join(map(spell, arguments))
    if origin is tuple:
        return f"{_type_name(arguments[0])},..."
    if annotation is types.NoneType:
        return "auto"
    return getattr(annotation, "__name__", str(annotation))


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
