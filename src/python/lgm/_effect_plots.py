"""Plots of the fitted function, from a run's `stored_effects`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ._axes import name_rows, new_figure, plain_label

if TYPE_CHECKING:
    from .run import Run

_MOST_IN_LEGEND = 10
_MOST_SERIES = 4
_CHAIN = re.compile(r"\b(?:ar1|rw)\(\s*(`[^`]+`|[\w.]+)\s*(?:(?:\||,\s*by\s*=)\s*(`[^`]+`|[\w.]+)\s*[,)])?")


def _values(run: Run, column: str, values: xr.DataArray) -> Any:
    """A time is stored in days since 1970."""
    columns = run.columns[~run.columns.index.duplicated()]
    return pd.to_datetime(values.to_numpy(), unit="D") if columns["domain"][column] == "time" else values.to_numpy()


def _response_name(run: Run) -> str:
    target = run.columns[run.columns["role"] == "target"].iloc[0]
    if run._curves[""].attrs.get("scale") == "link":
        return plain_label(f"{target.name}, on the scale of the link")
    if len(target["levels"]) == 0:
        return plain_label(f"mean of {target.name}")
    return plain_label(f"P({target.name} = {target['levels'][1]})" if target["domain"] == "label" else "probability")


def _draw_curve(axes: Axes, run: Run, curve: xr.Dataset) -> None:
    is_factor = "value" not in curve
    x = np.arange(curve.sizes["point"]) if is_factor else _values(run, curve.attrs["column"], curve["value"])
    for number in range(curve.sizes["output"]):
        estimate, lower, upper = (curve[name].to_numpy()[:, number] for name in ("estimate", "lower", "upper"))
        style: dict[str, Any] = {"color": f"C{number}", "label": " " + plain_label(curve["output"].item(number))}
        if is_factor:
            axes.vlines(x, lower, upper, color=style["color"])
            axes.plot(x, estimate, "o", markersize=4, **style)
        else:
            axes.fill_between(x, lower, upper, color=style["color"], alpha=0.2, linewidth=0)
            axes.plot(x, estimate, linewidth=1.2, **style)
            if curve.sizes["output"] > _MOST_IN_LEGEND and estimate.max() > 0.3 * curve["estimate"].max():
                axes.annotate(style["label"], (x[estimate.argmax()], estimate.max()), color=style["color"])
    if is_factor:
        axes.set_xticks(x, map(plain_label, curve["point"].to_numpy()), rotation=90 * (len(x) > 4), fontsize=8)
    elif x.dtype.kind == "M":
        axes.tick_params("x", labelrotation=30)
    axes.set_xlabel(plain_label(curve.attrs["column"]))


def _numbered(groups: dict[str, xr.Dataset], kind: str) -> list[xr.Dataset]:
    return [groups[f"{kind}{k + 1}"] for k in range(sum(name.startswith(kind) for name in groups))]


def _add_legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if 1 < len(labels) <= _MOST_IN_LEGEND:
        figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)


def effects(run: Run) -> Figure:
    """The mean response along the columns that move it most, with 95% bands where q is a posterior."""
    curves = _numbered(run._curves, "curve")
    if not curves:
        raise AttributeError(f"{run.path} has no number or small factor among its inputs, and so no curve.")
    columns = min(len(curves), 4)
    rows = -(-len(curves) // columns)
    figure, panels = new_figure(max(3 * columns, 5), 2.7 * rows + 0.3, rows, columns)
    for place, (axes, curve) in enumerate(zip(panels, curves, strict=False)):
        if place > 0:
            axes.sharey(panels[0])
        _draw_curve(axes, run, curve)
        if place % columns == 0:
            axes.set_ylabel(_response_name(run))
    for axes in panels[len(curves) :]:
        axes.remove()
    _add_legend(figure, panels[0])
    return figure


def _inputs(run: Run) -> pd.DataFrame:
    columns = run.columns[~run.columns.index.duplicated() & (run.columns["expression"] == "")]
    is_of_target = (columns["role"] == "source") & columns["is_optional"]
    return columns[columns["role"].isin(["feature", "source"]) & ~is_of_target]


def _time_and_series(run: Run) -> tuple[str, str | None]:
    """The columns of a formula's chains, and otherwise the first time or number."""
    inputs = _inputs(run)
    numbers = inputs[~inputs["levels"].astype(bool)].sort_values(
        "domain", key=lambda each: each != "time", kind="stable"
    )
    if numbers.empty:
        raise AttributeError(f"{run.path} has no time or number among its inputs, and so no forecast.")
    chains = [
        (found[1].strip("`"), (found[2] or "").strip("`"))
        for found in _CHAIN.finditer(run.options.get("formula") or "")
    ]
    time, series = max(chains, key=lambda each: each[1] in inputs.index, default=("", ""))
    has_series = series in inputs.index and len(inputs["levels"][series]) > 0
    return time if time in numbers.index else str(numbers.index[0]), series if has_series else None


