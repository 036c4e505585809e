"""Estimators of a target that is a number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, column_or_1d

from .._native import InputError
from .base import GLM, GP, Path, TableEstimator, seed_of


@dataclass(kw_only=True, repr=False, eq=False)
class Regressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """`transform_target` is the option --transform."""

    transform_target: str | None = None
    noise_variance: float | None = None
    noise_column: str | None = None
    dispersion: float | None = None
    dof: float | None = None
    power: float | None = None
    trials: str | None = None
    event: str | None = None
    left_censored: str | None = None
    upper: str | None = None
    formula_scale: str | None = None
    formula_zero: str | None = None

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        return {"transform": options.pop("transform_target"), **options}

    def _checked_target(self, y: Any, comm: Any) -> Any:
        finite = "allow-nan" if self.missing in ("drop", "impute") else True
        y = check_array(y, ensure_2d=False, ensure_all_finite=finite, ensure_min_samples=0, input_name="y")
        return column_or_1d(y, warn=True).astype(float, copy=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, out: Path | None = None, comm: Any = None) -> Any:
        """A weight counts copies of its row. `out` and `comm` are as in `lgm.fit`."""
        if self.likelihood in ("categorical", "ordinal", "ordinal-probit"):
            raise InputError(f"likelihood={self.likelihood!r} is for a classifier.")
        self._fit(X, y, sample_weight, out, comm, lambda values, weights: (values, weights, {}))
        return self

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean of a new observation, and its sd or the covariance of all of them. Both include the noise."""
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        columns, wide = self._predicted(X, latent_covariance=return_cov)
        if not return_cov:
            return (columns["mean"], columns["sd"]) if return_std else columns["mean"]
        options = self.run_.options
        if options["likelihood"] not in ("gaussian", "student-t") or options["transform"] != "none":
            raise InputError("return_cov needs a target that is f plus noise, without a transform. Use sample_y.")
        covariance = wide["latent_covariance"][1]
        np.fill_diagonal(covariance, columns["sd"] ** 2)
        return columns["mean"], covariance

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Any:
        """Joint draws of new observations, with a column for each draw."""
        seed = seed_of(np.random.RandomState() if random_state is None else random_state)
        return self._predicted(X, draws=n_samples, seed=seed)[1]["target_draws"][1]


@dataclass(kw_only=True, repr=False, eq=False)
class GLMRegressor(Regressor, GLM):
    """A Bayesian GLM or mixed model, for numbers, counts, shares or times."""

    @property
    def coef_(self) -> Any:
        return self._coefficients([""])[0, 1:]

    @property
    def intercept_(self) -> float:
        return float(self._coefficients([""])[0, 0])


@dataclass(kw_only=True, repr=False, eq=False)
class GPRegressor(Regressor, GP):
    """A Gaussian process, which is exact on small data and sparse on large data."""
