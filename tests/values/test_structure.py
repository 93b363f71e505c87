"""What the columns and the index mean: spectral axes, samples, sites and shared columns."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tlkit
from tlkit import spectral_axis
from tlkit.cli.app import app

CONTENTS = np.random.default_rng(0).uniform(0.5, 1.5, (120, 4))
PROTEIN, GRID = 10 * CONTENTS[:, 1], np.arange(1100, 2300, 8.0)


def spectra(nanometres, names=None, gain=1.0):
    bands = np.exp(-(((nanometres - np.c_[[1250, 1450, 1700, 2100]]) / 60) ** 2))
    X = np.random.default_rng(int(10 * gain)).normal(gain * CONTENTS @ bands, 0.002)
    return pd.DataFrame(X, columns=names, index=[f"S{row}" for row in range(120)])


def error(model, X):
    return np.sqrt(np.mean((model.predict(X[70:]) - PROTEIN[70:]) ** 2))


@pytest.mark.parametrize(
    ("form", "unit"),
    [
        *((form, None) for form in ("{}", "X{}", "wl_{}", "Abs {}")),
        *((form, "nm") for form in ("{} nm", "{}nm", "X{}.nm", "nm_{}", "Abs ({} NM)")),
        *((form, "cm⁻¹") for form in ("{} cm-1", "X{}.cm.1", "{} cm^-1", "{} 1/cm", "{} cm⁻¹")),
        ("{} µm", "µm"),
    ],
)
def test_an_axis_is_read_with_its_unit(form, unit):
    assert spectral_axis((form.format(1100), form.format(1102.5))) == ([1100, 1102.5], unit)


@pytest.mark.parametrize("names", [None, ("V1", "V2", "V3"), ("a5", "b7"), ("age", "1100")])
def test_other_names_are_no_axis(names):
    assert spectral_axis(names) is None


def transferred(method, old, new, order=range(8)):
    return tlkit.fit(method, (old[:70], PROTEIN[:70]), pairs=(old[:8].to_numpy(), new.iloc[order]))


WIDER, WAVENUMBERS = np.arange(900, 2500, 5.0), np.arange(4360, 9088, 24.0)


@pytest.mark.parametrize(
    ("form", "nanometres", "names"),
    [
        ("{:g}", WIDER, [f"{nm:g}" for nm in WIDER]),
        ("X{:g}", WIDER, [f"X{nm:g}" for nm in WIDER]),
        ("{:g} nm", WIDER, [f"{nm / 1000:g}" for nm in WIDER]),
        ("{:g}", 1e7 / WAVENUMBERS, [f"{k:g}" for k in WAVENUMBERS]),
        ("{:g}nm", 1e7 / WAVENUMBERS[::-1], [f"{k:g} cm-1" for k in WAVENUMBERS[::-1]]),
        ("{:g}", GRID[:110], [f"{nm:g}" for nm in GRID[:110]]),  # It lacks the last band.
        ("{:g}", np.linspace(2292, 1100, 200), None),
    ],
)
@pytest.mark.parametrize("method", ["pds", "auto"])
def test_another_axis_is_laid_over_the_sources(method, form, nanometres, names, tmp_path):
    old, new = spectra(GRID, list(map(form.format, GRID))), spectra(nanometres, names, 1.1)
    transferred(method, old, new).save(tmp_path / "model.tlkit")
    assert error(tlkit.load(tmp_path / "model.tlkit"), new) < 0.1


@pytest.mark.parametrize("names", [np.arange(400, 550), GRID[::-1] + 1])
def test_axes_that_cannot_be_matched_are_left_to_ds(names):
    old, new = spectra(GRID, GRID), spectra(GRID, names, 1.1)
    with pytest.raises(tlkit.UnsuitableTask, match="axes cannot be matched"):
        transferred("pds", old, new)
    assert error(transferred("ds", old, new), new) < 0.1


@pytest.mark.parametrize("method", ["auto", "pds", "sst", "ds"])
@pytest.mark.parametrize(
    ("order", "named"), [([1, 0, *range(2, 8)], "0, 1"), ([*range(7), 30], "7")]
)
def test_pairs_that_are_mixed_up_are_left_out(method, order, named):
    old, new = spectra(GRID), spectra(GRID, gain=1.1)
    with pytest.warns(UserWarning, match=f"mixed up .*: {named}\\.$"):
        assert error(transferred(method, old, new, order), new) < 0.1


def test_pairs_that_are_one_row_off_are_refused():
    with pytest.raises(tlkit.UnsuitableTask, match="mixed up"):
        transferred("auto", spectra(GRID), spectra(GRID, gain=1.1), range(1, 9))


@pytest.mark.parametrize("numbered", [False, True])
def test_frames_given_as_pairs_are_matched_by_their_index(numbered):
    old, new = spectra(GRID), spectra(GRID, gain=1.1)
    old, new = (table.reset_index(drop=True) if numbered else table for table in (old, new))
    pairs = (old[:12], new[:12][::-1]) if numbered else (old[:70], new[:12].sort_index())
    assert error(tlkit.fit("pds", (old[:70], PROTEIN[:70]), pairs=pairs), new) < 0.1


def test_pairs_whose_row_numbers_differ_are_matched_by_position():
    old, new = spectra(GRID).reset_index(drop=True), spectra(GRID, gain=1.1)
    pairs = old[5:17], new[5:17].reset_index(drop=True)
    assert error(tlkit.fit("pds", (old[:70], PROTEIN[:70]), pairs=pairs), new) < 0.1


def test_the_refusal_names_the_option_that_uses_the_shared_columns(caplog):
    X = np.random.default_rng(0).normal(size=(200, 12))
    table, y = pd.DataFrame(X, columns=list("abcdefghijkl")), X[:, 5] > 0
    source, target = (table.iloc[:100, :10], y[:100]), table.iloc[100:, :0:-1]
    with pytest.raises(tlkit.UnsuitableTask, match=r"the 9 columns .* files\.shared_columns"):
        tlkit.fit("auto", source, target)
    model = tlkit.fit("auto", source, target, files={"shared_columns": True})
    assert model.columns == tuple("bcdefghij")
    assert "the 9 columns that all tables share, of 12" in caplog.text
    assert np.mean(model.predict(target) == y[100:]) > 0.85


def three_sites():
    rng, site = np.random.default_rng(0), np.arange(360) % 3
    y = rng.random(360) < 0.5
    X = rng.normal(size=(360, 3)) / 2 + np.array([0, 1, -8])[site, None] + np.outer(y, [5, 0, 0])
    return pd.DataFrame(X, columns=list("abc")).assign(
        site=np.array(["A", "B", "C"])[site],
        sex=np.where(rng.random(360) < 0.2 + 0.3 * site, "F", "M"),
        smokes=1 + (rng.random(360) < 0.2 + 0.3 * site),
        label=y,
    )


@pytest.mark.parametrize("method", ["combat", "coral", "auto", "rtl"])
def test_each_row_is_predicted_as_its_own_sites(method, tmp_path):
    table = three_sites()
    tlkit.fit(method, table, domain="site", task="A+B:C").save(tmp_path / "model.tlkit")
    model, is_source = tlkit.load(tmp_path / "model.tlkit"), table.site != "C"
    assert np.mean((model.predict(table) == table.label)[is_source]) > 0.95
    np.testing.assert_allclose(
        model.predict_proba(table)[~is_source],
        model.predict_proba(table[~is_source].drop(columns="site")),
        atol=1e-6,
    )


def test_one_table_of_three_sites_comes_out_harmonised_with_its_categories(tmp_path):
    table, files = three_sites(), [str(tmp_path / name) for name in ("model.tlkit", "all.csv")]
    table.to_csv(files[1], index=False)
    tlkit.fit("combat", files[1], domain="site", task="A+B:C").save(files[0])
    found = pd.read_csv(io.StringIO(CliRunner().invoke(app, ["transform", *files]).stdout))
    assert np.ptp(found.groupby("site").b.mean()) < 0.2
    assert (found[["site", "sex", "smokes"]] == table[["site", "sex", "smokes"]]).all(axis=None)


def test_a_site_that_the_model_never_saw_is_named(caplog):
    table = three_sites()
    model = tlkit.fit("combat", table, domain="site", task="A:C")
    with pytest.raises(tlkit.InputError, match="not adapted to 'B' in 'site'"):
        model.transform(table)
    assert model.transform(table, domain="target").shape == (360, 6)
    model.predict(table)
    assert "not adapted to 'B' in 'site'" in caplog.text
