"""The parts of the benchmark that `speed` runs. Each prints rows of a table.

A finished part's rows are kept in build/benchmark for as long as the program stays the same, so a run that was
interrupted goes on where it stopped.
"""

import argparse
import contextlib
import hashlib
import io
import tempfile
from pathlib import Path

import speed_cores
import speed_glm
import speed_gp
import speed_training
from harness import PROGRAM, ROOT

PARTS = {
    "passes": speed_gp.passes,
    "predict": speed_gp.predictions,
    "training": speed_gp.training,
    "precision": speed_gp.precision,
    "steps": speed_training.steps,
    "whole": speed_training.whole_run,
    "root": speed_training.roots_step,
    "end": speed_training.to_the_end,
    "seeds": speed_training.seeds,
    "glm": speed_glm.posterior,
    "direct": speed_glm.direct,
    "cores": speed_cores.two_cores,
    "rows": speed_cores.more_rows,
    "serial": speed_training.serial_share,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)} (all)")
    parser.add_argument(
        "--sets", type=Path, help="holds kin40k, pol, elevators and protein: train.csv and test.csv, with y"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if arguments.sets:
        speed_gp.add_public_sets(arguments.sets)
    version = hashlib.sha256(Path(PROGRAM).read_bytes() + str(arguments.sets).encode()).hexdigest()[:12]
    folder = ROOT / "build/benchmark" / version
    folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts or PARTS:
        kept = folder / f"{name}.md"
        if not kept.exists():
            with tempfile.TemporaryDirectory(dir=folder) as scratch, contextlib.redirect_stdout(io.StringIO()) as rows:
                PARTS[name](Path(scratch))
            kept.write_text(rows.getvalue())
        print(kept.read_text(), end="", flush=True)
