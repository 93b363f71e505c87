"""From two files to a comparison, a saved model and predictions."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import tlkit
from support import DATA, shell
from tlkit.testing import blobs

PROBLEM = blobs(shift=2)
NAMES = list("abcdef")


def frame(X, y=None):
    table = pd.DataFrame(X, columns=NAMES)
    return table if y is None else table.assign(kind=y)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame(*PROBLEM.source).to_csv("source.csv", index=False)
    frame(*PROBLEM.shots).to_csv("shots.csv", index=False)
    frame(*PROBLEM.test).to_csv("test.csv", index=False)
    frame(PROBLEM.target).to_csv("target.csv", index=False)


def run(command):
    result = shell(*command.split())
    assert result.exit_code == 0, result.stderr
    return result


def output(command, **options):
    return pd.read_csv(io.StringIO(run(command).stdout), **options)


def scores(command):
    return [
        trial["scores"] for trial in json.loads(run(f"{command} --format json").stdout)["trials"]
    ]


def assert_same_probabilities(command, model):
    found = output(f"{command} --proba")
    assert np.array_equal(found["prediction"], model.predict(PROBLEM.test[0]))
    np.testing.assert_allclose(found.iloc[:, 1:], model.predict_proba(PROBLEM.test[0]), atol=1e-9)


def test_csv_npz_and_python_give_the_same_comparison():
    domains = {}
    for name, (X, y) in {"source": PROBLEM.source, "target": PROBLEM.test}.items():
        groups = np.arange(len(y)) // 50
        domains[name] = tlkit.Domain(X, y, groups=groups)
        np.savez(name, X=X, kind=y, day=groups)
        table = frame(X, y).assign(day=groups, note="fine")
        if name == "target":  # Other order, letter case and spelling of the labels.
            table = table.astype({"kind": float}).iloc[:, ::-1].rename(columns=str.upper)
        table.to_csv(f"{name}.csv")
    expected = [t.scores for t in tlkit.compare(["source-only", "em-slgmm"], **domains).trials]
    command = "compare source-only em-slgmm --label kind --group day"
    assert scores(f"{command} --source source.npz --target target.npz") == expected
    assert scores(f"{command} --source source.csv --target target.csv --ignore note") == expected


def test_one_file_with_a_domain_column():
    parts = frame(*PROBLEM.source).assign(site="A"), frame(*PROBLEM.test).assign(site="B")
    pd.concat(parts).to_csv("all.csv", index=False)
    both = scores("compare source-only --source all.csv --domain site --label kind")
    apart = scores("compare source-only --source source.csv --target test.csv --label kind")
    assert (len(both), both[0]) == (2, pytest.approx(apart[0]))
    run("fit rtl --source all.csv --domain site --task A:B --label kind --out m")
    assert_same_probabilities(
        "predict m test.csv", tlkit.fit("rtl", PROBLEM.source, PROBLEM.test[0])
    )


def test_rows_without_labels_are_adapted_to_but_never_scored():
    X, y = PROBLEM.test
    table = frame(X, np.where(np.arange(300) % 3, np.nan, y)).assign(group=np.arange(300) // 30)
    table.to_csv("partly.csv", index=False)
    seen = []

    class Spy(tlkit.Solver):
        name = "spy"

        def fit(self, task, rng):
            seen.append(task.target.X[:, 0])
            return self

        def predict(self, X):
            seen.append(X[:, 0])
            return np.zeros(len(X))

    group_of = dict(zip(X[:, 0], table["group"], strict=True))
    for protocol in "transductive", "inductive":
        tlkit.compare(
            Spy, source="source.csv", target="partly.csv", label="kind", protocol=protocol
        )
    assert [len(rows) for rows in seen[:4]] == [300, 100, 150, 50]
    assert not {group_of[x] for x in seen[2]} & {group_of[x] for x in seen[3]}


def test_fit_ignores_the_targets_labels_and_says_so():
    result = run("fit rtl --source source.csv --target test.csv --label last --out m")
    assert "only --shots gives target labels" in result.stderr
    assert_same_probabilities(
        "predict m test.csv", tlkit.fit("rtl", PROBLEM.source, PROBLEM.test[0])
    )
    run("fit rtl --source source.csv --target target.csv --label last --out m")
    assert_same_probabilities("predict m test.csv", PROBLEM.fit("rtl"))


@pytest.mark.parametrize("label", ["1", "last"])
def test_files_without_headers(label):
    for name, rows in {
        "source": PROBLEM.source,
        "shots": PROBLEM.shots,
        "test": PROBLEM.test,
    }.items():
        order = ["kind", *NAMES] if label == "1" else [*NAMES, "kind"]
        frame(*rows)[order].to_csv(f"{name}.data", header=False, index=False)
    frame(PROBLEM.target).to_csv("target.data", header=False, index=False)
    frame(PROBLEM.test[0]).to_csv("bare.data", header=False, index=False)
    run(
        f"fit em-lgmm --source source.data --shots shots.data --target target.data "
        f"--label {label} --out m"
    )
    for rows in "test.data", "bare.data", "test.csv --label kind":
        assert_same_probabilities(f"predict m {rows}", PROBLEM.fit("em-lgmm"))


@pytest.mark.parametrize("trained_in", ["shell", "python", "python with names"])
def test_recalibrating_a_saved_model_needs_no_source_rows(trained_in):
    if trained_in == "shell":
        run("fit source-lvq --source source.csv --label kind --out m")
    else:
        X, y = PROBLEM.source
        tlkit.fit("source-lvq", (frame(X) if "names" in trained_in else X, y)).save("m")
    run("fit em-lvq --from m --shots shots.csv --target target.csv --label kind --out m")
    model = PROBLEM.fit("em-lvq")
    assert_same_probabilities("predict m test.csv --label kind", model)
    mapped = output("transform m target.csv")
    np.testing.assert_allclose(mapped, model.transform(PROBLEM.target), atol=1e-9)
    assert (list(mapped) == NAMES) == (trained_in != "python")


def test_a_target_with_other_features():
    def widened(table):
        return table.join(table[NAMES].add_suffix("2") * 2)

    for name in "shots", "test":
        widened(pd.read_csv(f"{name}.csv")).to_csv(f"{name}.csv", index=False)
    run("fit em-slgmm --source source.csv --shots shots.csv --label kind --out m")
    assert np.mean(output("predict m test.csv")["prediction"] == PROBLEM.test[1]) > 0.9
    command = "fit pooled --source source.csv --shots shots.csv --label kind --out m"
    refused = shell(*command.split())
    assert (refused.exit_code, "lacks 'a2'" in refused.stderr) == (2, True)


def test_fills_and_categories_are_saved_with_the_model():
    source = frame(*PROBLEM.source).assign(sex=["f", "m"] * 75, smokes=PROBLEM.source[1] > 0)
    source.loc[:9, "a"] = -999
    source.to_csv("source.csv", index=False)
    run("fit source-only --source source.csv --label kind --set files.missing=-999 --out m")
    rows = source.iloc[[20, 20, 20]].assign(a=[np.nan, -999, source["a"][10:].median()])
    rows.to_csv("rows.csv", index=False)
    assert "filled missing cells in 'a'" in run("predict m rows.csv").stderr
    found = output("predict m rows.csv --proba").iloc[:, 1:].to_numpy()
    np.testing.assert_allclose(found, found[[2, 2, 2]])
    np.testing.assert_allclose(tlkit.load("m").predict_proba(rows.iloc[:, ::-1]), found)


def test_a_model_remembers_merged_grades_and_the_decimal_mark():
    def write(name, X, y):
        """With thousands such as 12.345, which could as well be decimals."""
        table = frame(np.rint(1000 * X + 20_000)).map(lambda n: f"{n:,.0f}".replace(",", "."))
        table.assign(kind=y).to_csv(name, sep=";", index=False)

    for name in "source", "shots", "test":
        write(f"{name}.csv", *getattr(PROBLEM, name))
    options = "--set files.positive_from=2 --set files.decimal=comma"
    run(f"fit source-mixture --source source.csv --label kind {options} --out m")
    run("fit em-slgmm --from m --shots shots.csv --out m")
    merged = PROBLEM.map_rows(lambda X: np.rint(1000 * X + 20_000)).map_labels(lambda y: y // 2)
    expected = tlkit.fit("em-slgmm", merged.source, shots=merged.shots).predict(merged.test[0])
    assert np.array_equal(output("predict m test.csv")["prediction"], expected)
    assert not np.array_equal(
        output("predict m test.csv --set files.decimal=point")["prediction"], expected
    )


def test_text_stays_text_and_numbers_stay_numbers():
    X, y = PROBLEM.source
    frame(X, np.array(["=SUM(A1)", "-1", "a,b"])[y]).to_csv("source.csv", index=False)
    run("fit source-only --source source.csv --label kind --out m")
    for ids, written in [(["007", "1.50", "-3"],) * 2, (["@x", "+a", "ok"], ["'@x", "'+a", "ok"])]:
        frame(X[np.unique(y, return_index=True)[1]]).assign(key=ids).to_csv("rows.csv", index=False)
        found = output("predict m rows.csv --id key", dtype=str)
        assert found.to_dict("list") == {"key": written, "prediction": ["'=SUM(A1)", "-1", "a,b"]}


def test_boolean_labels_come_back_as_booleans_and_match_a_spreadsheets():
    np.savez("source", X=PROBLEM.source[0], y=PROBLEM.source[1] > 0)
    X, y = PROBLEM.shots
    frame(X, np.where(y > 0, "TRUE", "FALSE")).to_csv("shots.csv", index=False)
    run("fit pooled --source source.npz --shots shots.csv --label kind --out m")
    assert set(output("predict m target.csv", dtype=str)["prediction"]) == {"True", "False"}


def test_predict_works_in_batches_and_a_late_refusal_leaves_no_output(monkeypatch):
    monkeypatch.setattr("tlkit.tables.delimited._BATCH_LETTERS", 5000)
    run("fit source-only --source source.csv --label kind --out m")
    frame(PROBLEM.test[0]).to_csv("rows.csv", sep=";", decimal=",")
    assert_same_probabilities("predict m rows.csv", PROBLEM.fit("source-only"))
    frame(PROBLEM.test[0]).assign(c=[*PROBLEM.test[0][1:, 2], "oops"]).to_csv("rows.csv")
    result = shell("predict", "m", "rows.csv")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "data row 300, column 'c' is 'oops'" in result.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit rtl --out m", "either --source or --from"),
        ("fit rtl --source source.csv --label kind --out m", "needs unlabelled target rows"),
        ("fit rtl --source source.csv --out source.csv", "would overwrite"),
        ("fit rtl --source source.csv --out absent/m", "no folder"),
        ("fit rtl --source source.csv --label knd --out m", "Did you mean 'kind'"),
        ("fit rtl --source source.csv --label kind --ignore zzz --out m", "Unknown column 'zzz'"),
        ("fit rtl --source source.csv --set pooled.penalty=1 --out m", "Unknown name 'pooled'"),
        ("fit rtl --source source.csv --shots shots.csv --label kind --out m", "shots"),
        ("fit em-lvq --from source.csv --shots shots.csv --out m", "not a tlkit model file"),
        ("predict absent test.csv", "no such file"),
        ("predict model short.csv", "no column 'f'"),
        ("predict model test.csv --id nope", "Unknown column"),
        ("transform model test.csv", "learns no transformation"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(command, message):
    run("fit source-only --source source.csv --label kind --out model")
    frame(PROBLEM.target).drop(columns="f").to_csv("short.csv", index=False)
    result = shell(*command.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "read", "least"),
    [
        (
            "--source winequality-red.csv --target winequality-white.csv --label quality "
            "--set files.positive_from=6",
            "4898 rows, 11 features, 2 classes",
            0.55,
        ),
        (
            "--source processed.cleveland.data --target processed.va.data --label last "
            "--set files.positive_from=1",
            "mostly missing: '11', '12', '13'",
            0.72,
        ),
        ("--source dslr_decaf.mat --target webcam_decaf.mat", "295 rows, 4096 features", 0.95),
        ("--source COIL1_vs_COIL2_v73.mat", "720 rows, 1024 features, 20 classes", 0.8),
    ],
)
def test_real_files(benchmark_data, monkeypatch, arguments, read, least):
    monkeypatch.chdir(DATA / benchmark_data("user-files"))
    if "v73" in arguments:
        pytest.importorskip("h5py")
    result = run(f"compare source-only {arguments} --format json")
    assert read in result.stderr
    assert json.loads(result.stdout)["summary"][0]["scores"]["accuracy"] > least
