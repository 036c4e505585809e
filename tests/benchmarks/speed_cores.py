"""How time goes with the cores and with the rows."""

import json
import statistics
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import PROGRAM, lgm, mpirun, pass_command, report, trained
from speed_glm import LATE, TRAIN
from speed_gp import DELAY

ROUNDS = 3
Command = Callable[[int, int], list[object]]
"""For a number of threads, and the number of a copy. It prints JSON that has `seconds`."""


def measure(words: list[object]) -> tuple[float, float]:
    """Its own figure of seconds, and its peak megabytes."""
    done = subprocess.run(["time", "-f", "%M", *map(str, words)], capture_output=True, text=True, check=True)
    return json.loads(done.stdout)["seconds"], float(done.stderr.split()[-1]) * 1024 / 1e6


def training(scratch: Path, data: Path, options: str) -> Command:
    words = [PROGRAM, "train", "--json", "--force", "--data", data, *options.split()]
    return lambda threads, copy: [*words, "--threads", threads, "--out", scratch / f"copy{copy}.h5"]


def speedups(command: Command) -> tuple[float, float, float]:
    """Of two ranks, two threads, and two copies at once."""
    alone = measure(command(1, 0))[0]
    with ThreadPoolExecutor(2) as pool:
        copies = statistics.mean(seconds for seconds, _ in pool.map(measure, [command(1, 0), command(1, 1)]))
    return alone / measure([*mpirun(2), *command(1, 0)])[0], alone / measure(command(2, 0))[0], 2 * alone / copies


def two_cores(scratch: Path) -> None:
    glm, gp, corpus = scratch / "glm.h5", scratch / "gp.h5", scratch / "corpus.ldac"
    trained(glm, TRAIN, LATE)
    trained(gp, TRAIN, f"{DELAY} --model gp --max-iterations 4")
    lgm("simulate", "--model", "ctm", "--rows", 20_000, "--out", corpus)
    commands: dict[str, Command] = {
        "GLM pass": lambda threads, _: pass_command(glm, TRAIN, "elbo q double", threads),
        "GP pass": lambda threads, _: pass_command(gp, TRAIN, "elbo all double", threads),
        "CTM training": training(scratch, corpus, "--model ctm --topics 10"),
    }
    for name, command in commands.items():
        ranks, threads, copies = map(statistics.median, zip(*(speedups(command) for _ in range(ROUNDS)), strict=True))
        report(name, f"2 ranks {ranks:.2f}x, 2 threads {threads:.2f}x, 2 copies {copies:.2f}x")


def more_rows(scratch: Path) -> None:
    run = scratch / "run.h5"
    for name, rows, options, query in [
        ("GLM", 10**6, "", "elbo q double"),
        ("GP", 10**5, "--model gp", "elbo all double"),
        ("CTM", 10**4, "--model ctm --topics 10 --max-iterations 3", None),
    ]:
        files = {count: scratch / f"{count}.{'h5' if query else 'ldac'}" for count in (rows, 10 * rows)}
        for count, path in files.items():
            model = "--dimensions 8 --likelihood logistic" if query else "--model ctm"
            lgm("simulate", *model.split(), "--rows", count, "--out", path)
        if query:
            trained(run, files[rows], f"--target y --likelihood logistic --max-iterations 4 {options}")
        commands = [
            pass_command(run, path, query) if query else training(scratch, path, options)(1, 0)
            for path in files.values()
        ]
        rounds = [list(map(measure, commands)) for _ in range(3)]
        ratio = statistics.median(large[0] / small[0] for small, large in rounds)
        (_, small), (_, large) = rounds[0]
        report(f"{name}, {rows:,} rows and ten times as many", f"{ratio:.2f}x the time; {small:.0f} and {large:.0f} MB")
