"""Likelihoods, weights, offsets, trials and transforms, against SciPy's distributions and simulated truth."""

import json
from pathlib import Path

import numpy as np
import pytest
from laws import LAWS, can_be_simulated, is_discrete, log_density, step_at
from program import RANDHIE, choices, coefficients, evaluate, lgm, predict, read_table, train, write_table
from scipy import special, stats

every_likelihood = pytest.mark.parametrize("likelihood", [*filter(can_be_simulated, choices()["train --likelihood"])])


def simulated(options, out="data.csv", **how):
    lgm("simulate --out", out, options, **how)
    return json.loads(Path(f"{out}.truth.json").read_text())


@every_likelihood
def test_simulated_rows_follow_the_truth_and_training_finds_it(likelihood):
    truth = simulated(f"--likelihood {likelihood} --rows 20000 --dimensions 3 --latent --seed 4", ranks=2)
    table, weights = read_table("data.csv"), np.array([*truth["coefficients"].values()])
    assert table["f"] == pytest.approx(weights[0] + np.column_stack([table[f"x{d}"] for d in "123"]) @ weights[1:])
    law = LAWS[likelihood](table["f"], truth["hyperparameters"])
    spread = step_at(law, table["y"]) * np.random.default_rng(0).random(20000)
    assert stats.kstest(law.cdf(table["y"]) - spread, "uniform").pvalue > 1e-3

    summary = train("data.csv", f"--target y --ignore f --likelihood {likelihood}")
    assert np.abs((coefficients(summary)[:4] - weights) / coefficients(summary, "sd")[:4]).max() < 4
    for name in set(truth["hyperparameters"]) - {"prior_sd"}:
        assert summary["hyperparameters"][name] == pytest.approx(truth["hyperparameters"][name], rel=0.15)


@every_likelihood
@pytest.mark.parametrize("model", ["glm", "gp --inducing 5"])
def test_predictions_are_those_of_the_mixture(likelihood, model):
    simulated(f"--likelihood {likelihood} --rows 40 --dimensions 1 --seed 2")
    learned = train("data.csv", f"--target y --likelihood {likelihood} --model {model}").get("hyperparameters", {})
    found, y = predict("data.csv", "--quantiles 0.05,0.95", ranks=2), read_table("data.csv")["y"]
    nodes = np.linspace(-12, 12, 401)  # Gauss-Hermite nodes would be too far apart where f has an sd above 2.
    weights = special.softmax(-(nodes**2) / 2)
    law = LAWS[likelihood](found["latent_mean"] + found["latent_sd"] * nodes[:, None], learned)
    assert found["log_density"] == pytest.approx(np.log(weights @ np.exp(log_density(law, y))), abs=1e-6)
    assert found["mean"] == pytest.approx(weights @ law.mean(), rel=1e-6)
    if learned.get("dof", 3) > 2:
        assert found["sd"] ** 2 == pytest.approx(weights @ (law.var() + (law.mean() - found["mean"]) ** 2), rel=1e-6)
    for level in (0.05, 0.95):
        quantile = found[f"q{level}"]
        if (likelihood, model) == ("gaussian", "glm"):
            # The noise was estimated from 40 rows, so the interval is that of lm.
            assert quantile == pytest.approx(stats.t.ppf(level, 38, found["mean"], found["sd"]), abs=1e-3)
        elif is_discrete(law):
            assert (weights @ law.cdf(quantile - 1) < level).all() and (weights @ law.cdf(quantile) >= level).all()
        else:
            reached = weights @ law.cdf(quantile)
            assert np.clip(level, reached - weights @ step_at(law, quantile), reached) == pytest.approx(level, abs=1e-6)
    scores = evaluate("data.csv")
    assert scores["risk_bayes"] == pytest.approx(-found["log_density"].mean())
    if "coverage_90" in scores:
        assert scores["coverage_90"] == pytest.approx(((found["q0.05"] <= y) & (y <= found["q0.95"])).mean())


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic", "negative-binomial"])
def test_intervals_cover_the_truth(likelihood):
    covered = []
    for seed in range(6):
        truth = simulated(f"--likelihood {likelihood} --rows 3000 --dimensions 99 --prior-sd 0.1 --seed {seed}")
        summary = train("data.csv", f"--target y --likelihood {likelihood} --prior-sd 0.1 --no-standardize")
        covered += [c["lower_95"] < truth["coefficients"][c["name"]] < c["upper_95"] for c in summary["coefficients"]]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.027)  # Three standard errors.


def test_simulation_depends_on_the_seed_and_the_row_alone():
    options = "--model gp --inducing 30 --dimensions 2 --latent"
    truth = simulated(f"{options} --rows 5000", "one.csv")
    assert simulated(f"{options} --rows 5000", "three.csv.gz", ranks=3) == truth
    simulated(f"{options} --rows 100 --first-row 4900", "tail.csv")
    one = read_table("one.csv")
    assert one["y"].tolist() == read_table("three.csv.gz")["y"].tolist()
    assert one["y"][4900:] == pytest.approx(read_table("tail.csv")["y"])
    assert simulated(f"{options} --rows 1 --seed 1") != truth
    train("one.csv", "--target y --ignore f --model gp --inducing 30")
    assert np.std(predict("one.csv")["mean"] - one["f"]) < 0.08


