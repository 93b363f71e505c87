"""Python takes what the shell takes, and `fit` builds the features that `compare` does."""

import json
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from arro3.core import Array

import tlkit
from tlkit.tables.arrow import to_numpy
from tlkit.tables.domains import read_suite
from tlkit.tables.options import FileOptions

LIBRARIES = {"pandas": lambda table: table, "polars": pl.from_pandas, "arrow": pa.table}


def patients(seed=0, rows=40):
    rng = np.random.default_rng(seed)
    ill = np.arange(rows) % 2 == 0
    table = pd.DataFrame(
        {
            "age": pd.array(rng.integers(20, 80, rows), "Int64"),
            "marker": (rng.normal(size=rows) + 6 * ill).round(2),
            "smokes": rng.random(rows) < 0.5,
            "town": rng.choice(["Köln", "Leeds"], rows),
            "state": np.where(ill, "ill", "well"),
        }
    )
    table.loc[3, ["age", "marker", "town"]] = None
    return table


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_frame_gives_the_task_and_the_answers_of_its_file(library):
    source, target = patients(), patients(1).drop(columns="state").iloc[:, ::-1]
    source.to_csv("s.csv")
    target.to_csv("t.csv")
    expected = tlkit.make_task("s.csv", "t.csv", label="state")
    source, target = map(LIBRARIES[library], (source, target))
    found = tlkit.make_task(source, target, label="state")
    assert found.source.columns == ("age", "marker", "smokes", "town=Köln", "town=Leeds")
    for part in "source", "target":
        np.testing.assert_equal(getattr(found, part).X, getattr(expected, part).X)
    model = tlkit.fit("coral", source, target, label="state")
    np.testing.assert_equal(model.predict_proba(target), model.predict_proba("t.csv"))


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_column_of_embeddings(library):
    vectors = np.random.default_rng(0).normal(size=(40, 3))
    table = pd.DataFrame({"emb": list(vectors), "other": list(-vectors), "label": [0, 1] * 20})
    table.to_parquet("a.parquet")
    for source in LIBRARIES[library](table), "a.parquet":
        rows = tlkit.make_task(source, ignore="other").source
        assert (rows.columns, rows.X.tolist()) == (("emb[0]", "emb[1]", "emb[2]"), vectors.tolist())


@pytest.mark.parametrize(
    "names", [[400, 402], [400.5, 402.0], [("a", 1), ("a", 2)], [0, 1], [1, 2], ["a", "A"]]
)
def test_columns_match_by_name_whatever_its_type(names):
    table = patients().dropna()
    X = table[["marker", "age"]].set_axis(pd.Index(names), axis=1)
    model = tlkit.fit("source-only", (X, table["state"]))
    assert model.predict(X.iloc[:, ::-1]).tolist() == table["state"].tolist()


def test_a_frame_after_an_array_keeps_its_names():
    table = patients().dropna()
    X = table[["marker", "age"]].astype(float)
    model = tlkit.fit("coral", (X.to_numpy(), table["state"]), X)
    assert model.predict(X.iloc[:, ::-1]).tolist() == table["state"].tolist()


@pytest.mark.parametrize("labels", [["ill", "well"], [0, 1], [False, True], ["1", "2"]])
def test_labels_keep_their_type_and_are_never_features(labels, caplog):
    table = patients().assign(state=labels * 20)
    given = (table, table["state"]), (table, table["state"].tolist())
    models = [tlkit.fit("source-only", source) for source in given]
    assert "ignored: 'state'" in caplog.text
    for model in *models, tlkit.fit("source-only", table, label="state"):
        assert repr(model.classes.tolist()) == repr(labels)
        assert not any("state" in name for name in model.columns)


def test_a_column_that_the_labels_were_made_from_is_no_feature():
    table = patients().rename(columns={"state": "class"})
    for y in table["class"] == "ill", (table["class"] == "ill").to_numpy():
        assert tlkit.make_task((table, y)).source.X.shape[1] == 5
    kept = tlkit.make_task((table, y), files={"keep": "class"})
    assert kept.source.columns[-1] == "class=well"


