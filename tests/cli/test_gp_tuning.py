"""What a GP learns by itself."""

import numpy as np
import pandas as pd
import pytest
from program import (
    FLIGHTS,
    SHARED,
    evaluate,
    head,
    lgm,
    needs_shared,
    predict,
    stored,
    train,
    write_table,
)

import lgm as package


def wavy(path, rows, seed, sort=False):
    """Only `near` matters, and the noise grows with it."""
    random = np.random.default_rng(seed)
    near = 1000 * random.uniform(-2, 2, rows)
    near = np.sort(near) if sort else near
    y = np.sin(near / 400) + np.exp(near / 1000 - 2) * random.normal(size=rows)
    return write_table(path, near=near, idle=random.normal(size=rows), y=y)


@pytest.mark.parametrize("rows", [600, 12000])
@pytest.mark.parametrize("objective", ["elbo", "collapsed", "joint --block-rows 100", "direct", "surrogate"])
def test_defaults_find_the_function_in_a_sorted_file(objective, rows):
    summary = train(
        wavy("train.csv", rows, 0, sort=True),
        "--target y --model gp --inducing 16 --objective",
        objective,
    )
    assert summary["status"] == "converged" and not summary["warnings"]
    learned = summary["hyperparameters"]
    assert (
        300 < learned["lengthscale[near]"] < 6000
        and learned["lengthscale[idle]"] > 3 * learned["lengthscale[near]"] / 1155
    )
    grid = np.linspace(-1900, 1500, 50)
    found = predict(write_table("grid.csv", near=grid, idle=0 * grid))
    assert np.abs(found["mean"] - np.sin(grid / 400)).mean() < 0.1


def test_direct_learns_the_noise_profile_on_large_data():
    data, test = wavy("train.csv", 12000, 0), wavy("test.csv", 4000, 1)
    train(data, "--target y --model gp --inducing 16 --objective direct", ranks=2)
    scores = evaluate(test)
    assert scores["risk_bayes"] < 0.5 * np.log(2 * np.pi * np.e) - 2 + 0.05  # The truth's, and a little.
    assert scores["coverage_90"] == pytest.approx(0.9, abs=0.02)


def test_direct_keeps_the_elbo_kernel_where_it_would_overfit():
    data = head(FLIGHTS / "train.csv.gz", 1000)
    options = "--target late --ignore arr_delay --model gp --inducing 20 --likelihood probit"
    train(data, options, out="elbo.h5")
    train(data, options, "--objective direct")
    assert stored("model/theta").tolist() == stored("model/theta", "elbo.h5").tolist()


def test_a_composite_kernel_finds_the_period_and_the_categories():
    random = np.random.default_rng(2)
    day, site = (
        random.uniform(0, 100, 500),
        random.choice(["east", "west", "north"], 500),
    )
    y = np.sin(2 * np.pi * day / 7) + 2 * (site == "west") + 0.1 * random.normal(size=500)
    data = write_table("data.csv", day=day, site=site, y=y)
    summary = train(
        data,
        "--target y --model gp --inducing 30 --kernel 'periodic(day)*rbf(day) + matern32(site)'",
    )
    assert summary["hyperparameters"]["periodic.period[day]"] == pytest.approx(7, abs=0.02)
    future = predict(write_table("future.csv", day=[106.75, 106.75], site=["east", "west"]))
    assert future["mean"] == pytest.approx([1, 3], abs=0.1)


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("part", ["kernel", "inducing", "noise", "mean"])
def test_fix_holds_its_part_and_no_other(part, rows):
    data, options = (
        wavy("train.csv", rows, 0),
        "--target y --model gp --inducing 6 --max-iterations 3",
    )
    train(data, options, "--fix all", out="start.h5")
    train(data, options, "--fix", part)
    held = stored("model/theta") == stored("model/theta", "start.h5")
    parts = np.array(["noise", "mean"] + 3 * ["kernel"] + 12 * ["inducing"])
    assert held.tolist() == (parts == part).tolist()


