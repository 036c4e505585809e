"""Latent Gaussian models. `lgm.fit` and the estimators fit them, and `lgm.open` reads the file of a run."""

import importlib.util
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native, plots
from ._files import FileError, format_of
from ._native import FitWarning, InputError
from ._training import Interrupted
from .fitting import fit, resume, select
from .predictions import Predictions
from .run import Run

if TYPE_CHECKING:
    from .estimators import *  # noqa: F403

__all__ = [
    "FileError",
    "FitWarning",
    "InputError",
    "Interrupted",
    "Predictions",
    "Run",
    "fit",
    "open",
    "plots",
    "resume",
    "select",
]
_ESTIMATORS = ["GLMClassifier", "GLMRegressor", "GPClassifier", "GPRegressor", "TopicModel"]


def open(path: str | os.PathLike[str]) -> Run | Predictions:
    """A run file, or the HDF5 output of `lgm predict`. `Run(path)` and `Predictions(path)` accept only their own."""
    return Predictions(path) if format_of(Path(path)) == Predictions.FORMAT else Run(path)


def __getattr__(name: str) -> Any:
    """The estimators are imported when they are first used, since analysis alone has no scikit-learn."""
    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'lgm' has no attribute {name!r}")
    _native.core()
    return getattr(importlib.import_module("lgm.estimators"), name)


def __dir__() -> list[str]:
    return [*globals(), *(_ESTIMATORS if importlib.util.find_spec("lgm._core") else [])]
