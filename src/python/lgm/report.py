"""Runs and predictions as one page that needs no other file."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from . import _tables, plots
from ._files import FileError
from ._output import write_whole
from .predictions import Predictions

if TYPE_CHECKING:
    from .run import Run

_MOST_TABLE_ROWS = 500
_ON_OBJECTIVES = """<p>The objective's line breaks where a new stage starts, which may have another objective or other
rows. On minibatches it is a noisy estimate. Compare runs by their test risks, which <code>--test</code> records.</p>"""
_ON_EFFECTS = """<p>Each column is varied while the other numbers stay at their means, other factors are averaged over,
and groups have no effect. Bands hold 95%.</p>"""
_SCORES = {
    "scored_rows": "scored on",
    "risk_bayes": "log loss",
    "rmse": "RMSE",
    "coverage_90": "in 90% interval",
    "calibrated_coverage_90": "in 90% interval",
    "error_rate": "error rate",
    "auc": "AUC",
}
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


def write_page(
    path: str | os.PathLike[str], runs: Sequence[Run], predictions: Predictions | None = None, data: Any = None
) -> None:
    sources = [source for run in runs for source in run._sources()] + ([predictions.path] if predictions else [])
    if _tables.is_files(data):
        sources += data if isinstance(data, list) else [data]
    write_whole(path, page(runs, predictions, data).encode(errors="replace"), sources)


def page(runs: Sequence[Run], predictions: Predictions | None = None, data: Any = None) -> str:
    """The HTML. Every name from the data goes through `escape`, or into a plot as plain text."""
    for run in runs:
        if "is_request" in run.attrs:
            raise FileError(f"{run.path} was stopped before it had a model. Resume it.")
    runs = [run._showing(data) for run in runs]
    parts = [_HEAD, f"<title>lgm: {escape(', '.join(run.path.name for run in runs))}</title><h1>lgm report</h1>"]
    with warnings.catch_warnings(), plt.style.context("default"):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")  # The browser draws text.
        for run in runs:
            parts += _warnings(run, is_named=len(runs) > 1)
        parts.append(_table(_overview(runs)))
        for run in runs:
            parts += _run_sections(run)
        if predictions:
            parts += _prediction_sections(predictions)
        parts += ["<h2>Training</h2>", _svg(plots.trajectories(runs, _telling_measures(runs)), "Training")]
        parts.append(_ON_OBJECTIVES)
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


def _warnings(run: Run, is_named: bool) -> Iterator[str]:
    for message in [*run.warnings, *run.attrs["note"].splitlines()]:
        text = f"{run.path}: {message}" if is_named else message[0].upper() + message[1:]
        yield f'<p class="warning">{escape(text)}</p>'


def _overview(runs: Sequence[Run]) -> pd.DataFrame:
    rows = []
    for run in runs:
        row: dict[str, object] = {
            "run": str(run.path),
            "model": run.description,
            "rows": f"{run.rows:,}",
            "status": run.status,
        }
        last = run.trajectory.to_dataframe().tail(1)
        if len(last) and "test_risk_bayes" in last:
            row |= {"scored on": "test", "log loss": last["test_risk_bayes"].iloc[0]}
        if hasattr(run, "scores"):
            row |= {label: run.scores[name] for name, label in _SCORES.items() if name in run.scores}
        rows.append(row | {"seconds": float(run.legs["seconds"].sum())})
    return pd.DataFrame(rows).set_index("run")


def _telling_measures(runs: Sequence[Run]) -> list[str]:
    """One curve is enough, unless the three risks end over 0.05 nats apart."""
    risks = ["test_risk_bayes", "test_risk_gibbs", "test_risk_2a"]
    if not all(risks[0] in run.trajectory for run in runs):
        return ["objective"]
    ends = pd.concat(run.trajectory.to_dataframe()[risks].tail(1) for run in runs)
    return risks if (ends.max(axis=1) - ends.min(axis=1) > 0.05).any() else risks[:1]


def _function_sections(run: Run) -> Iterator[str]:
    stored = run.stored_effects
    is_forecast = stored[""].attrs["is_forecast"]
    if "curve1" in stored and is_forecast:
        yield "<h3>The fitted function</h3>" + _svg(plots.forecast(run), "The fitted function")
    if "surface" in stored:
        yield "<h3>Map</h3>" + _svg(plots.surface(run), "Map")
    if "curve1" in stored and not is_forecast:
        yield f"<h3>Effects</h3>{_ON_EFFECTS}" + _svg(plots.effects(run), "Effects")
    if "test_rows" not in stored:
        yield "<p>For importance and residuals, give the report some held-out rows with <code>--data</code>.</p>"
    sample = f"<p>On {stored['test_rows'].sizes['row']:,} of the given rows.</p>" if "test_rows" in stored else ""
    if hasattr(run, "importance") and len(run.importance) > 1:
        yield f"<h3>Importance</h3>{sample}" + _svg(plots.importance(run), "Importance")
    if sample:
        yield f"<h3>Observed against predicted</h3>{sample}" + _svg(plots.fit(run), "Observed against predicted")


def _run_sections(run: Run) -> Iterator[str]:
    yield f"<h2>{escape(str(run.path))}</h2><p>{escape(run.description)}</p>"
    if run.model != "ctm" and hasattr(run, "stored_effects"):
        yield from _function_sections(run)
    if hasattr(run, "group_effects") and len(run.group_effects):
        yield "<h3>Group effects</h3>" + _svg(plots.group_effects(run), "Group effects")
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
    if not hasattr(run, "importance"):
        yield "<h3>Lengthscales</h3>" + _svg(plots.relevance(run), "Lengthscales")


def _topic_sections(run: Run) -> Iterator[str]:
    yield "<h3>The largest topics</h3>" + _svg(plots.topics(run), "Topics")
    table = run.topic_quality.assign(**{"top words": run.top_words().agg(" ".join, axis=1)})
    if "frex_words" in run.topics:
        table["FREX words"] = run.frex_words().agg(" ".join, axis=1)
    yield "<h3>Top words of every topic</h3>" + _table(table, "words")
    if len(run.exemplars):
        filled = [name for name, values in run.exemplars.items() if (values != "").any()]
        yield _folded("Typical documents of each topic", _table(run.exemplars[filled], "words"))
    yield "<h3>Correlations of the topics</h3>" + _svg(plots.correlations(run), "Correlations")


def _prediction_sections(predictions: Predictions) -> Iterator[str]:
    table = predictions.table
    yield f"<h2>{escape(str(predictions.path))}</h2><p>Predictions for {len(table):,} rows.</p>"
    if not hasattr(predictions, "scored"):
        yield "<p>They have no observed target, so there is no calibration to show.</p>"
    else:
        scored = predictions.scored
        loss = -scored["log_density"].mean()
        yield f"<p>Over the {len(scored):,} with a target, the unweighted mean log loss is {loss:.5g}.</p>"
        yield "<h3>Calibration and residuals</h3>" + _svg(plots.calibration(predictions), "Calibration")
        if len(predictions.residuals()):
            yield _svg(plots.residuals(predictions), "Residuals")
        else:
            yield "<p>The predictive distribution has no finite sd, so there are no standardised residuals.</p>"
    yield _folded(
        "Summary of the columns", _table(table.select_dtypes("number").agg(["mean", "min", "median", "max"]).T)
    )
