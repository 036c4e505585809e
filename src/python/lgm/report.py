"""Runs and predictions as one page that needs no other file."""

import io
import warnings
from collections.abc import Iterator, Sequence
from html import escape

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from . import plots
from .predictions import Predictions
from .run import Run

_MOST_TABLE_ROWS = 500
_ON_OBJECTIVES = """<p>The objective's line breaks where a new stage starts, which may have another objective or other
rows. On minibatches it is a noisy estimate. Compare runs by their test risks, which <code>--test</code> records.</p>"""
_HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 1150px; margin: 2em auto; padding: 0 1em }
h2 { border-bottom: 1px solid #ccc; margin-top: 1.6em; overflow-wrap: anywhere }
svg { max-width: 100%; height: auto; vertical-align: top }
.table { overflow-x: auto; margin: 0.6em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.15em 0.7em; text-align: right; border-bottom: 1px solid #eee }
th:first-child, .words td { text-align: left }
.warning { background: #fff4d6; padding: 0.5em 0.8em }
summary { cursor: pointer; margin: 0.4em 0 }
</style>
"""


def page(runs: Sequence[Run], predictions: Predictions | None = None) -> str:
    """The HTML. Every name from the data goes through `escape`, or into a plot as plain text."""
    parts = [_HEAD, f"<title>lgm: {escape(', '.join(run.path.name for run in runs))}</title><h1>lgm report</h1>"]
    with warnings.catch_warnings(), plt.style.context("default"):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")  # The browser draws text.
        parts += [_table(_overview(runs)), "<h2>Training</h2>", _svg(plots.trajectories(runs), "Training")]
        parts.append(_ON_OBJECTIVES)
        for run in runs:
            parts += _run_sections(run)
        if predictions:
            parts += _prediction_sections(predictions)
    return "\n".join(parts) + "\n</html>\n"


def _svg(figure: Figure, title: str) -> str:
    text = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lgm"}):
        figure.savefig(text, format="svg", dpi=150, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    plt.close(figure)
    return f'<svg role="img" aria-label="{title}"' + text.getvalue().partition("<svg")[2]


def _cell(value: object) -> str:
    return escape(("" if pd.isna(value) else f"{value:.5g}") if isinstance(value, float) else str(value))


def _table(table: pd.DataFrame, style: str = "") -> str:
    names = "".join(f"<th>{_cell(name)}</th>" for name in [table.index.name or "", *table.columns])
    rows = "".join(
        f"<tr><th>{_cell(label)}</th>{''.join(f'<td>{_cell(value)}</td>' for value in values)}</tr>\n"
        for label, *values in table.head(_MOST_TABLE_ROWS).itertuples()
    )
    left_out = len(table) - _MOST_TABLE_ROWS
    more = f"<p>… and {left_out:,} more rows, which <code>lgm.open</code> gives.</p>" if left_out > 0 else ""
    return f'<div class="table {style}"><table><tr>{names}</tr>\n{rows}</table></div>{more}'


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>{content}</details>"


def _overview(runs: Sequence[Run]) -> pd.DataFrame:
    rows = []
    for run in runs:
        row = {"run": str(run.path), "model": run.description, "rows": f"{run.rows:,}", "status": run.status}
        last = run.trajectory.to_dataframe().tail(1).rename(columns=lambda name: name.replace("_", " "))
        figures = {name: last[name].iloc[0] for name in last if len(last) and name.startswith(("seconds", "test"))}
        rows.append(row | {"iterations": run.trajectory.sizes["iteration"]} | figures)
    return pd.DataFrame(rows).set_index("run")


def _run_sections(run: Run) -> Iterator[str]:
    yield f"<h2>{escape(str(run.path))}</h2><p>{escape(run.description)}</p>"
    for message in [*run.warnings, *run.attrs["note"].splitlines()]:
        yield f'<p class="warning">{escape(message[0].upper() + message[1:])}</p>'
    if hasattr(run, "selection"):
        yield "<h3>Candidates</h3>" + _table(run.selection)
    yield from {"glm": _glm_sections, "gp": _gp_sections, "ctm": _topic_sections}[run.model](run)
    if run.model != "ctm":
        yield _folded("Hyperparameters", _table(run.hyperparameters.to_frame("value")))
    legs = run.legs.assign(started=run.legs["started"].dt.strftime("%Y-%m-%d %H:%M UTC"))
    shown = "started first_iteration ranks threads seconds compute waiting communication step input checkpoints"
    yield _folded("Legs, and where their time went", _table(legs[shown.split()]))
    yield _folded("Options", _table(pd.Series(run.options, name="value").map(str).to_frame(), "words"))


def _glm_sections(run: Run) -> Iterator[str]:
    count = len(run.coefficients)
    if count > 0:
        yield "<h3>Coefficients</h3>"
        if count > 50:
            yield f"<p>The plots show the 50 of {count:,} that lie the most sds from zero.</p>"
        yield _svg(plots.coefficients(run), "Coefficients")
        yield _folded("Coefficients in the data's units", _table(run.coefficients))
    if count > 1 and hasattr(run, "covariance"):
        yield "<h3>Correlations of the coefficients</h3>" + _svg(plots.correlations(run), "Correlations")
    if hasattr(run, "variance_components") and len(run.variance_components):
        yield "<h3>Variance components</h3>" + _table(run.variance_components)
    if hasattr(run, "smooths") and len(run.smooths):
        yield "<h3>Effective degrees of freedom</h3>" + _table(run.smooths.to_frame())


def _gp_sections(run: Run) -> Iterator[str]:
    yield "<h3>Relevant columns</h3>" + _svg(plots.relevance(run), "Relevant columns")


def _topic_sections(run: Run) -> Iterator[str]:
    yield "<h3>The largest topics</h3>" + _svg(plots.topics(run), "Topics")
    yield _folded("Top words of every topic", _table(run.top_words(), "words"))
    yield "<h3>Correlations of the topics</h3>" + _svg(plots.correlations(run), "Correlations")


def _prediction_sections(predictions: Predictions) -> Iterator[str]:
    table = predictions.table
    yield f"<h2>{escape(str(predictions.path))}</h2><p>Predictions for {len(table):,} rows.</p>"
    if not hasattr(predictions, "scored"):
        yield "<p>They have no observed target, so there is no calibration to show.</p>"
    else:
        scored = predictions.scored
        loss = -scored["log_density"].mean()
        yield f"<p>Over the {len(scored):,} with a target, the mean log loss is {loss:.5g}.</p>"
        yield "<h3>Calibration and residuals</h3>" + _svg(plots.calibration(predictions), "Calibration")
        if len(predictions.residuals()):
            yield _svg(plots.residuals(predictions), "Residuals")
        else:
            yield "<p>The predictive distribution has no finite sd, so there are no standardised residuals.</p>"
    yield _folded(
        "Summary of the columns", _table(table.select_dtypes("number").agg(["mean", "min", "median", "max"]).T)
    )
