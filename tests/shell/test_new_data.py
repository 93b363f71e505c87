"""Values, several sources, paired rows and rounds of labelling, from the shell."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tlkit
from support import shell
from tlkit.testing import blobs, slope

CLASSES, VALUES = blobs(shift=2), slope()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, X, **columns):
    pd.DataFrame(X).add_prefix("f").assign(**columns).to_csv(name, index=False)


def run(command):
    result = shell(*command.split())
    assert result.exit_code == 0, result.stderr
    return result


def output(command):
    return pd.read_csv(io.StringIO(run(command).stdout))


def test_several_values_with_intervals():
    (X, y), (Xl, yl) = VALUES.source, VALUES.shots
    save("s.csv", X, fat=y, water=-2 * y)
    save("l.csv", Xl, water=-2 * yl, fat=yl)
    save("t.csv", VALUES.target)
    run("fit pooled --source s.csv --shots l.csv --label fat --label water --out m")
    model = tlkit.fit("pooled", (X, np.c_[y, -2 * y]), shots=(Xl, np.c_[yl, -2 * yl]))
    command = "predict m t.csv --interval --level 0.5"
    expected = np.hstack(
        [model.predict(VALUES.target), *model.predict_interval(VALUES.target, 0.5)]
    )
    np.testing.assert_allclose(found := output(command), expected, atol=1e-8)
    assert list(found)[::2] == ["prediction_fat", "low_fat", "high_fat"]
    assert "describe the source" not in run(command).stderr
    run("fit source-only --source s.csv --label fat --ignore water --out m")
    assert list(output(command)) == ["prediction", "low", "high"]
    assert "describe the source" in run(command).stderr


def test_whole_numbers_need_the_response():
    X, y = VALUES.source
    save("s.csv", X, y=np.rint(y * 1000))
    assert "--response" in shell("fit", "source-only", "--source", "s.csv", "--out", "m").stderr
    run("fit source-only --source s.csv --response values --out m")
    assert np.corrcoef(output("predict m s.csv")["prediction"], y)[0, 1] > 0.9


def test_pairs_by_a_column_of_ids():
    (X, y), (ours, theirs) = VALUES.source, VALUES.pairs
    ids = [f"{n:03}" for n in range(len(ours) + len(X))]
    save("s.csv", np.vstack([ours, X]), y=[*[None] * len(ours), *y], key=ids)
    save("t.csv", theirs[::-1], key=ids[: len(ours)][::-1])
    run("fit ds --source s.csv --target t.csv --pair-by key --out m")
    expected = tlkit.fit("ds", (X, y), theirs, pairs=VALUES.pairs).predict(theirs[::-1])
    np.testing.assert_allclose(output("predict m t.csv")["prediction"], expected, atol=1e-6)


def test_several_sources_and_the_rows_of_either_domain():
    (X, y), target = CLASSES.source, CLASSES.target
    Path("sites").mkdir()
    save("sites/a.csv", X, y=y)
    save("sites/b.csv", X + 3, y=y)
    save("sites/c.csv", target)
    model = tlkit.fit("combat", {"a": (X, y), "b": (X + 3, y)}, target)
    files = "--source sites/a.csv --source sites/b.csv --target sites/c.csv"
    for given in files, "--source sites --task a+b:c":
        run(f"fit combat {given} --out m")
        np.testing.assert_allclose(output("transform m sites/c.csv"), model.transform(target))
        found = output("transform m sites/b.csv --domain b")
        np.testing.assert_allclose(found, model.transform(X + 3, "b"))
    run("fit coral --source sites --task a:c --out m")
    expected = tlkit.fit("coral", (X, y), target).transform(X, "source")
    np.testing.assert_allclose(output("transform m sites/a.csv --domain source"), expected)


@pytest.mark.parametrize("suffix", ["csv", "npz"])
def test_half_filled_suggestions_are_shots(suffix):
    (X, y), (Xt, yt) = CLASSES.source, CLASSES.test
    save("s.csv", X, y=y)
    save("t.csv", Xt)
    np.savez("s", X=X, y=y)
    np.savez("t", X=Xt)
    files = f"--source s.{suffix} --target t.{suffix}"
    run(f"suggest {files} -n 8 --out todo.csv")
    todo = pd.read_csv("todo.csv", header=0 if suffix == "csv" else None)
    rows = np.abs(todo.iloc[:, -7:-1].to_numpy()[:, None] - Xt).sum(axis=2).argmin(axis=1)
    for name, part in {"one.csv": slice(0, 3), "two.csv": slice(3, 5)}.items():
        filled = todo.copy()
        filled.iloc[part, -1] = yt[rows[part]]
        filled.to_csv(name, index=False, header=suffix == "csv")
    notes = run(f"fit pooled {files} --shots one.csv --shots two.csv --out m").stderr
    assert "5 rows without a label are not used" in notes
    model = tlkit.fit("pooled", (X, y), Xt, (Xt[rows[:5]], yt[rows[:5]]))
    found = output(f"predict m t.{suffix} --proba").iloc[:, 1:]
    np.testing.assert_allclose(found, model.predict_proba(Xt), atol=1e-6)


def test_suggestions_are_written_as_the_target_is():
    save("s.csv", CLASSES.source[0], y=CLASSES.source[1])
    pd.DataFrame(CLASSES.target).add_prefix("f").to_csv("t.csv", sep=";", decimal=",", index=False)
    text = run("suggest --source s.csv --target t.csv -n 3").stdout
    found = pd.read_csv(io.StringIO(text), sep=";", decimal=",")
    np.testing.assert_allclose(found.iloc[:, 1:-1], CLASSES.target[found["row"] - 1])


def test_unfamiliar_rows_are_marked_and_a_file_of_them_is_noted():
    X, y = CLASSES.source
    save("s.csv", X, y=y)
    save("few.csv", np.vstack([X[:9], X[:1] * 1000]))
    save("most.csv", np.tile(X, (5, 1)) * 1000)  # So many that only a sample is checked.
    run("fit source-only --source s.csv --out m")
    assert output("predict m few.csv --unfamiliar")["unfamiliar"].tolist() == [False] * 9 + [True]
    assert "like nothing" not in run("predict m few.csv").stderr
    assert "100% of the rows are like nothing" in run("predict m most.csv").stderr


def test_a_model_is_recalibrated_with_unlabelled_rows_alone():
    save("s.csv", CLASSES.source[0], y=CLASSES.source[1])
    save("t.csv", CLASSES.target)
    run("fit source-mixture --source s.csv --out old")
    run("fit em-slgmm --from old --target t.csv --out m")
    model = tlkit.fit("em-slgmm", tlkit.fit("source-mixture", CLASSES.source), CLASSES.target)
    assert (
        output("predict m t.csv")["prediction"].tolist() == model.predict(CLASSES.target).tolist()
    )


@pytest.mark.parametrize("first", [np.arange(150), np.arange(150) + 1])
def test_row_numbers_in_a_file_without_a_header_shift_nothing(first):
    X, y = CLASSES.source
    save("s.csv", X, y=y)
    run("fit source-only --source s.csv --out m")
    expected = output("predict m s.csv")["prediction"].tolist()
    np.savetxt("t.txt", np.c_[first, X])
    assert output("predict m t.txt")["prediction"].tolist() == expected
    np.savetxt("t.txt", np.c_[first * 7, X])
    assert "--id" in shell("predict", "m", "t.txt").stderr
    assert output("predict m t.txt --id 1")["prediction"].tolist() == expected
