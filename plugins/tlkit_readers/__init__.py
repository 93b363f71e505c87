"""The file formats that come with tlkit. Each imports its library when it first reads."""

import pkgutil
from typing import Any, ClassVar

import tlkit


class Delimited(tlkit.Reader):
    """Text delimited by commas, semicolons, tabs, bars or spaces, under any suffix."""

    name = "csv-reader"
    suffixes = ".csv", ".tsv", ".txt"

    def read(self, file: tlkit.File) -> Any:
        return file.open_text()


class _Imported(tlkit.Reader):
    function: ClassVar[str]

    def read(self, file: tlkit.File) -> Any:
        return pkgutil.resolve_name(f"{__name__}.{self.function}")(file)


class Workbook(_Imported):
    """Excel and OpenDocument workbooks."""

    name = "workbook-reader"
    suffixes = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
    parts = "sheets"
    function = "workbook:read_workbook"


class Arrow(_Imported):
    """Parquet and Feather, a batch of rows at a time."""

    name = "arrow-reader"
    suffixes = ".parquet", ".pq", ".feather", ".arrow", ".ipc"
    function = "formats:read_arrow"


class Json(_Imported):
    """JSON with a record for each row, or with a column for each key."""

    name = "json-reader"
    suffixes = ".jsonl", ".ndjson", ".json"
    function = "formats:read_json"


class Arff(_Imported):
    """Weka's ARFF. A nominal last attribute is the default label."""

    name = "arff-reader"
    suffixes = (".arff",)
    function = "formats:read_arff"


class Svmlight(_Imported):
    """The svmlight format, with indices from 0 or 1."""

    name = "svmlight-reader"
    suffixes = ".svm", ".svmlight", ".libsvm"
    function = "formats:read_svmlight"


class Numpy(_Imported):
    """NumPy's arrays without pickles, and SciPy's sparse matrices."""

    name = "numpy-reader"
    suffixes = ".npz", ".npy"
    parts = "arrays"
    function = "formats:read_numpy"


class Matlab(_Imported):
    """MATLAB's files. Version 7.3 needs the extra `matlab`."""

    name = "matlab-reader"
    suffixes = (".mat",)
    parts = "arrays"
    first_class = 1
    function = "matlab:read_matlab"


class AnnData(_Imported):
    """AnnData's .h5ad, whose `obs` has the labels. It needs the extra `anndata`."""

    name = "anndata-reader"
    suffixes = (".h5ad",)
    parts = "arrays"
    function = "formats:read_anndata"


class R(_Imported):
    """R's .rds and .RData. It needs the extra `r`."""

    name = "r-reader"
    suffixes = ".rds", ".rdata", ".rda"
    parts = "arrays"
    first_class = 1
    function = "formats:read_r"


@tlkit.hookimpl
def tlkit_readers() -> list[type[tlkit.Reader]]:
    return [Delimited, Workbook, Arrow, Json, Arff, Svmlight, Numpy, Matlab, AnnData, R]
