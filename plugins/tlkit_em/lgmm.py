"""The entry point `em-lgmm`."""

import attrs

import tlkit
from tlkit_em.solvers import EmTransfer, TrainsMixture


@attrs.frozen(kw_only=True, slots=False)
class EmLgmm(EmTransfer, TrainsMixture):
    """EM transfer to a Gaussian mixture with a precision for each component.

    Learns a linear map from a few labelled target rows back to the source space, where classes may
    differ in shape. The M-step is solved by conjugate gradients.
    """

    name = "em-lgmm"
    shared = False


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [EmLgmm]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {"solver:classes-with-shots": [EmLgmm]}
