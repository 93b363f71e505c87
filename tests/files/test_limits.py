"""The memory limit, and quick refusals of small files that would take all of it."""

import gzip
import io
import json
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest

import tlkit
from tlkit.core import errors

GIB = 2**30


@pytest.fixture(autouse=True)
def own_root(tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "_ROOT", tmp_path)
    errors.usable_bytes.cache_clear()
    yield
    errors.usable_bytes.cache_clear()


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/jobs/7", {"jobs/memory.max": GIB // 2, "jobs/7/memory.max": "max"}),
        ("0::/", {"memory.max": GIB // 2}),
        ("4:memory:/docker/7", {"memory/memory.limit_in_bytes": GIB // 2}),
    ],
)
def test_a_control_group_or_one_above_it(tmp_path, line, files):
    texts = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in (texts | {"proc/self/cgroup": line}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    with pytest.raises(tlkit.InputError, match=r"1\.0 GiB of memory, but the limit here is 0\.5"):
        tlkit.require_memory(GIB / 8, "This")


def test_ulimit(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("resource"), "getrlimit", lambda _: (GIB // 2, -1))
    assert errors.usable_bytes() == GIB // 2


CAPPED = """
import resource, sys, tlkit
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for name in sys.argv[1:]:
    try:
        print(tlkit.make_task(name).source.X.shape)
    except tlkit.InputError as error:
        print(error)
"""


def open_document():
    cell = '<table:table-cell table:number-columns-repeated="900" office:value-type="float"/>'
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", f"<table:table >{row}</table:table>")
    return buffer.getvalue()


def binary_workbook(stray):
    """Two rows of numbers, and in the sheet's last cell a record of the type `stray`."""

    def record(kind, data=b""):
        return (
            bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128])
            + bytes([len(data)])
            + data
        )

    def text(word):
        return struct.pack("<I", len(word)) + word.encode("utf-16-le")

    cells = [
        (0, 0, 5, 1.5),
        (0, 1, 5, 0),
        (1, 0, 5, 2.5),
        (1, 1, 5, 1),
        (2**20 - 1, 2**14 - 1, stray, 7),
    ]
    sheet = record(129) + record(148, struct.pack("<4I", 0, 2**20 - 1, 0, 2**14 - 1)) + record(145)
    for row, column, kind, value in cells:
        sheet += record(0, struct.pack("<I13x", row)) + record(
            kind, struct.pack("<I4xd", column, value)
        )
    book = record(156, bytes(8) + text("r") + text("data")) + record(144) + record(132)
    links = '<Relationships><Relationship Id="r" Target="worksheets/sheet1.bin"/></Relationships>'
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.bin", book)
        archive.writestr("xl/_rels/workbook.bin.rels", links)
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))
    return buffer.getvalue()


def test_a_far_cell_of_a_binary_workbook_that_is_only_formatted_does_no_harm():
    Path("a.xlsb").write_bytes(binary_workbook(stray=1))
    assert tlkit.make_task("a.xlsb", label="last").source.X.tolist() == [[1.5], [2.5]]


@pytest.mark.skipif(sys.platform != "linux", reason="It caps the address space.")
def test_files_past_a_limit_are_refused_under_caps_on_memory_and_time(monkeypatch):
    for name in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS":
        monkeypatch.setenv(name, "1")
    nested = [{n % 200: {n: 1}} for n in range(50_000)]  # No one level has many keys.
    files = {
        "packed.json.gz": (gzip.compress(b" " * 2**24) * 512, "300 times its size"),
        "line.csv": (b"a,label\n1," + b"x" * (2**26 + 2**24), "67,108,864 letters"),
        "wide.csv": (b"1," * 3_000_000, "2,000,000 columns"),
        "deep.json": (b"[" * 100_000, "nested over 32 deep"),
        "deep.jsonl": (b'{"a":' * 40 + b"1" + b"}" * 40, "nested over 32 deep"),
        "keys.json": (json.dumps([{n: 1} for n in range(50_000)]).encode(), "2,000,000,000 cells"),
        "inner.json": (json.dumps(nested).encode(), "2,000,000,000 cells"),
        "stray.ods": (open_document(), "mostly empty"),
        "stray.xlsb": (binary_workbook(stray=5), "1,048,576 × 16,384"),
        "hashed.svm": (b"0 1:1\n1 2000000000:1\n", "1,073,741,824"),
        "below.svm": (b"0 1:1\n1 1000000000:1\n", "(2, 2)"),
    }
    for name, (content, _) in files.items():
        Path(name).write_bytes(content)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save("stray.xlsx")
    command = [sys.executable, "-c", CAPPED, *files, "stray.xlsx"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    for line, expected in zip(
        said, [*(m for _, m in files.values()), "1,048,576 × 16,384"], strict=True
    ):
        assert expected in line
