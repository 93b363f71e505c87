"""The entry point `em-local-lvq`."""

import attrs

import tlkit
from tlkit_em.solvers import EmTransfer, TrainsPrototypes


@attrs.frozen(kw_only=True, slots=False)
class EmLocalLvq(EmTransfer, TrainsPrototypes):
    """EM transfer to LVQ prototypes with a learned metric each (LGMLVQ).

    Learns a linear map from a few labelled target rows back to the source space. The M-step is
    solved by conjugate gradients.
    """

    name = "em-local-lvq"
    metric = "local"


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [EmLocalLvq]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {"solver:classes-with-shots": [EmLocalLvq]}
