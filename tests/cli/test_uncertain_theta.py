"""Every output allows for the uncertainty of the hyperparameters."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name, formula, simulated
from program import FAULTS, SHARED, lgm, needs_shared, predict, refusal, train, write_table
from scipy import optimize, special, stats

EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12])
VARIANCES = np.array([15, 10, 16, 11, 9, 11, 10, 18]) ** 2


def effects(*words):
    lgm("effects run.h5 --out effects.csv", *words)
    return pd.read_csv("effects.csv")


def eight_schools(density, mean_sd):
    """Each school's exact posterior mean and sd, and those of tau, on a grid."""
    tau = np.linspace(1e-3, 150, 30000)[:, None]
    total = VARIANCES + tau**2
    precision = (1 / total).sum(1, keepdims=True) + 1 / mean_sd**2
    mu = (EFFECTS / total).sum(1, keepdims=True) / precision
    logs = -(np.log(total) + EFFECTS**2 / total).sum(1, keepdims=True) + mu**2 * precision - np.log(precision)
    weights = np.exp(logs / 2) * density(tau)
    weights /= weights.sum()
    share = tau**2 / total
    means = mu + share * (EFFECTS - mu)
    mean = (weights * means).sum(0)
    variance = (weights * (share * VARIANCES + (1 - share) ** 2 / precision + (means - mean) ** 2)).sum(0)
    return mean, np.sqrt(variance), (weights * tau).sum()


@pytest.mark.parametrize("has_priors", [True, False])
def test_eight_schools_has_the_moments_of_its_exact_posterior(has_priors):
    write_table("schools.csv", school=range(8), y=EFFECTS, variance=VARIANCES)
    write_table("prior.csv", name=["(intercept)"], mean=[0], sd=[5])
    priors = "--prior prior.csv --hyperprior 'random_sd[school] ~ half-cauchy(5)'" if has_priors else ""
    summary = train("schools.csv", formula("y ~ (1 | school)"), "--noise-column variance", priors, ranks=2)
    density = stats.cauchy(0, 5).pdf if has_priors else stats.t(3, 0, EFFECTS.std()).pdf
    mean, sd, tau = eight_schools(density, 5 if has_priors else 1e5)
    found = effects("--of school")
    assert np.abs((found["estimate"] - mean) / sd).max() < 0.1
    assert found["sd"].to_numpy() == pytest.approx(sd, rel=0.1)
    (component,) = summary["variance_components"]
    assert component["estimate"] == pytest.approx(tau if has_priors else 0, abs=0.05)
    assert component["upper_95"] > 10

    # Predictions and their draws have the same spread.
    lgm("predict run.h5 --data schools.csv --draws 4000 --out draws.h5")
    with h5py.File("draws.h5") as file:
        assert file["latent_sd"][()] == pytest.approx(found["sd"].to_numpy(), rel=1e-5)
        assert file["latent_draws"][()].std(0) == pytest.approx(found["sd"].to_numpy(), rel=0.05)


@pytest.mark.parametrize(
    "prior, complaint",
    [
        ("random_sd[k] ~ half-cauchy(5)", "random_sd[g]; residual_sd"),
        ("random_sd[g] ~ cauchy(5)", "half-cauchy(scale)"),
        ("random_sd[g] ~ half-t(3, -1)", "scale of half-t needs a number > 0"),
        ("random_sd[g] ~ beta(2, 2)", "can lie from 0 to inf"),
        ("random_sd[g]", "a ~"),
    ],
)
def test_a_hyperprior_that_does_not_suit_is_refused(prior, complaint):
    simulated(120)
    done = lgm("train --data rows.csv --out run.h5", formula("y ~ (1 | g)"), f"--hyperprior '{prior}'", status=2)
    assert complaint in done.stderr


def test_narrow_hyperpriors_decide_their_components():
    simulated()
    priors = "--hyperprior 'residual_sd ~ lognormal(2, 0.001)' --hyperprior 'cor[ar1(t)] ~ normal(-0.3, 0.001)'"
    found = train("rows.csv", formula("y ~ ar1(t)"), priors)["variance_components"]
    assert [each["estimate"] for each in found[1:]] == pytest.approx([-0.3, np.exp(2)], abs=0.01)
    assert "no posterior" in refusal("train --data rows.csv --out x.h5 --target y --objective direct", priors)


@pytest.mark.parametrize("spread", [0, 0.4, 3])
def test_the_interval_of_a_group_sd_is_that_of_the_restricted_likelihood(spread):
    random = np.random.default_rng(4)
    y = random.normal(size=(6, 5))
    y += random.normal(0, spread, (6, 1)) - (0.8 * y.mean(1, keepdims=True) if spread == 0 else 0)
    write_table("rows.csv", g=np.repeat(range(6), 5), y=y.ravel())
    within, between = 30 * y.var(1).mean(), 30 * y.mean(1).var()

    def profile(sd):
        def loss(log_noise):
            total = np.exp(log_noise) + 5 * sd**2
            return (24 * log_noise + within / np.exp(log_noise) + 5 * np.log(total) + between / total) / 2

        return optimize.minimize_scalar(loss, (-1, 1)).fun

    sds = np.linspace(0, 12, 2401)
    values = np.array([profile(sd) for sd in sds])
    inside = sds[values < values.min() + 1.9207]
    found = train("rows.csv", formula("y ~ (1 | g)"))["variance_components"][0]
    wanted = sds[values.argmin()], inside[0], inside[-1]
    assert (found["estimate"], found["lower_95"], found["upper_95"]) == pytest.approx(wanted, rel=0.02, abs=0.01)


