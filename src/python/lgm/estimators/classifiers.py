"""Estimators of a class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from .. import _tables
from .._native import InputError
from .._tables import Column
from .base import GLM, GP, Path, TableEstimator

_LIKELIHOODS = ("logistic", "probit", "cloglog", "categorical", "ordinal", "ordinal-probit")


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """The likelihood is by default logistic for two classes, and categorical for more.

    `classes_` is sorted. An ordinal likelihood takes its order from a y whose type has one, as a Categorical does.
    """

    loss: str | None = None

    def _checked_target(self, y: Any, comm: Any) -> Any:
        if _tables.is_frame(y) and len(columns := _tables.columns_of(y)) == 1:
            self._ranking = columns[0].level_order()
        else:
            is_column = hasattr(y, "dtype") or hasattr(y, "type")
            self._ranking = Column("y", y).level_order() if is_column and getattr(y, "ndim", 1) == 1 else []
        y = column_or_1d(check_array(y, dtype=None, ensure_2d=False, ensure_min_samples=0, input_name="y"), warn=True)
        check_classification_targets(y)
        return y

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, out: Path | None = None, comm: Any = None) -> Any:
        """A weight counts copies of its row. `out` and `comm` are as in `lgm.fit`."""
        if self.likelihood not in (None, *_LIKELIHOODS):
            raise InputError(f"likelihood is {self.likelihood!r}, but needs one of {', '.join(_LIKELIHOODS)}.")

        def encode(labels: Any, weights: Any) -> tuple[Any, dict[str, Any]]:
            classes = np.unique(labels if weights is None else labels[weights != 0])
            if comm:
                classes = np.unique(np.concatenate([each for each in comm.allgather(classes) if len(each)]))
            if len(classes) < 2:
                raise InputError(f"y has {len(classes)} class, but a classifier needs at least two.")
            likelihood = self.likelihood or ("logistic" if len(classes) == 2 else "categorical")
            order = pd.Index(classes)
            if likelihood.startswith("ordinal") and self._ranking:
                order = order[np.argsort([self._ranking.index(name) for name in _tables.names_of(classes)])]
            elif likelihood.startswith("ordinal") and classes.dtype.kind in "OSU":
                raise InputError("text has no order of its own. Make y an ordered pandas Categorical.")
            self.classes_, self._places = classes, order.get_indexer(classes)
            return pd.Categorical.from_codes(order.get_indexer(labels), order, True), {"likelihood": likelihood}

        self._fit(X, y, sample_weight, out, comm, encode)
        return self

    def predict_proba(self, X: Any) -> Any:
        """The posterior predictive probability of each of `classes_`."""
        found = [values for name, values in self._predicted(X)[0].items() if name.startswith("p_")]
        if len(found) != len(self.classes_):
            raise InputError("the model lacks a class of y, whose rows were all dropped or whose name is a twin.")
        return np.column_stack(found)[:, self._places]

    def predict_log_proba(self, X: Any) -> Any:
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        probabilities = self.predict_proba(X)
        if np.isnan(probabilities).any():
            raise InputError("a row of X has a missing value, and so no class. Give missing='impute'.")
        return self.classes_[probabilities.argmax(axis=1)]


@dataclass(kw_only=True, repr=False, eq=False)
class GLMClassifier(Classifier, GLM):
    """A Bayesian logistic, multinomial or ordinal regression. The first of several classes has the logit 0."""

    points: int | None = None

    def _by_class(self) -> Any:
        summary = self.run_.summary(False, 0).json
        is_categorical = summary["likelihood"] == "categorical"
        rows = self._coefficients([f"{name}:" for name in summary["classes"]] if is_categorical else [""])
        return rows[-1:] if len(self.classes_) == 2 else rows

    @property
    def coef_(self) -> Any:
        return self._by_class()[:, 1:]

    @property
    def intercept_(self) -> Any:
        return self._by_class()[:, 0]


@dataclass(kw_only=True, repr=False, eq=False)
class GPClassifier(Classifier, GP):
    """A Gaussian process classifier, which is sparse on large data."""
