"""NumPy's npz archives, never a pickle. A model file is one with a JSON document inside."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tlkit.core.errors import InputError, require_table_size
from tlkit.store.atomic import replacing

_DAMAGE = (
    *(OSError, ValueError, EOFError, RuntimeError, SyntaxError, TypeError, TokenError),
    *(zipfile.BadZipFile, zlib.error),
)


def read_archive(path: Path, what: str, packed: bool = True) -> dict[str, NDArray[Any]]:
    """Every array by name. Sizes are checked first, and strictly unless it may be `packed`."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            if packed:
                require_table_size(sum(_declared_cells(archive, name) for name in names), path)
            else:
                bounded(archive, path.stat().st_size)
            return {name[:-4]: read_member(archive, name) for name in names}
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not {what}, or it is cut short or damaged ({error})."
        ) from None


def bounded(archive: zipfile.ZipFile, size: int) -> zipfile.ZipFile:
    """tlkit compresses no model, so one that unpacks to far more than its `size` is not its own."""
    if (unpacked := sum(member.file_size for member in archive.infolist())) > 8 * size + 2**22:
        raise ValueError(f"its {size:,} bytes would unpack to {unpacked:,}")
    return archive


def write_archive(path: Path, arrays: Mapping[str, NDArray[Any]], durable: bool = True) -> None:
    # On a file, zipfile seeks back after each member, which is most of a small archive's time.
    is_small = sum(array.nbytes for array in arrays.values()) < 2**22
    with replacing(path, durable) as file:
        with zipfile.ZipFile((buffer := io.BytesIO()) if is_small else file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)
        if is_small:
            file.write(buffer.getbuffer())


def _declared_cells(archive: zipfile.ZipFile, name: str) -> float:
    with archive.open(name) as member:
        shape, itemsize = _header(member)
    return float(math.prod(shape) * max(itemsize / 8, 1))


def read_member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """An empty array's other axes are bounded too, since broadcasting would fill them."""
    with archive.open(name) as member:
        shape, itemsize = _header(member)
        if math.prod(max(size, 1) for size in shape) * max(itemsize, 1) > max(
            archive.getinfo(name).file_size, 2**24
        ):
            raise ValueError(f"an array of the shape {shape} has too few bytes")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
        member.read(1)  # Reaching the end checks the CRC.
    return array


def _header(member: Any) -> tuple[tuple[int, ...], int]:
    is_first_version = npy.read_magic(member) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(member)
    return shape, dtype.itemsize


FORMAT = 3
_DOCUMENT = "tlkit-model"


def write_document(
    path: Path, document: dict[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    text = json.dumps({"format": FORMAT, **document}).encode()
    write_archive(path, {_DOCUMENT: np.frombuffer(text, np.uint8), **arrays})


def read_document(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    arrays = read_archive(path, "a tlkit model file", packed=False)
    try:
        document = json.loads(arrays.pop(_DOCUMENT).tobytes())
        is_newer = document["format"] > FORMAT
    except (KeyError, ValueError, TypeError, RecursionError):
        raise InputError(f"{path} is not a tlkit model file.") from None
    if is_newer:
        raise InputError(
            f"{path} has format {document['format']}, but this tlkit reads up to format {FORMAT}. "
            "Upgrade tlkit."
        )
    return document, arrays
