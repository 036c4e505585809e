"""GPs beside GPyTorch and GPflow."""

import functools
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from harness import FLIGHT_FEATURES, ROOT, json_lines, lgm, pass_command, peer, report, split, trained

FLIGHTS = ROOT / "data/flights"
TRAIN, TEST = split(FLIGHTS)
ROWS = 250_000
DELAY = f"--target arr_delay --features {FLIGHT_FEATURES}"
PEER_ON_DELAY = ["--train", TRAIN, "--test", TEST, *DELAY.split(), "--batch", 2048]
SHARES_OF_BUDGET = (10, 14, 20, 28, 40, 80)
LARGER_SHARES = (7, 5, 3.5, 2.5, 1)
PRECISIONS = {"double": "float64", "mixed": "float32"}

Curve = list[tuple[float, float]]
"""Seconds and test NLPD."""


@dataclass
class Case:
    name: str
    folder: Path
    model: str
    budget: float
    tuning: dict[str, str]
    """The peers' own, for each objective."""


RATES = {"elbo": "--lr 0.05 --natural-lr 0.1", "direct": "--lr 0.03"}
CASES = [
    Case("flights, arr_delay", FLIGHTS, DELAY, 240, {name: f"{rate} --batch 2048" for name, rate in RATES.items()}),
    Case("flights, late", FLIGHTS, f"--target late --features {FLIGHT_FEATURES} --likelihood probit", 45, RATES),
]


PUBLIC_SETS: dict[str, Path] = {}


def add_public_sets(folder: Path) -> None:
    rates = {"elbo": "--lr 0.08 --natural-lr 0.2", "direct": "--lr 0.05"}
    CASES.append(Case("kin40k", folder / "kin40k", "--target y --inducing 512", 60, rates))
    PUBLIC_SETS.update({name: folder / name for name in ("kin40k", "protein", "elevators", "pol")})


@functools.cache
def gpflow_passes(dtype: str) -> dict[str, float]:
    """The faster of its graph and XLA, for each method."""
    lines = [line for xla in ([], ["--xla"]) for line in peer("gp_gpflow.py", *PEER_ON_DELAY, "--dtype", dtype, *xla)]
    return {method: min(x["wall_s"] for x in lines if x["method"] == method) for method in ("svgp", "sgpr", "predict")}


def against(ours: float, peers: dict[str, float]) -> str:
    return f"lgm {ours:.3f} s; " + ", ".join(
        f"{name} {theirs:.2f} s ({theirs / ours:.1f}x)" for name, theirs in peers.items()
    )


def passes(scratch: Path) -> None:
    run = scratch / "run.h5"
    for inducing in (256, 512):
        trained(run, TRAIN, f"{DELAY} --model gp --inducing {inducing} --max-iterations 4")
        for precision, dtype in PRECISIONS.items():
            rounds = [json_lines(*pass_command(run, TRAIN, f"elbo all {precision}"), "gemm")[0] for _ in range(3)]
            ours = sorted(rounds, key=lambda found: found["seconds"] * found["gemm_flops"])[1]
            name = f"GP pass, M = {inducing}, {'mixed' if ours['is_single'] else 'double'}"
            flops = 4 * ROWS * inducing**2 / ours["seconds"]  # Whitening 1, variance and dK 2, curvature 1.
            report(
                name, f"{flops / 1e9:.0f} of {ours['gemm_flops'] / 1e9:.0f} GFLOP/s: {flops / ours['gemm_flops']:.0%}"
            )
            if inducing == 256:
                torch = peer("gp_gpytorch.py", *PEER_ON_DELAY, "--time-pass", "--dtype", dtype)[-1]["wall_s"]
                flow = gpflow_passes(dtype)
                report(name, against(ours["seconds"], {"GPyTorch": torch, "SVGP": flow["svgp"], "SGPR": flow["sgpr"]}))


def wall_seconds(*words: object) -> float:
    began = time.perf_counter()
    lgm(*words)
    return time.perf_counter() - began


def predictions(scratch: Path) -> None:
    """Ours is the whole command, from HDF5 to HDF5. The peers' rows are in memory."""
    run, rows = scratch / "run.h5", scratch / "rows.h5"
    trained(run, TRAIN, f"{DELAY} --model gp --max-iterations 4")
    lgm("convert", "--data", TRAIN, "--ignore", "arr_delay,late,carrier,origin", "--out", rows)
    for precision, torch in zip(PRECISIONS, peer("gpytorch_predict.py", TRAIN, FLIGHT_FEATURES, 256), strict=True):
        words = ["predict", run, "--data", rows, "--precision", precision, "--out", scratch / "out.h5"]
        ours = sorted(wall_seconds(*words) for _ in range(5))[2]
        peers = {"GPyTorch": torch["wall_s"], "GPflow": gpflow_passes(torch["dtype"])["predict"]}
        report(f"predict, {precision}", against(ours, peers))


