"""Signals jobs at random moments, resumes each on a random number of ranks, and compares the bits of the results."""

import argparse
import json
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import h5py
from harness import PROGRAM, ROOT, STOPPED, lgm, split

MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 --mca pml ob1".split()
TRAIN, TEST = split(ROOT / "data/flights")
LATE = "--target late --ignore arr_delay --likelihood logistic --objective direct"


def options_for(model: str, scratch: Path) -> list[str]:
    """Runs of a few seconds, whose iterations outlast the patience that a SIGTERM gets."""
    if model == "ctm":
        for name, size in (("train", "--rows 20000"), ("test", "--rows 1500 --first-row 20000")):
            lgm("simulate", *f"--model ctm --topics 12 {size}".split(), "--out", scratch / f"{name}.ldac")
        files, options = (scratch / "train.ldac", scratch / "test.ldac"), "--model ctm --topics 12 --tolerance 1e-2"
    elif model == "gp":
        files, options = (TEST, TEST), f"{LATE} --model gp --inducing 96 --max-iterations 14"
    else:
        files, options = (TRAIN, TEST), f"{LATE} --random carrier --max-iterations 16"
    return ["--data", str(files[0]), "--test", str(files[1]), *options.split()]


def result_bits(run: Path) -> dict[str, bytes]:
    """All that must not depend on the ranks, the threads or the stops."""
    with h5py.File(run) as file:
        groups = [group for group in ("q", "documents", "model", "trajectory") if group in file]
        found = [item for group in groups for name, item in file[group].items() if name != "seconds"]
        return {item.name: item[()].tobytes() for item in found if getattr(item, "dtype", None) == "float64"}


def children_of(pid: int) -> list[int]:
    try:
        return [int(word) for file in Path(f"/proc/{pid}/task").glob("*/children") for word in file.read_text().split()]
    except OSError:
        return []


def interrupt(words: list[str], scratch: Path, stop: signal.Signals, rng: random.Random) -> int:
    """The job's exit status. A signal that can be caught goes to one rank, once that has started."""
    temporary = ["--mca", "orte_tmpdir_base", str(scratch), "--mca", "btl_vader_backing_directory", str(scratch)]
    launch = [*MPIRUN, *temporary, "--mca", "odls_base_sigkill_timeout", "0", "-n", str(rng.randint(1, 4)), PROGRAM]
    log = scratch / "log"
    with log.open("w") as file, subprocess.Popen([*launch, *words], stdout=file, stderr=file) as job:
        while stop != signal.SIGKILL and job.poll() is None and "lgm: " not in log.read_text():
            time.sleep(0.01)
        with suppress(subprocess.TimeoutExpired):
            return job.wait(rng.uniform(0, 2 if stop == signal.SIGKILL else 0.8))
        ranks = children_of(job.pid)
        takes_mpirun = stop == signal.SIGKILL and (not ranks or rng.random() < 0.5)
        with suppress(ProcessLookupError, IndexError):
            os.kill(job.pid if takes_mpirun else rng.choice(ranks), stop)
        return job.wait(120)


def measure(model: str, stop: signal.Signals, wanted: int, rng: random.Random) -> Counter[str]:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        run, whole = scratch / "run.h5", scratch / "whole.h5"
        options = options_for(model, scratch)
        lgm("train", *options, "--out", whole)
        words = ["train", *options, "--out", str(run), "--resume"]
        words += ["--checkpoint-every", "1"] if stop == signal.SIGKILL else []
        while counts["interruptions"] < wanted or counts["runs"] == 0 or run.exists():
            status = 0
            if counts["interruptions"] < wanted:
                status = interrupt(words, scratch, stop, rng)
            else:
                lgm(*words)
            if status != 0:
                counts["interruptions"] += 1
                counts["wrong_status"] += status != STOPPED if stop != signal.SIGKILL else status in (1, 2)
                if run.exists():
                    lgm("inspect", run)
                    with h5py.File(run) as file:
                        counts["paused_in_a_pass"] += "optimizer/state/memory/unfinished" in file
                continue
            counts["runs"] += 1
            counts["other_bits"] += result_bits(run) != result_bits(whole)
            counts["files_left"] += len(list(scratch.glob("run.h5.*.tmp")))
            run.unlink()
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signal", choices=["KILL", "TERM", "USR1"], default="KILL")
    parser.add_argument("--each", type=int, default=67, help="interruptions for each model")
    parser.add_argument("--models", nargs="+", choices=["glm", "gp", "ctm"], default=["glm", "gp", "ctm"])
    arguments = parser.parse_args()
    for model in arguments.models:
        counts = measure(model, signal.Signals[f"SIG{arguments.signal}"], arguments.each, random.Random(model))
        print(json.dumps({"model": model, **counts}), flush=True)


if __name__ == "__main__":
    main()
