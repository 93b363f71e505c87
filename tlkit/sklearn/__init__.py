"""Any tlkit solver as a scikit-learn classifier, regressor or transformer."""

from tlkit.sklearn.predictors import TransferClassifier, TransferRegressor
from tlkit.sklearn.transformer import TransferTransformer

__all__ = ["TransferClassifier", "TransferRegressor", "TransferTransformer"]
