"""The language of --formula: which columns it makes, what it calls them, and how it refuses a mistake."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from manual import examples
from mixed_data import by_name, formula, simulated
from program import ROOT, coefficients, lgm, predict, refusal, result_bits, train, train_at_known_theta
from scipy import stats


def polynomials(x, degree):
    """As R's poly(): orthonormal, and each with a positive leading coefficient."""
    q, r = np.linalg.qr(np.vander(x - x.mean(), degree + 1, increasing=True))
    return (q * np.sign(r.diagonal()))[:, 1:].T


def expected_columns(d):
    one, x, u = np.ones(len(d)), d.x, d.u
    p, q, r, m, n = d.a == "p", d.a == "q", d.a == "r", d.b == "m", d.b == "n"
    first = {"(intercept)": one}
    return {
        "x + a": first | {"x": x, "a=q": q, "a=r": r},
        "0 + x + a + b": {"x": x, "a=p": p, "a=q": q, "a=r": r, "b=n": n},
        "x*b - 1": {"x": x, "b=m": m, "b=n": n, "x:b=n": x * n},
        "a*b": first | {"a=q": q, "a=r": r, "b=n": n, "a=q:b=n": q & n, "a=r:b=n": r & n},
        "b/x": first | {"b=n": n, "b=m:x": m * x, "b=n:x": n * x},
        "x:u + u": first | {"u": u, "x:u": x * u},
        "(x + u + b)^2 - u:b": first | {"x": x, "u": u, "b=n": n, "x:u": x * u, "x:b=n": x * n},
        'factor(a, ref = "q")': first | {"a=p": p, "a=r": r},
        "relevel(factor(w), 3) + I(w*x)": first | {"w=1": d.w == 1, "w=2": d.w == 2, "I(w * x)": d.w * x},
        "log(u + 1) + sqrt(u) + I(-x^2/4)": first
        | {"log(u + 1)": np.log1p(u), "sqrt(u)": u**0.5, "I(-x^2/4)": -x * x / 4},
        "factor(floor(2*u - 0.001 > 0)) + I(t %% 4)": first
        | {"floor(2 * u - 0.001 > 0)=1": u > 0.0005, "I(t%%4)": d.t % 4},
        "poly(x, 3)": first | {f"poly(x, 3){k + 1}": each for k, each in enumerate(polynomials(x, 3))},
        "b:poly(u, 2, raw = TRUE)": first
        | {f"b={name}:poly(u, 2, raw = TRUE){k}": each * u**k for k in (1, 2) for name, each in (("m", m), ("n", n))},
    }


def test_the_columns_are_those_of_r_and_the_fit_is_least_squares():
    table = simulated()
    table.loc[:40, "u"] = 0
    table.to_csv("rows.csv", index=False)
    for terms, columns in expected_columns(table).items():
        summary = train("rows.csv", formula(f"y ~ {terms}"))
        assert list(by_name(summary)) == list(columns), terms
        design = np.column_stack(list(columns.values())).astype(float)
        solution, (squares,), *_ = np.linalg.lstsq(design, table.y, rcond=None)
        dof = len(table) - len(columns)
        errors = np.sqrt(squares / dof * np.linalg.inv(design.T @ design).diagonal())
        assert coefficients(summary) == pytest.approx(solution, rel=1e-6, abs=1e-7), terms
        assert coefficients(summary, "sd") == pytest.approx(errors, rel=1e-4)
        assert coefficients(summary, "upper_95") - solution == pytest.approx(errors * stats.t(dof).ppf(0.975), rel=1e-4)
        assert predict("rows.csv")["mean"] == pytest.approx(design @ solution, rel=1e-6, abs=1e-6)


