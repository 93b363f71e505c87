"""Follows the examples of a page of the manual. CONTRIBUTING.md describes the marks."""

import contextlib
import io
import re
import shlex
import sys
import types
from pathlib import Path

import attrs
import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
WALK_THROUGHS = ["new-site", "calibration-transfer", "emg-recalibration", "new-method"]
NUMBER = r"(?<![\w.])\d+(?:\.\d+)?"


@attrs.frozen
class Block:
    where: str
    language: str
    code: str
    file: str | None = None
    mark: str | None = None


def blocks_of(text, name):
    mark = None
    for token in MarkdownIt().parse(text):
        if token.type == "fence":
            title = re.search(r'title="(.+?)"', token.info)
            where, language = f"{name}:{token.map[0] + 1}", token.info.partition(" ")[0]
            yield Block(where, language, token.content, title and title[1], mark)
        comment = re.fullmatch(r"<!-- test: (.+) -->\s*", token.content)
        mark = comment and comment[1]
        assert mark in (None, "skip", "output"), f"{name}: unknown mark {mark}"


def read(page):
    return blocks_of(page.read_text("utf-8"), page.name)


def follow(blocks, run_command):
    """Run blocks in the current folder and a fresh `__main__`, which is returned.

    `run_command` takes the words after `tlkit`, and gives all that they print.
    """
    main, printed = types.ModuleType("__main__"), ""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", main)
        for block in blocks:
            if block.mark == "skip":
                continue
            if block.mark == "output":
                absent = [line for line in block.code.splitlines() if not shows(printed, line)]
                assert not absent, f"{block.where}: {absent} is not in\n{printed}"
            elif block.file:
                Path(block.file).write_text(block.code, "utf-8")
            elif block.language == "python":
                with contextlib.redirect_stdout(io.StringIO()) as stream:
                    exec(compile(block.code, block.where, "exec"), vars(main))
                printed = stream.getvalue()
            elif block.language == "sh":
                lines = [line for line in block.code.splitlines() if line.startswith("tlkit ")]
                printed = "".join(run_command(*shlex.split(line)[1:]) for line in lines)
    return main


def shows(printed, line):
    """Whether a line was printed, but for spacing, `...` and rounding on another machine."""
    line = " ".join(line.split())
    pattern = f"({NUMBER})".join(
        ".*".join(map(re.escape, text.split("..."))) for text in re.split(NUMBER, line)
    )
    numbers = pytest.approx([float(number) for number in re.findall(NUMBER, line)], rel=0.05)
    matches = (re.fullmatch(pattern, " ".join(other.split())) for other in printed.splitlines())
    return not line or any(m and list(map(float, m.groups())) == numbers for m in matches)
