"""Where benchmark files come from: `$TLKIT_DATA`, else a cache filled by checked downloads."""

import os
import sys
import urllib.parse
from importlib import resources
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit import Unavailable

GITHUB, ARCHIVES = "https://raw.githubusercontent.com", "https://github.com"


def embedded(name: str) -> dict[str, Any]:
    """The arrays of a file in this package."""
    with resources.files(__package__).joinpath(name).open("rb") as file:
        return dict(np.load(file))


def folders(dataset: str) -> list[Path]:
    """The folders that may hold a dataset, in the order they are searched. The cache is last."""
    import pooch  # The embedded datasets need not wait for it.

    roots = [os.environ.get("TLKIT_DATA"), pooch.os_cache("tlkit")]
    return [Path(root).expanduser() / dataset for root in roots if root]


@attrs.frozen
class PublishedFile:
    """A file at a fixed address, pinned by its SHA-256. Without one, its reader must check it."""

    base_url: str
    name: str
    sha256: str | None

    def fetch(self, dataset: str, *others: str) -> Path:
        """A local copy with the right checksum. The user's own folder is never written to.

        The folders of some `others` that have the same file are searched too.
        """
        import pooch

        *own, cache = folders(dataset)
        own += [folder for other in others for folder in folders(other)]
        url = self.base_url + urllib.parse.quote(self.name)
        for path in (folder / self.name for folder in own):
            if path.is_file():
                if self.sha256 not in (None, pooch.file_hash(str(path))):
                    raise Unavailable(f"{path} has the wrong checksum. Replace it with {url}")
                return path
        try:
            shown = sys.stderr.isatty()
            return Path(pooch.retrieve(url, self.sha256, self.name, cache, progressbar=shown))
        except (OSError, ValueError) as error:
            cause = "wrong checksum" if "hash" in str(error) else type(error).__name__
            raise Unavailable(
                f"{dataset}: could not download {url} ({cause}). Save it as {cache / self.name}, "
                f"or as $TLKIT_DATA/{dataset}/{self.name}."
            ) from error
