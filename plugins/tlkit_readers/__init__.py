"""The file formats that come with tlkit. Each imports its library when it first reads."""

from typing import Any

import tlkit


class Delimited(tlkit.Reader):
    """Text delimited by commas, semicolons, tabs, bars or spaces, under any suffix."""

    name = "csv-reader"
    suffixes = ".csv", ".tsv", ".txt"

    def read(self, file: tlkit.File) -> Any:
        return file.open_text()


class Workbook(tlkit.Reader):
    """Excel and OpenDocument workbooks."""

    name = "workbook-reader"
    suffixes = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
    parts = "sheets"

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.workbook import read_workbook

        return read_workbook(file)


class Parquet(tlkit.Reader):
    """Parquet, a batch of rows at a time."""

    name = "parquet-reader"
    suffixes = ".parquet", ".pq"

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.binary import read_arrow

        return read_arrow(file, is_parquet=True)


class Feather(tlkit.Reader):
    """Feather, which is Arrow's own format."""

    name = "feather-reader"
    suffixes = ".feather", ".arrow", ".ipc"

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.binary import read_arrow

        return read_arrow(file, is_parquet=False)


class Json(tlkit.Reader):
    """JSON with a record for each row, or with a column for each key."""

    name = "json-reader"
    suffixes = ".jsonl", ".ndjson", ".json"

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.text import read_json

        return read_json(file)


class Arff(tlkit.Reader):
    """Weka's ARFF. A nominal last attribute is the default label."""

    name = "arff-reader"
    suffixes = (".arff",)

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.text import read_arff

        return read_arff(file)


class Svmlight(tlkit.Reader):
    """The svmlight format, with indices from 0 or 1."""

    name = "svmlight-reader"
    suffixes = ".svm", ".svmlight", ".libsvm"

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.text import read_svmlight

        return read_svmlight(file)


class Numpy(tlkit.Reader):
    """NumPy's arrays without pickles, and SciPy's sparse matrices."""

    name = "numpy-reader"
    suffixes = ".npz", ".npy"
    parts = "arrays"

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.binary import read_numpy

        return read_numpy(file)


class Matlab(tlkit.Reader):
    """MATLAB's files. Version 7.3 needs the extra `matlab`."""

    name = "matlab-reader"
    suffixes = (".mat",)
    parts = "arrays"
    first_class = 1

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.matlab import read_matlab

        return read_matlab(file)


class AnnData(tlkit.Reader):
    """AnnData's .h5ad, whose `obs` has the labels. It needs the extra `anndata`."""

    name = "anndata-reader"
    suffixes = (".h5ad",)
    parts = "arrays"

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.binary import read_anndata

        return read_anndata(file)


class R(tlkit.Reader):
    """R's .rds and .RData. It needs the extra `r`."""

    name = "r-reader"
    suffixes = ".rds", ".rdata", ".rda"
    parts = "arrays"
    first_class = 1

    def read(self, file: tlkit.File) -> Any:
        from tlkit_readers.binary import read_r

        return read_r(file)


@tlkit.hookimpl
def tlkit_readers() -> list[type[tlkit.Reader]]:
    return [Delimited, Workbook, Parquet, Feather, Json, Arff, Svmlight, Numpy, Matlab, AnnData, R]
