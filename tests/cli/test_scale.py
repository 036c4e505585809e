"""Work that the ranks share, and rows that stream, give the bits of one rank with all in memory."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name, components, formula
from program import ENVIRONMENT, PROGRAM, launcher, lgm, predict, result_bits, stored, train


@pytest.mark.parametrize("ranks", [2, 3, 7])
def test_a_shared_factor_has_the_bits_of_one_rank_and_is_spread_over_them(ranks):
    program = Path(PROGRAM).with_name("shared_factor")
    done = subprocess.run([*launcher(ranks), program], env=ENVIRONMENT, capture_output=True, text=True, timeout=250)
    assert done.returncode == 0, done.stderr
    shares = {name: float(share) for name, share in map(str.split, done.stdout.splitlines())}
    assert max(shares["mesh"], shares["graph"], shares["chains"], shares["product"]) < 0.7


def write_map(side=110):
    random = np.random.default_rng(0)
    u, v = np.indices((side, side)).reshape(2, -1)
    wave = np.sin(u / 9) * np.cos(v / 14) + np.sin(u * v / 300) / 2
    pd.DataFrame({"u": u, "v": v, "y": random.poisson(np.exp(1 + wave))}).to_csv("map.csv", index=False)


def test_a_map_stops_and_resumes_on_other_ranks_and_threads():
    write_map()
    words = [formula("y ~ field(u, v)"), "--likelihood poisson"]
    train("map.csv", *words, "--max-iterations 4")
    train("map.csv", *words, "--max-iterations 2", out="parts.h5", ranks=3)
    lgm("resume parts.h5 --max-iterations 4 --threads 2", ranks=2)
    assert result_bits("parts.h5") == result_bits("run.h5")


@pytest.mark.parametrize("term", ["field(u, v)", "field(u, v, by = factor(half))", "rw(cell, order = 2)"])
def test_a_prior_that_the_ranks_divide_has_the_bits_of_one_rank(term):
    write_map(side=95)
    rows = pd.read_csv("map.csv")
    rows.assign(half=rows.index % 2, cell=rows.index).to_csv("map.csv", index=False)
    words = formula(f"y ~ {term}"), "--max-iterations 1"
    alone, divided = train("map.csv", *words, out="alone.h5"), train("map.csv", *words, ranks=5)
    assert alone["weights"] > 9000 and alone["smooths"] == divided["smooths"]
    assert result_bits("run.h5") == result_bits("alone.h5")


def write_series(items=60, seed=0):
    """Each item has its own days, some of them twice, and the rows come in any order."""
    random = np.random.default_rng(seed)
    item = random.integers(items, size=14 * items)
    day = random.integers(5 + item % 20)
    x, walks = random.normal(size=len(day)), random.normal(0, 0.25, (items, 25)).cumsum(1)
    f = 0.5 + x / 3 + random.normal(0, 0.5, items)[item] + walks[item, day]
    rows = pd.DataFrame({"item": item, "day": day, "x": x, "y": f + random.normal(0, 0.4, len(f))})
    rows.assign(n=random.poisson(np.exp(f)), label=1 * (f > random.logistic(size=len(f))), w=1 + item % 2).round(
        4
    ).to_csv("rows.csv", index=False)


CHAINS = [
    ("y ~ x + (1 | item) + ar1(day | item)", "--weights w --eta 0.7"),
    ("y ~ x + gp(x, inducing = 4) + rw(day | item)", ""),
    ("n ~ s(x, k = 5) + rw(day | item, order = 2)", "--likelihood poisson"),
    ("n ~ x + ar1(day, by = factor(item))", "--likelihood negative-binomial"),
    ("y ~ x + ar1(day | item)", "--formula-scale '~ x'"),
]


@pytest.mark.parametrize(("model", "options"), CHAINS)
def test_chains_on_their_own_ranks_have_the_optimum_and_the_variances_of_a_dense_q(model, options):
    write_series()
    learned = train(
        "rows.csv", formula(model), options, "--tolerance 1e-8 --posterior sparse", out="sparse.h5", ranks=2
    )
    assert learned["status"] == "converged"
    with h5py.File("sparse.h5") as run:
        starts, columns, values = (run["q/precision"][name][:] for name in ("starts", "columns", "values"))
        lower = np.zeros((len(starts) - 1,) * 2)
        lower[np.repeat(np.arange(len(lower)), np.diff(starts)), columns] = values
        assert np.linalg.inv(lower + np.tril(lower, -1).T).diagonal() == pytest.approx(run["q/variance"][:], rel=1e-6)
    # The dense optimiser, which knows nothing of chains, can gain nothing from there.
    onward = train(
        "rows.csv", "--init sparse.h5 --posterior dense --tolerance 1e-6", options if "eta" in options else ""
    )
    assert onward["objective"] == pytest.approx(learned["objective"], rel=1e-7)


def test_many_chains_have_the_restricted_likelihood_of_their_covariance():
    write_series()
    rows = pd.read_csv("rows.csv")
    summary = train("rows.csv", formula("y ~ x + ar1(day | item)"))
    lag, is_same = (abs(rows[name].to_numpy()[:, None] - rows[name].to_numpy()) for name in ("day", "item"))
    x = np.c_[np.ones(len(rows)), rows.x]

    def reml(sd, rho, noise):
        inverse = np.linalg.inv(sd**2 * rho**lag * (is_same == 0) + noise**2 * np.eye(len(x)))
        rest = rows.y - x @ np.linalg.solve(x.T @ inverse @ x, x.T @ inverse @ rows.y)
        logs = np.linalg.slogdet(inverse)[1] - np.linalg.slogdet(x.T @ inverse @ x)[1]
        return (logs - rest @ inverse @ rest - (len(x) - 2) * np.log(2 * np.pi)) / 2

    found = np.array(list(components(summary).values()))
    assert summary["reml"] == pytest.approx(reml(*found), abs=1e-4)
    assert all(reml(*(found * (1 + 0.002 * step))) < reml(*found) for step in (*np.eye(3), *-np.eye(3)))


@pytest.mark.parametrize(("model", "options"), CHAINS)
def test_chains_keep_their_bits_through_ranks_threads_and_stops(model, options):
    write_series(items=150)
    words = formula(model), options
    train("rows.csv", *words, "--max-iterations 5", out="whole.h5")
    train("rows.csv", *words, "--max-iterations 2", ranks=3)
    lgm("resume run.h5 --max-iterations 5 --threads 2", ranks=2)
    assert result_bits("run.h5") == result_bits("whole.h5")


@pytest.mark.parametrize("term", ["ar1(day | item)", "rw(day | item, order = 2)", "rw(day, by = factor(item))"])
def test_chains_are_found_and_listed_alike_wherever_the_ranks_cut_them(term):
    """A rank lists the prior in several pieces, and its share begins inside a chain."""
    write_series(items=900)
    words = formula(f"y ~ x + {term}"), "--max-iterations 2"
    train("rows.csv", *words, out="alone.h5")
    for ranks in (2, 7):
        train("rows.csv", *words, ranks=ranks)
        assert result_bits("run.h5") == result_bits("alone.h5")
        assert np.array_equal(stored("terms/term1/level"), stored("terms/term1/level", "alone.h5"))


def write_ratings(towns=1):
    """Users rate 160 of their own town's films. Few towns are well mixed, and many are not."""
    random, users, films = np.random.default_rng(0), 2400, 2200
    user = np.repeat(np.arange(users), 160)
    film = random.integers(films // towns, size=len(user)) * towns + user % towns
    f = random.normal(0, 0.4, users)[user] + random.normal(0, 0.5, films)[film]
    y = (f + random.normal(0, 0.8, len(f))).round(1)
    rows = pd.DataFrame({"user": user, "film": film, "y": y, "label": 1 * (y > 0)})
    rows.to_csv("rows.csv", index=False)
    pd.concat([rows[::2000], rows[::2000].assign(user=np.arange(192))]).to_csv("new.csv", index=False)


CROSSED = "~ (1 | user) + (1 | film)"


@pytest.mark.parametrize("towns", [1, 8])
def test_a_run_leaves_out_the_pairs_of_levels_only_where_that_keeps_the_variances(towns):
    write_ratings(towns)
    exact = train("rows.csv", formula(f"y {CROSSED}"), "--posterior sparse", out="exact.h5")
    solved = train("rows.csv", formula(f"y {CROSSED}"), "--posterior solves")
    assert by_name(solved, "sd") == pytest.approx(by_name(exact, "sd"), rel=0.01)
    with h5py.File("run.h5") as run:
        assert (len(run["q/precision/values"]) < 10_000) == (towns == 1)
    ratios = predict("new.csv")["latent_sd"] / predict("new.csv", run="exact.h5")["latent_sd"]
    assert np.abs(ratios - 1).max() < (0.015 if towns == 1 else 0.1)


@pytest.mark.parametrize(("target", "likelihood"), [("y", "gaussian"), ("label", "logistic")])
def test_streamed_levels_have_the_bits_of_those_in_memory(target, likelihood):
    write_ratings()
    lgm("convert --data rows.csv --out rows.h5")
    words = formula(f"{target} {CROSSED}"), "--posterior solves --likelihood", likelihood
    train("rows.h5", *words, "--max-iterations 3", out="whole.h5")
    assert "stream" in lgm("train --data rows.h5 --out run.h5 --memory 2M --max-iterations 1", *words, ranks=2).stderr
    lgm("resume run.h5 --max-iterations 3 --memory 2M --threads 2")
    assert result_bits("run.h5") == result_bits("whole.h5")


def test_copies_that_a_chain_fits_exactly_are_named_and_still_predict():
    write_series()
    pd.read_csv("rows.csv").drop_duplicates(["item", "day"]).assign(w=5).to_csv("rows.csv", index=False)
    summary = train("rows.csv", formula("y ~ s(day, k = 5) + rw(day | item, order = 2)"), "--weights w --test rows.csv")
    assert any("give --precision-weights" in each for each in summary["warnings"])
    rows = predict("rows.csv")
    assert rows["mean"] == pytest.approx(rows["observed"], abs=1e-3)
