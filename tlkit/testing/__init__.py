"""The conformance kit, behind `tlkit check` and for pytest:

@tlkit.testing.parametrize_with_checks(MySolver)
def test_conformance(check):
    check()
"""

from tlkit.testing.problems import Problem, blobs, slope
from tlkit.testing.running import Check, Finding, checks_for, parametrize_with_checks

__all__ = ["Check", "Finding", "Problem", "blobs", "checks_for", "parametrize_with_checks", "slope"]
