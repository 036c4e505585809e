"""Each function returns a new pyplot figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ._axes import name_rows, new_figure, plain_label
from ._effect_plots import effects, fit, forecast, group_effects, importance, surface
from .predictions import Predictions

if TYPE_CHECKING:
    from .run import Run

__all__ = [
    "calibration",
    "coefficients",
    "correlations",
    "effects",
    "fit",
    "forecast",
    "group_effects",
    "importance",
    "relevance",
    "residuals",
    "surface",
    "topics",
    "trajectories",
]

_MEASURES = {
    "objective": "objective",
    "test_risk_bayes": "test Bayes risk",
    "test_risk_gibbs": "test Gibbs risk",
    "test_risk_2a": "test 2A risk",
}


def _clearest(run: Run, most: int) -> list[int]:
    """The places of the coefficients that lie the most sds from 0, in their own order."""
    table = run.coefficients
    size = table["mean"].abs() / table["sd"].where(table["sd"] > 0, 1)
    return sorted(np.argsort(-size.to_numpy(), kind="stable")[:most].tolist())


def trajectories(runs: Run | Sequence[Run], measures: Sequence[str] = tuple(_MEASURES)) -> Figure:
    """The objective and the test risks, by iteration and by time. A triangle marks the first iteration of a resume."""
    runs = runs if isinstance(runs, Sequence) else [runs]
    measures = [name for name in measures if any(name in run.trajectory for run in runs)]
    figure, panels = new_figure(12, 5.4, 2, len(measures)) if len(measures) > 1 else new_figure(10, 3.4, 1, 2)
    for place, axes in enumerate(panels):
        across, measure = ("iteration", "seconds")[place // len(measures)], measures[place % len(measures)]
        for number, run in enumerate(runs):
            if measure not in run.trajectory:
                continue
            x, y = run.trajectory[across].to_numpy(), run.trajectory[measure].to_numpy()
            resumed = np.isin(run.trajectory["iteration"], run.legs["first_iteration"].iloc[1:])
            stages = run.trajectory["stage"].to_numpy() * (measure == "objective")
            for stage in np.unique(stages):
                part = stages == stage
                axes.plot(x[part], y[part], ".-" if part.sum() < 10 else "-", color=f"C{number}")
            axes.plot(x[resumed], y[resumed], "v", color=f"C{number}", markeredgecolor="black", gid="resumes")
        axes.set(xlabel=across, title=_MEASURES[measure] if across == "iteration" or len(measures) == 1 else "")
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, high - 1e-4 * abs(high)), max(high, low + 1e-4 * abs(low)))
        axes.ticklabel_format(useOffset=False)
        axes.locator_params("x", nbins=5, integer=across == "iteration")
    handles = [Line2D([], [], color=f"C{number}") for number in range(len(runs))]
    labels = [" " + plain_label(run.path) for run in runs]  # A legend drops a label that starts with an underscore.
    if any(len(run.legs) > 1 for run in runs):
        handles.append(Line2D([], [], marker="v", linestyle="", color="black", fillstyle="none"))
        labels.append("resumed")
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 3), frameon=False)
    return figure


def coefficients(run: Run, most: int = 50) -> Figure:
    """A GLM's, but for the intercept, with 95% intervals where q is a posterior. A numeric column's is per its sd."""
    table = run.coefficients.iloc[_clearest(run, most)]
    if len(table) > 1:
        table = table.drop("(intercept)", errors="ignore")
    table = table.mul(run.columns["sd"].replace(0, 1).reindex(table.index, fill_value=1), axis=0)
    figure, [axes] = new_figure(7, 1 + 0.2 * len(table))
    axes.axvline(0, color="0.7", linewidth=1)
    if run.is_posterior:
        axes.hlines(range(len(table)), table["lower_95"], table["upper_95"])
    axes.plot(table["mean"], range(len(table)), "o", markersize=4)
    name_rows(axes, table.index)
    axes.set_xlabel("effect of a category, or of one sd of a number" + ", with 95% intervals" * run.is_posterior)
    return figure


def correlations(run: Run, most: int = 50) -> Figure:
    """Between a GLM's coefficients, or between topics."""
    shown = slice(None) if run.model == "ctm" else _clearest(run, most)
    table = run.correlations.iloc[shown, shown]
    side = min(3.5 + 0.14 * len(table), 11)
    figure, [axes] = new_figure(side + 1, side)
    figure.colorbar(axes.imshow(table, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none"), shrink=0.6)
    ticks = range(0, len(table), 1 + (len(table) - 1) // 60)
    labels = [plain_label(table.index[tick]) for tick in ticks]
    axes.set_xticks(ticks, labels, rotation=90, fontsize=8)
    axes.set_yticks(ticks, labels, fontsize=8)
    return figure


def relevance(run: Run, most: int = 50) -> Figure:
    """The columns on which a GP depends most or, if its rows are not at hand, along which it changes fastest."""
    table, measure, label = run.relevance, "relevance", "sd of the column / lengthscale"
    if "importance" in table:
        table, measure = table[~table.index.duplicated()].assign(factor=""), "importance"
        label = "rise in the log loss when the column is shuffled"
    table = table.head(most)
    figure, [axes] = new_figure(7, 1 + 0.25 * len(table))
    axes.barh(range(len(table)), table[measure])
    name_rows(axes, (f"{name} ({factor})" if factor else name for name, factor in table["factor"].items()))
    axes.set_xlabel(label)
    return figure


def topics(run: Run, words: int = 8, most: int = 30) -> Figure:
    """The likeliest words of the largest topics."""
    shares = run.topics["topic_shares"].to_series().nlargest(most)
    columns = min(len(shares), 5)
    rows = -(-len(shares) // columns)
    figure, panels = new_figure(2.4 * columns, rows * (0.7 + 0.18 * words), rows, columns)
    for axes, (topic, share) in zip(panels, shares.items(), strict=False):
        top = run.topics["topics"].sel(topic=topic).to_series().nlargest(words)
        axes.barh(range(len(top)), top)
        name_rows(axes, top.index)
        axes.set_title(f"topic {topic}: {share:.1%}", fontsize=10, loc="left")
        axes.tick_params(labelsize=9)
        axes.locator_params("x", nbins=3)
    for axes in panels[len(shares) :]:
        axes.remove()
    return figure


def calibration(predictions: Predictions) -> Figure:
    """A calibrated model follows the diagonal."""
    table = predictions.calibration()
    figure, [axes] = new_figure(4.4, 4.2)
    axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
    axes.plot(table["predicted"], table["observed"], "o-", markersize=4)
    if predictions.is_of_classes:
        axes.set(xlabel="predicted probability", ylabel="share of rows that have the class")
    else:
        axes.set(xlabel="level of the predicted quantile", ylabel="share of rows below it")
    return figure


def residuals(predictions: Predictions, most: int = 2000) -> Figure:
    """A sample of the standardised residuals, with the mean and sd of all of them in bins: ideally 0 and 1."""
    table = predictions.residuals()
    shown = table.sample(min(most, len(table)), random_state=0)
    bins: pd.Series[float] = (table["mean"].rank(method="min") - 1) * np.clip(len(table) // 30, 1, 20) // len(table)
    binned = table.groupby(bins).agg(x=("mean", "mean"), y=("residual", "mean"), sd=("residual", "std"))
    figure, [axes] = new_figure(6.5, 4.2)
    axes.axhline(0, color="0.7", linewidth=1)
    axes.plot(shown["mean"], shown["residual"], ".", markersize=3, alpha=0.3, rasterized=True)
    axes.errorbar(binned["x"], binned["y"], binned["sd"], fmt="o", markersize=4, color="C1")
    axes.set(xlabel="predictive mean", ylabel="(observed − mean) / sd")
    return figure
