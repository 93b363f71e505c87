"""What imports what."""

import graphlib
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import tlkit
from tlkit.testing import blobs


def test_no_files_import_each_other_in_a_circle():
    plugins = [folder.name for folder in (Path(__file__).parents[2] / "plugins").glob("tlkit_*")]
    graph = grimp.build_graph("tlkit", *plugins, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100


def imported_by(*words):
    command = [sys.executable, "-X", "importtime", "-m", "tlkit", *map(str, words)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.parametrize("method", ["auto", "rtl", "em-slgmm", "tca"])
def test_predicting_imports_nothing_that_only_fitting_needs(tmp_path, method):
    blobs(shift=3).fit(method).save(model := tmp_path / "m.tlkit")
    (rows := tmp_path / "rows.csv").write_text("1.5,2,3,4,5,6\n2.5,2,3,4,5,7\n")
    assert len(tlkit.load(model).predict(rows)) == 2
    heavy = {"sklearn", "scipy.optimize", "scipy.stats", "matplotlib", "pandas", "skops"}
    assert imported_by("predict", model, rows) & heavy == set()
