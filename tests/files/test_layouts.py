"""Samples in columns, sample sheets, AnnData, R's objects and MATLAB's."""

import io
import pickle
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
import scipy.io
import scipy.sparse
import xarray

import tlkit
from support import shell

GENES, SAMPLES = [f"gene{n}" for n in range(6)], [f"S{n}" for n in range(24)]
STATES = np.array(["ill", "well"] * 12)
X = np.random.default_rng(0).random((24, 6)).round(3) + np.outer(
    STATES == "ill", [9, 0, 0, 0, 0, 0]
)
TABLE = pd.DataFrame(X, SAMPLES, GENES)
SHEET = pd.DataFrame({"age": 50, "run": SAMPLES, "state": STATES, "batch": [*"AABB" * 6]})


@pytest.mark.parametrize("name", ["genes.tsv", "genes.xlsx", "genes.rds"])
def test_samples_in_columns_with_a_sample_sheet(name):
    turned = TABLE.T
    if name.endswith("rds"):
        rdata.write_rds(name, turned)
    else:
        turned.insert(0, "description", "a gene")
        turned.to_excel(name) if name.endswith("xlsx") else turned.to_csv(name, sep="\t")
    SHEET[::-1].to_csv("sheet.csv", index=False)
    with pytest.raises(tlkit.InputError, match=r"files\.transpose=true"):
        tlkit.make_task(f"{name}+sheet.csv", label="state")
    given = {"label": "state", "files": {"transpose": True}}
    task = tlkit.make_task(f"{name}+sheet.csv", domain="batch", task="A:B", **given)
    assert (task.source.columns, len(task.source), len(task.target)) == (tuple(GENES), 12, 12)
    tlkit.fit("source-only", f"{name}+sheet.csv", **given).save("m")
    TABLE.rename_axis("id").to_csv("rows.csv")
    for rows in name, "rows.csv":
        lines = shell("predict", "m", rows, "--id", "id").stdout.split()[1:]
        assert lines == list(map(",".join, zip(SAMPLES, STATES, strict=True)))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_anndata_has_labels_and_batches_in_obs_and_genes_by_name(form):
    obs = SHEET.set_axis(SAMPLES).astype({"state": "category"})
    cells = pytest.importorskip("anndata").AnnData(form(X), obs, pd.DataFrame(index=GENES))
    cells.obsm["X_pca"] = X[:, :2]
    cells.write_h5ad("a.h5ad")
    for source in cells, "a.h5ad":
        task = tlkit.make_task(source, label="state", domain="batch", task="A:B")
        assert task.source.columns == tuple(GENES)
        assert tlkit.is_sparse(task.target.X) == (form is not np.asarray)
        tlkit.fit("source-only", source, label="state").save("m")
        for rows in cells[:, ::-1], TABLE.iloc[:, ::-1], "a.h5ad":
            assert tlkit.load("m").predict(rows).tolist() == STATES.tolist()
    assert tlkit.make_task("a.h5ad:X_pca", label="state").source.X.shape == (24, 2)
    task = tlkit.make_task(
        cells[:, :5], cells[:, :0:-1], label="state", files={"shared_columns": True}
    )
    assert task.source.columns == task.target.columns == tuple(GENES[1:5])
    assert np.array_equal(tlkit.dense(task.target.X), X[:, 1:5])


def test_channels_of_an_xarray_are_matched_by_name():
    rows = xarray.DataArray(X, {"channel": GENES}, ("row", "channel"))
    model = tlkit.fit("source-only", (rows, STATES))
    assert model.predict(rows[:, ::-1]).tolist() == STATES.tolist()


def test_a_workspace_of_r_with_several_tables():
    table = TABLE.assign(label=pd.Categorical(STATES), ward=pd.Categorical([*"12" * 12]))
    rdata.write_rda("a.RData", {"old": table, "new": table[:4]})
    with pytest.raises(tlkit.InputError, match="name one of old, new"):
        tlkit.make_task("a.RData")
    assert tlkit.make_task("a.RData:old").source.columns == (*GENES, "ward=1", "ward=2")


def matlab_object(name, kind):
    """As MATLAB stores a string or a table: three names, and numbers that point elsewhere."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    scipy.io.savemat(buffer := io.BytesIO(), {"p": np.arange(24, dtype=np.uint32)})
    names = b"".join(element(1, text.encode()) for text in (name, "MCOS", kind))
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + buffer.getvalue()[128:])


def test_matlabs_objects_are_passed_over_with_one_note(caplog):
    def write(**arrays):
        scipy.io.savemat(buffer := io.BytesIO(), arrays)
        objects = matlab_object("names", "string") + matlab_object("kind", "categorical")
        Path("a.mat").write_bytes(buffer.getvalue() + objects)

    write(X=X, y=np.arange(24) % 2)
    assert np.array_equal(tlkit.make_task("a.mat").source.X, X)
    assert caplog.text.count("passed over names, kind") == 1
    write(X=X, subject=np.arange(24) % 2)
    with pytest.raises(tlkit.InputError, match="which column holds the labels"):
        tlkit.make_task("a.mat")


def test_objects_and_nested_cells_in_matlab_7_3():
    h5py = pytest.importorskip("h5py")
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        file["X"], file["y"], file["#refs#/a"] = X.T, np.arange(24, dtype=np.uint32)[None], [[1.0]]
        file["y"].attrs["MATLAB_object_decode"] = 3
        file["grade"] = np.arange(24.0)[None] % 2
        file["#refs#/b"] = np.array([[file["#refs#/a"].ref] * 2], h5py.ref_dtype)
        file["cells"] = np.array([[file["#refs#/b"].ref] * 2], h5py.ref_dtype)
    with Path("a.mat").open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert tlkit.make_task("a.mat:X+grade").response.labels.tolist() == [0, 1]
    with pytest.raises(tlkit.InputError, match="which column holds the labels"):
        tlkit.make_task("a.mat")


def test_arff_weights_are_passed_over_only_if_they_are_equal():
    head = "@relation r\n@attribute a real\n@attribute b {x,z}\n@data\n1.250,x, {2}\n"
    Path("a.arff").write_text(head + "{0 3, 1 z}, {2}\n")
    assert tlkit.make_task("a.arff").source.X.tolist() == [[1.25], [3]]
    Path("a.arff").write_text(head + "3,z\n")
    with pytest.raises(tlkit.InputError, match="weights"):
        tlkit.make_task("a.arff")


@pytest.mark.parametrize(
    "content", [b"\x89HDF\r\n\x1a\n" + bytes(range(256)), pickle.dumps(X)], ids=len
)
def test_a_binary_file_is_named_as_such(content):
    Path("a.loom").write_bytes(content)
    with pytest.raises(tlkit.InputError, match="is a binary file"):
        tlkit.make_task("a.loom")
