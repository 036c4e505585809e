"""Knots, centring and estimability."""

import json

import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name, formula
from program import FAULTS, lgm, predict, train


@pytest.mark.parametrize(
    "name, term, most",
    [
        ("smooth-stray-x", "s(x)", 0.04),
        ("smooth-skewed-x", "s(x)", 0.08),
        ("cyclic-months", 's(month, bs = "cc")', 0.025),
    ],
)
def test_knots_follow_the_data(name, term, most):
    data = FAULTS / f"{name}.csv"
    train(data, formula(f"y ~ {term}"), ranks=2)
    assert np.sqrt(np.mean((predict(data)["mean"] - pd.read_csv(data).truth) ** 2)) < most


def test_curves_by_a_factor_leave_it_the_difference_at_equal_ages_as_mgcv_does():
    summary = train(FAULTS / "smooth-by-confounded.csv", formula("y ~ g + s(age, by = g)"))
    assert (by_name(summary)["g=trt"], by_name(summary, "sd")["g=trt"]) == pytest.approx((0.05, 0.14), abs=0.01)


@pytest.mark.parametrize("text", ["y ~ a * b", "y ~ b * a", "y ~ 0 + a:b"])
def test_a_marginal_mean_over_an_empty_cell_is_not_estimable(text):
    table = pd.read_csv(FAULTS / "empty-cell.csv")
    train(FAULTS / "empty-cell.csv", formula(text))
    lgm("effects run.h5 --of a --out means.csv")
    found = pd.read_csv("means.csv", index_col="a")
    assert found["estimate"]["p"] == pytest.approx(table[table.a == "p"].groupby("b").y.mean().mean())
    assert found.loc["q"].isna().all()
    assert "null" in json.dumps(json.loads(lgm("effects run.h5 --of a --contrasts --json").stdout))
