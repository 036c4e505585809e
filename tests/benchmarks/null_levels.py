"""How often `anova` rejects a true null hypothesis at the 5% level. It prints one JSON line for each design."""

import argparse
import json
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import lgm

Random = np.random.Generator


def split_plot(random: Random, plot_sd: float = 0.7) -> pd.DataFrame:
    """Twelve plots in three arms, each with four subplots, of which a tenth are lost."""
    plot, dose = np.divmod(np.arange(48), 4)
    y = random.normal(0, plot_sd, 12)[plot] + random.normal(size=48)
    return pd.DataFrame({"y": y, "plot": plot, "arm": plot % 3, "dose": dose})[random.random(48) > 0.1]


def groups(random: Random, sd: float) -> pd.DataFrame:
    """Forty groups of six rows, in which only z has an effect."""
    g, (x, z) = np.arange(240) // 6, random.random((2, 240))
    f = np.sin(6 * z) + random.normal(0, sd, 40)[g]
    targets = {
        "y": f + random.normal(size=240),
        "label": f > random.logistic(size=240),
        "count": random.poisson(np.exp(f)),
    }
    return pd.DataFrame({"g": g, "x": x, "z": z, "arm": g % 2} | targets)


PLOTS = "y ~ factor(arm) * factor(dose) + (1 | plot)"
# The data, the formula, the other options, and the term under test.
DESIGNS: dict[str, tuple[Callable[[Random], pd.DataFrame], str, dict[str, Any], str]] = {
    "whole plots": (split_plot, PLOTS, {}, "arm"),
    "whole plots of a small sd": (lambda random: split_plot(random, 0.25), PLOTS, {}, "arm"),
    "subplots": (split_plot, PLOTS, {}, "arm:dose"),
    "binary groups": (
        lambda random: groups(random, 1),
        "label ~ arm + s(z) + (1 | g)",
        {"likelihood": "logistic"},
        "arm",
    ),
    "clusters": (lambda random: groups(random, 1), "y ~ arm + z", {"cluster": "g"}, "arm"),
    "smooth": (lambda random: groups(random, 0), "y ~ s(x) + s(z)", {}, "s(x)"),
    "smooth of counts": (lambda random: groups(random, 0), "count ~ s(x) + s(z)", {"likelihood": "poisson"}, "s(x)"),
    "variance": (lambda random: groups(random, 0), "y ~ poly(z, 4) + (1 | g)", {}, "(1 | g)"),
    "variance of slopes": (lambda random: groups(random, 1), "y ~ poly(z, 4) + x + (x | g)", {}, "random_sd[x | g]"),
    "binary variance": (
        lambda random: groups(random, 0),
        "label ~ poly(z, 3) + (1 | g)",
        {"likelihood": "logistic"},
        "(1 | g)",
    ),
}


def p_value(design: str, seed: int) -> float:
    simulate, formula, options, term = DESIGNS[design]
    table = simulate(np.random.default_rng([seed, list(DESIGNS).index(design)]))
    kind = "random" if "|" in term else "smooth" if "(" in term else "fixed"
    run = lgm.fit(formula, table, **options)
    return float(run.anova(data=table, tests=kind).loc[term, "p"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.designs:
        found = np.array([p_value(name, seed) for seed in range(arguments.runs)])
        print(
            json.dumps({"design": name, "level": (found < 0.05).mean(), "failed": int(np.isnan(found).sum())}),
            flush=True,
        )