def test_a_large_float32_frame_is_not_widened():
    X = pd.DataFrame(np.random.default_rng(0).random((2**16, 64), np.float32)).add_prefix("f")
    assert tlkit.make_task((X, np.arange(2**16) % 2)).source.X.dtype == np.float32


def sites():
    parts = {name: patients(seed) for seed, name in enumerate("ABC")}
    parts["B"].loc[:4, "town"] = "York"
    parts["C"].loc[:30, "age"] = None
    return parts


@pytest.mark.parametrize("form", ["column", "folder", "mapping", "list"])
def test_fit_builds_the_features_that_compare_does(form):
    source, domain = sites(), None
    Path("sites").mkdir()
    Path("sites/README.txt").write_text("Three sites.")
    source["A"].to_csv("sites/A.csv.gz")
    source["B"].iloc[:, ::-1].to_parquet("sites/B.parquet")
    source["C"].to_excel("sites/C.xlsx")
    if form == "column":
        source, domain = pd.concat([part.assign(site=n) for n, part in source.items()]), "site"
    elif form != "mapping":
        source = "sites" if form == "folder" else sorted(Path("sites").glob("?.*"))
    compared = read_suite(source, None, FileOptions(label="state", domain=domain)).domains
    task = tlkit.make_task(source, label="state", domain=domain, task="C+B:A")
    expected = "marker", "smokes", "town=Köln", "town=Leeds", "town=York"
    assert {task.source.columns, task.target.columns, compared["B"].columns} == {expected}
    for name, rows in (task.sources | {"A": task.target}).items():
        known = ~np.isnan(compared[name].X)
        np.testing.assert_equal(rows.X[known], compared[name].X[known])
    assert (list(task.sources), task.shots) == (["B", "C"], None)


def test_a_file_without_labels_in_a_folder_is_the_target():
    Path("sites").mkdir()
    patients().drop(columns="state").to_csv("sites/new.csv")
    patients(1).to_csv("sites/old.csv")
    assert read_suite("sites", None, FileOptions(label="state")).tasks == [("old", "new")]


def test_weights_and_domains_as_columns_or_as_arrays():
    table = patients().assign(w=[0, 1, 2, 3] * 10, site=["A"] * 20 + ["B"] * 20)
    table.loc[1, "state"] = None
    named = tlkit.make_task(table, label="state", weights="w", domain="site").source
    bare = table.drop(columns=["w", "site"])
    given = tlkit.make_task(bare, label="state", weights=table["w"], domain=table["site"]).source
    mixed = table.drop(columns="w").iloc[np.arange(40).reshape(2, 20).T.ravel()]
    both = tlkit.make_task(
        mixed, label="state", weights=table["w"][mixed.index], domain="site"
    ).source
    for rows in named, given, both:
        assert rows.weights.tolist() == ([1, 2, 3] * 10)[1:]
        assert rows.origins.tolist() == ["A"] * 14 + ["B"] * 15


def test_rows_are_paired_by_their_ids_and_repeats_are_averaged():
    source = pd.DataFrame({"s": ["p", "q", "r", "t"], "a": [1, 2, 3, 4], "y": [0.5, None, 2, 3]})
    target = pd.DataFrame({"s": ["r", "new", "q", "q", None], "a": [30, 0, 19, 21, 5]})
    pairs = tlkit.make_task(source, target, pair_by="s").pairs
    assert (pairs.source.tolist(), pairs.target.tolist()) == ([[2], [3]], [[20], [30]])
    with pytest.raises(tlkit.InputError, match="No value of the column 's'"):
        tlkit.make_task(source, target[1:2], pair_by="s")


def test_a_reference_value_does_not_pass_for_a_wavelength():
    spectra = pd.DataFrame(np.random.default_rng(0).random((12, 9)), columns=range(400, 409))
    source = spectra.assign(water=spectra[400] * 2, y=spectra[401])
    with pytest.raises(tlkit.InputError, match=r"'water' is not a wavelength.*--ignore water"):
        tlkit.make_task(source, spectra)
    assert tlkit.make_task(source, spectra, files={"keep": "water"}).source.X.shape[1] == 10


