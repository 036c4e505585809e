"""Ordered classes that no training row has."""

import json

import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name
from program import FAULTS, evaluate, lgm, predict, refusal, train

import lgm as package

DATA = FAULTS / "ordinal-unused-class.csv"  # Its classes are 1, 2, 4 and 5.
ORDINAL = "--formula 'y ~ x' --likelihood ordinal"
MODELS = {
    "glm": ORDINAL,
    "probit": f"{ORDINAL}-probit",
    "direct": f"{ORDINAL} --objective direct",
    "gp": "--target y --model gp --inducing 8 --likelihood ordinal",
}


@pytest.mark.parametrize("classes", ["1,2,3,4,5", "-1,0,1,2,3,3.5,4,5,6,7"])
@pytest.mark.parametrize("model", MODELS)
def test_the_used_classes_are_fitted_as_if_there_were_no_others(classes, model):
    plain, expected = train(DATA, MODELS[model]), predict(DATA)
    summary, found = train(DATA, MODELS[model], f"--classes={classes}", ranks=2), predict(DATA)
    assert summary["classes"] == classes.split(",")
    assert summary["status"] == "converged" and summary["iteration"] <= plain["iteration"] + 2
    assert summary["objective"] == pytest.approx(plain["objective"], abs=0.01)
    for name in classes.split(","):
        assert found[f"p_{name}"] == pytest.approx(expected.get(f"p_{name}", 0), abs=2e-3)
        assert f"p_{name}" in expected or found[f"p_{name}"].max() < 1e-5
    assert all(np.isfinite(values).all() for values in found.values())


def test_the_thresholds_are_those_of_clm():
    summary = train(DATA, ORDINAL, "--classes 0,1,2,3,4,5,6")
    assert "that no row has, and that get a probability near 0: 0, 3, 6." in json.dumps(summary)
    # ordinal::clm(factor(y) ~ x) leaves the unused classes out, so its 2|4 is both 2|3 and 3|4.
    estimates, errors = np.array(
        [(0.92975, 0.11864), (-0.96758, 0.13669), *[(-0.07926, 0.12493)] * 2, (0.92607, 0.13553)]
    ).T
    names = ["x", "1|2", "2|3", "3|4", "4|5"]
    means, sds = by_name(summary), by_name(summary, "sd")
    assert np.abs(([means[name] for name in names] - estimates) / errors).max() < 0.15
    assert [sds[name] for name in names] == pytest.approx(errors, rel=0.02)
    assert (means["0|1"], means["5|6"]) == pytest.approx((means["1|2"] - 20, means["4|5"] + 20))
    effects = json.loads(lgm("effects run.h5 --of x --scale response --json").stdout)
    assert all(0 < row["sd"] < 0.1 for row in effects["effects"])


def test_an_order_of_levels_names_classes_too():
    expected = by_name(train(DATA, ORDINAL, "--classes 5,4,3,2,1"))
    pd.DataFrame({"column": "y", "level": [5, 4, 3, 2, 1]}).to_csv("order.csv", index=False)
    assert by_name(train(DATA, ORDINAL, "--level-order order.csv")) == expected
    rows = pd.read_csv(DATA).astype({"y": pd.CategoricalDtype([5, 4, 3, 2, 1], ordered=True)})
    with pytest.warns(package.FitWarning, match="no row has"):
        fit = package.fit("y ~ x", rows, likelihood="ordinal")
    assert by_name(fit.summary().json) == pytest.approx(expected)


def test_a_later_row_of_such_a_class_is_scored_and_an_update_learns_from_it():
    train(DATA, ORDINAL, "--classes 0,1,2,3,4,5")
    pd.concat([pd.read_csv(DATA), pd.DataFrame({"x": 0, "y": [0, 3]})]).to_csv("more.csv", index=False)
    assert np.isfinite(evaluate("more.csv")["risk_bayes"])
    assert "more.csv:303: column 'y' is '3', which training never saw" in lgm("evaluate run.h5 --data more.csv").stderr
    assert "Leave out --fix" in refusal("train --out new.h5 --data more.csv --init run.h5 --fix all")
    updated = train("more.csv", "--init run.h5", out="new.h5")
    assert updated["objective"] == pytest.approx(
        train("more.csv", ORDINAL, "--classes 0,1,2,3,4,5")["objective"], abs=1e-3
    )