def test_a_dot_stands_for_the_other_columns_and_names_may_be_quoted():
    table = simulated()[["x", "a", "y", "g", "u"]].rename(columns={"x": "dose (mg)", "y": "größe"})
    table.assign(junk=np.nan).to_csv("rows.csv")
    train("rows.csv", formula("größe ~ `dose (mg)` + a + (1 | g) + s(u)"), out="named.h5")
    summary = train("rows.csv", formula("größe ~ . - g - u - junk + (1 | g) + s(u)"))
    assert list(by_name(summary)) == ["(intercept)", "dose (mg)", "a=q", "a=r"]
    assert result_bits("run.h5") == result_bits("named.h5")


def test_offsets_and_trials_are_those_of_the_options():
    table = simulated()
    table = table.assign(log_w=np.log(table.w), size=table["count"] + table.w)
    table.to_csv("rows.csv", index=False)
    priors = "--prior-sd 1 --intercept-sd 10 --tolerance 1e-12"
    for text, options in {
        "count ~ x + offset(log(w))": "poisson --target count --offset log_w",
        "cbind(count, w) ~ x": "logistic --target count --trials size",
        "cbind(count, size - count) ~ x": "logistic --target count --trials size",
    }.items():
        expected = train("rows.csv", priors, "--features x --likelihood", options)
        found = train("rows.csv", priors, formula(text), "--likelihood", options.split()[0])
        assert coefficients(found) == pytest.approx(coefficients(expected), rel=1e-6)
        assert found["objective"] == pytest.approx(expected["objective"], rel=1e-9)
    Path("new.csv").write_text("x,size\n1,10\n1,\n")
    of_ten, of_one = predict("new.csv")["mean"]
    assert of_ten == pytest.approx(10 * of_one)


def test_a_computed_target_and_every_format_give_one_result():
    table = simulated()
    text = formula("log(amount) ~ x + factor(w) + (1 | floor(10*u)) + (1 | a:h)")
    train("rows.csv", text, out="text.h5")
    lgm("convert --data rows.csv --out rows.h5")
    train("rows.h5", text, ranks=2)
    assert result_bits("run.h5") == result_bits("text.h5")
    assert predict("rows.csv")["observed"] == pytest.approx(np.log(table.amount))
    table.drop(columns="amount").to_csv("new.csv", index=False)
    assert "observed" not in predict("new.csv")


def test_missing_values_follow_the_rule_through_a_computed_column():
    table = simulated()
    table.drop(index=7).to_csv("complete.csv", index=False)
    table.loc[7, "u"] = np.nan
    table.to_csv("rows.csv", index=False)
    text = formula("y ~ exp(u) + (1 | g)")
    assert "rows.csv:9: column 'u' is missing" in refusal("train --data rows.csv --out run.h5", text)
    train("complete.csv", text, out="complete.h5")
    assert train("rows.csv", text, "--missing impute")["rows"] == len(table)
    train("rows.csv", text, "--missing drop")
    assert result_bits("run.h5") == result_bits("complete.h5")
    assert np.isnan(predict("rows.csv", "--terms")["term:exp(u)"]).nonzero()[0].tolist() == [7]


@pytest.mark.parametrize(
    ("text", "message", "pointed_at"),
    [
        ("y ~ x +", "ends where a term should follow", ""),
        ("y ~ x u", "needs an operator", "u"),
        ("y ~ (1 | g", "never closed", "(1 | g"),
        ("x + u", "needs a target and a ~", "x + u"),
        ("é ~ lgo(x)", "cannot use 'lgo'", "lgo(x)"),
        ("y ~ x^2", "write I(x^2)", "^2"),
        ("y ~ x | g", "needs parentheses", "| g"),
        ("y ~ a:s(x)", "only as a term of its own", "s(x)"),
        ("y ~ s(x, k = 2)", "a whole number from 3", "2)"),
        ("y ~ s(x, df = 4)", "takes only k, by", "4)"),
        ('y ~ s(x, bs = "ts")', "P-spline", '"ts")'),
        ("y ~ field(u, v):s(x)", "in a product, which takes two of", "s(x)"),
        ("y ~ x + log(a)", "'a' holds categories", "a)"),
        ("y ~ x + I(y - 1)", "also the target", "y - 1)"),
        ("y ~ rw(t, order = 3)", "a whole number from 1 to 2", "3)"),
    ],
)
def test_a_mistake_is_pointed_at(text, message, pointed_at):
    simulated(60)
    said = refusal("train --data rows.csv --out run.h5", formula(text))
    *_, shown, caret = said.rstrip("\n").split("\n")
    assert message in said
    assert shown[caret.index("^") :] == pointed_at


