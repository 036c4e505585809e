"""Writes target_losses.json: expected losses from SciPy's densities, on grids far finer than lgm's own.

PYTHONPATH=tests/cli build/venv/bin/python tests/data/target_losses.py
"""

import itertools
import json
from pathlib import Path

import numpy as np
from laws import LAWS, log_density, log_interval
from scipy import special, stats

RANDOM = np.random.default_rng(0)
# Each case has a likelihood, its parameters, and some targets. A pair is a censored target's interval.
ZERO, SIZE = {"zero_probability": 0.3}, {"dispersion": 1.7}
CUTS = {"cutpoint1": 0, "cutpoint2": 0.4, "cutpoint3": 3}
ENDS = {"dispersion": 12, "lower_cutpoint": -1.5, "upper_cutpoint": 2.5}
TIMES = [0.05, 2, (0.3, np.inf), (20, np.inf), (-np.inf, 0.02), (-np.inf, 3), (1, 1.5), (9, 12)]
CASES = [
    ("ordinal", CUTS, [0, 1, 2, 3]),
    ("ordinal-probit", CUTS, [0, 1, 2, 3]),
    ("weibull", {"scale": 0.8}, TIMES),
    ("lognormal", {"scale": 0.6}, TIMES),
    ("gaussian", {"noise_variance": 0.3}, [1, (2, np.inf), (-np.inf, -9), (0, 0.1), (-9, -7)]),
    ("beta", {"dispersion": 12}, [1e-6, 0.4, 0.99]),
    ("beta", {"dispersion": 0.5}, [0.2]),
    ("beta-binomial", {"dispersion": 6, "trials": 30}, [0, 7, 30]),
    ("tweedie", {"dispersion": 0.6, "power": 1.5}, [0, 0.01, 3, 60]),
    ("tweedie", {"dispersion": 30, "power": 1.8}, [20]),
    ("tweedie", {"dispersion": 1, "power": 1.1}, [2.5]),
    ("zero-inflated-poisson", ZERO, [0, 1, 40]),
    ("zero-inflated-poisson", {"zero_probability": 0.002}, [0]),
    ("zero-inflated-negative-binomial", SIZE | ZERO, [0, 1, 40]),
    ("hurdle-poisson", ZERO, [0, 1, 40]),
    ("hurdle-negative-binomial", SIZE | ZERO, [0, 1, 40]),
    ("cloglog", {}, [0, 1]),
    ("cloglog", {"trials": 30}, [0, 7, 30]),
    ("negative-binomial-1", SIZE, [0, 1, 2, 40]),
    # At a low mean, these counts give p(y | f) N(f) two modes.
    ("negative-binomial-1", {"dispersion": 0.3}, [60, 100, 130, 400]),
    ("negative-binomial-1", {"dispersion": 3}, [70, 100]),
    ("zero-inflated-negative-binomial-1", SIZE | ZERO, [0, 1, 40]),
    ("hurdle-negative-binomial-1", SIZE | ZERO, [0, 1, 40]),
    ("truncated-poisson", {}, [1, 40]),
    ("truncated-negative-binomial", SIZE, [1, 40]),
    ("truncated-negative-binomial-1", SIZE, [1, 40]),
    ("hurdle-gamma", SIZE | ZERO, [0, 0.1, 9]),
    ("ordered-beta", ENDS, [0, 1e-6, 0.4, 0.99, 1]),
]
NESTED = [
    ("gaussian", {"noise_variance": 0.3}, [0.5, 6, (1, np.inf)], ["scale"]),
    ("student-t", {"noise_variance": 0.3, "dof": 4}, [0.5, 6], ["scale"]),
    ("lognormal", {"scale": 0.6}, [2, (3, np.inf)], ["scale"]),
    ("gamma", SIZE, [0.1, 9], ["scale"]),
    ("negative-binomial", SIZE, [0, 25], ["scale"]),
    ("beta", {"dispersion": 12}, [0.9], ["scale"]),
    ("beta-binomial", {"dispersion": 6, "trials": 30}, [7], ["scale"]),
    ("tweedie", {"dispersion": 0.6, "power": 1.5}, [0, 3], ["scale"]),
    ("zero-inflated-poisson", ZERO, [0, 5], ["zero"]),
    ("hurdle-negative-binomial", SIZE | ZERO, [0, 5], ["zero"]),
    ("zero-inflated-negative-binomial", SIZE | ZERO, [0, 5], ["scale", "zero"]),
]
# These draw their covariances last, so that a new case changes no other.
LAST_NESTED = [
    ("negative-binomial-1", SIZE, [0, 25], ["scale"]),
    ("hurdle-negative-binomial-1", SIZE | ZERO, [5], ["scale"]),
    ("truncated-negative-binomial", SIZE, [3], ["scale"]),
    ("hurdle-gamma", SIZE | ZERO, [0, 3], ["zero"]),
    ("hurdle-gamma", SIZE | ZERO, [3], ["scale", "zero"]),
    ("ordered-beta", ENDS, [0, 0.9, 1], ["scale"]),
]


