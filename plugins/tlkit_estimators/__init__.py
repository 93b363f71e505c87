"""scikit-learn's usual estimators, by the names that `classifier` and `regressor` take."""

from typing import Any

import tlkit
from tlkit import Paper


class _ForBoth(tlkit.Estimator):
    responses = frozenset({"classes", "values"})


class Forest(_ForBoth):
    """scikit-learn's random forest, with its defaults."""

    name = "forest"
    papers = (
        Paper(authors="Leo Breiman", title="Random forests", venue="Machine Learning", year=2001),
    )

    def build(self, response: str, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        forest = RandomForestClassifier if response == "classes" else RandomForestRegressor
        return forest(random_state=seed)


class Boosting(_ForBoth):
    """scikit-learn's histogram gradient boosting, with leaves small enough for a few shots."""

    name = "boosting"
    papers = (
        Paper(
            authors="Jerome H. Friedman",
            title="Greedy function approximation: a gradient boosting machine",
            venue="Annals of Statistics",
            year=2001,
        ),
    )

    def build(self, response: str, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        # Stopping early splits the rows by class, which fails on a class of one row.
        settings = {"min_samples_leaf": 5, "early_stopping": False, "random_state": seed}
        if response == "classes":
            return HistGradientBoostingClassifier(l2_regularization=1.0, **settings)
        return HistGradientBoostingRegressor(**settings)


class Svm(_ForBoth):
    """scikit-learn's support vector machine with a Gaussian kernel, on standardised data.

    It gives no probabilities.
    """

    name = "svm"
    papers = (
        Paper(
            authors="Corinna Cortes and Vladimir Vapnik",
            title="Support-vector networks",
            venue="Machine Learning",
            year=1995,
        ),
    )

    def build(self, response: str, seed: int) -> Any:
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import SVC, SVR

        scaler = StandardScaler(with_mean=False)  # The kernel ignores means, and sparse stays so.
        if response == "classes":
            return make_pipeline(scaler, SVC(random_state=seed))
        return make_pipeline(
            scaler, TransformedTargetRegressor(SVR(), transformer=StandardScaler())
        )


@tlkit.hookimpl
def tlkit_estimators() -> list[type[tlkit.Estimator]]:
    return [Forest, Boosting, Svm]
