"""Small simulated tables for the tests of formulas."""

import numpy as np
import pandas as pd


def simulated(rows=400, groups=60, seed=0, path="rows.csv"):
    """It has something for every kind of term to find, and writes the graph of `area` to graph.csv."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": random.normal(3, 2, rows).round(3),
            "u": random.random(rows).round(3),
            "v": random.random(rows).round(3),
            "a": random.choice(["p", "q", "r"], rows),
            "b": random.choice(["m", "n"], rows),
            "g": random.permutation(np.arange(rows) % groups),
            "h": random.integers(12, size=rows),
            "t": random.integers(15, size=rows),
            "area": random.integers(20, size=rows),
            "w": random.integers(1, 4, size=rows),
        }
    )
    x, u, v, a, g, h, t, area = (table[name].to_numpy() for name in "x u v a g h t area".split())
    f = 0.2 * x + 0.5 * (a == "q") + np.sin(2 * np.pi * u) + np.cos(4 * v) * u
    f += random.normal(0, 0.6, groups)[g] + random.normal(0, 0.25, groups)[g] * (x - 3) + random.normal(0, 0.5, 12)[h]
    f += random.normal(0, 0.3, 15).cumsum()[t] + np.sin(area / 3) / 2 + random.normal(0, 0.3, 20)[area]
    f -= f.mean()
    table["y"] = (10 + 3 * (f + random.normal(0, 0.5, rows))).round(4)
    table["heavy"] = (f + 0.3 * random.standard_t(3, rows)).round(4)
    table["label"] = (f > random.logistic(size=rows)).astype(int)
    table["count"] = random.poisson(np.exp(f / 2 + 0.5) * random.gamma(3, 1 / 3, rows))
    table["amount"] = (np.exp(f / 2) * random.gamma(4, 1 / 4, rows)).round(5)
    table.to_csv(path, index=False)
    pd.DataFrame({"area": range(20), "neighbour": range(1, 21)}).to_csv("graph.csv", index=False)
    return table


def formula(text):
    return f"--formula '{text}'"


def components(summary):
    return {each["name"]: each["estimate"] for each in summary["variance_components"]}


def by_name(summary, key="mean"):
    return {each["name"]: each[key] for each in summary["coefficients"]}
