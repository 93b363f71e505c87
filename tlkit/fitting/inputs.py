"""From whatever a user gives, such as paths, frames and arrays, to a task."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import attrs
import numpy as np

from tlkit.core.domain import Domain
from tlkit.core.errors import InputError
from tlkit.core.labels import Labels
from tlkit.core.response import Response
from tlkit.core.rows import Pairs
from tlkit.core.task import Pretrained, Task
from tlkit.fitting.reading import ROLES, Reading
from tlkit.fitting.task import task_of
from tlkit.tables.domains import groups_of
from tlkit.tables.options import FileOptions, file_options
from tlkit.tables.reading import is_pair, needs_reading
from tlkit.tables.schema import Schema
from tlkit.tables.sheet import Sheet


class Fitted(Protocol):
    """What reading needs of a model."""

    @property
    def response(self) -> Response: ...

    @property
    def source_schema(self) -> Schema: ...

    @property
    def input_schema(self) -> Schema: ...


@attrs.frozen(eq=False)
class Inputs:
    """A task, and how its matrices were made: by `schema` for the target's rows.

    `sheets` holds the columns as they were read, for the `source`, the `shots`, the `target` and
    the target's side of the `pairs`. Arrays need no reading, and have none.
    """

    task: Task
    source_schema: Schema
    schema: Schema
    sheets: Mapping[str, Sequence[Sheet]]

    @property
    def was_read(self) -> bool:
        return any(self.sheets.values())

    @property
    def target_groups(self) -> Labels | None:
        return next(map(groups_of, self.sheets["target"]), None)


def make_task(source: Any, target: Any = None, shots: Any = None, **keywords: Any) -> Task:
    """The validated task that `fit` would give a solver for the same data and keywords."""
    return inputs_from_keywords(source, target, shots, **keywords).task


def inputs_from_keywords(
    source: Any,
    target: Any = None,
    shots: Any = None,
    *,
    files: FileOptions | Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Inputs:
    """As `read_inputs`, with the options as `fit` takes them."""
    names = {key: keywords.pop(key, None) for key in ("label", "group", "ignore", "pair_by")}
    for key, array in ("weights", "weights"), ("domain", "origins"):
        value = keywords.pop(key, None)
        if isinstance(value, str) or (key == "domain" and isinstance(value, int)):
            names[key] = value
        else:
            keywords[array] = value
    return read_inputs(source, target, shots, options=file_options(files, **names), **keywords)


def read_inputs(
    source: Any,
    target: Any = None,
    shots: Any = None,
    *,
    pairs: Any = None,
    response: str | None = None,
    options: FileOptions | None = None,
    task: str | None = None,
    weights: Any = None,
    origins: Any = None,
    earlier: Fitted | None = None,
    like: Fitted | None = None,
    lenient: bool = False,
) -> Inputs:
    """Target labels come from `shots` only.

    `weights` and `origins` have an entry for each source row. A `Pretrained` source may come from
    an `earlier` model. Rows are encoded as the model `like` does it, if one is given. `lenient`
    lets files disagree about a column.
    """
    if isinstance(target, Domain) or (isinstance(target, tuple) and is_pair(target)):
        raise InputError("target takes rows without labels. Pass labelled rows as shots=(X, y).")
    pairs = (pairs.source, pairs.target) if isinstance(pairs, Pairs) else pairs
    if pairs is not None and (not isinstance(pairs, tuple | list) or len(pairs) != 2):
        raise InputError("pairs: expected (on_source, on_target), with a row for each sample.")
    options, model = options or FileOptions(), like or earlier
    old = model.source_schema if model else None
    if isinstance(source, Pretrained) and (old is None or old.width != source.n_features):
        own = earlier.input_schema if earlier else None
        old = own or Schema.of_numbers(source.columns, source.n_features)
    is_encoded = old is not None and old.fills is not None
    given = source, target, shots, *(pairs or ())
    sheets: Mapping[str, Sequence[Sheet]] = dict.fromkeys(ROLES, ())
    schemas = None
    if task or is_encoded or options != FileOptions() or any(map(needs_reading, given)):
        reading = Reading(old.completed(options) if old else options, old)
        reading.read(source, target, shots, pairs, task)
        sheets, schemas = (
            reading.sheets,
            reading.encode(like.input_schema if like else None, lenient),
        )
        known = source.response if isinstance(source, Pretrained) else None
        known = known or (like.response if like else None)
        rows, shots = reading.labelled(known, response)
        source, target, pairs = rows or source, reading.target(), reading.pairs()
    if weights is not None or origins is not None:
        used = np.concatenate([sheet.labelled for sheet in sheets["source"]]) if schemas else None
        source = Domain.of(source, "source").marked(_at(weights, used), _at(origins, used))
    elif isinstance(source, Domain) and source.weights is not None:
        source = source.marked(source.weights)
    found = task_of(source, target, shots, pairs=pairs, response=response)
    ours, theirs = (
        Schema.of_numbers(r.columns, r.X.shape[1]) for r in (found.source, found.target)
    )
    return Inputs(found, *(schemas or (old or ours, theirs)), sheets)


def _at(values: Any, used: Any) -> Any:
    """The entries of the rows that have labels. A wrong length is left for `Domain` to refuse."""
    if values is None or used is None or len(values) != len(used):
        return values
    return np.asarray(values)[used]
