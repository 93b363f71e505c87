"""The last parts of a model, which give probabilities or values, and the model as a whole."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, row_hashes
from tlkit.core.errors import listing
from tlkit.core.predictor import BrokenPredictor
from tlkit.core.stored import require_indices, require_vectors, stored
from tlkit.numerics.neighbours import nearest
from tlkit.numerics.probabilities import ScoringModel, one_hot
from tlkit.numerics.regressors import fit_regressor
from tlkit.numerics.scaling import robust_moments, unit_rows
from tlkit.parts.maps import Chain, Map


@stored("softmax")
@attrs.frozen(eq=False)
class Softmax(ScoringModel):
    """A classifier that is any map from rows to scores. A class without rows scores −∞."""

    function: Map

    def scores(self, X: Array) -> Array:
        return self.function(X)


@stored("nearest-neighbour")
@attrs.frozen(eq=False)
class NearestNeighbour:
    """The label of the nearest training row, by Euclidean distance on the data as given."""

    reveals: ClassVar = "the labelled rows among which it finds neighbours"

    X: Array
    y: Codes
    n_classes: int

    def check_stored(self) -> None:
        require_indices(np.array(self.n_classes), 2**20)
        require_indices(self.y, self.n_classes, self.X.shape[:1])

    def predict(self, X: Array) -> Codes:
        return self.y[nearest(X, self.X)[:, 0]]

    def predict_proba(self, X: Array) -> Array:
        return one_hot(self.predict(X), self.n_classes)


@stored("vote")
@attrs.frozen(eq=False)
class Vote:
    """The weighted mean of its members' probabilities, times a factor for each class.

    `preferences` weigh the classes once more in `predict` alone, so that decisions can favour a
    class while the probabilities stay as they are.
    """

    members: dict[str, Any] = attrs.field(repr=False)
    weights: dict[str, float]
    factors: Array | float = 1.0
    explanation: str = ""
    preferences: Array | float = 1.0

    def check_stored(self) -> None:
        require_vectors(self.factors, self.preferences, *self.weights.values())

    def predict_proba(self, X: Array) -> Array:
        mean = sum(self.weights[n] * model.predict_proba(X) for n, model in self.members.items())
        return unit_rows(np.asarray(mean * self.factors), order=1)

    def predict(self, X: Array) -> Codes:
        return np.asarray((self.predict_proba(X) * self.preferences).argmax(axis=1))


# A target whose columns' means lie one standard deviation from the source's adds so many times the
# source's squared error. On real shifts that brings 90% intervals from 68% coverage to about 90%.
_ERROR_PER_SHIFT = 8.0
_SAMPLING_MARGIN = 3.0  # Times the squared shift that is expected between samples of one domain.


@stored("regression")
@attrs.frozen(eq=False)
class Regression:
    """A map from rows to values, whose errors are `spread` times Student's t of some `freedom`."""

    function: Map
    spread: Array
    freedom: float

    @classmethod
    def fit(
        cls,
        kind: str,
        X: Array,
        Y: Array,
        weights: Array | None = None,
        groups: Codes | None = None,
        *,
        judged_on: NDArray[np.bool_] | None = None,
    ) -> Self:
        """As `numerics.fit_regressor`. The intervals describe the rows in the mask `judged_on`."""
        fit = fit_regressor(kind, X, Y, weights, groups)
        rows: Any = slice(None) if judged_on is None else judged_on
        weights = None if weights is None else weights[rows]
        return cls.around(fit.function, fit.errors[rows], weights)

    @classmethod
    def around(cls, function: Map, errors: Array, weights: Array | None = None) -> Self:
        """With intervals sized by the errors, rows × outputs, that it made on held-out rows."""
        shares = np.ones(len(errors)) if weights is None else weights
        shares = shares / shares.sum()
        return cls(function, np.sqrt(shares @ errors**2), float(1 / np.sum(shares**2)))

    def widened(self, squares: Array, freedom: float) -> Self:
        """With intervals that also cover further mean `squares` of error, of some `freedom`.

        The degrees of freedom are Satterthwaite's, for the output that has fewest.
        """
        own, total = self.spread**2, self.spread**2 + squares + 1e-300
        inverse = (own / total) ** 2 / self.freedom + (squares / total) ** 2 / max(freedom, 1)
        freedom = float(1 / max(inverse.max(), 1e-9))
        return attrs.evolve(self, spread=np.sqrt(total), freedom=freedom)

    def widened_for_shift(self, source: Array, target: Array) -> Self:
        """For a target without labels: the farther its rows lie from the source's, the wider.

        The distance is the root mean square shift of the columns' means in pooled standard
        deviations, beyond what sampling explains. A change in the labels alone is not seen.
        """
        if not target.shape[0]:
            return self
        (our_mean, ours), (their_mean, theirs) = robust_moments(source), robust_moments(target)
        pooled = np.hypot(ours, theirs) / np.sqrt(2)
        squares = ((their_mean - our_mean)[pooled > 0] / pooled[pooled > 0]) ** 2
        sampling = _SAMPLING_MARGIN * (1 / source.shape[0] + 1 / target.shape[0])
        distance = np.sqrt(max(squares.sum() / max(len(squares), 1) - sampling, 0))
        return attrs.evolve(self, spread=self.spread * np.sqrt(1 + _ERROR_PER_SHIFT * distance))

    def check_stored(self) -> None:
        if not (np.ndim(self.spread) <= 1 and np.min(self.spread) >= 0 < self.freedom):
            raise ValueError("its intervals have no valid width")

    def predict(self, X: Array) -> Array:
        return self.function(X)

    def predict_interval(self, X: Array, level: float) -> tuple[Array, Array]:
        from scipy.special import stdtrit

        values, margin = self.function(X), self.spread * stdtrit(self.freedom, (1 + level) / 2)
        return values - margin, values + margin


