"""Text as people save it gives the same domain as a clean file, or a refusal with the cause."""

import bz2
import gzip
import logging
import lzma
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tlkit
from tlkit.tables import delimited
from tlkit.tables.domains import read_suite
from tlkit.tables.grid import Hints
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import table_of

CLEAN = "a,b,label\n1.5,-2,x\n2.25,3,y\n1000,4.125,x\n"
BODY = CLEAN.partition("\n")[2]
ROWS = [[1.5, -2], [2.25, 3], [1000, 4.125]]
SEMICOLONS = CLEAN.replace(",", ";")
PARSERS = "numpy", "arrow"


def use_parser(patch, name):
    patch.setattr(delimited, "_ARROW_FROM_LETTERS", 0 if name == "arrow" else 2**30)


@pytest.fixture(params=PARSERS)
def any_size(request, monkeypatch):
    """Large files come in batches and through Arrow, which must give the same."""
    use_parser(monkeypatch, request.param)
    if request.param != "numpy":
        monkeypatch.setattr("tlkit.tables.delimited._BATCH_LETTERS", 20_000)


def pair(folder, source, target, suffix=".csv", **options):
    paths = folder / f"data{suffix}", folder / f"other{suffix}"
    for path, content in zip(paths, (source, target), strict=True):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return tuple(read_suite(*paths, FileOptions(**options)).domains.values())


def read(folder, content, suffix=".csv", **options):
    return pair(folder, content, content, suffix, **options)[0]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        SEMICOLONS.replace(".", ",").replace("1000", "1.000"),
        CLEAN.replace("1000", '"1,000"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("label", "Label").strip(),
        CLEAN.replace("-", "−"),
        "\ufeff" + CLEAN,
        "Results of the study\n\n" + CLEAN,
        "Results of the study,,\n,,\n" + CLEAN,
        "Exported,3 May\nBy,the lab\n" + CLEAN,
        "sep=;\n" + SEMICOLONS,
        "# Made on 3 May, by the lab\n#\n" * 80 + CLEAN,
        "# " + CLEAN,
        "% Sizes\n% as of the third of May\n" + CLEAN.replace(",", " "),
        ",,a,b,label\nu,0,1.5,-2,x\nu,1,2.25,3,y\nv,0,1000,4.125,x\n",
        "# " + CLEAN.replace(",", " "),
        "Size,,Outcome\n" + CLEAN,
        CLEAN + "\nSource: the lab\n",
        CLEAN.replace(",", "|"),
        'a b label\n1,5 -2,0 "x"\n2,25 3,0 "y"\n1000,0 4,125 "x"\n',
        CLEAN.replace(",", "   ").replace("\n", " \n  "),
        CLEAN.replace(",", "\t").replace("2.25", "2.25\t"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace(",x", ', "x"'),
        CLEAN.replace("-2", "'-2"),
        CLEAN.replace("1.5", "150%"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-32"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        '"a" "b" "label"\n"1" 1.5 -2 "x"\n"2" 2.25 3 "y"\n"5" 1000 4.125 "x"\n',
        "a;b;label\nr1;1,5;-2;x\nr2;2,25;3;y\nr3;1000;4,125;x\n",
        ",a,b,label\n0,1.5,-2,x\n1,2.25,3,y\n0,1000,4.125,x\n",
        '"a","b","label"\n"1.5","-2","x"\n"2.25","3","y"\n"1e3","4.125","x"\n',
        ",a,b,label\n7,1.5,-2,x\n0,2.25,3,y\n3,1000,4.125,x\n",
        "ID,a,b,label\np1,1.5,-2,x\np2,2.25,3,y\np3,1000,4.125,x\n",
    ],
)
def test_ways_of_saving_one_table(tmp_path, any_size, content):
    domain = read(tmp_path, content)
    assert (domain.X.tolist(), domain.y.tolist(), domain.columns) == (ROWS, [*"xyx"], ("a", "b"))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (BODY, {"label": "last"}),
        (BODY, {"label": "3"}),
        ("0,1,2\n" + BODY, {"label": "last"}),
        ("\n0,1,2\n" + BODY, {"label": "last"}),
        ("400,402,kind\n" + BODY, {"label": "kind"}),
        ("400,402,9\n" + BODY, {"label": "last", "header": True}),
        (CLEAN.replace(",", " "), {"delimiter": "space"}),
        (BODY.replace(",", ";").replace(".", ","), {"label": "last", "delimiter": ";"}),
        (CLEAN.replace("a,", "é,").encode("latin-1"), {"encoding": "latin-1"}),
        (CLEAN.encode("utf-16-le"), {"encoding": "utf-16-le"}),
        (BODY.replace(",", ";").replace(".", ","), {"label": "last"}),
        (CLEAN.replace("label\n", "label\nmm,kg,\n"), {"unit_rows": 1}),
        (CLEAN, {"unit_rows": 1}),
        (CLEAN.replace("2.25", "// 7,7,x\n2.25"), {"comment": "//"}),
    ],
)
def test_options_settle_the_rest(tmp_path, any_size, content, options):
    domain = read(tmp_path, content, **options)
    assert (domain.X.tolist(), domain.y.tolist()) == (ROWS, [*"xyx"])


