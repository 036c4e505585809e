"""The parts of the benchmark that `speed` runs. Each prints rows of a table."""

import argparse
import tempfile
from pathlib import Path

import speed_cores
import speed_glm
import speed_gp
import speed_projection
from harness import ROOT

PARTS = {
    "passes": speed_gp.passes,
    "predict": speed_gp.predictions,
    "training": speed_gp.training,
    "precision": speed_gp.precision,
    "glm": speed_glm.posterior,
    "direct": speed_glm.direct,
    "cores": speed_cores.two_cores,
    "rows": speed_cores.more_rows,
    "projection": speed_projection.project,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)} (all)")
    parser.add_argument(
        "--sets", type=Path, help="holds kin40k, pol, elevators, bike and protein: train.csv and test.csv, with y"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if arguments.sets:
        speed_gp.add_public_sets(arguments.sets)
    for name in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
            PARTS[name](Path(scratch))
