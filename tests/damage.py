"""Damages model files at random, under valid checksums, and opens each in a capped process.

    python tests/damage.py CASES FILE...

It prints each case that crashes, hangs, takes too much memory, or loads and then fails.
"""

import io
import json
import os
import random
import resource
import signal
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np

import tlkit

SCALARS = None, -1, 0, 10**9, 1e300, "x", [], {}, {"list": []}, {"array": "0"}, {"same": 0}
CHANGES = {
    "shorter": lambda a, rng: a[:-1],
    "narrower": lambda a, rng: a[..., :-1],
    "longer": lambda a, rng: np.concatenate([a, a]),
    "empty": lambda a, rng: a[:0],
    "flat": lambda a, rng: a.ravel(),
    "deeper": lambda a, rng: a[..., None],
    "real": lambda a, rng: a.astype(float),
    "text": lambda a, rng: a.astype(str),
    **{f"cell {n}": lambda a, rng, n=n: with_cell(a, n, rng) for n in (-(10**6), -1, 0, 1, 10**6)},
}


def with_cell(array, value, rng):
    array = array.copy(order="C")
    cells = array[rng.choice(array.dtype.names)] if array.dtype.names else array
    cells.flat[rng.randrange(array.size)] = np.array(value).astype(cells.dtype)
    return array


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def npy(array):
    np.save(
        buffer := io.BytesIO(),
        np.frombuffer(array, np.uint8) if isinstance(array, bytes) else array,
    )
    return buffer.getvalue()


def places_in(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from places_in(value)


def damaged(data, rng):
    """An archive with one thing changed, perhaps inside an estimator, and what that is."""
    members = members_of(data)
    name = rng.choice([name for name in members if name.endswith(".npy")])
    name = "tlkit-model.npy" if "tlkit-model.npy" in members and rng.random() < 0.25 else name
    estimators = [n for n, member in members.items() if b"schema.json" in member[-500:]]
    name = rng.choice(estimators) if estimators and rng.random() < 0.6 else name
    array = np.load(io.BytesIO(members[name]))
    if name == "tlkit-model.npy":
        node, key = rng.choice(list(places_in(document := json.loads(array.tobytes()))))
        node[key] = rng.choice(SCALARS)
        array, what = json.dumps(document).encode(), f"{key} = {node[key]}"
    elif name in estimators:
        array, what = damaged(array.tobytes(), rng)
    else:
        what = f"{name} {array.dtype.str}{array.shape} {(change := rng.choice(list(CHANGES)))}"
        array = CHANGES[change](array, rng)
    return zipped(members | {name: npy(array)}), what


def use(path, rows):
    """A refusal is fine, and so are any answers."""
    try:
        model = tlkit.load(path)
    except tlkit.InputError as error:
        if "MemoryError" in str(error):
            raise
        return
    for ask in model.predict, model.predict_proba, model.predict_interval, model.unfamiliar:
        try:
            ask(rows)
        except tlkit.InputError:
            continue


def fault_of(path, rows):
    """What goes wrong in a process of its own, with 10 seconds and 1 GiB more than this one has."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + 2**30,) * 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.setitimer(signal.ITIMER_PROF, 10)
            use(path, rows)
        except Exception as error:
            os.write(writer, repr(error)[:200].encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        message, status = pipe.read(), os.waitpid(child, 0)[1]
    return f"signal {status}" if status else message


def main(cases, *paths):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for path in map(Path, paths):
            rows = 3 * np.random.default_rng(0).normal(size=(100, tlkit.load(path).n_features))
            use(path, rows)
            for seed in range(int(cases)):
                try:
                    data, what = damaged(path.read_bytes(), random.Random(f"{path.name} {seed}"))
                except (ValueError, TypeError, IndexError):  # That change does not suit that array.
                    continue
                (copy := Path(folder, "m")).write_bytes(data)
                if fault := fault_of(copy, rows):
                    print(f"{path.name}, case {seed}, {what}: {fault}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
