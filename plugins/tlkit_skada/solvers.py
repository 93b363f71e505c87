"""The bridged methods. Each parameter has the name that skada gives it."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import ScikitEstimator, param
from tlkit_skada import papers as cited

# Any other text names a registered estimator.
Classifier = Literal["svc", "logistic", "1nn"] | str | ScikitEstimator
Kernel = Literal["rbf", "linear", "poly", "laplacian", "sigmoid", "cosine", "chi2", "additive_chi2"]

_BASE = "skada's base_estimator: scikit-learn's svc, logistic or 1nn, or an estimator of yours."
_BASES = "svc", "logistic"
_METRIC = "The cost between rows, by its name in SciPy."
_NORM = "What the costs are divided by; auto is nothing."
_ENTROPY = "The weight of the plan's entropy; auto is a few percent of the median cost."
_ITERATIONS = "The most iterations."
_TOLERANCE = "The change at which iterations stop."
_COMPONENTS = "Dimensions of the subspace; auto is as many as the data has."
_KERNEL = "The kernel, by its name in scikit-learn."
_GAMMA = "γ of the kernel; auto is 1 / the total variance."
_SHRINKAGE = "Shrinkage of the covariances from 0 to 1, or auto for Ledoit and Wolf's."
_OWN_LABELS = (
    "Answer the rows that it was fitted on with the labels that they received, and only other rows "
    "with skada's classifier of those. That is usually less accurate."
)
_BIAS = "Match the means too."


@attrs.frozen(kw_only=True, slots=False)
class Bridged(tlkit.ComposedSolver):
    """Fits the skada estimator that `build` gives."""

    trusted_packages = ("skada", "ot")
    square_matrices: ClassVar[int] = 0  # About how many n×n matrices skada holds at once.
    separates_sources: ClassVar[bool] = False
    maps_target: ClassVar[bool] = False  # Otherwise its last classifier is all that predicts.

    standardise: bool = param(
        True, "Z-score both domains alike, and give weights a mean of 1, which skada does not."
    )
    most_rows: int = param(
        10_000, "Skip a task with more rows: time grows with their square or cube.", ge(1)
    )

    @abc.abstractmethod
    def build(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        """An unfitted, seeded estimator for the rows as skada will get them."""

    def row_factor(self, task: tlkit.Task) -> float:
        """What all rows are multiplied by before skada gets them."""
        return 1.0

    def unmet(self, task: tlkit.Task) -> str | None:
        if (rows := len(task.source) + len(task.target)) > self.most_rows:
            return f"would be slow on {rows:,} rows; raise `most_rows` to run it anyway"
        return super().unmet(task)

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        rows = len(task.source) + len(task.target)
        tlkit.require_memory(self.square_matrices * rows**2, self.name, "Use fewer rows.")
        from tlkit_skada.bridge import fit_skada

        return fit_skada(self, task, rng)


@attrs.frozen(kw_only=True, slots=False)
class SkadaPipeline(Bridged):
    """A skada pipeline or estimator of your own. `tlkit.compare` takes one as a method."""

    name = "skada-pipeline"
    papers = (cited.SKADA,)
    separates_sources = maps_target = True

    pipeline: Any = param(None, "It is cloned and seeded; auto is CORAL and logistic regression.")
    standardise: bool = param(False, "First z-score both domains alike.", search=(False, True))

    @classmethod
    def running(cls, estimator: Any) -> dict[str, Any]:
        steps = [estimator, *estimator.get_params().values()]
        is_skada = any(type(step).__module__.startswith("skada.") for step in steps)
        return {"pipeline": estimator} if is_skada else {}

    def build(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        import skada
        from sklearn.linear_model import LogisticRegression

        from tlkit.adapt.estimators import seeded

        if self.pipeline is None:
            return skada.CORAL(LogisticRegression(max_iter=1000))
        if not hasattr(self.pipeline, "get_params"):
            raise tlkit.InputError(f"`pipeline` takes one of skada's, not {self.pipeline!r}.")
        return seeded(self.pipeline, rng)


@attrs.frozen(kw_only=True, slots=False)
class SkadaSolver(Bridged):
    """A call of `skada.<factory>`. A subclass's parameters have skada's names.

    They have its defaults too, except where those are in the data's units: see `measured`.
    """

    factory: ClassVar[str]
    weighs_rows: ClassVar[bool] = False
    received: ClassVar[str]  # With `own_labels`: where skada keeps what each target row got.

    classifier: Classifier = param("svc", _BASE, search=_BASES)

    def arguments(self) -> dict[str, Any]:
        """The settings that are skada's own."""
        ours = *attrs.fields_dict(SkadaSolver), "scale", "own_labels"
        return {name: value for name, value in self.settings().items() if name not in ours}

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        """Arguments that follow from the rows. Each serves unless its parameter is set."""
        return {}

    def build(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        import skada
        from sklearn.utils.validation import has_fit_parameter

        from tlkit.adapt.estimators import seeded
        from tlkit_skada.bridge import WeightsOfMeanOne

        arguments = {k: list(v) if isinstance(v, tuple) else v for k, v in self.arguments().items()}
        arguments |= {k: v for k, v in self.measured(task).items() if arguments.get(k) is None}
        base = seeded(self._base_estimator(rng), rng)
        if has_fit_parameter(base, "sample_weight"):
            base.set_fit_request(sample_weight=True)
        elif self.weighs_rows:
            raise tlkit.InputError(f"{self.name} needs a classifier whose fit takes sample_weight.")
        if self.factory.endswith("Reweight") and self.standardise:
            base = WeightsOfMeanOne(base).set_fit_request(sample_weight=True)
        return seeded(getattr(skada, self.factory)(base_estimator=base, **arguments), rng)

    def _base_estimator(self, rng: tlkit.Rng) -> Any:
        from sklearn.linear_model import LogisticRegression
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.svm import SVC

        if not isinstance(self.classifier, str):
            return self.classifier
        known = {"svc": SVC(), "logistic": LogisticRegression(), "1nn": KNeighborsClassifier(1)}
        if self.classifier in known:
            return known[self.classifier]
        if (registered := self.peer(self.classifier)) is None:
            names = ", ".join([*known, *self.peers])
            raise tlkit.InputError(f"Unknown classifier {self.classifier!r}. Choose from {names}.")
        return registered.build("classes", int(rng.integers(2**31)))


SOLVERS: list[type[SkadaSolver]] = []


def _bridging(name: str, factory: str, paper: tlkit.Paper, **traits: Any) -> Callable[[Any], Any]:
    """Declares a solver that calls `skada.<factory>`. `traits` become class attributes."""

    def declare(cls: Any) -> Any:
        cls.name, cls.factory, cls.papers = name, factory, (paper, cited.SKADA)
        for trait, value in traits.items():
            setattr(cls, trait, value)
        SOLVERS.append(attrs.frozen(cls, kw_only=True, slots=False))
        return cls

    return declare


def _total_variance(task: tlkit.Task) -> float:
    """Of both domains together. It is half the mean squared distance between rows."""
    return float(tlkit.stacked([task.source.X, task.target.X]).var(axis=0).sum()) or 1.0


@attrs.frozen(kw_only=True, slots=False)
class _Scaled(SkadaSolver):
    """A method with a default that skada gives in the data's units."""

    scale: float = param(1.0, "A factor on the auto values.", gt(0), search=(1.0, 0.2, 5.0))

    def _gamma(self, task: tlkit.Task) -> float:
        return self.scale / _total_variance(task)


@_bridging("skada-coral", "CORAL", cited.CORAL, maps_target=True)
class Coral(SkadaSolver):
    """skada's correlation alignment. It assumes equal class shares."""

    reg: float | Literal["auto"] = param("auto", _SHRINKAGE, search=("auto", 0.1, 0.5))
    assume_centered: bool = param(False, "Leave the means as they are.")


@_bridging("skada-linear-ot", "LinearOTMapping", cited.MONGE)
class LinearOt(_Scaled):
    """skada's linear optimal transport. It assumes equal class shares."""

    reg: float | None = param(None, "Added to the variances; auto is their mean.", ge(0))
    bias: bool = param(True, _BIAS)

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        return {"reg": self.scale * _total_variance(task) / task.source.X.shape[1]}


@_bridging("skada-monge", "MultiLinearMongeAlignment", cited.BARYCENTRE, maps_target=True)
class Monge(SkadaSolver):
    """skada's linear map of both domains to a barycentre. It assumes equal class shares."""

    separates_sources = True

    classifier: Classifier = param("logistic", _BASE, search=_BASES)
    reg: float = param(1e-8, "The change at which the barycentre's iterations stop.", ge(0))
    bias: bool = param(True, _BIAS)

    def unmet(self, task: tlkit.Task) -> str | None:
        is_singular = min(map(len, [*task.sources.values(), task.target])) <= task.source.X.shape[1]
        lack = "needs more rows than features in each domain" if is_singular else None
        return super().unmet(task) or lack


@attrs.frozen(kw_only=True, slots=False)
class _Transport(SkadaSolver):
    square_matrices = 2
    metric: str = param("sqeuclidean", _METRIC, search=("sqeuclidean", "cosine"))


@attrs.frozen(kw_only=True, slots=False)
class _Entropic(_Transport, _Scaled):
    def _entropy(self, task: tlkit.Task, share: float, norm: str | None = None) -> float:
        from tlkit_skada.bridge import entropy_weight

        return entropy_weight(task, self.scale * share, self.metric, norm)


@_bridging("skada-ot", "OTMapping", cited.TRANSPORT)
class Ot(_Transport):
    """skada's mapping by exact optimal transport. It assumes equal class shares."""

    norm: Literal["median", "max", "log", "loglog"] | None = param(None, _NORM)
    max_iter: int = param(100_000, _ITERATIONS, ge(1))


@_bridging("skada-entropic-ot", "EntropicOTMapping", cited.TRANSPORT)
class EntropicOt(_Entropic):
    """skada's mapping by entropic optimal transport. It assumes equal class shares."""

    norm: Literal["median", "max", "log", "loglog"] | None = param(None, _NORM)
    max_iter: int = param(1000, _ITERATIONS, ge(1))
    reg_e: float | None = param(None, _ENTROPY, gt(0))
    tol: float = param(1e-8, _TOLERANCE, gt(0))

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        return {"reg_e": self._entropy(task, 0.02, self.norm)}


@_bridging("skada-class-ot", "ClassRegularizerOTMapping", cited.TRANSPORT)
class ClassOt(_Entropic):
    """skada's optimal transport that keeps classes together. It assumes equal class shares."""

    norm: Literal["lpl1", "l1l2"] = param("lpl1", "The penalty on mixing classes.")
    reg_e: float | None = param(None, _ENTROPY, gt(0))
    reg_cl: float | None = param(None, "That penalty's weight; auto is a tenth of `reg_e`.", ge(0))
    max_iter: int = param(10, _ITERATIONS, ge(1))
    max_inner_iter: int = param(200, "The most Sinkhorn steps in each iteration.", ge(1))
    tol: float = param(1e-8, _TOLERANCE, gt(0))

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        entropy = self.reg_e or self._entropy(task, 0.02)
        return {"reg_e": entropy, "reg_cl": entropy / 10}


@_bridging("skada-ot-labels", "OTLabelProp", cited.PROPAGATION, received="yht_continuous_")
class OtLabels(_Transport):
    """skada's transport of the source's labels to target rows. It assumes equal class shares."""

    own_labels: bool = param(False, _OWN_LABELS)
    reg: float = param(0, "The weight of the plan's entropy.", ge(0))
    n_iter_max: int = param(
        100_000, "The most iterations; skada's 200 leave the plan unsolved.", ge(1)
    )


@_bridging("skada-jcpot", "JCPOTLabelProp", cited.JCPOT, received="yh_continuous_")
class Jcpot(_Entropic):
    """skada's transport of labels that also estimates the target's class shares (JCPOT)."""

    separates_sources = True

    classifier: Classifier = param("logistic", _BASE, search=_BASES)
    own_labels: bool = param(False, _OWN_LABELS)
    reg: float | None = param(None, _ENTROPY, gt(0))
    max_iter: int = param(10, _ITERATIONS, ge(1))
    tol: float = param(1e-9, _TOLERANCE, gt(0))

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        return {"reg": self._entropy(task, 0.05)}


@_bridging("skada-sa", "SubspaceAlignment", cited.SA, maps_target=True)
class Sa(SkadaSolver):
    """skada's subspace alignment. It assumes equal class shares."""

    n_components: int | None = param(None, _COMPONENTS, ge(1), search=(None, 30, 10))

    def build(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        most = min(len(task.source), *task.target.X.shape)  # Each domain must have that many.
        capped: dict[str, Any] = {"n_components": min(self.n_components or most, most)}
        return SkadaSolver.build(attrs.evolve(self, **capped), task, rng)


@attrs.frozen(kw_only=True, slots=False)
class _Kernel(SkadaSolver):
    square_matrices = 10
    n_components: int | None = param(None, _COMPONENTS, ge(1), search=(None, 30))
    kernel: Kernel = param("rbf", _KERNEL, search=("rbf", "linear"))


@_bridging("skada-tca", "TransferComponentAnalysis", cited.TCA, maps_target=True)
class Tca(_Kernel):
    """skada's transfer component analysis. It assumes equal class shares."""

    mu: float = param(0.1, "The weight of the discrepancy.", ge(0))


@_bridging("skada-tjm", "TransferJointMatching", cited.TJM, maps_target=True)
class Tjm(_Kernel):
    """skada's transfer joint matching. It assumes equal class shares."""

    tradeoff: float = param(0.01, "The weight of sparsity over source rows.", ge(0))
    max_iter: int = param(100, _ITERATIONS, ge(1))
    tol: float = param(0.01, _TOLERANCE, gt(0))


@attrs.frozen(kw_only=True, slots=False)
class _Weighted(SkadaSolver):
    weighs_rows = True

    classifier: Classifier = param("logistic", _BASE, search=_BASES)


@attrs.frozen(kw_only=True, slots=False)
class _KernelWeighted(_Weighted, _Scaled):
    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        return {"gamma": self._gamma(task)}


@_bridging("skada-jdot", "JDOTClassifier", cited.JDOT, square_matrices=6)
class Jdot(_Weighted):
    """skada's joint distribution optimal transport. It assumes equal class shares."""

    classifier: Classifier = param("logistic", _BASE)  # The loss must suit it.
    alpha: float = param(
        0.5,
        "The weight of labels against features in the cost.",
        ge(0),
        le(1),
        search=(0.5, 0.1, 0.9),
    )
    metric: Literal["multinomial", "hinge"] = param("multinomial", "The loss; svc needs hinge.")
    n_iter_max: int = param(100, _ITERATIONS, ge(1))
    tol: float = param(1e-5, _TOLERANCE, gt(0))
    thr_weights: float = param(1e-6, "The relative weight below which a label is dropped.", ge(0))


@_bridging("skada-dasvm", "DASVMClassifier", cited.DASVM)
class Dasvm(_Weighted):
    """skada's domain adaptation SVM for two classes, which swaps source rows for target rows."""

    classifier: Classifier = param("svc", _BASE, search=_BASES)
    k: int = param(
        3, "Rows of each class that are swapped in each iteration.", ge(1), search=(3, 10)
    )
    max_iter: int = param(1000, _ITERATIONS, ge(1))

    def unmet(self, task: tlkit.Task) -> str | None:
        count = task.response.size
        return super().unmet(task) or (None if count == 2 else f"takes two classes, not {count}")


@_bridging("skada-density", "DensityReweight", cited.WEIGHTING)
class Density(_KernelWeighted):
    """skada's reweighting by the ratio of two kernel density estimates.

    The kernel's γ is `scale` / the total variance.
    """

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        from sklearn.neighbors import KernelDensity

        return {"weight_estimator": KernelDensity(bandwidth=(2 * self._gamma(task)) ** -0.5)}


@_bridging("skada-discriminator", "DiscriminatorReweight", cited.WEIGHTING)
class Discriminator(_Weighted):
    """skada's reweighting by a logistic regression between the domains."""


@_bridging("skada-gaussian", "GaussianReweight", cited.WEIGHTING)
class Gaussian(_Weighted):
    """skada's reweighting by the ratio of two Gaussian densities."""

    reg: float | Literal["auto"] = param("auto", _SHRINKAGE, search=("auto", 0.1, 0.5))


@_bridging("skada-kliep", "KLIEPReweight", cited.KLIEP)
class Kliep(_KernelWeighted):
    """skada's reweighting by Kullback–Leibler importance estimation."""

    gamma: float | Literal["scale"] | tuple[float, ...] | None = param(
        None, f"{_GAMMA} Or as for SVC, or several to choose from."
    )
    cv: int = param(5, "Folds for choosing among several γ.", ge(2))
    n_centers: int = param(100, "Target rows that carry a kernel.", ge(1))
    tol: float = param(1e-6, _TOLERANCE, gt(0))
    max_iter: int = param(1000, _ITERATIONS, ge(1))


@_bridging("skada-kmm", "KMMReweight", cited.KMM, square_matrices=2)
class Kmm(_KernelWeighted):
    """skada's reweighting by kernel mean matching."""

    kernel: Kernel = param("rbf", _KERNEL)
    gamma: float | None = param(None, _GAMMA, gt(0))
    degree: int = param(3, "The degree of a polynomial kernel.", ge(1))
    coef0: float = param(1, "The constant of a polynomial or sigmoid kernel.")
    B: float = param(1000.0, "The largest weight.", gt(0))
    eps: float | None = param(None, "How far the mean weight may lie from 1.", ge(0))
    tol: float = param(1e-6, _TOLERANCE, gt(0))
    max_iter: int = param(1000, _ITERATIONS, ge(1))
    smooth_weights: bool = param(False, "Smooth the weights with the kernel.")
    solver: Literal["frank-wolfe", "scipy"] = param("frank-wolfe", "The quadratic solver.")


@_bridging("skada-mmd-tars", "MMDTarSReweight", cited.TARS, square_matrices=6)
class MmdTars(_Weighted, _Scaled):
    """skada's reweighting of whole classes by kernel mean matching, for new class shares."""

    classifier: Classifier = param("svc", _BASE, search=_BASES)
    gamma: float = param(1.0, "γ of the kernels, on rows of total variance `scale`.", gt(0))
    reg: float = param(1e-10, "Added to the diagonal of the labels' kernel.", ge(0))
    tol: float = param(1e-6, _TOLERANCE, gt(0))
    max_iter: int = param(1000, _ITERATIONS, ge(1))

    def row_factor(self, task: tlkit.Task) -> float:
        """The labels' kernel has the same γ, so that cannot follow the rows."""
        return float(self._gamma(task) ** 0.5)


@_bridging("skada-neighbours", "NearestNeighborReweight", cited.NEIGHBOURS)
class Neighbours(_Weighted):
    """skada's reweighting of each source row by the target rows that it is nearest to."""

    n_neighbors: int = param(1, "Source rows that vote for each target row.", ge(1))
    weights: Literal["uniform", "distance"] = param("uniform", "How their votes count.")
    algorithm: Literal["auto", "ball_tree", "kd_tree", "brute"] = param("auto", "The search.")
    leaf_size: int = param(30, "Rows in a leaf of the search tree.", ge(1))
    p: float = param(2, "The power of the Minkowski distance.", gt(0))
    metric: str = param("minkowski", "The distance, by its name in scikit-learn.")
    laplace_smoothing: bool = param(False, "Add 1 to every weight.", search=(False, True))
