"""How to read a user's files and frames."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import attrs

from tlkit.core.columns import spell_name
from tlkit.core.component import Component, param
from tlkit.core.errors import InputError
from tlkit.core.reader import Reader

# As R, pandas, Excel, SPSS, SAS, Stata, databases and data loggers write them.
MISSING_MARKERS = (
    *("?", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan"),
    *("NULL", "null", "#NULL!", "\\N"),
)


@attrs.frozen(kw_only=True)
class FileOptions(Component):
    """How your own files and frames are read.

    A column is given by its name, by its position from 1, or as `last`. The options --label,
    --group, --domain, --ignore and --pair-by are short for the first five parameters.
    """

    kind = "options"
    name = "files"

    label: str | tuple[str, ...] | None = param(
        None, "The labels; auto is a column named label, labels, class, y or target."
    )
    group: str | None = param(
        None, "Rows with one value here are never split up; auto is a column named group or groups."
    )
    domain: str | None = param(None, "Splits one file into domains.")
    ignore: tuple[str, ...] = param((), "Columns to leave out.")
    pair_by: str | None = param(None, "Rows with one value here are one sample, measured twice.")
    weights: str | None = param(None, "How much each source row counts.")
    keep: tuple[str, ...] = param((), "Columns to take as they are, whatever they look like.")
    shared_columns: bool = param(False, "Use only the columns that all the tables have.")
    categorical: tuple[str, ...] = param(
        (), "Columns whose values are names, even if they are numbers, many, or new in the target."
    )
    missing: tuple[str, ...] = param(
        (),
        "Values that mean missing, such as -999, or cholesterol:0 for one column. So do an empty "
        f"cell and {' '.join(MISSING_MARKERS)}",
    )
    not_missing: tuple[str, ...] = param((), "Values such as NA that are names like any other.")
    censored: Literal["half", "limit"] | None = param(
        None, "What <0.05 counts as: half the limit, or the limit. With either, >90 counts as 90."
    )
    positive_from: float | None = param(None, "Merge graded labels: 1 from this value up, else 0.")
    header: bool | None = param(None, "Whether the first full row names the columns.")
    skip_rows: int = param(0, "Lines or rows to pass over at the top.", attrs.validators.ge(0))
    transpose: bool = param(False, "Each column of a file is a sample, and each row a feature.")
    unit_rows: int = param(0, "Rows of units or remarks below the header.", attrs.validators.ge(0))
    comment: str | None = param(None, "Pass over the rows that start with this, such as #.")
    decimal: Literal["point", "comma"] | None = param(
        None, "The decimal mark of numbers such as 1,250. The other mark then parts thousands."
    )
    delimiter: str | None = param(None, "What parts the cells: a character, `tab` or `space`.")
    encoding: str | None = param(None, "Of a text file; auto is UTF-8, UTF-16 or Windows-1252.")
    sheet: str | None = param(None, "The sheet of a workbook that has several.")
    format: str | None = param(None, "Read files as if they had this suffix, or by this reader.")
    readers: tuple[type[Reader], ...] = attrs.field(
        default=(), eq=False, repr=False, metadata={"parameter": False}
    )

    def read_by(self, readers: Iterable[type[Reader]]) -> Self:
        """With these readers, if there are any, in place of the installed ones."""
        return attrs.evolve(self, readers=tuple(readers) or self.readers)

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else self.label or ()

    @property
    def separator(self) -> str | None:
        """The character that `delimiter` stands for."""
        names = {"space": " ", "tab": "\t", r"\t": "\t"}
        if self.delimiter and len(self.delimiter) > 1 and self.delimiter not in names:
            raise InputError(
                f"files.delimiter is one character, tab or space, not {self.delimiter!r}."
            )
        return self.delimiter and names.get(self.delimiter, self.delimiter)

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that say something about a row, and are neither features nor labels."""
        return tuple(filter(None, [self.group, self.domain, self.pair_by, self.weights]))


DEFAULT_OPTIONS = FileOptions()


def setting(option: str, value: str) -> str:
    """As a message advises it."""
    return f"--set files.{option}={shlex.quote(value)}"


def file_options(
    files: FileOptions | Mapping[str, Any] | None = None, **shortcuts: Any
) -> FileOptions:
    """From Python keywords, in which a frame's column may have a number or a tuple as its name."""
    base = files if isinstance(files, FileOptions) else DEFAULT_OPTIONS
    given = {} if isinstance(files, FileOptions) else dict(files or {})
    for key, value in shortcuts.items():
        if isinstance(value, list | tuple | set) and key in ("label", "ignore"):
            given[key] = tuple(map(spell_name, value)) or given.get(key, ())
        elif value is not None:
            given[key] = (spell_name(value),) if key == "ignore" else spell_name(value)
    return base.configured(given) if given else base