def _forecast_of_series(run: Run, series: Sequence[str] | None) -> Figure:
    time, by = _time_and_series(run)
    if series is not None and by is None:
        raise ValueError("series needs a formula with a term such as ar1(t | g).")
    columns = run.columns[~run.columns.index.duplicated()]
    least, most = float(columns["least"][time]), float(columns["most"][time])
    at = np.linspace(least, most + (most - least) / 6, 200)
    if least.is_integer() and most.is_integer() and most - least >= 6:
        at = np.unique(at.round())  # A chain on whole steps may have no value between them.
    x = _values(run, time, xr.DataArray(at))
    words = x.round("s").strftime("%Y-%m-%d %H:%M:%S").tolist() if x.dtype.kind == "M" else at
    levels = columns["levels"][by] if by else []
    shown = list(series or levels[:: -(-len(levels) // _MOST_SERIES)]) if by else None
    table = run.effects(time, at=words, by=by, by_at=shown, scale="response")
    keys = [name for name in table.columns if name not in (time, "estimate", "sd", "lower", "upper")]
    figure, [axes] = new_figure(11, 4.2)
    for number, (key, part) in enumerate(table.groupby(keys, sort=False) if keys else [(("",), table)]):
        axes.fill_between(x, part["lower"], part["upper"], color=f"C{number}", alpha=0.2, linewidth=0)
        axes.plot(x, part["estimate"], color=f"C{number}", linewidth=1.2, label=" " + plain_label(", ".join(key)))
    axes.axvline(_values(run, time, xr.DataArray([most]))[0], color="0.5", linewidth=1, linestyle=":")
    axes.set(xlabel=plain_label(time), ylabel=_response_name(run))
    if others := [name for name in _inputs(run).index if name not in (time, by)]:
        held = plain_label(", ".join(others[:6]) + ", ..." * (len(others) > 6))
        axes.set_title(f"held at their means, or averaged over: {held}", fontsize=10, loc="left")
    _add_legend(figure, axes)
    return figure


def forecast(run: Run, series: Sequence[str] | None = None) -> Figure:
    """The mean response over time, or else over the first number, and on beyond the data.

    A function of one column is drawn over a sample of the rows, with each term of a GP's kernel below. Under a term
    like ar1(t | g), it shows the levels of g that `series` names, or a few. Other inputs are as in `lgm effects`.
    """
    if run.model == "ctm":
        raise AttributeError(f"{run.path} is a topic model, which has no forecast. Plot its effects.")
    if series is not None or not run._curves[""].attrs["is_forecast"]:
        return _forecast_of_series(run, series)
    curve, terms = run.stored_effects["curve1"], _numbered(run.stored_effects, "term")
    figure, _ = new_figure(11, 4.2 + 2.2 * bool(terms))
    figure.clear()
    grid = figure.add_gridspec(1 + bool(terms), max(len(terms), 1), height_ratios=[2, 1][: 1 + bool(terms)])
    axes = figure.add_subplot(grid[0, :])
    for name, color in (("training", "0.3"), ("test", "C3")):
        rows = run.stored_effects.get(f"{name}_rows")
        is_on_scale = run.stored_effects[""].attrs["scale"] == "response"
        if rows is not None and "input" in rows and "likeliest" not in rows and is_on_scale:
            x = _values(run, curve.attrs["column"], rows["input"])
            axes.plot(x, rows["observed"], ".", markersize=3, color=color, label=f"{name} rows", zorder=3)
    _draw_curve(axes, run, curve)
    axes.set_ylabel(_response_name(run))
    if curve.sizes["output"] <= _MOST_IN_LEGEND:
        axes.legend(frameon=False)
    for place, term in enumerate(terms):
        below = figure.add_subplot(grid[1, place])
        _draw_curve(below, run, term)
        below.set_title(plain_label(term.attrs["label"]), fontsize=10, loc="left")
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure


def surface(run: Run) -> Figure:
    """A map of the function over two columns, and of its sd."""
    if "surface" not in run._curves:
        raise AttributeError(f"{run.path} has no term or GP of two numeric columns, and so no surface.")
    found = run._curves["surface"]
    x, y = (_values(run, found.attrs[f"{name}_column"], found[f"{name}_value"]) for name in "xy")
    figure, panels = new_figure(11, 4.4, 1, 2)
    when = f" at the last {found.attrs['time_column']}" if "time_column" in found.attrs else ""
    titles = (_response_name(run) + plain_label(when), "its sd")
    for axes, name, title, colors in zip(panels, ("estimate", "sd"), titles, ("viridis", "magma_r"), strict=True):
        figure.colorbar(axes.pcolormesh(x, y, found[name].T, cmap=colors, shading="nearest", rasterized=True))
        axes.set(xlabel=plain_label(found.attrs["x_column"]), ylabel=plain_label(found.attrs["y_column"]), title=title)
    return figure


def importance(run: Run, most: int = 30) -> Figure:
    """How much the log loss rises when each column is shuffled, with two standard errors."""
    table = run.importance.head(most)
    figure, [axes] = new_figure(7, 1 + 0.25 * len(table))
    axes.barh(range(len(table)), table["rise"].where(np.isfinite(table["rise"])), xerr=2 * table["standard_error"])
    name_rows(axes, table.index)
    axes.set_xlabel("rise in the log loss when the column is shuffled")
    return figure


def group_effects(run: Run, most: int = 4) -> Figure:
    """The effects of a formula's groups in order, with two sds, for its first grouping terms."""
    parts = list(run.group_effects.groupby(["term", "effect"], sort=False))[:most]
    if not parts:
        raise AttributeError(f"{run.path} has no term of groups, areas or relatives.")
    figure, panels = new_figure(max(3 * len(parts), 5), 4.5, 1, len(parts))
    for axes, ((term, effect), table) in zip(panels, parts, strict=True):
        table = table.sort_values("mean")
        table = table.iloc[np.linspace(0, len(table) - 1, min(len(table), 300)).round().astype(int)]
        axes.axvline(0, color="0.7", linewidth=1)
        axes.errorbar(table["mean"], range(len(table)), xerr=2 * table["sd"], fmt="o", markersize=3, elinewidth=0.6)
        axes.set_yticks([])
        if len(table) <= 30:
            name_rows(axes, table.index.get_level_values("level"))
        axes.tick_params("y", labelsize=8)
        axes.set_title(plain_label(f"{effect} in {term}" if effect else term), fontsize=10)
    return figure


def _confusion(rows: xr.Dataset, classes: list[str]) -> Figure:
    predicted = rows["likeliest"] if "likeliest" in rows else rows["mean"] > 0.5
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (rows["observed"].to_numpy().astype(int), predicted.to_numpy().astype(int)), 1)
    side = min(3 + 0.2 * len(classes), 11)
    figure, [axes] = new_figure(side, side)
    axes.imshow(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=1.6)
    for row, column in np.argwhere(counts * (len(classes) <= 40)):
        axes.text(column, row, counts[row, column], ha="center", va="center", fontsize=8)
    name_rows(axes, classes)
    axes.set_xticks(range(len(classes)), map(plain_label, classes), rotation=90 * (max(map(len, classes)) > 3))
    axes.set(xlabel="likeliest class", ylabel="observed class")
    return figure


def fit(run: Run) -> Figure:
    """For a sample of rows: a confusion matrix, or observed against predicted and the quantile residuals."""
    rows = run._from_rows("test_rows", "training_rows")
    if classes := run.columns["levels"][run.columns["role"] == "target"].iloc[0]:
        return _confusion(rows, classes)
    upper, lower = rows["cdf"].to_numpy(), rows.get("cdf_below", rows["cdf"]).to_numpy()
    levels = np.clip(lower + np.random.default_rng(0).random(len(upper)) * (upper - lower), 1e-12, 1 - 1e-12)
    quantiles = np.vectorize(NormalDist().inv_cdf)
    residuals, mean = quantiles(levels), rows["mean"].where(np.isfinite(rows["mean"]))
    figure, [left, middle, right] = new_figure(11, 3.5, 1, 3)
    left.plot(mean, rows["observed"], ".", markersize=3, alpha=0.5)
    left.plot([mean.min(), mean.max()], [mean.min(), mean.max()], color="0.5", linewidth=1)
    left.set(xlabel="predictive mean", ylabel="observed")
    middle.axhline(0, color="0.5", linewidth=1)
    middle.plot(mean, residuals, ".", markersize=3, alpha=0.5)
    middle.set(xlabel="predictive mean", ylabel="quantile residual")
    right.axline((0, 0), slope=1, color="0.5", linewidth=1)
    right.plot(quantiles((np.arange(len(levels)) + 0.5) / len(levels)), np.sort(residuals), ".", markersize=3)
    right.set(xlabel="normal quantile", ylabel="sorted quantile residual")
    return figure