@stored("remembered")
@attrs.frozen(eq=False)
class Remembered:
    """The `probabilities` of the rows with these sorted `hashes`. `head` answers for the rest."""

    reveals: ClassVar = "a hash of each target row, with its answer"

    hashes: NDArray[np.uint64]
    probabilities: Array
    head: Any

    def check_stored(self) -> None:
        require_indices(self.hashes, 2**64, self.probabilities.shape[:1])

    @classmethod
    def of(cls, X: Array, answers: Any, n_classes: int, learn: Callable[[Codes], Any]) -> Self:
        """From each row's code or probabilities. Equal rows get the mean of their answers."""
        answers = np.asarray(answers)
        if answers.ndim == 1:
            answers = answers[:, None] == np.arange(n_classes)
        is_whole = answers.shape == (X.shape[0], n_classes) and (answers >= 0).all()
        if not (is_whole and answers.any(axis=1).all()):
            raise BrokenPredictor("label must give a code or probabilities for each target row.")
        hashes, places = np.unique(row_hashes(X), return_inverse=True)
        sums = np.zeros((len(hashes), n_classes))
        np.add.at(sums, places, answers)
        return cls(hashes, sums / sums.sum(axis=1, keepdims=True), learn(answers.argmax(axis=1)))

    def predict_proba(self, X: Array) -> Array:
        hashes = row_hashes(X)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        probabilities: Array = self.probabilities[places]
        if (new := self.hashes[places] != hashes).any():
            if hasattr(self.head, "predict_proba"):
                probabilities[new] = self.head.predict_proba(X[new])
            else:
                probabilities[new] = one_hot(self.head.predict(X[new]), probabilities.shape[1])
        return probabilities

    def predict(self, X: Array) -> Codes:
        return np.asarray(self.predict_proba(X).argmax(axis=1))


@stored("adapted")
@attrs.frozen(eq=False)
class Adapted:
    """Target rows pass through `steps`, and `head` predicts classes or values from them there.

    `source_steps` take source rows to the same place. The model has `predict_proba`,
    `predict_interval` and `unfamiliar` if its head does, and `transform` if it has steps. A
    `harmonisation` is a further map that only `transform` applies.
    """

    steps: tuple[Map, ...] = attrs.field(converter=tuple[Map, ...])
    head: Any
    source_steps: tuple[Map, ...] | None = None
    trace: Mapping[str, Array] = attrs.field(factory=dict)
    explanation: str = ""
    maps_to_source: bool = False
    importance_weights: Array | None = None
    adapted_source: Array | None = attrs.field(default=None, metadata={"saved": False})
    harmonisation: tuple[Map, ...] = ()

    def predict(self, X: Array) -> NDArray[Any]:
        answers: NDArray[Any] = self.head.predict(Chain(self.steps)(X))
        return answers

    @property
    def predict_proba(self) -> Callable[..., Array]:
        return self._after_steps(self.head.predict_proba)

    @property
    def predict_interval(self) -> Callable[..., tuple[Array, Array]]:
        return self._after_steps(self.head.predict_interval)

    @property
    def unfamiliar(self) -> Callable[..., NDArray[Any]]:
        return self._after_steps(self.head.unfamiliar)

    @property
    def transform(self) -> Map:
        if not self.steps and self.source_steps is None:
            raise AttributeError("transform")
        return Chain(self.steps + self.harmonisation)

    @property
    def transform_source(self) -> Map:
        if self.source_steps is None:
            raise AttributeError("transform_source")
        return Chain(self.source_steps)

    def _after_steps(self, method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda X, *arguments, **named: method(Chain(self.steps)(X), *arguments, **named)


@stored("sites")
@attrs.frozen(eq=False)
class Sites:
    """The values of the domain `column` that were `sources` and `targets`.

    The `unadapted` model answers for source rows, if the fitted one has no map for them.
    """

    column: str
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    unadapted: Any = None

    def strangers(self, names: NDArray[np.str_]) -> str | None:
        """A sentence on the sites that it never saw. A target without a name may be any of them."""
        new = sorted({*names.tolist()} - {*self.sources, *self.targets})
        if not (new and self.targets):
            return None
        return f"The model was not adapted to {listing(map(repr, new))} in {self.column!r}."

    def by_site(
        self, answer: Callable[[str | None, Array], Array], X: Array, names: NDArray[np.str_]
    ) -> Array:
        """The answers for each source's rows, and under None for all others, in the rows' order."""
        parts: dict[str | None, Any] = {name: names == name for name in self.sources}
        parts[None] = ~np.isin(names, self.sources)
        rows = {site: np.flatnonzero(mask) for site, mask in parts.items() if mask.any()}
        answers = np.concatenate([answer(site, X[own]) for site, own in rows.items()])
        return answers[np.concatenate(list(rows.values())).argsort()]


def source_model(fitted: Any, site: str) -> Adapted | None:
    """The fitted model's head behind that source's own map, if it has one."""
    if not isinstance(fitted, Adapted) or fitted.maps_to_source:
        return None
    own = getattr(fitted, "source_maps", {}).get(site)
    steps = fitted.source_steps if own is None else (own,)
    return None if steps is None else Adapted(steps, fitted.head)