def test_what_cannot_be_fitted_is_refused():
    simulated(60)
    Path("short.csv").write_text("area,neighbour\n0,1\n")
    for options, message in {
        formula("y ~ " + "(" * 5000 + "x" + ")" * 5000): "nested more than 40 deep",
        formula("y ~ " + "*".join(f"x{k}" for k in range(40))): "over 10000 terms",
        formula("y ~ nothing"): "no column 'nothing'",
        formula("y ~ log(x - 100)"): "rows.csv:2: column 'x' is",
        formula("y ~ ar1(t | t)"): "no group has two different times",
        formula("y ~ field(u, I(100 * v), sphere = TRUE)"): "a latitude is",
        formula("y ~ poly(w, 3)"): "too few distinct values",
        formula("y ~ (1 | I(x > 100))"): "all the rows are in one group",
        formula('y ~ factor(a, ref = "z")'): "no row has that level",
        formula('y ~ car(area, graph = "short.csv")'): "not in the graph",
        formula("cbind(count, w) ~ x"): "needs --likelihood logistic",
        formula("y ~ x") + " --random g": "Write it there",
        formula("y ~ x") + " --model gp": "write gp(x, z)",
        formula("y ~ x") + " --posterior sparse --objective direct": "does not go with --objective direct",
        formula("y ~ (1 | g)") + " --posterior solves": "two largest terms",
    }.items():
        assert message in refusal("train --data rows.csv --out run.h5", options)
    text = formula('y ~ a + car(area, graph = "graph.csv")')
    assert "graph.csv" in refusal("train --data rows.csv --out graph.csv --force", text)
    train("rows.csv", text)
    Path("new.csv").write_text("a,area\np,1\nz,1\n")
    assert "new.csv:3: column 'a' is 'z'" in lgm("predict run.h5 --data new.csv --out p.csv").stderr


def test_aliased_columns_are_left_out_and_named():
    table = simulated()
    table.assign(year=2000 + table.t, one=7.1)[(table.a != "r") | (table.b != "n")].to_csv("rows.csv", index=False)
    summary = train("rows.csv", formula("y ~ t + year + one + a*b + x + s(x)"))
    assert summary["aliased"] == ["year", "one", "a=r:b=n"]
    assert "aliased" in summary["warnings"][-1]
    found = predict("rows.csv")
    train("rows.csv", formula("y ~ t + a*b + s(x)"))
    for name, expected in predict("rows.csv").items():
        assert found[name] == pytest.approx(expected, rel=1e-4, abs=1e-4), name


@pytest.mark.parametrize(("target", "likelihood"), [("label", "logistic"), ("count", "poisson")])
def test_separation_is_reported_and_the_other_estimates_stand(target, likelihood):
    table = simulated()
    table[table.a != "r"].to_csv("others.csv", index=False)
    table.loc[table.a == "r", target] = 0
    table.to_csv("rows.csv", index=False)
    options = formula(f"{target} ~ x + a"), "--likelihood", likelihood
    found, expected = train("rows.csv", *options), train("others.csv", *options)
    assert (found["status"], expected["warnings"]) == ("converged", [])
    assert "separated" in found["warnings"][0] and "finite: a=r." in found["warnings"][0]
    assert by_name(found)["x"] == pytest.approx(by_name(expected)["x"], rel=0.01)


