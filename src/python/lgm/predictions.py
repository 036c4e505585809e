"""The output of `lgm predict`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ._files import FileError, open_bytes, read_groups


class Predictions:
    """`table` has a row for each input row. The file is the HDF5 that `predict` wrote, or by its name the CSV."""

    FORMAT = "lgm-predictions"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.joint = xr.Dataset()
        """The matrices of --draws and --latent-covariance."""
        if self.path.suffix == ".csv":
            self.table = _read_csv(self.path)
        else:
            with open_bytes(self.path) as stream:
                found = read_groups(stream, self.FORMAT, [], self.path)[""]
            self.table = pd.DataFrame(
                {name: each.to_numpy() for name, each in found.variables.items() if each.ndim == 1}
            )
            self.joint = found[[name for name, each in found.variables.items() if each.ndim == 2]]

    def __repr__(self) -> str:
        return f"<lgm.Predictions {str(self.path)!r}: {len(self.table)} rows>"

    @property
    def scored(self) -> pd.DataFrame:
        """The rows that had their target."""
        if "log_density" not in self.table:
            raise AttributeError(f"{self.path} has no observed values. Predict from data that has the target column.")
        return self.table[self.table["log_density"].notna()]

    @property
    def is_of_classes(self) -> bool:
        return "cdf" not in self.scored

    def calibration(self, points: int = 20) -> pd.DataFrame:
        """`predicted` against `observed`, which agree for a calibrated model.

        For two classes: the mean probability and the share of positives, in bins of equal size. For more: the same of
        each row's likeliest class. Otherwise: a level, and the share of rows below their quantile of that level. A
        count or a censored value is spread evenly over its step of the cdf.
        """
        rows = self.scored
        if "likeliest" in rows:
            surest = rows.filter(regex="^p_").select_dtypes("number").max(axis=1)
            rows = pd.DataFrame({"mean": surest, "observed": rows["likeliest"] == rows["observed"]})
        if self.is_of_classes:
            bins = (rows["mean"].rank(method="min") - 1) * points // len(rows)
            means = rows.groupby(bins)[["mean", "observed"]].mean()
            return means.rename(columns={"mean": "predicted"}).reset_index(drop=True)
        upper, lower = rows["cdf"].to_numpy(), rows.get("cdf_below", rows["cdf"]).to_numpy()
        levels = np.arange(1, points) / points
        below = [np.clip((level - lower) / np.maximum(upper - lower, 1e-300), 0, 1).mean() for level in levels]
        return pd.DataFrame({"predicted": levels, "observed": below})

    def residuals(self) -> pd.DataFrame:
        """The predictive `mean`, and `residual` = (observed - mean) / sd, for the rows where those exist."""
        rows = self.scored
        if "mean" not in rows:
            return pd.DataFrame({"mean": [], "residual": []})
        table = pd.DataFrame({"mean": rows["mean"], "residual": (rows["observed"] - rows["mean"]) / rows["sd"]})
        return table[np.isfinite(table).all(axis=1) & np.isfinite(rows["sd"])]


def _read_csv(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(path)
        # An id comes before the first column that lgm computes, and stays text even if it is 007 or NA.
        if table.columns[1:2].isin(["mean", "likeliest", "tokens"]).any():
            table[table.columns[0]] = pd.read_csv(path, usecols=[0], dtype=str, keep_default_na=False).iloc[:, 0]
    except (OSError, ValueError) as error:
        raise FileError(f"cannot read {path}: {error}") from error
    if table.columns.intersection(["latent_sd", "likeliest", "tokens"]).empty:
        raise FileError(f"{path}:1: there is no column 'latent_sd', so this is not a file as `lgm predict` wrote it.")
    for name in table.columns.intersection(["mean", "sd", "observed", "log_density", "cdf", "cdf_below"]):
        faulty = table.index[pd.to_numeric(table[name], errors="coerce").isna() & table[name].notna()]
        if len(faulty):
            raise FileError(f"{path}:{faulty[0] + 2}: column '{name}' is {table[name][faulty[0]]!r}, not a number.")
    return table
