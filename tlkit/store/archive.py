"""NumPy's npz archives, never a pickle."""

import io
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from tlkit.core.errors import InputError
from tlkit.store.atomic import replacing

_DAMAGE = (
    *(OSError, ValueError, EOFError, RuntimeError, SyntaxError, TypeError, TokenError),
    *(zipfile.BadZipFile, zlib.error),
)


def read_archive(path: Path, what: str) -> dict[str, NDArray[Any]]:
    """Every array by name. Sizes are checked first."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = bounded(archive, path.stat().st_size).namelist()
            return {name[:-4]: read_member(archive, name) for name in names if name[-4:] == ".npy"}
    except _DAMAGE as error:
        cause = f"is not {what}, or it is cut short or damaged ({error})"
        raise InputError(f"{path} {cause}.") from None


def bounded(archive: zipfile.ZipFile, size: int) -> zipfile.ZipFile:
    """tlkit compresses nothing, so one that unpacks to far more than its `size` is not its own."""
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


def read_member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """An empty array's other axes are bounded too, since broadcasting would fill them."""
    with archive.open(name) as member:
        is_first_version = npy.read_magic(member) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(member)
        needed = math.prod(max(size, 1) for size in shape) * max(dtype.itemsize, 1)
        if needed > max(archive.getinfo(name).file_size, 2**24):
            raise ValueError(f"an array of the shape {shape} has too few bytes")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
        member.read(1)  # Reaching the end checks the CRC.
    return array