@pytest.mark.parametrize(
    "options",
    [
        "--likelihood gaussian --transform asinh",
        "--likelihood negative-binomial --prior-sd auto",
        "--likelihood poisson --objective direct",
        "--model gp --inducing-init z.csv --fix kernel,inducing",
    ],
)
def test_a_weight_of_two_is_the_row_twice(options):
    random = np.random.default_rng(3)
    x = random.normal(size=200)
    y, weight = random.poisson(np.exp(3 + x / 2 + random.normal(size=200) / 2)), random.integers(0, 3, 200)
    write_table("z.csv", x=[-1, 0, 1])
    options += " --target y --tolerance 1e-9"
    repeated = train(write_table("repeated.csv", x=x.repeat(weight), y=y.repeat(weight)), options)
    expected = predict("z.csv")
    weighted = train(write_table("weighted.csv", x=x, y=y, w=weight), options, "--weights w", ranks=2)
    assert weighted["objective"] == pytest.approx(repeated["objective"], rel=1e-8)
    for name, values in predict("z.csv").items():
        assert values == pytest.approx(expected[name], rel=1e-3)


@pytest.mark.parametrize("likelihood", ["logistic", "probit", "cloglog"])
def test_trials_are_repeated_labels(likelihood):
    random = np.random.default_rng(5)
    x, trials = random.normal(size=80), random.integers(1, 9, 80)
    successes = random.binomial(trials, special.expit(x))
    labels = np.concatenate([np.where(np.arange(n) < k, "yes", "no") for n, k in zip(trials, successes, strict=True)])
    options = f"--target y --likelihood {likelihood} --no-standardize --prior-sd 10 --tolerance 1e-10"
    grouped = train(write_table("grouped.csv", x=x, n=trials, y=successes), options, "--trials n")
    single = train(write_table("single.csv", x=x.repeat(trials), y=labels), options)
    assert coefficients(grouped) == pytest.approx(coefficients(single), abs=1e-6)
    assert single["objective"] - grouped["objective"] == pytest.approx(np.log(special.comb(trials, successes)).sum())
    found = predict("single.csv")
    assert (
        found["p_yes"] == pytest.approx(1 - found["p_no"]) and np.corrcoef(found["p_yes"], x.repeat(trials))[0, 1] > 0.9
    )


@pytest.mark.parametrize("model", ["glm", "gp --inducing 10"])
def test_an_offset_is_an_exposure(model):
    random = np.random.default_rng(6)
    x, exposure = random.normal(size=2000), random.normal(3, 1, 2000)
    data = write_table("data.csv", x=x, e=exposure, y=random.poisson(np.exp(exposure + x / 2 - 2)))
    train(data, "--target y --likelihood poisson --offset e --model", model)
    assert np.abs(predict(data)["latent_mean"] - (exposure + x / 2 - 2)).mean() < 0.02


@pytest.mark.parametrize("transform", ["log", "log1p", "asinh"])
def test_a_transformed_density_is_in_the_targets_units(transform):
    random = np.random.default_rng(7)
    x = random.normal(size=500)
    train(
        write_table("data.csv", x=x, y=100 * np.exp((x + random.normal(size=500)) / 2)),
        "--target y --transform",
        transform,
    )
    grid = np.linspace(-0.5 if transform == "log1p" else -400 if transform == "asinh" else 0.01, 3000, 30000)
    found = predict(write_table("grid.csv", x=0 * grid, y=grid), "--quantiles 0.3")
    mass = np.exp(found["log_density"]) * (grid[1] - grid[0])
    assert mass.sum() == pytest.approx(1, abs=1e-4)
    assert mass[grid < found["q0.3"]].sum() == pytest.approx(0.3, abs=2e-3)
    assert found["mean"][0] == pytest.approx(mass @ grid, rel=1e-3)
    assert found["sd"][0] ** 2 == pytest.approx(mass @ (grid - found["mean"]) ** 2, rel=1e-2)


def test_random_intercepts_learn_the_balanced_designs_variances():
    random = np.random.default_rng(8)
    y = 5 + 2 * random.normal(size=(40, 1)) + random.normal(size=(40, 6))
    data = write_table("data.csv", group=np.arange(40).repeat(6), y=y.ravel())
    learned = train(data, "--target y --random group --intercept-sd 1e3 --tolerance 1e-8", ranks=2)["hyperparameters"]
    within = y.var(axis=1, ddof=1).mean()  # REML has a closed form here.
    assert learned["noise_variance"] == pytest.approx(within, rel=1e-3)
    assert learned["random_sd[group]"] ** 2 == pytest.approx(y.mean(1).var(ddof=1) - within / 6, rel=1e-3)


def test_negative_binomial_on_doctor_visits():
    train(RANDHIE / "train.csv", "--target mdvis --likelihood negative-binomial", ranks=2)
    assert evaluate(RANDHIE / "test.csv")["risk_bayes"] <= 2.13
