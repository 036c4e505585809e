"""What a GP learns by itself."""

import h5py
import numpy as np
import pytest
from program import FLIGHTS, evaluate, head, predict, stored, train, write_table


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
    summary = train(wavy("train.csv", rows, 0, sort=True), "--target y --model gp --inducing 16 --objective", objective)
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
    day, site = random.uniform(0, 100, 500), random.choice(["east", "west", "north"], 500)
    y = np.sin(2 * np.pi * day / 7) + 2 * (site == "west") + 0.1 * random.normal(size=500)
    data = write_table("data.csv", day=day, site=site, y=y)
    summary = train(data, "--target y --model gp --inducing 30 --kernel 'periodic(day)*rbf(day) + matern32(site)'")
    assert summary["hyperparameters"]["periodic.period[day]"] == pytest.approx(7, abs=0.02)
    future = predict(write_table("future.csv", day=[106.75, 106.75], site=["east", "west"]))
    assert future["mean"] == pytest.approx([1, 3], abs=0.1)


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("part", ["kernel", "inducing", "noise", "mean"])
def test_fix_holds_its_part_and_no_other(part, rows):
    data, options = wavy("train.csv", rows, 0), "--target y --model gp --inducing 6 --max-iterations 3"
    train(data, options, "--fix all", out="start.h5")
    train(data, options, "--fix", part)
    held = stored("model/theta") == stored("model/theta", "start.h5")
    parts = np.array(["noise", "mean"] + 3 * ["kernel"] + 12 * ["inducing"])
    assert held.tolist() == (parts == part).tolist()


@pytest.mark.parametrize(("rows", "steps_apart"), [(20_000, 32), (100_000, 100_000 // 1024)])
def test_reviews_of_minibatches_are_a_pass_apart(rows, steps_apart):
    options = "--target arr_delay --ignore late,carrier,origin --model gp --inducing 8 --max-iterations 8"
    train(head(FLIGHTS / "train.csv.gz", rows), options)
    with h5py.File("run.h5") as file:
        memory = file["optimizer/state/memory"].attrs
        assert (memory["steps"], memory["next_review"]) == (64, 64 + steps_apart)
