"""Simulated data for additive.py, as HDF5 for lgm and as CSV for its peers."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

Columns = dict[str, Any]


def crossed(rows: int, first: int, second: int, is_binary: bool) -> Columns:
    """Two crossed factors, whose sds are 0.8 and 0.5, with noise of sd 1 unless the target is binary."""
    random = np.random.default_rng(1)
    x, a, b = random.normal(size=rows).round(4), random.integers(first, size=rows), random.integers(second, size=rows)
    f = -0.3 + 0.5 * x + random.normal(0, 0.8, first)[a] + random.normal(0, 0.5, second)[b]
    y = (f > random.logistic(size=rows)).astype(int) if is_binary else (f + random.normal(size=rows)).round(4)
    return {"y": y, "x": x, "a": a, "b": b}


def slopes(rows: int, levels: int) -> Columns:
    """Logistic rows of one factor. Its intercepts have the sd 0.8, its slopes 0.5, and their correlation is 0.3."""
    random = np.random.default_rng(2)
    x, g = random.normal(size=rows).round(4), random.integers(levels, size=rows)
    effects = random.multivariate_normal([-0.3, 0.5], [[0.64, 0.12], [0.12, 0.25]], levels)
    return {"y": (effects[g, 0] + effects[g, 1] * x > random.logistic(size=rows)).astype(int), "x": x, "g": g}


def smooths(rows: int) -> Columns:
    """The four functions of Gu and Wahba (1991), with noise of sd 2."""
    random = np.random.default_rng(3)
    x = random.random((4, rows)).round(5)
    bumps = 0.2 * x[2] ** 11 * (10 * (1 - x[2])) ** 6 + 10 * (10 * x[2]) ** 3 * (1 - x[2]) ** 10
    y = 2 * np.sin(np.pi * x[0]) + np.exp(2 * x[1]) + bumps + random.normal(0, 2, rows)
    return {"y": y.round(4)} | {f"x{k}": x[k] for k in range(4)}


def as_csv(columns: Columns, path: Path) -> Path:
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def as_hdf5(columns: Columns, path: Path) -> Path:
    with h5py.File(path, "w") as file:
        file.update(columns)
    return path
