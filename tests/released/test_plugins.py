import json
from pathlib import Path

import numpy as np
import pytest

import tlkit
from support import shell
from tlkit.testing import blobs

HERE = Path(__file__).parent
each_release = pytest.mark.parametrize("release", sorted(p.name for p in HERE.glob("*.*.*/")))


@each_release
@pytest.mark.parametrize("kind", ["solver", "dataset", "protocol", "evaluator", "scorer"])
def test_a_plugin_passes_its_checks(release, kind, plugins_of):
    result = shell("check", f"my-{kind}", "--plugin", plugins_of(release)[f"my-{kind}"])
    assert result.exit_code == 0, result.output


@each_release
def test_plugins_of_every_kind_work_together(release, plugins_of):
    files = [word for path in plugins_of(release).values() for word in ("--plugin", path)]
    parts = [f"--{kind}=my-{kind}" for kind in ("dataset", "protocol", "evaluator")]
    options = "--tune=my-scorer", "--no-baselines", "--repeats=1", "--format=json"
    result = shell("compare", "my-solver", "rescale", *files, *parts, *options)
    scores = [trial["scores"]["my-evaluator"] for trial in json.loads(result.stdout)["trials"]]
    assert len(scores) == 6
    assert min(scores) > 0.8


@pytest.mark.parametrize(
    "name", ["rescale", "my-solver", "holder", "delegator", "assembler", "committee"]
)
def test_a_solver_fits_saves_and_loads(name, registry_of, tmp_path):
    registry = registry_of("0.2.0")
    problem = blobs(shift=0.5)
    model = tlkit.fit(name, problem.source, problem.target, registry=registry)
    assert problem.accuracy(model) > 0.9
    model.save(tmp_path / "model.tlkit")
    loaded = tlkit.load(tmp_path / "model.tlkit", registry)
    np.testing.assert_array_equal(loaded.predict(problem.target), model.predict(problem.target))
