"""Measures updates on the flights and the elevations, and single predictions of models with very many levels.

Give `updates` or `serving` to run only that part. It needs the compiled package.
"""

import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ROOT, json_lines, report

import lgm


def update(name: str, formula: str, rows: pd.DataFrame, likelihood: str = "gaussian") -> None:
    """The rows are in their order of arrival, and the update has a tenth more."""
    early = lgm.fit(formula, rows[: len(rows) * 10 // 11], likelihood=likelihood)
    fresh, updated = lgm.fit(formula, rows, likelihood=likelihood), lgm.fit(None, rows, init=early)
    ours, wanted = (run.predict(rows[:: len(rows) // 500]) for run in (updated, fresh))
    gap = ((ours.latent_mean - wanted.latent_mean) / wanted.latent_sd).abs().max()
    passes = [run.summary().json["passes"] for run in (updated, fresh)]
    report(name, f"{passes[0]:.0f} passes for {passes[1]:.0f}; within {gap:.3f} sd")


def updates(_scratch: Path) -> None:
    flights = pd.read_csv(ROOT / "data/flights/train.csv.gz").sort_values(["month", "day"], kind="stable")
    flights["date"] = pd.to_datetime(flights[["month", "day"]].assign(year=2013))
    flights["line"] = flights.carrier + "-" + flights.origin
    daily = flights.groupby(["date", "line"]).size().unstack(fill_value=0).stack().rename("flights").reset_index()
    update("delays", "arr_delay ~ s(sched_dep) + distance + (1 | line) + (1 | date)", flights)
    update("late flights", "late ~ s(sched_dep) + distance + (1 | line) + (1 | date)", flights, "logistic")
    update("daily counts", "flights ~ C(weekday(date)) + (1 | line) + ar1(date) + ar1(date | line)", daily, "poisson")
    update("a wider map", "z ~ field(x, y)", pd.read_csv(ROOT / "data/elevation/train.csv.gz")[:3000].sort_values("x"))


def serve(path: Path, users: int, items: int, rows_each: int) -> None:
    random = np.random.default_rng(0)
    user, item = np.arange(rows_each * users) % users, random.integers(items, size=rows_each * users)
    rows = pd.DataFrame({"x": random.normal(size=len(user))})
    rows["y"] = (
        rows.x + random.normal(size=users)[user] + random.normal(size=items)[item] + random.normal(size=len(user))
    )
    rows["user"] = pd.Categorical.from_codes(user, pd.Index([f"user-{k}" for k in range(users)]))
    rows["item"] = pd.Categorical.from_codes(item, pd.Index([f"item-{k}" for k in range(items)]))
    lgm.fit("y ~ x + (1 | user) + (1 | item)", rows).save(path, force=True)

    row, start = pd.DataFrame({"x": [0.5], "user": ["user-7"], "item": ["item-7"]}), time.perf_counter()
    run = lgm.Run(path)
    run.predict(row)
    ready = time.perf_counter() - start
    call = min(timeit.repeat(lambda: run.predict(row), number=200, repeat=5)) / 200
    name = f"{users} users of {rows_each} rows, and {items} items"
    report(f"{name}, Python", f"ready in {ready:.2f} s; {call * 1e6:.0f} µs a call")
    one, two = (json_lines(ROOT / "build/bin/serve", path, threads, users)[0] for threads in (1, 2))
    calls = f"{one['call'] * 1e6:.0f} µs a call, and {two['call'] * 1e6:.0f} on two threads"
    report(f"{name}, C++", f"ready in {one['ready']:.2f} s; {calls}")


def serving(scratch: Path) -> None:
    for size in ((100_000, 1_000, 6), (200_000, 30_000, 6), (200_000, 30_000, 40), (1_000_000, 30_000, 6)):
        serve(scratch / "run.h5", *size)


if __name__ == "__main__":
    warnings.simplefilter("ignore", lgm.FitWarning)
    with tempfile.TemporaryDirectory() as folder:
        for part in (updates, serving):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(Path(folder))
