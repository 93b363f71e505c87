"""The field benchmark: its recipes, downloads, fixed splits and reference."""

import functools
import http.server
import runpy
import shutil
import threading
import zipfile
from pathlib import Path

import attrs
import numpy as np
import pooch
import pytest
import scipy
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import tlkit
from support import DATA
from tlkit.cli.app import app
from tlkit.registry import installed
from tlkit.study.results import with_published
from tlkit.testing import blobs
from tlkit_datasets import field, files
from tlkit_datasets.catalogue import CATALOGUE
from tlkit_datasets.field import loading
from tlkit_protocols.field import FieldPairs, FieldReshared, FieldShares, FieldShots

pytest.importorskip("pandas")

BY_NAME = {collection.name: collection for collection in field.COLLECTIONS}
needs_files = pytest.mark.skipif(not (DATA / "field/raw").is_dir(), reason="needs $TLKIT_DATA")


@pytest.fixture
def host(tmp_path, monkeypatch):
    """An empty cache, and a tier of two collections whose host has only a made-up wine's files."""
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("TLKIT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    installed()  # It is cached, and must hold every collection.
    monkeypatch.setattr(field, "COLLECTIONS", [BY_NAME["abalone"], BY_NAME["wine"]])
    (folder := tmp_path / "host" / CATALOGUE["wine"].source.replace("@", "/")).mkdir(parents=True)
    rng, pinned, arrays = np.random.default_rng(0), {}, {}
    for colour in "red", "white":
        table, path = rng.integers(100, size=(40, 12)), folder / f"winequality-{colour}.csv"
        np.savetxt(path, table, "%d", ",")
        pinned[path.name] = [2e6, pooch.file_hash(str(path))]
        arrays[colour] = {"X": table[:, :11], "y": table[:, 11]}
    monkeypatch.setitem(loading.pins(), "wine", {"digest": loading.digest(arrays), "files": pinned})
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "host")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(files, "GITHUB", f"http://127.0.0.1:{server.server_port}")
        yield folder
        server.shutdown()


def test_a_tier_says_its_size_builds_once_and_names_what_it_lacks(host, monkeypatch):
    said = []
    monkeypatch.setattr(loading._log, "warning", lambda text, *parts: said.append(text % parts))
    results = tlkit.compare("source-only", dataset="field-values", published=False)
    assert said[0].startswith("field-values: downloading 4.2 MB into")
    assert "could not download" in results.left_out["abalone"]
    assert [(t.dataset, t.status) for t in results.trials] == [("wine", "ok")] * 20
    assert "Modeling wine preferences" in results.render("bibtex")
    shutil.rmtree(host), shutil.rmtree(host.parents[3] / "cache/field/raw")
    assert BY_NAME["wine"]().load().domains["red"].X.shape == (40, 11)


@pytest.mark.parametrize(("pinned", "cause"), [(True, "wrong checksum"), (False, "not those")])
def test_a_changed_file_is_refused_by_its_checksum_or_its_arrays(host, pinned, cause):
    lines = (path := host / "winequality-red.csv").read_text().splitlines()
    path.write_text("\n".join([lines[1], lines[0], *lines[2:]]))
    if not pinned:
        loading.pins()["wine"]["files"] = {}
    with pytest.raises(tlkit.Unavailable, match=cause):
        BY_NAME["wine"]().load()
    assert not (host.parents[3] / "cache/field/values/wine").exists()


def test_prepared_arrays_that_lack_a_domain_are_refused(host):
    BY_NAME["wine"]().load()
    (host.parents[3] / "cache/field/values/wine/red.npz").unlink()
    with pytest.raises(tlkit.Unavailable, match="Delete that folder"):
        BY_NAME["wine"]().load()


def test_recordings_come_from_the_archive_of_their_commit(host, monkeypatch):
    monkeypatch.setattr(files, "ARCHIVES", files.GITHUB)
    repository, commit = CATALOGUE["spoken-digits"].source.split("@")
    (folder := host.parents[2] / repository / "archive").mkdir(parents=True)
    scipy.io.wavfile.write(sound := folder / "sound.wav", 8000, np.int16([1, 2, 3]))
    with zipfile.ZipFile(folder / f"{commit}.zip", "w") as archive:
        archive.write(sound, "top/recordings/seven.wav")
        archive.write(sound, "top/others/eight.wav")
    [(name, signal)] = files.Files(CATALOGUE["spoken-digits"]).recordings("recordings")
    assert (name, signal.tolist()) == ("seven", [1, 2, 3])


