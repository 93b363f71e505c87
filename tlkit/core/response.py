"""What is predicted, classes or values: where labels are checked and turned into codes."""

import contextlib
import difflib
import numbers
import re
from typing import Any, ClassVar, TypeAlias, get_args

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, sealed
from tlkit.core.component import ResponseKind
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.stored import stored

Labels: TypeAlias = NDArray[Any]

_ROUNDING = 0.03  # How far from 1 the shares that a user has rounded may sum.
_FEW_CLASSES = 10  # So few distinct whole numbers are classes, however few the rows.
_SAY_WHICH = 'Say so with response="values" or "classes"; in the shell, with --response.'


def as_labels(values: Any, n_rows: int, where: str, what: str = "label") -> Labels:
    """A sealed vector with one string, number or boolean for each row."""
    # NumPy would turn a list that mixes text and numbers, or text and NaN, into text.
    labels = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.shape != (n_rows,):
        wanted = f"one {what} for each of {n_rows} rows"
        raise InputError(f"{where}: expected {wanted}, but their shape is {labels.shape}.")
    if labels.dtype == object:
        labels = _typed(labels.tolist(), where, what)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise InputError(f"{where}: row {np.argmin(np.isfinite(labels))} has no {what}.")
    return sealed(labels)


def as_outputs(values: Any, n_rows: int, where: str) -> Labels:
    """As `as_labels`, or sealed rows × outputs where each row has several numbers."""
    table = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if table.ndim != 2 or table.shape[1] < 2 or len(table) != n_rows:
        return as_labels(values, n_rows, where)
    columns = [as_labels(column, n_rows, where) for column in table.T]
    if any(column.dtype.kind not in "biuf" for column in columns):
        raise InputError(f"{where}: several labels for each row must all be numbers.")
    return sealed(np.column_stack(columns))


def _typed(items: list[Any], where: str, what: str) -> Labels:
    for row, item in enumerate(items):
        if not isinstance(item, str | numbers.Real | np.bool_) or item != item:
            raise InputError(f"{where}: row {row} has no usable {what}: {item!r}.")
        if isinstance(item, str) != isinstance(items[0], str):
            raise InputError(
                f"{where}: the {what}s mix text and numbers, such as {items[0]!r} and {item!r}."
            )
    return np.array(items)


@stored("classes")
@attrs.frozen(eq=False)
class Classes:
    """One of the sorted `labels` for each row. Solvers see its code: its position there."""

    kind: ClassVar[ResponseKind] = "classes"

    labels: Labels

    @property
    def size(self) -> int:
        return len(self.labels)

    def encode(self, y: Labels, where: str) -> tuple[Codes, list[Any]]:
        """Each label's code, and the unknown labels, which take the codes from `size` up."""
        _require_one_label(y, where)
        if y.dtype.kind == self.labels.dtype.kind:  # The usual case, which needs no sorting.
            positions = np.searchsorted(self.labels, y)
            if (self.labels.take(positions, mode="clip") == y).all():
                return positions, []
        distinct, inverse = np.unique(y, return_inverse=True)
        code_of = {label: code for code, label in enumerate(self.labels.tolist())}
        codes = [code_of.setdefault(label, len(code_of)) for label in distinct.tolist()]
        return np.array(codes, dtype=np.intp)[inverse], list(code_of)[self.size :]

    def decode(self, codes: Codes) -> Labels:
        return self.labels[codes]

    def including(self, labels: Labels) -> "Classes":
        """With the classes that only the shots' labels have, unless those look like mistakes."""
        if not (new := self.encode(labels, "shots")[1]):
            return self
        known = [str(label).casefold().strip() for label in self.labels.tolist()]

        def is_slip(label: Any) -> bool:
            text, is_alone = str(label).casefold().strip(), (labels == label).sum() == 1
            is_near = text.isalpha() and difflib.get_close_matches(text, known, cutoff=0.75)
            is_fraction = isinstance(label, float) and label % 1
            return bool(text in known or (is_alone and is_near) or is_fraction)

        is_other_kind = (labels.dtype.kind in "US") != (self.labels.dtype.kind in "US")
        is_other_set = len(new) > 1 and np.isin(labels, new).all()
        if is_other_kind or is_other_set or any(map(is_slip, new)):
            raise InputError(
                f"shots: the source has no label {listing(map(repr, new))}. "
                f"Its labels are {listing(map(repr, self.labels.tolist()))}."
            )
        return Classes(sealed(np.union1d(self.labels, new)))

    def shares(self, given: Any, in_source: NDArray[Any]) -> Array:
        """By code, from `"source"`, `"equal"`, a mapping by label, or text such as `a=0.1,b=90%`.

        Classes that are not named divide the rest as they do `in_source`, which counts their rows.
        """
        if isinstance(given, str) and given in ("source", "equal"):
            if given == "source" and not in_source.all():
                raise InputError("shares: the source does not tell every class's. Give figures.")
            return in_source if given == "source" else np.ones(self.size)
        shares = np.full(self.size, np.nan)
        for label, share in _shares_by_label(given):
            if not np.isnan(shares[code := self.code_of(label, "shares")]):
                raise InputError(f"shares: {label!r} is given twice.")
            shares[code] = _share(label, share)
        rest, total = np.isnan(shares), np.nansum(shares)
        if total > 1 + _ROUNDING or (total < 1 - _ROUNDING and not rest.any()):
            raise InputError(f"shares: they must sum to 1, not to {total:g}.")
        others = in_source[rest] if in_source[rest].all() else np.ones(rest.sum())
        shares[rest] = max(1 - total, 0) * others / others.sum()
        return shares

    def code_of(self, label: Any, where: str) -> int:
        """A label may be spelled, as in the shell."""
        labels: list[Any] = self.labels.tolist()
        text, *spelled = (str(each).casefold().removesuffix(".0") for each in [label, *labels])
        if label not in labels and text not in spelled:
            raise InputError(f"{where}: {unknown('class', str(label), map(str, labels))}")
        return labels.index(label) if label in labels else spelled.index(text)

    def trivial(self, codes: Codes) -> Codes:
        """The best answer that ignores the rows: the commonest class for each."""
        return np.full(len(codes), np.bincount(codes).argmax())


