"""evaluate's leave-one-out, Pareto k, AUC and calibrated coverage, and the ways in which select compares and folds."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from mixed_data import simulated
from program import evaluate, lgm, predict, refusal, result_bits, stored, train, train_at_known_theta, write_table
from scipy import special, stats


def check(options, **how):
    return json.loads(lgm("evaluate run.h5 --json --out out.csv", options, **how).stdout), pd.read_csv("out.csv")


def select(options, out="select.h5", **how):
    return json.loads(lgm("select --data rows.csv --json --force --out", out, options, **how).stdout)["selection"]


def risks(selection):
    return [each["risk"] for each in selection["candidates"]]


@pytest.mark.parametrize("model", ["gp", "groups"])
def test_leaving_out_a_gaussian_row_has_the_closed_form(model):
    table = simulated().head(120)
    table.to_csv("rows.csv", index=False)
    if model == "gp":
        found = train("rows.csv", "--target y --features x --model gp --kernel matern12")["hyperparameters"]
        prior = found["kernel_variance"] * np.exp(
            -np.abs(np.subtract.outer(*[table.x.to_numpy()] * 2)) / found["lengthscale[x]"]
        )
    else:
        train("rows.csv", "--formula 'y ~ 1 + (1 | g)'")
        found = train_at_known_theta("rows.csv")["hyperparameters"] | {"mean": 0}
        prior = 1e7 + found["random_sd[g]"] ** 2 * np.equal.outer(*[table.g.to_numpy()] * 2)

    precision = np.linalg.inv(prior + found["noise_variance"] * np.eye(120))
    expected = stats.norm.logpdf(
        precision @ (table.y - found["mean"]) / np.diag(precision), 0, np.diag(precision) ** -0.5
    )
    summary, rows = check("--loo")
    assert rows["log_density"].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert (summary["risk_loo"], summary["risk_loo_se"]) == pytest.approx(
        (-expected.mean(), stats.sem(expected)), rel=1e-4
    )
    again = check("--loo --threads 2", ranks=3)
    assert again[0] == summary and again[1].equals(rows)


@pytest.mark.parametrize("likelihood", ["logistic", "poisson", "categorical"])
def test_leaving_out_is_within_half_a_percent_of_refits(likelihood):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 40))
    y = (
        random.poisson(np.exp(a / 2))
        if likelihood == "poisson"
        else random.binomial(1 + (likelihood == "categorical"), special.expit(a))
    )
    table = pd.DataFrame({"a": a, "b": b, "y": y})
    options = f"--target y --no-standardize --prior-sd 1 --intercept-sd 1 --likelihood {likelihood}"
    losses = []
    for row in range(40):
        table.drop(row).to_csv("rest.csv", index=False)
        table.iloc[[row]].to_csv("one.csv", index=False)
        train("rest.csv", options)
        losses.append(evaluate("one.csv")["risk_bayes"])
    table.to_csv("rows.csv", index=False)
    train("rows.csv", options)
    assert check("--loo")[0]["risk_loo"] == pytest.approx(np.mean(losses), rel=0.005)
    assert evaluate("rows.csv")["risk_bayes"] < 0.97 * np.mean(losses)


def test_one_copy_of_a_weighted_row_is_left_out_and_a_lone_level_does_no_harm():
    table = simulated().head(100)
    table.loc[0, ["a", "w"]] = "lone", 1
    found = []
    for rows, options in ((table, "--weights w"), (table.loc[table.index.repeat(table.w)], "")):
        rows.to_csv("rows.csv", index=False)
        train("rows.csv", "--formula 'amount ~ x + a' --likelihood lognormal", options)
        summary, left_out = check("--loo")
        found.append((summary["risk_loo"], summary["risk_loo_se"]))
        assert left_out["leverage"][0] > 0.99 and -10 < left_out["log_density"][0] < -2
    assert found[0] == pytest.approx(found[1], rel=1e-3)


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [
        ("--target y --features a,b", -1, 0.3),
        ("--target y --features a,b --covariance diagonal", 0.7, 9),
        ("--formula 'n ~ a + (1 | g)' --likelihood poisson", -1, 9),
        ("--target g --features a --likelihood categorical", -1, 0.6),
    ],
)
def test_pareto_k(options, least, most):
    random = np.random.default_rng(0)
    a, apart, noise = random.normal(size=(3, 500))
    write_table("rows.csv", a=a, b=a + 0.05 * apart, y=a + noise, n=random.poisson(np.exp(a)), g=np.arange(500) % 4)
    train("rows.csv", options)
    summary, weights = check("--pareto-k")
    assert least < summary["pareto_k"] < most and check("--pareto-k", ranks=2)[0] == summary
    assert (summary["effective_share"] > 0.95) == ("diagonal" not in options)
    if np.ptp(weights["log_weight"]) > 1e-4:
        with warnings.catch_warnings(action="ignore"):
            import arviz

            assert summary["pareto_k"] == pytest.approx(
                float(arviz.psislw(weights["log_weight"].to_numpy().copy())[1]), abs=1e-8
            )


def test_auc_and_the_calibrated_coverage_of_counts():
    random = np.random.default_rng(0)
    x = random.normal(size=5000)
    write_table("rows.csv", x=x, y=random.binomial(1, special.expit(x)), n=random.poisson(np.exp(x / 2)))
    train("rows.csv", "--target y --features x --likelihood logistic")
    found = predict("rows.csv")
    positive, negative = (found["mean"][found["observed"] == label] for label in (1, 0))
    assert evaluate("rows.csv")["auc"] == pytest.approx((positive[:, None] > negative).mean(), abs=2e-5)
    train("rows.csv", "--target n --features x --likelihood poisson")
    scores = evaluate("rows.csv")
    assert scores["calibrated_coverage_90"] == pytest.approx(0.9, abs=0.01) and scores["coverage_90"] > 0.95


def test_checks_refuse_what_they_cannot_judge():
    simulated().head(20).to_csv("other.csv", index=False)
    train("rows.csv", "--target y --features x")
    assert "is not the data" in refusal("evaluate run.h5 --loo --data other.csv")
    assert "only to --loo" in refusal("evaluate run.h5 --data rows.csv --out out.csv")
    train("rows.csv", "--target y --features x --objective direct")
    assert "--objective elbo" in refusal("evaluate run.h5 --loo")
    assert "posterior" in refusal("evaluate run.h5 --pareto-k")


@pytest.mark.parametrize(
    ("shared", "option", "values"),
    [
        ("", "--formula", ["'y ~ x'", "'y ~ x + s(u) + (1 | g)'", "'y ~ b'"]),
        ("--target y", "--features", ["x,u", "b"]),
        ("--target y --features x,u", "--transform", ["none", "asinh"]),
        ("--target y --features x,u", "--model", ["glm", "gp"]),
    ],
)
def test_select_by_loo_gives_each_candidates_own_fit(shared, option, values):
    simulated().head(150).to_csv("rows.csv", index=False)
    listed = (" " if option in ("--formula", "--features") else ",").join(values)
    selection = select(f"{shared} {option} {listed} --by loo --test rows.csv")
    for value, risk in zip(values, risks(selection), strict=True):
        train("rows.csv", shared, option, value, "--test rows.csv")
        assert check("--loo")[0]["risk_loo"] == pytest.approx(risk, rel=1e-12)
        if risk == min(risks(selection)):
            assert result_bits("run.h5") == result_bits("select.h5")


def test_select_folds_by_groups_and_forward_in_time():
    table = simulated().head(120).assign(day=pd.date_range("2020-01-01", periods=120)[::-1], half=["a", "b"] * 60)
    options = "--formula 'y ~ x' 'y ~ x + u' --folds 2"

    def risk(fitted, scored):
        table[fitted].to_csv("fitted.csv", index=False)
        table[scored].to_csv("scored.csv", index=False)
        train("fitted.csv", "--formula 'y ~ x'")
        return evaluate("scored.csv")["risk_bayes"]

    table.to_csv("rows.csv", index=False)
    first = table.half == "a"
    assert risks(select(options + " --fold-by half"))[0] == pytest.approx(
        (risk(first, ~first) + risk(~first, first)) / 2, rel=1e-4
    )
    part = 2 - np.arange(120) // 40
    found = select(options + " --fold-in-order day")
    assert risks(found)[0] == pytest.approx((risk(part < 2, part == 2) + risk(part < 1, part == 1)) / 2, rel=1e-4)
    assert select(options + " --fold-in-order day", ranks=3) == found
    assert "different values" in refusal("select --data rows.csv --out no.h5 --formula 'y ~ x' 'y ~ u' --fold-by half")


def test_a_comparison_of_formulas_resumes_and_streams():
    simulated()
    lgm("convert --data rows.csv --out rows.h5")
    options = "select --data rows.h5 --test rows.h5 --target y --features x x,u b --fold-by g --folds 3"
    lgm(options, "--out whole.h5")
    lgm(options, "--out run.h5 --time-limit 0.001s", status=75)
    lgm("resume run.h5 --memory 4K", ranks=2)
    assert np.array_equal(stored("selection/risk"), stored("selection/risk", "whole.h5"))
    assert result_bits("run.h5") == result_bits("whole.h5")


def test_candidates_must_be_comparable():
    table = simulated()
    table.assign(u=table.u.mask(table.index == 3)).to_csv("rows.csv", index=False)
    start = "select --data rows.csv --force --out run.h5"
    assert "different targets" in refusal(start, "--formula 'y ~ x' 'I(2 * y) ~ x'")
    assert "different rows" in lgm(start, "--formula 'y ~ x' 'y ~ u' --missing drop", status=2).stderr
    found = select("--target y --formula 'y ~ x' --features x --model glm,gp --inducing 3,4")
    assert [each["options"] for each in found["candidates"]] == [
        {"model": "glm"},
        *({"model": "gp", "inducing": m} for m in "34"),
    ]
