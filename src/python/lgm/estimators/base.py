"""What the estimators share. Their parameters are the fields of dataclasses, and None leaves one to lgm."""

import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .. import _tables
from .._native import InputError
from .._tables import Column, Table
from .._training import Interrupted, on_every_rank, run_fit
from ..run import Run

Path = str | os.PathLike[str]
Names = str | Sequence[str] | None

_NAMES = {"seed": "random_state", "no_intercept": "fit_intercept=False"}
_KINDS_OF_WEIGHTS = ("weights", "precision_weights", "sampling_weights")
_NAMES |= dict.fromkeys(_KINDS_OF_WEIGHTS, "sample_weight")
_NAMES |= {"no_standardize": "standardize=False", "transform": "transform_target"}


def seed_of(random_state: Any) -> int | None:
    if random_state is None or isinstance(random_state, numbers.Integral):
        return None if random_state is None else int(random_state)
    return int(check_random_state(random_state).randint(2**31))


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """After `fit`, `run_` is the `lgm.Run`, which has the summary, the plots and all that a run file holds.

    With `warm_start`, a further `fit` updates that run. It still takes all the rows, the earlier ones too.
    """

    objective: str | None = None
    eta: float | str | None = None
    fix: Names = None
    init: Path | Run | None = None
    warm_start: bool = False
    tolerance: float | None = None
    max_iterations: int | None = None
    time_limit: float | str | None = None
    random_state: Any = None
    threads: int | None = None
    progress: bool | None = None

    _model: ClassVar[str]

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = self.get_params(deep=False)
        del options["progress"], options["warm_start"]
        if self.warm_start and hasattr(self, "run_"):
            options["init"] = self.run_
        return {"model": self._model, "seed": seed_of(options.pop("random_state")), **options}

    def _begin(self) -> dict[str, Any]:
        """The options of a fit. If that fails, no model of earlier data may seem to be its result."""
        options = self._options()
        self.__dict__.pop("run_", None)
        return options

    def _train(self, data: Any, options: dict[str, Any], out: Path | None, comm: Any, takes: str = "table") -> None:
        """A fit that Ctrl-C stops leaves its model here too."""
        try:
            self.run_ = run_fit("train", data, options, out, comm, self.progress, _NAMES, takes)
        except Interrupted as stopped:
            self.run_ = stopped.run
            raise

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "run_")

    def save(self, path: Path, force: bool = False) -> None:
        """Writes an ordinary run file."""
        check_is_fitted(self)
        self.run_.save(path, force)


@dataclass(kw_only=True, repr=False, eq=False)
class TableEstimator(Estimator):
    """Parameters such as `offset` and `categorical` name columns of X. Those of a matrix are x1, x2, ..."""

    likelihood: str | None = None
    fit_intercept: bool = True
    standardize: bool = True
    missing: str | None = None
    indicate_missing: bool = False
    categorical: Names = None
    ignore: Names = None
    offset: str | None = None
    covariance: str | None = None
    smoothing: float | None = None
    precision: str | None = None
    certifiable: bool = False
    keep_all_rows: bool = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing in ("drop", "impute")
        return tags

    def _checked(self, X: Any, reset: bool, comm: Any = None) -> Any:
        """A table keeps its types, and anything else becomes a matrix of numbers."""
        if isinstance(X, Mapping):  # scikit-learn cannot count the columns of a dict.
            self.n_features_in_: int = len(X) if reset else self.n_features_in_
            return X
        if _tables.is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = _tables.unmasked(X)
        finite = "allow-nan" if self.missing in ("drop", "impute") else True
        least = 0 if comm else 1
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", ensure_all_finite=finite, ensure_min_samples=least
        )

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        out: Path | None,
        comm: Any,
        encode: Callable[[Any, Any], tuple[Any, Any, dict[str, Any]]],
    ) -> None:
        """`encode` takes y and the weights, and gives the target, its weights, and the options that they call for."""
        parameters = self._begin()
        with on_every_rank(comm):
            if y is None:
                raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
            X = self._checked(X, True, comm)
            weights = _weights_of(_tables.unmasked(sample_weight), comm)
            target_name = getattr(y, "name", None)
            y = self._checked_target(_tables.unmasked(y), comm)
            columns = [] if _tables.is_sparse(X) else _tables.columns_of(X)
            rows = columns[0].rows if columns else X.shape[0]
            for name, values in (("y", y), ("sample_weight", weights)):
                if values is not None and len(values) != rows:
                    raise InputError(f"X has {rows} rows, but {name} has {len(values)}.")
        values, weights, options = encode(y, weights)
        is_reweighted = parameters.pop("class_weight", None) is not None
        self._columns = [each.name for each in columns]
        taken = {name.casefold() for name in self._columns}
        leading = [Column(_free_name(target_name if isinstance(target_name, str) else "y", taken), values)]
        if weights is not None:
            leading.append(Column(_free_name("weight", taken), weights))
        options = parameters | options
        if weights is not None:
            options["sampling_weights" if is_reweighted else _kind_of_weights(weights, options, comm)] = leading[1].name
        # A run keeps its kind of weights, so another kind needs a fresh start.
        if self.warm_start and isinstance(earlier := options["init"], Run):
            is_alike = all(bool(options.get(kind)) == bool(earlier.options.get(kind)) for kind in _KINDS_OF_WEIGHTS)
            options["init"] = earlier if is_alike else self.init
        options |= {"no_intercept": not options.pop("fit_intercept"), "no_standardize": not options.pop("standardize")}
        if options.get("formula") is None:
            options["target"] = leading[0].name
        elif options["formula"].lstrip().startswith("~"):
            options["formula"] = f"`{leading[0].name}` {options['formula']}"
        else:
            raise InputError("formula needs to start with ~, since y is the target.")
        self._train(Table(leading + columns) if columns else _tables.table_of(X, leading), options, out, comm)

    def _checked_target(self, y: Any, comm: Any) -> Any:
        raise NotImplementedError

    def _predicted(self, X: Any, **options: Any) -> tuple[dict[str, Any], dict[str, tuple[str, Any]]]:
        """Columns are matched by name if both tables have names, and otherwise by their place."""
        check_is_fitted(self)
        X = self._checked(X, False)
        if not self._columns:
            from scipy import sparse

            table = _tables.table_of(X if _tables.is_sparse(X) else sparse.csr_array(np.asarray(X, float)))
        else:
            table = _tables.table_of(X.toarray() if _tables.is_sparse(X) else X)
            is_numbered = self._columns == [f"x{k + 1}" for k in range(len(self._columns))]
            has_these_names = {each.name for each in table.columns} == set(self._columns)
            if not _tables.has_names(X) or (is_numbered and not has_these_names):
                for column, name in zip(table.columns, self._columns, strict=True):
                    column.name = name
        return self.run_._predicted(table, {"threads": self.threads, **options})


