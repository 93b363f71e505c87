import json

import numpy as np
import pytest

import tlkit
from support import shell
from tlkit.testing import blobs


@pytest.mark.parametrize(
    "name", ["rescale", "my-solver", "my-dataset", "my-protocol", "my-evaluator", "my-scorer"]
)
def test_a_plugin_passes_its_checks(name, old_plugins):
    result = shell("check", name, "--plugin", old_plugins[name])
    assert result.exit_code == 0, result.output


def test_plugins_of_every_kind_work_together(old_plugins):
    files = [word for path in old_plugins.values() for word in ("--plugin", path)]
    parts = [f"--{kind}=my-{kind}" for kind in ("dataset", "protocol", "evaluator")]
    options = "--tune=my-scorer", "--no-baselines", "--repeats=1", "--format=json"
    result = shell("compare", "my-solver", "rescale", *files, *parts, *options)
    scores = [trial["scores"]["my-evaluator"] for trial in json.loads(result.stdout)["trials"]]
    assert len(scores) == 6
    assert min(scores) > 0.8


@pytest.mark.parametrize("name", ["rescale", "my-solver", "holder", "delegator"])
def test_a_solver_fits_saves_and_loads(name, old_registry, tmp_path):
    problem = blobs(shift=0.5)
    model = tlkit.fit(name, problem.source, problem.target, registry=old_registry)
    assert problem.accuracy(model) > 0.9
    model.save(tmp_path / "model.tlkit")
    loaded = tlkit.load(tmp_path / "model.tlkit", old_registry)
    np.testing.assert_array_equal(loaded.predict(problem.target), model.predict(problem.target))