@pytest.mark.parametrize("row", [0, 3000])
def test_line_breaks_within_quotes(tmp_path, any_size, row):
    lines = [f"{n / 2},fine\n" for n in range(3001)]
    lines[row] = f'{row / 2},"two\nlines"\n'
    (path := tmp_path / "data.csv").write_text("a,note\n" + "".join(lines))
    table = table_of(path, "", Hints())
    assert np.array_equal(table.get("a").numbers, np.arange(3001) / 2)
    assert table.get("note").cells()[row] == "two\nlines"


@pytest.mark.parametrize("setting", ["Gain {}\t2.5\n", "Gain {}: high, fixed\n", "Gain {};2\n"])
def test_an_instruments_settings_above_the_table(tmp_path, setting):
    settings = "".join(map(setting.format, range(120)))
    table = "c," + CLEAN.replace("\n", "\n7,", 3) + "7,1000,4.125,x\n" * 150
    domain = read(tmp_path, settings + table.replace(",", "\t"))
    assert (domain.X[:3, 1:].tolist(), domain.X.shape) == (ROWS, (153, 3))


@pytest.mark.parametrize("marker", [".", "#NULL!", "NAN", "\\N", " "])
def test_gaps_as_statistics_packages_and_loggers_write_them(tmp_path, any_size, marker):
    X = read(tmp_path, CLEAN + f"{marker},7,y\n").X
    np.testing.assert_equal(X, [*ROWS, [np.nan, 7]])


def test_a_models_category_stays_one_although_it_now_means_missing():
    Path("s.csv").write_text("a,label\n" + ".,x\n+,y\n" * 6)
    model = tlkit.fit("source-only", "s.csv", files={"not_missing": "."})
    older = attrs.evolve(model, schema=attrs.evolve(model.schema, options={}))
    np.testing.assert_equal(older.predict_proba("s.csv"), model.predict_proba("s.csv"))


def test_a_code_for_missing_may_hold_for_one_column(tmp_path):
    rows = "sex,fat,label\n0,0,0\n1,2.5,1\n0,3.5,1\n"
    domain = read(tmp_path, rows, missing=["Fat:0"])
    np.testing.assert_equal((domain.X, domain.y), ([[0, np.nan], [1, 2.5], [0, 3.5]], [0, 1, 1]))
    with pytest.raises(tlkit.InputError, match="Did you mean 'fat'"):
        read(tmp_path, rows, missing=["fatt:0"])


@pytest.mark.parametrize(("cell", "value"), [("?", np.nan), ("", np.nan), ('"1,234.5"', 1234.5)])
def test_a_cell_far_down_that_is_unlike_the_first_rows(tmp_path, any_size, cell, value):
    X = read(tmp_path, CLEAN + BODY * 1000 + f"{cell},7,y\n").X
    np.testing.assert_equal(X, [*ROWS * 1001, [value, 7]])