def test_every_collection_has_a_recipe_pins_and_a_credit():
    digested = {key for key, pinned in loading.pins().items() if "digest" in pinned}
    assert {c.key for c in field.COLLECTIONS} == digested
    assert all(
        loading.recipe_for(CATALOGUE[c.key]) and c.papers[0].title for c in field.COLLECTIONS
    )
    counts = [sum(c.part_of == tier.name for c in field.COLLECTIONS) for tier in field.TIERS]
    assert counts == [47, 18, 20, 3]


@needs_files
@pytest.mark.parametrize(
    "name", ["heart-hospitals", "vote-regions", "posture-rooms", "etch-runs", "air", "temperature"]
)
def test_a_recipe_gives_its_pinned_arrays(name):
    layout, mean = loading.digest(loading.built(files.Files(CATALOGUE[name])))
    assert [layout, pytest.approx(mean, abs=1e-6)] == loading.pins()[name]["digest"]


def test_a_tone_lands_in_its_band():
    from tlkit_datasets.field.classes import vibration_features

    features = vibration_features(np.sin(2 * np.pi * 88 / 1024 * np.arange(2500)))
    assert features[:, :32].argmax(axis=1).tolist() == [5, 5]
    np.testing.assert_allclose(features[0, 32:], [0.5**0.5, -1.5, 0, 2**0.5], atol=1e-9)


# The gain of `source-only` with 1-NN, which has no defaults to change, by a separate
# implementation of the tasks and the reference in scikit-learn alone.
@needs_files
@pytest.mark.parametrize(
    ("protocol", "gain"), [("field-unlabelled", -18.5), ("field-reshared", -12.0)]
)
def test_the_tasks_and_the_reference_stay_as_they_were_published(protocol, gain):
    method = {"name": "source-only", "classifier": "1nn"}
    study = {"dataset": "penguins-islands", "protocol": protocol, "published": False}
    gains = {s.method: s.gain for s in tlkit.compare([method], **study).summary}
    assert 100 * gains["source-only"] == pytest.approx(gain, abs=0.01)


def numbered(count, classes=3):
    """Rows whose one feature is their number."""
    return tlkit.Labelled(np.arange(count, dtype=float)[:, None], np.arange(count) % classes)


def splits(protocol, source, target, seed=0):
    return list(protocol.splits(source, target, np.random.default_rng(seed)))


def test_shots_are_fixed_and_never_scored_and_unknown_classes_are_left_out():
    [split], [again] = (splits(FieldShots(), numbered(9), numbered(200, 4), s) for s in (0, 1))
    parts = split.task.shots, split.task.target, split.scored
    assert [len(part) for part in parts] == [20, 55, 75]
    assert sorted(np.vstack([p.X for p in parts]).ravel()) == [n for n in range(200) if n % 4 < 3]
    assert np.array_equal(split.task.shots.X, again.task.shots.X)
    with pytest.raises(tlkit.InputError, match="79 rows are too few"):
        splits(FieldShots(), numbered(9), numbered(79))


def test_known_shares_are_approximate_and_rule_no_class_out():
    [split] = splits(FieldShares(), numbered(9), numbered(500, 2))
    assert 0 < np.abs(split.task.shares - [0.5, 0.5, 0]).max() < 0.1
    assert split.task.shares[2] == pytest.approx(0.5 / 101.5)


def test_reshared_targets_have_their_stated_shares():
    cuts = [split.scored.y for split in splits(FieldReshared(), numbered(8, 4), numbered(1200, 4))]
    counts = [sorted(np.bincount(y, minlength=4).tolist()) for y in cuts]
    assert counts[1:4] == [[20, 20, 20, 240], [0, 0, 150, 150], [0, 0, 0, 300]]
    assert len(cuts[4]) == 20


def test_drawn_values_keep_scored_samples_out_of_the_source_and_line_up_pairs():
    number = np.arange(30.0)[:, None]
    y = np.c_[number + 0.25, number + 0.5]
    domains = {
        "a": tlkit.Domain(number, y, samples=np.arange(30)),
        "b": tlkit.Domain(number[::-1], y[::-1], samples=np.arange(30)[::-1]),
    }
    suite = FieldPairs().arranged(tlkit.Suite(domains))
    assert len(suite.tasks) == 10
    for turn, names in enumerate(suite.tasks):
        source, target = (d.encoded(d.response())[0] for d in map(suite.domains.get, names))
        [split] = splits(FieldPairs(pairs=5), source, target)
        assert sorted(np.r_[source.X, split.scored.X].ravel()) == list(range(30))
        assert np.array_equal(split.task.pairs.source, split.task.pairs.target)
        assert set((split.scored.y - split.scored.X).ravel()) == {[0.25, 0.5][turn % 2]}


