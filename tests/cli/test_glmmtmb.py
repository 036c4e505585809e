"""Fits beside those of glmmTMB, which tests/data/glmmtmb.R stored."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
from program import FAULTS, FLIGHTS, RANDHIE, ROOT, SHARED, needs_shared, predict, train

import lgm as package

FITS = json.loads((ROOT / "tests/data/glmmtmb.json").read_text())
OF_R_PACKAGES = ("Salamanders", "Owls", "cbpp")
OPTIONS = {"ziformula": "--formula-zero", "dispformula": "--formula-scale"}
SHARES = FAULTS / "shares-with-ends.csv"


@functools.cache
def table(name):
    if name in OF_R_PACKAGES:
        return pd.read_csv(SHARED.parent / f"reference/r/{name}.csv")
    if name == "shares":
        return pd.read_csv(SHARES)
    if name == "delays":
        flights = pd.read_csv(FLIGHTS / "train.csv.gz", nrows=1500)
        return flights.assign(delay=flights.arr_delay.clip(0), time=flights.sched_dep / 1440)
    if name == "days":
        flights = pd.read_csv(FLIGHTS / "train.csv.gz").query("month == 1 and origin == 'EWR'")
        return flights.groupby(["carrier", "day"], as_index=False).late.mean()
    visits = pd.read_csv(RANDHIE / "train.csv", nrows=1500)
    return visits.query("mdvis > 0") if name == "patients" else visits.assign(any=1 * (visits.mdvis > 0))


def beside_glmmtmb(fit):
    """Our estimates and sds under glmmTMB's names and on its scales, beside its own."""
    table(fit["table"]).to_csv("rows.csv", index=False)
    further = [f"{OPTIONS[name]} '{text}'" for name, text in dict(fit["further"]).items() if text != "~1"]
    summary = train("rows.csv", f"--formula '{fit['formula']}' --likelihood {fit['likelihood']}", *further, ranks=2)
    assert summary["status"] == "converged"
    found = pd.DataFrame(summary["coefficients"]).set_index("name")[["mean", "sd"]]
    for each in summary["variance_components"]:
        if not each["name"].startswith(("random_sd", "zero_probability")):
            ends = np.array([each["estimate"], each["upper_95"]])
            centre, upper = np.log(ends) if each["name"] == "dispersion" else ends
            found.loc[each["name"].replace("dispersion", "scale:(intercept)")] = centre, (upper - centre) / 1.96
    if fit["likelihood"].endswith("-1"):  # glmmTMB's parameter is phi, which is 1 / dispersion.
        found.loc[found.index.str.startswith("scale:"), "mean"] *= -1
    for ours, theirs in [("=", ""), ("(intercept)", "(Intercept)"), ("zero:", "zi:"), ("scale:", "disp:")]:
        found.index = found.index.str.replace(ours, theirs)
    assert set(found.index) == set(fit["estimates"])
    return found.assign(estimate=pd.Series(fit["estimates"]), error=pd.Series(fit["standard_errors"]))


def case(fit):
    name = " ".join([fit["table"], fit["likelihood"], *fit["further"]])
    return pytest.param(fit, id=name, marks=[needs_shared] * (fit["table"] in OF_R_PACKAGES))


@pytest.mark.parametrize("fit", [*map(case, FITS)])
def test_estimates_and_standard_errors_are_those_of_glmmtmb(fit):
    # The shares have no 0, so the maximum of the likelihood has a lower cutpoint of minus infinity.
    found = beside_glmmtmb(fit).query("error < 1000")
    assert ((found["mean"] - found.estimate).abs() / found.error).max() < 0.15
    assert (found.sd / found.error - 1).abs().max() < 0.07


@pytest.mark.parametrize("model", ["--formula 'share ~ x'", "--target share --features x --model gp --inducing 8"])
@pytest.mark.parametrize("has_ones", [True, False])
def test_an_end_that_no_share_has_is_improbable(model, has_ones):
    table("shares").query("share < 1 or @has_ones").to_csv("rows.csv", index=False)
    assert train("rows.csv", model, "--likelihood ordered-beta")["status"] == "converged"
    pd.DataFrame({"x": 0, "share": [0, 1]}).to_csv("ends.csv", index=False)
    of_zero, of_one = np.exp(predict("ends.csv")["log_density"])
    assert 0 < of_zero < 0.01
    assert of_one == pytest.approx(0.0587, rel=0.2) if has_ones else 0 < of_one < 0.01  # The figure is glmmTMB's.


def test_a_cutpoint_takes_a_hyperprior():
    prior = "--hyperprior 'lower_cutpoint ~ normal(-8, 0.1)'"
    train(SHARES, "--formula 'share ~ x' --likelihood ordered-beta", prior)
    found = package.open("run.h5").variance_components.loc["lower_cutpoint"]
    assert found[["lower_95", "estimate", "upper_95"]].tolist() == pytest.approx([-8.196, -8, -7.804], abs=0.02)


def test_the_estimators_take_these_likelihoods():
    visits = table("visits")
    x = visits[["lncoins", "disea"]]
    chances = package.GLMClassifier(likelihood="cloglog").fit(x, visits["any"]).predict_proba(x)[:, 1]
    assert chances.mean() == pytest.approx(visits["any"].mean(), rel=0.01)
    for likelihood in ("negative-binomial-1", "hurdle-gamma", "ordered-beta"):
        y = (visits.mdvis / 8).clip(0, 1) if likelihood == "ordered-beta" else visits.mdvis
        means = package.GLMRegressor(likelihood=likelihood).fit(x, y).predict(x)
        assert means.mean() == pytest.approx(y.mean(), rel=0.03)
