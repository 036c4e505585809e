"""Levels with few rows, whose q may have any shape, beside maximum likelihood by quadrature."""

import json

import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name, components, formula, simulated
from numpy.polynomial.hermite_e import hermegauss
from program import SHARED, lgm, needs_shared, refusal, result_bits, train, write_table
from scipy import optimize, special, stats

LOG_DENSITIES = {
    "logistic": lambda y, f, _: -np.logaddexp(0, (1 - 2 * y) * f),
    "cloglog": lambda y, f, _: np.where(y == 1, np.log(-np.expm1(-np.exp(f))), -np.exp(f)),
    "poisson": lambda y, f, _: y * f - np.exp(f),
    "negative-binomial": lambda y, f, k: stats.nbinom.logpmf(y, np.exp(k[0]), special.expit(k[0] - f)),
    "ordinal": lambda y, f, gap: np.log(
        special.expit(np.array([0, np.exp(gap[0]), np.inf])[y] - f)
        - special.expit(np.array([-np.inf, 0, np.exp(gap[0])])[y] - f)
        + 1e-300
    ),
}


def by_quadrature(likelihood, y, a, level, z=None):
    """The estimates and standard errors of the coefficients, the log sds and any parameter of the likelihood."""
    z = np.ones((len(y), 1)) if z is None else z
    nodes, weights = hermegauss(100 if z.shape[1] == 1 else 21)
    grid = np.array(np.meshgrid(*[nodes] * z.shape[1])).reshape(z.shape[1], -1)
    log_weights = np.log(np.prod(np.meshgrid(*[weights] * z.shape[1]), axis=0)).ravel()
    sizes = np.cumsum([a.shape[1], z.shape[1]])

    def loss(values):
        beta, log_sds, own = np.split(values, sizes)
        f = (a @ beta)[:, None] + (z * np.exp(log_sds)) @ grid
        sums = np.zeros((level.max() + 1, grid.shape[1]))
        np.add.at(sums, level, LOG_DENSITIES[likelihood](y[:, None], f, own))
        return -special.logsumexp(sums + log_weights, axis=1).sum()

    best = optimize.minimize(loss, np.zeros(sizes[1] + (likelihood in ("negative-binomial", "ordinal")))).x
    steps = 1e-3 * np.eye(len(best))
    hessian = [
        [loss(best + u + v) - loss(best + u - v) - loss(best - u + v) + loss(best - u - v) for u in steps]
        for v in steps
    ]
    return best, np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-6)))


@pytest.mark.parametrize(
    "likelihood, rows", [("logistic", 3), ("poisson", 1), ("negative-binomial", 3), ("ordinal", 2), ("cloglog", 3)]
)
def test_the_sd_and_the_standard_errors_are_those_of_quadrature(likelihood, rows):
    random = np.random.default_rng(0)
    level = np.repeat(np.arange(400), rows)
    x = random.normal(size=len(level))
    is_count = likelihood in ("poisson", "negative-binomial")
    f = -1 + 0.7 * x + random.normal(0, 1.2 if is_count else 2, 400)[level]
    if is_count:
        y = random.poisson(np.exp(f) * (random.gamma(2, 0.5, len(f)) if likelihood != "poisson" else 1))
    elif likelihood == "cloglog":
        y = 1 * (random.poisson(np.exp(f)) > 0)
    else:
        y = np.digitize(f + random.logistic(size=len(f)), [0] if likelihood == "logistic" else [0, 1.5])
    write_table("rows.csv", x=x, g=level, y=y)
    best, errors = by_quadrature(likelihood, y, np.c_[np.ones(len(x)), x], level)
    words = formula("y ~ x + (1 | g)"), "--likelihood", likelihood
    summary = train("rows.csv", *words, ranks=2)
    assert components(summary)["random_sd[g]"] == pytest.approx(np.exp(best[2]), rel=0.03)
    first = "0|1" if likelihood == "ordinal" else "(intercept)"
    assert [by_name(summary, "sd")[name] for name in (first, "x")] == pytest.approx(errors[:2], rel=0.05)
    assert by_name(summary)["x"] == pytest.approx(best[1], abs=0.15 * errors[1])
    interval = summary["variance_components"][0]
    assert np.log(interval["upper_95"] / interval["lower_95"]) == pytest.approx(2 * 1.96 * errors[2], rel=0.1)

    # A family that holds every Gaussian gives a higher bound.
    plain = train("rows.csv", *words, "--level-family gaussian")
    assert plain["evidence_lower_bound"] < summary["evidence_lower_bound"] - 0.5


