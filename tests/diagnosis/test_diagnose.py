import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from typer.testing import CliRunner

import tlkit
from support import shell
from tlkit.cli.app import app

HOSTILE = '<script>document.title="x"</script><img src=x>{{ 7*7 }}\x1b[2J'


def rows(count, seed, offset=0.0, share=0.5):
    """The first two of six columns tell the class."""
    rng = np.random.default_rng(seed)
    y = (rng.random(count) < share).astype(int)
    return rng.normal(size=(count, 6)) + 2.5 * y[:, None] * (np.arange(6) < 2) + offset, y


def width(estimate):
    return np.mean(estimate.high - estimate.low)


def holds(estimate, truth):
    return np.all((estimate.low <= truth) & (truth <= estimate.high))


SOURCE = rows(300, 0)


def test_without_a_shift_it_says_so_and_is_sure():
    (X, y), model = rows(300, 1), tlkit.fit("source-only", SOURCE)
    found = tlkit.diagnose(SOURCE, X)
    assert (found.verdict, found.shifted, found.data_errors) == ("no shift", False, [])
    assert holds(found.accuracy, np.mean(model.predict(X) == y))
    assert holds(found.shares, np.bincount(y) / len(y))
    assert width(found.accuracy) < 0.1
    assert found.trusted
    assert str(found).startswith("Yes")
    assert "No adaptation is needed" in str(found)


def test_new_shares_are_told_from_a_new_instrument():
    X, y = rows(300, 1, share=0.9)
    found = tlkit.diagnose(SOURCE, X)
    assert found.verdict == "label shift"
    assert found.shares.value[1] == pytest.approx(y.mean(), abs=0.06)
    assert tlkit.diagnose(SOURCE, rows(300, 1, offset=2)[0]).verdict == "measurement shift"


def test_shots_reveal_that_the_same_rows_have_other_labels():
    X, y = rows(300, 1)
    found = tlkit.diagnose(SOURCE, X[41:], shots=(X[:41], 1 - y[:41]))
    assert not found.shifted
    assert found.accuracy.value < 0.15
    assert found.trusted is False
    assert "other answers. Label more" in " ".join(str(found).split())


def test_any_model_is_evaluated_by_its_answers():
    X, y = rows(300, 1, offset=2)
    constant = DummyClassifier(strategy="constant", constant=0).fit(*SOURCE)
    for model in tlkit.fit("auto", SOURCE, X), LogisticRegression().fit(*SOURCE), constant:
        found = tlkit.diagnose(SOURCE, X, model=model)
        assert holds(found.accuracy, accuracy := np.mean(model.predict(X) == y))
        assert found.accuracy.value == pytest.approx(accuracy, abs=0.15)  # `auto` is modest.


def test_a_column_that_the_model_relies_on_ranks_above_one_that_moved_further():
    X = rows(300, 1, offset=np.array([0, 1.5, 0, 0, 2, 0]))[0]
    first, second, *rest = tlkit.diagnose(SOURCE, X).features
    assert (first.name, second.name) == ("2", "5")
    assert first.moved < second.moved
    assert first.reliance > 5 * second.reliance
    assert not any(feature.is_clear for feature in rest)


def test_reliance_shows_even_if_the_column_is_constant_or_far_off_in_the_target():
    for factor in 0, 1e-3, 1e3:
        X = rows(300, 1)[0] * [factor, 1, 1, 1, 1, 1] + [50, 0, 0, 0, 0, 0]
        first = tlkit.diagnose(SOURCE, X).features[0]
        assert (first.name, first.reliance) == ("1", pytest.approx(0.45, abs=0.15))


def test_groups_are_not_taken_for_independent_rows():
    def patients(seed):
        X, y = rows(300, seed)
        groups = np.arange(300) // 25
        X += np.random.default_rng(seed + 99).normal(size=(12, 6))[groups]
        return pd.DataFrame(X).add_prefix("x").assign(label=y, patient=groups + 100 * seed)

    source, target = patients(0), patients(1).drop(columns="label")
    assert tlkit.diagnose(source, target, ignore="patient").shifted
    found = tlkit.diagnose(source, target, group="patient")
    assert not found.shifted
    assert not any(feature.is_clear for feature in found.features)


