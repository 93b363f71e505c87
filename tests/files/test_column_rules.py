"""Which columns are the labels, which name the rows, and which hold numbers or categories."""

import logging
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest

import tlkit
from tlkit.tables.cells import Notation
from tlkit.tables.features import KIND_RULES
from tlkit.tables.options import FileOptions
from tlkit.tables.roles import LABEL_COLUMN_RULES, NO_LAYOUT, ROW_NAME_RULES, Layout, _Search
from tlkit.tables.table import Table

SQUARES = [n * n for n in range(12, 0, -1)]
ROW_NAMES = [
    ("", [""] * 12, "is_empty_and_unnamed"),
    ("", SQUARES, "is_the_index"),
    ("Unnamed: 0", [3, 1] * 6, "is_the_index"),
    ("year", range(2000, 2012), "counts_the_rows"),
    ("id", SQUARES, "is_named_like_a_row_number"),
    ("patient_id", SQUARES, "is_named_like_an_id"),
    ("SampleNo", SQUARES, "is_named_like_an_id"),
    ("store_id", [3, 1] * 6, None),
    ("NO", SQUARES, None),
    ("lipid", SQUARES, None),
]
KINDS = [
    (["1", "2"], "is_declared_categorical", "categories"),
    (["07", "7"], "has_codes_that_would_merge", "words"),
    (
        [f"{n} {unit}" for n in SQUARES for unit in ("g", "kg")],
        "has_amounts_in_several_units",
        "amounts",
    ),
    (["1st", "2nd", "3rd"], "has_only_words", "words"),
    (["1", "2", "many"], None, None),
]
LABEL_COLUMNS = [
    ({"known": Layout(("a", "b"), ("a",), ("b",), True)}, "were_the_labels_before", "b"),
    ({"label": "1"}, "are_named_by_the_option", "a"),
    ({"declared": ("b",)}, "are_declared_by_the_format", "b"),
    ({}, "has_a_usual_name", "Class"),
    ({"label": "clas"}, None, None),
]


def column(cells, name="a"):
    return Notation().columns([list(map(str, cells))])[0].named(name)


@pytest.mark.parametrize(("name", "cells", "rule"), ROW_NAMES)
def test_row_names(name, cells, rule):
    table = Table("", [found := column(cells, name)], named=True)
    assert next((r.__name__ for r in ROW_NAME_RULES if r(found, table)), None) == rule


@pytest.mark.parametrize(("cells", "rule", "kind"), KINDS)
def test_kinds(deciding, cells, rule, kind):
    found = attrs.evolve(column(cells), declared=kind if kind == "categories" else None)
    assert deciding(KIND_RULES, found) == (rule, kind)


@pytest.mark.parametrize(("given", "rule", "name"), LABEL_COLUMNS)
def test_label_columns(deciding, given, rule, name):
    table = Table(
        "", [column("12", n) for n in ("a", "b", "Class")], True, given.get("declared", ())
    )
    search = _Search(
        table, FileOptions(label=given.get("label")), given.get("known", NO_LAYOUT), True
    )
    assert deciding(LABEL_COLUMN_RULES, search) == (rule, name and [table.get(name)])


def test_every_rule_has_an_example():
    rules = {rule.__name__ for rule in (*ROW_NAME_RULES, *KIND_RULES, *LABEL_COLUMN_RULES)}
    assert rules <= {rule for *_, rule in ROW_NAMES} | {r for _, r, _ in KINDS + LABEL_COLUMNS}


def write(name, cells):
    pd.DataFrame({"a": cells * 2, "label": [0, 1] * len(cells)}).to_csv(name, index=False, sep=";")
    return name


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["63 kg", "70.5 kg", "-2 kg"], {}, [63, 70.5, -2]),
        (["63kg", "70", "NA"], {}, [63, 70, 66.5]),
        (["$1,250.50", "-$3", "$7"], {}, [1250.5, -3, 7]),
        (["36,6 °C", "37 °C"], {}, [36.6, 37]),
        (["<0.05", "0.5", ">9"], {"censored": "half"}, [0.025, 0.5, 9]),
        (["< 0,1 mg/l", "0,5 mg/l"], {"censored": "limit"}, [0.1, 0.5]),
    ],
)
def test_amounts_are_numbers(cells, options, expected):
    task = tlkit.make_task(write("s.csv", cells), files=options)
    assert task.source.X.ravel().tolist() == expected * 2


def test_a_few_doses_beside_a_word_are_categories():
    assert len(tlkit.make_task(write("s.csv", ["5 mg", "10 mg", "placebo"])).source.columns) == 3


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (["63 kg", "70 kg"], ["140 lb", "150 lb"], "'140 lb'.*in kg"),
        (["63", "70"], ["140 lb", "150 lb"], "'140 lb'.*plain numbers"),
        (["63 kg", "70 kg"], ["63 kg", "150 lb"], "not a finite number"),
        (["1", "2"], ["1", "12k"], "'12k', not a finite number"),
        (["1", "2"], ["1", "<0.05"], "files.censored=half"),
    ],
)
def test_other_units_and_bounds_are_refused(ours, theirs, message):
    tlkit.fit("source-only", write("s.csv", ours)).save("m")
    with pytest.raises(tlkit.InputError, match=message):
        tlkit.load("m").predict(write("t.csv", theirs))


def test_a_row_without_any_feature_is_unfamiliar(caplog):
    rows = pd.DataFrame({"a": np.arange(40) / 7, "town": ["York", "Hull"] * 20})
    model = tlkit.fit("source-only", rows.assign(label=rows["a"] > 3))
    rows.loc[18, "a"] = rows.loc[19, ["a", "town"]] = None
    assert model.unfamiliar(rows[17:21]).tolist() == [False, False, True, False]
    assert "1 rows have no feature at all" in caplog.text


def test_each_note_is_said_once(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "tlkit")
    monkeypatch.setattr("tlkit.tables.delimited._BATCH_LETTERS", 500)
    rows = "1.5,2,York,x\n2.5,1,Hull,y\n" * 6
    Path("s.csv").write_text("a,b,town,label\n" + rows)
    Path("t.csv").write_text("a,b,town,label\n" + (rows + "1.5,2,Bath,x\nChecked\n") * 20)
    tlkit.fit("source-only", "s.csv").predict("t.csv")
    assert (caplog.text.count("new categories"), caplog.text.count("skipped the note")) == (1, 1)
