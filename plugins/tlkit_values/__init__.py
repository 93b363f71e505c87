"""Transfer of regressions and calibrations."""

import tlkit
from tlkit_values.solvers import (
    AutoValues,
    DiPls,
    Ds,
    Epo,
    FeatureAugmentation,
    GpCorrection,
    Pds,
    SlopeBias,
    Sst,
    TrAdaBoostR2,
)


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    with_shots = SlopeBias, GpCorrection, TrAdaBoostR2, FeatureAugmentation
    return [AutoValues, *with_shots, Ds, Pds, Sst, Epo, DiPls]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {
        "solver:values": [DiPls],
        "solver:values-with-shots": [GpCorrection, SlopeBias],
        "solver:pairs": [Ds, Pds, Sst, Epo],
    }