def test_values_get_an_error_and_a_mean_for_each_output():
    def measured(seed, offset):
        X = rows(200, seed)[0]
        y = X[:, :2] * [1, 100] + np.random.default_rng(seed + 9).normal(0, [0.3, 30], (200, 2))
        return X + offset, y

    source, (X, y) = measured(0, 0), measured(1, 2)
    errors = np.sqrt(np.mean((tlkit.fit("source-only", source).predict(X) - y) ** 2, axis=0))
    blind, found = (tlkit.diagnose(source, X, shots=shots) for shots in (None, (X[:40], y[:40])))
    assert found.accuracy is found.shares is None
    assert found.error.value == pytest.approx(errors, rel=0.1)
    assert holds(found.mean, y.mean(axis=0))
    assert width(found.error) < width(blind.error) / 2
    assert json.loads(found.render("json"))["outputs"] == ["value1", "value2"]


def table(count, seed, **changes):
    X, y = rows(count, seed, **changes)
    ward = np.random.default_rng(seed).choice(["intensive care", "day ward"], count)
    return pd.DataFrame(X, columns=list("abcdef")).assign(ward=ward), np.where(y, "ill", "well")


def boosted(X, y):
    encoder = make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough")
    return make_pipeline(encoder, HistGradientBoostingClassifier(max_iter=20)).fit(X, y)


@pytest.fixture(scope="module")
def adopted():
    source = table(600, 0, share=0.2)
    return tlkit.adopt(boosted(*source), source)


def test_given_every_label_the_figures_are_the_users_own_models(adopted):
    X, y = table(400, 1, share=0.2)
    X.loc[::2, "a"] = np.nan
    found, answers = tlkit.diagnose(adopted, X, shots=(X, y)), adopted.fitted.estimator.predict(X)
    risks = adopted.fitted.estimator.predict_proba(X)[:, 0]
    assert found.positive == "ill"
    assert found.accuracy.low == found.accuracy.high == pytest.approx(np.mean(answers == y))
    assert found.baseline.value == pytest.approx(np.mean(y == "well"))
    assert found.sensitivity.value == pytest.approx(np.mean(answers[y == "ill"] == "ill"))
    assert found.specificity.value == pytest.approx(np.mean(answers[y == "well"] == "well"))
    assert found.auc.value == pytest.approx(roc_auc_score(y == "ill", risks), abs=0.003)


def test_a_summary_of_the_source_serves_as_its_rows_do(adopted):
    X, y = table(400, 1, share=0.2)
    found = tlkit.diagnose(adopted, X)
    assert (found.verdict, found.data_errors, found.trusted) == ("no shift", [], True)
    assert holds(found.accuracy, np.mean(adopted.predict(X) == y))
    broken = tlkit.diagnose(adopted, X.assign(a=100 * X.a, ward=X.ward.where(X.b < 1, "day ward")))
    assert broken.shifted
    assert not broken.trusted
    assert [(error.column, error.kind) for error in broken.data_errors] == [("a", "unit")]
    assert "summary of 600 source rows" in " ".join(str(found).split())
    assert len(set(tlkit.suggest(adopted, X, 5))) == 5


def test_a_model_without_a_source_is_judged_by_labels_alone(adopted):
    (X, y), bare = table(400, 1, share=0.2), adopted.fitted.estimator
    blind, found = (tlkit.diagnose(bare, X, shots=shots) for shots in (None, (X[:99], y[:99])))
    assert (blind.verdict, blind.trusted, blind.features) == ("cannot tell", None, ())
    assert width(found.accuracy) < width(blind.accuracy) / 2
    assert holds(found.accuracy, np.mean(bare.predict(X) == y))


def test_without_a_source_every_part_has_the_same_positive_class():
    (X, y), bare = rows(200, 1, share=0.75), LogisticRegression().fit(*SOURCE)
    found = tlkit.diagnose(bare, X, by=y)
    assert [found.positive, *(part.positive for part in found.by.values())] == [0, 0, 0]
    assert tlkit.diagnose(bare, X, shots=(X, y)).positive == 0