def test_a_row_of_missing_cells_is_still_a_row(tmp_path, any_size):
    (tmp_path / "a.csv").write_text("a,b\n" + "1,2\n" * 200 + "NaN,nan\n3,4\n")
    pd.DataFrame({"a": [*range(200), None, 1]}).to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        table = table_of(path, "", Hints())
        assert np.flatnonzero(np.isnan(table.get("a").numbers)).tolist() == [200]


def test_a_comma_that_could_mean_either_needs_the_option(tmp_path):
    content = "a;label\n1,000;x\n2,500;y\n"
    with pytest.raises(tlkit.InputError, match=r"row 1, column 'a' is '1,000'.*files\.decimal"):
        read(tmp_path, content)
    assert read(tmp_path, content, decimal="comma").X.tolist() == [[1], [2.5]]
    assert read(tmp_path, content, decimal="point").X.tolist() == [[1000], [2500]]


@pytest.mark.parametrize(
    "target",
    [
        "Label, B ,A\nx,-2,1.5\ny,3,2.25\nx,4.125,1000\n",
        "a,b,label,remarks\n1.5,-2,x,fine\n2.25,3,y,\n1000,4.125,x,redone\n",
        BODY,
    ],
)
def test_a_target_is_understood_by_its_source(tmp_path, target):
    assert pair(tmp_path, CLEAN, target)[1].X.tolist() == ROWS


def test_labels_1_and_1_point_0_are_the_same(tmp_path):
    source, target = pair(tmp_path, "a,y\n5,1\n6,-1\n", "a,y\n5,1.0\n6,-1.00\n")
    assert source.y.tolist() == target.y.tolist() == [1, -1]
    assert target.y.dtype.kind == "i"


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (["True", "False"], ["True", "False"], [True, False]),
        (["TRUE", "FALSE"], ["true", "false"], [True, False]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"], ["TRUE", "FALSE"]),
    ],
)
def test_true_and_false_as_labels(tmp_path, ours, theirs, expected):
    domains = pair(tmp_path, *("a,y\n5,{}\n7,{}\n".format(*words) for words in (ours, theirs)))
    assert [repr(domain.y.tolist()) for domain in domains] == [repr(expected)] * 2


def test_labels_spelled_in_two_ways(tmp_path):
    rows = "a,label\n" + "1.5,r\u00e9st\n2.5,re\u0301st\n0.5,AA\n3.5,Aa\n" * 3
    assert set(read(tmp_path, rows).y) == {"r\u00e9st", "AA", "Aa"}
    with pytest.raises(tlkit.InputError, match="look like one class"):
        read(tmp_path, rows + "4.5,R\u00e9st\n")


def test_graded_labels_can_be_merged(tmp_path):
    assert read(tmp_path, "a,y\n5,0\n7,3\n6,1\n", positive_from=1).y.tolist() == [0, 1, 1]


