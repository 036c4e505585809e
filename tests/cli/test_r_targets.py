"""Ranks, classes, zeros, times, shares and changing noise beside the fits of R."""

import json

import numpy as np
import pandas as pd
import pytest
from program import SHARED, needs_shared, predict, train
from scipy import linalg, special, stats

import lgm as package

FOLDER = SHARED.parent / "reference/r"
pytestmark = needs_shared
SALAMANDERS = "count ~ spp + mined + (1 | site)"
OWLS = "SiblingNegotiation ~ FoodTreatment + SexParent + offset(logBroodSize) + (1 | Nest)"
MODELS = {
    "salamanders_zip": (SALAMANDERS, "zero-inflated-poisson"),
    "salamanders_hurdle": (SALAMANDERS, "hurdle-poisson --formula-zero ~mined"),
    "owls_zip": (OWLS, "zero-inflated-poisson"),
    "owls_zinb": (OWLS, "zero-inflated-negative-binomial"),
    "cbpp_betabinomial": (
        "cbind(incidence, size - incidence) ~ period + (1 | herd)",
        "beta-binomial --categorical period",
    ),
    "housing_polr": ("ordered(Sat_rank) ~ Infl + Type + Cont", "ordinal --weights Freq"),
    "wine_clm": ("rating ~ temp + contact", "ordinal"),
    "wine_clm_probit": ("rating ~ temp + contact", "ordinal-probit"),
    "housing_multinom": ("Sat ~ Infl + Type + Cont", "categorical --weights Freq"),
    "lung_weibull": ("Surv(time, dead) ~ age + sex", "weibull"),
    "lung_lognormal": ("time ~ age + sex", "lognormal --event dead"),
    "lung_exponential": ("time ~ age + sex", "weibull --event dead --fix scale"),
    "tweedie": ("y ~ x + (1 | g)", "tweedie"),
    "beta": ("y ~ x + (1 | g)", "beta"),
    "sleepstudy_location_scale": ("Reaction ~ Days + (1 | Subject)", "gaussian --formula-scale ~Days"),
}


def fit(name, formula, likelihood):
    """The summary, and our estimates and standard errors beside R's. R's scale is a log variance."""
    reference = json.loads((FOLDER / "fits.json").read_text())["models"][name]
    summary = train(FOLDER / reference["data"], f"--formula '{formula}' --likelihood {likelihood}")
    assert summary["status"] == "converged"
    table = pd.DataFrame(summary["coefficients"]).set_index("name")[["mean", "sd"]]
    table.loc[table.index.str.startswith("scale:")] *= 2
    for ours, theirs in [("=", ""), ("(intercept)", "(Intercept)"), ("zero:", "zi:"), ("scale:", "disp:")]:
        table.index = table.index.str.replace(ours, theirs)
    if "Log(scale)" in reference["estimates"]:
        scale = package.open("run.h5").variance_components.loc["scale"]
        table.loc["Log(scale)"] = np.log(scale["estimate"]), np.log(scale["upper_95"] / scale["estimate"]) / 1.96
    assert set(table.index) == set(reference["estimates"])
    return summary, table.assign(
        estimate=pd.Series(reference["estimates"]), error=pd.Series(reference["standard_errors"])
    )


def distances(table, ours="mean", theirs="estimate"):
    return (table[ours] - table[theirs]).abs() / table["error"]


def sampled_means(centre, shape, log_posterior):
    """By importance sampling from a t distribution."""
    proposal = stats.multivariate_t(centre, 1.1 * shape, df=20, seed=0)
    draws = proposal.rvs(30_000)
    weights = special.softmax(log_posterior(draws) - proposal.logpdf(draws))
    assert 1 / (weights @ weights) > 1000
    return weights @ draws


@pytest.mark.parametrize("name", MODELS)
def test_estimates_and_standard_errors_are_those_of_r(name):
    _, table = fit(name, *MODELS[name])
    assert distances(table, "sd", "error").max() < 0.15
    assert distances(table).drop("Log(scale)", errors="ignore").max() < 0.15


def lies_between_mode_and_mean(table):
    return ((table["mean"] - table["estimate"]) * (table["exact"] - table["mean"]) > 0).all()


