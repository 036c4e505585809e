"""Counts, precisions and sampling weights are three things."""

import json

import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name, components, formula, simulated
from program import FAULTS, coefficients, lgm, predict, refusal, train, write_table

import lgm as package

DATA = FAULTS / "precision-weights.csv"


def test_precision_weights_are_those_of_lm():
    table = pd.read_csv(DATA)
    a = np.c_[np.ones(30), table.x] * np.sqrt(table.w.to_numpy())[:, None]
    beta, (squares,), *_ = np.linalg.lstsq(a, table.y * np.sqrt(table.w), rcond=None)
    errors = np.sqrt(squares / 28 * np.linalg.inv(a.T @ a).diagonal())
    summary = train(DATA, formula("y ~ x"), "--precision-weights w --tolerance 1e-9")
    assert coefficients(summary) == pytest.approx(beta, rel=1e-6)
    assert coefficients(summary, "sd") == pytest.approx(errors, rel=1e-4)
    assert [each["dof"] for each in summary["coefficients"]] == pytest.approx([28, 28], rel=0.01)
    found = predict(DATA)
    assert found["sd"] ** 2 - found["latent_sd"] ** 2 == pytest.approx(squares / 28 / table.w.to_numpy(), rel=1e-3)


@pytest.mark.parametrize("likelihood", ["gaussian", "student-t", "gamma", "hurdle-gamma", "tweedie"])
def test_the_unit_of_precision_weights_changes_only_the_dispersion(likelihood):
    table = pd.read_csv(DATA)
    fits = []
    for unit in (1, 1e7):
        table.assign(y=np.exp(table.y / 10), w=table.w * unit).to_csv("rows.csv", index=False)
        fits.append(train("rows.csv", formula("y ~ x"), "--precision-weights w --likelihood", likelihood))
    for key in ("mean", "sd"):
        assert coefficients(fits[1], key) == pytest.approx(coefficients(fits[0], key), rel=0.01)


def test_a_precision_weight_is_the_mean_of_so_many_rows_under_any_formula_for_the_noise():
    table = simulated()
    table.assign(w=4).to_csv("rows.csv", index=False)
    words = formula("y ~ x"), "--formula-scale '~ u' --tolerance 1e-8"
    plain, weighted = by_name(train("rows.csv", *words)), by_name(train("rows.csv", *words, "--precision-weights w"))
    assert weighted == pytest.approx(plain | {"scale:(intercept)": plain["scale:(intercept)"] + np.log(2)}, abs=1e-3)


@pytest.mark.parametrize("target, likelihood", [("y", "gaussian"), ("label", "logistic")])
def test_only_the_ratios_of_sampling_weights_matter(target, likelihood):
    table = simulated()
    words = formula(f"{target} ~ x + (1 | h)"), "--tolerance 1e-9 --likelihood", likelihood
    fits = []
    for weights in (table.w / table.w.sum(), table.w * 1000.0, 0.37):
        table.assign(w=weights).to_csv("weighted.csv", index=False)
        summary = train("weighted.csv", *words, "--sampling-weights w")
        fits.append([*coefficients(summary), *coefficients(summary, "sd"), *components(summary).values()])
    assert fits[0] == pytest.approx(fits[1], rel=1e-4)
    assert fits[2][:2] == pytest.approx(coefficients(train("rows.csv", *words)), rel=1e-4)


def test_the_interval_of_a_weighted_mean_is_that_of_the_sampling_design():
    random = np.random.default_rng(0)
    y, w = random.normal(size=2000), random.lognormal(0, 0.7, 2000)
    summary = train(write_table("rows.csv", y=y, w=w), formula("y ~ 1"), "--sampling-weights w")
    mean = np.average(y, weights=w)
    assert coefficients(summary) == pytest.approx([mean])
    assert coefficients(summary, "sd") == pytest.approx([np.linalg.norm(w * (y - mean)) / w.sum()], rel=0.05)


def test_weights_that_are_not_whole_are_never_counts():
    table = pd.read_csv(DATA)
    table.assign(w=table.w / table.w.sum()).to_csv("rows.csv", index=False)
    message = refusal("train --data rows.csv --out run.h5 --target y --weights w")
    assert "rows.csv:2" in message and "--precision-weights" in message
    fitted = package.GLMRegressor().fit(table[["x"]], table.y, sample_weight=table.w / table.w.sum())
    assert fitted.run_.coefficients["sd"]["x"] == pytest.approx(0.153, abs=1e-3)


@pytest.mark.parametrize("memory", ["", "--memory 4K"])
def test_folds_split_the_copies_of_a_counted_row(memory):
    cells = pd.DataFrame({"a": list("ppqqrr"), "y": [0, 1] * 3, "n": [150, 50, 100, 100, 50, 150]})
    cells.to_csv("cells.csv", index=False)
    cells.loc[cells.index.repeat(cells.n)].to_csv("rows.csv", index=False)
    lgm("convert --data cells.csv --out cells.h5")
    words = "select --force --json --out run.h5 --by cv --likelihood logistic --formula 'y ~ 1' 'y ~ a'"
    risks = []
    for data in (f"cells.h5 --weights n {memory}", "rows.csv"):
        assert "a=r" in by_name(json.loads(lgm(words, "--data", data, ranks=2).stdout))
        risks.append(package.open("run.h5").selection["risk"].to_numpy())
    assert risks[0] == pytest.approx(risks[1], abs=1e-3)
