"""Which line is the header, and what parts the cells."""

from pathlib import Path

import pytest

import tlkit
from tlkit.tables.delimited import DELIMITER_RULES, _Lines
from tlkit.tables.grid import HEADER_RULES, Candidate, Hints
from tlkit.tables.options import FileOptions

FRACTIONS = "ill,0.5,0.25,1.5 well,0.75,0.5,2.5 " * 3
COUNTS = "3,1,2,3 1,4,2,2 5,1,3,1 " * 2
HEADERS = [
    ("class,3,1,2 " + FRACTIONS, "names_expected_columns", "header"),
    (",town,ward a,York,x b,Hull,z", "has_a_blank_corner", "header"),
    ("0,1,2,3 " + COUNTS, "counts_the_columns", "header"),
    ("Kind,1,2,3 " + FRACTIONS, "counts_the_columns", "header"),
    ("Kind,1,2,3 " + "ill,2,1,3 well,1,4,2 " * 3, "counts_the_columns", "header"),
    ("1,2,3,4 " + COUNTS, None, None),
    ("kind,a,b,c " + FRACTIONS, "has_only_words", "header"),
    ("town,ward " + "York,x Hull,z " * 3, "has_only_words", "header"),
    ("York,x Hull,z " * 3, "has_only_words", "data"),
    ("kind,400,402,404 " + FRACTIONS, "is_an_axis", "header"),
    ("a,b,c,7 " + COUNTS, "has_words_over_numbers", "header"),
    ("3,n.d.,1,2 " + COUNTS, "has_words_over_numbers", "unclear"),
    (FRACTIONS, None, None),
]
DELIMITERS = [
    ("a,b;c/1,2;3", "is_given", ";"),
    ("a/1,5/2,25", "has_one_column_with_decimal_commas", ";"),
    ("a b/1,5 2,5/3,5 4,5", "is_padded_with_spaces", " "),
    ("a;b/1,5;2,5/3,5;4,5", "parts_most_lines_alike", ";"),
    ("1 2/3 4", "has_cells_between_spaces", " "),
    ("Sizes/Notes/More/a|b/1|2", "parts_some_lines_alike", "|"),
    ("Iris setosa/Iris virginica", None, None),
]


@pytest.mark.parametrize(("text", "rule", "verdict"), HEADERS)
def test_headers(deciding, text, rule, verdict):
    first, *below = (line.split(",") for line in text.split())
    assert deciding(HEADER_RULES, Candidate(first, below, Hints())) == (rule, verdict)


@pytest.mark.parametrize(("text", "rule", "verdict"), DELIMITERS)
def test_delimiters(deciding, text, rule, verdict):
    hints = Hints(FileOptions(delimiter=";" if rule == "is_given" else None))
    assert deciding(DELIMITER_RULES, _Lines(text.split("/"), hints)) == (rule, verdict)


def test_every_rule_has_an_example():
    for rules, examples in (HEADER_RULES, HEADERS), (DELIMITER_RULES, DELIMITERS):
        assert {rule.__name__ for rule in rules} <= {rule for _, rule, _ in examples}


def test_lines_above_the_table_are_skipped_by_an_option_that_the_refusal_names():
    table = "a,b,label\n" + "1.5,2,x\n7.5,3,y\n" * 6
    Path("s.csv").write_text("Gain,2,3\n\nLamp,4,1\n" + table.replace("label", "7"))
    with pytest.raises(tlkit.InputError, match=r"files\.skip_rows"):
        tlkit.make_task("s.csv", label="last")
    Path("s.csv").write_text("Gain,2,3\n\nLamp,4,1\n" + table)
    Path("plain.csv").write_text(table)
    model = tlkit.fit("source-only", "s.csv", files={"skip_rows": 3})
    assert model.predict("s.csv").tolist() == model.predict("plain.csv").tolist() == [*"xy" * 6]
