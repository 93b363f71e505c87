"""Parameters are declared once, as attrs fields. Parsing, checking and help derive from them."""

import contextlib
import functools
import inspect
import math
import numbers
import sys
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any, Literal

import attrs

from tlkit.core.errors import InputError, unknown

Validator = Callable[[Any, Any, Any], object]

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_UNIONS = (typing.Union, types.UnionType)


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
