"""Excel and OpenDocument workbooks, through calamine."""

import contextlib
import itertools
import re
import zipfile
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
_PLACE = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*(?<!/)>')  # Of a cell that is not empty.
_FREE_RANGE = 5_000_000


def read_workbook(file: tlkit.File) -> list[list[Any]]:
    sources, recalculates = _sources(file)
    try:
        with file.path.open("rb") as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
    except CalamineError:
        raise ValueError(
            "it is damaged, has a password, or is no workbook. If it is text, as some instruments "
            "write under this suffix, give --set files.format=csv."
        ) from None
    if file.part and file.part not in workbook.sheet_names:
        raise ValueError(f"no such sheet. Choose from: {', '.join(workbook.sheet_names)}.")
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = {}
    for name in [file.part] if file.part else visible or workbook.sheet_names:
        _require_range(name, sources.get(name, b""))
        sheets[name] = _rows(file, workbook.get_sheet_by_name(name, load_merged_cells=True))
    name = _sheet_with_data(file, sheets)
    _require_calculated(sources.get(name, b""), recalculates)
    return sheets[name]


def _sources(file: tlkit.File) -> tuple[dict[str, bytes], bool]:
    """The XML of each sheet of an .xlsx file, and whether Excel is to calculate it on opening."""
    if not zipfile.is_zipfile(file.path):
        return {}, False
    with zipfile.ZipFile(file.path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        file.require_unpacked(size, file.path.stat().st_size)
        file.require_cells(size / 4)
        if "content.xml" in archive.namelist():
            for source in archive.read("content.xml").split(b"<table:table ")[1:]:
                _require_filled("a sheet", *_open_document_range(source), source)
        if "xl/workbook.xml" not in archive.namelist():
            return {}, False
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        members = {link.get("Id"): link.attrib["Target"] for link in links}
        sources = {}
        for sheet in book.iterfind(".//{*}sheet"):
            if member := next(
                (members[v] for k, v in sheet.items() if k.endswith("}id") and v), ""
            ):
                path = member[1:] if member[0] == "/" else f"xl/{member}"
                sources[sheet.attrib["name"]] = archive.read(path)
    return sources, book.find(".//{*}calcPr[@fullCalcOnLoad]") is not None


def _require_range(name: str, source: bytes) -> None:
    last = re.search(rb' r="(\d+)"', source[source.rfind(b"row r=") :][:40])
    if (
        last
        and int(last[1]) * 702 <= max(_FREE_RANGE, len(source))
        and not re.search(rb' r="[A-Z]{3}', source)
    ):
        return  # It ends before column AAA.
    if not (places := _PLACE.findall(source)):
        return
    column = max((letters for letters, _ in places), key=lambda letters: (len(letters), letters))
    width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(column)))
    _require_filled(f"the sheet {name!r}", max(int(row) for _, row in places), width, source)


def _open_document_range(source: bytes) -> tuple[int, int]:
    def count(text: bytes, element: bytes, what: bytes) -> int:
        """Up to the last cell with a value."""
        text = text[: text.find(b">", max(text.rfind(b"value-type"), 0))]
        return text.count(element) + sum(map(int, re.findall(what + rb'-repeated="(\d+)', text)))

    rows = source.split(b"<table:table-row")[1:]
    width = max((count(row, b"<table:table-cell", b"columns") for row in rows), default=0)
    return count(source, b"<table:table-row", b"rows"), width


def _require_filled(what: str, height: int, width: int, source: bytes) -> None:
    """Calamine allocates the whole range. A filled cell takes about 30 bytes of the `source`."""
    if height * width > max(_FREE_RANGE, len(source)):
        raise ValueError(
            f"{what} spans {height:,} × {width:,} cells and is mostly empty, which is over tlkit's "
            "limit. Delete the stray cells far from the table."
        )


def _rows(file: tlkit.File, sheet: Any) -> list[list[Any]]:
    """An error such as #DIV/0! is text, as in a CSV file. Cells merged downwards share a value."""
    file.require_cells(sheet.height * sheet.width)
    grid: list[list[Any]] = sheet.to_python(preserve_errors=True)
    filled = {n: row for n, row in enumerate(grid) if row.count("") < len(row)}
    top, left = sheet.start or (0, 0)
    with contextlib.suppress(MergedCellsNotSupported):
        for (first, column), (last, last_column) in sheet.merged_cell_ranges:
            if column == last_column and first - top in filled and 0 <= column - left < sheet.width:
                for n in filled.keys() & range(first - top + 1, last - top + 1):
                    grid[n][column - left] = grid[first - top][column - left]
    return [[]] * top + list(map(_with_errors_as_text, grid))


def _with_errors_as_text(row: list[Any]) -> list[Any]:
    if CellError not in map(type, row):
        return row
    return [cell.value if type(cell) is CellError else cell for cell in row]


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
    raise tlkit.InputError(
        f"{file} has several sheets. Give --set files.sheet= one of {', '.join(best)}, or write "
        f"{file}:{best[0]}."
    )


def _require_calculated(source: bytes, recalculates: bool) -> None:
    """Libraries write formulas with no value or with 0, which would pass for a gap or a number."""
    formulas = _FORMULA.findall(source) if b"<f" in source else []
    stale = [cell for cell, kind, value in formulas if not value and b'"str"' not in kind]
    if recalculates and {value for _, _, value in formulas} == {b"0"}:
        stale = [formulas[0][0]]
    if stale:
        raise ValueError(
            f"the formula in cell {stale[0].decode()} has never been calculated. Open the "
            "workbook in a spreadsheet program, and save it."
        )