def our_curve(run: Path, case: Case, choices: str, goal: float) -> Curve:
    """Each point is a run of its own, timed as a whole. The longest comes first, and is lengthened to reach `goal`."""
    train, test = split(case.folder)

    def point(share: float) -> tuple[float, float]:
        options = f"{case.model} --model gp {choices} --time-limit {case.budget / share}s --force".split()
        seconds = wall_seconds("train", "--data", train, "--out", run, *options)
        return seconds, lgm("evaluate", run, "--data", test)["risk_bayes"]

    curve = [point(share) for share in SHARES_OF_BUDGET]
    for share in LARGER_SHARES:
        if curve[0][1] > goal:
            curve.insert(0, point(share))
    return curve


def sooner(ours: Curve, budget: float, goal: float) -> str:
    """By the shortest run from which on all beat the goal."""
    beating = list(itertools.takewhile(lambda point: point[1] <= goal, ours))
    return f"{budget / beating[-1][0]:.1f}x sooner" if beating else f"not reached: {ours[0][1]:.4f}"


def peer_curves(case: Case, objective: str) -> dict[str, Curve]:
    train, test = split(case.folder)
    options = [
        "--train",
        train,
        "--test",
        test,
        *f"{case.model} {case.tuning[objective]}".split(),
        "--budget",
        case.budget,
    ]
    lines: dict[str, Any] = {"GPyTorch": peer("gp_gpytorch.py", *options, "--objective", objective)[1:]}
    if objective == "elbo":
        lines["GPflow"] = peer("gp_gpflow.py", *options)
    return {name: [(line["wall_s"], line["nlpd"]) for line in found] for name, found in lines.items()}


def training(scratch: Path) -> None:
    figure, panels = plt.subplots(2, len(CASES), figsize=(3.6 * len(CASES), 5.6), layout="constrained", sharex="col")
    for column, case in enumerate(CASES):
        for axes, objective in zip(panels[:, column], case.tuning, strict=True):
            peers = peer_curves(case, objective)
            goals = {name: curve[-1][1] for name, curve in peers.items()}
            ours = our_curve(scratch / "run.h5", case, f"--objective {objective}", min(goals.values()))
            seconds, nlpd = ours[-len(SHARES_OF_BUDGET)]
            texts = ", ".join(f"{name} {goal:.4f} ({sooner(ours, case.budget, goal)})" for name, goal in goals.items())
            report(f"{case.name}, {objective}", f"lgm {nlpd:.4f} in {seconds:.1f} s; in {case.budget} s {texts}")
            for name, curve in ({"lgm": ours} | peers).items():
                axes.semilogx(*zip(*curve, strict=True), "o-", markersize=3, label=name)
            axes.set(title=f"{case.name}, {objective}", xlabel="seconds", ylabel="test NLPD")
    panels[0, 0].legend(frameon=False)
    figure.savefig(ROOT / "build/test-loss.png", dpi=90)


def precision(scratch: Path) -> None:
    """M = 128, to the end or 300 iterations. Another seed shows how much is the luck of the minibatches."""

    def risk(case: Case, objective: str, choice: str) -> float:
        run, (train, test) = scratch / f"{choice}.h5", split(case.folder)
        model = f"{case.model.removesuffix(' --inducing 512')} --model gp --inducing 128 --objective {objective}"
        trained(run, train, f"{model} --max-iterations 300 --precision {choice}")
        return float(lgm("evaluate", run, "--data", test)["risk_bayes"])

    with ThreadPoolExecutor(2) as pool:
        others = [Case(name, folder, "--target y", 0, {}) for name, folder in PUBLIC_SETS.items() if name != "kin40k"]
        for case, objective in itertools.product(CASES + others, RATES):
            exact, mixed, seeded = pool.map(functools.partial(risk, case, objective), [*PRECISIONS, "double --seed 1"])
            report(
                f"{case.name}, {objective}",
                f"double {exact:.4f}; mixed {mixed - exact:+.1e}; another seed {seeded - exact:+.1e}",
            )
