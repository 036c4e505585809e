"""What the benchmarks share."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("LGM", str(ROOT / "build/bin/lgm"))
FLIGHT_FEATURES = "month,weekday,day,plane_age,sched_dep,sched_arr,air_time,distance"
STOPPED = 75


def lgm(*words: object) -> Any:
    """The JSON result of one command on one core."""
    done = subprocess.run([PROGRAM, *map(str, words), "--json"], capture_output=True, text=True)
    if done.returncode not in (0, STOPPED):
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def split(folder: Path) -> tuple[Path, Path]:
    return next(folder.glob("train.csv*")), next(folder.glob("test.csv*"))


def measured_training(scratch: Path, *options: object) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    train = [PROGRAM, "train", "--force", "--out", str(scratch / "run.h5"), *map(str, options)]
    done = subprocess.run(["time", "-f", "%e %M", *train], capture_output=True, text=True, check=True)
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return seconds, kilobytes * 1024 / 1e6