def test_batches_grow_and_progress_shows_the_validation_risk_in_the_targets_units():
    data, test = wavy("train.csv", 30_000, 0), wavy("test.csv", 5000, 1)
    done = lgm(
        "train --target y --model gp --inducing 16 --out run.h5 --data",
        data,
        "--test",
        test,
    )
    trajectory = {name: values.to_numpy() for name, values in package.open("run.h5").trajectory.items()}
    steps = {name: values[trajectory["stage"] == 0] for name, values in trajectory.items()}
    rows = np.diff(steps["passes"])
    assert rows[-1] > 4 * rows[0]
    assert steps["validation_risk_bayes"][-1] == pytest.approx(steps["test_risk_bayes"][-1], abs=0.1)
    assert f"validation {steps['validation_risk_bayes'][0]:.5f}" in done.stderr
    assert np.isnan(trajectory["validation_risk_bayes"][-1])


def test_one_wild_row_hardly_moves_the_validation_score():
    rows = pd.read_csv(wavy("train.csv", 6000, 0))
    rows.loc[::300, "y"] += 12
    rows.to_csv("train.csv", index=False)
    train(
        "train.csv",
        "--target y --model gp --inducing 8 --fix noise --noise-variance 0.01 --max-iterations 8",
    )
    score = stored("trajectory/validation_risk_bayes")[-1]
    losses = -predict("train.csv")["log_density"] - np.log(rows.y.std())
    tempered = np.where(losses > 10, 10 * (1 + np.log(np.maximum(losses, 10) / 10)), losses).mean()
    assert abs(score - np.log(rows.y.std()) - tempered) < (losses.mean() - tempered) / 4


def quiet(path, rows, seed, columns=4):
    """It has almost no noise, so the KL term holds `direct` back."""
    x = np.random.default_rng(seed).normal(size=(columns, rows))
    return write_table(
        path,
        y=np.sin(x[0] * x[1]) + np.cos(x[2]) * x[3],
        **{f"x{k}": v for k, v in enumerate(x)},
    )


def test_eta_auto_weakens_the_prior_where_the_validation_rows_gain():
    data, test = quiet("train.csv", 10_000, 0), quiet("test.csv", 3000, 1)
    options = "--target y --model gp --inducing 64 --objective direct --max-iterations 25"
    train(data, options, out="plain.h5")
    assert train(data, options, "--eta auto")["eta"] > 4
    assert evaluate(test)["risk_bayes"] < evaluate(test, "plain.h5")["risk_bayes"] - 0.02


@pytest.mark.parametrize(("slope", "is_weaker"), [(30, True), (0, False)])
def test_eta_auto_of_a_glm_ends_as_if_its_choice_had_been_given(slope, is_weaker):
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 1500))
    data = write_table(
        "rows.csv",
        y=(slope * x[0] > random.logistic(size=1500)) * 1,
        **{f"x{k}": v for k, v in enumerate(x)},
    )
    options = f"--target y --likelihood logistic --objective direct --prior-sd {0.1 if is_weaker else 1}"
    found = train(data, options, "--eta auto")
    assert (found["status"], found["eta"] > 1, found["eta"] < 1) == (
        "converged",
        is_weaker,
        not is_weaker,
    )
    assert train(data, options, "--eta", found["eta"], out="given.h5")["objective"] == pytest.approx(
        found["objective"], abs=0.01
    )
    assert "converged" in lgm("train --resume --out run.h5 --eta auto --data", data, options).stdout


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (500, "", "only to a GLM or a GP under --objective direct"),
        (500, "--objective direct --certifiable", "--certifiable"),
        (100, "--objective direct", "100 are too few"),
    ],
)
def test_eta_auto_is_refused_where_it_cannot_work(rows, options, message):
    data = wavy("train.csv", rows, 0)
    assert message in lgm("train --target y --eta auto --out run.h5 --data", data, options, status=2).stderr


@needs_shared
@pytest.mark.slow
def test_a_small_run_ends_when_its_predictions_have_settled():
    for name in ("train", "test"):
        rows = pd.read_csv(SHARED / f"digits/{name}.csv.gz")
        rows.assign(target=rows["target"] % 2).to_csv(f"{name}.csv", index=False)
    summary = train("train.csv", "--target target --likelihood logistic --model gp")
    assert summary["status"] == "converged" and summary["iteration"] < 40
    assert evaluate("test.csv")["risk_bayes"] < 0.065


@needs_shared
@pytest.mark.slow
def test_a_gp_of_many_classes_ends():
    summary = train(
        SHARED / "letter/train.csv",
        "--target lettr --model gp --likelihood categorical",
        timeout=1200,
    )
    assert summary["status"] == "converged" and summary["passes"] < 80
    assert evaluate(SHARED / "letter/test.csv")["risk_bayes"] < 0.18