def test_bookkeeping_columns_never_become_features_unnoticed(tmp_path, caplog):
    caplog.set_level(logging.INFO, "tlkit")
    n = np.arange(12)
    columns = {
        "n": n + 5,
        "a": n**2,
        "subject": n % 3,
        "group": n // 4,
        "label": n % 2,
        "kind": n % 2,
    }
    domain = read(tmp_path, pd.DataFrame(columns).to_csv(), label="kind")
    assert (domain.columns, domain.groups.tolist()) == (("a", "subject"), (n // 4).tolist())
    assert "12 rows, 2 features, 2 classes in column 'kind', 3 groups" in caplog.text
    assert (
        "ignored: '', 'n', 'label'; features that may need --group or --ignore: 'subject'"
        in caplog.text
    )


def test_text_columns_become_indicators_and_gaps_stay_open(tmp_path):
    source = "sex,ward,age,label\n" + "f,1,30,x\nm,2,?,y\nf,2,-999,x\nm,1,50,y\n" * 2
    target = "sex,ward,age,label\nM,2.0,40,x\nother,3,60,y\n,1,,x\n"
    ours, theirs = pair(tmp_path, source, target, categorical=["ward"], missing=["-999"])
    assert ours.columns == ("sex=f", "sex=m", "ward=1", "ward=2", "age")
    assert np.isnan(ours.X[:4, 4]).tolist() == [False, True, True, False]
    np.testing.assert_equal(theirs.X, [[0, 1, 0, 1, 40], [0, 0, 0, 0, 60], [0, 0, 1, 0, np.nan]])


def test_a_column_that_is_mostly_missing_in_either_file_is_left_out(tmp_path, caplog):
    caplog.set_level(logging.INFO, "tlkit")
    domains = pair(tmp_path, CLEAN, CLEAN.replace("-2", "?").replace(",3,", ",,"))
    assert [domain.columns for domain in domains] == [("a",), ("a",)]
    assert "mostly missing: 'b'" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no data rows"),
        ("a,b,label\n", "no data rows"),
        (CLEAN.replace("label", "kind"), "Give --label.*'kind'"),
        (CLEAN.replace("a,b", "a,class"), "Choose from: 'label', 'class'"),
        (CLEAN.replace("a,b", "a,a"), "more than one column is named 'a'"),
        (CLEAN.replace("2.25", "high"), "data row 2, column 'a' is 'high'.*files.missing"),
        (CLEAN.replace("2.25", "inf"), "data row 2, column 'a' is 'inf'"),
        ("a,b,label\n1,p,x\n2,q,y\n4,r,x\n", "column 'b' is 'p', one of 3 different texts"),
        (CLEAN.replace(",y", ",y,7").replace("125,x", "125,x,8"), "data row 2 has 4 cells"),
        (CLEAN + "1.5,2,x\n" * 5000 + "1,5,2,x\n", "data row 5004 has 4 cells"),
        (CLEAN.replace(",y", ",、").encode("shift-jis"), "files.encoding"),
        (CLEAN + CLEAN, "data row 4, column 'a' is 'a'.*repeats the header"),
        (CLEAN + BODY + "End of run,12:30,\n", "'End of run'.*row of notes"),
        ("a,label\n$1.50,x\n€2.25,y\n$9.00,x\n", "one of 3 different texts"),
        (CLEAN.replace("2.25", "(2.25)"), "Write it as a plain number"),
        ("nm,s1,s2\n400,1.5,2\n402,2.5,3\n404,1,2\nlabel,x,y\n", "transpose"),
        ("n,a,y\n" + "".join(f"p{n},1,x\n" for n in range(11)) + "Mean,1,\nSD,0,\n", "'Mean'"),
        ("a,label\n1,Yes\n2,N/A\n4,No\n", "'N/A'.*not_missing"),
        (CLEAN.replace("2.25", "2_25"), "'2_25', not a finite number"),
        (CLEAN + "1,,x\n" * 700 + "2_25,1,x\n" + "1,,x\n" * 5, "'2_25', not a finite number"),
        (CLEAN.replace(",y", ',"y') + BODY, "opens a quote"),
        (CLEAN.replace(",", " ").replace("2.25 ", ""), "data row 2 has 2 cells"),
        (CLEAN.replace("label\n", "label\nmm,kg,\n"), "'mm'.*unit_rows"),
        (CLEAN.replace("a,b", "a,,b").replace(",x", ",1,x").replace(",y", ",2,y"), "no name"),
        ("id,a,label\np,1,x\nq,2,y\nTotal,3,\n", "row of totals"),
        ("a;label\n950;x\n4.200;y\n", "'4.200'.*files.decimal"),
        ("a\tlabel\n950\tx\n4.200\ty\n", "'4.200'.*files.decimal"),
        ("3,n.d.,5,4,x\n" + "2,1,4,3,y\n4,2,6,5,x\n" * 3, "files.header"),
        ("a,label\n1,EU\n2,NA\n4,AS\n", "'NA'.*not_missing=NA.*files.missing=NA"),
        ("a,label\n1,\n2,\n", "has no labels"),
    ],
    ids=lambda value: ascii(value)[-20:],
)
def test_what_cannot_be_read_for_sure_is_refused(tmp_path, any_size, content, message):
    with pytest.raises(tlkit.InputError, match=f"data.csv.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("before", [0, 1100])
def test_accents_are_right_however_late_they_come(tmp_path, encoding, before):
    rows = "a,label\n" + f"1.5,{'plain' * 200}\n" * before + "2.5,Crohn’s\n3.5,café – none\n"
    (path := tmp_path / "a.csv").write_text(rows, encoding)
    assert table_of(path, "", Hints()).get("label").cells()[-2:] == ["Crohn’s", "café – none"]


@pytest.mark.parametrize("repeats", [1, 50])
def test_a_final_ctrl_z_makes_text_neither_binary_nor_windows_1252(tmp_path, repeats, caplog):
    assert len(read(tmp_path, CLEAN + BODY * repeats + "\x1a").y) == 3 + 3 * repeats
    assert "files.encoding" not in caplog.text


def test_another_code_page_needs_the_option_that_a_warning_names(tmp_path, caplog):
    content = CLEAN.replace(",y", ",болен").encode("cp1251")
    assert read(tmp_path, content, encoding="cp1251").y[1] == "болен"
    assert "files.encoding" not in caplog.text
    read(tmp_path, content)
    assert "files.encoding" in caplog.text


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz"])
def test_compressed_text_is_read_and_its_checksum_is_checked(tmp_path, suffix):
    packed = {".gz": gzip, ".bz2": bz2, ".xz": lzma}[suffix].compress(CLEAN.encode())
    assert read(tmp_path, packed, f".csv{suffix}").X.tolist() == ROWS
    with pytest.raises(tlkit.InputError, match="Cannot read"):
        read(tmp_path, packed[:-6] + bytes([packed[-6] ^ 1]) + packed[-5:], f".csv{suffix}")


@pytest.mark.parametrize(
    "labels",
    [["1_11", "11_1"], ["007", "7"], ["01", "02"], ["1.1", "1.10"], ["1E5", "2E3"]],
)
def test_labels_that_only_look_like_numbers_keep_their_spelling(tmp_path, labels):
    rows = "a,label\n" + "".join(f"{n / 2},{label}\n" for n, label in enumerate(labels * 3))
    assert read(tmp_path, rows).y.tolist() == labels * 3


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ("EU NA AS", {"not_missing": ["NA"]}, ["EU", "NA", "AS"]),
        ("EU NA AS", {"missing": ["NA"]}, ["EU", "AS"]),
        ("ill NA well ?", {}, ["ill", "well"]),
        ("0 NA 1", {}, [0, 1]),
    ],
)
def test_na_among_the_labels(tmp_path, labels, options, expected):
    rows = "a,label\n" + "".join(
        f"{'?' if label == '?' else 0.5},{label}\n" for label in labels.split()
    )
    assert read(tmp_path, rows, **options).y.tolist() == expected


