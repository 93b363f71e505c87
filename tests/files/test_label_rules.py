"""What the labels are, and that the files of one task agree about them."""

from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest

import tlkit
from tlkit.tables.cells import Notation, with_amounts
from tlkit.tables.labels import kind_of_labels, require_plain_marks
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import ViewReader

LEVELS = [n / 8 for n in range(1, 31)]
EXAMPLES = [
    ([1, 2], {"like": np.array(["1", "x"])}, "names"),
    (["5 mg", "10 mg"], {}, "names"),
    ([f"{n} kg" for n in LEVELS], {}, "values"),
    ([f"{n} kg" for n in range(30)], {}, "unclear"),
    (LEVELS + ["n.d."] * 20, {}, "values"),
    ([0, 1] * 10 + ["unknown"], {}, "values"),
    ([0.5, 0.25, "<0.1"], {}, "values"),
    ([0, 1] * 10 + ["unknown"], {"response": "classes"}, "names"),
    ([1, 2, "3+"], {}, "names"),
    ([1, 2], {"is_text": True}, "names"),
    (["True", "False"], {}, "truths"),
    ([1, "2.0"], {}, "numbers"),
    (["01", "02"], {}, "names"),
]


@pytest.mark.parametrize(("cells", "given", "kind"), EXAMPLES)
def test_kinds_of_label(cells, given, kind):
    column = with_amounts(Notation().columns([list(map(str, cells))])[0], Notation(), None)
    column = attrs.evolve(column, is_text="is_text" in given)
    assert kind_of_labels([column], given.get("response"), given.get("like")) == kind


def write(name, labels):
    Path(name).write_text("a;label\n" + "".join(f"{n},5;{y}\n" for n, y in enumerate(labels)))
    return name


def test_bounds_among_the_values_of_y_are_no_classes():
    X, y = pd.DataFrame({"a": range(31)}), pd.Series(["<0.1", *map(str, LEVELS)])
    with pytest.raises(tlkit.InputError, match=r"row 0.*'<0\.1', among numbers"):
        tlkit.make_task((X, y))


def test_bounds_among_values_need_the_option():
    source = write("s.csv", ["<0,1", *(f"{n},25" for n in range(30))])
    with pytest.raises(tlkit.InputError, match=r"row 1.*'<0,1'.*files\.censored=half"):
        tlkit.make_task(source)
    model = tlkit.fit("source-only", source, files={"censored": "half"})
    assert model.response.kind == "values"


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (["4,5", "5,25", "6,125"], ["5.123", "4.900"], "'5.123', read as 5123.*decimal mark"),
        (["0,5", "50,25", "99,125"], ["5.123", "4.900"], "'5.123', read as 5123.*decimal mark"),
        (["4,5", "5,25", "6,125"], ["5", "5120"], "'5120'.*from 4.5 to 6.125"),
        (["1.1", "1.10", "2.1"], ["1.1", "2.1"], "'1.1', but a spreadsheet.*'1.10'"),
    ],
)
def test_shots_that_cannot_be_meant_are_refused_unless_kept(ours, theirs, message):
    files = write("s.csv", ours * 2), None, write("l.csv", theirs)
    with pytest.raises(tlkit.InputError, match=f"l.csv.*{message}.*files.keep=label"):
        tlkit.make_task(*files)
    assert len(tlkit.make_task(*files, files={"keep": "label"}).shots) == 2


def test_without_the_source_a_label_that_reads_as_thousands_is_refused():
    view = ViewReader(FileOptions()).view(write("l.csv", ["5.123", "4.900"]), "", labelled=True)
    require_plain_marks(view, FileOptions(keep=("label",)))
    with pytest.raises(tlkit.InputError, match=r"'5\.123', read as 5123"):
        require_plain_marks(view, FileOptions())


@pytest.mark.parametrize(
    ("ours", "theirs"), [(["007", "012"], ["7", "12"]), (["1.1", "1.10"], ["1.1", "1.10"])]
)
def test_shots_take_the_spelling_of_the_source(ours, theirs):
    task = tlkit.make_task(write("s.csv", ours * 2), None, write("l.csv", theirs))
    assert task.response.decode(task.shots.y).tolist() == ours
