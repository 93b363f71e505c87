"""The entry point `em-lvq`."""

from typing import Literal

import attrs

import tlkit
from tlkit_em.solvers import EmTransfer, TrainsPrototypes


@attrs.frozen(kw_only=True, slots=False)
class EmLvq(EmTransfer, TrainsPrototypes):
    """EM transfer to LVQ prototypes with one learned metric (GMLVQ).

    Learns a linear map from a few labelled target rows back to the source space. The M-step has a
    closed form.
    """

    name = "em-lvq"
    metric: Literal["euclidean", "diagonal", "matrix"] = tlkit.param(
        "matrix", "GLVQ, GRLVQ or GMLVQ."
    )


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [EmLvq]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {"solver:classes-with-shots": [EmLvq]}
