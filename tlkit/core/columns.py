"""Matching feature columns by name, whatever their order, letter case or stray spaces."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tlkit.core.errors import InputError, listing

Columns = tuple[str, ...] | None

_DECIMAL = re.compile(r"-?\d+[.,]\d*([eE][-+]?\d+)?")
_UNITS = {
    "nm": re.compile(r"(?<![a-z])(nm|nanomet\w+)(?![a-z])"),
    "µm": re.compile(r"(?<![a-z])([uµμ]m|micro\w+)(?![a-z])"),
    "cm⁻¹": re.compile(r"cm\W*1(?!\d)|cm_1(?!\d)|cm⁻¹|1/cm|wavenumbers?"),
}
_POSITION = re.compile(r"(\D*)(\d+(?:[.,_]\d+)?(?:e[-+]?\d+)?)(\D*)")


def column_keys(table: Any) -> list[Any]:
    """The columns of a pandas, Polars or Arrow frame, as it names them. An array has none."""
    is_arrow = hasattr(type(table), "column_names")
    keys: Any = table.column_names if is_arrow else getattr(table, "columns", ())
    return list(keys.tolist() if hasattr(keys, "tolist") else keys)  # pandas iterates slowly.


def column_names(table: Any) -> Columns:
    """The names of a frame's columns. Arrays, and columns numbered 0, 1, 2, …, have none."""
    keys = column_keys(table)
    return None if keys == list(range(len(keys))) else tuple(map(spell_name, keys))


def spell_name(key: Any) -> str:
    """A name of any type as text. That of a header with several levels is a tuple."""
    return " ".join(map(str, key)).strip() if isinstance(key, tuple) else str(key)


def require_distinct(names: Sequence[str], where: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{where}: more than one column is named {repeated[0]!r}. Rename them.")


def locate(wanted: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The position in `names` of each wanted column that is there. An exact name wins."""
    exact = {name: position for position, name in enumerate(names)}
    claimed = dict.fromkeys(wanted)
    unclaimed = {} if claimed.keys() <= exact.keys() else exact
    loose = {_key(name): position for name, position in unclaimed.items() if name not in claimed}
    found = ((n, exact[n] if n in exact else loose.pop(_key(n), None)) for n in claimed)
    return {name: position for name, position in found if position is not None}


def positions(wanted: Sequence[str], names: Sequence[str], where: str) -> list[int]:
    """The position in `names` of every wanted column, or an error that names the missing ones."""
    found = locate(wanted, names)
    if missing := [repr(name) for name in wanted if name not in found]:
        raise InputError(f"{where}: no column {listing(missing)}.")
    return list(found.values())


def spectral_axis(names: Columns) -> tuple[list[float], str | None] | None:
    """The positions and any unit in names like `1100`, `X1100`, `1100 nm` or `4000 cm-1`.

    All names must be written alike. Mere counters, as in V1, V2 and so on, are no axis.
    """
    read = [_position(name) for name in names or ()]
    if len(forms := {form for _, form in read}) != 1 or (form := forms.pop()) is None:
        return None
    values = [value for value, _ in read]
    counts = min(values) <= 1 and sorted(values) == [min(values) + n for n in range(len(values))]
    return None if counts or len(set(values)) < len(values) else (values, form[0])


def is_channel(name: str) -> bool:
    """Whether a name can only be a position in a spectrum, unlike `age`, `x1` or `gene100`."""
    value, form = _position(name)
    return name[:1].isdecimal() or bool(form and (form[0] or (form[1] == "x" and value >= 100)))


def _position(name: str) -> tuple[float, tuple[str | None, str] | None]:
    """The number in a name, with its unit and the other text."""
    name = name.casefold()
    unit = next((unit for unit, pattern in _UNITS.items() if pattern.search(name)), None)
    if not (found := _POSITION.fullmatch(_UNITS[unit].sub("", name) if unit else name)):
        return 0, None
    return float(re.sub("[,_]", ".", found[2])), (unit, (found[1] + found[3]).strip())


@functools.lru_cache(maxsize=2**15)  # A wide table's names are searched several times.
def _key(name: str) -> str:
    """A wavelength is the same as 400, 400.0, 400,00 and 4.000000e+02."""
    if _DECIMAL.fullmatch(name := name.strip()):
        return repr(float(name.replace(",", "."))).removesuffix(".0")
    return " ".join(name.split()).casefold()
