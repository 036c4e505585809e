"""predict --draws, --latent-covariance and --interval."""

import numpy as np
import pandas as pd
import pytest
from mixed_data import simulated
from program import lgm, predict, refusal, train, write_table
from scipy import special

import lgm as package


def joint(data, options, **how):
    lgm("predict run.h5 --out joint.h5 --data", data, options, **how)
    found = package.open("joint.h5")
    return found.table, {name: each.to_numpy() for name, each in found.joint.items()}


def assert_drawn_from(draws, mean, covariance):
    sd, error = np.sqrt(np.diag(covariance)), 5 / np.sqrt(len(draws))
    assert np.abs((draws.mean(axis=0) - np.asarray(mean)) / sd).max() < error
    assert np.abs((np.cov(draws.T) - covariance) / np.outer(sd, sd)).max() < np.sqrt(2) * error


def exact_gp(new):
    random = np.random.default_rng(0)
    x = random.uniform(0, 5, 40)
    y = 10 * np.sin(2 * x) + random.normal(size=40)
    found = train(write_table("rows.csv", x=x, y=y), "--target y --model gp --kernel rbf")["hyperparameters"]

    def kernel(a, b):
        return found["kernel_variance"] * np.exp(-0.5 * ((a[:, None] - b) / found["lengthscale[x]"]) ** 2)

    gain = np.linalg.solve(kernel(x, x) + found["noise_variance"] * np.eye(40), kernel(x, new)).T
    write_table("new.csv", x=new)
    return found["mean"] + gain @ (y - found["mean"]), kernel(new, new) - gain @ kernel(x, new), found["noise_variance"]


def test_draws_and_covariance_are_those_of_the_exact_gp():
    mean, covariance, noise = exact_gp(np.linspace(3, 9, 60))
    _, found = joint("new.csv", "--draws 20000 --latent-covariance")
    assert found["latent_covariance"] == pytest.approx(covariance, abs=1e-5 * covariance.max())
    assert_drawn_from(found["latent_draws"], mean, covariance)
    assert_drawn_from(found["target_draws"], mean, covariance + noise * np.eye(60))


def test_the_mean_of_a_region_has_its_sd_beyond_the_anchors():
    _, covariance, _ = exact_gp(np.linspace(6, 12, 2500))
    draws = joint("new.csv", "--draws 1000")[1]["latent_draws"]
    assert draws.mean(axis=1).std() == pytest.approx(np.sqrt(covariance.mean()), rel=0.08)


@pytest.mark.parametrize(
    "options",
    [
        "--target y --features x,b --random g",
        "--target y --features x,u --covariance diagonal",
        "--target y --features x,b --model gp --inducing 5",
        "--formula 'y ~ x + s(u) + (x | g) + (1 | h)'",
        "--formula 'y ~ x + (1 | g) + (1 | h)' --posterior solves",
        "--formula 'y ~ b + gp(u, inducing = 3)'",
        "--formula 'y ~ x' --formula-scale '~ u'",
        "--target y --features u --model gp --inducing 5 --formula-scale '~ .' --fix kernel,inducing",
    ],
)
def test_every_model_agrees_with_its_marginals_on_any_ranks(options):
    simulated().head(50).to_csv("new.csv", index=False)
    train("rows.csv", options)
    table, found = joint("new.csv", "--draws 5000 --latent-covariance")
    assert np.sqrt(np.diag(found["latent_covariance"])) == pytest.approx(table["latent_sd"], rel=1e-5)
    assert_drawn_from(found["latent_draws"], table["latent_mean"], found["latent_covariance"])
    assert found["target_draws"].std(axis=0) == pytest.approx(table["sd"], rel=0.06)
    again = joint("new.csv", "--draws 5000 --latent-covariance --threads 2", ranks=3)[1]
    assert all(np.array_equal(found[name], again[name]) for name in found)


def test_counts_and_classes_are_drawn_with_their_probabilities():
    table = simulated()
    table.assign(n=np.random.default_rng(1).poisson(np.exp(table.u)), b=table.h % 3).to_csv("rows.csv", index=False)
    pd.read_csv("rows.csv").head(20).to_csv("new.csv", index=False)
    train("rows.csv", "--formula 'n ~ x + offset(u)' --likelihood poisson")
    rows, found = joint("new.csv", "--draws 5000")
    assert (found["target_draws"] == rows["observed"].to_numpy()).mean(0) == pytest.approx(
        np.exp(rows["log_density"]), abs=0.03
    )
    assert not np.array_equal(found["target_draws"], joint("new.csv", "--draws 5000 --seed 1")[1]["target_draws"])
    train("rows.csv", "--target b --features x,y --likelihood categorical")
    rows, found = joint("new.csv", "--draws 5000")
    assert set(found) == {"1:latent_draws", "2:latent_draws", "target_draws"}
    assert (found["target_draws"] == 2).mean(axis=0) == pytest.approx(rows["p_2"], abs=0.03)


def test_the_interval_of_the_mean_is_that_of_the_link_transformed():
    simulated()
    train("rows.csv", "--target b --features x,u --likelihood logistic --positive n")
    found = predict("rows.csv", "--interval 0.9")
    assert found["mean_upper"] == pytest.approx(special.expit(found["latent_mean"] + 1.6448536 * found["latent_sd"]))
    assert found["mean_lower"] == pytest.approx(special.expit(found["latent_mean"] - 1.6448536 * found["latent_sd"]))


def test_gaps_and_new_groups():
    table = simulated().head(3)
    train("rows.csv", "--formula 'y ~ x + (1 | g)'")
    table.assign(x=[0, np.nan, 1]).to_csv("new.csv", index=False)
    rows, found = joint("new.csv", "--draws 10 --latent-covariance --missing drop --groups new")
    assert np.isnan(found["latent_draws"]).all(axis=0).tolist() == [False, True, False]
    assert np.diag(found["latent_covariance"]) == pytest.approx(rows["latent_sd"] ** 2, nan_ok=True)
    table.assign(g=999).to_csv("new.csv", index=False)
    rows, found = joint("new.csv", "--latent-covariance")
    assert found["latent_covariance"].min() > 0.9 * rows["latent_sd"].min() ** 2
    assert "only to --draws" in refusal("predict run.h5 --data rows.csv --seed 5 --out out.csv")
