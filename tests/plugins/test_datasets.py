import functools
import hashlib
import http.server
import threading

import numpy as np
import pooch
import pytest
from sklearn.datasets import load_digits

import tlkit
from tlkit_datasets import Bikes, Corn, Digits, EmgShift, OfficeCaltechSurf, Tablets, standard
from tlkit_datasets.files import fetch, places

CONTENT = b"published bytes"
SHA256 = hashlib.sha256(CONTENT).hexdigest()
# Long et al. 2013, in the datasets' order of tasks.
PUBLISHED_1NN = {
    "office-caltech-surf": [
        *(23.70, 25.76, 25.48, 26.00, 29.83, 25.48),
        *(19.86, 22.96, 59.24, 26.27, 28.50, 63.39),
    ],
    "coil20": [83.61, 82.78],
    "usps-mnist": [44.70, 65.94],
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty cache and an empty $TLKIT_DATA."""
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("TLKIT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path


@pytest.fixture
def server(home):
    (home / "f.mat").write_bytes(CONTENT)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=home)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}/"
        httpd.shutdown()


def test_a_download_is_cached(home, server):
    file = f"{server}f.mat", SHA256, "set/f.mat"
    assert fetch(*file) == home / "cache" / "set" / "f.mat"
    (home / "f.mat").unlink()
    assert fetch(*file).read_bytes() == CONTENT


def test_a_changed_download_is_not_kept(home, server):
    with pytest.raises(tlkit.InputError, match="wrong checksum"):
        fetch(f"{server}f.mat", "0" * 64, "set/f.mat")
    assert not list((home / "cache" / "set").iterdir())


def test_a_failed_download_says_what_to_put_where(server):
    with pytest.raises(tlkit.InputError, match=r"gone\.mat.*\$TLKIT_DATA/set/"):
        fetch(f"{server}gone.mat", SHA256, "set/gone.mat")


def test_the_users_folder_comes_first_and_is_checked(home, server):
    own = home / "data" / "set" / "f.mat"
    own.parent.mkdir(parents=True)
    own.write_bytes(CONTENT)
    assert fetch(f"{server}f.mat", SHA256, "set/f.mat") == own
    own.write_bytes(b"edited")
    with pytest.raises(tlkit.InputError, match="wrong checksum"):
        fetch(f"{server}f.mat", SHA256, "set/f.mat")
    assert own.read_bytes() == b"edited"


def test_digits_are_two_real_collections_on_one_scale():
    optical, mfeat = Digits().load().domains.values()
    assert np.array_equal(optical.X, load_digits().data)
    assert (mfeat.X.shape, mfeat.X.min(), mfeat.X.max()) == ((2000, 64), 0, 16)
    results = tlkit.compare("source-only", settings={"source-only.classifier": "1nn"})
    assert all(0.45 < trial.scores["accuracy"] < 0.6 for trial in results.trials)


@pytest.mark.parametrize("name", PUBLISHED_1NN)
def test_1nn_gives_the_published_figures(benchmark_data, name):
    settings = {"source-only.classifier": "1nn"}
    results = tlkit.compare("source-only", dataset=benchmark_data(name), settings=settings)
    assert [round(100 * t.scores["accuracy"], 2) for t in results.trials] == PUBLISHED_1NN[name]


def test_preprocessing_can_be_turned_off(benchmark_data):
    benchmark_data("office-caltech-surf")
    assert OfficeCaltechSurf().load().preprocessing
    assert not OfficeCaltechSurf(preprocess=False).load().preprocessing


def test_reviews_have_twelve_learnable_tasks(benchmark_data):
    results = tlkit.compare("source-only", dataset=benchmark_data("amazon-reviews"))
    assert [trial.scores["accuracy"] > 0.65 for trial in results.trials] == [True] * 12


def test_emg_features_of_a_known_window():
    window = np.array([[[1.0, -2, 3, 4, 0]]])
    assert standard.hudgins(window).tolist() == [[2, 2, 2, 13]]
    assert standard.logvar(window)[0, 0] == pytest.approx(np.log(4.56 + 0.001))


def test_emg_windows_stay_within_recordings_and_carry_their_repetition(home):
    subject = home / "data" / "emg-shift" / "ElectrodeShift" / "subject7"
    for session in "training", "trial_1", "trial_2":
        (subject / session).mkdir(parents=True)
        for gesture in 0, 4:
            samples = np.full((99, 8), gesture + 1)
            np.savetxt(subject / session / f"R_0_C_{gesture}.csv", samples, "%d", ",")
    suite = EmgShift().load()
    assert suite.tasks == [("subject7-before", "subject7-after")]
    after = suite.domains["subject7-after"]
    assert after.X[:, 0].tolist() == [1, 1, 1, 5, 5, 5] * 2
    assert after.y.tolist() == (["Hand_Close"] * 3 + ["Wrist_Flexion"] * 3) * 2
    assert after.groups.tolist() == ["trial_1/0"] * 6 + ["trial_2/0"] * 6
    with pytest.raises(tlkit.InputError, match="no subject 3"):
        EmgShift(subjects=[3]).load()


def test_emg_without_data_says_how_to_get_it(home):
    with pytest.raises(tlkit.InputError, match="git clone"):
        EmgShift().load()


def test_bikes_is_embedded_with_whole_days_as_groups(home):
    suite = Bikes().load()
    old, new = suite.domains["2011"], suite.domains["2012"]
    assert (suite.response, old.X.shape, new.X.shape) == ("values", (1733, 8), (1774, 8))
    assert old.y[:3].tolist() == [16, 40, 32]  # The published file's first hours.
    hours = old.X[:, old.columns.index("hour")]
    assert len(set(zip(old.groups, hours, strict=True))) == len(hours)
    assert len(set(old.groups) | set(new.groups)) == 147


@pytest.mark.parametrize(
    ("dataset", "file", "shape", "means"),
    [
        (Corn, "corn.mat", (80, 700), [10.23, 3.50, 8.67, 64.70]),
        (Tablets, "shootout.RData", (655, 597), 189.85),
    ],
)
def test_spectrometers_measured_the_same_samples(dataset, file, shape, means):
    if not any(path for folder in places("") for path in folder.rglob(file)):
        pytest.skip(f"{file} is not in $TLKIT_DATA")
    first, *others = dataset().load().domains.values()
    np.testing.assert_allclose(first.y.mean(axis=0), means, atol=0.01)
    for other in others:
        assert other.X.shape == shape
        np.testing.assert_array_equal(other.samples, first.samples)
        assert np.corrcoef(other.X.mean(axis=1), first.X.mean(axis=1))[0, 1] > 0.9


def test_a_copy_in_another_datasets_folder_is_used(home):
    (folder := home / "data" / "other").mkdir(parents=True)
    (folder / "f.mat").write_bytes(CONTENT)
    assert fetch("", SHA256, "set/f.mat", "other/f.mat") == folder / "f.mat"
