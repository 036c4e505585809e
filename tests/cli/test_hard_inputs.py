"""Small files of the kinds that break other tools, against values computed in high precision."""

import math

import pytest
from program import HARD, coefficients, lgm, predict, read_table, refusal, train, write_table

EXACT = "--no-standardize --prior-sd 1 --intercept-sd 1"
GAUSSIAN = "--target y --noise-variance 0.25 --fix noise"
LOGISTIC, POISSON = "--likelihood logistic --target", "--likelihood poisson --target"
GLM_CASES = [
    ("separable", f"{LOGISTIC} y", [0.066335, 3.162977], [0.342481, 0.624725], 20.683886),
    ("collinear", GAUSSIAN, [1.105770, 0.954842, 0.954842, -0.148239, 0.362606, 0.891404],
     [0.502361, 0.708181, 0.708181, 0.508746, 0.508844, 0.508096], 49.560687),
    ("constant-columns", GAUSSIAN, [1.019721, -1.022029, 0.101972, 0], [0.119722, 0.066476, 0.995059, 1], 44.843829),
    ("huge-counts", f"{POISSON} y", [22.00000227, 0.50000075], [2.46689e-6, 2.24636e-6], 885.212),
    ("unscaled-poisson", f"{POISSON} y", [0.879113, 8.39356e-4], [0.083717, 2.88918e-5], 217.205371),
    *[("label-codings", f"{LOGISTIC} {target} --features x", [0.600571, 1.777290], [0.284762, 0.371429], 39.880259)
      for target in ("zero_one", "plus_minus", "one_two", "word", "boolean")],
    ("bad-counts", f"{POISSON} as_float --features x", [0.762496, 0.367838], [0.128652, 0.089988], 56.759949),
    ("missing-values", f"{GAUSSIAN} --missing drop", [-0.050480, 1.263387, -0.821484], [0.095905, 0.107462, 0.082205],
     27.233421),
    ("two-rows", GAUSSIAN, [8 / 9, 8 / 9], [1 / 3, 1 / 3], 3.537696),
    ("spreadsheet-export", GAUSSIAN, [-0.053926, 2.020334], [0.112423, 0.096584], 23.322464),
]  # fmt: skip


on_ranks = pytest.mark.parametrize("ranks", [1, 4])


@on_ranks
@pytest.mark.parametrize("name, options, mean, sd, objective", GLM_CASES)
def test_glm(name, options, mean, sd, objective, ranks):
    summary = train(HARD / f"{name}.csv", options, EXACT, "--tolerance 1e-12", ranks=ranks)
    assert coefficients(summary) == pytest.approx(mean, abs=2e-8 if name == "huge-counts" else 2e-6)
    assert coefficients(summary, "sd") == pytest.approx(sd, rel=1e-5)
    assert summary["objective"] == pytest.approx(objective, rel=1e-6)
    assert summary["status"] == "converged"
    usual = train(HARD / f"{name}.csv", options.replace(GAUSSIAN, "--target y"))
    assert usual["status"] == "converged" and math.isfinite(usual["objective"])


@on_ranks
@pytest.mark.parametrize(
    "name, options, place",
    [
        ("bad-counts", f"{POISSON} negative --features x", ":30: column 'negative'"),
        ("bad-counts", f"{POISSON} fractional --features x", ":13: column 'fractional'"),
        ("missing-values", "--target y", ":8: column 'x'"),
    ],
)
def test_refusals(name, options, place, ranks):
    assert f"{name}.csv{place}" in refusal("train --out run.h5 --data", HARD / f"{name}.csv", options, ranks=ranks)


@on_ranks
@pytest.mark.parametrize("model", ["glm", "gp"])
def test_an_unseen_level_is_predicted_with_a_warning(model, ranks):
    train(HARD / "unseen-level.train.csv", "--target y --model", model)
    warning = lgm("predict run.h5 --out p.csv --data", HARD / "unseen-level.test.csv", ranks=ranks).stderr
    assert "'site'" in warning and "'west'" in warning and ":3" in warning
    assert read_table("p.csv")["sd"].argmax() == 1


@on_ranks
@pytest.mark.parametrize(
    "name, lengthscale, noise, inducing, evidence, at, mean, sd",
    [
        ("timestamps", 30, 0.01, 40, 0.664665, 1700000300, 0.978598, 0.093438),
        ("duplicate-inputs", 1, 0.01, 20, -38.216748, 2.5, -0.768922, 0.086090),
        ("noise-free", 0.5, 1e-6, 50, -258.912442, 0.51, 0.999148, 3.1729e-4),
    ],
)
def test_gp(name, lengthscale, noise, inducing, evidence, at, mean, sd, ranks):
    data = HARD / f"{name}.csv"
    summary = train(
        data,
        "--target y --model gp --kernel rbf --no-standardize --no-intercept --fix all --jitter 0",
        f"--kernel-variance 1 --lengthscale {lengthscale} --noise-variance {noise} --inducing {inducing}",
        ranks=ranks,
    )
    assert summary["objective"] == pytest.approx(evidence, abs=1e-4)
    found = predict(write_table("at.csv", **{next(iter(read_table(data))): [at]}))
    assert found["latent_mean"][0] == pytest.approx(mean, abs=2e-6)
    assert found["latent_sd"][0] == pytest.approx(sd, rel=1e-4)
    assert (summary["hyperparameters"]["jitter"] > 0) == any("jitter grew" in each for each in summary["warnings"])
    for objective in ("elbo", "direct"):
        assert train(data, "--target y --model gp --objective", objective)["status"] == "converged"
        assert (predict(data)["sd"] > 0).all()
