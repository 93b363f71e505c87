"""The bridged methods. Each parameter has the name that skada gives it."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import param
from tlkit_skada import papers as cited
from tlkit_skada.base import CLASSIFIER, CLASSIFIERS, Classifier, SkadaSolver

Kernel = Literal["rbf", "linear", "poly", "laplacian", "sigmoid", "cosine", "chi2", "additive_chi2"]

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


@attrs.frozen(kw_only=True)
class _Scaled(SkadaSolver):
    """A method with a default that skada gives in the data's units."""

    scale: float = param(1.0, "A factor on the auto values.", gt(0), search=(1.0, 0.2, 5.0))

    def _gamma(self, task: tlkit.Task) -> float:
        from tlkit_skada.bridge import total_variance

        return self.scale / total_variance(task)


@attrs.frozen(kw_only=True)
class Coral(SkadaSolver):
    """skada's correlation alignment. It assumes equal class shares."""

    name, factory = "skada-coral", "CORAL"
    papers = cited.CORAL, cited.SKADA
    maps_target = True

    reg: float | Literal["auto"] = param("auto", _SHRINKAGE, search=("auto", 0.1, 0.5))
    assume_centered: bool = param(False, "Leave the means as they are.")


@attrs.frozen(kw_only=True)
class LinearOt(_Scaled):
    """skada's linear optimal transport. It assumes equal class shares."""

    name, factory = "skada-linear-ot", "LinearOTMapping"
    papers = cited.MONGE, cited.SKADA

    reg: float | None = param(None, "Added to the variances; auto is their mean.", ge(0))
    bias: bool = param(True, _BIAS)

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        from tlkit_skada.bridge import total_variance

        return {"reg": self.scale * total_variance(task) / task.source.X.shape[1]}


@attrs.frozen(kw_only=True)
class Monge(SkadaSolver):
    """skada's linear map of both domains to a barycentre. It assumes equal class shares."""

    name, factory = "skada-monge", "MultiLinearMongeAlignment"
    papers = cited.BARYCENTRE, cited.SKADA
    separates_sources = maps_target = True

    classifier: Classifier = param("logistic", CLASSIFIER, search=CLASSIFIERS)
    reg: float = param(1e-8, "The change at which the barycentre's iterations stop.", ge(0))
    bias: bool = param(True, _BIAS)

    def unmet(self, task: tlkit.Task) -> str | None:
        is_singular = min(map(len, [*task.sources.values(), task.target])) <= task.source.X.shape[1]
        lack = "needs more rows than features in each domain" if is_singular else None
        return super().unmet(task) or lack


@attrs.frozen(kw_only=True)
class _Transport(SkadaSolver):
    square_matrices = 2
    metric: str = param("sqeuclidean", _METRIC, search=("sqeuclidean", "cosine"))


@attrs.frozen(kw_only=True)
class _Entropic(_Scaled):
    square_matrices = 2
    metric: str = param("sqeuclidean", _METRIC, search=("sqeuclidean", "cosine"))

    def _entropy(self, task: tlkit.Task, share: float, norm: str | None = None) -> float:
        from tlkit_skada.bridge import entropy_weight

        return entropy_weight(task, self.scale * share, self.metric, norm)


@attrs.frozen(kw_only=True)
class Ot(_Transport):
    """skada's mapping by exact optimal transport. It assumes equal class shares."""

    name, factory = "skada-ot", "OTMapping"
    papers = cited.TRANSPORT, cited.SKADA

    norm: Literal["median", "max", "log", "loglog"] | None = param(None, _NORM)
    max_iter: int = param(100_000, _ITERATIONS, ge(1))


@attrs.frozen(kw_only=True)
class EntropicOt(_Entropic):
    """skada's mapping by entropic optimal transport. It assumes equal class shares."""

    name, factory = "skada-entropic-ot", "EntropicOTMapping"
    papers = cited.TRANSPORT, cited.SKADA

    norm: Literal["median", "max", "log", "loglog"] | None = param(None, _NORM)
    max_iter: int = param(1000, _ITERATIONS, ge(1))
    reg_e: float | None = param(None, _ENTROPY, gt(0))
    tol: float = param(1e-8, _TOLERANCE, gt(0))

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        return {"reg_e": self._entropy(task, 0.02, self.norm)}


