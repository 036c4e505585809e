"""Classes, ranks, zeros, shares, censored times and changing noise, through the whole program."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from laws import LAWS, log_density, log_interval
from manual import examples
from program import ROOT, evaluate, lgm, predict, refusal, result_bits, train, train_at_known_theta
from scipy import special, stats

import lgm as package
from lgm import report

GP = "--model gp --inducing 8 --features x"
CASES = {
    "categorical": ("kind", "--likelihood categorical"),
    "ordinal": ("kind", "--likelihood ordinal --classes low,mid,high"),
    "ordinal-probit": ("rank", "--likelihood ordinal-probit"),
    "weibull": ("time", "--likelihood weibull --event seen"),
    "lognormal": ("time", "--likelihood lognormal --left-censored below --upper top"),
    "censored": ("time", "--transform log --event seen"),
    "known noise": ("y", "--noise-column variance"),
    "beta": ("share", "--likelihood beta"),
    "beta-binomial": ("successes", "--likelihood beta-binomial"),
    "tweedie": ("amount", "--likelihood tweedie"),
    "zero-inflated": ("count", "--likelihood zero-inflated-negative-binomial"),
    "hurdle": ("count", "--likelihood hurdle-poisson"),
    "cloglog": ("seen", "--likelihood cloglog"),
    "linear variance": ("count", "--likelihood negative-binomial-1"),
    "ordered-beta": ("closed", "--likelihood ordered-beta"),
    "hurdle-gamma": ("amount", "--likelihood hurdle-gamma"),
    "unused classes": ("kind", "--likelihood ordinal --classes none,low,mid,rare,high,top"),
    "scale": ("y", "--formula-scale '~ x'"),
    "zero": ("count", "--likelihood hurdle-poisson --formula-zero '~ x'"),
}


def table(rows=240):
    random = np.random.default_rng(0)
    x, g = random.uniform(-2, 2, rows), random.integers(6, size=rows)
    f = x + 0.5 * random.normal(size=6)[g]
    rank = np.digitize(1.5 * f + random.logistic(size=rows), [-1, 1])
    time = np.exp(f + 0.5 * random.normal(size=rows))
    columns = {"x": x, "g": [f"g{k}" for k in g], "rank": rank, "kind": np.array(["low", "mid", "high"])[rank]}
    columns |= {"time": time, "seen": 1 * (random.random(rows) < 0.8), "below": 1 * (np.arange(rows) % 7 == 0)}
    columns |= {"top": np.where(np.arange(rows) % 7 == 1, 1.5 * time, np.nan), "variance": np.exp(x)}
    columns |= {"y": 10 + 3 * f + np.exp(x / 2) * random.normal(size=rows), "n": random.integers(5, 20, rows)}
    columns["share"] = random.beta(8 * special.expit(f), 8 * special.expit(-f))
    columns["successes"] = random.binomial(columns["n"], columns["share"])
    columns["amount"] = random.gamma(random.poisson(2 * np.exp(f / 2)), np.exp(f / 2) / 2)
    counts = random.negative_binomial(3, 3 / (3 + np.exp(1 + f / 2)))
    found = pd.DataFrame(columns).assign(count=counts * (random.random(rows) > special.expit(x - 1)))
    found["closed"] = np.choose(np.digitize(f + random.logistic(size=rows), [-2, 2]), [0, found.share, 1])
    found.to_csv("rows.csv", index=False)
    return found


def options_of(case, model):
    target, options = CASES[case]
    if model == "formula":
        target = "cbind(successes, n - successes)" if case == "beta-binomial" else target
        return f"{options} --formula '{target} ~ x + (1 | g)'"
    options += " --trials n" * (case == "beta-binomial")
    if model == "glm" and "--formula" in options:
        return f"{options} --formula '{target} ~ x'"
    return f"{options} --target {target} {GP if model == 'gp' else '--features x'}"


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("model", ["glm", "formula", "gp"])
def test_each_target_works_under_both_objectives(case, model):
    table()
    risks = {}
    for objective in ("elbo", "direct"):
        summary = train("rows.csv", options_of(case, model), "--tolerance 1e-3 --objective", objective)
        assert summary["status"] == "converged"
        scores = evaluate("rows.csv")
        assert scores["risk_bayes"] == pytest.approx(-predict("rows.csv")["log_density"].mean())
        assert scores["risk_bayes"] < scores["risk_2a"]
        risks[objective] = scores["risk_bayes"]
    assert risks["direct"] < risks["elbo"] + 0.03


@pytest.mark.parametrize(
    ("case", "model", "rows", "more"),
    [
        ("categorical", "formula", 240, ""),
        ("categorical", "glm", 1200, "--objective direct"),
        ("categorical", "gp", 240, ""),
        ("categorical", "gp", 1500, "--tolerance 1e-2"),
        ("categorical", "gp", 3400, "--tolerance 1e-2 --objective direct"),
        ("scale", "gp", 240, "--objective direct"),
        ("zero", "formula", 240, ""),
        ("ordinal", "formula", 240, ""),
        ("weibull", "gp", 240, ""),
        ("tweedie", "glm", 240, ""),
        ("cloglog", "formula", 240, ""),
        ("linear variance", "gp", 240, "--objective direct"),
        ("ordered-beta", "formula", 240, ""),
        ("hurdle-gamma", "formula", 240, "--formula-zero '~ x'"),
        ("unused classes", "formula", 240, ""),
    ],
)
def test_ranks_threads_and_stops_change_no_bit(case, model, rows, more):
    table(rows)
    total = train("rows.csv", options_of(case, model), more, "--max-iterations 12", out="alone.h5")["iteration"]
    train("rows.csv", options_of(case, model), more, "--max-iterations 1 --threads 2", ranks=2)
    for ranks, iterations in [(3, max(2, total // 2)), (0, 12)]:
        lgm(f"resume run.h5 --max-iterations {iterations}", ranks=ranks)
    assert result_bits("run.h5") == result_bits("alone.h5")


@pytest.mark.parametrize("case", ["categorical", "ordinal"])
@pytest.mark.parametrize("model", ["formula", "gp"])
def test_each_class_has_its_probability(case, model):
    rows = table()
    classes = train("rows.csv", options_of(case, model))["classes"]
    assert classes == (["low", "mid", "high"] if case == "ordinal" else ["high", "low", "mid"])
    found, scores = predict("rows.csv", ranks=2), evaluate("rows.csv")
    probabilities = np.column_stack([found[f"p_{name}"] for name in classes])
    observed = rows.kind.map(classes.index).to_numpy()
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-7)
    assert probabilities[rows.index, observed] == pytest.approx(np.exp(found["log_density"]), abs=1e-6)
    assert (found["likeliest"] == probabilities.argmax(1)).all() and (found["observed"] == observed).all()
    assert scores["error_rate"] == pytest.approx((found["likeliest"] != observed).mean())
    assert "Calibration" in report.page([package.open("run.h5")], package.Predictions("predictions.csv"))
    assert np.isfinite(package.open("run.h5").draws(5)).all()
    if case == "ordinal":
        assert (predict("rows.csv", "--quantiles 0.5")["q0.5"] == (probabilities.cumsum(1) < 0.5).sum(1)).all()


@pytest.mark.parametrize("likelihood", ["categorical", "ordinal"])
def test_two_classes_are_a_logistic_model(likelihood):
    table()
    logistic = train("rows.csv", "--formula 'seen ~ x + s(y)' --likelihood logistic --posterior dense")
    expected = predict("rows.csv")
    found = train("rows.csv", "--formula 'seen ~ x + s(y)' --likelihood", likelihood)
    assert found["objective"] == pytest.approx(logistic["objective"], abs=2e-3)
    assert predict("rows.csv")["p_1"] == pytest.approx(expected["p_1"], abs=1e-3)


@pytest.mark.parametrize("case", ["weibull", "lognormal", "censored"])
def test_a_censored_row_has_the_probability_of_its_interval(case):
    rows = table()
    train("rows.csv", options_of(case, "formula"))
    learned = train_at_known_theta("rows.csv")["hyperparameters"]
    found = predict("rows.csv", "--survival-at 0,0.5,3 --quantiles 0.3")
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    weights /= weights.sum()
    f = found["latent_mean"] + found["latent_sd"] * nodes[:, None]
    law = (
        LAWS["lognormal"](f, {"scale": learned["noise_variance"] ** 0.5})
        if case == "censored"
        else LAWS[case](f, learned)
    )
    low, high = rows.time.to_numpy(), np.where(rows.seen == 1, rows.time, np.inf)
    if case == "lognormal":
        low, high = np.where(rows.below == 1, 0, rows.time), rows.top.fillna(rows.time).to_numpy()
    log_p = np.where(low == high, log_density(law, low), log_interval(law, low, high))
    assert found["log_density"] == pytest.approx(np.log(weights @ np.exp(log_p)), abs=1e-7)
    assert found["cdf"] == pytest.approx(weights @ law.cdf(high), abs=1e-7)
    assert found["cdf_below"] == pytest.approx(weights @ law.cdf(low), abs=1e-7)
    for time in (0, 0.5, 3):
        assert found[f"survival_{time}"] == pytest.approx(weights @ law.sf(time), abs=1e-7)
    assert weights @ law.cdf(found["q0.3"]) == pytest.approx(0.3, abs=1e-7)
    assert "rmse" not in evaluate("rows.csv")
    rows[["x", "g"]].to_csv("new.csv", index=False)
    assert predict("new.csv", "--survival-at 3")["survival_3"] == pytest.approx(found["survival_3"])


def test_a_known_noise_gives_weighted_least_squares():
    rows = table()
    summary = train("rows.csv", "--formula 'y ~ x' --noise-column variance")
    design = np.c_[np.ones(len(rows)), rows.x]
    covariance = np.linalg.inv(design.T / rows.variance.to_numpy() @ design)
    assert package.open("run.h5").covariance.to_numpy() == pytest.approx(covariance, rel=1e-6)
    means = [each["mean"] for each in summary["coefficients"]]
    assert means == pytest.approx(covariance @ design.T @ (rows.y / rows.variance), rel=1e-6)
    found = predict("rows.csv", "--quantiles 0.9")
    assert found["sd"] ** 2 == pytest.approx(rows.variance.to_numpy() + found["latent_sd"] ** 2)
    assert found["q0.9"] == pytest.approx(stats.norm.ppf(0.9, found["mean"], found["sd"]))
    rows[["x"]].to_csv("new.csv", index=False)
    assert predict("new.csv")["sd"] == pytest.approx(found["latent_sd"])


@pytest.mark.parametrize("model", ["formula", "gp"])
def test_a_changing_noise_is_found_in_the_datas_units(model):
    rows = table(1000)
    rows.assign(y=100 * (rows.x + np.exp(rows.x / 2) * np.random.default_rng(1).normal(size=1000))).to_csv(
        "rows.csv", index=False
    )
    train("rows.csv", options_of("scale", model))
    found = predict("rows.csv", "--quantiles 0.05,0.95")
    assert found["scale:latent_mean"] == pytest.approx(np.log(100) + rows.x.to_numpy() / 2, abs=0.2)
    assert found["q0.95"] - found["q0.05"] == pytest.approx(2 * 1.645 * found["sd"], rel=0.02)
    assert stats.kstest(found["cdf"], "uniform").pvalue > 0.05


def test_the_terms_of_each_function_add_up_to_it():
    table(120)
    words = "--likelihood zero-inflated-negative-binomial --formula 'count ~ x + (1 | g)' --formula-zero '~ x'"
    summary = train("rows.csv", words, "--formula-scale '~ 1' --intercept-sd 0.3 --fix prior --tolerance 1")
    names = [each["name"] for each in summary["coefficients"]]
    assert names == ["(intercept)", "x", "scale:(intercept)", "zero:(intercept)", "zero:x"]
    found = predict("rows.csv", "--terms")
    assert found["term:(intercept)"] + found["term:x"] + found["term:(1 | g)"] == pytest.approx(found["latent_mean"])
    assert found["term:zero:(intercept)"] + found["term:zero:x"] == pytest.approx(found["zero:latent_mean"])


def test_a_gp_of_several_functions_can_grow_from_an_earlier_run():
    table()
    earlier = train("rows.csv", options_of("categorical", "gp"), out="small.h5")
    grown = train("rows.csv", "--init small.h5 --inducing 12")
    assert grown["weights"] == 36 and grown["objective"] < earlier["objective"] + 0.1


@pytest.mark.parametrize(
    ("target", "likelihoods", "best"),
    [
        ("rank", "categorical,ordinal", "ordinal"),
        ("count", "poisson,negative-binomial,zero-inflated-negative-binomial", "zero-inflated-negative-binomial"),
        ("share", "gaussian,beta", "beta"),
        ("amount", "tweedie,hurdle-gamma", "tweedie"),
        ("time", "gamma,weibull,lognormal", "lognormal"),
    ],
)
def test_select_finds_the_likelihood(target, likelihoods, best):
    table(1500)
    words = f"select --json --out run.h5 --data rows.csv --target {target} --features x,g --folds 3 --likelihood"
    assert json.loads(lgm(words, likelihoods).stdout)["likelihood"] == best


@pytest.mark.parametrize(
    ("case", "model"),
    [("categorical", "glm"), ("categorical", "gp"), ("ordinal", "glm"), ("hurdle", "glm"), ("zero", "formula")],
)
def test_a_discrete_target_is_certified(case, model):
    table(3000)
    train("rows.csv", options_of(case, model), "--certifiable --tolerance 1e-2")
    bound = json.loads(lgm("certify run.h5 --json --smoothing 0.01").stdout)["risk_certificate"]
    smoothed = -np.log(0.99 * np.exp(predict("rows.csv")["log_density"]) + 0.01).mean()
    assert smoothed < bound < smoothed + 0.6


def test_a_density_without_a_limit_is_not_certified():
    table()
    train("rows.csv", options_of("beta", "glm"))
    assert "known limit on the density" in " ".join(lgm("certify run.h5").stdout.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target kind --likelihood ordinal", "List high, low, mid from the lowest"),
        ("--target kind --likelihood ordinal --classes low,high", "rows.csv:"),
        ("--target kind --likelihood categorical --classes low,mid,high,top", "no row does"),
        ("--target kind --likelihood logistic", "--likelihood categorical"),
        ("--target kind", "categorical or ordinal"),
        ("--target y --likelihood categorical", "--likelihood gaussian"),
        ("--target amount --likelihood gamma", "tweedie"),
        ("--target amount --likelihood gamma", "hurdle-gamma"),
        ("--target closed --likelihood beta", "ordered-beta"),
        ("--target time --likelihood ordered-beta", "a number from 0 to 1"),
        ("--target seen --likelihood ordered-beta", "0 or 1 in every row"),
        ("--target y --likelihood cloglog", "needs two labels"),
        ("--target share --likelihood negative-binomial-1", "a whole number"),
        ("--target count --likelihood truncated-poisson", "hurdle- in place of truncated-"),
        ("--formula 'n ~ x' --likelihood truncated-poisson --formula-zero '~ x'", "zero-inflated and hurdle"),
        ("--target share --likelihood poisson", "beta"),
        ("--target seen --likelihood beta", "beta-binomial"),
        ("--target successes --likelihood beta-binomial", "needs --trials"),
        ("--target time --likelihood weibull --event rank", "needs 0 or 1"),
        ("--target time --likelihood gamma --event seen", "weibull, lognormal and gaussian"),
        ("--target time --event seen --left-censored below", "censored in two ways"),
        ("--target time --upper share", "lower end of the interval"),
        ("--target y --noise-column variance --objective joint --model gp", "one noise variance"),
        ("--target share --likelihood beta --smoothing 0.1", "largest density"),
        ("--target kind --likelihood categorical --objective collapsed", "Use elbo or direct"),
        ("--target kind --likelihood categorical --offset y", "no offset"),
        ("--target y --formula-scale '~ x'", "as a --formula too"),
        ("--target y --model gp --formula-scale '~ g'", "write '~ .'"),
        ("--formula 'y ~ x' --formula-scale 'x'", "--formula-scale must start with ~"),
        ("--formula 'y ~ x' --formula-scale '~ x +'", "--formula-scale"),
        ("--formula 'y ~ x' --formula-scale '~ y'", "which is also the target"),
        ("--formula 'y ~ x' --formula-zero '~ x'", "zero-inflated and hurdle"),
        ("--formula 'count ~ x' --likelihood poisson --formula-scale '~ x'", "a noise or a dispersion"),
        ("--formula 'time ~ x' --likelihood weibull --formula-scale '~ x'", "Use lognormal"),
        ("--formula 'rank ~ 0 + x' --likelihood ordinal", "first threshold"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(options, message):
    table()
    assert message in refusal("train --out run.h5 --data rows.csv", options, "--features x" * ("--target" in options))


def test_the_examples_of_the_manual():
    Path("data").symlink_to(ROOT / "data")
    for command in "".join(examples("guides/likelihoods.md", "sh")).replace("\\\n", "").splitlines():
        assert "converged" in lgm(command.removeprefix("lgm ")).stdout


def test_a_certifiable_gp_of_several_functions_ends_as_soon_as_another():
    table()
    options = options_of("categorical", "gp") + " --fix all"
    plain, certifiable = (train("rows.csv", options, more) for more in ("", "--certifiable"))
    assert certifiable["status"] == "converged" and certifiable["iteration"] <= plain["iteration"] + 1


def test_python_has_the_covariance_of_groups_beside_an_indicator_of_gaps():
    rows = table()
    rows.assign(x=rows.x.where(rows.index % 7 > 0)).to_csv("rows.csv", index=False)
    options = "--target y --features x --random g --missing impute --indicate-missing --posterior"
    found = []
    for form in ("sparse", "dense"):
        train("rows.csv", options, form)
        found.append(package.open("run.h5").covariance)
    assert found[0].loc[found[1].index, found[1].columns].to_numpy() == pytest.approx(found[1].to_numpy(), abs=1e-3)
