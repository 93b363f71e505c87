"""One file's columns, by which later files are understood."""

from collections.abc import Sequence
from typing import Self

import attrs

from tlkit.core.columns import locate
from tlkit.core.stored import stored
from tlkit.tables.bookkeeping import counts_up
from tlkit.tables.options import FileOptions
from tlkit.tables.table import Table


@stored("layout")
@attrs.frozen
class Layout:
    """All the `names`, of which only `features` reach a model."""

    names: tuple[str, ...]
    features: tuple[str, ...]
    labels: tuple[str, ...]
    named: bool

    @classmethod
    def of_features(cls, names: Sequence[str] | None, width: int) -> Self:
        features = tuple(names or map(str, range(1, width + 1)))
        return cls(features, features, (), named=names is not None)

    def after(self, earlier: "Layout | None") -> Self:
        """With an earlier file's order of features, and its other columns even if absent."""
        if earlier is None or not (self.named and earlier.named):
            return self
        present = {*earlier.features, *self.names}
        names = (*self.names, *(name for name in earlier.names if name not in present))
        own = dict.fromkeys(self.features)
        features = tuple(name for name in dict.fromkeys(earlier.features) | own if name in own)
        return type(self)(names, features, self.labels or earlier.labels, named=True)

    def matched(self, table: Table, options: FileOptions, labelled: bool) -> Table | None:
        """The table under these names, if its own names or its width tell how."""
        if table.sparse is not None:
            return None
        has_ours = table.named and "0" not in table.names and set(self.features) <= set(table.names)
        if table.named and (self.named or has_ours):
            found = locate([name for name in self.names if name], table.names)
            ours = {position: name for name, position in found.items()}
            renamed = table.renamed([ours.get(n, name) for n, name in enumerate(table.names)])
            return attrs.evolve(renamed, named=self.named)
        has_labels = table.y is None and (labelled or (options.labels and not self.labels))
        if table.aside or (table.named and (has_labels or not table.in_memory)):
            return None  # Its own names tell its features from the rest.
        choices = [self.names] if self.labels or not has_labels else []
        if not has_labels:
            choices += [tuple(n for n in self.names if n not in self.labels), self.features]
        # Row numbers in front could make up for a column that is not there.
        numbered = (
            not table.in_memory and len(table.rows) > 2 and table.columns[0].numbers[0] in (0, 1)
        )
        if (
            numbered
            and self.names[0] in (*self.features, *self.labels)
            and counts_up(table.columns[0])
        ):
            choices = [*(("", *names) for names in choices), *choices]
        for names in choices:
            if len(names) == len(table.columns):
                return attrs.evolve(table.renamed(names), named=self.named)
        return None