def test_groups_domains_and_categories_keep_their_spelling():
    names = ["NA", "07", "7", "1.1", "1.10", "Aa", "aa"] * 4
    table = pd.DataFrame({"kind": names, "group": names, "label": [0, 1] * 14})
    table.assign(site=["01"] * 14 + ["1"] * 14).to_csv("a.csv", index=False)
    options = FileOptions(domain="site", categorical=["kind"], not_missing=["NA"])
    domains = read_suite("a.csv", None, options).domains
    assert list(domains) == ["01", "1"]
    assert domains["1"].groups.tolist() == names[:14]
    assert domains["1"].columns == tuple(f"kind={name}" for name in sorted(set(names)))


@pytest.mark.parametrize(
    ("name", "cells", "is_feature"),
    [
        ("NO", [3.5, 1.25, 9.0] * 4, True),
        ("NO", [7, 3, 12, 5, 30, 2, 8, 41, 6, 9, 1, 4], True),
        ("index", np.arange(12) / 8, True),
        ("t", np.arange(12) + 0.5, True),
        ("id", [1, 5, 3] * 4, True),
        ("No.", np.arange(12) ** 2, False),
        ("id", np.arange(12)[::-1] * 7, False),
        ("index", [*range(6)] * 2, False),
        ("Unnamed: 0", [3, 3, 1] * 4, False),
        ("year", np.arange(2000, 2012), False),
    ],
)
def test_only_whole_numbers_number_the_rows_and_keep_undoes_it(tmp_path, name, cells, is_feature):
    rows = pd.DataFrame({name: cells, "a": 0.5, "label": [0, 1] * 6}).to_csv(index=False)
    assert (name in read(tmp_path, rows).columns) == is_feature
    assert name in read(tmp_path, rows, keep=[name]).columns


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (["950", "4200"], ["950", "4.200"], "files.decimal"),
        (["1950", "4200"], ["1.950", "4.200"], "files.decimal"),
        (["1.950", "4.200"], ["1950", "4200"], "files.decimal"),
        (["smoker", "never"], ["S", "N"], "'S', and most rows.*'never', 'smoker'"),
        (["12", "45"], ["12%", "45%"], "percent signs"),
        (["12%", "45%"], ["12", "45"], "percent signs"),
    ],
)
def test_files_that_disagree_about_a_column_are_refused(ours, theirs, message):
    for name, cells in {"s.csv": ours, "t.csv": theirs}.items():
        Path(name).write_text("a,label\n" + "{},x\n{},y\n".format(*cells) * 6)
    model = tlkit.fit("source-only", "s.csv")
    for job in (
        lambda: model.predict("t.csv"),
        lambda: tlkit.make_task("s.csv", "t.csv"),
        lambda: read_suite("s.csv", "t.csv"),
        lambda: tlkit.make_task(["s.csv", "t.csv"]),
    ):
        with pytest.raises(tlkit.InputError, match=f"t.csv.*column 'a'.*{message}"):
            job()


