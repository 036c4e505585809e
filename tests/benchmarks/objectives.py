"""Trains each objective on real data, and prints the three test risks as a table."""

import argparse
import tempfile
from pathlib import Path

from harness import FLIGHT_FEATURES, ROOT, lgm, split

LATE = f"--target late --features {FLIGHT_FEATURES} --likelihood logistic"
DELAY = f"--target arr_delay --features {FLIGHT_FEATURES}"
GP = "--model gp --inducing 32"
CASES = [
    ("randhie, Poisson GLM", "randhie", "--target mdvis --likelihood poisson", "elbo direct"),
    ("randhie, negative binomial GLM", "randhie", "--target mdvis --likelihood negative-binomial", "elbo direct"),
    ("flights `late`, logistic GP", "flights", f"{LATE} {GP}", "elbo collapsed direct"),
    ("flights `arr_delay`, gaussian GP", "flights", f"{DELAY} {GP}", "elbo collapsed joint direct surrogate"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-limit", default="40s")
    arguments = parser.parse_args()
    print("| data and model | objective | `risk_bayes` | `risk_gibbs` | `risk_2a` | seconds |")
    print("| --- " * 6 + "|")
    for title, folder, options, objectives in CASES:
        train, test = split(ROOT / "data" / folder)
        for number, objective in enumerate(objectives.split()):
            with tempfile.TemporaryDirectory() as scratch:
                run = Path(scratch) / "run.h5"
                words = f"{options} --objective {objective} --time-limit {arguments.time_limit}".split()
                summary = lgm("train", "--data", train, "--out", run, *words)
                scores = lgm("evaluate", run, "--data", test)
            risks = " | ".join(f"{scores[name]:.5g}" for name in ("risk_bayes", "risk_gibbs", "risk_2a"))
            seconds = f"{summary['seconds']:.1f}" + (", stopped" if summary["status"] == "stopped" else "")
            print(f"| {title if number == 0 else ''} | `{objective}` | {risks} | {seconds} |", flush=True)


if __name__ == "__main__":
    main()
