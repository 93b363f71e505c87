"""What `auto-values` says of its choices."""

import numpy as np

from tlkit import Array, Task
from tlkit_values.ensemble import Ensemble

NOTHING_SHARED = (
    "The domains have different columns and no pairs, so the shots serve as the source."
)


def of_ensemble(fit: Ensemble, task: Task) -> list[str]:
    """Weights are means over the outputs."""
    names = [expert.name for expert in fit.consensuses[0].experts]
    weights = fit.weights.mean(axis=0)
    sentences = []
    if len(names) > 1:
        first, second = (f"{names[at]} ({weights[at]:.0%})" for at in np.argsort(-weights)[:2])
        sentences.append(f"It averages {len(names)} source models, led by {first} and {second}.")
    if task.shots:
        rows = f"{len(task.shots)} labelled target row{'s' * (len(task.shots) > 1)}"
        models, error = "them" if sentences else names[0], _listed(_size(fit.errors))
        corrected = f"A Gaussian process corrects {models} from {rows}"
        return [*sentences, f"{corrected}, on which the held-out RMSE is {error}."]
    moves = fit.sample.values.scale * [c.level - c.weights @ c.means for c in fit.consensuses]
    if (np.abs(moves) > 0.2 * _size(fit.errors)).any():
        sentences.append(
            f"It adds {_listed(moves, '+')} to their values, as the likeliest error in their mean "
            "over the target; a few labelled target rows would settle that."
        )
    return sentences


def of_intervals(task: Task) -> str:
    widened = ", widened by the disagreement between twins" if task.pairs else ""
    return f"Without labelled target rows, intervals describe the source{widened}."


def of_blend(shares: Array) -> str:
    return f"Models of the labelled target rows alone get {shares.mean():.0%} of the weight."


def _size(errors: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(errors**2, axis=0)))


def _listed(values: Array, sign: str = "") -> str:
    return ", ".join(f"{value:{sign}.3g}" for value in values)
