"""Trains a GP under `direct` until it ends by itself, and prints its test NLL on the standardised target."""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
from harness import lgm, split


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to lgm train.")
    parser.add_argument("folder", type=Path, help="with train.csv and test.csv, perhaps gzipped, whose target is y")
    arguments, options = parser.parse_known_args()
    train, test = split(arguments.folder)
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run.h5"
        summary = lgm(
            "train", "--data", train, *"--target y --model gp --objective direct".split(), "--out", run, *options
        )
        scores = lgm("evaluate", run, "--data", test)
    sd = np.genfromtxt(train, delimiter=",", names=True)["y"].std()
    print(
        f"{arguments.folder.name} {' '.join(options)}: NLL {scores['risk_bayes'] - math.log(sd):.3f},"
        f" RMSE {scores['rmse'] / sd:.3f}, coverage {scores['coverage_90']:.3f};"
        f" {summary['status']} after {summary['passes']:.0f} passes, {summary['seconds']:.0f} s"
    )


if __name__ == "__main__":
    main()
