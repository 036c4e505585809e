"""Crossed groupings by solves, beside the exact factor."""

import h5py
import numpy as np
import pytest
from mixed_data import by_name, formula
from program import lgm, predict, result_bits, train, write_table

MODEL = formula("y ~ x + (1 | worker) + (1 | firm)")


def workers_in_firms(firms, moving, likelihood="gaussian", rows=4):
    random = np.random.default_rng(0)
    worker = np.repeat(np.arange(6 * firms), rows)
    firm = random.integers(firms, size=6 * firms)[worker]
    firm = np.where(random.random(len(firm)) < moving, random.integers(firms, size=len(firm)), firm)
    x = random.normal(size=firms)[firm]
    f = x + random.normal(size=6 * firms)[worker] + random.normal(0, 0.5, firms)[firm]
    y = f + random.normal(0, 0.5, len(f))
    if likelihood != "gaussian":
        y = random.poisson(np.exp(f)) if likelihood == "poisson" else 1 * (f > random.logistic(size=len(f)))
    write_table("rows.csv", worker=worker, firm=firm, x=x.round(4), y=y.round(4))
    write_table("new.csv", worker=worker[:4000:20], firm=firm[:4000:20], x=x[:4000:20].round(4))


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson", "logistic"])
@pytest.mark.parametrize("firms, moving, rows", [(600, 0.03, 4), (250, 1, 30)], ids=["few moves", "well mixed"])
def test_solves_are_within_a_fifth_of_a_standard_error_of_the_factor(firms, moving, rows, likelihood):
    workers_in_firms(firms, moving, likelihood, rows)
    exact = train("rows.csv", MODEL, "--posterior sparse --likelihood", likelihood, out="exact.h5")
    solved = train("rows.csv", MODEL, "--posterior solves --likelihood", likelihood, ranks=2)
    assert (solved["status"], solved["posterior_form"]) == ("converged", "solves")
    for one, other in zip(solved["variance_components"], exact["variance_components"], strict=True):
        assert one["estimate"] == pytest.approx(
            other["estimate"], abs=(other["upper_95"] - other["lower_95"]) / 3.92 / 5
        )
    assert by_name(solved, "sd") == pytest.approx(by_name(exact, "sd"), rel=0.02)
    assert solved["evidence_lower_bound"] == pytest.approx(exact["evidence_lower_bound"], abs=10)

    found, wanted = predict("new.csv"), predict("new.csv", run="exact.h5")
    assert np.abs((found["latent_mean"] - wanted["latent_mean"]) / wanted["latent_sd"]).max() < 0.1
    assert found["latent_sd"] == pytest.approx(wanted["latent_sd"], rel=0.05)


def test_draws_by_solves_have_the_exact_sds():
    workers_in_firms(2100, 0.05)
    train("rows.csv", MODEL, "--posterior sparse", out="exact.h5")
    train("rows.csv", MODEL, "--posterior solves")
    lgm("predict run.h5 --data new.csv --draws 400 --out draws.h5")
    with h5py.File("draws.h5") as file:
        ratios = file["latent_draws"][()].std(0) / predict("new.csv", run="exact.h5")["latent_sd"]
    assert ratios.mean() == pytest.approx(1, abs=0.015) and np.abs(ratios - 1).max() < 5 / 28
    by_probes = predict("new.csv")["latent_sd"] / predict("new.csv", run="exact.h5")["latent_sd"]
    assert np.sqrt(np.mean(np.log(by_probes) ** 2)) < 0.1


def test_solves_are_chosen_where_a_factor_would_fill_in_and_not_for_nested_groups():
    workers_in_firms(7000, 0.2)
    assert train("rows.csv", MODEL)["posterior_form"] == "solves"
    workers_in_firms(7000, 0)
    assert train("rows.csv", MODEL)["posterior_form"] == "sparse"


@pytest.mark.parametrize("moving, rows, likelihood", [(0.05, 4, "gaussian"), (1, 30, "logistic")])
def test_solves_keep_their_bits_through_ranks_threads_and_stops(moving, rows, likelihood):
    workers_in_firms(200, moving, likelihood, rows)
    words = MODEL, "--posterior solves --likelihood", likelihood
    train("rows.csv", *words, out="whole.h5")
    train("rows.csv", *words, "--max-iterations 2", ranks=3)
    lgm("resume run.h5 --max-iterations 500 --threads 2")
    assert result_bits("run.h5") == result_bits("whole.h5")


def test_solves_are_chosen_where_each_level_joins_most_of_the_other_grouping():
    random = np.random.default_rng(0)
    worker = np.repeat(np.arange(9300), [1000] * 1300 + [1] * 8000)
    firm = random.integers(1200, size=len(worker))
    y = random.normal(size=9300)[worker] + random.normal(size=1200)[firm] + random.normal(size=len(firm))
    with h5py.File("rows.h5", "w") as file:
        file["worker"], file["firm"], file["y"] = worker, firm, y
    assert train("rows.h5", formula("y ~ (1 | worker) + (1 | firm)"))["posterior_form"] == "solves"
