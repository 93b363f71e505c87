"""Excel and OpenDocument workbooks, through calamine."""

import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, CellError

from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.limits import require_table_size
from tlkit.tables.cells import Notation
from tlkit.tables.formats.grid import HEAD_ROWS, Known, assemble, find_start
from tlkit.tables.table import Table, spell_number

_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?')


def read_workbook(path: Path, wanted: str | None, known: Known) -> Table:
    if is_zip := zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            require_table_size(sum(member.file_size for member in archive.infolist()) / 4, path)
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    if wanted is not None and wanted not in workbook.sheet_names:
        raise InputError(f"{path}: {unknown('sheet', wanted, workbook.sheet_names)}")
    names = [wanted] if wanted else workbook.sheet_names
    sheets = {name: _rows(workbook, name, known) for name in names}
    name = _sheet_with_data(path, sheets, known)
    if is_zip:
        _require_calculated(path, name)
    start, header = find_start(str(path), _head(rows := sheets[name]), known)
    if not rows[start:]:
        raise InputError(f"{path}: there are no data rows.")
    columns = Notation(known.options.decimal).typed_columns(list(zip(*rows[start:], strict=True)))
    used = [n for n, c in enumerate(columns) if (header and header[n]) or not c.blank.all()]
    span = slice(used[0], used[-1] + 1)
    return assemble(
        f"{path}:{name}" if wanted else str(path), columns[span], header and header[span]
    )


def _rows(workbook: CalamineWorkbook, name: str, known: Known) -> list[list[Any]]:
    """An error such as #DIV/0! is text, as it would be in a CSV file."""
    grid = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(preserve_errors=True)
    filled = (row for row in grid if any(cell != "" for cell in row))
    rows = [[c.value if type(c) is CellError else c for c in row] for row in filled]
    comment = known.options.comment
    return [row for row in rows if not (comment and str(row[0]).startswith(comment))]


def _head(rows: list[list[Any]]) -> list[list[str]]:
    return [[spell_number(c) if type(c) is float else str(c) for c in r] for r in rows[:HEAD_ROWS]]


def _sheet_with_data(path: Path, sheets: dict[str, list[list[Any]]], known: Known) -> str:
    """The only one with a table, or else the only one that names an expected column."""
    filled = [name for name, rows in sheets.items() if rows] or list(sheets)[:1]
    tables = [name for name in filled if len(sheets[name]) > 1 and len(sheets[name][0]) > 1]
    naming = [name for name in tables if any(map(known.names_in, _head(sheets[name][:10])))]
    if choices := next((names for names in (filled, tables, naming) if len(names) == 1), None):
        return choices[0]
    raise InputError(
        f"{path} has several sheets. Give --set files.sheet= one of {listing(filled)}, or write "
        f"{path}:{filled[0]}."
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
    if book.find(".//{*}calcPr[@fullCalcOnLoad]") is not None and {f[2] for f in formulas} == {
        b"0"
    }:
        stale = [formulas[0][0]]
    if stale:
        raise InputError(
            f"{path}: the formula in cell {stale[0].decode()} has never been calculated. Open the "
            "workbook in a spreadsheet program, and save it."
        )
