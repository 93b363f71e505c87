"""How to read a user's files."""

from typing import Literal

import attrs

from tlkit.core.component import Component
from tlkit.core.parameters import param


@attrs.frozen(kw_only=True)
class FileOptions(Component):
    """How your own files are read.

    A column is given by its name, by its position from 1, or as `last`. The options --label,
    --group, --domain and --ignore are short for the first four parameters.
    """

    kind = "options"
    name = "files"

    label: str | None = param(None, "The labels; auto is a column named label, class, y or target.")
    group: str | None = param(None, "Rows with one value here are never split up; auto is `group`.")
    domain: str | None = param(None, "Splits one file into domains.")
    ignore: tuple[str, ...] = param((), "Columns to leave out.")
    categorical: tuple[str, ...] = param((), "Columns whose values are names, even if numbers.")
    missing: tuple[str, ...] = param((), "Values that mean missing, besides ?, NA, NaN and NULL.")
    positive_from: float | None = param(None, "Merge graded labels: 1 from this value up, else 0.")
    header: bool | None = param(None, "Whether the first full row names the columns.")
    decimal: Literal["point", "comma"] | None = param(
        None, "The decimal mark. The other mark then parts thousands."
    )
    delimiter: str | None = param(None, "What parts the cells of a text file; `space` for a space.")
    encoding: Literal["utf-8", "utf-16", "latin-1"] = param("utf-8", "Of a text file.")
    sheet: str | None = param(None, "The sheet of an xlsx file that has several.")
