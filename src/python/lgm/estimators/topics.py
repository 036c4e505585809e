"""The estimator of a correlated topic model."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from .. import _tables
from .._native import InputError
from .._training import on_every_rank
from .base import Estimator, Names, Path


@dataclass(kw_only=True, repr=False, eq=False)
class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """X is a list of texts, a table with the column that the parameter `text` names, or a matrix of whole counts.

    `formula` is one-sided. Its columns are in X, or in the table `metadata` of each method.
    """

    topics: int | None = None
    text: str | None = None
    formula: str | None = None
    id: str | None = None
    categorical: Names = None
    missing: str | None = None
    stop_words: Path | None = None
    stem: str | None = None
    min_df: int | None = None
    max_df: float | None = None
    document_covariance: str | None = None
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
        if self.text is not None or _tables.is_texts(X):
            return X
        if isinstance(X, str):
            raise InputError("X is one string, but needs to be a list of texts.")
        for column in _tables.columns_of(X) if _tables.is_frame(X) else []:
            if column.kind == _tables.Kind.CATEGORY:
                raise InputError(f"column '{column.name}' is no count. Name the column of the documents in text.")
        X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_min_samples=0 if comm else 1)
        if X.shape[0] > 0:
            check_non_negative(X, type(self).__name__)
        return _tables.documents_of(X)

    def fit(self, X: Any, y: Any = None, *, metadata: Any = None, out: Path | None = None, comm: Any = None) -> Any:
        """`out` and `comm` are as in `lgm.fit`."""
        options = self._begin()
        with on_every_rank(comm):
            documents = self._documents(X, True, comm)
        takes = "counts" if isinstance(documents, _tables.Documents) else "text"
        self._train(documents, options | {"metadata": metadata}, out, comm, takes)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, metadata: Any = None, **how: Any) -> Any:
        return self.fit(X, metadata=metadata, **how).transform(X, metadata=metadata)

    @property
    def components_(self) -> Any:
        """Each topic's probabilities of the words."""
        return self.run_.topics["topics"].to_numpy()

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def transform(self, X: Any, *, metadata: Any = None) -> Any:
        """Each document's expected shares of the topics."""
        documents = self._documents(X, False)
        columns = self.run_._predicted(documents, {"threads": self.threads, "metadata": metadata})[0]
        return np.column_stack([values for name, values in columns.items() if name.endswith("_mean")])

    def perplexity(self, X: Any, *, metadata: Any = None) -> float:
        """That of half of each document's tokens, given the other half."""
        documents = self._documents(X, False)
        return float(self.run_.evaluate(documents, threads=self.threads, metadata=metadata)["perplexity"])

    def score(self, X: Any, y: Any = None, *, metadata: Any = None) -> float:
        """The mean log probability of those tokens."""
        return -float(np.log(self.perplexity(X, metadata=metadata)))
