"""The outcomes and splits of a results folder, each named by the digest of all that shaped it.

They are not forced to disk, which is slow. A damaged one is made again.
"""

import contextlib
import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.errors import InputError, describe
from tlkit.core.response import Values
from tlkit.registry import Registry
from tlkit.store.archive import read_archive, write_archive
from tlkit.study.plan.rounds import Round
from tlkit.study.records import Trial
from tlkit.study.run.attempt import Answer, Job, Outcome
from tlkit.study.run.fingerprints import CodeDigests, digest

FOLDERS = "outcomes", "splits"
_ARRAYS = "prediction", "probabilities", "unfamiliar", "embedding"


class Cache:
    def __init__(self, folder: Path, registry: Registry) -> None:
        self._folder = folder
        with_code = self._with_code = functools.partial(
            digest, code=functools.cache(CodeDigests(registry).of)
        )
        self._of_method = functools.cache(with_code)
        self._of_steps = functools.lru_cache(maxsize=1)(lambda t: with_code(t.preprocessing))
        self._of_rows = functools.lru_cache(maxsize=8)(digest)  # A source serves many rounds.

    def files_for(self, round_: Round, jobs: Mapping[str, Job]) -> dict[str, tuple[str, ...]]:
        """The names of each job's split, which it writes, and of its outcome."""
        inputs, split = round_.inputs, self._write_split(round_)
        files: dict[str, tuple[str, ...]] = {}
        shared = digest(inputs.rows), self._of_steps(round_.transfer)
        for label, job in jobs.items():
            task = inputs.task if inputs.steps else job.method.relevant(inputs.task)
            rows = [self._of_rows(part) for part in attrs.astuple(task, recurse=False)]
            settings = self._with_code(
                attrs.asdict(job, recurse=False) | {"method": self._of_method(job.method)}
            )
            files[label] = split, f"outcomes/{digest(shared, rows, settings)}.npz"
        return files

    def write_outcome(self, name: str, outcome: Outcome) -> None:
        document = attrs.asdict(outcome, recurse=False)
        document["answers"] = [attrs.asdict(answer, recurse=False) for answer in outcome.answers]
        arrays: dict[str, Any] = {}
        for number, answer in enumerate(document["answers"]):
            found = {f"{key}-{number}": answer.pop(key) for key in _ARRAYS}
            arrays |= {key: array for key, array in found.items() if array is not None}
        text = json.dumps(document, default=repr).encode()
        arrays = {"outcome": np.frombuffer(text, np.uint8), **arrays}
        write_archive(self._folder / name, arrays, durable=False)

    def finished_outcome(self, name: str) -> Outcome | None:
        """None if it is not there, is damaged or is of a failure, which may not happen again."""
        with contextlib.suppress(InputError):
            if (self._folder / name).exists():
                outcome = _read_outcome(self._folder / name)
                return outcome if outcome.status == "ok" else None
        return None

    def _write_split(self, round_: Round) -> str:
        """What its predictions are to be read against. A damaged file is written anew."""
        response, spare = round_.inputs.task.response, round_.transfer.target.spare
        arrays: dict[str, Any] = {}
        if isinstance(response, Values):
            arrays["outputs"] = np.array(response.names)
        elif round_.classes is not None:
            arrays["classes"] = round_.classes[round_.codes]
        if round_.scored is not None:
            arrays["truth"] = round_.scored.y
        if (rows := round_.positions) is not None:
            is_mixed = spare and round_.scored is not None
            arrays["rows"] = np.flatnonzero(spare.labelled)[rows] if spare and is_mixed else rows
        path = self._folder / (name := f"splits/{digest(arrays)}.npz")
        with contextlib.suppress(InputError):
            if path.exists() and digest(read_archive(path, "a split")) == path.stem:
                return name
        write_archive(path, arrays, durable=False)
        return name


def read_predictions(folder: Path, trial: Trial) -> dict[str, Any]:
    arrays = read_archive(folder / trial.files[0], "a split")
    answers = _read_outcome(folder / trial.files[1]).answers
    answer = next(answer for answer in answers if answer.chosen == trial.chosen)
    said = {key: getattr(answer, key) for key in ("prediction", "probabilities", "unfamiliar")}
    said = {key: array for key, array in said.items() if array is not None}
    if "truth" not in arrays:  # Then the file's own order is all that a reader has to go by.
        order = arrays["rows"].argsort()
        said = {key: array[order] for key, array in (said | {"rows": arrays["rows"]}).items()}
    arrays |= said
    response = Values(arrays["outputs"]) if "outputs" in arrays else None
    for key in {"truth", "prediction"} & arrays.keys():
        arrays[key] = response.decode(arrays[key]) if response else arrays["classes"][arrays[key]]
    if answer.probabilities is not None:
        arrays["classes"] = arrays["classes"][: answer.probabilities.shape[1]]
    return arrays


def _read_outcome(path: Path) -> Outcome:
    found = read_archive(path, "an outcome")
    # Format 1 had only classes, and called a prediction its codes.
    arrays: dict[str, Any] = {key.replace("codes", "prediction"): v for key, v in found.items()}
    try:
        document = json.loads(arrays["outcome"].tobytes())
        answers = [
            Answer(**answer, **{key: arrays.get(f"{key}-{number}") for key in _ARRAYS})  # type: ignore[arg-type]
            for number, answer in enumerate(document.pop("answers"))
        ]
        return Outcome(answers=answers, **document)
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({describe(error)}).") from None
