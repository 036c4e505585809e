"""What a fit says of its own limits, and how it says what it found."""

import numpy as np
import pandas as pd
import pytest
from program import FAULTS, SHARED, coefficients, evaluate, lgm, needs_shared, refusal, train, write_table

import lgm as package

GP = "--target y --model gp"


def warning_of(data, *options):
    """It is the same in the summary and in the run file."""
    summary = train(data, *options)
    assert sorted(package.open("run.h5").warnings) == sorted(summary["warnings"])
    return "\n".join(summary["warnings"])


def plane(rows=120):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, rows))
    return write_table("rows.csv", a=10 * a, b=b, y=5 * np.sin(2 * a) + b + 0.5 * random.normal(size=rows))


def test_too_few_inducing_inputs_are_named():
    random = np.random.default_rng(0)
    a, b = random.uniform(0, 10, size=(2, 1000))
    data = write_table("rows.csv", a=a, b=b, y=np.sin(a) * np.cos(b) + 0.1 * random.normal(size=1000))
    assert "larger --inducing, such as 80" in warning_of(data, GP, "--inducing 20")


@needs_shared
@pytest.mark.slow
def test_terrain_is_not_called_noise_in_silence():
    assert "field(x, y)" in warning_of(SHARED / "elevation/train.csv.gz", "--target z --model gp")


def test_variances_that_are_not_identified_are_named():
    data = FAULTS / "one-row-groups.csv"
    assert "do not identify random_sd[g]" in warning_of(data, "--target y --features x --random g")
    assert "random_sd[one]" in warning_of(data, "--target y --features x --random one")
    pd.read_csv(data).eval("y = abs(3 * y) // 1").to_csv("counts.csv", index=False)
    assert "identify" not in warning_of("counts.csv", "--target y --features x --random g --likelihood poisson")


def test_a_diagonal_covariance_with_random_effects_is_warned_of():
    assert "far too small" in warning_of(FAULTS / "clean.csv", "--target y --random g --covariance diagonal")


def test_predictions_far_from_the_training_rows_are_counted():
    train(plane(), "--target y")
    words = "predict run.h5 --out p.csv --data"
    assert lgm(words, write_table("near.csv", a=[30, -30], b=[0, 0])).stderr == ""
    assert (
        "in 2 rows, column 'b' lies far" in lgm(words, write_table("far.csv", a=[0] * 3, b=[9, 0, -9]), ranks=2).stderr
    )
    train(write_table("more.csv", a=[0, 1, 2], b=[9, 0, -9], y=[1, 2, 3]), "--init run.h5", out="wider.h5")
    assert lgm("predict wider.h5 --out p.csv --data far.csv").stderr == ""


@pytest.mark.parametrize("inducing", ["", "--inducing 20"])
def test_a_kernel_takes_fixed_values_and_bounds_in_the_datas_units(inducing):
    warning = warning_of(
        plane(), GP, inducing, "--kernel 'rbf(a, b, variance==7, lengthscale[a]>=9, lengthscale[b]==2)'"
    )
    found = package.open("run.h5").hyperparameters
    assert list(found[["kernel_variance", "lengthscale[a]", "lengthscale[b]"]]) == pytest.approx([7, 9, 2], rel=2e-3)
    assert "lengthscale[a] ended at its lower bound" in warning


def test_a_kernel_takes_starting_values():
    found = train(plane(), GP, "--fix all --kernel 'periodic(a, period=31, lengthscale=2) + rbf(b, variance=3)'")
    names = ("periodic.period[a]", "periodic.lengthscale[a]", "rbf.variance")
    assert [found["hyperparameters"][name] for name in names] == pytest.approx([31, 2, 3])


def test_a_shared_lengthscale_is_one_multiple_of_the_columns_sds():
    shared = train(plane(), GP, "--kernel 'rbf(a, b, lengthscale=shared)'")
    sds, found = pd.read_csv("rows.csv").std(), shared["hyperparameters"]
    assert found["lengthscale[a]"] / sds.a == pytest.approx(found["lengthscale[b]"] / sds.b)
    for factor in (0.9, 1.1):
        fixed = factor * found["lengthscale[b]"] / sds.b
        other = train("rows.csv", GP, f"--kernel 'rbf(a, b, lengthscale=shared, lengthscale=={fixed})'")
        assert other["evidence_lower_bound"] < shared["evidence_lower_bound"]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("rbf(a, b, period=2)", "only periodic has a period"),
        ("rbf(a, b, width=2)", "expected variance, lengthscale or period"),
        ("rbf(a, b, lengthscale[c]=2)", "'c', which is no column"),
        ("rbf(a, b, variance>=2, variance<=1)", "exclude each other"),
        ("rbf(a, b, lengthscale=shared, lengthscale[a]=1)", "none of its own"),
        ("rbf(a, b, variance=0)", "a number > 0"),
    ],
)
def test_a_setting_without_effect_is_refused(kernel, message):
    assert message in refusal("train --out run.h5 --data", plane(), GP, f"--kernel '{kernel}'")


def test_the_summary_leads_with_how_well_the_model_predicts():
    done = lgm("train --target y --quiet --out run.h5 --data", plane())
    assert done.stderr == ""
    scores = evaluate("rows.csv")
    lines = [line.split()[0] for line in done.stdout.splitlines() if line]
    assert lines.index("predicts") < lines.index("coefficient") < lines.index("objective") < lines.index("time")
    assert f"RMSE {scores['rmse']:.4g}" in lgm("inspect run.h5").stdout
    fit = train("rows.csv", "--target y --test rows.csv", ranks=2)["fit"]
    assert fit == {"scored_rows": "test"} | {name: value for name, value in scores.items() if name != "rows"}


