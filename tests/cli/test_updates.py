"""--init with other rows gives the fit that a fresh run would."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import call
from mixed_data import formula, simulated
from program import PROGRAM, ROOT, launcher, lgm, one_build, predict, refusal, result_bits, stored, train, write_table

CASES = {
    "groups": ("y ~ x + a + (x | g) + (1 | h)", ""),
    "binary groups": ("label ~ x + (1 | g)", "--likelihood logistic"),
    "smooths": ("count ~ a + s(u) + s(t, k = 6)", "--likelihood negative-binomial"),
    "chains": ("count ~ x + ar1(t | h)", "--likelihood poisson"),
    "walk": ("heavy ~ scale(x) + rw(t)", "--likelihood student-t"),
    "map": ("y ~ field(u, v)", ""),
    "areas": ("amount ~ x + car(area, graph = 'graph.csv')", "--likelihood gamma"),
    "two functions": ("y ~ x + (1 | g)", "--formula-scale '~ a'"),
    "classes": ("a ~ x + u + (1 | h)", "--likelihood categorical"),
    "plain": ("label ~ x + a + u", "--likelihood logistic"),
    "direct": ("label ~ x + a + u", "--likelihood logistic --objective direct"),
}


def write_early_rows():
    """They lack some groups, the last times, a side of the map and the first category."""
    simulated(rows=900)
    table = pd.read_csv("rows.csv")
    table.loc[:15, "a"] = "first"
    table.to_csv("rows.csv", index=False)
    return table, (table.g < 58) & (table.t < 14) & (table.u < 0.97)


@pytest.mark.parametrize("case", CASES)
def test_an_update_is_the_fresh_fit(case):
    table, is_early = write_early_rows()
    table[is_early & (table.a != "first")].to_csv("early.csv", index=False)
    text, options = CASES[case]
    train("early.csv", formula(text), options, out="early.h5")
    fresh = train("rows.csv", formula(text), options, out="fresh.h5")
    again = "--objective direct" if case == "direct" else ""
    updated = train("rows.csv", "--init early.h5", again, ranks=2)
    assert updated["status"] == "converged"
    assert updated["objective"] == pytest.approx(fresh["objective"], abs=0.01)
    assert [each["name"] for each in updated["coefficients"]] == [each["name"] for each in fresh["coefficients"]]
    ours, wanted = predict("rows.csv"), predict("rows.csv", run="fresh.h5")
    if case == "classes":
        assert ours["p_q"] == pytest.approx(wanted["p_q"], abs=2e-3)
    else:
        assert np.abs((ours["latent_mean"] - wanted["latent_mean"]) / wanted["latent_sd"]).max() < 0.1
        assert ours["latent_sd"] == pytest.approx(wanted["latent_sd"], rel=0.05)
    train("rows.csv", "--init early.h5", again, "--max-iterations 1", out="alone.h5")
    lgm("resume alone.h5 --max-iterations 5000")
    assert result_bits("alone.h5") == result_bits("run.h5")


def test_knots_follow_the_new_rows():
    random = np.random.default_rng(0)
    t = np.repeat(np.arange(600), 5)
    y = np.sin(t / 40) + random.normal(0, 0.2, 3000)
    train(write_table("early.csv", t=t[:2000], y=y[:2000]), formula("y ~ s(t)"), out="early.h5")
    updated = train(write_table("all.csv", t=t, y=y), "--init early.h5")
    assert updated["hyperparameters"]["noise_variance"] ** 0.5 == pytest.approx(0.2, rel=0.04)


def test_a_variance_leaves_zero_when_the_new_rows_want_it():
    random = np.random.default_rng(1)
    g, noise = np.arange(1200) // 20, random.normal(size=1200)
    y = noise - pd.Series(noise).groupby(g).transform("mean") + np.where(g < 30, 0, random.normal(size=60)[g])
    early = train(write_table("early.csv", g=g[:600], y=y[:600]), formula("y ~ (1 | g)"), out="early.h5")
    assert early["hyperparameters"]["random_sd[g]"] < 0.01
    fresh = train(write_table("all.csv", g=g, y=y), formula("y ~ (1 | g)"))
    assert train("all.csv", "--init early.h5")["hyperparameters"] == pytest.approx(fresh["hyperparameters"], rel=1e-3)


def test_an_update_keeps_the_columns_and_a_held_noise():
    table, is_early = write_early_rows()
    table[is_early][["y", "x", "a"]].to_csv("early.csv", index=False)
    early = train("early.csv", "--target y", out="early.h5")
    updated = train("rows.csv", "--init early.h5 --fix noise")
    assert [each["name"] for each in updated["coefficients"]] == [each["name"] for each in early["coefficients"]]
    assert updated["hyperparameters"]["noise_variance"] == pytest.approx(early["hyperparameters"]["noise_variance"])
    table.drop(columns="x").to_csv("less.csv", index=False)
    assert "no column 'x'" in refusal("train --init early.h5 --data less.csv --out next.h5")
    table.assign(x=table.a).to_csv("text.csv", index=False)
    assert "text.csv:2: column 'x'" in refusal("train --init early.h5 --data text.csv --out next.h5")


def test_a_gp_learns_a_new_category():
    table, _ = write_early_rows()
    table = table[:200].assign(y=table.y + 20 * (table.a == "first"))[["y", "u", "a"]]
    table.to_csv("rows.csv", index=False)
    table[16:].to_csv("early.csv", index=False)
    train("early.csv", "--target y --model gp", out="early.h5")
    assert train("rows.csv", "--init early.h5")["objective"] == train("rows.csv", "--target y --model gp")["objective"]


@one_build
def test_the_guide_to_forecasting():
    Path("data").symlink_to(ROOT / "data")
    page = (ROOT / "docs/guides/forecasting.md").read_text()
    script = "import matplotlib, subprocess\nmatplotlib.use('agg')\n"
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        shell = code.replace("mpirun -n 2 lgm", " ".join([*launcher(2), PROGRAM]))
        script += code if language == "python" else f"subprocess.run({shell!r}, shell=True, check=True)\n"
    script += """
fit.save("notebook.h5")
assert backtest.selection.risk.notna().all() and updated.status == "converged"
observed = month.groupby(airports).flights.sum()
assert (abs(totals.sel(quantile=0.5).to_pandas() / observed - 1) < 0.1).all()
"""
    call(sys.executable, "-c", script)
    assert (stored("q/mean", "notebook.h5") == stored("q/mean", "september.h5")).all()
