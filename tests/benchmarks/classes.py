"""The UCI letter data beside scikit-learn's multinomial regression and GPflow's multiclass SVGP.

It needs the peers that `speed` installs.
"""

import argparse
import tempfile
from pathlib import Path

import h5py
import numpy as np
from harness import lgm, peer, report, split, trained

OPTIONS = "--target lettr --likelihood categorical"


def glm(run: Path, train: Path) -> None:
    time = min(
        (trained(run, train, OPTIONS)["time"] for _ in range(3)),
        key=lambda each: each["total"],
    )
    modes = ", ".join(f"{line['method']} {line['wall_s']:.2f} s" for line in peer("multinomial.py", train, "lettr"))
    report(
        "multinomial GLM",
        f"the posterior {time['total'] - time['input']:.2f} s; the mode by {modes}",
    )


def gp(run: Path, train: Path, test: Path, budget: float) -> None:
    """Our times include scoring the test rows at each iteration."""
    summary = trained(run, train, f"{OPTIONS} --model gp --test {test}")
    scores = lgm("evaluate", run, "--data", test)
    at_end = f"NLPD {scores['risk_bayes']:.3f}, error {scores['error_rate']:.1%}"
    report(
        "GP",
        f"{summary['time']['total']:.0f} s, {summary['passes']:.0f} passes, {at_end}",
    )
    with h5py.File(run) as file:
        seconds, losses = (file["trajectory"][name][:] for name in ("seconds", "test_risk_bayes"))
    options = [
        "--train",
        train,
        "--test",
        test,
        "--target",
        "lettr",
        "--budget",
        budget,
        "--natural-lr",
        0.03,
    ]
    theirs = peer("gp_gpflow.py", *options, "--likelihood", "softmax", "--lr", 0.1)[-1]["nlpd"]
    ours = seconds[np.argmax(losses < theirs)] if losses.min() < theirs else np.inf
    report(
        "GPflow's SVGP",
        f"NLPD {theirs:.3f} after {budget:.0f} s, which lgm passes after {ours:.1f} s",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds train.csv and test.csv, with the target lettr")
    parser.add_argument("--budget", type=float, default=200, help="GPflow's seconds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        glm(Path(scratch) / "run.h5", split(arguments.folder)[0])
        gp(Path(scratch) / "run.h5", *split(arguments.folder), arguments.budget)
