"""Which line is the header, and what parts the cells."""

from pathlib import Path

import pytest

import tlkit
from tlkit.tables.delimited import delimiter_of
from tlkit.tables.grid import Candidate, Hints

FRACTIONS = "ill,0.5,0.25,1.5 well,0.75,0.5,2.5 " * 3
COUNTS = "3,1,2,3 1,4,2,2 5,1,3,1 " * 2
HEADERS = [
    ("class,3,1,2 " + FRACTIONS, "header"),
    (",town,ward a,York,x b,Hull,z", "header"),
    ("0,1,2,3 " + COUNTS, "header"),
    ("Kind,1,2,3 " + FRACTIONS, "header"),
    ("Kind,1,2,3 " + "ill,2,1,3 well,1,4,2 " * 3, "header"),
    ("1,2,3,4 " + COUNTS, "data"),
    ("kind,a,b,c " + FRACTIONS, "header"),
    ("town,ward " + "York,x Hull,z " * 3, "header"),
    ("York,x Hull,z " * 3, "data"),
    ("kind,400,402,404 " + FRACTIONS, "header"),
    ("a,b,c,7 " + COUNTS, "header"),
    ("3,n.d.,1,2 " + COUNTS, "unclear"),
    (FRACTIONS, "data"),
]
DELIMITERS = [
    ("a/1,5/2,25", ";"),
    ("a b/1,5 2,5/3,5 4,5", " "),
    ("a;b/1,5;2,5/3,5;4,5", ";"),
    ("1 2/3 4", " "),
    ("Sizes/Notes/More/a|b/1|2", "|"),
    ("Iris setosa/Iris virginica", ","),
]


@pytest.mark.parametrize(("text", "verdict"), HEADERS)
def test_headers(text, verdict):
    first, *below = (line.split(",") for line in text.split())
    assert Candidate(first, below, Hints()).verdict() == verdict


@pytest.mark.parametrize(("text", "delimiter"), DELIMITERS)
def test_delimiters(text, delimiter):
    assert delimiter_of(text.split("/"), Hints()) == delimiter


def test_a_delimiter_that_is_given_goes_before_the_likelier_one():
    Path("s.csv").write_text("a;b,label\n1;2,x\n3;4,y\n1;2,x\n3;4,y\n")
    assert tlkit.make_task("s.csv", files={"delimiter": ","}).source.columns == (
        "a;b=1;2",
        "a;b=3;4",
    )


def test_lines_above_the_table_are_skipped_by_an_option_that_the_refusal_names():
    table = "a,b,label\n" + "1.5,2,x\n7.5,3,y\n" * 6
    Path("s.csv").write_text("Gain,2,3\n\nLamp,4,1\n" + table.replace("label", "7"))
    with pytest.raises(tlkit.InputError, match=r"files\.skip_rows"):
        tlkit.make_task("s.csv", label="last")
    Path("s.csv").write_text("Gain,2,3\n\nLamp,4,1\n" + table)
    Path("plain.csv").write_text(table)
    model = tlkit.fit("source-only", "s.csv", files={"skip_rows": 3})
    assert model.predict("s.csv").tolist() == model.predict("plain.csv").tolist() == [*"xy" * 6]
