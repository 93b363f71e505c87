"""A results folder. Every file in it is written whole or not at all, and no user's is replaced."""

import contextlib
import json
import logging
import tomllib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.errors import InputError, describe
from tlkit.store.archive import read_archive, write_archive
from tlkit.store.atomic import write_text
from tlkit.study import format_1
from tlkit.study.plan.study_file import NAME_IN_FOLDER as STUDY
from tlkit.study.records import Findings
from tlkit.study.run.cache import FOLDERS
from tlkit.study.statistics.jackknife import MOST_UNITS, Spread
from tlkit.study.statistics.scoreboard import SpreadKey
from tlkit.study.views import flat
from tlkit.study.views.bibtex import as_bibtex
from tlkit.tables.places import files_of

FORMAT = 2
REPORT = "report.html"
_MARKER, _RESULTS, _TRIALS = "tlkit-results.json", "results.json", "trials.csv"
_SPREADS, _REFERENCES = "spreads.npz", "references.bib"
_SUMMARIES = _RESULTS, _TRIALS, REPORT, _SPREADS
_log = logging.getLogger(__name__)


@attrs.frozen
class Folder:
    path: Path

    @contextlib.contextmanager
    def opened(self, inputs: Sequence[Path]) -> Iterator[None]:
        """Made if need be, and locked: a second run waits, and then reuses the first's trials."""
        import filelock

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._refuse_others_files(inputs)
            lock = filelock.FileLock(self.path / ".lock")
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                _log.warning("Waiting for another run in %s", self.path)
                lock.acquire()
            if (self.path / _MARKER).exists():
                self._check_format()
            write_text(self.path / _MARKER, json.dumps({"format": FORMAT}))
            for name in FOLDERS:
                (self.path / name).mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def study(self) -> Path:
        """The record of the latest run."""
        beside = _as_run(self.path / STUDY)
        return beside if beside.exists() else self.path / STUDY

    def begin(self, study: dict[str, Any]) -> None:
        """An earlier run's results step aside, so that they are never taken for this one's."""
        import tomli_w

        is_released = self._has_study_of_format_1()
        if (self.path / _RESULTS).exists():
            if _is_unedited(earlier := self.path / f"previous-{STUDY}") and self.study.exists():
                earlier.write_bytes(self.study.read_bytes())
            for name in _SUMMARIES:
                with contextlib.suppress(FileNotFoundError):
                    (self.path / name).replace(self.path / f"previous-{name}")
        _write_unless_edited(self.path / STUDY, tomli_w.dumps(study), "#", is_released)

    def finish(self, findings: Findings, spreads: Mapping[SpreadKey, Spread]) -> None:
        found = [spreads.get((r.condition, r.task, r.method)) for r in findings.tasks]
        table = np.array([[row, *attrs.astuple(s)[1:]] for row, s in enumerate(found) if s])
        influences = np.array([s.influence for s in found if s]).reshape(-1, MOST_UNITS)
        used = np.flatnonzero(influences.any(axis=0)).max(initial=0) + 1
        write_archive(self.path / _SPREADS, {"table": table, "influences": influences[:, :used]})
        write_text(self.path / _TRIALS, flat.as_csv(findings, "trials"))
        _write_unless_edited(self.path / _REFERENCES, as_bibtex(findings) + "\n", "%")
        write_text(self.path / _RESULTS, json.dumps(flat.document(findings, pictures=True)))
        for name in _SUMMARIES:
            (self.path / f"previous-{name}").unlink(missing_ok=True)
        if _is_unedited(earlier := self.path / f"previous-{STUDY}"):
            earlier.unlink(missing_ok=True)

    def read(self) -> Findings:
        import cattrs

        self._check_format()
        file = self.path / _RESULTS
        if not file.exists():
            study, earlier = self.study, self.path / f"previous-{REPORT}"
            raise InputError(
                f"The comparison in {self.path} has not finished. To resume it, run: tlkit compare "
                f"--config {self.path if study.name == STUDY else study} --out {self.path}"
                + f"  The report of the run before it is {earlier}."
                * earlier.exists()
            )
        try:
            document = json.loads(file.read_bytes())
            if "entries" not in document:
                return format_1.upgraded(document, self.path / STUDY)
            return cattrs.structure(document, Findings)
        except Exception as error:
            raise InputError(f"{file} is damaged ({describe(error)}).") from None

    def spreads(self, findings: Findings) -> dict[SpreadKey, Spread]:
        """A folder of format 1 has none."""
        if not (self.path / _SPREADS).exists():
            return {}
        arrays, spreads = read_archive(self.path / _SPREADS, "a table of spreads"), {}
        for (row, *rest), used in zip(arrays["table"].tolist(), arrays["influences"], strict=True):
            result, influence = findings.tasks[int(row)], np.pad(used, (0, MOST_UNITS - len(used)))
            spreads[result.condition, result.task, result.method] = Spread(influence, *rest)
        return spreads

    def _refuse_others_files(self, inputs: Sequence[Path]) -> None:
        taken = [
            self.path / name for name in (*_SUMMARIES, *FOLDERS) if (self.path / name).exists()
        ]
        if taken and not (self.path / _MARKER).exists():
            raise InputError(f"{self.path} has a {taken[0].name} of its own. Choose another --out.")
        for path in (
            found for given in inputs for found in (given, *files_of(given)) if found.exists()
        ):
            if any(path.samefile(other) for other in (self.path, *taken)):
                raise InputError(f"--out {self.path} would write over or among the data {path}.")

    def _has_study_of_format_1(self) -> bool:
        """Those bear no checksum, so they must be as tlkit lays them out, and not newer."""
        import tomli_w

        study, results = self.path / STUDY, self.path / _RESULTS
        with contextlib.suppress(OSError, ValueError):
            text = study.read_text("utf-8")
            if study.stat().st_mtime <= results.stat().st_mtime and text.startswith("methods"):
                is_of_format_1 = "entries" not in json.loads(results.read_bytes())
                return is_of_format_1 and tomli_w.dumps(tomllib.loads(text)) == text
        return False

    def _check_format(self) -> None:
        try:
            version = int(json.loads((self.path / _MARKER).read_bytes())["format"])
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.path} is not a results folder: it has no readable {_MARKER}."
            ) from None
        if version > FORMAT:
            raise InputError(
                f"{self.path} is from a newer tlkit; this one reads format {FORMAT}. Upgrade."
            )


def _write_unless_edited(path: Path, text: str, comment: str, is_ours: bool = False) -> None:
    """A first line holds the checksum of the rest. Beside an edited file goes `NAME-as-run`."""
    stamped = f"{comment} {_stamp(text.encode())}\n{text}"
    if is_ours or _is_unedited(path):
        write_text(path, stamped)
        if _is_unedited(_as_run(path)):
            _as_run(path).unlink(missing_ok=True)
    elif _is_unedited(_as_run(path)):
        write_text(_as_run(path), stamped)
        _log.info("%s is yours, so this run's is %s", path, _as_run(path).name)
    else:
        raise InputError(f"{path} and {_as_run(path).name} were both edited. Choose another --out.")


def _is_unedited(path: Path) -> bool:
    if not path.exists():
        return True
    first, _, rest = path.read_bytes().replace(b"\r\n", b"\n").partition(b"\n")
    return first.endswith(_stamp(rest).encode())


def _stamp(content: bytes) -> str:
    return (
        f"Written by tlkit, which never replaces it once you edit it ({zlib.crc32(content):08x})."
    )


def _as_run(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-as-run")