@attrs.frozen(kw_only=True)
class ClassOt(_Entropic):
    """skada's optimal transport that keeps classes together. It assumes equal class shares."""

    name, factory = "skada-class-ot", "ClassRegularizerOTMapping"
    papers = cited.TRANSPORT, cited.SKADA

    norm: Literal["lpl1", "l1l2"] = param("lpl1", "The penalty on mixing classes.")
    reg_e: float | None = param(None, _ENTROPY, gt(0))
    reg_cl: float | None = param(None, "That penalty's weight; auto is a tenth of `reg_e`.", ge(0))
    max_iter: int = param(10, _ITERATIONS, ge(1))
    max_inner_iter: int = param(200, "The most Sinkhorn steps in each iteration.", ge(1))
    tol: float = param(1e-8, _TOLERANCE, gt(0))

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        entropy = self.reg_e or self._entropy(task, 0.02)
        return {"reg_e": entropy, "reg_cl": entropy / 10}


@attrs.frozen(kw_only=True)
class OtLabels(_Transport):
    """skada's transport of the source's labels to target rows. It assumes equal class shares."""

    name, factory = "skada-ot-labels", "OTLabelProp"
    papers = cited.PROPAGATION, cited.SKADA

    received: ClassVar[str] = "yht_continuous_"  # Where skada keeps what each target row got.

    own_labels: bool = param(False, _OWN_LABELS)
    reg: float = param(0, "The weight of the plan's entropy.", ge(0))
    n_iter_max: int = param(
        100_000, "The most iterations; skada's 200 leave the plan unsolved.", ge(1)
    )


@attrs.frozen(kw_only=True)
class Jcpot(_Entropic):
    """skada's transport of labels that also estimates the target's class shares (JCPOT)."""

    name, factory = "skada-jcpot", "JCPOTLabelProp"
    papers = cited.JCPOT, cited.SKADA
    separates_sources = True
    received: ClassVar[str] = "yh_continuous_"

    classifier: Classifier = param("logistic", CLASSIFIER, search=CLASSIFIERS)
    own_labels: bool = param(False, _OWN_LABELS)
    reg: float | None = param(None, _ENTROPY, gt(0))
    max_iter: int = param(10, _ITERATIONS, ge(1))
    tol: float = param(1e-9, _TOLERANCE, gt(0))

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        return {"reg": self._entropy(task, 0.05)}


