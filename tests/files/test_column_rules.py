"""Which columns are the labels, which name the rows, and which hold numbers or categories."""

import logging
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest

import tlkit
from tlkit.tables.cells import Notation
from tlkit.tables.options import FileOptions
from tlkit.tables.roles import Layout, names_the_rows, view_of
from tlkit.tables.schema import kind_of
from tlkit.tables.table import Table

SQUARES = [n * n for n in range(12, 0, -1)]
ROW_NAMES = [
    ("", [""] * 12, True),
    ("", SQUARES, True),
    ("Unnamed: 0", [3, 1] * 6, True),
    ("year", range(2000, 2012), True),
    ("id", SQUARES, True),
    ("patient_id", SQUARES, True),
    ("SampleNo", SQUARES, True),
    ("store_id", [3, 1] * 6, False),
    ("NO", SQUARES, False),
    ("lipid", SQUARES, False),
]
KINDS = [
    (["1", "2"], "categories"),
    (["07", "7"], "words"),
    ([f"{n} {unit}" for n in SQUARES for unit in ("g", "kg")], "amounts"),
    (["1st", "2nd", "3rd"], "words"),
    (["1", "2", "many"], None),
]
LABEL_COLUMNS = [
    ({"known": Layout(("a", "b"), ("a",), ("b",), True)}, "b"),
    ({"label": "1"}, "a"),
    ({"declared": ("b",)}, "b"),
    ({}, "Class"),
]


def column(cells, name="a"):
    return Notation().columns([list(map(str, cells))])[0].named(name)


@pytest.mark.parametrize(("name", "cells", "expected"), ROW_NAMES)
def test_row_names(name, cells, expected):
    table = Table("", [found := column(cells, name)], named=True)
    assert names_the_rows(found, table) == expected


@pytest.mark.parametrize(("cells", "kind"), KINDS)
def test_kinds(cells, kind):
    found = attrs.evolve(column(cells), declared=kind if kind == "categories" else None)
    assert kind_of(found) == kind


@pytest.mark.parametrize(("given", "name"), LABEL_COLUMNS)
def test_label_columns(given, name):
    columns = [column("12", name) for name in ("a", "b", "Class")]
    table = Table("", columns, True, given.get("declared", ()))
    view = view_of(table, FileOptions(label=given.get("label")), given.get("known"))
    assert view.layout.labels == (name,)


def test_a_usual_name_does_not_stand_in_for_a_mistyped_one():
    table = Table("", [column("12", name) for name in ("a", "Class")], True)
    with pytest.raises(tlkit.InputError, match="Did you mean 'Class'"):
        view_of(table, FileOptions(label="clas"))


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


@pytest.mark.parametrize("slip", ["YORK", "York.", "Ｙｏｒｋ"])
def test_a_rare_spelling_of_a_category_is_pointed_out(slip, caplog):
    tlkit.make_task(write("s.csv", ["York", "york"] * 15))
    assert "different categories" not in caplog.text
    tlkit.make_task(write("s.csv", ["York"] * 30 + [slip]))
    assert f"{sorted(['York', slip])} are taken for different categories" in caplog.text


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
