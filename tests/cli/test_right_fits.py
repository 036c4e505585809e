"""Fits that have a poor optimum beside the right one.

A GP's right values are those of an exact GP with the same kernel, in NumPy, scikit-learn or nlme.
"""

import numpy as np
import pandas as pd
import pytest
from program import (
    FAULTS,
    ROOT,
    SHARED,
    coefficients,
    evaluate,
    lgm,
    needs_shared,
    predict,
    result_bits,
    train,
    write_table,
)

R = SHARED.parent / "reference/r"
GP = "--target y --model gp"
SEASONS = "--target co2 --model gp --kernel 'rbf(date) + periodic(date, period=365.25)*rbf(date) + matern32(date)'"


def healthy(data, *options, **how):
    summary = train(data, *options, **how)
    assert (summary["status"], summary["warnings"]) == ("converged", [])
    return summary


@pytest.mark.parametrize(("name", "evidence"), [("wiggle", -47.29), ("co2", -234.06), ("gp-far-input", 89.77)])
def test_the_default_gp_has_the_exact_evidence(name, evidence):
    """The references hold the mean at that of the rows, so a learned one can gain a little."""
    summary = train(FAULTS / f"{name}.csv", GP)
    assert evidence - 0.01 < summary["evidence_lower_bound"] < evidence + 0.3 and summary["status"] == "converged"
    assert ["has the value 999" in each for each in summary["warnings"]] == [True] * (name == "gp-far-input")


