"""Pin the field collections that are named, after adding or changing their recipes.

Each is built from its files in $TLKIT_DATA/field/raw/OWNER/REPOSITORY/.
"""

import json
import sys
from pathlib import Path
from unittest import mock

import pooch

from tlkit_datasets.field import COLLECTIONS, HERE
from tlkit_datasets.field.loading import Origin, built, digest, pins
from tlkit_datasets.field.recipes.shaping import Files
from tlkit_datasets.files import folders


def pinned(collection: Origin) -> dict[str, object]:
    root = folders(f"field/raw/{collection.repository}")[0]
    paths = {p.relative_to(root).as_posix(): p for p in root.rglob("*") if p.is_file()}
    hashes = {name: pooch.file_hash(str(path)) for name, path in paths.items()}
    with mock.patch.object(Files, "path", autospec=True, side_effect=Files.path) as reading:
        domains = built(collection, hashes)
    names = sorted({call.args[1] for call in reading.call_args_list})
    files = {name: [paths[name].stat().st_size, hashes[name]] for name in names}
    return {"digest": digest(domains), "files": files}


def write(found: dict[str, object], path: Path = HERE / "pins.json") -> None:
    lines = (f"{json.dumps(name)}: {json.dumps(found[name])}" for name in sorted(found))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    by_key = {collection.key: collection for collection in COLLECTIONS}
    write(pins() | {key: pinned(by_key[key]().origin) for key in sys.argv[1:]})