@pytest.mark.parametrize("likelihood", ["weibull", "lognormal"])
def test_a_survival_scale_lies_between_the_mode_and_the_exact_posteriors_mean(likelihood):
    _, table = fit(f"lung_{likelihood}", *MODELS[f"lung_{likelihood}"])
    rows = pd.read_csv(FOLDER / "lung.csv")
    design, errors = np.c_[np.ones(len(rows)), rows.age, rows.sex], {"weibull": stats.gumbel_l, "lognormal": stats.norm}
    centre = table["mean"].to_numpy()
    shape = linalg.block_diag(package.open("run.h5").covariance.to_numpy(), table["sd"]["Log(scale)"] ** 2)

    def log_posterior(draws):
        z = (np.log(rows.time.to_numpy()) - draws[:, :3] @ design.T) / np.exp(draws[:, 3:])
        return np.where(rows.dead, errors[likelihood].logpdf(z) - draws[:, 3:], errors[likelihood].logsf(z)).sum(1)

    table["exact"] = sampled_means(centre, shape, log_posterior)
    assert lies_between_mode_and_mean(table.loc[["Log(scale)"]])
    assert distances(table, "mean", "exact").max() < 0.15 < distances(table, "estimate", "exact").max()


def test_with_small_classes_the_means_are_the_exact_posteriors_and_not_the_mode():
    summary, table = fit("fgl_multinom", "type ~ Na + Mg + Al", "categorical --prior-sd 100 --intercept-sd 100")
    rows = pd.read_csv(FOLDER / "fgl.csv")
    design, classes = np.c_[np.ones(len(rows)), rows[["Na", "Mg", "Al"]]], rows.type.map(summary["classes"].index)

    def log_posterior(draws):
        total = np.zeros(len(draws))
        for x, y in zip(design, classes, strict=True):
            logits = np.c_[np.zeros(len(draws)), draws.reshape(len(draws), 5, 4) @ x]
            total += logits[:, y] - np.logaddexp.reduce(logits, axis=1)
        return total

    table["exact"] = sampled_means(table["mean"], package.open("run.h5").covariance, log_posterior)
    assert distances(table, "mean", "exact").max() < 0.15 < distances(table, "estimate", "exact").max()
    assert distances(table, "sd", "error").max() < 0.15


def test_with_few_judges_the_estimates_lie_between_the_mode_and_the_exact_posteriors_mean():
    summary, table = fit("wine_clmm", "rating ~ temp + contact + (1 | judge)", "ordinal")
    rows = pd.read_csv(FOLDER / "wine.csv")
    design, of_judge = np.c_[rows.temp == "warm", rows.contact == "yes"], pd.get_dummies(rows.judge).to_numpy(float)
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)

    def log_posterior(draws):
        cuts = np.c_[np.full(len(draws), -np.inf), draws[:, 2:], np.full(len(draws), np.inf)]
        low, high = (cuts[:, rows.rating - side] - draws[:, :2] @ design.T for side in (1, 0))
        likelihoods = 0
        for node, weight in zip(nodes * summary["hyperparameters"]["random_sd[judge]"], weights, strict=True):
            chances = (special.expit(high - node) - special.expit(low - node)).clip(1e-30)
            likelihoods += weight * np.exp(np.log(chances) @ of_judge)
        return np.log(likelihoods).sum(1)

    table["exact"] = sampled_means(table["mean"], package.open("run.h5").covariance, log_posterior)
    assert lies_between_mode_and_mean(table)
    assert distances(table, "sd", "error").max() < 0.15


@pytest.mark.slow
def test_the_counts_agree_where_the_zeros_are_barely_identified():
    _, table = fit("salamanders_zinb", SALAMANDERS, "zero-inflated-negative-binomial --formula-zero ~mined")
    assert distances(table).filter(like="spp").max() < 0.15
    assert distances(table).max() < 0.6


@pytest.mark.parametrize(
    "options",
    ["--formula 'accel ~ s(times)' --formula-scale '~ s(times)'", "--target accel --model gp --formula-scale '~ .'"],
)
def test_the_motorcycle_is_quiet_before_the_impact(options):
    train(FOLDER / "mcycle.csv", options)
    found, times = predict(FOLDER / "mcycle.csv"), pd.read_csv(FOLDER / "mcycle.csv").times
    assert 1.3 < np.median(found["sd"][times < 14]) < 2.5 and np.median(found["sd"][times.between(20, 40)]) > 20