def test_an_exact_gp_with_weights_and_repeated_inputs_is_at_the_optimum_of_its_evidence():
    random = np.random.default_rng(0)
    x, w = random.integers(0, 25, 80) / 4, random.integers(1, 4, 80)
    y = np.sin(x) + 0.3 * random.normal(size=80)
    summary = healthy(write_table("rows.csv", x=x, y=y, w=w), GP, "--weights w --kernel rbf")
    x, y = np.repeat(x, w), np.repeat(y, w)

    def evidence(noise, mean, variance, lengthscale):
        covariance = variance * np.exp(-(((x[:, None] - x) / lengthscale) ** 2) / 2) + noise * np.eye(len(x))
        return -((y - mean) @ np.linalg.solve(covariance, y - mean) + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2

    best = np.array(list(summary["hyperparameters"].values())[:4])
    assert summary["evidence_lower_bound"] == pytest.approx(evidence(*best), abs=1e-4)
    assert all(evidence(*(best * (1 + step))) < evidence(*best) for step in 0.05 * np.r_[np.eye(4), -np.eye(4)])


def test_an_exact_gp_has_the_same_bits_on_any_ranks_threads_and_stops():
    train(FAULTS / "wiggle.csv", GP, out="whole.h5")
    train(FAULTS / "wiggle.csv", GP, "--max-iterations 1 --threads 2", ranks=3)
    lgm("resume run.h5 --max-iterations 100", ranks=2)
    assert result_bits("run.h5") == result_bits("whole.h5")


@pytest.mark.parametrize(("rows", "likelihood"), [(3000, "gaussian"), (8000, "gaussian"), (1500, "poisson")])
def test_a_sparse_gp_finds_many_cycles(rows, likelihood):
    random = np.random.default_rng(1)
    x = random.uniform(0, 60, rows)
    y = (
        random.poisson(np.exp(1 + np.sin(x)))
        if likelihood == "poisson"
        else 1 + np.sin(x) + random.normal(0, 0.3, rows)
    )
    train(write_table("rows.csv", x=x, y=y), GP, "--inducing 60 --likelihood", likelihood)
    grid = np.linspace(1, 59, 200)
    assert np.abs(predict(write_table("grid.csv", x=grid))["latent_mean"] - 1 - np.sin(grid)).mean() < 0.12


@pytest.mark.parametrize(
    ("seed", "most_rows", "evidence"),
    [
        ([1, 37], 300, -182.93),
        pytest.param([0, 134], 2000, 1488.05, marks=pytest.mark.slow),
        pytest.param([7, 193], 2000, 1353.56, marks=pytest.mark.slow),
        pytest.param([7, 30], 2000, -186.06, marks=pytest.mark.slow),
    ],
)
def test_weak_columns_are_switched_on_and_do_not_replace_the_noise(monkeypatch, seed, most_rows, evidence):
    """The evidence is the best of scikit-learn's eleven starts."""
    monkeypatch.syspath_prepend(ROOT / "tests/benchmarks")
    from small_problems import problem

    problem(np.random.default_rng(seed), most_rows).to_csv("rows.csv", index=False)
    assert healthy("rows.csv", GP)["evidence_lower_bound"] > evidence - 1


@pytest.mark.slow
def test_a_column_without_a_linear_trend_is_kept_among_sixty():
    random = np.random.default_rng(0)
    x = random.uniform(size=(4000, 60))
    f = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    rows = pd.DataFrame(x).add_prefix("x").assign(y=f + random.normal(size=4000)).round(4)
    rows[:2000].to_csv("train.csv", index=False)
    rows[2000:].to_csv("test.csv", index=False)
    healthy("train.csv", GP)
    assert evaluate("test.csv")["rmse"] < 1.06


def test_a_simulator_without_noise_is_interpolated():
    train(FAULTS / "branin.train.csv", GP)
    assert evaluate(FAULTS / "branin.test.csv")["rmse"] < 1.05


def test_data_without_noise_gets_no_warning_and_honest_intervals():
    """In 600-bit arithmetic, the best evidence has an RMSE of 0.062. Double precision needs some jitter."""
    summary = healthy(FAULTS / "branin.train.csv", GP, "--kernel rbf --test", FAULTS / "branin.test.csv")
    assert summary["fit"]["rmse"] < 0.11 and 0.9 < summary["fit"]["coverage_90"] < 0.99


@needs_shared
def test_inducing_inputs_that_cover_the_rows_stay_there():
    summary = healthy(R / "LakeHuron.csv", "--target level --model gp --kernel matern12")
    assert summary["hyperparameters"]["lengthscale[year]"] == pytest.approx(5.64, abs=0.02)
    assert summary["evidence_lower_bound"] == pytest.approx(-106.598, abs=0.002)


def test_like_terms_find_different_periods():
    summary = train(FAULTS / "two-periods.csv", GP, "--kernel 'periodic(x)+periodic(x)' --inducing 64")
    periods = sorted(summary["hyperparameters"][f"periodic#{k}.period[x]"] for k in (1, 2))
    assert periods == pytest.approx([0.1, 0.73], rel=0.02)
    assert summary["evidence_lower_bound"] > -445


@needs_shared
@pytest.mark.slow
def test_a_small_classifier_does_not_overfit_its_lengthscales():
    healthy(SHARED / "cancer/train.csv.gz", "--target target --model gp --likelihood logistic")
    assert evaluate(SHARED / "cancer/test.csv.gz")["risk_bayes"] < 0.1


def test_a_row_of_weight_0_is_an_absent_row():
    pd.read_csv(FAULTS / "zero-weights.csv", dtype=str).query("w != '0'").to_csv("kept.csv", index=False)
    train("kept.csv", GP, "--weights w --inducing 16", out="kept.h5")
    summary = train(FAULTS / "zero-weights.csv", GP, "--weights w --inducing 16", ranks=2)
    assert summary["evidence_lower_bound"] == pytest.approx(61.7, abs=0.2)
    assert result_bits("run.h5") == result_bits("kept.h5")


def test_a_row_of_weight_0_may_hold_anything():
    random = np.random.default_rng(2)
    x = random.normal(size=200)
    rows = pd.DataFrame({"x": x, "y": random.poisson(np.exp(1 + 0.5 * x)), "w": 1}).round(4)
    wild = pd.DataFrame({"x": [9999, np.nan], "y": [3, -1], "w": 0})
    pd.concat([rows, wild]).to_csv("rows.csv", index=False)
    summary = healthy("rows.csv", "--target y --weights w --likelihood poisson --prior-sd 1")
    assert (coefficients(summary)[1], coefficients(summary, "sd")[1]) == pytest.approx((0.4737, 0.0415), abs=1e-4)
    assert evaluate("rows.csv")["rows"] == 200


def test_one_wild_value_sets_no_scale():
    words = ("--target y --likelihood logistic --quiet --out run.h5 --data", FAULTS / "glm-far-input.csv")
    assert "column 'x' has the value 99999" in lgm("train", *words).stderr
    assert coefficients(train(words[1], "--target y --likelihood logistic"))[1] == pytest.approx(-0.83, abs=0.05)


@pytest.mark.parametrize("model", ["--target y --random g", "--formula 'y ~ x + (1 | g)'"])
def test_a_warm_start_switches_a_variance_on_again(model):
    random = np.random.default_rng(1)
    x, group = random.normal(size=3000), np.arange(3000) % 30
    rows = pd.DataFrame({"x": x, "g": [f"g{k}" for k in group]})
    rows.assign(y=x + random.normal(size=3000)).round(4).to_csv("alike.csv", index=False)
    rows.assign(y=x + random.normal(size=30)[group] + random.normal(size=3000)).round(4).to_csv(
        "differ.csv", index=False
    )
    train("alike.csv", model, out="alike.h5")
    warm = train("differ.csv", "--init alike.h5")
    assert warm["hyperparameters"]["random_sd[g]"] == pytest.approx(0.976, abs=0.002)
    assert warm["evidence_lower_bound"] == pytest.approx(train("differ.csv", model)["evidence_lower_bound"], abs=0.5)


def test_select_does_not_depend_on_the_order_of_its_lists():
    random = np.random.default_rng(3)
    x, z = random.normal(size=(2, 600))
    data = write_table("sines.csv", y=np.sin(2 * x) + np.sin(2 * z) + 0.2 * random.normal(size=600), x=x, z=z)
    for etas in ("0.01,1", "1,0.01"):
        lgm("select", GP, f"--inducing 20 --kernel rbf,linear --eta {etas} --out {etas}.h5 --data", data)
    assert result_bits("0.01,1.h5") == result_bits("1,0.01.h5")
    assert evaluate(data, "0.01,1.h5")["rmse"] < 0.25


@needs_shared
def test_a_random_sd_does_not_start_at_the_prior_of_the_fixed_effects():
    summary = train(R / "sleepstudy.csv", "--target Reaction --random Subject --prior-sd 0.001")
    assert summary["hyperparameters"]["random_sd[Subject]"] == pytest.approx(35.75, abs=0.05)


@pytest.mark.slow
def test_a_warm_start_covers_new_inputs():
    train(FAULTS / "co2-to-1991.csv", SEASONS, out="early.h5")
    warm = healthy(FAULTS / "co2-to-1999.csv", "--init early.h5")
    assert warm["weights"] == 497 and warm["evidence_lower_bound"] > -128
    assert evaluate(FAULTS / "co2-from-2000.csv")["risk_bayes"] < 0.8


def test_a_warm_start_can_have_more_inducing_inputs():
    few = train(FAULTS / "wiggle.csv", GP, "--inducing 5", out="few.h5")
    more = train(FAULTS / "wiggle.csv", "--init few.h5 --inducing 80")
    assert more["weights"] == 80 and few["evidence_lower_bound"] < -200 and more["evidence_lower_bound"] > -50
