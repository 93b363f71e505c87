import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"
SCRIPTS = sorted(path for path in FOLDER.glob("*.py") if "\n    main(" in path.read_text("utf-8"))

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they read peak memory from /proc")


def run(script, *arguments):
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_prints_its_tables(script):
    done = run(script, "--tiny")
    assert done.returncode == 0, done.stderr
    assert "|---|" in done.stdout


def test_a_mistyped_part_fails_before_any_other_runs():
    done = run(FOLDER / "speed.py", "frames", "framse", "--tiny")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no part framse" in done.stderr
