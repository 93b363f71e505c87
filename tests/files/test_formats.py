"""Every format gives the same domain."""

import gzip
import io
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

import tlkit
from tlkit.tables.domains import read_suite
from tlkit.tables.options import FileOptions

ROWS = [[1.5, -2], [2.25, 3], [1000, 4.125]]
X, CODES = np.random.default_rng(0).normal(size=(7, 3)), np.array([0, 1, 2, 0, 1, 2, 0])
NAMES = np.array(["oak", "ash", "birch"])[CODES]


def read_path(path, **options):
    return read_suite(path, path, FileOptions(**options)).domains["source"]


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


def write_zstd(path, text):
    zstd = pytest.importorskip(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    )
    path.write_bytes(zstd.compress(text.encode()))


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def write_arff(path, X, y):
    head = "".join(f"@ATTRIBUTE 'f {n}' real\n" for n in range(X.shape[1]))
    body = frame(X, y).to_csv(index=False, header=False)
    path.write_text(f"% Made up\n@relation r\n{head}@attribute kind {{-1, 0, 1}}\n@data\n{body}")


def write_anndata(path, X, y):
    obs = pd.DataFrame({"label": y}, [f"cell{n}" for n in range(len(y))])
    pytest.importorskip("anndata").AnnData(X, obs).write_h5ad(path)


