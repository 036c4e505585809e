"""Prints, as Markdown, GLM coefficients and standard errors beside those of statsmodels and of lme4's glmer.

It needs pandas and statsmodels, and Rscript with lme4.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import ROOT, lgm

GLMER = """
fit <- lme4::glmer(late ~ hour + kilomiles + (1 | carrier), read.csv(commandArgs(TRUE)[1]), binomial, nAGQ = 9)
cat(t(coef(summary(fit))[, 1:2]), attr(lme4::VarCorr(fit)$carrier, "stddev"))
"""


def fit(data: Path, target: str, features: list[str], options: str) -> Any:
    flat = f"--prior-sd 1000 --intercept-sd 1000 --tolerance 1e-8 --force {options}".split()
    out = data.with_suffix(".h5")
    return lgm("train", "--data", data, "--target", target, "--features", ",".join(features), "--out", out, *flat)


def print_rows(title: str, ours: Any, means: Any, errors: Any) -> None:
    for each, mean, error in zip(ours["coefficients"], means, errors, strict=False):
        print(f"| {title} | {each['name']} | {each['mean']:.5g} | {mean:.5g} | {each['sd']:.4g} | {error:.4g} |")
        title = ""


def main(data: Path) -> None:
    visits = pd.read_csv(ROOT / "data/randhie/train.csv")
    flights = pd.read_csv(ROOT / "data/flights/train.csv.gz", nrows=20000)
    flights = flights.assign(hour=flights.sched_dep / 60, kilomiles=flights.distance / 1000)
    days = flights.groupby(["month", "day"]).agg(late=("late", "sum"), n=("late", "size"), hour=("hour", "mean"))
    days = days.reset_index().assign(log_flights=lambda table: np.log(table.n))
    families = sm.families
    poisson = smf.glm("late ~ month + hour", days, family=families.Poisson(), offset=days.log_flights)
    gamma = smf.glm("air_time ~ hour + kilomiles", flights, family=families.Gamma(families.links.Log()))
    cases = [
        ("poisson --offset log_flights", days, poisson),
        ("negative-binomial", visits, smf.negativebinomial("mdvis ~ lncoins + disea", visits)),
        ("probit", flights, smf.probit("late ~ hour + kilomiles", flights)),
        ("gamma", flights, gamma),
    ]
    for likelihood, table, model in cases:
        table.to_csv(data, index=False)
        features = model.exog_names[1:3]
        theirs = model.fit(method="newton", disp=False)
        ours = fit(data, model.endog_names, features, f"--likelihood {likelihood}")
        print_rows(f"`{likelihood}`", ours, theirs.params, theirs.bse)

    flights.to_csv(data, index=False)
    *estimates, sd = map(float, subprocess.check_output(["Rscript", "-e", GLMER, data]).split())
    ours = fit(data, "late", ["hour", "kilomiles"], "--likelihood logistic --random carrier")
    print_rows("`logistic --random carrier`", ours, estimates[::2], estimates[1::2])
    print(f"| | sd of carriers | {ours['hyperparameters']['random_sd[carrier]']:.4g} | {sd:.4g} | | |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch) / "data.csv")
