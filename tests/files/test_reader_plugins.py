"""A stranger's file format works wherever a built-in one does."""

from pathlib import Path

import pandas as pd
import pytest

import tlkit
from support import shell

PLUGIN = """
import tlkit

class Pairs(tlkit.Reader):
    name, suffixes = "pairs-reader", (".kv",)

    def read(self, file):
        with file.open_text() as lines:
            return [dict(pair.split("=") for pair in line.split()) for line in lines]

@tlkit.hookimpl
def tlkit_readers():
    return [Pairs]
"""
LABELS = ["ill", "well"] * 20


@pytest.fixture
def registry():
    Path("kv.py").write_text(PLUGIN)
    for name, shift in ("s.kv", 0), ("t.kv", 0.25):
        rows = (f"a={n % 2 * 9 + n / 50 + shift} label={LABELS[n]}\n" for n in range(40))
        Path(name).write_text("".join(rows))
    return tlkit.Registry.discover().with_files(["kv.py"])


def test_in_python(registry):
    model = tlkit.fit("source-only", "s.kv", registry=registry)
    model.save("m.tlkit")
    for found in model, tlkit.load("m.tlkit", registry):
        assert found.predict("t.kv").tolist() == LABELS
    assert tlkit.diagnose("s.kv", "t.kv", registry=registry).features[0].name == "a"
    results = tlkit.compare(["source-only"], source="s.kv", target="t.kv", registry=registry)
    assert results.trials[0].scores["accuracy"] == 1


def test_the_manuals_example(registry):
    page = (Path(__file__).parents[2] / "docs/own-data.md").read_text("utf-8")
    Path("stata.py").write_text(page.partition('title="stata.py"')[2].partition("```")[0])
    pd.DataFrame({"a": [0.5, 9.5] * 20, "label": LABELS}).to_stata("s.dta", write_index=False)
    model = tlkit.fit("source-only", "s.dta", registry=registry.with_files(["stata.py"]))
    assert model.predict("t.kv").tolist() == LABELS


def test_in_the_shell(registry):
    shell("fit", "source-only", "--source=s.kv", "--out=m.tlkit", "--plugin=kv.py")
    assert shell("predict", "m.tlkit", "t.kv", "--plugin=kv.py").stdout.split()[1:] == LABELS
    assert "pairs-reader" in shell("list", "readers", "--plugin=kv.py").stdout


def test_a_reader_is_chosen_by_name_and_its_errors_name_the_file(registry):
    Path("s.kv").rename("s.csv")
    files = {"format": "pairs-reader"}
    assert tlkit.fit("source-only", "s.csv", files=files, registry=registry).columns == ("a",)
    Path("s.csv").write_text("a label")
    with pytest.raises(tlkit.InputError, match=r"Cannot read s\.csv"):
        tlkit.fit("source-only", "s.csv", files=files, registry=registry)
