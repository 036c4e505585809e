"""NIST's certified regressions and posteriordb's reference posteriors."""

import json

import numpy as np
import pytest
from program import SHARED, coefficients, needs_shared, read_table, train, train_at_known_theta, write_table
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal

pytestmark = needs_shared
DEGREES = {"norris": 1, "pontius": 2, "filip": 10} | {f"wampler{k}": 5 for k in range(1, 6)}
# The whole digits that docs/benchmarks.md reports, less one for another CPU or BLAS. The last two sets must warn.
DIGITS = {"longley": 12, "norris": 11, "pontius": 12, "noint1": 13, "noint2": 14}
DIGITS |= {"wampler1": 9, "wampler2": 11, "wampler3": 8, "wampler4": 6, "wampler5": 4, "filip": -np.inf}


@pytest.mark.parametrize("family", ["full", "point"])
@pytest.mark.parametrize("name", DIGITS)
def test_nist_digits_and_a_warning_where_the_sixth_is_lost(name, family):
    data = SHARED / f"nist/{name}.csv"
    if name in DEGREES:
        table = read_table(data)
        data = write_table(
            "powers.csv", y=table["y"], **{f"x{k}": table["x"] ** k for k in range(1, DEGREES[name] + 1)}
        )
    intercept = "--no-intercept" if name.startswith("noint") else "--intercept-sd 1e12"
    summary = train(data, f"--target y --prior-sd 1e12 --covariance {family}", intercept, ranks=2)
    certified = read_table(SHARED / "nist/certified.csv")
    rows = (certified["set"] == name) & np.char.startswith(certified["parameter"], "B")
    digits = -np.log10(np.abs(coefficients(summary) / certified["estimate"][rows] - 1).max() + 1e-16)
    print(f"{name}: {digits:.1f} digits")
    assert digits >= DIGITS[name]
    # Whether Filip's steps settle depends on the rounding of the BLAS.
    assert any("conditioned" in each or "did not converge" in each for each in summary["warnings"]) == (
        DIGITS[name] < 6
    )


@pytest.mark.parametrize(
    "name, options, prior",
    [
        ("sblrc", "--no-intercept --prior-sd 10", None),
        ("sblri", "--no-intercept --prior-sd 10", None),
        ("diamonds", "--prior prior.csv --prior-sd 1", (8, 10)),
        ("kilpisjarvi", "--prior prior.csv --prior-sd 0.0333333333333333", (9.31290322580645, 100)),
        ("nes2000", "--prior-sd 1e6 --intercept-sd 1e6", None),
    ],
)
def test_posteriordb(name, options, prior):
    if prior:
        write_table("prior.csv", name=["(intercept)"], mean=[prior[0]], sd=[prior[1]])
    summary = train(SHARED / f"posteriordb/{name}.csv", "--target y --no-standardize", options, ranks=2)
    reference = json.loads((SHARED / f"posteriordb/{name}.reference.json").read_text())
    order = [reference["parameters"].index(each["name"].strip("()")) for each in summary["coefficients"]]
    mean, sd = np.array(reference["mean"])[order], np.array(reference["sd"])[order]
    mean_error, sd_error = np.abs((coefficients(summary) - mean) / sd), np.abs(coefficients(summary, "sd") / sd - 1)
    print(f"{name}: means within {mean_error.max():.3f} sd, sds within {sd_error.max():.1%}")
    # The reference has the sds of t distributions, where lgm gives their scales. That shows with kilpisjarvi's 62 rows.
    if name != "kilpisjarvi":
        assert mean_error.max() < 0.025 and sd_error.max() < 0.027
        return
    table = read_table(SHARED / "posteriordb/kilpisjarvi.csv")
    x, y = np.column_stack([np.ones(62), table["x"]]), table["y"] - prior[0]
    spread = x * [prior[1] ** 2, 1 / 900] @ x.T
    evidence = lambda noise: multivariate_normal.logpdf(y, cov=spread + noise * np.eye(62))  # noqa: E731
    noise = minimize_scalar(lambda noise: -evidence(noise), bounds=(1, 2), options={"xatol": 1e-8}).x
    covariance = np.linalg.inv(x.T @ x / noise + np.diag([prior[1] ** -2, 900]))
    assert coefficients(summary) == pytest.approx(covariance @ x.T @ y / noise + [prior[0], 0], rel=1e-4)
    known = train_at_known_theta(SHARED / "posteriordb/kilpisjarvi.csv")
    assert coefficients(known, "sd") == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-4)
    assert (coefficients(summary, "sd") > coefficients(known, "sd")).all()
