"""Without --inducing, a GP chooses how many inducing inputs it has."""

import json
import resource

import numpy as np
import pytest
from program import (
    SHARED,
    evaluate,
    lgm,
    limited,
    needs_shared,
    predict,
    result_bits,
    stored,
    train,
    unsanitized,
    write_table,
)

GP = "--target y --model gp"
# A fixed kernel and a loose tolerance keep the first stage short.
RIPPLES = f"{GP} --kernel rbf --fix kernel --lengthscale 0.01 --kernel-variance 1 --tolerance 0.01"


def ripples(path, rows, seed=0, frequency=420):
    """More waves than 256 inducing inputs can follow, with a noise of 0.1."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, rows)
    return write_table(path, x=x, y=np.sin(frequency * x) + 0.1 * random.normal(size=rows))


def simulator(path, rows, seed=0):
    a, b, c = np.random.default_rng(seed).uniform(-np.pi, np.pi, (rows, 3)).T
    return write_table(path, a=a, b=b, c=c, y=np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2)


def inducing(run="run.h5"):
    return len(stored("model/inducing_inputs", run))


def test_a_smooth_function_keeps_the_first_inducing_inputs():
    summary = train(ripples("train.csv", 4200, frequency=2), GP, "--tolerance 0.01")
    assert (inducing(), summary["warnings"]) == (256, [])


def test_a_grown_model_predicts_better_and_serves_as_a_start():
    data, test = ripples("train.csv", 4200), ripples("test.csv", 1000, seed=1)
    train(data, RIPPLES, "--inducing 256", out="given.h5")
    summary = train(data, RIPPLES)
    assert inducing("given.h5") == 256 < inducing() and summary["status"] == "converged"
    assert evaluate(test)["rmse"] < 0.13 and evaluate(test, "given.h5")["rmse"] > 0.2
    train(data, "--init run.h5 --fix kernel", out="further.h5")
    assert inducing("further.h5") >= inducing() and evaluate(test, "further.h5")["rmse"] < 0.13
    train(data, "--init run.h5 --fix all", out="again.h5")
    assert inducing("again.h5") == inducing()
    assert predict(test, run="again.h5")["mean"] == pytest.approx(predict(test)["mean"], abs=1e-3)


def test_growth_is_the_same_on_any_ranks_and_after_any_stop():
    data = ripples("train.csv", 4200)
    train(data, RIPPLES, "--max-iterations 20", out="whole.h5")
    first_stage = int(np.sum(stored("trajectory/stage", "whole.h5") == 0))
    assert first_stage < 19 and inducing("whole.h5") == 512
    train(data, RIPPLES, f"--max-iterations {first_stage} --threads 2")
    assert inducing() == 256
    lgm(f"resume run.h5 --max-iterations {first_stage + 1}", ranks=2)
    assert inducing() == 512 and np.isfinite(evaluate(data)["risk_bayes"])
    lgm("resume run.h5 --max-iterations 20")
    assert result_bits("run.h5") == result_bits("whole.h5")


@pytest.mark.parametrize("option", ["--certifiable", "--objective collapsed", "--fix kernel,inducing"])
def test_some_options_keep_the_first_inducing_inputs(option):
    options = RIPPLES.replace("--fix kernel", "") if "--fix" in option else RIPPLES
    train(ripples("train.csv", 4200), options, option)
    assert inducing() == 256


@pytest.mark.slow
def test_select_compares_grown_models():
    options = RIPPLES.replace("rbf", "rbf,matern12")
    summary = json.loads(lgm("select --json --out run.h5 --data", ripples("train.csv", 5400), options).stdout)
    assert summary["status"] == "converged" and inducing() > 256
    assert evaluate(ripples("test.csv", 1000, seed=1))["rmse"] < 0.13


@pytest.mark.slow
def test_a_simulator_has_no_step_where_the_exact_start_ends():
    test, errors = simulator("test.csv", 1000, seed=1), []
    for rows in (1900, 2100):
        summary = train(simulator("train.csv", rows), GP)
        assert (inducing(), summary["warnings"]) == (rows, [])
        errors.append(evaluate(test)["rmse"])
    assert errors[1] < errors[0]


def test_growth_lowers_the_jitter_of_data_without_noise():
    data = simulator("train.csv", 4200)
    for option, jitter in (("", 1e-8), ("--jitter 1e-6", 1e-6)):
        summary = train(data, GP, "--max-iterations 23", option)
        assert inducing() > 256 and summary["hyperparameters"]["jitter"] == jitter


@unsanitized
@pytest.mark.slow
def test_a_run_that_lacks_the_memory_to_grow_ends_and_says_so():
    summary = train(simulator("train.csv", 3000), GP, **limited(resource.RLIMIT_AS, 1 << 30))
    assert summary["status"] == "converged" and inducing() == 256
    assert any("the memory does not hold 3000" in each for each in summary["warnings"])


@needs_shared
@pytest.mark.slow
def test_elevations_get_the_inducing_inputs_that_they_need():
    train(SHARED / "elevation/train.csv.gz", "--target z --model gp", timeout=1200)
    assert evaluate(SHARED / "elevation/test.csv.gz")["rmse"] < 30
