"""Pin the field collections that are named, after adding or changing their recipes.

Each is built from its files in $TLKIT_DATA/field/raw/OWNER/REPOSITORY/.
"""

import json
import sys
from unittest import mock

import pooch

from tlkit_datasets.catalogue import CATALOGUE, PINS, Entry, pins
from tlkit_datasets.field.loading import built, digest
from tlkit_datasets.files import Files, places


def pinned(entry: Entry) -> dict[str, object]:
    root = places(entry.raw)[0]
    paths = {p.relative_to(root).as_posix(): p for p in root.rglob("*") if p.is_file()}
    hashes = {name: pooch.file_hash(str(path)) for name, path in paths.items()}
    with mock.patch.object(Files, "path", autospec=True, side_effect=Files.path) as reading:
        domains = built(Files(entry, hashes=hashes))
    names = sorted({call.args[1] for call in reading.call_args_list})
    files = {name: [paths[name].stat().st_size, hashes[name]] for name in names}
    return {"digest": digest(domains), "files": files}


if __name__ == "__main__":
    found = pins() | {key: pinned(CATALOGUE[key]) for key in sys.argv[1:]}
    lines = (f"{json.dumps(key)}: {json.dumps(found[key])}" for key in sorted(found))
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