@stored("values")
@attrs.frozen
class Values:
    """A number for each of the outputs in `names`. Solvers always see rows × outputs."""

    kind: ClassVar[ResponseKind] = "values"

    names: tuple[str, ...] = attrs.field(default=("value",), converter=tuple[str, ...])

    @classmethod
    def numbered(cls, count: int) -> "Values":
        return cls() if count == 1 else cls(tuple(f"value{n + 1}" for n in range(count)))

    @property
    def size(self) -> int:
        return len(self.names)

    def encode(self, y: Labels, where: str) -> tuple[Array, list[Any]]:
        """Rows × outputs. No value is unknown, so the list is empty."""
        if not len(y):
            return np.empty((0, self.size)), []
        if y.dtype.kind not in "biuf":
            raise InputError(f"{where}: values must be numbers, not {y.item(0)!r}.")
        values = y.astype(np.float64).reshape(len(y), -1)
        if values.shape[1] != self.size:
            raise InputError(
                f"{where}: each row has {values.shape[1]} values, but the source has {self.size}."
            )
        return values, []

    def decode(self, values: Array) -> Array:
        """A vector if there is one output."""
        return values[:, 0] if self.size == 1 else values

    def trivial(self, values: Array) -> Array:
        """The best answer that ignores the rows: the mean for each."""
        return np.tile(values.mean(axis=0), (len(values), 1))


Response: TypeAlias = Classes | Values


def response_of(
    y: Labels, where: str, kind: str | None = None, names: tuple[str, ...] | None = None
) -> Response:
    """The response of the source's labels. Without a `kind`, labels with fractions are values."""
    if kind not in (None, *get_args(ResponseKind)):
        raise unknown("response", str(kind), get_args(ResponseKind))
    if not len(y):
        raise InputError(f"{where}: no row has a label.")
    if kind == "values" or (kind is None and y.dtype.kind == "f" and (y % 1).any()):
        if len(y) < 2:
            raise InputError(f"{where}: one labelled row is too few to learn from.")
        return Values(names) if names else Values.numbered(y.size // len(y))
    _require_one_label(y, where)
    if len(classes := np.unique(y)) < 2:
        cause = "That is one class, and two are needed"
        raise InputError(f"{where}: every label is {listing(classes)}. {cause}.")
    if kind is None and y.dtype.kind in "iuf" and len(classes) > max(_FEW_CLASSES, len(y) / 2):
        raise InputError(
            f"{where}: the {len(y)} labels are {len(classes)} distinct whole numbers "
            f"({listing(classes, most=3)}). Are they classes or values? {_SAY_WHICH}"
        )
    return Classes(sealed(classes))


def _shares_by_label(given: Any) -> list[tuple[Any, Any]]:
    entry = r"\s*(.+?)\s*=([^=,]*)(?:,|$)"  # A label may hold a comma or an equals sign.
    if isinstance(given, str) and given and not re.sub(entry, "", given):
        return re.findall(entry, given)
    if hasattr(given, "items") and len(given):
        return list(given.items())
    raise InputError(
        f'shares: expected "source", "equal" or a share by label, as in ill=0.1, not {given!r}.'
    )


def _share(label: Any, given: Any) -> float:
    text = str(given).strip()
    with contextlib.suppress(ValueError):
        if 0 <= (share := float(text.removesuffix("%")) / (100 if "%" in text else 1)) <= 1:
            return share
    raise InputError(f"shares: that of {label!r} must lie from 0 to 1, not be {text!r}.")


def _require_one_label(y: Labels, where: str) -> None:
    if y.ndim != 1:
        raise InputError(
            f"{where}: expected one label for each of {len(y)} rows, but their shape is {y.shape}. "
            f"Only values can be several. {_SAY_WHICH}"
        )
