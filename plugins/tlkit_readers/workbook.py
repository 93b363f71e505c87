"""Excel and OpenDocument workbooks, through calamine."""

import contextlib
import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

import tlkit

_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?')


def read_workbook(file: tlkit.File) -> list[list[Any]]:
    path, wanted = file.path, file.part
    if is_zip := zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            file.require_cells(sum(member.file_size for member in archive.infolist()) / 4)
    try:
        with path.open("rb") as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
    except CalamineError:
        raise tlkit.InputError(
            f"Cannot read {path}: it is damaged, has a password, or is no workbook. If it is text, "
            "as some instruments write under this suffix, give --set files.format=csv."
        ) from None
    if wanted is not None and wanted not in workbook.sheet_names:
        raise ValueError(f"no sheet {wanted!r}. Choose from: {', '.join(workbook.sheet_names)}.")
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    names = [wanted] if wanted else visible or workbook.sheet_names
    sheets = {name: _rows(workbook, name) for name in names}
    name = _sheet_with_data(file, sheets)
    if is_zip:
        _require_calculated(path, name)
    return sheets[name]


def _rows(workbook: CalamineWorkbook, name: str) -> list[list[Any]]:
    """An error such as #DIV/0! is text, as in a CSV file. Cells merged downwards share a value."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    grid: list[list[Any]] = sheet.to_python(preserve_errors=True)
    filled = {n: row for n, row in enumerate(grid) if row.count("") < len(row)}
    with contextlib.suppress(MergedCellsNotSupported):
        top, left = sheet.start or (0, 0)
        for (first, column), (last, last_column) in sheet.merged_cell_ranges:
            if column == last_column and first - top in filled and 0 <= column - left < sheet.width:
                for n in filled.keys() & range(first - top + 1, last - top + 1):
                    grid[n][column - left] = grid[first - top][column - left]
    rows = list(filled.values())
    for row in (row for row in rows if CellError in map(type, row)):
        row[:] = [cell.value if type(cell) is CellError else cell for cell in row]
    return rows


def _sheet_with_data(file: tlkit.File, sheets: dict[str, list[list[Any]]]) -> str:
    """The only one with a table, or else the only one whose header names expected columns."""
    filled = [name for name, rows in sheets.items() if rows] or list(sheets)[:1]
    tables = [name for name in filled if len(sheets[name]) > 1 and len(sheets[name][0]) > 1]
    # A codebook has one such name in a row, where a header may have several.
    heads = {name: [list(map(str, row)) for row in sheets[name][:10]] for name in tables}
    names = {name: min(max(map(file.count_expected, head)), 2) for name, head in heads.items()}
    naming = [name for name in tables if names[name] == max(names.values()) > 0]
    if choices := next((found for found in (filled, tables, naming) if len(found) == 1), None):
        return choices[0]
    raise tlkit.InputError(
        f"{file} has several sheets. Give --set files.sheet= one of {', '.join(filled)}, or write "
        f"{file}:{filled[0]}."
    )


def _require_calculated(path: Path, sheet: str) -> None:
    """Libraries write formulas with no value or with 0, which would pass for a gap or a number."""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        [entry] = [item for item in book.iterfind(".//{*}sheet") if item.get("name") == sheet]
        [link] = [value for key, value in entry.items() if key.endswith("}id")]
        [member] = [item.attrib["Target"] for item in links if item.get("Id") == link]
        formulas = _FORMULA.findall(
            archive.read(member[1:] if member[0] == "/" else f"xl/{member}")
        )
    stale = [cell for cell, kind, value in formulas if not value and b'"str"' not in kind]
    are_zeros = {value for _, _, value in formulas} == {b"0"}
    if are_zeros and book.find(".//{*}calcPr[@fullCalcOnLoad]") is not None:
        stale = [formulas[0][0]]
    if stale:
        raise tlkit.InputError(
            f"{path}: the formula in cell {stale[0].decode()} has never been calculated. Open the "
            "workbook in a spreadsheet program, and save it."
        )
