"""A file as people save it gives the same domain as a clean one, or a refusal with the cause."""

import bz2
import gzip
import io
import logging
import zipfile

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

import tlkit
from tlkit.tables.domains import read_suite
from tlkit.tables.formats.grid import Known
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import table_of

CLEAN = "a,b,label\n1.5,-2,x\n2.25,3,y\n1000,4.125,x\n"
BODY = CLEAN.partition("\n")[2]
ROWS = [[1.5, -2], [2.25, 3], [1000, 4.125]]
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """Large files take quicker ways, which must give the same."""
    if request.param == "large":
        monkeypatch.setattr("tlkit.tables.formats.delimited._BATCH_LETTERS", 1000)


def pair(folder, source, target, suffix=".csv", **options):
    paths = folder / f"data{suffix}", folder / f"other{suffix}"
    for path, content in zip(paths, (source, target), strict=True):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return tuple(read_suite(*paths, FileOptions(**options)).domains.values())


def read(folder, content, suffix=".csv", **options):
    return pair(folder, content, content, suffix, **options)[0]


def read_path(path, **options):
    return read_suite(path, path, FileOptions(**options)).domains["source"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        SEMICOLONS.replace(".", ",").replace("1000", "1.000"),
        CLEAN.replace("1000", '"1,000"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("label", "Label").strip(),
        CLEAN.replace("-", "−"),
        "\ufeff" + CLEAN,
        "Results of the study\n\n" + CLEAN,
        "Results of the study,,\n,,\n" + CLEAN,
        "Exported,3 May\nBy,the lab\n" + CLEAN,
        "sep=;\n" + SEMICOLONS,
        '"a","b","label"\n"1.5","-2","x"\n"2.25","3","y"\n"1e3","4.125","x"\n',
        ",a,b,label\n7,1.5,-2,x\n0,2.25,3,y\n3,1000,4.125,x\n",
        "ID,a,b,label\np1,1.5,-2,x\np2,2.25,3,y\np3,1000,4.125,x\n",
    ],
)
def test_ways_of_saving_one_table(tmp_path, any_size, content):
    domain = read(tmp_path, content)
    assert (domain.X.tolist(), domain.y.tolist(), domain.columns) == (ROWS, [*"xyx"], ("a", "b"))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (BODY, {"label": "last"}),
        (BODY, {"label": "3"}),
        ("0,1,2\n" + BODY, {"label": "last"}),
        ("\n0,1,2\n" + BODY, {"label": "last"}),
        ("400,402,kind\n" + BODY, {"label": "kind"}),
        ("400,402,9\n" + BODY, {"label": "last", "header": True}),
        (CLEAN.replace(",", " "), {"delimiter": "space"}),
        (BODY.replace(",", ";").replace(".", ","), {"label": "last", "delimiter": ";"}),
        (CLEAN.replace("a,", "é,").encode("latin-1"), {"encoding": "latin-1"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_options_settle_the_rest(tmp_path, any_size, content, options):
    domain = read(tmp_path, content, **options)
    assert (domain.X.tolist(), domain.y.tolist()) == (ROWS, [*"xyx"])


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("row", [0, 30_000])
def test_line_breaks_within_quotes(tmp_path, any_size, batched, row):
    lines = [f"{n / 2},fine\n" for n in range(30_001)]
    lines[row] = f'{row / 2},"two\nlines"\n'
    (path := tmp_path / "data.csv").write_text("a,note\n" + "".join(lines))
    table = table_of(path, "", Known())
    assert np.array_equal(table.get("a").numbers, np.arange(30_001) / 2)
    assert table.get("note").cells()[row] == "two\nlines"


@pytest.mark.parametrize(("cell", "value"), [("?", np.nan), ("", np.nan), ('"1,234.5"', 1234.5)])
def test_a_cell_far_down_that_is_unlike_the_first_rows(
    tmp_path, any_size, monkeypatch, cell, value
):
    X = read(tmp_path, CLEAN + BODY * 10_000 + f"{cell},7,y\n").X
    np.testing.assert_equal(X, [*ROWS * 10_001, [value, 7]])


def test_a_row_of_missing_cells_is_still_a_row(tmp_path, any_size):
    (tmp_path / "a.csv").write_text("a,b\n" + "1,2\n" * 200 + "NaN,nan\n3,4\n")
    rows = duckdb.sql("SELECT nullif(range, 200) AS a FROM range(202)")
    rows.to_parquet(str(tmp_path / "a.parquet"))
    for path in tmp_path.iterdir():
        table = table_of(path, "", Known())
        assert np.flatnonzero(np.isnan(table.get("a").numbers)).tolist() == [200]


def test_a_comma_that_could_mean_either_needs_the_option(tmp_path):
    content = "a;label\n1,000;x\n2,500;y\n"
    with pytest.raises(tlkit.InputError, match=r"row 1, column 'a' is '1,000'.*files\.decimal"):
        read(tmp_path, content)
    assert read(tmp_path, content, decimal="comma").X.tolist() == [[1], [2.5]]
    assert read(tmp_path, content, decimal="point").X.tolist() == [[1000], [2500]]


@pytest.mark.parametrize(
    "target",
    [
        "Label, B ,A\nx,-2,1.5\ny,3,2.25\nx,4.125,1000\n",
        "a,b,label,remarks\n1.5,-2,x,fine\n2.25,3,y,\n1000,4.125,x,redone\n",
        BODY,
    ],
)
def test_a_target_is_understood_by_its_source(tmp_path, target):
    assert pair(tmp_path, CLEAN, target)[1].X.tolist() == ROWS


def test_labels_1_and_1_point_0_are_the_same(tmp_path):
    source, target = pair(tmp_path, "a,y\n5,1\n6,-1\n", "a,y\n5,1.0\n6,-1.00\n")
    assert source.y.tolist() == target.y.tolist() == [1, -1]
    assert target.y.dtype.kind == "i"


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (["True", "False"], ["True", "False"], [True, False]),
        (["TRUE", "FALSE"], ["true", "false"], [True, False]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"], ["TRUE", "FALSE"]),
    ],
)
def test_true_and_false_as_labels(tmp_path, ours, theirs, expected):
    domains = pair(tmp_path, *("a,y\n5,{}\n7,{}\n".format(*words) for words in (ours, theirs)))
    assert [repr(domain.y.tolist()) for domain in domains] == [repr(expected)] * 2


def test_labels_spelled_in_two_ways(tmp_path):
    rows = "a,label\n" + "1.5,r\u00e9st\n2.5,re\u0301st\n0.5,AA\n3.5,Aa\n" * 3
    assert set(read(tmp_path, rows).y) == {"r\u00e9st", "AA", "Aa"}
    with pytest.raises(tlkit.InputError, match="look like one class"):
        read(tmp_path, rows + "4.5,R\u00e9st\n")


def test_graded_labels_can_be_merged(tmp_path):
    assert read(tmp_path, "a,y\n5,0\n7,3\n6,1\n", positive_from=1).y.tolist() == [0, 1, 1]


def test_bookkeeping_columns_never_become_features_unnoticed(tmp_path, caplog):
    caplog.set_level(logging.INFO, "tlkit")
    n = np.arange(12)
    columns = {
        "n": n + 5,
        "a": n**2,
        "subject": n % 3,
        "group": n // 4,
        "label": n % 2,
        "kind": n % 2,
    }
    domain = read(tmp_path, pd.DataFrame(columns).to_csv(), label="kind")
    assert (domain.columns, domain.groups.tolist()) == (("a", "subject"), (n // 4).tolist())
    assert "12 rows, 2 features, 2 classes in column 'kind', 3 groups" in caplog.text
    assert (
        "ignored: '', 'n', 'label'; features that may need --group or --ignore: 'subject'"
        in caplog.text
    )


def test_text_columns_become_indicators_and_gaps_stay_open(tmp_path):
    source = "sex,ward,age,label\n" + "F,1,30,x\nM,2,?,y\nf,2,-999,x\nM,1,50,y\n" * 2
    target = "sex,ward,age,label\nm,2.0,40,x\nother,3,60,y\n,1,,x\n"
    ours, theirs = pair(tmp_path, source, target, categorical=["ward"], missing=["-999"])
    assert ours.columns == ("sex=f", "sex=m", "ward=1", "ward=2", "age")
    assert np.isnan(ours.X[:4, 4]).tolist() == [False, True, True, False]
    np.testing.assert_equal(theirs.X, [[0, 1, 0, 1, 40], [0, 0, 0, 0, 60], [0, 0, 1, 0, np.nan]])


def test_a_column_that_is_mostly_missing_in_either_file_is_left_out(tmp_path, caplog):
    caplog.set_level(logging.INFO, "tlkit")
    domains = pair(tmp_path, CLEAN, CLEAN.replace("-2", "?").replace(",3,", ",,"))
    assert [domain.columns for domain in domains] == [("a",), ("a",)]
    assert "mostly missing: 'b'" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no data rows"),
        ("a,b,label\n", "no data rows"),
        (CLEAN.replace("label", "kind"), "Give --label.*'kind'"),
        (CLEAN.replace("a,b", "a,class"), "Choose from: 'label', 'class'"),
        (CLEAN.replace("a,b", "a,a"), "more than one column is named 'a'"),
        (CLEAN.replace("2.25", "high"), "data row 2, column 'a' is 'high'.*files.missing"),
        (CLEAN.replace("2.25", "inf"), "data row 2, column 'a' is 'inf'"),
        ("a,b,label\n1,p,x\n2,q,y\n4,r,x\n", "column 'b' is 'p', one of 3 different texts"),
        (CLEAN.replace(",y", ",y,7").replace("125,x", "125,x,8"), "column 4 has cells but no name"),
        (CLEAN + "1.5,2,x\n" * 50_000 + "1,5,2,x\n", "Line: 50005"),
        (CLEAN.replace(",y", ",é").encode("cp1252"), "files.encoding"),
        ("a,label\n1,\n2,\n", "has no labels"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_for_sure_is_refused(tmp_path, any_size, content, message):
    with pytest.raises(tlkit.InputError, match=f"data.csv.*{message}"):
        read(tmp_path, content)


def write_matlab_7_3(path, **arrays):
    with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            if scipy.sparse.issparse(array):
                group = file.create_group(name)
                group.update({"data": array.data, "ir": array.indices, "jc": array.indptr})
                group.attrs["MATLAB_sparse"] = array.shape[0]
            else:
                file[name] = np.atleast_2d(array).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_xlsx(path, X, y):
    workbook = openpyxl.Workbook()
    for row in [["A title"], [], [*range(X.shape[1]), "label"], *np.column_stack([X, y]).tolist()]:
        workbook.active.append([None, *row])
    workbook.create_sheet("empty")
    workbook.save(path)


def frame(X, y):
    return pd.DataFrame(X).add_prefix("f").assign(label=y)


WRITERS = {
    "it's [1].csv": lambda path, X, y: frame(X, y).to_csv(path),
    "a.tsv.gz": lambda path, X, y: frame(X, y).to_csv(path, sep="\t", index=False),
    "comma.csv": lambda path, X, y: frame(X, y).to_csv(path, sep=";", decimal=","),
    "a.parquet": lambda path, X, y: duckdb.from_df(frame(X, y)).to_parquet(str(path)),
    "a.xlsx": write_xlsx,
    "a.npz": lambda path, X, y: np.savez_compressed(path, X=X, y=y),
    "zero.svm": lambda path, X, y: dump_svmlight_file(X, y, str(path)),
    "one.libsvm": lambda path, X, y: dump_svmlight_file(X, y, str(path), zero_based=False),
    "fts.mat": lambda path, X, y: scipy.io.savemat(path, {"fts": X, "labels": y}),
    "sparse.mat": lambda path, X, y: scipy.io.savemat(
        path, {"feas": scipy.sparse.csc_array(X), "labels": y}
    ),
    "wide.mat": lambda path, X, y: scipy.io.savemat(
        path, {"X_src": X.T, "Y_src": y, "X_tar": X.T, "Y_tar": y}
    ),
    "new.mat": lambda path, X, y: write_matlab_7_3(path, Xs=X, Ys=y, Xt=X, Yt=y),
    "new-sparse.mat": lambda path, X, y: write_matlab_7_3(
        path, fts=scipy.sparse.csc_array(X), labels=y
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=4)
@given(st.integers(0, 999))
def test_every_format_gives_the_same_domain(tmp_path_factory, name, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("format") / name
    X, y = rng.normal(size=(6, 3)) * 10.0 ** rng.integers(-8, 8, 3), rng.integers(-1, 2, 6)
    X[0, 2] = 0
    WRITERS[name](path, X, y)
    domain = read_path(path)
    np.testing.assert_allclose(domain.X, X, rtol=1e-15)
    assert domain.y.tolist() == y.tolist()


@pytest.mark.parametrize("name", ["a.parquet", "a.npz"])
def test_booleans_stay_booleans_as_labels_and_are_numbers_as_features(tmp_path, name):
    X, y = np.eye(3, dtype=bool), np.array([True, False, True])
    WRITERS[name](tmp_path / name, X, y)
    domain = read_path(tmp_path / name)
    assert (domain.y.dtype, domain.y.tolist(), domain.X.tolist()) == (bool, y.tolist(), X.tolist())


@pytest.mark.parametrize("decimal", [None, "comma"])
def test_a_decimal_comma_in_a_workbook_leaves_its_real_numbers_alone(tmp_path, decimal):
    table = pd.DataFrame({"real": [1.125, 2.375], "typed": ["2,5", 1.5], "label": ["x", "y"]})
    table.to_excel(path := tmp_path / "book.xlsx", index=False)
    assert read_path(path, decimal=decimal).X.tolist() == [[1.125, 2.5], [2.375, 1.5]]


@pytest.mark.parametrize("name", [n for n in WRITERS if n.endswith(("gz", "t", "xlsx", "npz"))])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(tlkit.InputError, match=path.name):
        read_path(path)


def test_svmlight_files_need_not_mention_the_same_columns(tmp_path):
    source, target = pair(tmp_path, "1 1:2 5:3\n0 2:1\n", "1 2:4\n0 1:7 9:1\n", ".svm")
    assert (source.X.tolist(), target.X.tolist()) == (
        [[2, 0, 3], [0, 1, 0]],
        [[0, 4, 0], [7, 0, 0]],
    )


def test_a_workbook_with_several_sheets_needs_the_option(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        frame(np.eye(2), [0, 1]).to_excel(writer, sheet_name="one")
        frame(np.array(ROWS), [*"xyx"]).to_excel(writer, sheet_name="two")
    with pytest.raises(tlkit.InputError, match=r"files\.sheet= one of one, two"):
        read_path(path)
    assert read_path(path, sheet="two").X.tolist() == ROWS


def test_small_files_that_declare_huge_arrays_are_refused(tmp_path):
    header = io.BytesIO()
    declared = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, declared)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    scipy.io.savemat(tmp_path / "a.mat", {"fts": scipy.sparse.csc_array((10**8, 1000))})
    write_matlab_7_3(tmp_path / "b.mat", fts=scipy.sparse.csc_array((10**8, 1000)))
    for path in tmp_path.iterdir():
        with pytest.raises(tlkit.InputError, match="limit"):
            read_path(path)


def test_a_compressed_file_is_counted_before_it_is_held(tmp_path, monkeypatch):
    monkeypatch.setattr("tlkit.core.limits.MOST_CELLS", 100)
    with pytest.raises(tlkit.InputError, match="limit"):
        read(tmp_path, gzip.compress((CLEAN + BODY * 50).encode()), ".csv.gz")


def test_a_folder_and_an_unsupported_compression_are_named_as_such(tmp_path):
    with pytest.raises(tlkit.InputError, match="not a regular file"):
        read_path(tmp_path)
    with pytest.raises(tlkit.InputError, match=r"\.gz or \.zst"):
        read(tmp_path, bz2.compress(CLEAN.encode()), ".csv.bz2")


def test_a_pickle_in_an_npz_is_not_run(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(2), y=np.array([{}, {}]))
    with pytest.raises(tlkit.InputError, match="plain arrays"):
        read_path(tmp_path / "a.npz")
