"""Tests of terms, likelihoods and cluster-robust errors. tests/r compares them with lmerTest, mgcv and sandwich."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name, components, formula, simulated
from program import (
    FAULTS,
    SHARED,
    benchmark,
    coefficients,
    lgm,
    needs_shared,
    predict,
    refusal,
    result_bits,
    train,
    write_table,
)
from scipy import stats

import lgm as package

REFERENCE = SHARED.parent / "reference/r"


def anova(*parts, **how):
    return json.loads(lgm("anova --json", *parts, **how).stdout)


def by_term(*parts, **how):
    return {each["term"]: each for each in anova(*parts, **how)["terms"]}


def squares(y, *columns):
    """The residual sum of squares, and the rank."""
    matrix = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    return ((y - matrix @ np.linalg.lstsq(matrix, y, rcond=None)[0]) ** 2).sum(), np.linalg.matrix_rank(matrix)


def summed(values):
    indicators = pd.get_dummies(values).to_numpy(float)
    return indicators[:, :-1] - indicators[:, -1:]


@pytest.mark.parametrize("seed", range(3))
def test_the_three_types_are_differences_of_sums_of_squares(seed):
    table = simulated(rows=90, seed=seed)
    y, x, a, b = table.y.to_numpy(), table.x.to_numpy()[:, None], summed(table.a), summed(table.b)
    terms = {"a": a, "b": b, "x": x, "a:b": a * b, "a:x": a * x}
    residual, rank = squares(y, *terms.values())
    others = {
        1: lambda term: list(terms)[: list(terms).index(term)],
        2: lambda term: [each for each in terms if not set(term.split(":")) <= set(each.split(":"))],
        3: lambda term: [each for each in terms if each != term],
    }
    for coding in ("a", "C(a, contr.helmert)", "C(a, cbind(c(1, 2, 4), c(0, -1, 0.5)))"):
        train("rows.csv", formula(f"y ~ {coding} * (b + x)"))
        for kind, kept in others.items():
            for term, found in by_term("run.h5 --type", kind).items():
                columns = [terms[each] for each in kept(term)]
                gain = squares(y, *columns)[0] - squares(y, *columns, terms[term])[0]
                df = terms[term].shape[1]
                statistic = gain / df / (residual / (90 - rank))
                expected = [statistic, df, 90 - rank, stats.f.sf(statistic, df, 90 - rank)]
                assert [found[key] for key in ("statistic", "df", "denominator_df", "p")] == pytest.approx(
                    expected, rel=2e-3
                )


def test_cbind_makes_one_term_of_several_columns():
    table = simulated()
    summary = train("rows.csv", formula("y ~ cbind(u, square = u^2):b + b"))
    assert list(by_name(summary))[2:] == ["u:b=m", "square:b=m", "u:b=n", "square:b=n"]
    assert by_term("run.h5")["cbind(u, square = u^2):b"]["df"] == 4
    rank = squares(table.y, table.b == "n", *(table.u**k * (table.b == level) for k in (1, 2) for level in "mn"))
    assert ((table.y - predict("rows.csv")["mean"]) ** 2).sum() == pytest.approx(rank[0])


@pytest.mark.parametrize("seed", [1, 5, 9, 13])
def test_an_sd_that_may_be_zero_keeps_its_share_of_the_degrees_of_freedom(seed):
    """In a balanced design, a difference of slopes is exactly a t test of the subjects' own slopes."""
    random = np.random.default_rng(seed)
    subject, time = np.divmod(np.arange(104), 4)
    y = random.normal(0, 1.5, 26)[subject] + random.normal(0, 0.35, 26)[subject] * time + random.normal(size=104)
    write_table("rows.csv", y=y, time=time, subject=subject, arm=subject % 2)
    summary = train("rows.csv", formula("y ~ time * arm + (time | subject)"))
    assert summary["variance_components"][1]["lower_95"] < 1e-3 < summary["variance_components"][1]["estimate"]
    slopes = np.polyfit(range(4), y.reshape(26, 4).T, 1)[0]
    exact = stats.ttest_ind(slopes[1::2], slopes[::2]).confidence_interval()
    found = summary["coefficients"][3]
    assert found["upper_95"] - found["lower_95"] == pytest.approx(exact.high - exact.low, rel=0.03)


