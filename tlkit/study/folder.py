"""A results folder. Every file in it is written whole or not at all, and no user's is replaced."""

import contextlib
import json
import logging
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import cattrs
import numpy as np

from tlkit.core.errors import InputError, describe
from tlkit.store.archive import read_archive, write_archive
from tlkit.store.atomic import write_text
from tlkit.study import formats
from tlkit.study.cache import FOLDERS
from tlkit.study.format_1 import from_format_1
from tlkit.study.inference import MOST_UNITS, Noise, RowNoise
from tlkit.study.records import FORMAT, Findings, refuse_newer
from tlkit.study.request import NAME_IN_FOLDER
from tlkit.tables.locations import files_of

STUDY, REPORT = NAME_IN_FOLDER, "report.html"
_MARKER, _RESULTS, _TRIALS = "tlkit-results.json", "results.json", "trials.csv"
_JACKKNIFE, _REFERENCES, _TABLES = "jackknife.npz", "references.bib", "tables.tex"
# First the one that a spreadsheet may hold open, so that failing to rename it changes nothing.
_SUMMARIES = _TRIALS, _RESULTS, REPORT, _JACKKNIFE
_log = logging.getLogger(__name__)


@attrs.frozen
class Folder:
    path: Path

    @contextlib.contextmanager
    def opened(self, inputs: Sequence[Path]) -> Iterator[None]:
        """Made if need be, and locked: a second run waits, and then reuses the first's trials."""
        import filelock

        with contextlib.ExitStack() as held:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                self._refuse_others_files(inputs)
                lock = filelock.FileLock(self.path / ".lock")
                try:
                    held.enter_context(lock.acquire(timeout=0))
                except filelock.Timeout:
                    _log.warning("Waiting for another run in %s", self.path)
                    held.enter_context(lock)
                if (self.path / _MARKER).exists():
                    self._check_format()
                write_text(self.path / _MARKER, json.dumps({"format": FORMAT}))
                for name in FOLDERS:
                    (self.path / name).mkdir(exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None
            yield

    @property
    def study(self) -> Path:
        """The record of the latest run."""
        beside = _as_run(self.path / STUDY)
        return beside if beside.exists() else self.path / STUDY

    def begin(self, study: dict[str, Any]) -> None:
        """An earlier run's results are set aside, so that they are never taken for this one's."""
        import tomli_w

        if (self.path / _RESULTS).exists():
            for path in (self.path / name for name in _SUMMARIES if (self.path / name).exists()):
                try:
                    path.replace(self._previous(path.name))
                except OSError as error:  # Windows renames no file that is open.
                    remedy = "If it is open, close it."
                    raise InputError(f"Cannot replace {path}: {error.strerror}. {remedy}") from None
            if _is_unedited(self._previous(STUDY)) and self.study.exists():
                self._previous(STUDY).write_bytes(self.study.read_bytes())
        _write_unless_edited(self.path / STUDY, tomli_w.dumps(study), "#")

    def finish(self, findings: Findings, noise: Noise) -> None:
        self._write_noise(findings, noise)
        write_text(self.path / _TRIALS, formats.as_csv(findings, "trials"))
        write_text(self.path / _RESULTS, json.dumps(findings.document(figure_data=True)))
        for name in (*_SUMMARIES, STUDY) if _is_unedited(self._previous(STUDY)) else _SUMMARIES:
            with contextlib.suppress(OSError):  # It is not there, or on Windows it is open.
                self._previous(name).unlink()
        _write_unless_edited(self.path / _REFERENCES, formats.as_bibtex(findings) + "\n", "%")
        self.write_tables(findings)

    def write_tables(self, findings: Findings) -> Path:
        return _write_unless_edited(self.path / _TABLES, formats.as_latex(findings) + "\n", "%")

    def read(self) -> Findings:
        self._check_format()
        if not (file := self.path / _RESULTS).exists():
            config = self.path if self.study.name == STUDY else self.study
            report = self._previous(REPORT)
            earlier = f" The report of the run before it is {report}." if report.exists() else ""
            raise InputError(
                f"The comparison in {self.path} has not finished.{earlier} To resume it, run: "
                f'tlkit compare --config "{config}" --out "{self.path}"'
            )
        try:
            document = json.loads(file.read_bytes())
            if "entries" not in document:  # The marker may be of a later run, which was broken off.
                return from_format_1(document, self.path / STUDY)
            return cattrs.structure(document, Findings)
        except Exception as error:
            raise InputError(f"{file} is damaged ({describe(error)}).") from None

    def noise(self, findings: Findings) -> Noise:
        """What intervals over rows are made from. A folder of format 1 has none."""
        if not (self.path / _JACKKNIFE).exists():
            return {}
        arrays, noise = read_archive(self.path / _JACKKNIFE, "a jackknife's results"), {}
        for (row, *rest), used in zip(arrays["table"].tolist(), arrays["influences"], strict=True):
            result, influence = findings.tasks[int(row)], np.pad(used, (0, MOST_UNITS - len(used)))
            noise[result.condition, result.task, result.method] = RowNoise(influence, *rest)
        return noise

    def _write_noise(self, findings: Findings, noise: Noise) -> None:
        """A row of the `table` has a position in `findings.tasks`, and then the scalar fields."""
        found = [noise.get((r.condition, r.task, r.method)) for r in findings.tasks]
        table = np.array([[row, *attrs.astuple(n)[1:]] for row, n in enumerate(found) if n])
        influences = np.array([n.influence for n in found if n]).reshape(-1, MOST_UNITS)
        used = np.flatnonzero(influences.any(axis=0)).max(initial=0) + 1
        write_archive(self.path / _JACKKNIFE, {"table": table, "influences": influences[:, :used]})

    def _previous(self, name: str) -> Path:
        return self.path / f"previous-{name}"

    def _refuse_others_files(self, inputs: Sequence[Path]) -> None:
        taken = [path for name in (*_SUMMARIES, *FOLDERS) if (path := self.path / name).exists()]
        if taken and not (self.path / _MARKER).exists():
            raise InputError(f"{self.path} has a {taken[0].name} of its own. Choose another --out.")
        for path in (found for given in inputs for found in (given, *files_of(given))):
            if path.exists() and any(path.samefile(other) for other in (self.path, *taken)):
                raise InputError(f"--out {self.path} would write over or among the data {path}.")

    def _check_format(self) -> None:
        try:
            version = int(json.loads((self.path / _MARKER).read_bytes())["format"])
        except (OSError, ValueError, KeyError, TypeError):
            cause = f"it has no readable {_MARKER}"
            raise InputError(f"{self.path} is not a results folder: {cause}.") from None
        refuse_newer(version, self.path)


def _write_unless_edited(path: Path, text: str, comment: str) -> Path:
    """A first line holds the checksum of the rest. Beside an edited file goes `NAME-as-run`."""
    beside = _as_run(path)
    if (target := next(filter(_is_unedited, (path, beside)), None)) is None:
        raise InputError(f"{path} and {beside.name} were both edited. Move one of them away.")
    write_text(target, f"{comment} {_stamp(text.encode())}\n{text}")
    if target == beside:
        _log.info("%s is yours, so this run's is %s", path, beside.name)
    elif _is_unedited(beside):
        beside.unlink(missing_ok=True)
    return target


def _is_unedited(path: Path) -> bool:
    if not path.exists():
        return True
    first, _, rest = path.read_bytes().replace(b"\r\n", b"\n").partition(b"\n")
    return first.endswith(_stamp(rest).encode())


def _stamp(content: bytes) -> str:
    checksum = zlib.crc32(content)
    return f"Written by tlkit, which never replaces it once you edit it ({checksum:08x})."


def _as_run(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-as-run")
