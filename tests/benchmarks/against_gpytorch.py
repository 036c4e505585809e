"""Times one pass, and the way to a test NLPD, beside GPyTorch: one thread each, one after the other.

Run it with the Python of peers/environment.yml, on an idle machine. It takes about 16 minutes.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import FLIGHT_FEATURES, ROOT, lgm, split

FLIGHTS = ROOT / "data/flights"
DELAY = f"--target arr_delay --features {FLIGHT_FEATURES} --inducing 256"
LATE = f"--target late --features {FLIGHT_FEATURES} --inducing 256 --likelihood probit"


def gpytorch(folder: Path, options: str) -> list[Any]:
    train, test = split(folder)
    script = Path(__file__).parent / "peers/gp_gpytorch.py"
    output = subprocess.check_output([sys.executable, script, "--train", train, "--test", test, *options.split()])
    return [json.loads(line) for line in output.splitlines()]


def compare_pass(run: Path) -> None:
    """The difference of two runs is the time of their extra passes, the root's update included."""
    options = [*DELAY.split(), "--model", "gp", "--fix", "all", "--tolerance", "1e-300", "--force", "--out", run]
    seconds = []
    for _ in range(3):
        short, long = (lgm("train", "--data", split(FLIGHTS)[0], *options, "--max-iterations", n) for n in (1, 4))
        seconds.append((long["seconds"] - short["seconds"]) / (long["passes"] - short["passes"]))
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    ours = statistics.median(seconds)
    theirs = gpytorch(FLIGHTS, f"{DELAY} --batch 2048 --time-pass --dtype float64")[1]["wall_s"]
    print(f"one pass for q: GPyTorch {theirs:.2f} s, lgm {ours:.2f} s ({theirs / ours:.1f} times), {megabytes:.0f} MB")


def compare_training(run: Path, name: str, folder: Path, model: str, tuning: str, budget: float) -> None:
    theirs = gpytorch(folder, f"{model} {tuning} --budget {budget}")[-1]["nlpd"]
    train, test = split(folder)
    began = time.perf_counter()
    lgm(
        "train",
        "--data",
        train,
        *model.split(),
        "--model",
        "gp",
        "--time-limit",
        f"{budget / 5}s",
        "--force",
        "--out",
        run,
    )
    seconds = time.perf_counter() - began
    ours = lgm("evaluate", run, "--data", test)["risk_bayes"]
    print(f"{name}: GPyTorch {theirs:.4f} in {budget} s, lgm {ours:.4f} in {seconds:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kin40k", type=Path, help="a folder with train.csv and test.csv, whose target is y")
    kin40k = parser.parse_args().kin40k
    cases = [
        ("arr_delay", FLIGHTS, DELAY, 240, "--batch 2048 --lr 0.05 --natural-lr 0.1", "--batch 2048 --lr 0.03"),
        ("late", FLIGHTS, LATE, 45, "--lr 0.05 --natural-lr 0.1", "--lr 0.03"),
    ]
    if kin40k:
        cases.insert(0, ("kin40k", kin40k, "--target y --inducing 512", 60, "--lr 0.08 --natural-lr 0.2", "--lr 0.05"))
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run.h5"
        compare_pass(run)
        for name, folder, model, budget, svgp, ppgpr in cases:
            for objective, tuning in (("elbo", svgp), ("direct", ppgpr)):
                compare_training(run, f"{name} {objective}", folder, f"{model} --objective {objective}", tuning, budget)


if __name__ == "__main__":
    main()