@attrs.frozen(kw_only=True)
class Sa(SkadaSolver):
    """skada's subspace alignment. It assumes equal class shares."""

    name, factory = "skada-sa", "SubspaceAlignment"
    papers = cited.SA, cited.SKADA
    maps_target = True

    n_components: int | None = param(None, _COMPONENTS, ge(1), search=(None, 30, 10))

    def build(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        most = min(len(task.source), *task.target.X.shape)  # Each domain must have that many.
        return SkadaSolver.build(
            attrs.evolve(self, n_components=min(self.n_components or most, most)), task, rng
        )


@attrs.frozen(kw_only=True)
class _Kernel(SkadaSolver):
    square_matrices = 10
    n_components: int | None = param(None, _COMPONENTS, ge(1), search=(None, 30))
    kernel: Kernel = param("rbf", _KERNEL, search=("rbf", "linear"))


@attrs.frozen(kw_only=True)
class Tca(_Kernel):
    """skada's transfer component analysis. It assumes equal class shares."""

    name, factory = "skada-tca", "TransferComponentAnalysis"
    papers = cited.TCA, cited.SKADA
    maps_target = True

    mu: float = param(0.1, "The weight of the discrepancy.", ge(0))


@attrs.frozen(kw_only=True)
class Tjm(_Kernel):
    """skada's transfer joint matching. It assumes equal class shares."""

    name, factory = "skada-tjm", "TransferJointMatching"
    papers = cited.TJM, cited.SKADA
    maps_target = True

    tradeoff: float = param(0.01, "The weight of sparsity over source rows.", ge(0))
    max_iter: int = param(100, _ITERATIONS, ge(1))
    tol: float = param(0.01, _TOLERANCE, gt(0))


@attrs.frozen(kw_only=True)
class _Weighted(SkadaSolver):
    weighs_rows = True

    classifier: Classifier = param("logistic", CLASSIFIER, search=CLASSIFIERS)


@attrs.frozen(kw_only=True)
class _KernelWeighted(_Scaled):
    weighs_rows = True

    classifier: Classifier = param("logistic", CLASSIFIER, search=CLASSIFIERS)

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        return {"gamma": self._gamma(task)}


@attrs.frozen(kw_only=True)
class Jdot(_Weighted):
    """skada's joint distribution optimal transport. It assumes equal class shares."""

    name, factory, square_matrices = "skada-jdot", "JDOTClassifier", 6
    papers = cited.JDOT, cited.SKADA

    classifier: Classifier = param("logistic", CLASSIFIER)  # The loss must suit it.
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


@attrs.frozen(kw_only=True)
class Dasvm(_Weighted):
    """skada's domain adaptation SVM for two classes, which swaps source rows for target rows."""

    name, factory = "skada-dasvm", "DASVMClassifier"
    papers = cited.DASVM, cited.SKADA

    classifier: Classifier = param("svc", CLASSIFIER, search=CLASSIFIERS)
    k: int = param(
        3, "Rows of each class that are swapped in each iteration.", ge(1), search=(3, 10)
    )
    max_iter: int = param(1000, _ITERATIONS, ge(1))

    def unmet(self, task: tlkit.Task) -> str | None:
        count = task.response.size
        return super().unmet(task) or (None if count == 2 else f"takes two classes, not {count}")


@attrs.frozen(kw_only=True)
class Density(_KernelWeighted):
    """skada's reweighting by the ratio of two kernel density estimates.

    The kernel's γ is `scale` / the total variance.
    """

    name, factory = "skada-density", "DensityReweight"
    papers = cited.WEIGHTING, cited.SKADA

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        from sklearn.neighbors import KernelDensity

        return {"weight_estimator": KernelDensity(bandwidth=(2 * self._gamma(task)) ** -0.5)}


@attrs.frozen(kw_only=True)
class Discriminator(_Weighted):
    """skada's reweighting by a logistic regression between the domains."""

    name, factory = "skada-discriminator", "DiscriminatorReweight"
    papers = cited.WEIGHTING, cited.SKADA


@attrs.frozen(kw_only=True)
class Gaussian(_Weighted):
    """skada's reweighting by the ratio of two Gaussian densities."""

    name, factory = "skada-gaussian", "GaussianReweight"
    papers = cited.WEIGHTING, cited.SKADA

    reg: float | Literal["auto"] = param("auto", _SHRINKAGE, search=("auto", 0.1, 0.5))


@attrs.frozen(kw_only=True)
class Kliep(_KernelWeighted):
    """skada's reweighting by Kullback–Leibler importance estimation."""

    name, factory = "skada-kliep", "KLIEPReweight"
    papers = cited.KLIEP, cited.SKADA

    gamma: float | Literal["scale"] | tuple[float, ...] | None = param(
        None, f"{_GAMMA} Or as for SVC, or several to choose from."
    )
    cv: int = param(5, "Folds for choosing among several γ.", ge(2))
    n_centers: int = param(100, "Target rows that carry a kernel.", ge(1))
    tol: float = param(1e-6, _TOLERANCE, gt(0))
    max_iter: int = param(1000, _ITERATIONS, ge(1))


@attrs.frozen(kw_only=True)
class Kmm(_KernelWeighted):
    """skada's reweighting by kernel mean matching."""

    name, factory, square_matrices = "skada-kmm", "KMMReweight", 2
    papers = cited.KMM, cited.SKADA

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


@attrs.frozen(kw_only=True)
class MmdTars(_Scaled):
    """skada's reweighting of whole classes by kernel mean matching, for new class shares."""

    name, factory, square_matrices = "skada-mmd-tars", "MMDTarSReweight", 6
    papers = cited.TARS, cited.SKADA
    weighs_rows = True

    classifier: Classifier = param("svc", CLASSIFIER, search=CLASSIFIERS)
    gamma: float = param(1.0, "γ of the kernels, on rows of total variance `scale`.", gt(0))
    reg: float = param(1e-10, "Added to the diagonal of the labels' kernel.", ge(0))
    tol: float = param(1e-6, _TOLERANCE, gt(0))
    max_iter: int = param(1000, _ITERATIONS, ge(1))

    def row_factor(self, task: tlkit.Task) -> float:
        """The labels' kernel has the same γ, so that cannot follow the rows."""
        return float(self._gamma(task) ** 0.5)


@attrs.frozen(kw_only=True)
class Neighbours(_Weighted):
    """skada's reweighting of each source row by the target rows that it is nearest to."""

    name, factory = "skada-neighbours", "NearestNeighborReweight"
    papers = cited.NEIGHBOURS, cited.SKADA

    n_neighbors: int = param(1, "Source rows that vote for each target row.", ge(1))
    weights: Literal["uniform", "distance"] = param("uniform", "How their votes count.")
    algorithm: Literal["auto", "ball_tree", "kd_tree", "brute"] = param("auto", "The search.")
    leaf_size: int = param(30, "Rows in a leaf of the search tree.", ge(1))
    p: float = param(2, "The power of the Minkowski distance.", gt(0))
    metric: str = param("minkowski", "The distance, by its name in scikit-learn.")
    laplace_smoothing: bool = param(False, "Add 1 to every weight.", search=(False, True))


SOLVERS: tuple[type[SkadaSolver], ...] = (
    *(Coral, LinearOt, Monge, Ot, EntropicOt, ClassOt, OtLabels, Jcpot, Jdot, Sa, Tca, Tjm, Dasvm),
    *(Density, Discriminator, Gaussian, Kliep, Kmm, MmdTars, Neighbours),
)
