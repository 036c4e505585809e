"""Estimators that follow scikit-learn. A parameter is the option of `lgm train` that has its name."""

from .classifiers import GLMClassifier, GPClassifier
from .regressors import GLMRegressor, GPRegressor
from .topics import TopicModel

__all__ = ["GLMClassifier", "GLMRegressor", "GPClassifier", "GPRegressor", "TopicModel"]