def test_columns_of_several_files_are_those_of_their_labelled_rows(tmp_path):
    (A, b), X = table(300, 0), table(100, 1)[0]
    labelled, blank = A.assign(label=b), A[:50].assign(a=1e3, ward="morgue", label=None)
    pd.concat([blank, labelled[:100]]).to_csv(first := tmp_path / "1.csv", index=False)
    pd.concat([labelled[100:], blank]).to_csv(second := tmp_path / "2.csv", index=False)
    found, expected = (
        {feature.name: feature.source for feature in tlkit.diagnose(source, X).features}
        for source in ([first, second], labelled)
    )
    assert found == expected


def test_an_adapted_model_is_compared_with_its_source_and_is_not_fitted_again(monkeypatch):
    X = rows(300, 1, offset=2)[0]
    model = tlkit.fit("auto", SOURCE, X)
    monkeypatch.setattr(type(model.solver), "fit", None)
    for given in {"source": model}, {"source": SOURCE, "model": model}:
        found = tlkit.diagnose(target=X, **given)
        assert (found.shifted, found.trusted) == (True, None)
        assert len(tlkit.suggest(target=X, n=3, **given)) == 3


@pytest.mark.parametrize("response", ["classes", "values"])
def test_a_saved_auto_model_is_not_fitted_again_for_shots_or_parts(response, tmp_path, monkeypatch):
    (A, b), (X, y) = rows(100, 0), rows(100, 1, offset=2)
    if response == "values":
        b, y = b + A[:, 0], y + X[:, 0]
    model = tlkit.fit("auto", (A, b), X)
    model.save(path := tmp_path / "auto.tlkit")
    monkeypatch.setattr(type(model.solver), "fit", None)
    for given in {"source": None, "model": path}, {"source": (A, b), "model": path}:
        given |= {"target": X, "shots": (X[:9], y[:9])}
        assert len(tlkit.diagnose(**given, by=np.arange(100) // 50).by) == 2
        assert len(tlkit.suggest(**given, n=3)) == 3


def test_the_interval_widens_with_the_signs_of_a_shift():
    same, moved = (tlkit.diagnose(SOURCE, rows(300, 1, offset=by)[0]) for by in (0, 1.5))
    assert width(moved.accuracy) > 2.5 * width(same.accuracy)
    assert width(moved.shares) > 2 * width(same.shares)
    assert str(moved).startswith(("Only labels can tell", "No,"))


def test_cells_that_were_filled_in_are_no_measurements():
    (A, b), (X, y) = table(400, 0, share=0.35), table(400, 1, share=0.35)
    model, X = tlkit.fit("source-only", (A, b)), X.assign(a=np.nan, b=np.nan)
    found = tlkit.diagnose((A, b), X, model=model)
    assert holds(found.accuracy, np.mean(model.predict(X) == y))
    assert found.accuracy.value < 0.8


def test_known_shares_narrow_the_estimates_and_wrong_ones_are_doubted():
    X = rows(300, 1, offset=1)[0]
    blind, told = (tlkit.diagnose(SOURCE, X, shares=shares) for shares in (None, "equal"))
    assert width(told.shares) < 0.25 < width(blind.shares)
    assert not told.contradicted
    assert "contradict" in str(tlkit.diagnose(SOURCE, rows(300, 1)[0], shares={0: 0.95, 1: 0.05}))


def test_numbers_that_were_stored_as_float32_have_not_moved():
    (A, b), dose = table(300, 0), np.resize([0.1, 0.2, 0.3], 300)
    found = tlkit.diagnose((A.assign(dose=dose), b), A.assign(dose=dose.astype(np.float32)))
    assert max(feature.moved for feature in found.features) == 0


def test_repeated_rows_are_no_shift():
    assert not any(tlkit.diagnose(SOURCE, rows(100, s)[0].repeat(6, 0)).shifted for s in (1, 2))


def test_a_class_that_only_the_shots_have_counts_against_the_model():
    X, y = rows(300, 1)
    y[::2] = 2
    found = tlkit.diagnose(SOURCE, X[60:], shots=(X[:60], y[:60]))
    assert holds(found.shares, np.bincount(y[60:]) / 240)
    assert found.accuracy.high < 0.7


def test_a_subgroup_is_compared_with_the_sources_own(adopted):
    X = table(600, 1, share=0.2)[0]
    X.loc[X.ward == "day ward", "a"] += 3
    for source in adopted, table(600, 0, share=0.2):
        found = tlkit.diagnose(source, X, by="ward").by
        assert (found["day ward"].shifted, found["intensive care"].shifted) == (True, False)
        assert not found["intensive care"].data_errors


def test_a_scheduled_job_fails_only_on_what_it_is_told_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (A, b), (X, y) = table(300, 0), table(450, 1)
    X["month"] = np.repeat(["2026-10", "2026-9", "2026-11"], 150)
    X.loc[300:, "a"] *= 1000
    A.assign(label=b, risk=expit(A.a + A.b - 2.5)).to_csv("old.csv", index=False)
    X = X.assign(risk=expit(X.a + X.b - 2.5))
    X.to_csv("new.csv", index=False), X[:300].to_csv("calm.csv", index=False)
    X.assign(label=y)[:30].to_csv("labels.csv", index=False)
    command = ["diagnose", "--source", "old.csv", "--predictions", "risk", "--by", "month"]
    calm = shell(*command, "--target", "calm.csv", "--fail-on", "errors,shift,accuracy=80%")
    assert calm.exit_code == 0, calm.stderr
    command += ["--target", "new.csv", "--shots", "labels.csv", "--format", "json"]
    failed = shell(*command, "--fail-on", "errors", "--fail-on", "auc<1", "--out", "page.html")
    assert failed.exit_code == 3
    assert "Failed: 2026-11: 'a' is about" in failed.stderr
    assert "The auc is about" in failed.stderr
    by = json.loads(failed.stdout)["by"]
    assert [(name, part["rows"]["shots"]) for name, part in by.items()] == [
        ("2026-9", 0),
        ("2026-10", 30),
        ("2026-11", 0),
    ]
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert page.tags.count("circle") == 3
    assert all(name in page.text for name in ("old.csv", "new.csv", "labels.csv"))
    assert "no condition" in shell(*command, "--fail-on", "accuracy<80").stderr


def test_several_sources_are_ranked():
    sources = {"far": rows(150, 2, offset=3), "near": rows(150, 3), "middle": rows(150, 4, 0.7)}
    found = tlkit.diagnose(sources, rows(150, 1)[0])
    assert list(found.sources) == ["near", "middle", "far"]
    assert [shift.shifted for shift in found.sources.values()] == [False, True, True]


def test_of_thousands_of_columns_those_that_moved_are_examined():
    A, X = np.random.default_rng(0).normal(size=(2, 60, 6000))
    X[:, -1] *= 1000
    found = tlkit.diagnose((A, np.arange(60) % 2), X)
    assert len(found.features) == 100
    assert [(error.column, error.kind) for error in found.data_errors] == [("6000", "unit")]


def test_wide_sparse_rows():
    def spread_out(X):
        placing = scipy.sparse.eye_array(2**18, format="csr")[np.arange(6) * 1000]
        return scipy.sparse.csr_array(X) @ placing

    X, y = rows(200, 1, offset=np.array([0, 0, 0, 3, 0, 0]))
    source = spread_out(SOURCE[0]), SOURCE[1]
    found = tlkit.diagnose(source, spread_out(X), shots=(spread_out(X[:5]), y[:5]))
    assert (found.shifted, found.features[0].name) == (True, "3001")
    assert len(set(tlkit.suggest(source, spread_out(X), 5))) == 5


@pytest.mark.parametrize(("count", "copies"), [(1, 1), (3, 1), (3, 40)])
def test_a_few_distinct_rows_cannot_tell(count, copies):
    found = tlkit.diagnose(SOURCE, rows(count, 1)[0].repeat(copies, axis=0))
    assert (found.verdict, found.shifted) == ("cannot tell", False)
    assert copies > 1 or not found.data_errors
    assert found.shift.support["no shift"] < 0.5
    assert 0 <= found.accuracy.low <= found.accuracy.value <= found.accuracy.high <= 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"target": None}, "no target rows"),
        ({"target": SOURCE[0][:, :4]}, "same features"),
        ({"target": SOURCE}, "without labels"),
        ({"model": 3}, "expected a fitted model"),
        ({"model": LogisticRegression()}, "not fitted"),
        ({"model": LogisticRegression().fit(SOURCE[0], SOURCE[1] + 5)}, "no such label"),
        ({"by": "month"}, "Unknown column"),
        ({"by": ["May"]}, "a value for each"),
        ({"by": np.arange(300)}, "too many"),
        ({"lable": "y"}, "Did you mean 'label'"),
    ],
)
def test_bad_input_is_refused(arguments, words):
    with pytest.raises(tlkit.InputError, match=words):
        tlkit.diagnose(SOURCE, **{"target": SOURCE[0]} | arguments)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """With markup in a column's name, a category and a label, and a column that is mostly empty."""
    folder = tmp_path_factory.mktemp("files")
    for name, seed in ("old", 0), ("new", 1):
        X, y = rows(150, seed, offset=seed)
        table = pd.DataFrame(X, columns=[HOSTILE, *"bcdef"]).assign(ward=["a", "b", "c"] * 50)
        if name == "old":
            table["label"] = np.where(y, HOSTILE, "well")
        else:
            table.loc[:100, "ward"], table.loc[10:, "f"] = HOSTILE, np.nan
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder, ["diagnose", "--source", folder / "old.csv", "--target", folder / "new.csv"]


