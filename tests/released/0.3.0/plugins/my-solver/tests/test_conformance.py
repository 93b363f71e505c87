from tlkit.testing import Check, parametrize_with_checks

from tlkit_plugin_my_solver import MySolverSolver


@parametrize_with_checks(MySolverSolver)
def test_conformance(check: Check) -> None:
    check()
