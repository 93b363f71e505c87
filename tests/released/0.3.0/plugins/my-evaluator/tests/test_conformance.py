from tlkit.testing import Check, parametrize_with_checks

from tlkit_plugin_my_evaluator import MyEvaluatorEvaluator


@parametrize_with_checks(MyEvaluatorEvaluator)
def test_conformance(check: Check) -> None:
    check()