WRITERS = {
    "it's [1].csv": lambda path, X, y: frame(X, y).to_csv(path),
    "a.tsv.gz": lambda path, X, y: frame(X, y).to_csv(path, sep="\t", index=False),
    "comma.csv": lambda path, X, y: frame(X, y).to_csv(path, sep=";", decimal=","),
    "a.parquet": lambda path, X, y: frame(X, y).to_parquet(path),
    "a.feather": lambda path, X, y: frame(X, y).to_feather(path),
    "a.csv.zip": lambda path, X, y: frame(X, y).to_csv(path),
    "a.csv.zst": lambda path, X, y: write_zstd(path, frame(X, y).to_csv()),
    "a.jsonl": lambda path, X, y: write_records(path, frame(X, y).to_dict("records")),
    "a.json": lambda path, X, y: write_records(path, [frame(X, y).to_dict()]),
    "split.json": lambda path, X, y: write_records(path, [frame(X, y).to_dict("split")]),
    "spaced.txt": lambda path, X, y: np.savetxt(path, np.c_[X, y], "%26.17e", header="a b c y"),
    "a.arff": write_arff,
    "index.json": lambda path, X, y: write_records(path, [frame(X, y).to_dict("index")]),
    "a.h5ad": write_anndata,
    "sparse.h5ad": lambda path, X, y: write_anndata(path, scipy.sparse.csr_matrix(X), y),
    "a.rds": lambda path, X, y: rdata.write_rds(path, frame(X, y)),
    "a.RData": lambda path, X, y: rdata.write_rda(path, {"table": frame(X, y), "n": 3}),
    "matrix.rda": lambda path, X, y: rdata.write_rda(path, {"x": X, "y": y.astype(float)}),
    "turned.tsv": lambda path, X, y: frame(X, y).T.to_csv(path, sep="\t"),
    "fields.npy": lambda path, X, y: np.save(path, frame(X, y).to_records(index=False)),
    "own.npz": lambda path, X, y: np.savez(path, spectra=X, grade=y, axis=[4, 5, 6]),
    "struct.mat": lambda path, X, y: scipy.io.savemat(path, {"cal": {"A": X, "b": y}}),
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
@settings(max_examples=3)
@given(st.integers(0, 999))
def test_every_format_gives_the_same_domain(tmp_path_factory, name, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("format") / name
    X, y = rng.normal(size=(6, 3)) * 10.0 ** rng.integers(-8, 8, 3), rng.integers(-1, 2, 6)
    X[0, 2] = 0
    WRITERS[name](path, X, y)
    domain = read_path(path, transpose="turned" in name)
    np.testing.assert_allclose(tlkit.dense(domain.X), X, rtol=1e-15)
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


@pytest.mark.parametrize(
    "name",
    [
        n
        for n in WRITERS
        if n.endswith(("gz", "et", "mat", "x", "npz", "zst", "npy", "zip", "ad", "rds"))
    ],
)
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(tlkit.InputError, match=path.name):
        read_path(path)


def test_svmlight_files_stay_sparse_and_need_not_mention_the_same_columns():
    Path("s.svm").write_text("1 1:2 5:3\n0 2:1\n")
    Path("t.svm").write_text("1 2:4\n0 1:7 900000000:1\n")
    source, target = (d.X.toarray().tolist() for d in read_suite("s.svm", "t.svm").domains.values())
    assert (source, target) == ([[2, 0, 3], [0, 1, 0]], [[0, 4, 0], [7, 0, 0]])


def test_sparse_and_dense_files_follow_the_source():
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_array(X))
    np.save("dense.npy", X)
    np.save("y.npy", CODES)
    for source, target in ("sparse.npz", "dense.npy"), ("dense.npy", "sparse.npz"):
        rows = tlkit.make_task(f"{source}+y.npy", target).target.X
        assert tlkit.is_sparse(rows) == source.startswith("sparse")
        assert tlkit.dense(rows).tolist() == X.tolist()


def test_a_wide_sparse_file_is_fitted_saved_and_predicted_without_being_widened():
    y = np.arange(200) % 2
    rows = scipy.sparse.csr_array((np.ones(200), (np.arange(200), y * 999_999)))
    scipy.sparse.save_npz("X.npz", rows)
    np.save("y.npy", y)
    assert tlkit.is_sparse(tlkit.make_task("X.npz+y.npy").source.X)
    tlkit.fit("source-only", "X.npz+y.npy").save("m")
    assert tlkit.load("m").predict("X.npz").tolist() == tlkit.load("m").predict(rows).tolist()
    assert tlkit.load("m").predict(rows).tolist() == y.tolist()


@pytest.mark.parametrize(
    ("arrays", "part", "expected"),
    [
        ({"A": X, "kinds": NAMES}, "", NAMES),
        ({"A": X, "kinds": NAMES.astype(object)}, "", NAMES),
        ({"A": X, "kinds": CODES.astype(object)}, "", CODES),
        ({"A": X, "T": np.eye(3)[CODES]}, "", CODES + 1),
        ({"A": X.T, "T": np.eye(3)[CODES].T}, "", CODES + 1),
        ({"Xcal": X, "ycal": CODES, "Xval": -X, "yval": CODES[::-1]}, ":Xcal", CODES),
        ({"A": X, "B": -X, "p": CODES[::-1], "q": CODES}, ":A+q", CODES),
        ({"m5": {"data": X, "kind": CODES}, "m6": {"data": -X}}, ":m5", CODES),
        ({"A": X, "Y": X[:, :2] * 2}, ":A", X[:, :2] * 2),
    ],
)
def test_matlab_files_with_their_own_names_and_kinds_of_label(arrays, part, expected):
    scipy.io.savemat("a.mat", arrays)
    domain = read_path(f"a.mat{part}")
    assert (domain.X.tolist(), domain.y.tolist()) == (X.tolist(), expected.tolist())


def test_where_arrays_leave_a_choice_the_message_lists_it():
    np.savez("a", A=X, B=X[:5], p=CODES, q=NAMES)
    with pytest.raises(tlkit.InputError, match=r"a.npz:A. Choose from: A \(7 × 3\), B \(5 × 3\)"):
        read_path("a.npz")
    with pytest.raises(tlkit.InputError, match="Choose from: 'p', 'q'"):
        read_path("a.npz:A")
    assert read_path("a.npz:A", label="q", group="p").y.tolist() == NAMES.tolist()


def test_a_target_never_gets_the_labels_of_the_source_in_its_file():
    np.savez("a", Xs=X, Ys=CODES, Xt=X + 1)
    assert [len(domain.y) for domain in read_suite("a.npz").domains.values()] == [7, 0]


@pytest.mark.parametrize(
    "write",
    [
        lambda y: Path("y.csv").write_text("\n".join(y)),
        lambda y: Path("y.csv").write_text("\n".join(["species", *y])),
        lambda y: pd.Series(y, name="x").to_csv("y.csv"),
        lambda y: pd.Series(y, name="x").to_csv("y.csv", header=False),
    ],
)
@pytest.mark.parametrize("header", [False, ["400", "402", "404"]])
def test_labels_in_a_file_of_their_own(write, header):
    pd.DataFrame(X).to_csv("X.csv", index=False, header=header)
    write(NAMES)
    for source in "X.csv+y.csv", ("X.csv", "y.csv"):
        domain = read_path(source)
        assert (domain.X.tolist(), domain.y.tolist()) == (X.tolist(), NAMES.tolist())


def test_labels_are_joined_by_their_ids_and_a_missing_one_is_refused():
    table = frame(X, NAMES).assign(key=[*"abcdefg"]).set_index("key")
    table.drop(columns="label").to_csv("X.csv")
    table["label"][::-1].to_csv("y.csv")
    assert read_path("X.csv+y.csv").y.tolist() == NAMES.tolist()
    for labels, index, message in [
        (table[1:], True, "'a', but y.csv has 0 rows with that id"),
        (table.iloc[[0, *range(7)]], True, "'a', but y.csv has 2 rows with that id"),
        (table[1:], False, "7 rows, but y.csv has 6"),
    ]:
        labels["label"].to_csv("y.csv", index=index)
        with pytest.raises(tlkit.InputError, match=message):
            read_path("X.csv+y.csv")


def test_arff_with_categories_gaps_and_sparse_rows():
    Path("a.arff").write_text(
        "@relation r\n@attribute n integer\n@attribute ward {1,2}\n@attribute class {'a b',c}\n"
        "@data\n5, 1, 'a b' % A remark\n?,2,c\n{1 2}\n"
    )
    domain = read_path("a.arff")
    np.testing.assert_equal(domain.X, [[5, 1, 0], [np.nan, 0, 1], [0, 0, 1]])
    assert domain.y.tolist() == ["a b", "c", "a b"]


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_calculated_are_refused(engine):
    frame(X, CODES).assign(f1="=1+1").to_excel("a.xlsx", index=False, engine=engine)
    with pytest.raises(tlkit.InputError, match="formula in cell B2"):
        read_path("a.xlsx")


def test_a_workbook_with_several_sheets_needs_the_option(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        frame(np.eye(2), [0, 1]).to_excel(writer, sheet_name="one")
        frame(np.array(ROWS), [*"xyx"]).to_excel(writer, sheet_name="two")
    with pytest.raises(tlkit.InputError, match=r"files\.sheet= one of one, two"):
        read_path(path)
    assert read_path(path, sheet="two").X.tolist() == read_path(f"{path}:two").X.tolist() == ROWS


def test_a_workbook_with_merged_labels_a_codebook_and_a_hidden_copy():
    table = frame(X, np.sort(NAMES))
    with pd.ExcelWriter("a.xlsx", engine="openpyxl") as writer:
        for name in "data", "old":
            table.to_excel(writer, sheet_name=name, index=False, startrow=1, startcol=1)
        writer.sheets["old"].sheet_state = "hidden"
        writer.sheets["data"].merge_cells("E7:E9")
        pd.DataFrame({"column": list(table), "unit": "mm"}).to_excel(writer, sheet_name="codebook")
    assert read_path("a.xlsx", group="f1").y.tolist() == sorted(NAMES)


def test_small_files_that_declare_huge_arrays_are_refused(tmp_path):
    header = io.BytesIO()
    declared = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, declared)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    for path in tmp_path.iterdir():
        with pytest.raises(tlkit.InputError, match="limit"):
            read_path(path)


def test_a_compressed_file_is_counted_before_it_is_held(tmp_path, monkeypatch):
    monkeypatch.setattr("tlkit.core.errors.MOST_CELLS", 100)
    Path("a.csv.gz").write_bytes(gzip.compress(b"a,label\n" + b"1,x\n" * 60))
    with pytest.raises(tlkit.InputError, match="limit"):
        read_path("a.csv.gz")


def test_a_pickle_in_an_npz_is_not_run(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(2), y=np.array([{}, {}]))
    with pytest.raises(tlkit.InputError, match="plain arrays"):
        read_path(tmp_path / "a.npz")