def test_plain_numbers_get_the_answers_of_a_frame_that_needs_reading():
    table = patients()[["age", "marker", "state"]].astype({"age": float})
    model, X = tlkit.fit("source-only", table, label="state"), table[["age", "marker"]]
    expected = model.predict_proba(table)
    for rows in slice(None), slice(4, None):  # Only the first has a gap.
        for given in X[rows], X[rows].to_numpy(), X[rows].to_numpy().tolist():
            np.testing.assert_allclose(model.predict_proba(given), expected[rows])


def test_one_row_of_a_frame_is_matched_by_name():
    table = patients()[["age", "marker", "state"]].dropna()
    model = tlkit.fit("source-only", table, label="state")
    rows = [table.iloc[n][["marker", "age"]].astype(float) for n in range(4)]
    assert [model.predict(row)[0] for row in rows] == table["state"][:4].tolist()
    records = [row.to_dict() for row in rows]
    assert model.predict(records).tolist() == table["state"][:4].tolist()
    assert model.predict(records[1]).tolist() == ["well"]


def test_labels_in_another_order_than_the_rows_are_noted(caplog):
    table = patients()
    tlkit.make_task((table[["marker"]], table["state"]))
    assert "y.loc[X.index]" not in caplog.text
    tlkit.make_task((table[["marker"]].sort_values("marker"), table["state"]))
    assert "y.loc[X.index]" in caplog.text


@pytest.mark.parametrize("cells", [[1, None, 3], [0.5, None, -2], ["a", None, "b"]])
def test_nulls_stay_in_place_in_a_slice_of_an_arrow_array(cells):
    found = to_numpy(Array.from_arrow(pa.array(cells * 9)).slice(10, 15)).tolist()
    assert [cell if cell == cell else None for cell in found] == (cells * 9)[10:25]


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_every_type_of_column_in_an_arrow_file(suffix):
    table = patients().astype({"town": "category", "marker": "float32"})
    table = table.assign(when=pd.date_range("2020", periods=40, unit="ns"), nothing=None)
    getattr(table, f"to_{suffix}")(f"a.{suffix}")
    found, expected = (
        tlkit.make_task(rows, label="state", ignore="when").source
        for rows in (f"a.{suffix}", table)
    )
    assert (found.columns, found.X.tolist()) == (expected.columns, expected.X.tolist())


def test_a_parameter_of_the_method_goes_before_a_keyword_of_the_same_name():
    @attrs.frozen(kw_only=True)
    class Own(tlkit.Solver):
        name, needs = "own", tlkit.Needs(unlabelled="unused")
        weights: str = tlkit.param("uniform", "How neighbours count.")

        def fit(self, task, rng):
            return self

    assert tlkit.fit(Own, patients(), label="state", weights="far").solver.weights == "far"


def declaring():
    return patients().assign(
        ward=pd.Categorical(["1", "2", "10", None] * 10),
        grade=pd.Categorical([3, 1] * 20),
        day=pd.to_datetime(["2024-01-01", "2024-02-01 12:30"] * 20, format="ISO8601"),
        dose=np.float32([0.1, 0.2] * 20),
        code=[b"a", b"b"] * 20,
        state=pd.Categorical([None, "1", "2", "1"] * 10),
    )


