"""The sparse posterior of a run file. docs/reference/run-file.md specifies what is stored."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

MOST_DENSE_WEIGHTS = 10_000


def triangle(precision: xr.Dataset) -> tuple[Any, Any, Any]:
    """The values, the rows and the columns of the precision's lower triangle."""
    starts = precision["starts"].to_numpy()
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return precision["values"].to_numpy(), rows, precision["columns"].to_numpy()


def coefficient_covariance(groups: dict[str, xr.Dataset]) -> pd.DataFrame:
    """That of the stored coefficients, each of which is a fixed effect or a group's intercept."""
    values, rows, columns = triangle(groups["q/precision"])
    size, model, coefficients = groups["q"].sizes["weight"], groups["model"], groups["coefficients"]
    precision = np.zeros((size, size))
    precision[rows, columns] = precision[columns, rows] = values
    covariance = np.linalg.inv(precision)
    if "spread" in groups["q"]:
        spread = groups["q"]["spread"].to_numpy()
        covariance += spread.T @ spread

    # The intercept takes up the columns' centres. Any other scale cancels in the correlations.
    shifts = (model["fixed_centre"] / model["fixed_scale"]).to_numpy()
    covariance[0] -= shifts @ covariance[: len(shifts)]
    covariance[:, 0] -= covariance[:, : len(shifts)] @ shifts
    places = {name: place for place, name in enumerate(model["fixed_weight"].to_numpy())}
    for name, term in groups.items():
        if name.startswith("terms/"):
            first = term.attrs["first_weight"]
            places = {level: first + place for place, level in enumerate(term["level"].to_numpy())} | places
    names = coefficients.indexes["coefficient"]
    chosen = [places[name] for name in names]
    scales = coefficients["sd"].to_numpy() / np.sqrt(covariance.diagonal()[chosen])
    return pd.DataFrame(
        covariance[np.ix_(chosen, chosen)] * np.outer(scales, scales), names, names.rename("coefficient2")
    )
