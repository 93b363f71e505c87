"""A table of plain strings, which each format then lays out and escapes."""

from collections.abc import Mapping, Sequence, Set
from typing import Self

import attrs


@attrs.frozen
class Table:
    """The first row is the header, and the first column names the rows.

    `name` tells it from a study's other tables. `bold` holds (row, column) places, and a rule goes
    above the last row if the table `has_average`.
    """

    name: str
    title: str
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    bold: Set[tuple[int, int]] = frozenset()
    has_average: bool = False

    def transposed(self) -> Self:
        bold = {(column, row) for row, column in self.bold}
        return attrs.evolve(
            self, rows=list(zip(*self.rows, strict=True)), bold=bold, has_average=False
        )

    @classmethod
    def of_cells(cls, name: str, title: str, rows: Sequence[Mapping[str, str]]) -> Self:
        """From each row's cells by heading. Past the first two, a column of dashes is left out."""
        every = max((list(row) for row in rows), key=len)
        headings = every[:2] + [h for h in every[2:] if any(r.get(h, "-") != "-" for r in rows)]
        return cls(name, title, [headings, *([row.get(h, "") for h in headings] for row in rows)])
