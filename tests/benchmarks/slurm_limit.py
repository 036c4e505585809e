"""Lets launch/slurm-job outlive a real Slurm time limit. It needs all that tests/tools/test-slurm does."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness import PROGRAM, ROOT, lgm

TOOL = ROOT / "tests/tools/test-slurm"
TRAIN = "train --target late --ignore arr_delay --likelihood logistic --model gp --inducing 256 --objective direct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launcher", choices=["srun", "mpirun"], default="srun")
    parser.add_argument("--iterations", type=int, default=220, help="enough for about three minutes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as state:

        def slurm(*words: object) -> str:
            environment = os.environ | {"LGM": PROGRAM, "LGM_LAUNCHER": arguments.launcher}
            command = [str(word) for word in (TOOL, "run", state, *words)]
            return subprocess.run(command, env=environment, cwd=state, capture_output=True, text=True).stdout.strip()

        subprocess.run([TOOL, "start", state], check=True)
        try:
            run = Path(state) / "run.h5"
            words = [*TRAIN.split(), "--data", ROOT / "data/flights/train.csv.gz", "--out", run]
            options = "--parsable --ntasks=2 --time=2 --signal=B:USR1@60".split()
            job = slurm("sbatch", *options, ROOT / "launch/slurm-job", *words, "--max-iterations", arguments.iterations)
            while found := slurm("squeue", "--noheader", "--format=%T"):
                if found == "PENDING":  # Slurm would hold a requeued job for two minutes.
                    time.sleep(3)
                    slurm("scontrol", "update", f"JobId={job}", "StartTime=now")
                time.sleep(1)
            facts = dict(word.split("=", 1) for word in slurm("scontrol", "show", "job", job).split() if "=" in word)
            summary = lgm("inspect", run)
            print(json.dumps({"state": facts["JobState"], "restarts": facts["Restarts"], "time": summary["time"]}))
        finally:
            subprocess.run([TOOL, "stop", state], check=True)


if __name__ == "__main__":
    main()
