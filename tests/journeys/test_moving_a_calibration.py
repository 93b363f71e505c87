"""A chemist moves a calibration to a new spectrometer, from spreadsheets headed by wavelengths."""

import numpy as np
import pandas as pd

WAVELENGTHS = np.arange(1100, 1500, 4)


def measured(contents, names, rng, new):
    """The new instrument is 3 nm off, has more gain, and has a sloping baseline."""
    at = WAVELENGTHS + 3 * new
    bands = np.exp(-(((at - np.array([[1200], [1260], [1380]])) / 35) ** 2))
    spectra = (1 + 0.15 * new) * contents @ bands + new * (at - 1000) / 400
    spectra += rng.normal(scale=0.004, size=spectra.shape)
    table = pd.DataFrame(spectra.round(4), columns=WAVELENGTHS)
    return table.assign(sample=names, protein=(10 * contents[:, 1]).round(2))


def test_a_few_standards_carry_a_calibration_over(terminal, table_from):
    rng = np.random.default_rng(0)
    contents, names = rng.uniform(0.5, 1.5, (110, 3)), [f"S{n:03}" for n in range(110)]
    old, new = (measured(contents, names, rng, new) for new in (False, True))
    old[:70].to_excel("old.xlsx", index=False)
    new[:8].drop(columns="protein").to_excel("standards.xlsx", index=False)
    new[70:].drop(columns="protein").to_csv("today.csv", index=False, sep=";", decimal=",")
    truth, source = new.protein[70:].to_numpy(), "--source old.xlsx --label protein"

    def error(found):
        assert found["sample"].tolist() == names[70:]
        return np.sqrt(np.mean((found.prediction - truth) ** 2))

    terminal(f"tlkit fit source-only {source} --ignore sample --out before.tlkit")
    before = table_from("tlkit predict before.tlkit today.csv --id sample")
    standards = "--target standards.xlsx --pair-by sample"
    terminal(f"tlkit fit auto {source} {standards} --out after.tlkit")
    after = table_from("tlkit predict after.tlkit today.csv --id sample --interval")
    assert error(after) < 0.15 < 2 < error(before)
    assert np.mean((after.low <= truth) & (truth <= after.high)) > 0.7

    # The old software wants spectra as the old instrument would have measured them.
    terminal(f"tlkit fit pds {source} {standards} --out pds.tlkit")
    spectra = table_from("tlkit transform pds.tlkit today.csv")
    assert list(spectra.columns) == list(map(str, WAVELENGTHS))
    assert abs(spectra.to_numpy() - old[WAVELENGTHS][70:].to_numpy()).mean() < 0.02