@dataclass(kw_only=True, repr=False, eq=False)
class GLM(TableEstimator):
    """`formula` is one-sided, as in "~ x + s(t) + (1 | g)"."""

    formula: str | None = None
    random: Names = None
    prior_sd: float | str | None = None
    intercept_sd: float | None = None
    prior: Path | None = None
    posterior: str | None = None

    _model: ClassVar[str] = "glm"

    def _coefficients(self, prefixes: Sequence[str]) -> Any:
        """A row for each prefix of the names, with the intercept and then X's columns."""
        check_is_fitted(self)
        means = {each["name"]: each["mean"] for each in self.run_.summary(False, 0).json["coefficients"]}
        names = ["(intercept)", *(self._columns or (f"x{k + 1}" for k in range(self.n_features_in_)))]
        if not set(means) <= {prefix + name for prefix in prefixes for name in names}:
            raise AttributeError("the coefficients are not one for each column of X. run_.coefficients has them.")
        return np.array([[means.get(prefix + name, 0.0) for name in names] for prefix in prefixes])


@dataclass(kw_only=True, repr=False, eq=False)
class GP(TableEstimator):
    kernel: str | None = None
    inducing: int | None = None
    inducing_init: Path | None = None
    lengthscale: float | None = None
    kernel_variance: float | None = None
    jitter: float | None = None

    _model: ClassVar[str] = "gp"


def _kind_of_weights(weights: Any, options: dict[str, Any], comm: Any) -> str:
    """Whole numbers count copies. Any others are precisions where the likelihood has one, as in R."""
    are_whole = bool((weights == np.floor(weights)).all())
    is_positive = bool((weights > 0).all())
    if comm:
        are_whole, is_positive = (all(comm.allgather(each)) for each in (are_whole, is_positive))
    if are_whole:
        return "weights"
    has_precision = (options.get("likelihood") or "gaussian") in ("gaussian", "student-t", "gamma", "tweedie")
    return (
        "precision_weights" if has_precision and is_positive and not options.get("noise_column") else "sampling_weights"
    )


def _weights_of(sample_weight: Any, comm: Any) -> Any:
    if sample_weight is None:
        return None
    weights = check_array(
        sample_weight, ensure_2d=False, ensure_min_samples=0 if comm else 1, input_name="sample_weight"
    )
    if weights.ndim != 1:
        raise InputError("sample_weight needs one number for each row.")
    if not comm and not weights.any():
        raise InputError("every sample_weight is zero.")
    return weights


def _free_name(name: str, taken: set[str]) -> str:
    name = name.replace("`", "").strip() or "y"
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name
