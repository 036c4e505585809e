"""Draws many training sets from known populations, and holds what `lgm certify` promises to the true risks."""

import argparse
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import lgm
from numpy.typing import NDArray

Array = NDArray[np.float64]
ALPHA = 0.01
BOUNDED = f"--target y --certifiable --smoothing {ALPHA} --objective collapsed --max-eigenvalue 1"
INPUTS = np.random.default_rng(0).uniform(-2, 2, (500, 2))  # Each is equally likely.


@dataclass
class Truth:
    risk: float
    least_risk: float  # Of any predictor, so the excess over it is no less than that over the best weights.
    error: float | None = None


def smoothed(ratio: Array) -> Array:
    return np.asarray(-np.log((1 - ALPHA) * ratio + ALPHA))


def fit_rows(x: Array, y: Array, options: str, run: Path) -> tuple[Any, Any]:
    """The run's summary, and its predictions for the whole population."""
    train, inputs, out = (run.with_name(name) for name in ("train.csv", "inputs.csv", "predictions.csv"))
    np.savetxt(train, np.column_stack([x, y]), delimiter=",", header="u,v,y", comments="")
    np.savetxt(inputs, INPUTS, delimiter=",", header="u,v", comments="")
    summary = lgm("train", "--force", "--data", train, "--out", run, *f"{BOUNDED} {options}".split())
    lgm("predict", run, "--data", inputs, "--out", out)
    return summary, np.genfromtxt(out, delimiter=",", names=True)


def two_classes(latent: Array, options: str, rng: np.random.Generator, rows: int, run: Path) -> Truth:
    chance = 1 / (1 + np.exp(-latent))
    picked = rng.integers(len(INPUTS), size=rows)
    labels = (rng.random(rows) < chance[picked]).astype(float)
    said = fit_rows(INPUTS[picked], labels, f"--likelihood logistic {options}", run)[1]["mean"]

    def risk(p: Array) -> float:
        return float(np.mean(chance * smoothed(p) + (1 - chance) * smoothed(1 - p)))

    best = np.clip((chance * (1 + ALPHA) - ALPHA) / (1 - ALPHA), 0, 1)
    return Truth(risk(said), risk(best), float(np.mean(np.where(said > 0.5, 1 - chance, chance))))


def real_target(latent: Array, options: str, rng: np.random.Generator, rows: int, run: Path) -> Truth:
    picked = rng.integers(len(INPUTS), size=rows)
    summary, said = fit_rows(INPUTS[picked], latent[picked] + rng.normal(size=rows), options, run)
    noise_sd = np.sqrt(summary["hyperparameters"]["noise_variance"])
    steps = np.linspace(-8, 8, 321)[:, None]
    weights = np.exp(-(steps**2) / 2)

    def risk(mean: Array, sd: Array) -> float:
        ratio = noise_sd / sd * np.exp(-(((latent + steps - mean) / sd) ** 2) / 2)
        return float((weights * smoothed(ratio)).sum(axis=0).mean() / weights.sum())

    return Truth(
        risk(said["mean"], said["sd"]), min(risk(latent, noise_sd * wider) for wider in np.geomspace(1, 10, 40))
    )


def one_document(rng: np.random.Generator, rows: int, run: Path) -> Truth:
    topics = 0.9 * np.random.default_rng(0).dirichlet(np.full(200, 0.05), 4) + 0.1 / 200
    chances = np.array([0.7, 0.15, 0.1, 0.05]) @ topics
    counts = rng.multinomial(rows, chances)
    given, document = run.with_name("topics.txt"), run.with_name("document.ldac")
    np.savetxt(given, topics)
    pairs = [f"{word}:{counts[word]}" for word in np.flatnonzero(counts)]
    document.write_text(f"{len(pairs)} {' '.join(pairs)}\n")
    options = "--force --model ctm --fix all --certifiable".split()
    summary = lgm("train", *options, "--topics-init", given, "--data", document, "--out", run)
    said = np.array([topic["share"] for topic in summary["topics"]]) @ topics
    return Truth(float(-chances @ np.log(said)), float(-chances @ np.log(chances)))


LINEAR = 0.5 + INPUTS @ [2, -1]
CURVED = 3 * np.sin(1.5 * INPUTS[:, 0]) + INPUTS[:, 1]
GP = "--model gp --inducing 12"
MODELS: dict[str, Callable[[np.random.Generator, int, Path], Truth]] = {
    "logistic GLM": partial(two_classes, LINEAR, ""),
    "gaussian GLM": partial(real_target, LINEAR, ""),
    "logistic GP": partial(two_classes, CURVED, GP),
    "gaussian GP": partial(real_target, CURVED, GP),
    "topic model": one_document,
}


def measure(model: str, samples: int, rows: int) -> dict[str, float]:
    found: dict[str, list[float]] = {}
    for seed in range(samples):
        with tempfile.TemporaryDirectory() as scratch:
            run = Path(scratch) / "run.h5"
            truth = MODELS[model](np.random.default_rng(seed), rows, run)
            promised = lgm("certify", run)
        figures = {
            "risk": truth.risk,
            "risk_certificate": promised["risk_certificate"],
            "risk_failures": truth.risk > promised["risk_certificate"],
            "vacuous": promised["details"]["risk_certificate"]["vacuous"],
            "excess": truth.risk - truth.least_risk,
            "excess_risk_bound": promised["excess_risk_bound"],
            "excess_bound_missing": promised["excess_risk_bound"] is None,
        }
        if truth.error is not None:
            figures |= {"error": truth.error, "error_certificate": promised["error_certificate"]}
            figures["error_failures"] = truth.error > promised["error_certificate"]
        for name, value in figures.items():
            found.setdefault(name, []).extend([] if value is None else [float(value)])
    return {name: float(np.mean(values)) for name, values in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--rows", type=int, default=2500)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    for model in arguments.models:
        print(json.dumps({"model": model} | measure(model, arguments.samples, arguments.rows)), flush=True)


if __name__ == "__main__":
    main()
