"""The default GP beside scikit-learn's exact one with ten restarts, on random small problems.

It needs the peers that `speed` installs. The restarts take about an hour, so their results are kept in build/.
"""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ROOT, peer, report, trained

FOLDER = ROOT / "build/benchmark/small-problems"
# A single start that takes longer is stopped, which leaves the median as it is.
LONGEST_START = 4


def problem(random: np.random.Generator, most_rows: int) -> pd.DataFrame:
    """The function is a draw from a Matern GP, by random features, of a few of the columns."""
    rows, columns = (round(np.exp(random.uniform(np.log(a), np.log(b)))) for a, b in ((20, most_rows), (1, 60)))
    x = random.normal(size=(rows, columns))
    if random.random() < 0.25:
        x = 0.2 * x + random.normal(size=(5, columns))[random.integers(5, size=rows)]
    used = random.integers(1, min(columns, 6) + 1)
    smoothness = random.choice([1, 3, 5, 100])
    lengthscales = np.sqrt(used) * np.exp(random.uniform(np.log(0.1), np.log(3), used))
    frequencies = random.normal(size=(used, 500)) * np.sqrt(smoothness / random.chisquare(smoothness, 500))
    f = np.cos(x[:, :used] / lengthscales @ frequencies + random.uniform(0, 2 * np.pi, 500)) @ random.normal(size=500)
    y = f / f.std() + random.choice([0, 0.01, 0.1, 0.5]) * random.normal(size=rows)
    if random.random() < 0.2:
        y += 5 * random.normal(size=rows) * (random.random(rows) < 0.03)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def best_of_restarts(data: Path) -> float:
    kept = data.with_suffix(".json")
    if not kept.exists():
        kept.write_text(json.dumps(peer("exact_gp.py", data, 10)[0]))
    return float(json.loads(kept.read_text())["evidence"])


def seconds_of_one_start(data: Path) -> float:
    try:
        return float(peer("exact_gp.py", data, 0, seconds=LONGEST_START)[0]["wall_s"])
    except subprocess.TimeoutExpired:
        return np.inf


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=200)
    parser.add_argument("--most-rows", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--untimed", action="store_true", help="leave out the single start of scikit-learn")
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    outcomes, ours, theirs = [], [], []
    for number in range(arguments.problems):
        table = problem(np.random.default_rng([arguments.seed, number]), arguments.most_rows)
        data = FOLDER / f"{arguments.seed}-{arguments.most_rows}-{number}.csv"
        table.to_csv(data, index=False)
        began = time.perf_counter()
        summary = trained(FOLDER / "run.h5", data, "--target y --model gp")
        ours.append(time.perf_counter() - began)
        theirs.append(np.nan if arguments.untimed else seconds_of_one_start(data))
        gain = summary["evidence_lower_bound"] - best_of_restarts(data)
        outcomes.append((gain > -1, bool(summary["warnings"])))
        times = f"{ours[-1]:.2f} s against {theirs[-1]:.2f} s"
        report(f"{number}: {len(table)} x {table.shape[1] - 1}", f"{gain:+.2f} nats; {times}; {summary['warnings']}")
    for is_good, name in ((True, "within 1 nat, or better"), (False, "worse")):
        warned = outcomes.count((is_good, True))
        report(name, f"{warned + outcomes.count((is_good, False))}, of which {warned} with a warning")
    report("median time", f"{statistics.median(ours):.2f} s against one start's {statistics.median(theirs):.2f} s")
