"""What is predicted: classes or values. A response owns its checks, codes and trivial answer."""

from typing import Any, ClassVar, TypeAlias, get_args

import attrs
import numpy as np

from tlkit.core.arrays import Array, Codes
from tlkit.core.component import ResponseKind
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.labels import Labels, classes_of, encode
from tlkit.core.stored import stored

_FEW_CLASSES = 10  # So few distinct whole numbers are classes, however few the rows.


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
        return encode(y, self.labels)

    def decode(self, codes: Codes) -> Labels:
        return self.labels[codes]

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
    classes = classes_of(y, where)
    if kind is None and y.dtype.kind in "iuf" and len(classes) > max(_FEW_CLASSES, len(y) / 2):
        raise InputError(
            f"{where}: the {len(y)} labels are {len(classes)} distinct whole numbers "
            f"({listing(classes, most=3)}). Are they classes or values? {_SAY_WHICH}"
        )
    return Classes(classes)


_SAY_WHICH = 'Say so with response="values" or "classes"; in the shell, with --response.'


def _require_one_label(y: Labels, where: str) -> None:
    if y.ndim != 1:
        raise InputError(
            f"{where}: expected one label for each of {len(y)} rows, but their shape is {y.shape}. "
            f"Only values can be several. {_SAY_WHICH}"
        )