def test_an_empty_cell_leaves_only_what_is_estimable():
    table = pd.read_csv(FAULTS / "empty-cell.csv")
    train(FAULTS / "empty-cell.csv", formula("y ~ a * b"))
    found = by_term("run.h5")
    cells = table.groupby(["a", "b"]).ngroups
    assert found["a:b"]["df"] == cells - table.a.nunique() - table.b.nunique() + 1
    assert found["a"]["df"] == table.a.nunique() - 2
    train(FAULTS / "empty-cell.csv", formula("y ~ C(a, sum) * C(b, poly)"))
    for term in ("b", "a:b"):
        assert by_term("run.h5")[term]["statistic"] == pytest.approx(found[term]["statistic"], rel=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        formula("y ~ a * x + s(u) + (x | g) + ar1(t)"),
        formula("label ~ a + x + (1 | g)") + " --likelihood logistic --cluster h",
        formula("count ~ a + (1 | h)") + " --likelihood hurdle-poisson --formula-zero '~ x + b' --maximum-likelihood",
        formula("a ~ x + b") + " --likelihood categorical --cluster g",
        "--target amount --features x,a --likelihood gamma",
    ],
)
def test_the_results_do_not_depend_on_the_ranks(model):
    simulated(rows=1500)
    train("rows.csv", model)
    train("rows.csv", model, "--threads 2", ranks=3, out="three.h5")
    assert result_bits("run.h5") == result_bits("three.h5")
    found = anova("run.h5 --aic")
    assert found == anova("run.h5 --aic --threads 2", ranks=3)
    assert found["terms"] and all(0 <= each["p"] <= 1 for each in found["terms"])


def test_one_coefficient_has_the_test_of_its_interval():
    simulated(rows=60, groups=8)
    summary = train("rows.csv", formula("y ~ x + b + (1 | g) + (1 | h)"))
    ratios, dof = coefficients(summary) / coefficients(summary, "sd"), coefficients(summary, "dof")
    found = anova("run.h5 --tests fixed")["terms"]
    assert [each["statistic"] for each in found] == pytest.approx(ratios[1:] ** 2)
    assert [each["denominator_df"] for each in found] == pytest.approx(dof[1:], rel=1e-6)


def test_a_variance_is_tested_by_the_reml_of_the_smaller_model():
    simulated()
    whole = train("rows.csv", formula("y ~ x + (x | g) + (1 | h) + ar1(t)"))["reml"]
    found = by_term("run.h5 --tests random")
    for term, smaller, df in [
        ("random_sd[x | g]", "(1 | g) + (1 | h) + ar1(t)", 2),
        ("(1 | h)", "(x | g) + ar1(t)", 1),
        ("ar1(t)", "(x | g) + (1 | h)", 2),
    ]:
        statistic = 2 * (whole - train("rows.csv", formula(f"y ~ x + {smaller}"), out="smaller.h5")["reml"])
        assert (found[term]["statistic"], found[term]["df"]) == pytest.approx((statistic, df), abs=2e-3)
    assert found["(1 | h)"]["p"] == pytest.approx(stats.chi2.sf(found["(1 | h)"]["statistic"], 1) / 2)


def test_the_likelihood_is_that_of_the_marginal_normal():
    table = simulated(rows=150, groups=20)
    summary = train("rows.csv", formula("y ~ x + (1 | g) + (1 | h)"), "--maximum-likelihood --tolerance 1e-8")
    sds = components(summary)
    covariance = sds["residual_sd"] ** 2 * np.eye(150)
    for name in "gh":
        covariance += sds[f"random_sd[{name}]"] ** 2 * np.equal.outer(*[table[name].to_numpy()] * 2)
    mean = coefficients(summary) @ [np.ones(150), table.x]
    expected = stats.multivariate_normal(mean, covariance).logpdf(table.y)
    train("rows.csv", formula("y ~ x + (1 | g) + (1 | h)"), out="reml.h5")
    train("rows.csv", formula("y ~ (1 | g) + (1 | h)"), out="smaller.h5")
    found = anova("run.h5 smaller.h5 reml.h5")
    assert [(each["run"], each["parameters"]) for each in found["runs"]] == [
        ("smaller.h5", 4),
        ("run.h5", 5),
        ("reml.h5", 5),
    ]
    assert [each["log_likelihood"] for each in found["runs"][1:]] == pytest.approx([expected] * 2, abs=1e-4)
    assert found["terms"][0]["p"] == pytest.approx(
        stats.chi2.sf(2 * (expected - found["runs"][0]["log_likelihood"]), 1), rel=1e-3
    )
    assert found["terms"][1]["p"] is None


@needs_shared
@pytest.mark.parametrize(
    ("name", "model", "tolerance"),
    [
        ("insteval_ml", formula("y ~ factor(service) + (1 | s) + (1 | d) + (1 | dept)"), 0.01),
        ("sleepstudy_slopes_ml", formula("Reaction ~ Days + (Days | Subject)"), 1e-3),
        ("salamanders_zip", formula("count ~ spp + mined + (1 | site)") + " --likelihood zero-inflated-poisson", 0.1),
        ("housing_multinom", formula("Sat ~ Infl + Type + Cont") + " --likelihood categorical --weights Freq", 1e-3),
        ("lung_weibull", formula("Surv(time, dead) ~ age + sex") + " --likelihood weibull", 1e-3),
        (
            "cbpp_laplace",
            formula("cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)") + " --likelihood logistic",
            0.1,
        ),
    ],
)
def test_the_likelihood_is_that_of_r(name, model, tolerance):
    reference = json.loads((REFERENCE / "fits.json").read_text())["models"][name]
    train(REFERENCE / reference["data"], model)
    assert anova("run.h5 --aic")["runs"][0]["log_likelihood"] == pytest.approx(
        reference["log_likelihood"], abs=tolerance
    )


