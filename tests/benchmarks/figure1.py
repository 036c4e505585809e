"""One document, three objectives, three risks: the experiment of Figure 1 in Sheth and Khardon (2017)."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from harness import lgm

TOPICS, WORDS, TRAINING_WORDS, TEST_WORDS, TRIALS, ITERATIONS = 10, 25, 100, 1000, 30, 200
OBJECTIVES = {"elbo": "2A", "collapsed": "2Bi", "direct": "2D"}
RISKS = ("risk_2a", "risk_gibbs", "risk_bayes")


def trial(scratch: Path, seed: int) -> Any:
    """Summed test losses by objective, risk and iteration. A run that has ended keeps its last values."""
    random = np.random.default_rng(seed)
    topics = 0.999 * random.dirichlet(np.ones(WORDS), TOPICS) + 0.001 / WORDS
    covariance = np.eye(TOPICS - 1) + 1
    weights = np.exp([*random.multivariate_normal(np.zeros(TOPICS - 1), covariance, method="cholesky"), 0])
    np.savetxt(scratch / "topics", topics)
    np.savetxt(scratch / "covariance", covariance)
    for name, tokens in (("train", TRAINING_WORDS), ("test", TEST_WORDS)):
        counts = random.multinomial(tokens, weights @ topics / weights.sum())
        (scratch / name).write_text(f"{WORDS} {' '.join(f'{word}:{count}' for word, count in enumerate(counts))}\n")
    files = {
        "--data": "train",
        "--test": "test",
        "--topics-init": "topics",
        "--prior-covariance": "covariance",
        "--out": "run.h5",
    }
    options = [word for option, name in files.items() for word in (option, scratch / name)]
    curves = []
    for objective in OBJECTIVES:
        lgm(
            "train",
            "--model",
            "ctm",
            "--fix",
            "all",
            "--objective",
            objective,
            "--max-iterations",
            ITERATIONS,
            "--force",
            *options,
        )
        with h5py.File(scratch / "run.h5") as file:
            risks = np.array([file[f"trajectory/test_{risk}"] for risk in RISKS])
        curves.append(np.pad(risks, ((0, 0), (0, ITERATIONS - risks.shape[1])), mode="edge"))
    return TEST_WORDS * np.array(curves)


def all_trials() -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        return np.array([trial(Path(scratch), seed) for seed in range(TRIALS)])


def print_table(final: Any) -> None:
    print(f"| trained on | {' | '.join(f'`{risk}`' for risk in RISKS)} |\n|{' --- |' * 4}")
    for row, (objective, name) in enumerate(OBJECTIVES.items()):
        cells = []
        for column in range(len(RISKS)):
            losses = final[:, row, column] - (row != column) * final[:, column, column]
            cells.append(f"{losses.mean():{'+' if row != column else ''}.1f} ± {losses.std(ddof=1) / TRIALS**0.5:.1f}")
        print(f"| `{objective}` ({name}) | {' | '.join(cells)} |")


def draw(curves: Any, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3), layout="constrained")
    iterations = np.arange(1, 21)
    for column, (axes, risk) in enumerate(zip(figure.subplots(1, 3), RISKS, strict=True)):
        for row, ((objective, name), colour) in enumerate(zip(OBJECTIVES.items(), "bgr", strict=True)):
            losses = curves[:, row, column, : len(iterations)]
            mean, sd = losses.mean(0), losses.std(0)
            axes.plot(iterations, mean, colour, linestyle=["-", "-", "--"][row], label=f"{objective} ({name})")
            axes.fill_between(iterations, mean - sd, mean + sd, color=colour, alpha=0.12, linewidth=0)
        axes.set(title=risk, xlabel="iteration", xticks=[1, 5, 10, 15, 20])
    figure.axes[0].set_ylabel(f"loss on {TEST_WORDS} test words")
    figure.axes[2].legend()
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    found = all_trials()
    print_table(found[..., -1])
    draw(found, sys.argv[1])
