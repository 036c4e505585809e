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
    return measured("train", "--force", "--out", scratch / "run.h5", *options)


def measured(*words: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of one command."""
    timed = ["time", "-f", "%e %M", PROGRAM, *map(str, words)]
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return seconds, kilobytes * 1024 / 1e6


def mpirun(ranks: int) -> list[object]:
    return ["mpirun", "--allow-run-as-root", "--bind-to", "none", "-n", ranks] if ranks > 1 else []


def json_lines(*words: object, seconds: float | None = None) -> list[Any]:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=seconds)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def peer(script: str, *words: object, seconds: float | None = None) -> list[Any]:
    """The JSON lines of a script in peers/, in the environment that `speed` has made for it."""
    environment = "gpflow" if script in ("gp_gpflow.py", "glm_glum.py") else "peers"
    python = ROOT / "build" / environment / "bin/python"
    return json_lines(python, "-B", Path(__file__).parent / "peers" / script, *words, seconds=seconds)


def pass_command(run: Path, data: Path, query: str, threads: int = 1) -> list[object]:
    """`query` is the objective, q or all, and the precision."""
    return [ROOT / "build/bin/time_passes", run, data, *query.split(), threads]


def trained(run: Path, data: Path, options: str) -> Any:
    return lgm("train", "--force", "--out", run, "--data", data, *options.split())


def report(name: str, text: str) -> None:
    print(f"| {name} | {text} |", flush=True)
