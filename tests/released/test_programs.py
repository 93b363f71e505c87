"""Programs that follow an earlier manual keep working, or the changelog says what to change."""

import itertools
import re
import runpy
from pathlib import Path

import pytest

from pages import ROOT, follow, read
from support import shell

HERE = Path(__file__).parent


def code_of(page):
    return [b.code for b in read(page) if not b.mark and (b.file or b.language in ("python", "sh"))]


def is_still_in_the_manual(page):
    """The manual's own tests then run it."""
    today = ROOT / ("" if page.stem == "README" else "docs") / page.name
    return today.exists() and code_of(today)[: len(code_of(page))] == code_of(page)


def run_command(*words):
    result = shell(*words)
    assert result.exit_code == 0, f"{words}\n{result.output}"
    return result.output


@pytest.mark.parametrize(
    "page", sorted(HERE.glob("*/programs/*.md")), ids=lambda p: f"{p.parts[-3]}-{p.stem}"
)
def test_a_program_runs(page, tmp_path, monkeypatch):
    if is_still_in_the_manual(page):
        pytest.skip("today's manual has the same code")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    follow(read(page), run_command)


@pytest.mark.parametrize("path", sorted(HERE.glob("*/names.txt")), ids=lambda p: p.parent.name)
def test_the_changelog_names_every_public_name_that_has_gone(path):
    """It may name the module, class or component in place of each member."""
    today = runpy.run_path(str(HERE / "write.py"))["public_names"](ROOT)
    present = {start for name in today for start in starts_of(name)}
    since = (ROOT / "CHANGELOG.md").read_text("utf-8").partition(f"## {path.parent.name}")[0]
    mentioned = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`(.+?)`", since))))
    gone = {
        next(start for start in starts_of(name) if start not in present)
        for name in set(path.read_text("utf-8").split()) - present
    }
    assert sorted(name for name in gone if name.rpartition(".")[2] not in mentioned) == []


def starts_of(name):
    return itertools.accumulate(name.split("."), "{}.{}".format)
