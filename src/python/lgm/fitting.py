"""Fits models to tables in memory. Further keywords are the options of the command, with underscores for dashes."""

import os
from collections.abc import Sequence
from typing import Any

from . import _tables
from ._training import on_every_rank, run_fit
from .run import Run

_Path = str | os.PathLike[str]


def _start(command: str, formula: Any, data: Any, options: dict[str, Any], out: Any, comm: Any, progress: Any) -> Run:
    if data is None:
        raise TypeError("the data is missing.")
    with on_every_rank(comm):
        earlier = options.get("init")
        takes = (earlier if isinstance(earlier, Run) else Run(earlier))._model.takes if earlier else "table"
    if takes == "table" and options.get("model") == "ctm":
        takes = "text" if options.get("text") or (_tables.is_texts(data) and not options.get("lines")) else "counts"
    return run_fit(command, data, {"formula": formula, **options}, out, comm, progress, takes=takes)


def fit(
    formula: str | None,
    data: Any,
    *,
    out: _Path | None = None,
    comm: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Run:
    """As `lgm train`, as in fit("late ~ origin + s(sched_dep)", flights, likelihood="logistic").

    `data` is a table of pandas, Polars or Arrow, a dict of columns, or paths: of Parquet, or of what `lgm train` reads.
    `test` may be a table too, and `init` a Run, which the fit then updates.
    Without a formula, give `target`. `out` is a run file for the checkpoints, and without it nothing is written.
    With an mpi4py `comm`, each rank gives its own rows, and gets the same result.
    """
    return _start("train", formula, data, options, out, comm, progress)


def select(
    formula: str | Sequence[str] | None,
    data: Any,
    *,
    out: _Path | None = None,
    comm: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Run:
    """As `lgm select`: it compares the values of any lists, and fits the best. `Run.selection` has the table."""
    return _start("select", formula, data, options, out, comm, progress)


def resume(path: _Path, data: Any = None, *, comm: Any = None, progress: bool | None = None, **options: Any) -> Run:
    """As `lgm resume`. A run that was fitted to rows in memory needs the same rows again."""
    with on_every_rank(comm):
        run = Run(path)
    takes = "table" if "is_request" in run.attrs else run._model.takes
    if takes == "text" and data is not None and _tables.is_texts(data):
        data = {run.options["text"]: data}
    return run_fit("resume", data, options, path, comm, progress, takes=takes)
