"""Excel and OpenDocument workbooks, through calamine."""

import contextlib
import fnmatch
import itertools
import posixpath
import re
import struct
import zipfile
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

import tlkit

_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?')
_PLACE = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*(?<!/)>')  # Of a cell that is not empty.
_RECORD = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")  # Its type and size.
_FREE_RANGE = 5_000_000


def read_workbook(file: tlkit.File) -> list[list[Any]]:
    sources, recalculates = _sources(file)
    try:
        with file.path.open("rb") as stream:
            workbook = calamine.CalamineWorkbook.from_filelike(stream)
    except calamine.CalamineError:
        raise ValueError(
            "it is damaged, has a password, or is no workbook. If it is text, as some instruments "
            "write under this suffix, give --set files.format=csv."
        ) from None
    if file.part and file.part not in workbook.sheet_names:
        raise ValueError(f"no such sheet. Choose from: {', '.join(workbook.sheet_names)}.")
    shown = calamine.SheetVisibleEnum.Visible
    visible, sheets = [s.name for s in workbook.sheets_metadata if s.visible == shown], {}
    for name in [file.part] if file.part else visible or workbook.sheet_names:
        _require_filled(f"the sheet {name!r}", _xlsx_range, sources.get(name, b""))
        sheets[name] = _rows(file, workbook.get_sheet_by_name(name, load_merged_cells=True))
    name = _sheet_with_data(file, sheets)
    _require_calculated(sources.get(name, b""), recalculates)
    return sheets[name]


def _sources(file: tlkit.File) -> tuple[dict[str, bytes], bool]:
    """The XML of each sheet of an .xlsx file, and whether Excel is to calculate it on opening."""
    if not zipfile.is_zipfile(file.path):
        return {}, False
    with zipfile.ZipFile(file.path) as archive:
        size, names = sum(member.file_size for member in archive.infolist()), archive.namelist()
        file.require_unpacked(size, file.path.stat().st_size)
        file.require_cells(size / 4)
        if "content.xml" in names:
            for source in archive.read("content.xml").split(b"<table:table ")[1:]:
                _require_filled("a sheet", _ods_range, source)
        for name in fnmatch.filter(names, "xl/worksheets/sheet*.bin"):
            _require_filled("a sheet", _xlsb_range, archive.read(name))
        if "xl/workbook.xml" not in names:
            return {}, False
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        paths = {link.get("Id"): posixpath.join("/xl", link.attrib["Target"])[1:] for link in links}
        sources = {
            sheet.attrib["name"]: archive.read(paths[link])
            for sheet in book.iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id") and link
        }
    return sources, book.find(".//{*}calcPr[@fullCalcOnLoad]") is not None


def _require_filled(what: str, measure: Any, source: bytes) -> None:
    """Calamine allocates the whole range. A filled cell takes 15 to 30 bytes of the `source`."""
    height, width = measure(source)
    if height * width > max(_FREE_RANGE, len(source)):
        raise ValueError(
            f"{what} spans {height:,} × {width:,} cells and is mostly empty, which is over tlkit's "
            "limit. Delete the stray cells far from the table."
        )


def _xlsx_range(source: bytes) -> tuple[int, int]:
    last = re.search(rb' r="(\d+)"', source[source.rfind(b"row r=") :][:40])
    is_short = last and int(last[1]) * 702 <= max(_FREE_RANGE, len(source))
    if is_short and not re.search(rb' r="[A-Z]{3}', source):
        return 0, 0  # It is small enough, as column 703 is AAA.
    places = _PLACE.findall(source) or [(b"", 0)]
    column = max((letters for letters, _ in places), key=lambda letters: (len(letters), letters))
    width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(column)))
    return max(int(row) for _, row in places), width


def _ods_range(source: bytes) -> tuple[int, int]:
    def count(text: bytes, element: bytes, what: bytes) -> int:
        """Up to the last cell with a value."""
        text = text[: text.find(b">", max(text.rfind(b"value-type"), 0))]
        return text.count(element) + sum(map(int, re.findall(what + rb'-repeated="(\d+)', text)))

    rows = source.split(b"<table:table-row")[1:]
    width = max((count(row, b"<table:table-cell", b"columns") for row in rows), default=0)
    return count(source, b"<table:table-row", b"rows"), width


def _xlsb_range(source: bytes) -> tuple[int, int]:
    """As declared if that is small. It includes cells that are only formatted, so else count."""
    at = row = height = width = 0
    while record := _RECORD.match(source, at):
        at = record.end() + sum(byte % 128 << 7 * n for n, byte in enumerate(record[2]))
        kind, first = record[1], int.from_bytes(source[record.end() : record.end() + 4], "little")
        if kind == b"\x94\x01":
            _, rows, _, columns = struct.unpack_from("<4I", source, record.end())
            if (rows + 1) * (columns + 1) <= max(_FREE_RANGE, len(source)):
                return rows + 1, columns + 1
        elif kind[0] == 0:  # A row starts with its number, and a cell with its column.
            row = first
        elif 2 <= kind[0] <= 11:
            height, width = max(height, row + 1), max(width, first + 1)
    return height, width


def _rows(file: tlkit.File, sheet: Any) -> list[list[Any]]:
    """An error such as #DIV/0! is text, as in a CSV file. Cells merged downwards share a value."""
    file.require_cells(sheet.height * sheet.width)
    grid: list[list[Any]] = sheet.to_python(preserve_errors=True)
    filled = {n: row for n, row in enumerate(grid) if row.count("") < len(row)}
    top, left = sheet.start or (0, 0)
    with contextlib.suppress(calamine.MergedCellsNotSupported):
        for (first, column), (last, last_column) in sheet.merged_cell_ranges:
            if column == last_column and first - top in filled and 0 <= column - left < sheet.width:
                for n in filled.keys() & range(first - top + 1, last - top + 1):
                    grid[n][column - left] = grid[first - top][column - left]
    for row in (row for row in grid if calamine.CellError in map(type, row)):
        row[:] = [cell.value if type(cell) is calamine.CellError else cell for cell in row]
    return [[]] * top + grid


def _sheet_with_data(file: tlkit.File, sheets: dict[str, list[list[Any]]]) -> str:
    """The only one with a table, or else the only one whose header names expected columns."""

    def rank(rows: list[list[Any]]) -> tuple[bool, bool, int]:
        head = list(itertools.islice(filter(any, rows), 10))
        is_table = len(head) > 1 and len(head[0]) > 1
        # A codebook has one such name in a row, where a header may have several.
        names = max((file.count_expected(list(map(str, row))) for row in head), default=0)
        return bool(head), is_table, min(names, 2) * is_table

    ranks = {name: rank(rows) for name, rows in sheets.items()}
    best = [name for name in ranks if ranks[name] == max(ranks.values())]
    if len(best) == 1 or not ranks[best[0]][0]:
        return best[0]
    remedy = f"Give --set files.sheet= one of {', '.join(best)}, or write {file}:{best[0]}."
    raise tlkit.InputError(f"{file} has several sheets. {remedy}")


def _require_calculated(source: bytes, recalculates: bool) -> None:
    """Libraries write formulas with no value or with 0, which would pass for a gap or a number."""
    formulas = _FORMULA.findall(source) if b"<f" in source else []
    stale = [cell for cell, kind, value in formulas if not value and b'"str"' not in kind]
    if recalculates and {value for _, _, value in formulas} == {b"0"}:
        stale = [formulas[0][0]]
    if stale:
        problem = f"the formula in cell {stale[0].decode()} has never been calculated"
        raise ValueError(f"{problem}. Open the workbook in a spreadsheet program, and save it.")