def grid(dimensions, spacing, reach):
    axis = np.arange(-reach, reach + spacing / 2, spacing)
    z = np.array(list(itertools.product(axis, repeat=dimensions)))
    return z, dimensions * np.log(spacing / np.sqrt(2 * np.pi)) - (z**2).sum(1) / 2


def losses(log_p, log_weights):
    """Far out, where the weight is negligible, SciPy's arithmetic can fail."""
    kept = np.isfinite(log_p)
    assert np.exp(log_weights[~kept]).sum() < 1e-13
    gibbs = -np.exp(log_weights[kept]) @ log_p[kept]
    return {"gibbs": gibbs, "bayes": -special.logsumexp(log_weights[kept] + log_p[kept])}


def unbounded(p):
    if "cutpoint1" in p:
        return np.log(np.diff(list(p.values()))).tolist()
    scales = {"zero_probability": special.logit, "power": lambda value: special.logit(value - 1)}
    scales |= {"lower_cutpoint": float, "upper_cutpoint": lambda value: np.log(value - p["lower_cutpoint"])}
    return [scales.get(name, np.log)(value) for name, value in p.items() if name != "trials"]


def row(likelihood, p, y, mean, covariance, functions=()):
    z, log_weights = grid(len(mean), *{1: (0.005, 25), 2: (0.125, 10), 3: (0.35, 7.7)}[len(mean)])
    f, *further = (mean + z @ np.linalg.cholesky(covariance).T).T
    varied, first = dict(p), next(iter(p), None)
    for name, g in zip(functions, further, strict=True):
        if name == "zero":
            varied["zero_probability"] = special.expit(special.logit(p["zero_probability"]) + g)
        else:
            varied[first] = p[first] * np.exp(g * (2 if first == "noise_variance" else 1))
    with np.errstate(all="ignore"):
        law = LAWS[likelihood](f, varied)
        log_p = log_interval(law, *y) if isinstance(y, tuple) else log_density(law, np.array(y))
    ends = [end if np.isfinite(end) else None for end in (y if isinstance(y, tuple) else (y, y))]
    target = {"lower": ends[0], "upper": ends[1], "trials": p.get("trials", 1), "functions": list(functions)}
    latent = {"mean": list(mean), "covariance": np.asarray(covariance).tolist()}
    return {"likelihood": likelihood, "parameters": unbounded(p)} | target | latent | losses(log_p, log_weights)


def random_covariance(size, sd):
    root = np.eye(size) + 0.5 * RANDOM.normal(size=(size, size))
    root *= sd / np.linalg.norm(root, axis=1, keepdims=True)
    return (0.9 * root @ root.T + 0.1 * sd**2 * np.eye(size)).round(8)


def nested_rows(cases):
    return [
        row(name, p, y, [0.5, 0.2, -0.3][: 1 + len(functions)], random_covariance(1 + len(functions), sd), functions)
        for name, p, targets, functions in cases
        for y in targets
        for sd in (0.03, 0.2, 0.5)
    ]


def softmax_row(classes, sd, is_independent):
    """Two logits have a grid, and more have 2^20 scrambled Sobol points."""
    size = classes - (not is_independent)
    mean, y = (2 * RANDOM.normal(size=size)).round(2), int(RANDOM.integers(classes))
    spreads = (sd * RANDOM.uniform(0.5, 1, size)).round(2)
    covariance = np.diag(spreads**2) if is_independent else random_covariance(size, sd)
    if size <= 3:
        z, log_weights = grid(size, 0.15 if size == 3 else 0.05, 8)
    else:
        z = stats.norm.ppf(stats.qmc.Sobol(size, seed=0, bits=52).random_base2(20))
        log_weights = np.full(len(z), -np.log(len(z)))
    logits = mean + z @ np.linalg.cholesky(covariance).T
    logits = logits if is_independent else np.c_[np.zeros(len(z)), logits]
    case = {"likelihood": "categorical", "class": y, "is_independent": is_independent}
    latent = {"mean": mean.tolist(), "covariance": covariance.tolist()}
    return case | latent | losses(logits[:, y] - special.logsumexp(logits, axis=1), log_weights)


rows = [
    row(likelihood, p, y, [mean], [[variance]])
    for likelihood, p, targets in CASES
    for y in targets
    for mean, variance in [(0.3, 1e-4), (1.5, 0.05), (-1, 0.7), (0.5, 3), (-6, 0.2), (4, 0.2)]
]
rows += nested_rows(NESTED)
rows += [softmax_row(classes, sd, True) for classes, sd in itertools.product((2, 3), (0.03, 0.3, 1, 3, 6))]
rows += [softmax_row(classes, sd, True) for classes, sd in itertools.product((6, 26), (0.3, 1))]
rows += [softmax_row(classes, sd, False) for classes, sd in itertools.product((2, 3, 6, 26), (0.1, 0.3, 1))]
rows += nested_rows(LAST_NESTED)
lines = ",\n".join(json.dumps(each, separators=(",", ":")) for each in rows)
Path(__file__).with_suffix(".json").write_text(f"[\n{lines}\n]\n")
