"""The entry point `em-slgmm`."""

import attrs

import tlkit
from tlkit_em.solvers import EmTransfer, TrainsMixture


@attrs.frozen(kw_only=True, slots=False)
class EmSlgmm(EmTransfer, TrainsMixture):
    """EM transfer to a Gaussian mixture with one shared precision.

    Learns a linear map from a few labelled target rows back to the source space. The M-step has a
    closed form, so this is the fastest variant, and the one to try first.
    """

    name = "em-slgmm"
    shared = True


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [EmSlgmm]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {"solver:classes-with-shots": [EmSlgmm]}
