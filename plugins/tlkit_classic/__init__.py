"""The field's standard methods of adapting a classifier or a regressor."""

import tlkit
from tlkit_classic.embedding_solvers import Jda, Meda, Spl, Tca
from tlkit_classic.solvers import Combat, Coral, Gfk, LinearOt, Reweight, Sa, TrAdaBoost


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [Coral, Sa, Tca, Jda, Gfk, Meda, Spl, LinearOt, Combat, Reweight, TrAdaBoost]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {
        "solver:classes": [Meda, Jda, Coral],
        "solver:values": [Coral],
        "solver:transformer": [Coral],
    }