@pytest.mark.parametrize(("likelihood", "name"), [("gamma", "phi"), ("negative-binomial", "alpha")])
def test_a_dispersion_is_also_given_as_other_programs_define_it(likelihood, name):
    data = write_table("rows.csv", x=np.arange(50), y=1 + np.arange(50) % 7 * 3)
    summary = train(data, "--target y --dispersion 4 --fix dispersion --likelihood", likelihood)
    assert (summary["hyperparameters"]["dispersion"], summary[name]) == pytest.approx((4, 0.25))


def test_a_gp_that_finds_only_noise_says_so():
    x, y = np.random.default_rng(0).normal(size=(2, 150))
    (warning,) = train(write_table("rows.csv", x=x, y=y), GP)["warnings"]
    assert "no better than chance" in warning


def test_importance_is_not_misled_by_a_long_lengthscale():
    random = np.random.default_rng(0)
    trend, ripple = random.normal(size=(2, 300))
    y = 3 * trend + 0.3 * np.sin(4 * ripple) + 0.05 * random.normal(size=300)
    train(write_table("rows.csv", trend=trend, ripple=ripple, y=y), GP)
    table = package.open("run.h5").relevance
    assert list(table.index) == ["trend", "ripple"] and table["relevance"].is_monotonic_increasing
    # Shuffling a column adds twice the variance of its effect to the squared error.
    assert list(table["importance"]) == pytest.approx(np.array([9, 0.045]) / 0.05**2, rel=0.5)


def test_advice_fits_the_mistake():
    options = "train --out run.h5 --data", FAULTS / "clean.csv"
    assert "It has 3 classes" in refusal(*options, "--target g --likelihood logistic")
    assert "--formula" in refusal(*options, "--target y --random 'x|g'")


def test_a_grouping_column_may_have_a_bar_in_its_name():
    pd.read_csv(FAULTS / "clean.csv").rename(columns={"g": "x|g"}).to_csv("rows.csv", index=False)
    assert "random_sd[x|g]" in train("rows.csv", "--target y --random 'x|g'")["hyperparameters"]


def test_a_gp_with_more_hyperparameters_than_rows_says_so():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(15, 20))).add_prefix("x").rename(columns={"x0": "y"})
    table.to_csv("rows.csv", index=False)
    assert "22 hyperparameters were learned from 15 rows" in warning_of("rows.csv", GP)
    assert "were learned" not in warning_of("rows.csv", GP, "--kernel 'rbf(lengthscale=shared)'")


@pytest.mark.parametrize("options", ["", "--posterior sparse", "--model gp"])
def test_a_gap_that_tells_of_the_target_is_a_feature_on_request(options):
    random = np.random.default_rng(0)
    x, is_gap = random.normal(size=100), random.random(100) < 0.3
    y = np.where(is_gap, 3, x) + 0.1 * random.normal(size=100)
    table = pd.DataFrame({"x 1": np.where(is_gap, np.nan, x), "whole": random.normal(size=100), "y": y})
    table.to_csv("rows.csv", index=False)
    train("rows.csv", "--target y --missing impute --indicate-missing", options, ranks=2)
    assert list(package.open("run.h5").columns.index) == ["y", "x 1", "whole", "is.na(`x 1`)"]
    assert evaluate("rows.csv")["rmse"] < 0.12
    train("rows.csv", "--missing impute --formula 'y ~ `x 1` + is.na(`x 1`)'")
    assert evaluate("rows.csv")["rmse"] < 0.12


@needs_shared
@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("cbpp", "incidence --trials size --features period --categorical period --random herd --likelihood logistic"),
        ("VerbAgg", "r2 --features Anger,Gender,btype,situ --random id,item --likelihood logistic"),
        ("Salamanders", "count --features spp,mined --random site --likelihood negative-binomial"),
        ("bacteria", "y --features trt,week --random ID --likelihood logistic"),
        ("birthwt", "low --features age,lwt,smoke,ht,ui --categorical ht --likelihood logistic"),
    ],
)
def test_the_default_prior_does_not_shrink_rs_examples(data, options):
    path = SHARED.parent / f"reference/r/{data}.csv"
    usual, wide = train(path, "--target", options), train(path, "--target", options, "--prior-sd 100")
    assert (abs(coefficients(usual) - coefficients(wide)) < 0.25 * coefficients(wide, "sd")).all()


@needs_shared
def test_a_wide_prior_takes_no_more_passes():
    words = SHARED.parent / "reference/r/grouseticks.csv", "--target TICKS --features YEAR,cHEIGHT --likelihood poisson"
    usual, wide = (train(*words, "--random BROOD,LOCATION", more) for more in ("", "--prior-sd 1000"))
    assert wide["passes"] < 1.5 * usual["passes"]


def test_the_assumptions_of_a_certificate_are_said():
    train(FAULTS / "clean.csv", "--target y --random g")
    assert "say nothing of new groups" in " ".join(lgm("certify run.h5").stdout.split())


def test_a_gp_that_fits_noise_by_many_columns_says_so():
    random = np.random.default_rng(0)
    write_table("rows.csv", y=random.normal(size=150), **{f"x{j}": random.normal(size=150) for j in range(20)})
    summary = train("rows.csv", "--target y --model gp")
    assert summary["evidence_lower_bound"] > -150 * np.log(2 * np.pi * np.e * pd.read_csv("rows.csv").y.var()) / 2 + 3
    assert any("no better than chance" in each for each in summary["warnings"])
