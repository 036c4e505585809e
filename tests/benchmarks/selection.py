"""Counts how often `lgm select` finds the likelihood, and the number of topics, that simulated the data."""

import tempfile
from pathlib import Path

from harness import lgm

SEEDS = range(100, 120)
FAMILIES = ("gaussian,student-t", "poisson,negative-binomial")
CORPORA = ((5, "--words 300 --length 80 --rows 1000"), (12, "--words 1000 --length 100 --rows 3000"))


def hits(name: str, truth: object, simulation: str, selection: str) -> str:
    found = 0
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as scratch:
            data = Path(scratch) / ("rows.ldac" if name == "topics" else "rows.csv")
            lgm("simulate", "--seed", seed, "--out", data, f"--{name}", truth, *simulation.split())
            table = lgm("select", "--data", data, "--out", data.with_name("run.h5"), *selection.split())["selection"]
        found += table["candidates"][table["chosen"]]["options"][name] == str(truth)
    return f"{found} of {len(SEEDS)}"


def main() -> None:
    for family in FAMILIES:
        for truth in family.split(","):
            for by in ("holdout", "cv", "evidence"):
                print(
                    truth, by, hits("likelihood", truth, "--rows 3000", f"--target y --likelihood {family} --by {by}")
                )
    for k, size in CORPORA:
        among = ",".join(map(str, (2, k - 1, k, k + 1, k + 2, 2 * k)))
        print(k, "topics", hits("topics", k, f"--model ctm {size}", f"--model ctm --topics {among}"))


if __name__ == "__main__":
    main()