def test_codes_that_would_merge_as_numbers_are_categories(tmp_path):
    assert read(tmp_path, "a,label\n" + "07,x\n7,y\n" * 2).columns == ("a=07", "a=7")
    assert read(tmp_path, "a,label\n" + "07,x\n12,y\n" * 2).columns == ("a",)


def test_categories_that_are_declared_may_all_be_new(tmp_path):
    ours, theirs = ("a,label\n" + f"{p},x\n{q},y\n" * 6 for p, q in ("AB", "CD"))
    assert not pair(tmp_path, ours, theirs, categorical=["a"])[1].X.any()


NUMBERS = st.floats(-1e9, 1e9).map(lambda x: round(x, 5)) | st.just(np.nan)
WORDS = st.sampled_from(["New York", "a,b", "c;d", 'say "hi"', "Köln", "x\ny", "1_1"])


@settings(max_examples=60)
@given(
    st.lists(st.tuples(NUMBERS, NUMBERS, WORDS), min_size=2, max_size=12),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([["400", "402", "label"], ["a", "b", "label"]]),
    st.booleans(),
    st.sampled_from(PARSERS),
)
def test_any_table_survives_any_way_of_saving(
    tmp_path_factory, rows, marks, end, names, index, parser
):
    table = pd.DataFrame([(0.25, 0.5, "plain"), *rows], columns=names)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    table.to_csv(path, sep=marks[0], decimal=marks[1], lineterminator=end, index=index)
    with pytest.MonkeyPatch.context() as patch:
        use_parser(patch, parser)
        found = table_of(path, "", Hints())
    assert found.names == [""] * index + names
    for name in names[:2]:
        np.testing.assert_equal(found.get(name).numbers, table[name].to_numpy())
    assert found.get("label").cells() == table["label"].tolist()
