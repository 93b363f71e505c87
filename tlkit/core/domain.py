"""A user's rows with their own labels, validated once on the way in."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, as_matrix, sealed, stacked
from tlkit.core.columns import Columns, column_names, locate, require_distinct
from tlkit.core.errors import InputError
from tlkit.core.response import Labels, Response, as_labels, as_outputs, response_of
from tlkit.core.task import Labelled


@attrs.frozen(eq=False)
class SpareRows:
    """A domain's rows that have no label, and the mask over all its rows that they fail."""

    X: Array
    groups: Labels | None
    labelled: NDArray[np.bool_]
    samples: Labels | None = None


@attrs.frozen(eq=False, init=False)
class Domain:
    """Labelled rows from one distribution, checked and copied.

    `X` is an array, sparse matrix or DataFrame. `y` has a label for each row, or a column for each
    of the `outputs`. Rows that share a value in `groups`, such as one recording or one patient,
    stay on one side of every split. Rows of two domains that share a value in `samples` are one
    thing measured twice. `weights` say how much each row counts.

    If only the rows in the mask `labelled` have labels, `y` is for those, and the others become
    `spare` rows that a target can be adapted to. `gaps` allows NaN, for a suite whose preprocessing
    fills it. `name` appears in messages.
    """

    X: Array
    y: Labels
    groups: Labels | None
    columns: Columns
    name: str
    spare: SpareRows | None
    outputs: Columns
    samples: Labels | None
    weights: Array | None
    origins: Labels | None

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        labelled: Any = None,
        columns: Sequence[str] | None = None,
        gaps: bool = False,
        name: str = "domain",
        outputs: Sequence[str] | None = None,
        samples: Any = None,
        weights: Any = None,
    ) -> None:
        names = column_names(X) if columns is None else tuple(columns)
        matrix, spare = as_matrix(X, name, names, gaps), None
        count = matrix.shape[0]
        if names is not None:
            require_distinct(names, name)
            if len(names) != matrix.shape[1]:
                raise InputError(f"{name}: {len(names)} names for {matrix.shape[1]} columns.")
        if groups is not None:
            groups = as_labels(groups, count, name, "group")
        if samples is not None:
            samples = as_labels(samples, count, name, "sample").astype(str)
        if weights is not None:
            weights = _checked_weights(weights, count, name)
        if labelled is not None:
            mask = as_labels(labelled, count, name, "`labelled` flag").astype(bool)
            if not mask.all():
                spare = SpareRows(matrix[~mask], _at(groups, ~mask), mask, _at(samples, ~mask))
                matrix, groups, samples, weights = (
                    _at(part, mask) for part in (matrix, groups, samples, weights)
                )
        if not matrix.shape[0] and spare is None:
            raise InputError(f"{name}: there are no rows.")
        outputs = _output_names(y) if outputs is None else tuple(outputs)
        labels = as_outputs(y, matrix.shape[0], name)
        self.__attrs_init__(
            matrix, labels, groups, names, name, spare, outputs, samples, weights, origins=None
        )

    @classmethod
    def of(cls, data: Any, name: str) -> "Domain":
        """Accept a `Domain`, a pair `(X, y)`, or several of those by name."""
        if isinstance(data, Domain):
            return data
        if isinstance(data, Mapping) and data:
            return cls.pooled({str(key): cls.of(part, str(key)) for key, part in data.items()})
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise InputError(f"{name}: expected a pair (X, y), not {type(data).__name__}.")
        return cls(*data, name=name)

    @classmethod
    def pooled(cls, domains: Mapping[str, "Domain"]) -> "Domain":
        """Several sources as one. Each row keeps its origin, and each source its own groups."""
        first, name = next(iter(domains.values())), "+".join(domains)
        if unlabelled := [domain.name for domain in domains.values() if not len(domain.y)]:
            raise InputError(f"{unlabelled[0]} has no labels, so it cannot be a source.")
        if len(domains) == 1:
            return first
        columns = next((domain.columns for domain in domains.values() if domain.columns), None)
        parts = [domain.ordered_like(columns).outputs_like(first) for domain in domains.values()]
        for other, part in zip(domains, parts, strict=True):
            if part.X.shape[1] != first.X.shape[1] or part.columns not in (None, columns):
                raise InputError(f"{name} cannot be pooled: {other} has other features.")
            if len({(d.y.shape[1:], d.y.dtype.kind in "US") for d in (first, part)}) > 1:
                raise InputError(f"{name} cannot be pooled: {other} has another kind of label.")

        def joined(field: str, otherwise: Callable[[int], Any], apart: bool = False) -> Any:
            found = [(getattr(part, field), len(part.y)) for part in parts]
            if all(values is None for values, _ in found):
                return None
            filled = [otherwise(count) if values is None else values for values, count in found]
            if apart:
                filled = [np.char.add(f"{n} ", v.astype(str)) for n, v in enumerate(filled)]
            return np.concatenate(filled)

        return first._with(
            X=sealed(stacked([part.X for part in parts])),
            y=sealed(np.concatenate([part.y for part in parts])),
            groups=joined("groups", np.arange, apart=True),
            samples=joined("samples", lambda count: np.full(count, "")),
            weights=joined("weights", np.ones),
            origins=np.repeat(list(domains), [len(part.y) for part in parts]),
            columns=columns,
            name=name,
            spare=None,
        )

    def marked(self, weights: Any = None, origins: Any = None) -> Self:
        """With a weight or an origin for each row, and without the rows of weight 0."""
        count, changes = len(self.y), {}
        if weights is not None:
            changes["weights"] = _checked_weights(weights, count, self.name)
        if origins is not None:
            changes["origins"] = as_labels(origins, count, self.name, "domain").astype(str)
        marked = self._with(**changes)
        if marked.weights is None or (kept := marked.weights > 0).all():
            return marked
        per_row = "X", "y", "groups", "samples", "weights", "origins"
        return marked._with(**{name: _at(getattr(marked, name), kept) for name in per_row})

    def ordered_like(self, columns: Columns) -> Self:
        """With its columns in the given order, if they are the same columns."""
        order = same_columns(columns, self.columns)
        if order is None:
            return self
        if order == sorted(order):
            return self._with(columns=columns)
        spare = self.spare and attrs.evolve(self.spare, X=self.spare.X[:, order])
        return self._with(X=self.X[:, order], columns=columns, spare=spare)

    def outputs_like(self, other: "Domain | Response") -> Self:
        """With its outputs in the order of another's, if they have the same names."""
        names = other.outputs if isinstance(other, Domain) else getattr(other, "names", None)
        order = same_columns(names, self.outputs) if self.y.ndim == 2 else None
        return self if order is None else self._with(y=self.y[:, order], outputs=names)

    def response(self, kind: str | None = None) -> Response:
        """What its labels are, as a source: `"classes"`, `"values"`, or what they look like."""
        return response_of(self.y, self.name, kind, self.outputs)

    def encoded(self, response: Response, anonymous: bool = False) -> tuple[Labelled, list[Any]]:
        """The rows as protocols take them, or solvers if `anonymous`, and any unknown labels."""
        y, unseen = response.encode(self.outputs_like(response).y, self.name)
        groups = None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        carried: dict[str, Any] = {"origins": self.origins, "weights": self.weights}
        if not anonymous:
            carried |= {"samples": self.samples, "positions": np.arange(len(y))}
        return Labelled(self.X, y, groups, self.columns, **carried), unseen

    def _with(self, **changes: Any) -> Self:
        """As `attrs.evolve`, without checking and copying again."""
        other = object.__new__(type(self))
        other.__attrs_init__(**attrs.asdict(self, recurse=False) | changes)
        return other


def same_columns(wanted: Columns, names: Columns) -> list[int] | None:
    """The order that turns `names` into `wanted`, if both name the same columns."""
    if wanted is None or names is None:
        return None
    found = locate(wanted, names)
    return list(found.values()) if len(found) == len(wanted) == len(names) else None


def _at(values: Any, rows: NDArray[np.bool_]) -> Any:
    return None if values is None else values[rows]


def _output_names(y: Any) -> Columns:
    """A frame's columns, or the name of a series."""
    name = getattr(y, "name", None)
    return column_names(y) or ((name,) if name and isinstance(name, str) else None)


def _checked_weights(values: Any, count: int, where: str) -> Array:
    weights = as_labels(values, count, where, "weight")
    if weights.dtype.kind not in "biuf" or (weights < 0).any() or not weights.any():
        raise InputError(f"{where}: weights must be numbers from 0 up, and not all zero.")
    return weights.astype(np.float64)
