"""--precision: single-precision panels end where double ones do, or give way to them."""

import numpy as np
import pytest
from program import (
    FLIGHTS,
    HARD,
    coefficients,
    evaluate,
    head,
    lgm,
    predict,
    refusal,
    result_bits,
    stored,
    train,
    write_table,
)

GP = "--model gp --inducing 32 --ignore carrier,origin,"
SWITCH = "passes are in double"


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (12000, f"{GP}late --target arr_delay"),
        (12000, f"{GP}late --target arr_delay --objective direct"),
        (12000, f"{GP}arr_delay --target late --likelihood logistic --objective direct --fix all"),
        pytest.param(3000, f"{GP}late --target arr_delay --objective collapsed --fix inducing", marks=pytest.mark.slow),
        (3000, f"{GP}late --target arr_delay --objective surrogate --fix all"),
        (3000, f"{GP}arr_delay --target late --likelihood probit --fix inducing --kernel rbf+linear"),
        (12000, "--target late --ignore arr_delay --likelihood logistic --random carrier"),
        (12000, "--target arr_delay --ignore late,carrier,origin --objective direct"),
    ],
)
def test_mixed_ends_within_a_thousandth_of_a_nat_of_double(rows, options):
    data = head(FLIGHTS / "train.csv.gz", rows)
    risks = []
    for precision in ("double", "mixed"):
        assert train(data, options, "--precision", precision, out=f"{precision}.h5")["status"] == "converged"
        risks.append(evaluate(FLIGHTS / "test.csv.gz", f"{precision}.h5")["risk_bayes"])
    assert risks[0] != risks[1]
    assert risks[0] == pytest.approx(risks[1], abs=1e-3)


def test_mixed_has_the_same_bits_on_any_ranks_and_threads_and_after_a_resume():
    data, options = head(FLIGHTS / "train.csv.gz", 6000), f"{GP}late --target arr_delay --precision mixed"
    train(data, options, out="alone.h5")
    train(data, options, "--max-iterations 5", ranks=3)
    lgm("resume run.h5 --max-iterations 5000 --threads 2", ranks=2)
    assert result_bits("run.h5") == result_bits("alone.h5")


def test_the_default_is_single_in_minibatch_steps_and_double_elsewhere():
    data = head(FLIGHTS / "train.csv.gz", 30000)

    def mean(options):
        train(data, f"{GP}late --target arr_delay --max-iterations 2", options)
        return stored("q/mean").tolist()

    assert mean("") == mean("--precision auto") != mean("--precision double")
    assert mean("--fix all") == mean("--fix all --precision double") != mean("--fix all --precision mixed")


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
def test_a_sharp_likelihood_switches_a_gp_to_double(likelihood):
    x = np.linspace(-3, 3, 500)
    y = np.sin(x) if likelihood == "gaussian" else np.round(np.exp(16 + np.sin(x)))
    data, options = write_table("rows.csv", x=x, y=y), f"--target y --model gp --inducing 20 --likelihood {likelihood}"
    assert lgm("train --out mixed.h5 --precision mixed --data", data, options).stderr.count(SWITCH) == 1
    train(data, options, "--precision double")
    assert evaluate(data, "mixed.h5")["risk_bayes"] == pytest.approx(evaluate(data)["risk_bayes"], abs=1e-3)


@pytest.mark.parametrize(("options", "is_single"), [("", True), ("--kernel-variance 2000 --lengthscale 50", False)])
def test_mixed_predictions(options, is_single):
    """Single precision cannot resolve a smooth kernel whose variance is thousands of times the noise's."""
    data = head(FLIGHTS / "train.csv.gz", 1000)
    train(data, f"{GP}late --target arr_delay --fix kernel --max-iterations 5", options)
    exact, found = predict(data), predict(data, "--precision mixed")
    error = np.abs(found["log_density"] - exact["log_density"]).max()
    assert error < 1e-3 and (error > 0) == is_single


def test_collinear_features_switch_a_glm_to_double():
    options = "--target y --prior-sd 100"
    assert SWITCH in lgm("train --out mixed.h5 --precision mixed --data", HARD / "collinear.csv", options).stderr
    exact = train(HARD / "collinear.csv", options)
    assert stored("coefficients/sd", "mixed.h5") == pytest.approx(coefficients(exact, "sd"), rel=1e-3)


@pytest.mark.parametrize("options", ["--covariance diagonal", "--model gp --objective joint", "--model ctm"])
def test_mixed_is_refused_where_it_would_do_nothing(options):
    assert "--precision mixed applies only" in refusal(
        "train --out run.h5 --precision mixed --data", HARD / "collinear.csv", options
    )
