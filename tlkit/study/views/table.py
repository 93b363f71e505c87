"""A table of plain strings, which each format then lays out and escapes."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, Self

import attrs


@attrs.frozen
class Table:
    """The first row is the header, and the first column names the rows.

    `name` tells it from a study's other tables. `bold` holds (row, column) places, and a rule goes
    above the last row if that `is_summed`.
    """

    name: str
    title: str
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    bold: Set[tuple[int, int]] = frozenset()
    is_summed: bool = False

    def transposed(self) -> Self:
        bold = {(column, row) for row, column in self.bold}
        return attrs.evolve(
            self, rows=list(zip(*self.rows, strict=True)), bold=bold, is_summed=False
        )

    @classmethod
    def of_cells(
        cls, name: str, title: str, rows: Sequence[Mapping[str, str]], **more: Any
    ) -> Self:
        """Past the first two, a column that holds only dashes is left out.

        A heading ends at a line break, so that two columns can have the same one.
        """
        keys = [k for n, k in enumerate(rows[0]) if n < 2 or {r.get(k, "-") for r in rows} != {"-"}]
        cells = [[row.get(k, "") if k or row.get(k) != "-" else "" for k in keys] for row in rows]
        return cls(name, title, [[key.partition("\n")[0] for key in keys], *cells], **more)