def test_a_prior_is_in_the_units_of_the_data():
    table = simulated(30, 5)
    mean, covariance = np.array([5, 2.0]), np.array([[1, -0.05], [-0.05, 0.01]])
    names = pd.Index(["(intercept)", "x"], name="name")
    pd.DataFrame(covariance, names, names).assign(mean=mean).to_csv("prior.csv")
    for posterior in ("sparse", "dense"):
        summary = train("rows.csv", formula("y ~ x"), "--prior prior.csv --posterior", posterior)
        design, noise = np.c_[np.ones(len(table)), table.x], summary["hyperparameters"]["noise_variance"]
        precision = np.linalg.inv(covariance) + design.T @ design / noise
        expected = np.linalg.solve(precision, np.linalg.solve(covariance, mean) + design.T @ table.y / noise)
        assert coefficients(summary) == pytest.approx(expected, rel=1e-6)
        train_at_known_theta("rows.csv")
        with h5py.File("run.h5") as run:
            assert run["coefficients/covariance"][()] == pytest.approx(np.linalg.inv(precision), rel=1e-6)


def test_levels_are_shown_on_request():
    simulated()
    summary = train("rows.csv", formula("y ~ x*b + (1 + x | h) + s(u, k = 5)"))
    assert [each["term"] for each in summary["coefficients"]] == ["(intercept)", "x", "b", "x:b"]
    all_of_them = json.loads(lgm("inspect run.h5 --levels --json").stdout)
    kinds = by_name(all_of_them, "kind")
    assert (kinds["x"], kinds["h=3"], kinds["x:h=3"], kinds["s(u).5"]) == ("fixed", "random", "random", "smooth")
    assert len(kinds) == all_of_them["weights"] == 4 + 24 + 6


def test_the_example_of_the_manual():
    Path("data").symlink_to(ROOT / "data")
    for command in examples("guides/formulas.md", "sh")[0].replace("\\\n", "").splitlines():
        lgm(command.removeprefix("lgm "))
    assert "term_sd:s(sched_dep)" in pd.read_csv("terms.csv", nrows=1)


def test_logical_columns_and_comparisons_are_factors_and_pi_is_a_constant():
    table = simulated()
    table = table.assign(flag=table.b == "n", wave=np.sin(2 * np.pi * table.u))
    table.to_csv("rows.csv", index=False)
    lgm("convert --data rows.csv --out rows.h5")
    expected = list(by_name(train("rows.csv", formula("y ~ 0 + b/x + wave"))).values())
    for data, term in [("rows.csv", "flag"), ("rows.h5", "flag"), ("rows.csv", "I(flag > 0)")]:
        summary = train(data, formula(f"y ~ 0 + {term}/x + sin(2*pi*u)"))
        assert list(by_name(summary).values()) == pytest.approx(expected)
    assert predict("rows.csv", "--groups zero")["mean"].mean() == pytest.approx(table.y.mean())
    table.assign(pi=table.x).to_csv("rows.csv", index=False)
    assert by_name(train("rows.csv", formula("y ~ I(pi*u)")))["I(pi * u)"] == pytest.approx(
        np.polyfit(table.x * table.u, table.y, 1)[0]
    )


def test_a_graph_may_have_row_names_and_messages_name_the_way_out():
    table = simulated()
    pd.read_csv("graph.csv").to_csv("named.csv")
    plain, named = (train("rows.csv", formula(f'y ~ car(area, graph = "{name}.csv")')) for name in ("graph", "named"))
    assert plain["objective"] == named["objective"]
    table.drop(columns="area").to_csv("new.csv", index=False)
    assert "--groups new" in refusal("predict run.h5 --data new.csv --out p.csv")
    table.assign(area=99).to_csv("new.csv", index=False)
    assert "never saw" not in lgm("predict run.h5 --data new.csv --out p.csv --groups zero").stderr
    assert "--likelihood logistic" in refusal("train --data rows.csv --out other.h5", formula("b ~ x"))
