"""The estimator of a correlated topic model."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from .. import _tables
from .._training import on_every_rank
from .base import Estimator, Path


@dataclass(kw_only=True, repr=False, eq=False)
class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """X has a row of whole counts for each document, as CountVectorizer makes them."""

    topics: int | None = None
    vocab: Path | None = None
    topics_init: Path | None = None
    prior_mean: Path | None = None
    prior_covariance: Path | None = None
    points: int | None = None

    _model: ClassVar[str] = "ctm"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # The last is scikit-learn's only way to say that X holds whole numbers.
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.input_tags.categorical = True
        return tags

    def _documents(self, X: Any, reset: bool, comm: Any = None) -> Any:
        if not reset:
            check_is_fitted(self)
        X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_min_samples=0 if comm else 1)
        if X.shape[0] > 0:
            check_non_negative(X, type(self).__name__)
        return _tables.documents_of(X)

    def fit(self, X: Any, y: Any = None, *, out: Path | None = None, comm: Any = None) -> Any:
        """`out` and `comm` are as in `lgm.fit`."""
        vars(self).pop("run_", None)
        with on_every_rank(comm):
            documents = self._documents(X, True, comm)
        self._train(documents, self._options(), out, comm)
        return self

    @property
    def components_(self) -> Any:
        """Each topic's probabilities of the words."""
        return self.run_.topics["topics"].to_numpy()

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def transform(self, X: Any) -> Any:
        """Each document's expected shares of the topics."""
        documents = self._documents(X, False)
        columns = self.run_._predicted(documents, {"threads": self.threads})[0]
        return np.column_stack([values for name, values in columns.items() if name.endswith("_mean")])

    def perplexity(self, X: Any) -> float:
        """That of half of each document's tokens, given the other half."""
        documents = self._documents(X, False)
        return float(self.run_.evaluate(documents, threads=self.threads)["perplexity"])

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of those tokens."""
        return -float(np.log(self.perplexity(X)))
