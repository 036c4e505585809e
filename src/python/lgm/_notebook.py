"""How a Run shows itself in a notebook."""

import contextlib
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from .run import Run

_MOST_ROWS = 30


def _tables(run: "Run") -> dict[str, Any]:
    """Those that its model has. A formula's variance components include its other hyperparameters."""
    if run.model == "ctm":
        return {"topics": lambda: run.topic_quality.assign(words=run.top_words(8).apply(" ".join, axis=1))}
    has_components = hasattr(run, "variance_components") and len(run.variance_components) > 0
    return {
        "coefficients": lambda: run.coefficients,
        "hyperparameters": lambda: run.variance_components if has_components else run.hyperparameters,
        "smooths": lambda: run.smooths,
        "selection": lambda: run.selection,
    }


def run_as_html(run: "Run") -> str:
    """MathJax would read two dollar signs in users' text as a formula, unless a class tells it not to."""
    if "is_request" in run.attrs:
        return f"<p>{escape(str(run.path))} holds only options. Resume it.</p>"
    parts = [f"<p><b>{escape(run.description)}</b><br>{run.rows:,} rows; {escape(run.status)}</p>"]
    for title, make in _tables(run).items():
        with contextlib.suppress(AttributeError):
            if len(table := pd.DataFrame(make())):
                parts.append(
                    f"<p>{title}</p>" + table.to_html(max_rows=_MOST_ROWS, float_format="{:.4g}".format, na_rep="")
                )
    parts += [f"<p>warning: {escape(each)}</p>" for each in run.warnings]
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</div>"
