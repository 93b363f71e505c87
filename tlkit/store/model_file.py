"""Model files: a JSON document and its arrays in one npz archive, never a pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlkit.core.errors import InputError
from tlkit.store.archive import read_archive, write_archive

FORMAT = 2
_DOCUMENT = "tlkit-model"


def write_document(
    path: Path, document: dict[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    text = json.dumps({"format": FORMAT, **document}).encode()
    write_archive(path, {_DOCUMENT: np.frombuffer(text, np.uint8), **arrays})


def read_document(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    arrays = read_archive(path, "a tlkit model file")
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
