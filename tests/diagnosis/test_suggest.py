import io

import numpy as np
import pandas as pd
import pytest

import tlkit
from support import shell

CENTRES = 12 * np.array([[0, 0], [1, 0], [0, 1], [1, 1], [2, 0], [2, 1]])


def clusters(seed, count=180):
    member = np.arange(count) % 6
    return CENTRES[member] + np.random.default_rng(seed).normal(size=(count, 2)), member


SOURCE, (X, MEMBER) = (clusters(0)[0], clusters(0)[1] % 2), clusters(1)


@pytest.mark.parametrize("response", ["classes", "values"])
def test_two_rounds_cover_the_target(response):
    first = tlkit.suggest(SOURCE, X, 3, response=response)
    second = tlkit.suggest(SOURCE, X, 3, shots=(X[first], MEMBER[first] % 2), response=response)
    assert sorted(MEMBER[np.r_[first, second]]) == list(range(6))


def test_copies_and_wild_rows_are_passed_over():
    target = np.r_[np.tile(X[:12], (20, 1)), [[1e9, -1e9]]]
    chosen = tlkit.suggest(SOURCE, target, 10)
    assert len(np.unique(target[chosen], axis=0)) == 10
    assert len(target) - 1 not in chosen[:6]


def test_every_row_can_be_asked_for_but_no_more():
    target, shots = np.r_[X[:8], X[:2]], (X[:3], MEMBER[:3] % 2)
    chosen = tlkit.suggest(SOURCE, target, 7, shots=shots)
    assert sorted(chosen[:5]) == [3, 4, 5, 6, 7]
    assert sorted(chosen[5:] % 8) == [0, 1]
    with pytest.raises(tlkit.InputError, match="only 7"):
        tlkit.suggest(SOURCE, target, 8, shots=shots)
    with pytest.raises(tlkit.InputError, match="whole number from 1"):
        tlkit.suggest(SOURCE, target, 0)


def table(seed):
    rows, member = clusters(seed)
    signs = np.array(["-ve", "+ve", "=1+1"])[member % 3]
    columns = {"size": rows[:, 0].round(3), "mass": rows[:, 1].round(3), "test": signs}
    return pd.DataFrame(columns).assign(label=member % 2)


@pytest.mark.parametrize(
    ("saved", "settings"),
    [
        ({}, []),
        ({"sep": ";", "decimal": ","}, ["--set", "files.decimal=comma"]),
        ({"sep": ";", "decimal": ","}, []),
        ({"sep": "\t"}, ["--set", "files.delimiter=tab"]),
        ({"header": False}, ["--label", "last"]),
    ],
)
def test_the_form_filled_in_is_the_same_rows_again(saved, settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(0).to_csv("old.csv", index=False, **saved)
    table(1).drop(columns="label").to_csv("new.csv", index=False, **saved)
    command = ["suggest", "--source", "old.csv", "--target", "new.csv", *settings]
    form = shell(*command, "-n", 177).stdout.splitlines()
    assert not any(cell in line for line in form for cell in (",=", ";=", "\t=", ",-ve"))
    filled = [line + "1" if line[-1] in ",;\t" else line for line in form]
    (tmp_path / "labels.csv").write_text("\n".join(filled))
    assert "only 3 that" in shell(*command, "--shots", "labels.csv").stderr


@pytest.mark.parametrize("command", ["diagnose", "suggest"])
def test_a_model_is_given_by_the_same_flag_as_to_fit(command, tmp_path):
    table(1).drop(columns="label").to_csv(new := tmp_path / "new.csv", index=False)
    tlkit.fit("source-only", table(0)).save(model := tmp_path / "m.tlkit")
    first, second = (shell(command, flag, model, "--target", new) for flag in ("--model", "--from"))
    assert (second.exit_code, second.stdout) == (0, first.stdout)


def test_ids_are_copied_hidden_labels_are_not_and_a_form_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(0).to_csv("old.csv", index=False)
    new = table(1).assign(case=[f"{n:05}" for n in range(180)])
    new.to_csv("new.csv", index=False)
    command = ["suggest", "--source", "old.csv", "--target", "new.csv", "--ignore", "case"]
    form = pd.read_csv(io.StringIO(shell(*command).stdout), dtype={"case": str})
    assert form.label.isna().all()
    assert form["size"].tolist() == new.set_index("case")["size"][form.case].tolist()
    assert [shell(*command, "--out", "form.csv").exit_code for _ in "12"] == [0, 2]