@pytest.mark.parametrize("library", [*LIBRARIES, "parquet"])
def test_what_a_frame_declares_is_believed(library):
    table = declaring().set_axis(pd.Index(np.arange(40) ** 2, name="visit"))
    table.to_parquet("a.parquet")
    source = LIBRARIES.get(library, lambda _: "a.parquet")(table)
    model = tlkit.fit("source-only", source, label="state", files={"categorical": "dose"})
    expected = [
        "ward=1",
        "ward=10",
        "ward=2",
        "day=2024-01-01",
        "dose=0.1",
        "dose=0.2",
        "code=a",
        "code=b",
    ]
    assert {*expected, "day=2024-02-01 12:30:00"} < set(model.columns)
    assert ("visit" in model.columns, model.classes.tolist()) == (False, ["1", "2"])
    assert ("grade=3" in model.columns) == (library != "polars")  # It converts those to numbers.
    table.assign(code=table["code"].str.decode("ascii")).to_csv("a.csv")
    for rows in "a.parquet", "a.csv":
        np.testing.assert_allclose(model.predict_proba(rows), model.predict_proba(table), atol=1e-6)


def test_frames_that_arrows_libraries_hand_over_badly():
    table = pl.DataFrame({"a": [1.5, 2], "none": None, "label": [0, 1]})
    assert tlkit.make_task(table).source.columns == ("a",)
    nested = pa.table({"m": [{"n": {"a": a}} for a in (0.5, 1.5, 2.5)], "label": [0, 1, 0]})
    assert tlkit.make_task(nested.slice(1)).source.X.tolist() == [[1.5], [2.5]]
    with pytest.raises(tlkit.InputError, match="no rows"):
        tlkit.make_task(nested.slice(3))


def test_a_slice_of_nested_structs_gives_its_rows_or_a_refusal():
    class Foreign:
        def __arrow_c_stream__(self, requested_schema=None):
            return nested.__arrow_c_stream__()

    rows = [{"m": {"n": {"a": n + 0.5}}, "label": n % 2} for n in range(3)]
    nested = pa.Table.from_pylist(rows).slice(1)
    for source in nested.to_batches()[0], nested.to_reader():
        assert tlkit.make_task(source).source.X.tolist() == [[1.5], [2.5]]
    with pytest.raises(tlkit.InputError, match="cannot take this frame"):
        tlkit.make_task(Foreign())


def test_the_fields_of_a_struct_are_matched_by_name():
    table = pl.from_pandas(patients().dropna())
    source, new = (
        table.select(pl.struct(*order).alias("m"), "state")
        for order in (["age", "marker"], ["marker", "age"])
    )
    model = tlkit.fit("source-only", source, label="state")
    assert model.columns == ("m.age", "m.marker")
    assert model.predict(new).tolist() == table["state"].to_list()


@pytest.mark.parametrize("library", LIBRARIES)
def test_large_whole_numbers_stay_distinct_beside_a_null(library):
    table = pd.DataFrame({"a": 0.5, "label": pd.array([None, 2**60, 2**60 + 1], "Int64")})
    labels = tlkit.make_task(LIBRARIES[library](table)).response.labels
    assert labels.tolist() == [str(2**60), str(2**60 + 1)]


def test_a_key_that_holds_a_record_in_only_some_rows():
    rows = [{"m": {"a": 0.5}}, {"m": "none"}, {"m": {"a": 2.5}}, {"m": {"a": 1.5}}] * 3
    task = tlkit.make_task((rows, [0, 1] * 6), files={"keep": "m"})
    assert task.source.columns == ("m.a", "m=none")
    assert task.source.X[:3].tolist() == [[0.5, 0], [1.5, 1], [2.5, 0]]


def test_the_cells_of_json_columns_belong_together_by_their_keys():
    columns = {"a": {"p": 1, "q": 2, "r": 4}, "label": {"r": "z", "p": "x"}}
    Path("a.json").write_text(json.dumps(columns))
    task = tlkit.make_task("a.json")
    assert (task.source.X.tolist(), task.source.y.tolist()) == ([[1], [4]], [0, 1])


def test_a_polars_column_of_objects_is_refused_by_name():
    objects = pl.Series(["x", "y"] * 10, dtype=pl.Object)
    frame = pl.DataFrame({"a": range(20), "site": objects, "label": ["p", "q"] * 10})
    with pytest.raises(tlkit.InputError, match="'site' holds Python objects"):
        tlkit.fit("source-only", frame)