@pytest.mark.parametrize("classes", [2, 3])
def test_the_reference_is_scikit_learns_two_models_with_weighted_shots(classes):
    problem = blobs(classes=classes, shift=2)
    X, y = (np.concatenate(parts) for parts in zip(problem.source, problem.shots, strict=True))
    count = len(problem.source[1])
    weights = np.where(np.arange(len(y)) < count, 1, count / 2 / (len(y) - count))
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    linear.fit(X, y, logisticregression__sample_weight=weights)
    forest = RandomForestClassifier(100, min_samples_leaf=2, random_state=0).fit(X, y, weights)
    task = tlkit.Task(*(tlkit.Labelled(*rows) for rows in (problem.source,) * 2 + (problem.shots,)))
    found = tlkit.Registry.discover().resolve("reference").fit(task, None)
    expected = (linear.predict_proba(problem.target) + forest.predict_proba(problem.target)) / 2
    np.testing.assert_allclose(found.predict_proba(problem.target), expected, atol=1e-6)


def test_the_reference_for_values_is_ridge_and_ignores_where_pairs_differ():
    rng = np.random.default_rng(0)
    X, shift = rng.normal(size=(60, 8)), rng.normal(size=8)
    y = X @ rng.normal(size=8) + rng.normal(size=60)
    fit = functools.partial(tlkit.fit, "reference", (X[:50], y[:50]), response="values")
    scaled = StandardScaler().fit(X[:50]).transform(X)
    penalty = RidgeCV(np.logspace(-9, 2, 34) * 40).fit(scaled[:50], y[:50]).alpha_
    ridge = Ridge(penalty).fit(scaled, y, np.repeat([0.6, 3], [50, 10]))
    np.testing.assert_allclose(fit(shots=(X[50:], y[50:])).predict(X), ridge.predict(scaled))
    model = fit(pairs=(X[:5], X[:5] + shift))
    np.testing.assert_allclose(model.predict(X + 3 * shift), model.predict(X))


@needs_files
def test_the_shipped_scores_join_a_comparison_and_its_reference_is_theirs():
    results = tlkit.compare("source-only", dataset="penguins-islands")
    assert not results.left_out
    assert "skada-kliep" in [summary.method for summary in results.summary if summary.published]
    shipped = tlkit.load_results(field.HERE / "scores/field/field-unlabelled.json.gz")
    theirs = {trial.task: trial.scores["accuracy"] for trial in shipped.by_method()["reference"]}
    for trial in results.by_method()["reference"]:
        assert trial.scores["accuracy"] == pytest.approx(theirs[trial.task], abs=0.03)


@pytest.mark.parametrize(
    "path", sorted(field.HERE.glob("scores/*/*.gz")), ids=lambda p: f"{p.parent.name}/{p.name}"
)
def test_every_shipped_row_joins_a_run_on_its_splits(path):
    """The published baseline stands in for the run, so nothing is scored on a test tier."""
    shipped = tlkit.load_results(path).findings()
    entries = [e for e in shipped.entries if e.kind != "solver" or e.name == "reference"]
    run = attrs.evolve(shipped, entries=entries, trials=shipped.by_method()["reference"])
    joined = with_published(run, [shipped])
    assert not joined.left_out
    assert joined.by_method() == shipped.by_method()


def test_the_page_of_results_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/write_field_results.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run that script again"


def test_collections_are_shown_with_their_tier_and_not_listed():
    def printed(*words):
        return CliRunner().invoke(app, words).output

    assert "field-test" in printed("list")
    assert "heart-hospitals" not in printed("list") + printed("list", "plugins")
    assert "heart-hospitals" in printed("show", "field")
    assert "Janosi" in printed("show", "heart-hospitals")


@needs_files
def test_a_protocol_that_suits_no_task_is_named():
    with pytest.raises(tlkit.InputError, match="suits the protocol field-pairs"):
        tlkit.compare("source-only", dataset="wine", protocol="field-pairs")
