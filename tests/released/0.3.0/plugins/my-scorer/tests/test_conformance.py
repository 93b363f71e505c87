from tlkit.testing import Check, parametrize_with_checks

from tlkit_plugin_my_scorer import MyScorerScorer


@parametrize_with_checks(MyScorerScorer)
def test_conformance(check: Check) -> None:
    check()
