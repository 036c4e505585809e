"""Whole runs of a GP with the default options: their steps, their use of two cores, and where they end."""

import itertools
import json
import math
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from harness import PROGRAM, json_lines, lgm, mpirun, pass_command, report, split, trained
from speed_gp import DELAY, PUBLIC_SETS, TEST, TRAIN

STEPS_IN_ITERATION = 8


def timed(run: Path, data: Path, options: str, ranks: int = 1) -> tuple[float, Any]:
    """The seconds of the whole command, and its summary."""
    words = [*mpirun(ranks), PROGRAM, "train", "--json", "--force", "--out", run, "--data", data, *options.split()]
    began = time.perf_counter()
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    return time.perf_counter() - began, json.loads(done.stdout)


def steps(scratch: Path) -> None:
    goal = 5.094
    trained(scratch / "run.h5", TRAIN, f"{DELAY} --model gp --test {TEST} --max-iterations 50")
    with h5py.File(scratch / "run.h5") as run:
        risks, passes = run["trajectory/test_risk_bayes"][()], run["trajectory/passes"][()]
    first = next((k for k, risk in enumerate(risks) if risk <= goal), len(risks) - 1)
    report("flights", f"{risks[first]:.4f} after {(first + 1) * STEPS_IN_ITERATION} steps, {passes[first]:.1f} passes")


def whole_run(scratch: Path) -> None:
    """Two copies at once show how much the machine's second core can give at all."""
    run, options = scratch / "run.h5", f"{DELAY} --model gp"
    alone, summary = timed(run, TRAIN, options)
    with ThreadPoolExecutor(2) as pool:
        copies = sum(pool.map(lambda name: timed(scratch / name, TRAIN, options)[0], ("a.h5", "b.h5"))) / 4
    ranks, threads = timed(run, TRAIN, options, ranks=2)[0], timed(run, TRAIN, f"{options} --threads 2")[0]
    scores, spent = lgm("evaluate", run, "--data", TEST), summary["time"]
    report(
        "a whole run on flights",
        f"{alone:.0f} s, {summary['passes']:.0f} passes, {1 - spent['compute'] / spent['total']:.1%} serial,"
        f" test NLPD {scores['risk_bayes']:.4f}, RMSE {scores['rmse']:.1f};"
        f" 2 ranks {alone / ranks:.2f}x, 2 threads {alone / threads:.2f}x, 2 copies {alone / copies:.2f}x",
    )


def roots_step(scratch: Path) -> None:
    run, rows = scratch / "run.h5", scratch / "rows.h5"
    lgm("simulate", "--dimensions", 8, "--rows", 4200, "--out", rows)
    trained(run, rows, "--target y --model gp --inducing 4096 --inducing-init first --fix all --threads 2")
    one, two = (json_lines(*pass_command(run, rows, "elbo step double", count))[0]["seconds"] for count in (1, 2))
    report("the root's step, M = 4,096", f"{one:.1f} s; {one / two:.2f}x on 2 threads")


def serial_share(scratch: Path) -> None:
    """Ten minutes of minibatch steps are measured. The final fit, which would take two cores twice as long, is counted
    as two passes at the measured time of a row.

    On P ranks a step takes ceil(blocks / P) blocks, the root's time, and ceil(log2 P) transfers of its messages.
    """
    rows, inducing, block_rows, bytes_a_second = 10**7, 1024, 512, 12.5e9
    random, data, run = np.random.default_rng(0), scratch / "rows.h5", scratch / "run.h5"
    with h5py.File(data, "w") as file:
        x = file["x"] = random.normal(size=(rows, 8))
        f = np.sin(x[:, 0] * x[:, 1]) + np.cos(x[:, 2] + x[:, 3] ** 2) + np.tanh(x[:, 4:].prod(axis=1))
        file["y"] = f + random.normal(0, 0.5, rows)
    summary = timed(run, data, f"--target y --model gp --inducing {inducing} --time-limit 10m", ranks=2)[1]
    with h5py.File(run) as file:
        risk = file["trajectory/validation_risk_bayes"][-1]
        step_rows = np.diff(file["trajectory/passes"][()], prepend=0) * rows / STEPS_IN_ITERATION
    spent, count = summary["time"], STEPS_IN_ITERATION * len(step_rows)
    block_seconds, root_seconds = 2 * spent["compute"] / (summary["passes"] * rows) * block_rows, spent["step"] / count
    message_bytes = (2 * 8 + 32 / 2) * inducing**2  # Two matrices of doubles go out, and a triangle of sums comes back.

    def seconds(batches: np.ndarray, ranks: int) -> float:
        serial = root_seconds + math.ceil(math.log2(ranks)) * message_bytes / bytes_a_second
        return float((np.ceil(batches / block_rows / ranks) * block_seconds + serial).sum())

    minibatches = np.repeat(step_rows, STEPS_IN_ITERATION)
    report(
        "10^7 rows, M = 1,024", f"validation NLPD {risk:.4f} after {count} steps of up to {step_rows.max():.0f} rows"
    )
    for name, batches in {"its minibatches": minibatches, "with its final fit": np.r_[minibatches, rows, rows]}.items():
        share, gain = len(batches) * root_seconds / seconds(batches, 1), seconds(batches, 1) / seconds(batches, 64)
        report(name, f"{share:.2%} serial, {root_seconds:.3f} s a step; projected gain on 64 ranks {gain:.0f}")


def to_the_end(scratch: Path) -> None:
    """The NLL and the RMSE are of the standardised target, as papers give them."""
    for name, folder in PUBLIC_SETS.items():
        (train, test), run = split(folder), scratch / "run.h5"
        options = "--target y --model gp --inducing 1000 --objective direct --eta auto --time-limit 12m"
        seconds, summary = timed(run, train, options, ranks=2)
        scores, sd = lgm("evaluate", run, "--data", test), pd.read_csv(train)["y"].std(ddof=0)
        report(
            f"{name}, direct, M = 1,000",
            f"NLL {scores['risk_bayes'] - math.log(sd):.3f}, RMSE {scores['rmse'] / sd:.3f},"
            f" coverage {scores['coverage_90']:.3f}, eta {summary['eta']:g}; {summary['status']} after {seconds:.0f} s",
        )


def seeds(scratch: Path) -> None:
    def risk(folder: Path, objective: str, seed: int) -> float:
        (train, test), run = split(folder), scratch / f"{seed}.h5"
        trained(run, train, f"--target y --model gp --objective {objective} --seed {seed}")
        return float(lgm("evaluate", run, "--data", test)["risk_bayes"])

    with ThreadPoolExecutor(2) as pool:
        for (name, folder), objective in itertools.product(PUBLIC_SETS.items(), ("elbo", "direct")):
            risks = list(pool.map(risk, [folder] * 5, [objective] * 5, range(5)))
            report(f"{name}, {objective}, five seeds", f"test NLPD {min(risks):.4f} to {max(risks):.4f}")