def test_two_effects_a_level_are_those_of_quadrature():
    random = np.random.default_rng(1)
    level = np.repeat(np.arange(250), 6)
    z = np.c_[np.ones(1500), random.normal(size=1500)]
    f = (z * ([-0.5, 0.5] + random.normal(0, [2, 1.2], (250, 2))[level])).sum(1)
    y = 1 * (f > random.logistic(size=1500))
    write_table("rows.csv", x=z[:, 1], g=level, y=y)
    best, errors = by_quadrature("logistic", y, z, level, z)
    summary = train("rows.csv", formula("y ~ x + (x || g)"), "--likelihood logistic")
    assert list(components(summary).values()) == pytest.approx(np.exp(best[2:]), rel=0.03)
    assert list(by_name(summary, "sd").values()) == pytest.approx(errors[:2], rel=0.05)


@needs_shared
@pytest.mark.parametrize(
    "name, text, sd, error",
    [
        ("toenail", "y ~ treated * time + (1 | patient)", 4.007, 0.434),
        ("ohio", "resp ~ age + smoke + (1 | id)", 2.165, 0.219),
    ],
)
def test_trials_with_few_binary_rows_are_as_glmer_with_40_nodes(name, text, sd, error):
    summary = train(SHARED.parent / f"reference/r/{name}.csv", formula(text), "--likelihood logistic")
    assert summary["variance_components"][0]["estimate"] == pytest.approx(sd, rel=0.03)
    assert by_name(summary, "sd")["(intercept)"] == pytest.approx(error, rel=0.05)


@pytest.mark.parametrize(
    "options",
    [
        "--formula 'label ~ x + s(u) + (1 | g) + (1 | h)' --likelihood logistic",
        "--formula 'count ~ x + (u + v | g)' --likelihood poisson",
        "--formula 'label ~ field(u, v, spacing = 0.03) + (1 | g)' --likelihood probit",
        "--formula 'count ~ x + (1 | h)' --formula-zero '~ (1 | g)' --likelihood hurdle-poisson",
    ],
)
def test_free_levels_beside_other_terms_keep_their_bits_through_ranks_and_stops(options):
    simulated(1500, 300)
    whole = train("rows.csv", options, "--tolerance 1e-3", out="whole.h5")
    assert whole["status"] == "converged"
    assert whole["evidence_lower_bound"] > train("rows.csv", options, "--level-family gaussian")["evidence_lower_bound"]
    train("rows.csv", options, f"--tolerance 1e-3 --max-iterations {whole['iteration'] - 1}", ranks=2)
    lgm("resume run.h5 --max-iterations 500 --threads 2")
    assert result_bits("run.h5") == result_bits("whole.h5")


def test_a_level_of_thousands_of_rows_stays_gaussian_among_small_ones():
    random = np.random.default_rng(2)
    level = np.r_[np.repeat(np.arange(300), 3), np.full(1500, 300)]
    y = 1 * (random.normal(0, 2, 301)[level] > random.logistic(size=len(level)))
    write_table("rows.csv", g=level, y=y)
    summary = train("rows.csv", formula("y ~ (1 | g)"), "--likelihood logistic", ranks=2)
    best, _ = by_quadrature("logistic", y[:900], np.ones((900, 1)), level[:900])
    assert summary["variance_components"][0]["estimate"] == pytest.approx(np.exp(best[1]), rel=0.03)


def test_leaving_out_the_only_row_of_a_level_leaves_its_prior():
    random = np.random.default_rng(3)
    write_table("rows.csv", g=np.arange(500), y=random.poisson(np.exp(random.normal(0, 1.2, 500))))
    train("rows.csv", formula("y ~ (1 | g)"), "--likelihood poisson")
    lgm("predict run.h5 --data rows.csv --groups new --out new.csv")
    left_out = json.loads(lgm("evaluate run.h5 --loo --json").stdout)["risk_loo"]
    assert left_out == pytest.approx(-pd.read_csv("new.csv")["log_density"].mean(), abs=0.02)


def test_a_free_form_is_refused_where_it_can_have_no_effect():
    simulated(120)
    words = "train --data rows.csv --out run.h5 --level-family free-form"
    assert "not gaussian" in refusal(words, formula("y ~ (1 | g)"))
    assert "categorical" in refusal(words, formula("a ~ (1 | g)"), "--likelihood categorical")
    assert "needs a Gaussian q" in refusal(
        words, formula("label ~ (1 | g)"), "--likelihood logistic --objective direct"
    )
