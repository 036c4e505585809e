"""lgm effects, and the effects that a run file stores."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import call, examples
from mixed_data import simulated
from program import ENVIRONMENT, FAULTS, PROGRAM, ROOT, SHARED, lgm, needs_shared, predict, refusal, train, write_table
from scipy import special

import lgm as package


def effects(*options, **how):
    return pd.DataFrame(json.loads(lgm("effects run.h5 --json", *options, **how).stdout)["effects"])


@needs_shared
@pytest.mark.parametrize(
    ("name", "model", "column", "in_sds"),
    [
        ("sleepstudy", "'Reaction ~ factor(Days) + (1 | Subject)'", "Days", 1e-3),
        (
            "cbpp",
            "'cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)' --likelihood logistic",
            "period",
            0.2,
        ),
    ],
)
def test_means_and_contrasts_equal_those_of_emmeans(name, model, column, in_sds):
    """cbpp has posterior means where glmer has modes."""
    expected = json.loads((ROOT / "tests/data/emmeans.json").read_text())[name]
    train(SHARED.parent / f"reference/r/{name}.csv", "--formula", model)
    for kind, options in {
        "means": "",
        "contrasts": "--contrasts",
        "response contrasts": "--contrasts --scale response",
    }.items():
        found, wanted = effects("--of", column, options), pd.DataFrame(expected[kind])
        assert ((found - wanted)[["estimate", "sd"]].abs().max(axis=1) < in_sds * wanted["sd"]).all()


@pytest.mark.parametrize(
    "options",
    [
        "--target y --features x,u,b",
        "--target y --features x,u,b --model gp --inducing 9",
        "--formula 'y ~ b * log(u + 1) + s(x)'",
    ],
)
def test_a_marginal_mean_is_the_average_of_predictions(options):
    table = simulated()
    train("rows.csv", options)
    levels = sorted(table.b.unique())
    write_table("new.csv", b=levels * 2, x=[table.x.mean()] * 2 * len(levels), u=np.repeat([0.2, 0.7], len(levels)))
    lgm("predict run.h5 --data new.csv --latent-covariance --out new.h5")
    new = package.open("new.h5")
    shares = np.vstack([np.repeat(np.eye(2), len(levels), axis=1), np.repeat([1, -1], len(levels))]) / len(levels)
    found = pd.concat([effects("--of u --at 0.2,0.7"), effects("--of u --at 0.2,0.7 --contrasts")])
    assert found["estimate"].to_numpy() == pytest.approx(shares @ new.table["latent_mean"])
    assert found["sd"].to_numpy() ** 2 == pytest.approx(
        np.diag(shares @ new.joint["latent_covariance"].to_numpy() @ shares.T)
    )
    assert effects("--of u --points 2")["u"].tolist() == pytest.approx([table.u.min(), table.u.max()])
    stored = next(each for each in package.open("run.h5").stored_effects.values() if each.attrs.get("column") == "u")
    assert stored["upper"].to_numpy()[:, 0] == pytest.approx(effects("--of u")["upper"])


def test_the_response_and_the_surface():
    simulated()
    train("rows.csv", "--formula 'b ~ x * u + (1 | g)' --likelihood logistic --positive n")
    link, response = effects("--of x --by u --points 3"), effects("--of x --by u --points 3 --scale response")
    link[["x", "u"]].to_csv("new.csv", index=False)
    found = predict("new.csv", "--groups zero")
    assert pytest.approx(np.array([found["latent_mean"], found["latent_sd"]])) == link[["estimate", "sd"]].to_numpy().T
    for name in ("estimate", "lower", "upper"):
        assert response[name].to_numpy() == pytest.approx(special.expit(link[name]))


@pytest.mark.parametrize("likelihood", ["categorical", "ordinal"])
def test_classes_have_a_probability_each(likelihood):
    table = simulated()
    table.assign(y=pd.qcut(table.y, 3, labels=False)).to_csv("rows.csv", index=False)
    train("rows.csv", "--formula 'y ~ x' --likelihood", likelihood)
    found = effects("--of x --at 0.3 --scale response")
    predicted = predict(write_table("new.csv", x=[0.3]))
    assert found["estimate"].tolist() == pytest.approx(
        [predicted[f"p_{name}"][0] for name in found["output"]], abs=0.005
    )
    assert ((found["lower"] < found["estimate"]) & (found["estimate"] < found["upper"])).all()


def test_an_autoregression_counts_only_if_its_time_is_varied():
    simulated()
    slope = train("rows.csv", "--formula 'y ~ x + ar1(t)'")["coefficients"]
    assert np.ptp(effects("--of t")["estimate"]) > 1 and "curve2" in package.open("run.h5").stored_effects
    assert effects("--of x --at 0")["estimate"][0] == pytest.approx(slope[0]["mean"])


def test_a_kernels_terms_are_the_trend_and_the_season():
    summary = train(
        FAULTS / "co2-to-1991.csv", "--target co2 --model gp --kernel 'matern52 + periodic(date, period=365.25)'"
    )
    whole, terms = effects("--of date --points 400"), effects("--of date --points 400 --terms")
    parts = terms.pivot(index="date", columns="term", values="estimate")
    assert parts.sum(axis=1).to_numpy() + summary["hyperparameters"]["mean"] == pytest.approx(whole["estimate"])
    assert 5 < np.ptp(parts["periodic"]) < 8 and np.ptp(parts["matern52"]) > 30


def test_importance_is_the_rise_in_the_loss_on_any_ranks():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 4000))
    train(
        write_table("rows.csv", a=a, b=b, c=c, y=a + 2 * b + noise),
        "--formula 'y ~ a + I(b + 0 * a) + c' --test rows.csv",
    )
    found = effects("--importance --data rows.csv")
    assert found["column"].tolist() == ["b", "a", "c"] and found["rise"].tolist() == pytest.approx([4, 1, 0], abs=0.3)
    assert found.equals(effects("--importance --data rows.csv --threads 2", ranks=2))
    alone = package.open("run.h5")
    assert alone.importance["rise"].tolist() == pytest.approx([4, 1, 0], abs=0.5)
    train("rows.csv", "--formula 'y ~ a + I(b + 0 * a) + c' --test rows.csv", ranks=3)
    assert all(
        each.identical(alone.stored_effects[name]) for name, each in package.open("run.h5").stored_effects.items()
    )


def test_names_stay_text_and_mistakes_are_refused():
    train(write_table("rows.csv", sd=["=A1", "b"] * 5, x=range(10), y=np.arange(10) % 3), "--target y")
    lgm("effects run.h5 --of sd --out out.csv")
    assert pd.read_csv("out.csv")["sd (column)"].tolist() == ["'=A1", "b"]
    for options, message in {
        "--of z": "It has sd, x",
        "--of x --contrasts": "two values in --at",
        "--of sd --at c": "no level",
        "--of sd --points 3": "numeric column",
        "--of x --data rows.csv": "only to --importance",
        "--importance": "held-out rows",
        "--importance --data rows.csv --out rows.csv": "input",
    }.items():
        assert message in refusal("effects run.h5", options)


@pytest.mark.parametrize("number", range(3))
def test_the_worked_examples(number):
    Path("data").symlink_to(ROOT / "data")
    settings = {"PATH": os.pathsep.join([str(Path(PROGRAM).parent), os.environ["PATH"]]), "MPLBACKEND": "agg"}
    call("bash", "-euc", examples("guides/effects.md", "sh")[number], env=ENVIRONMENT | settings)
    names = {}
    exec(examples("guides/effects.md", "python")[number], names)
    assert [
        lambda: names["peak"] > 1000,
        lambda: 370 < names["year"].mean() < 372 and 0.3 < names["year"].std() < 2,
        lambda: names["joint"] > 2 * names["independent"],
    ][number]()
