"""Projects the efficiency of a GP's whole passes on many ranks, from measured parts.

    seconds(P) = row_seconds * most rows of a rank + serial + margin * ceil(log2 P) * (latency + bytes / bandwidth)

`bytes` are those of a pass's request and sums. A tree that sends them whole at each level is the plainest way that an
MPI could choose. The network is measured between hosts in network namespaces, which needs root and iproute2.
`margin` is the most by which those runs exceed the model.
"""

import json
import math
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import PROGRAM, ROOT, lgm, report

HOSTS = ROOT / "tests/tools/test-hosts"
WHOLE_PASSES = "--target y --likelihood logistic --model gp --fix all --tolerance 1e-300 --inducing-init first"
INDUCING, ROWS, BLOCK_ROWS = 1024, 10**9, 512


def bytes_of_pass(inducing: int) -> float:
    """Two triangles of doubles out, and one of 32-byte sums back."""
    return (16 + 32) * inducing * (inducing + 3) / 2


@dataclass
class Network:
    latency: float
    bandwidth: float
    margin: float = 1

    def seconds(self, ranks: int, inducing: int) -> float:
        return self.margin * math.ceil(math.log2(ranks)) * (self.latency + bytes_of_pass(inducing) / self.bandwidth)


def per_pass(scratch: Path, data: Path, inducing: int, launcher: list[object]) -> dict[str, float]:
    """The first rank's seconds by activity. The difference of two runs leaves out what happens once."""
    words = [*launcher, PROGRAM, "train", "--json", "--force", "--out", scratch / "run.h5", "--data", data]
    words += [*WHOLE_PASSES.split(), "--inducing", inducing, "--max-iterations"]

    def run(iterations: int) -> Any:
        return json.loads(subprocess.run([*map(str, words), str(iterations)], capture_output=True, check=True).stdout)

    short, long = run(1), run(9)
    passes = long["passes"] - short["passes"]
    return {name: (long["time"][name] - short["time"][name]) / passes for name in ("compute", "step", "communication")}


@contextmanager
def hosts(scratch: Path, rate: str | None) -> Iterator[None]:
    subprocess.run([HOSTS, "up", scratch / "hosts", "4"], check=True)
    try:
        for host in range(1, 5) if rate else []:
            shaping = f"tc qdisc add dev eth0 root tbf rate {rate} burst 256kb latency 100ms"
            subprocess.run([HOSTS, "exec", scratch / "hosts", f"host{host}", *shaping.split()], check=True)
        yield
    finally:
        subprocess.run([HOSTS, "down", scratch / "hosts"], check=True)


def measured_network(scratch: Path, data: Path, rate: str | None) -> Network:
    """Fitted on two hosts at two sizes, and then checked at a larger size and on more hosts."""

    def seconds(ranks: int, inducing: int) -> float:
        return per_pass(scratch, data, inducing, [HOSTS, "mpirun", scratch / "hosts", "-n", ranks])["communication"]

    with hosts(scratch, rate):
        sizes = (8, 512)
        slope, latency = np.polyfit([bytes_of_pass(size) for size in sizes], [seconds(2, size) for size in sizes], 1)
        network = Network(latency, 1 / slope)
        checks = {ranks: (seconds(ranks, INDUCING), network.seconds(ranks, INDUCING)) for ranks in (2, 3, 4)}
    network.margin = max(1, *(found / modelled for found, modelled in checks.values()))
    texts = (f"{ranks} hosts {found:.3f} s (model {modelled:.3f})" for ranks, (found, modelled) in checks.items())
    report(f"TCP, limit {rate}", f"{1e6 * latency:.0f} us, {1e-6 / slope:.0f} MB/s; " + ", ".join(texts))
    return network


def project(scratch: Path) -> None:
    few, many = 2048, 40_000
    for rows in (few, many):
        lgm("simulate", "--dimensions", 8, "--likelihood", "logistic", "--rows", rows, "--out", scratch / f"{rows}.h5")
    large = per_pass(scratch, scratch / f"{many}.h5", INDUCING, [])
    row_seconds = large["compute"] / many
    serial = large["step"]
    report(
        f"parts at M = {INDUCING}",
        f"{1e6 * row_seconds:.1f} us a row, {serial:.3f} s serial, {bytes_of_pass(INDUCING) / 1e6:.0f} MB",
    )

    for rate in (None, "1gbit"):
        network = measured_network(scratch, scratch / f"{few}.h5", rate)
        texts = []
        for ranks in (16, 64, 256, 1024, 4096):
            most_rows = math.ceil(ROWS / BLOCK_ROWS / ranks) * BLOCK_ROWS
            seconds = row_seconds * most_rows + serial + network.seconds(ranks, INDUCING)
            texts.append(f"{ranks}: {seconds:.1f} s, {row_seconds * ROWS / ranks / seconds:.1%}")
        report(f"projection, limit {rate}", "; ".join(texts))
