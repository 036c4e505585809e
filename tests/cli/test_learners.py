"""Families of q, constraints and losses, against general-purpose optimisers on the objectives as written."""

import numpy as np
import pytest
from program import coefficients, lgm, refusal, stored, train, write_table
from scipy import optimize, special

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(150, 3)) @ [[1, 0.6, 0], [0, 1, 0.4], [0, 0, 1]]
LABEL = (RANDOM.random(150) < special.expit(X @ [2, -1, 0.5])).astype(int)
REAL = X @ [0.5, -0.3, 0] + np.abs(X[:, 0]) * RANDOM.normal(size=150)
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(160)
WEIGHTS /= WEIGHTS.sum()
BINARY = "--target label --features a,b,c --likelihood logistic --no-standardize --no-intercept --prior-sd 1"
BINARY += " --tolerance 1e-9"
LOSSES = {
    "": lambda p: -np.log(p),
    "--smoothing 0.05": lambda p: -np.log(0.95 * p + 0.05),
    "--loss brier": lambda p: (1 - p) ** 2 / 2,
}


@pytest.fixture
def data():
    return write_table("data.csv", a=X[:, 0], b=X[:, 1], c=X[:, 2], label=LABEL, real=REAL)


def unpack(x, family):
    return x[:3], {"full": x[3:].reshape(3, 3), "diagonal": np.diag(x[3::4]), "point": np.zeros((3, 3))}[family]


def objective(x, family, name, loss):
    m, root = unpack(x, family)
    f = (X @ m)[:, None] + np.linalg.norm(X @ root, axis=1)[:, None] * NODES
    p = special.expit((2 * LABEL - 1)[:, None] * f) + 1e-300
    total = (loss(p) @ WEIGHTS if name == "elbo" else loss(p @ WEIGHTS)).sum() + m @ m / 2
    return total + (0 if family == "point" else ((root**2).sum() - 3) / 2 - np.linalg.slogdet(root)[1])


START = np.concatenate([np.zeros(3), 0.2 * np.eye(3).ravel()])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", ["elbo", "direct"])
@pytest.mark.parametrize("family", ["full", "diagonal", "point"])
def test_family_and_loss(data, family, name, loss):
    best = optimize.minimize(objective, START, (family, name, LOSSES[loss]))
    summary = train(data, BINARY, f"--covariance {family} --objective {name}", loss)
    assert summary["status"] == "converged"
    assert summary["objective"] == pytest.approx(best.fun, rel=1e-7)
    assert coefficients(summary) == pytest.approx(best.x[:3], abs=1e-3)


@pytest.mark.parametrize("name", ["elbo", "direct"])
@pytest.mark.parametrize("family", ["full", "diagonal"])
def test_the_constraint_set(data, family, name):
    def slack(x):
        m, root = unpack(x, family)
        values = np.linalg.eigvalsh(root @ root.T) if family == "full" else np.diag(root) ** 2
        return np.concatenate([[1 - m @ m], values - 0.03, 0.045 - values])

    start = START * np.linspace(0.95, 1.05, 12)
    best = optimize.minimize(
        objective, start, (family, name, LOSSES[""]), constraints={"type": "ineq", "fun": slack}, tol=1e-10
    )
    limits = "--max-mean-norm 1 --min-eigenvalue 0.03 --max-eigenvalue 0.045"
    summary = train(data, BINARY, f"--covariance {family} --objective {name}", limits)
    assert summary["status"] == "converged"
    assert summary["objective"] == pytest.approx(best.fun, abs=1e-3)
    root = stored("q/factor")
    assert (
        slack(np.concatenate([stored("q/mean"), (root if family == "full" else np.diag(root)).ravel()])).min() > -1e-12
    )


@pytest.mark.parametrize("mean_norm, covariance_norm", [(100, 100), (0.1, 0.05)])
def test_the_surrogate(data, mean_norm, covariance_norm):
    z, y = (X - X.mean(0)) / X.std(0), (REAL - REAL.mean()) / REAL.std()
    z = np.column_stack([np.ones(150), z])

    def split(x):
        return x[:4], x[4:].reshape(4, 4) @ x[4:].reshape(4, 4).T

    def surrogate(x):
        m, v = split(x)
        total = 0.1 + ((z @ v) * z).sum(1)
        penalty = np.sqrt(150) * (m @ m + (v**2).sum())
        return ((np.log(2 * np.pi) + total + (y - z @ m) ** 2 / total).sum() + penalty) / 2

    balls = {"type": "ineq", "fun": lambda x: [mean_norm, covariance_norm] - np.array([*map(np.linalg.norm, split(x))])}
    best = optimize.minimize(
        surrogate, np.concatenate([[0.01] * 4, 0.1 * np.eye(4).ravel()]), constraints=balls, tol=1e-10
    )
    summary = train(
        data,
        "--target real --features a,b,c --objective surrogate --intercept-sd 1 --noise-variance 0.1 --fix all",
        f"--max-mean-norm {mean_norm} --max-covariance-norm {covariance_norm} --tolerance 1e-8",
    )
    assert summary["objective"] == pytest.approx(best.fun, abs=2e-3)


def test_direct_shows_no_intervals(data):
    assert "lower_95" in train(data, BINARY)["coefficients"][0]
    assert "97.5%" in lgm("inspect run.h5").stdout
    summary = train(data, BINARY, "--objective direct")
    assert not summary["posterior"] and "lower_95" not in summary["coefficients"][0]
    text = lgm("inspect run.h5").stdout
    assert "is not a posterior" in text and "97.5%" not in text


def test_init_starts_where_the_earlier_run_ended(data):
    first = train(data, BINARY, out="first.h5")
    again = train(data, "--init first.h5")
    assert again["objective"] == pytest.approx(first["objective"]) and again["passes"] <= 2 < first["passes"]
    direct = train(data, "--init first.h5 --objective direct")["objective"]
    assert direct == pytest.approx(train(data, BINARY, "--objective direct")["objective"], abs=2e-3)


def test_a_run_that_did_not_converge_says_why(data):
    summary = train(data, BINARY, "--max-iterations 2")
    assert summary["status"] == "max-iterations" and "--max-iterations 2" in summary["reason"]
    assert "did not converge" in lgm("inspect run.h5").stderr


def test_wide_models_need_a_diagonal_covariance():
    group = np.arange(400_000) // 2
    data = write_table("wide.csv", group=group, y=np.sin(group) + RANDOM.normal(size=len(group)))
    options = "--target y --categorical group --no-intercept --no-standardize --noise-variance 1 --fix all"
    message = refusal("train --out run.h5 --data", data, options, ranks=2)
    assert " GB" in message and "--covariance diagonal" in message
    lgm("train --out run.h5 --covariance diagonal --data", data, options, ranks=2)
    assert stored("coefficients/sd") == pytest.approx(np.full(200_000, 3**-0.5))
