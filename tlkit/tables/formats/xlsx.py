"""Excel workbooks, through openpyxl, which streams them."""

import contextlib
import itertools
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openpyxl

from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.limits import require_table_size
from tlkit.tables.formats.decimals import decimal_mark, with_mark
from tlkit.tables.formats.grid import assemble, find_start, head_rows
from tlkit.tables.options import FileOptions
from tlkit.tables.table import Column, Table

_COST_OF_A_CELL = 8  # As Python text, beside a float64.


def read_xlsx(path: Path, options: FileOptions) -> Table:
    try:
        rows = _read_rows(path, options.sheet)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its XML and zip readers raise.
        raise InputError(f"Cannot read {path} as an xlsx workbook: {error}") from None
    grid = list(itertools.zip_longest(*rows, fillvalue=""))
    head = list(zip(*(map(str, cells[: head_rows(len(grid))]) for cells in grid), strict=True))
    start, header = find_start(str(path), head, options)

    def table_with(spell: Callable[[float], str]) -> Table:
        texts = ((spell(c) if isinstance(c, float) else c for c in cells[start:]) for cells in grid)
        return assemble(str(path), [Column.of_texts("", cells) for cells in texts], header)

    # Only numbers that are stored as text have a decimal mark. The others are spelled to suit it.
    mark = options.decimal or decimal_mark(table_with(lambda _: "0"))
    table = table_with(lambda number: str(number).replace(".", "," if mark == "comma" else "."))
    if not len(table.rows):
        raise InputError(f"{path}: there are no data rows.")
    return with_mark(table, mark) if mark else table


def _read_rows(path: Path, wanted: str | None) -> list[list[str | float]]:
    with zipfile.ZipFile(path) as archive:
        require_table_size(sum(member.file_size for member in archive.infolist()) / 4, path)
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # About styles and other things that hold no cells.
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with contextlib.closing(workbook):
            rows, width = [], 0
            for cells in _sheet(workbook, path, wanted).iter_rows(values_only=True):
                if any(cell is not None for cell in cells):
                    rows.append(list(map(_plain, cells)))
                    width = max(width, len(cells))
                    require_table_size(len(rows) * width * _COST_OF_A_CELL, path)
            return rows


def _plain(cell: object) -> str | float:
    return "" if cell is None else cell if isinstance(cell, float) else str(cell)


def _sheet(workbook: Any, path: Path, wanted: str | None) -> Any:
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # Many programs declare them wrongly.
    filled = {sheet.title: sheet for sheet in workbook.worksheets if any(map(any, sheet.values))}
    if wanted is not None and wanted not in filled:
        raise InputError(f"{path}: {unknown('sheet', wanted, filled)}")
    if wanted is None and len(filled) > 1:
        raise InputError(
            f"{path} has several sheets. Give --set files.sheet= one of {listing(filled)}."
        )
    return filled[wanted] if wanted else next(iter(filled.values()), workbook.worksheets[0])