def test_four_clusters_give_one_t_interval_by_every_route():
    random = np.random.default_rng(0)
    y = np.repeat([-1, 0.6, 0.3, 1.9], 10) + random.normal(size=40)
    write_table("rows.csv", g=np.repeat(list("abcd"), 10), arm=np.repeat(["c", "t"], 20), y=y)
    means = y.reshape(4, 10).mean(1)
    wanted = stats.ttest_ind(means[2:], means[:2]).confidence_interval()
    for model in ("--target y --random g", formula("y ~ arm + (1 | g)")):
        summary = train("rows.csv", model)
        assert [by_name(summary, end)["arm=t"] for end in ("lower_95", "upper_95")] == pytest.approx(wanted, rel=1e-3)
        contrast = effects("--of arm --contrasts").iloc[0]
        assert contrast["upper"] - contrast["lower"] == pytest.approx(wanted[1] - wanted[0], rel=1e-3)
    new = predict(write_table("new.csv", g=["z"], arm=["c"]), "--quantiles 0.975")
    assert (new["q0.975"][0] - new["mean"][0]) / new["sd"][0] > stats.t.ppf(0.975, 6)


def test_a_linear_model_predicts_by_students_t():
    x = np.arange(8.0)
    y = x + np.random.default_rng(0).normal(size=8)
    train(write_table("rows.csv", x=x, y=y), "--target y")
    line = stats.linregress(x, y)
    noise = np.sum((y - line.intercept - line.slope * x) ** 2) / 6
    reach = stats.t.ppf(0.975, 6) * np.sqrt(noise * (1 + 1 / 8 + (x - 3.5) ** 2 / 42))
    assert predict("rows.csv", "--quantiles 0.975")["q0.975"] == pytest.approx(
        line.intercept + line.slope * x + reach, rel=1e-4
    )


def test_the_bands_of_ordinal_classes_allow_for_the_thresholds():
    """With one group of rows, the classes' shares are multinomial."""
    counts = np.array([200, 500, 300])
    write_table(
        "rows.csv",
        y=[0, 1, 2] * 2,
        a=list("pppqqq"),
        n=np.r_[counts, counts] * np.repeat([1, 0], 3) + np.repeat([0, 1], 3),
    )
    train("rows.csv", formula("y ~ a"), "--likelihood ordinal --weights n")
    found = effects("--of a --scale response")[::2]
    shares = counts / 1000
    assert found["sd"].to_numpy() == pytest.approx(np.sqrt(shares * (1 - shares) / 1000), rel=0.02)
    assert ((found["lower"] < shares) & (shares < found["upper"])).all()


def test_zeros_with_a_formula_have_the_standard_errors_of_glmmtmb():
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    y = random.negative_binomial(1, 1 / (1 + np.exp(0.5 + 0.5 * x))) * (
        random.random(3000) > special.expit(-1 + 0.5 * x)
    )
    summary = train(
        write_table("rows.csv", x=x, y=y),
        formula("y ~ x"),
        "--formula-zero '~ x' --likelihood zero-inflated-negative-binomial",
    )
    sds = by_name(summary, "sd")
    assert (sds["(intercept)"], sds["zero:(intercept)"]) == pytest.approx((0.054, 0.209), rel=0.06)
    assert summary["variance_components"][0]["lower_95"] < 1 < summary["variance_components"][0]["upper_95"]
    terms = effects("--of x --terms --at 0,1")
    assert set(terms["term"]) == {"x", "zero:x"} and (terms.groupby("term")["estimate"].std() > 0.2).all()


def test_a_likelihoods_parameter_at_a_boundary_stays_uncertain():
    summary = train(FAULTS / "zip-no-zeros.csv", formula("y ~ x"), "--likelihood zero-inflated-poisson")
    assert by_name(summary, "sd")["zero:(intercept)"] > 1 and by_name(summary, "upper_95")["zero:(intercept)"] > -4.5
    (scale,) = train(FAULTS / "weibull-one-event.csv", formula("Surv(time, event) ~ 1"), "--likelihood weibull")[
        "variance_components"
    ]
    assert scale["upper_95"] > 20 * scale["lower_95"] and scale["upper_95"] > 0.5


@needs_shared
def test_zero_inflated_salamanders_without_groups_end_at_once():
    words = "--formula-zero '~ mined' --likelihood zero-inflated-poisson --time-limit 30s"
    for prior in ("", "--prior-sd 100 --intercept-sd 100"):
        summary = train(SHARED.parent / "reference/r/Salamanders.csv", formula("count ~ mined"), words, prior)
        assert summary["status"] == "converged"
    assert json.loads(lgm("inspect run.h5 --json").stdout)["coefficients"] == summary["coefficients"]


@pytest.mark.parametrize("likelihood", ["gaussian", "gamma", "poisson"])
def test_two_terms_that_explain_the_same_variance_do_not_both_take_it(likelihood):
    random = np.random.default_rng(0)
    g, t = np.divmod(np.arange(360), 6)
    f = 3 + 0.3 * random.normal(size=60)[g] + random.normal(0, 0.1, (60, 6)).cumsum(1).ravel()
    y = random.poisson(np.exp(f)) if likelihood == "poisson" else random.gamma(100, np.exp(f) / 100)
    write_table("rows.csv", g=g, t=t, arm=g % 2, y=y)
    words = "--level-family gaussian --likelihood", likelihood
    once = train("rows.csv", formula("y ~ arm + rw(t | g)"), *words)
    twice = train("rows.csv", formula("y ~ arm + rw(t | g) + (1 | g)"), *words)
    assert by_name(twice, "sd") == pytest.approx(by_name(once, "sd"), rel=0.1)
