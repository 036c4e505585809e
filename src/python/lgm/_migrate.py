"""Gives the groups of an older run file what today's readers expect. No other module knows of older versions."""

from statistics import NormalDist

import xarray as xr


def migrate(groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    if "coefficients" not in groups:
        return groups
    coefficients = groups["coefficients"]
    coefficients.attrs.setdefault("follows_from_q", groups[""].attrs["format_version"] <= 2)
    if "lower_95" not in coefficients:
        half_width = NormalDist().inv_cdf(0.975) * coefficients["sd"]
        coefficients["lower_95"] = coefficients["mean"] - half_width
        coefficients["upper_95"] = coefficients["mean"] + half_width
    return groups
