"""Offline analysis of the files that lgm writes. Start with `lgm.open`; the plots are in `lgm.plots`."""

import os
from pathlib import Path

from . import plots
from ._files import FileError, format_of
from .predictions import Predictions
from .run import Run

__all__ = ["FileError", "Predictions", "Run", "open", "plots"]


def open(path: str | os.PathLike[str]) -> Run | Predictions:
    """A run file, or the HDF5 output of `lgm predict`. `Run(path)` and `Predictions(path)` accept only their own."""
    return Predictions(path) if format_of(Path(path)) == Predictions.FORMAT else Run(path)
