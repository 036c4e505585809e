"""How often 95% intervals of mixed models cover the truth, and how wide they are, beside lme4 or glmmTMB.

Each cell simulates y ~ x + arm + (1 | g), where x varies within the groups and arm between them. It needs the Python
package and, for the peers, R with lme4 and glmmTMB. The peers' intervals are Wald's, but for the sd, which is profiled
only under --profile. An interval that a tool does not give counts as a miss.
"""

import argparse
import subprocess
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import lgm


class Cell(NamedTuple):
    likelihood: str
    groups: int
    rows: int
    sd: float


# Each likelihood meets each number of groups, of rows a group and each sd twice.
DESIGNS = [(6, 2, 1), (6, 30, 0.2), (30, 5, 3), (30, 30, 1), (300, 2, 3), (300, 5, 0.2)]
OTHER_DESIGNS = [(6, 5, 0.2), (6, 30, 3), (30, 2, 1), (30, 5, 0.2), (300, 2, 3), (300, 30, 1)]
CELLS = [
    Cell(likelihood, *design)
    for likelihood, designs in [
        ("gaussian", DESIGNS),
        ("logistic", OTHER_DESIGNS),
        ("poisson", DESIGNS),
        ("zero-inflated-poisson", OTHER_DESIGNS),
    ]
    for design in designs
]
INTERCEPT, SLOPE, ARM, ZERO_SHARE = 0.3, 0.5, 0.4, 0.25
KINDS = ["slope", "contrast", "sd", "levels", "new rows"]


def simulate(cell: Cell, seed: int) -> tuple[pd.DataFrame, pd.DataFrame, Any]:
    """The training rows, new rows of which half are in new groups, and the groups' effects."""
    random = np.random.default_rng([seed, CELLS.index(cell)])
    effects = random.normal(0, cell.sd, cell.groups + 10)

    def rows_in(g: Any) -> pd.DataFrame:
        x = random.normal(size=len(g))
        f = INTERCEPT + SLOPE * x + ARM * (g % 2) + effects[g]
        if cell.likelihood == "gaussian":
            y = f + random.normal(size=len(g))
        elif cell.likelihood == "logistic":
            y = 1.0 * (random.random(len(g)) < expit(f))
        else:
            y = 1.0 * random.poisson(np.exp(f))
            y *= cell.likelihood == "poisson" or random.random(len(g)) > ZERO_SHARE
        return pd.DataFrame({"y": y, "x": x, "arm": np.array(["a", "b"])[g % 2], "g": [f"g{k:03}" for k in g]})

    training = rows_in(np.repeat(np.arange(cell.groups), cell.rows))
    new = rows_in(np.r_[random.integers(0, cell.groups, 10), cell.groups + np.arange(10)])
    return training, new, effects[: cell.groups]


def intervals(case: tuple[Cell, int]) -> list[tuple[str, float, float]]:
    """For each kind of interval, the share that covers and the median width."""
    cell, seed = case
    training, new, effects = simulate(cell, seed)
    warnings.simplefilter("ignore")
    try:
        fit = lgm.fit("y ~ x + arm + (1 | g)", training, likelihood=cell.likelihood)
    except lgm.InputError:  # The target is constant.
        return []
    summary = fit.summary(levels=True).json
    table = pd.DataFrame(summary["coefficients"]).set_index("name")[["lower_95", "upper_95"]].astype(float)
    contrast = fit.effects("arm", contrasts=True)
    ends = {
        "slope": (table.loc[["x"]], SLOPE),
        "contrast": (contrast[["lower", "upper"]], ARM if contrast["arm"][0] == "b" else -ARM),
        "sd": (fit.variance_components[["lower_95", "upper_95"]][:1], cell.sd),
        "levels": (table[table.index.str.startswith("g=")], effects),
        "new rows": (fit.predict(new, quantiles=[0.025, 0.975])[["q0.025", "q0.975"]], new.y.to_numpy()),
    }
    found = [("converged", float(fit.status == "converged"), np.nan)]
    for kind, (limits, truth) in ends.items():
        lower, upper = limits.to_numpy(float).T
        found.append((kind, np.mean((lower <= truth) & (truth <= upper)), np.median(upper - lower)))
    return found


def of_peer(cell: Cell, seeds: range, profiles: bool) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        parts = [simulate(cell, seed) for seed in seeds]
        rows = pd.concat(
            training.assign(run=seed, effect=np.repeat(effects, cell.rows))
            for seed, (training, _, effects) in zip(seeds, parts, strict=True)
        )
        rows.to_csv(f"{folder}/rows.csv", index=False)
        words = [folder, cell.likelihood, SLOPE, ARM, cell.sd, profiles]
        subprocess.run(["Rscript", Path(__file__).parent / "peers/coverage.R", *map(str, words)], check=True)
        return pd.read_csv(f"{folder}/intervals.csv")


def describe(found: pd.DataFrame, kind: str) -> str:
    own = found[found.kind == kind]
    return f"{100 * own.covers.mean():.0f} ({own.width.median():.2g})" if len(own) else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", type=int, help="their numbers, from 0 (all)")
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0, help="that of the first run")
    parser.add_argument("--peer-runs", type=int, default=400)
    parser.add_argument("--profile", action="store_true")
    arguments = parser.parse_args()
    print(f"| target | groups × rows, sd | {' | '.join(KINDS)} |", "|" + " --- |" * 7, sep="\n")
    with ProcessPoolExecutor() as pool:
        for cell in [CELLS[k] for k in arguments.cells] or CELLS:
            cases = [(cell, arguments.seed + k) for k in range(arguments.runs)]
            rows = [row for run in pool.map(intervals, cases, chunksize=5) for row in run]
            tools = [pd.DataFrame(rows, columns=["kind", "covers", "width"])]
            if arguments.peer_runs:
                seeds = range(arguments.seed, arguments.seed + arguments.peer_runs)
                halves = [pool.submit(of_peer, cell, seeds[k::2], arguments.profile) for k in range(2)]
                tools.append(pd.concat(half.result() for half in halves))
            figures = " | ".join(" / ".join(describe(found, kind) for found in tools) for kind in KINDS)
            stalled = (tools[0][tools[0].kind == "converged"].covers == 0).sum()
            note = f" {stalled} did not converge" if stalled else ""
            print(f"| {cell.likelihood} | {cell.groups} × {cell.rows}, {cell.sd} | {figures} |{note}", flush=True)


if __name__ == "__main__":
    main()