def test_the_shell_gives_words_or_json(files):
    said = shell(*files[1]).stdout
    assert "\x1b" not in said
    assert "'f' is missing in 93%" in said
    assert "'ward' has new categories in 67%" in said
    found = json.loads(shell(*files[1], "--format", "json").stdout)
    assert found["classes"] == [HOSTILE, "well"]
    assert f"{found['accuracy']['value']:.0%}" in said
    assert {feature["name"] for feature in found["features"]} == {HOSTILE, *"bcdef", "ward"}


def test_a_code_page_gets_bars_that_it_has(files):
    said = CliRunner(charset="cp1252").invoke(app, list(map(str, files[1]))).stdout
    assert re.search(r"\|[ _.:=+*-]*#[ _.:=+*#-]*\|", said)


def test_no_shift_is_not_called_all_well_if_a_column_is_lost():
    table = pd.DataFrame(SOURCE[0], columns=list("abcdef"))
    found = tlkit.diagnose(table.assign(label=SOURCE[1]), table.assign(a=np.nan))
    assert "some columns look wrong" in str(found)
    assert found.features[0].target == "missing in 100%"


def test_the_page_replaces_only_an_earlier_page(files):
    folder, command = files
    (folder / "notes.html").write_text("mine")
    for name in "notes.html", "new.csv":
        assert shell(*command, "--out", folder / name).exit_code == 2
    assert (folder / "notes.html").read_text() == "mine"
    assert [shell(*command, "--out", folder / "page.html").exit_code for _ in "12"] == [0, 0]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("view", ["notebook", "chromium"])
def test_users_text_stays_text_and_nothing_is_fetched(files, view, tmp_path):
    found = tlkit.diagnose(files[0] / "old.csv", files[0] / "new.csv")
    html = found._repr_html_()
    if view == "chromium":
        if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
            pytest.skip("needs Chromium on the PATH")
        found.write_report(page := tmp_path / "page.html")
        options = (
            "--headless",
            "--no-sandbox",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--dump-dom",
        )
        command = [browser, *options, f"--user-data-dir={tmp_path}", page.as_uri()]
        html = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    page = Page(html)
    assert page.tags.count("figure") == 7
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert f"share of {HOSTILE[:-4]}" in page.text