@pytest.mark.parametrize("posterior", ["dense", "sparse"])
def test_every_output_has_the_clustered_covariance(posterior):
    table = simulated(rows=300, groups=12)
    summary = train("rows.csv", formula("y ~ x + b"), "--cluster g --posterior", posterior)
    design = np.column_stack([np.ones(300), table.x, table.b == "n"])
    bread = np.linalg.inv(design.T @ design)
    scores = (
        pd.DataFrame(design * (table.y - design @ coefficients(summary)).to_numpy()[:, None]).groupby(table.g).sum()
    )
    covariance = 12 / 11 * 299 / 297 * bread @ scores.T.dot(scores).to_numpy() @ bread
    assert coefficients(summary, "sd") == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-5)
    assert list(coefficients(summary, "dof")) == [11] * 3
    [contrast] = json.loads(lgm("effects run.h5 --of b --contrasts --json").stdout)["effects"]
    assert -contrast["lower"] == pytest.approx(by_name(summary, "upper_95")["b=n"])
    table[["x", "b"]].head(20).to_csv("new.csv", index=False)
    found = predict("new.csv", "--draws 4000 --latent-covariance")
    expected = design[:20] @ covariance @ design[:20].T
    assert found["latent_sd"] ** 2 == pytest.approx(np.diag(expected), rel=1e-4)
    columns = {
        kind: np.array([v for k, v in found.items() if k.startswith(kind)]) for kind in ("latent_draws", "latent_cov")
    }
    assert columns["latent_cov"] == pytest.approx(expected, rel=1e-4)
    assert columns["latent_draws"].var(axis=0) == pytest.approx(np.diag(expected), rel=0.08)


def test_a_stopped_run_with_clusters_resumes():
    simulated()
    model = formula("count ~ x + (1 | h)") + " --likelihood poisson --cluster g --maximum-likelihood"
    whole = train("rows.csv", model, out="whole.h5")
    train("rows.csv", model, "--max-iterations 2")
    assert (
        json.loads(lgm("resume run.h5 --max-iterations 5000 --json", ranks=2).stdout)["coefficients"]
        == whole["coefficients"]
    )


def test_only_variances_and_likelihoods_need_the_rows():
    table = simulated()
    train("rows.csv", formula("y ~ a + s(u) + (1 | g)"))
    whole = anova("run.h5")["terms"]
    Path("rows.csv").rename("moved.csv")
    found = anova("run.h5")
    assert found["terms"] == whole[:2] and "--data" in found["warnings"][0]
    assert "rows.csv" in refusal("anova run.h5 --aic")
    assert anova("run.h5 --data moved.csv")["terms"] == whole
    in_python = package.fit("y ~ a + s(u) + (1 | g)", table).anova(data=table)
    assert list(in_python.index) == ["a", "s(u)", "(1 | g)"]
    assert list(in_python["p"]) == pytest.approx([each["p"] for each in whole])


def test_what_cannot_be_tested_is_refused():
    simulated().head(300).to_csv("fewer.csv", index=False)
    train("rows.csv", formula("y ~ x"))
    train("fewer.csv", formula("y ~ x + a"), out="fewer.h5")
    train("rows.csv", formula("y ~ x"), "--covariance diagonal", out="diagonal.h5")
    assert "different rows" in refusal("anova run.h5 fewer.h5")
    assert "--covariance diagonal" in refusal("anova diagonal.h5")
    assert "one run" in refusal("anova run.h5 run.h5 --type 2")
    for options, cause in [
        ("--cluster g --covariance diagonal", "--covariance diagonal"),
        ("--cluster y", "two roles"),
        ("--maximum-likelihood --prior-sd 1", "without --maximum-likelihood"),
    ]:
        assert cause in refusal("train --data rows.csv --out new.h5", formula("y ~ x"), options)
    assert "has 3 levels" in refusal("train --data rows.csv --out new.h5", formula("y ~ C(a, cbind(c(1, -1)))"))


def test_the_tests_hold_their_level():
    """With 200 runs, a true level of 5% gives 1% to 10% in 998 of 1,000 cases."""
    for found in benchmark("null_levels.py", "whole plots", "clusters", "smooth", "variance", "--runs", "200"):
        assert 0.01 <= found["level"] <= 0.1 and found["failed"] == 0
