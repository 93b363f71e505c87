"""The evaluator `my-evaluator`."""

import attrs
import numpy as np
import tlkit
from attrs.validators import ge


@attrs.frozen(kw_only=True)
class MyEvaluatorEvaluator(tlkit.Evaluator):
    """Mean recall of the classes that are recognised worst."""

    name = "my-evaluator"
    percentage = True

    classes: int = tlkit.param(1, "How many of the worst classes count.", ge(1))

    def score(self, truth: tlkit.Codes, prediction: tlkit.Codes) -> float:
        recalls = [np.mean(prediction[truth == code] == code) for code in np.unique(truth)]
        return float(np.sort(recalls)[: self.classes].mean())


@tlkit.hookimpl
def tlkit_evaluators() -> list[type[tlkit.Evaluator]]:
    return [MyEvaluatorEvaluator]
