"""A results folder. Every file in it is written whole or not at all."""

import contextlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.errors import InputError, describe
from tlkit.store.archive import read_archive, write_archive
from tlkit.store.atomic import write_text
from tlkit.study.attempt import Answer, Outcome
from tlkit.study.fingerprints import digest
from tlkit.study.results import Results, Trial
from tlkit.study.splitting import Round
from tlkit.study.study_file import NAME_IN_FOLDER
from tlkit.study.views import records

FORMAT = 1
REPORT = "report.html"
_MARKER, _RESULTS, _TRIALS = "tlkit-results.json", "results.json", "trials.csv"
_OURS = NAME_IN_FOLDER, _RESULTS, _TRIALS, REPORT, "outcomes", "splits"
_ARRAYS = "codes", "probabilities", "embedding"
_log = logging.getLogger(__name__)


@attrs.frozen
class Folder:
    path: Path

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Made if need be, and locked: a second run waits, and then reuses the first's trials."""
        import filelock

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            taken = [name for name in _OURS if (self.path / name).exists()]
            if taken and not (self.path / _MARKER).exists():
                raise InputError(f"{self.path} has a {taken[0]} of its own. Choose another --out.")
            lock = filelock.FileLock(self.path / ".lock")
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                _log.warning("Waiting for another run in %s", self.path)
                lock.acquire()
            if not (self.path / _MARKER).exists():
                write_text(self.path / _MARKER, json.dumps({"format": FORMAT}))
            _check_format(self.path)
            for name in "outcomes", "splits":
                (self.path / name).mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def write_study(self, document: dict[str, Any]) -> None:
        import tomli_w

        write_text(self.path / NAME_IN_FOLDER, tomli_w.dumps(document))

    def write_split(self, round_: Round) -> str:
        """What its predictions are to be read against. Gives the file's name."""
        arrays, spare = {"classes": round_.classes}, round_.pair.target.spare
        if round_.scored is None:
            arrays["rows"] = np.arange(len(round_.inputs.rows))
        else:
            arrays["truth"] = round_.scored.y
            if (rows := round_.positions) is not None:
                arrays["rows"] = np.flatnonzero(spare.labelled)[rows] if spare else rows
        name = f"splits/{digest(arrays)}.npz"
        if not (self.path / name).exists():
            write_archive(self.path / name, arrays)
        return name

    def write_outcome(self, name: str, outcome: Outcome) -> None:
        document = attrs.asdict(outcome)
        arrays: dict[str, Any] = {}
        for number, answer in enumerate(document["answers"]):
            found = {f"{key}-{number}": answer.pop(key) for key in _ARRAYS}
            arrays |= {key: array for key, array in found.items() if array is not None}
        text = json.dumps(document, default=repr).encode()
        write_archive(self.path / name, {"outcome": np.frombuffer(text, np.uint8), **arrays})

    def finished_outcome(self, name: str) -> Outcome | None:
        """None if it is not there, is damaged or is of a failure, which may not happen again."""
        with contextlib.suppress(InputError):
            if (self.path / name).exists():
                outcome = _read_outcome(self.path / name)
                return outcome if outcome.status == "ok" else None
        return None

    def write_results(self, results: Results) -> None:
        write_text(self.path / _RESULTS, json.dumps(records.document(results, close_up=True)))
        write_text(self.path / _TRIALS, records.as_csv(results, "trials"))
        results.write_report(self.path / REPORT)


def load_results(folder: str | Path) -> Results:
    """Read what `compare` wrote to `out`. No plugin or data is needed."""
    import cattrs

    path = Path(folder)
    _check_format(path)
    if not (path / _RESULTS).exists():
        raise InputError(
            f"The comparison in {path} has not finished. To resume it, run: "
            f"tlkit compare --config {path} --out {path}"
        )
    try:
        results = cattrs.structure(json.loads((path / _RESULTS).read_bytes()), Results)
    except Exception as error:
        raise InputError(f"{path / _RESULTS} is damaged ({describe(error)}).") from None
    return attrs.evolve(results, folder=path)


def read_predictions(folder: Path, trial: Trial) -> dict[str, Any]:
    arrays = read_archive(folder / trial.files[0], "a split")
    answers, classes = _read_outcome(folder / trial.files[1]).answers, arrays["classes"]
    answer = next(answer for answer in answers if answer.chosen == trial.chosen)
    arrays["prediction"] = answer.codes
    arrays |= {key: classes[arrays[key]] for key in ("truth", "prediction") if key in arrays}
    if answer.probabilities is not None:
        arrays["probabilities"] = answer.probabilities
        arrays["classes"] = classes[: answer.probabilities.shape[1]]
    return arrays


def _read_outcome(path: Path) -> Outcome:
    arrays: dict[str, Any] = read_archive(path, "an outcome")
    try:
        document = json.loads(arrays["outcome"].tobytes())
        answers = [
            Answer(**answer, **{key: arrays.get(f"{key}-{number}") for key in _ARRAYS})  # type: ignore[arg-type]
            for number, answer in enumerate(document.pop("answers"))
        ]
        return Outcome(answers=answers, **document)
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({describe(error)}).") from None


def _check_format(path: Path) -> None:
    try:
        is_newer = json.loads((path / _MARKER).read_bytes())["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a results folder: it has no readable {_MARKER}.") from None
    if is_newer:
        raise InputError(f"{path} is from a newer tlkit; this one reads format {FORMAT}. Upgrade.")
