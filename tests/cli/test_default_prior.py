"""One default prior, with a formula or without."""

import json

import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name, formula, simulated
from program import FAULTS, SHARED, coefficients, evaluate, lgm, needs_shared, predict, train, write_table
from scipy import special


def maximum_likelihood(a, y):
    beta = np.zeros(a.shape[1])
    for _ in range(30):
        p = special.expit(a @ beta)
        covariance = np.linalg.inv(a.T @ (a * (p * (1 - p))[:, None]))
        beta += covariance @ a.T @ (y - p)
    return beta, np.sqrt(covariance.diagonal())


@pytest.mark.parametrize("seed", range(3))
def test_a_small_logistic_regression_has_the_estimates_of_glm(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(80, 5))
    y = 1 * (x @ [1, -1, 0.5, 0, 0] > random.logistic(size=80))
    write_table("rows.csv", y=y, **{f"x{j}": x[:, j] for j in range(5)})
    beta, errors = maximum_likelihood(np.c_[np.ones(80), x], y)
    plain, by_formula = (
        train("rows.csv", model, "--likelihood logistic") for model in ("--target y", formula("y ~ ."))
    )
    assert np.abs((coefficients(plain) - beta) / errors).max() < 0.15
    assert coefficients(plain, "sd") == pytest.approx(errors, rel=0.15)
    assert np.abs((coefficients(plain) - coefficients(by_formula)) / errors).max() < 0.02


def test_many_columns_for_the_rows_learn_their_prior():
    random = np.random.default_rng(0)
    x = random.normal(size=(100, 150))
    write_table(
        "rows.csv", y=x @ random.normal(0, 0.3, 150) + random.normal(size=100), **{f"x{j}": x[:, j] for j in range(150)}
    )
    target_sd = pd.read_csv("rows.csv").y.std()
    for model in ("--target y", formula("y ~ .")):
        assert train("rows.csv", model)["hyperparameters"]["prior_sd"] * target_sd == pytest.approx(0.3, rel=0.25)


@needs_shared
def test_a9a_predicts_as_well_as_under_a_standard_normal():
    summary = train(SHARED / "a9a/train.libsvm.gz", "--likelihood logistic")
    assert summary["status"] == "converged" and coefficients(summary, "sd").max() < 10
    assert evaluate(SHARED / "a9a/test.libsvm.gz")["risk_bayes"] < 0.3252


@pytest.mark.parametrize(
    "name, text, likelihood, separated",
    [
        ("zip-all-zero-level", "y ~ g", "zero-inflated-poisson", "g=c"),
        ("categorical-rare-class", "y ~ x + z + g", "categorical", "rare:g=q"),
    ],
)
def test_a_separated_level_converges_soon_with_a_wide_interval(name, text, likelihood, separated):
    summary = train(FAULTS / f"{name}.csv", formula(text), "--likelihood", likelihood)
    assert summary["status"] == "converged" and summary["iteration"] < 30
    assert 1 < by_name(summary, "sd")[separated] < 5
    assert any("separated" in each and separated in each for each in summary["warnings"])


def test_the_evidence_keeps_a_clear_fixed_effect_and_drops_a_null_one():
    random = np.random.default_rng(0)
    dose = np.tile(np.arange(6), 12)
    write_table("rows.csv", dose=dose, null=random.normal(size=72), y=0.5 * dose + random.normal(size=72))
    candidates = "'y ~ 1' 'y ~ factor(dose)' 'y ~ factor(dose) + null'"
    summary = json.loads(lgm("select --data rows.csv --by evidence --out run.h5 --json --formula", candidates).stdout)
    assert set(by_name(summary)) == {"(intercept)", *(f"dose={k}" for k in range(1, 6))}


@pytest.mark.parametrize("model", ["--target y --features x,a", formula("y ~ x + a"), formula("y ~ x * a + (1 | h)")])
def test_a_new_category_has_the_mean_and_the_spread_of_the_others(model):
    simulated()
    train("rows.csv", model)
    write_table("new.csv", x=[2] * 4, h=[3] * 4, a=["p", "q", "r", "never seen"])
    assert lgm("predict run.h5 --data new.csv --out new.h5").stderr.count("warning") == 1
    found = predict("new.csv")
    means, sds = found["latent_mean"], found["latent_sd"]
    assert means[3] == pytest.approx(means[:3].mean())
    assert means[:3].var() < sds[3] ** 2 < means[:3].var() + (sds[:3] ** 2).max()


@pytest.mark.parametrize("level", ["a", "d"])
@pytest.mark.parametrize("likelihood", ["hurdle-poisson", "zero-inflated-poisson", "hurdle-gamma"])
def test_a_level_of_only_zeros_predicts_about_zero_and_leaves_the_others_alone(likelihood, level):
    random = np.random.default_rng(0)
    g = np.repeat(list("abcd"), 60)
    rows = pd.DataFrame({"g": g, "y": random.poisson(3, 240) * (random.random(240) < 0.6) * (g != level)})
    rows.to_csv("rows.csv", index=False)
    summary = train("rows.csv", formula("y ~ g"), "--formula-zero '~ g' --likelihood", likelihood)
    assert summary["status"] == "converged" and "have only zeros" in summary["warnings"][0]
    means = predict(write_table("new.csv", g=list("abcd")))["mean"]
    assert means == pytest.approx(rows.groupby("g").y.mean().to_numpy(), abs=0.25)
