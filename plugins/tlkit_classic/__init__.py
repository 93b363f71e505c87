"""The field's standard methods of adapting a classifier or a regressor."""

import tlkit
from tlkit_classic.solvers.linear import Combat, Coral, Gfk, LinearOt, Sa
from tlkit_classic.solvers.self_labelling import Meda, Spl
from tlkit_classic.solvers.transfer_components import Jda, Tca
from tlkit_classic.solvers.weighting import Reweight, TrAdaBoost


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [Coral, Sa, Tca, Jda, Gfk, Meda, Spl, LinearOt, Combat, Reweight, TrAdaBoost]
