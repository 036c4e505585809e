"""The covariance of each document's q, where a run file has it in compact form."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing


class _Covariances(xr.backends.BackendArray):
    """The inverse of Sigma^-1 + diag(a) - aa' / sum(a), computed only for the documents that are asked for."""

    def __init__(self, curvature: Any, prior_covariance: Any) -> None:
        self._curvature, self._precision = curvature, np.linalg.inv(prior_covariance)
        self.shape = (len(curvature), *prior_covariance.shape)
        self.dtype = np.dtype(float)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._at)

    def _at(self, key: tuple[Any, ...]) -> Any:
        a = self._curvature[key[0]]
        head, total = a[..., :-1, None], np.maximum(a.sum(-1), 1e-300)[..., None, None]
        precision = self._precision + head * np.eye(self.shape[1]) - head * np.swapaxes(head, -1, -2) / total
        return np.linalg.inv(precision)[(..., *key[1:])]


def covariances(curvature: xr.DataArray, prior_covariance: xr.DataArray) -> xr.Variable:
    lazy = indexing.LazilyIndexedArray(_Covariances(curvature.to_numpy(), prior_covariance.to_numpy()))
    return xr.Variable(("document", "logit", "logit2"), lazy)
