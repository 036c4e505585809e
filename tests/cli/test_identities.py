"""Objectives against the dense Gaussian algebra that they must equal."""

import numpy as np
import pytest
from program import SHARED, coefficients, needs_shared, predict, read_table, stored, train, write_table
from scipy import linalg, optimize, stats

NOISE = 0.3
GP = "--target y --model gp --kernel rbf --no-standardize --no-intercept"
FIXED = (
    f"{GP} --fix all --lengthscale 1 --kernel-variance 1 --noise-variance {NOISE} --jitter 1e-12 --inducing-init first"
)
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 2)) * 2
Y = np.sin(X[:, 0]) + 0.5 * RANDOM.normal(size=60)


def rbf(a, b):
    return np.exp(-((a[:, None] - b[None]) ** 2).sum(-1) / 2)


K = rbf(X, X)
A = linalg.solve_triangular(np.linalg.cholesky(K[:8, :8]), K[:8], lower=True).T
GAP = K - A @ A.T


def nll(covariance):
    return -stats.multivariate_normal(cov=covariance + NOISE * np.eye(len(Y))).logpdf(Y)


@pytest.fixture
def data():
    return write_table("data.csv", a=X[:, 0], b=X[:, 1], y=Y)


@pytest.mark.parametrize(
    "options, expected",
    [
        ("elbo", nll(A @ A.T) + np.trace(GAP) / (2 * NOISE)),
        ("collapsed", nll(A @ A.T + np.diag(np.diag(GAP)))),
        ("joint --block-rows 1", nll(A @ A.T + np.diag(np.diag(GAP)))),
        ("joint --block-rows 25", nll(A @ A.T + GAP * np.equal.outer(np.arange(60) // 25, np.arange(60) // 25))),
        ("joint", nll(K)),
    ],
    ids=["Titsias", "FITC", "blocks of one", "PITC", "exact"],
)
def test_objective_is_a_known_evidence(data, options, expected):
    assert train(data, FIXED, "--inducing 8 --objective", options, ranks=2)["objective"] == pytest.approx(
        expected, 1e-9
    )


def test_exact_joint_is_the_full_posterior_for_any_inducing_inputs(data):
    train(data, FIXED, "--inducing 8 --objective joint")
    gain = np.linalg.solve(K + NOISE * np.eye(60), A).T
    assert stored("q/mean") == pytest.approx(gain @ Y, abs=1e-9)
    assert stored("q/covariance") == pytest.approx(np.eye(8) - gain @ A, abs=1e-9)


def test_inducing_inputs_at_every_row(data):
    for objective in ("elbo", "collapsed", "joint"):
        assert train(data, FIXED, "--inducing 60 --objective", objective)["objective"] == pytest.approx(nll(K), 1e-8)
    assert train(data, FIXED, "--inducing 60 --objective direct")["objective"] < nll(K)


def test_a_glm_has_the_exact_evidence_and_learns_its_maximum(data):
    glm = "--target y --no-standardize --no-intercept"
    for objective in ("elbo", "collapsed", "joint"):
        summary = train(data, glm, f"--prior-sd 1 --fix all --noise-variance {NOISE} --objective {objective}")
        assert summary["objective"] == pytest.approx(nll(X @ X.T), 1e-11)
    best = optimize.minimize(lambda t: nll(np.exp(2 * t[0]) * X @ X.T + (np.exp(t[1]) - NOISE) * np.eye(60)), [-2, 0])
    learned = train(data, glm, "--prior-sd auto --tolerance 1e-8")["hyperparameters"]
    assert [learned["prior_sd"], learned["noise_variance"]] == pytest.approx(np.exp(best.x), 2e-3)


@pytest.mark.parametrize("objective", ["elbo", "collapsed", "direct"])
def test_every_row_twice_is_eta_doubled(data, objective):
    options = f"{FIXED} --inducing 8 --tolerance 1e-11 --objective {objective}"
    twice = train(write_table("twice.csv", a=np.tile(X[:, 0], 2), b=np.tile(X[:, 1], 2), y=np.tile(Y, 2)), options)
    mean = stored("q/mean")
    assert twice["objective"] == pytest.approx(2 * train(data, options, "--eta 2")["objective"], 1e-9)
    assert stored("q/mean") == pytest.approx(mean, abs=1e-4)


def test_a_general_prior_gives_the_conjugate_posterior(data):
    mean, covariance = np.array([1, -2]), np.array([[0.5, 0.2], [0.2, 0.1]])
    write_table("prior.csv", name=["b", "a"], mean=mean[::-1], b=covariance[1, ::-1], a=covariance[0, ::-1])
    summary = train(
        data, f"--target y --no-standardize --no-intercept --fix all --noise-variance {NOISE} --prior prior.csv"
    )
    posterior = np.linalg.inv(np.linalg.inv(covariance) + X.T @ X / NOISE)
    assert coefficients(summary) == pytest.approx(posterior @ (np.linalg.solve(covariance, mean) + X.T @ Y / NOISE))
    assert stored("coefficients/covariance") == pytest.approx(posterior)


@needs_shared
def test_snelson_approaches_the_exact_gp_as_m_grows():
    x, y = read_table(SHARED / "snelson/train.csv").values()
    grid = read_table(SHARED / "snelson/grid.csv")["x"]

    def kernel(a, b, t):
        return np.exp(t[0]) * rbf(a[:, None] / np.exp(t[1]), b[:, None] / np.exp(t[1]))

    def covariance(t):
        return kernel(x, x, t) + np.exp(t[2]) * np.eye(len(x))

    exact = optimize.minimize(lambda t: -stats.multivariate_normal(cov=covariance(t)).logpdf(y), [0, -0.5, -2])
    gaps = [train(SHARED / "snelson/train.csv", GP, f"--inducing {m}")["objective"] - exact.fun for m in (4, 8, 15, 40)]
    assert gaps == sorted(gaps, reverse=True) and 0 < gaps[-1] < 0.01 and gaps[-2] < 0.1
    found = predict(SHARED / "snelson/grid.csv")
    gain = np.linalg.solve(covariance(exact.x), kernel(x, grid, exact.x))
    assert found["mean"] == pytest.approx(gain.T @ y, abs=0.01)
    variance = np.exp(exact.x[0]) - (gain * kernel(x, grid, exact.x)).sum(0)
    assert found["latent_sd"] == pytest.approx(np.sqrt(variance), abs=0.01)
