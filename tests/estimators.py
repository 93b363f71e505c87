"""Models with every kind of estimator. Run it to save them, with their answers, into a folder."""

import sys
import warnings
from pathlib import Path

import numpy as np
import scipy.stats
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from tlkit.testing import blobs, slope

FEW = {"n_estimators": 5}
LOGISTIC = linear_model.LogisticRegression()
SEARCH = {"n_iter": 2, "cv": 2}
COLUMNS = make_column_transformer((preprocessing.SplineTransformer(), [0]), remainder="passthrough")
# What is saved as parts.
CLASSIFIERS = {
    **{name: name for name in ("forest", "boosting", "svm")},
    "logistic": LOGISTIC,
    "lda": LinearDiscriminantAnalysis(),
    "ridge": linear_model.RidgeClassifierCV(),
    "linear-svm": svm.LinearSVC(),
    "tree": tree.DecisionTreeClassifier(),
    "extra-trees": ensemble.ExtraTreesClassifier(**FEW),
    "gradient-boosting": ensemble.GradientBoostingClassifier(**FEW),
    "imputer": make_pipeline(SimpleImputer(), svm.NuSVC()),
    "scalers": make_pipeline(
        preprocessing.RobustScaler(),
        preprocessing.MinMaxScaler(clip=True),
        preprocessing.MaxAbsScaler(),
        "passthrough",
        PCA(3, whiten=True),
        LOGISTIC,
    ),
    "some-columns": make_pipeline(
        make_column_transformer((PCA(1), [0, 3]), (SimpleImputer(), [1]), remainder="passthrough"),
        LOGISTIC,
    ),
    "search": RandomizedSearchCV(LOGISTIC, {"C": scipy.stats.loguniform(0.1, 10)}, **SEARCH),
}
REGRESSORS = {
    **{name: name for name in ("forest", "boosting", "svm")},
    "lasso": make_pipeline(preprocessing.StandardScaler(), linear_model.Lasso(0.1)),
    "pls": PLSRegression(),
    "gradient-boosting": ensemble.GradientBoostingRegressor(loss="huber", **FEW),
    "poisson": ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=5),
    "search": GridSearchCV(linear_model.Ridge(), {"alpha": [1, 10]}, cv=2),
}
# What stays the library's own.
OTHER_CLASSIFIERS = {
    "neighbours": KNeighborsClassifier(),
    "bayes": make_pipeline(SimpleImputer(add_indicator=True), GaussianNB()),
    "columns": make_pipeline(COLUMNS, ensemble.RandomForestClassifier(**FEW)),
    "calibrated": CalibratedClassifierCV(ensemble.HistGradientBoostingClassifier(max_iter=3), cv=2),
    "cubic-svm": RandomizedSearchCV(svm.SVC(kernel="poly"), {"C": scipy.stats.expon()}, **SEARCH),
    "bagging": ensemble.BaggingClassifier(**FEW),
}
OTHER_REGRESSORS = {
    "logarithms": TransformedTargetRegressor(svm.SVR(), func=np.log1p, inverse_func=np.expm1)
}
THREE = blobs(rows=60, shift=0).map_rows(lambda X: 3 + X + 2 * np.sin(99 * X))
PROBLEMS = {
    "three": THREE,
    "two": THREE.map_labels(lambda y: y == 1),
    "values": slope(rows=60, shift=0).map_labels(lambda y: np.exp(y / 4)),
}
ROWS = THREE.test[0]


def cases(classifiers, regressors):
    found = {f"{k}-{on}": (on, e) for k, e in classifiers.items() for on in ("three", "two")}
    return found | {f"{k}-values": ("values", e) for k, e in regressors.items()}


AS_PARTS, AS_THEY_ARE = cases(CLASSIFIERS, REGRESSORS), cases(OTHER_CLASSIFIERS, OTHER_REGRESSORS)


def fitted(on, estimator):
    role = "regressor" if on == "values" else "classifier"
    return PROBLEMS[on].fit("source-only", **{role: estimator})


def answers(model, rows=ROWS):
    more = [model.predict_proba(rows)] if hasattr(model.fitted, "predict_proba") else []
    return np.column_stack([model.predict(rows), *more]).astype(float)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := Path(sys.argv[1])).mkdir()
    models = {name: fitted(*case) for name, case in (AS_PARTS | AS_THEY_ARE).items()}
    for name in "skada-coral", "skada-tca", "skada-discriminator", "auto":
        models[name] = THREE.fit(name)
    for name, model in models.items():
        model.save(folder / f"{name}.tlkit")
        np.save(folder / f"{name}.npy", np.column_stack([ROWS, answers(model)]))
