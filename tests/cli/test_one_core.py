"""A model's terms, its likelihood and the form of its q are independent choices, and every output follows from them."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name, components, formula, simulated
from program import lgm, predict, refusal, result_bits, train, write_table

TERMS = {
    "intercepts": "(1 | h)",
    "slopes": "(u | h)",
    "smooth": "s(u, k = 6)",
    "surface": "te(u, v, k = 4)",
    "ar1": "ar1(t | b)",
    "field": "field(u, v, spacing = 0.5)",
    "car": 'car(area, graph = "graph.csv")',
    "gp": "gp(u, v, inducing = 6)",
}
# Each family has its target, and its options, in which TERM stands for the term.
FAMILIES = {
    "gaussian": ("y", ""),
    "heavy-tailed": ("heavy", "--likelihood student-t"),
    "binary": ("label", "--likelihood logistic"),
    "counts": ("count", "--likelihood negative-binomial"),
    "positive": ("amount", "--likelihood gamma"),
    "shares": ("I(amount / (1 + amount))", "--likelihood beta"),
    "censored": ("Surv(amount, label)", "--likelihood weibull"),
    "ordinal": ("pmin(count, 2)", "--likelihood ordinal"),
    "classes": ("a", "--likelihood categorical"),
    "changing noise": ("y", "--formula-scale '~ TERM'"),
    "zeros": ("count", "--likelihood hurdle-poisson --formula-zero '~ TERM'"),
}


def output(*words):
    return json.loads(lgm(*words, "--json").stdout)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("term", TERMS)
def test_every_term_under_every_family_gives_every_output(term, family):
    table = simulated(120)
    target, options = FAMILIES[family]
    words = formula(f"{target} ~ x + {TERMS[term]}"), options.replace("TERM", TERMS[term])
    # Between them, the cases give each term and each family both forms of q.
    is_sparse = (list(TERMS).index(term) + list(FAMILIES).index(family)) % 2 == 0
    words += (f"--tolerance 0.01 --posterior {'sparse' if is_sparse else 'dense'}",)
    whole = train("rows.csv", *words, out="whole.h5")
    assert whole["status"] == "converged"
    train("rows.csv", *words, "--max-iterations 1")
    lgm("resume run.h5 --max-iterations 500 --threads 2")
    assert result_bits("run.h5") == result_bits("whole.h5")

    # The draws have the moments of the predictions, to five standard errors.
    table[:4].to_csv("new.csv", index=False)
    lgm("predict run.h5 --data new.csv --draws 400 --out draws.h5")
    with h5py.File("draws.h5") as file:
        found = {name: values[()] for name, values in file.items()}
    if family == "classes":
        shares = np.mean(found["target_draws"] == 0, axis=0)
        assert shares == pytest.approx(found["p_p"], abs=5 * 0.5 / 20)
    else:
        errors = (found["latent_draws"] - found["latent_mean"]) / found["latent_sd"]
        assert np.abs(errors.mean(0)).max() < 5 / 20 and np.abs(errors.std(0) - 1).max() < 5 / 28

    # A unit step in x is its coefficient, with the same interval.
    lgm("effects run.h5 --of x --at 0,1 --contrasts --scale link --out step.csv")
    step = pd.read_csv("step.csv").iloc[0]
    (slope, *_) = (each for each in whole["coefficients"] if each["name"].split(":")[-1] == "x")
    assert (abs(step["estimate"]), step["sd"]) == pytest.approx((abs(slope["mean"]), slope["sd"]), rel=1e-6)
    assert step["upper"] - step["lower"] == pytest.approx(slope["upper_95"] - slope["lower_95"], rel=1e-3)

    fitted = output("evaluate run.h5 --data rows.csv")["risk_bayes"]
    assert fitted < output("evaluate run.h5 --loo")["risk_loo"] < fitted + 1


@pytest.mark.parametrize(
    "options, reason",
    [
        ("--formula 'amount ~ x' --likelihood weibull --formula-scale '~ x'", "expected loss is infinite"),
        ("--formula 'a ~ x + offset(u)' --likelihood categorical", "changes nothing"),
        ("--formula 'y ~ gp(x)' --objective joint", "Use --model gp"),
        ("--formula 'y ~ (1 | h)' --objective direct --posterior sparse", "needs a dense one"),
    ],
)
def test_the_pairs_that_are_refused_give_their_reason(options, reason):
    simulated(120)
    assert reason in refusal("train --data rows.csv --out run.h5", options)


@pytest.mark.parametrize("target, likelihood", [("y", "gaussian"), ("label", "logistic"), ("count", "hurdle-poisson")])
def test_one_prior_gives_the_same_numbers_with_a_formula_or_without_dense_or_sparse(target, likelihood):
    simulated()
    write_table("prior.csv", name=["x", "a=q"], mean=[0.5, -1], sd=[0.02, 0.2])
    common = f"--likelihood {likelihood} --prior prior.csv --prior-sd 2 --intercept-sd 5 --tolerance 1e-10"
    results = []
    for model in (f"--target {target} --features x,u,a,g --random g", formula(f"{target} ~ x + u + a + (1 | g)")):
        for form in ("dense", "sparse"):
            summary = train("rows.csv", model, common, "--posterior", form)
            fixed = [each for each in summary["coefficients"] if each["kind"] == "fixed"]
            numbers = {(each["name"], key): each[key] for each in fixed for key in ("mean", "sd", "lower_95")}
            predicted = predict("rows.csv", "--interval 0.9")
            numbers |= {(name, row): predicted[name][row] for name in ("mean", "sd", "mean_lower") for row in range(3)}
            results.append(numbers | components(summary) | {"evidence": summary["evidence_lower_bound"]})
    for other in results[1:]:
        assert other == pytest.approx(results[0], rel=1e-5, abs=1e-6)


def test_a_prior_file_is_in_the_units_of_the_data():
    simulated()
    write_table("prior.csv", name=["(intercept)", "x"], mean=[-4, 7], sd=[1e-6, 1e-6])
    for model in ("--target y --features x,u", formula("y ~ x + u")):
        found = by_name(train("rows.csv", model, "--prior prior.csv"))
        assert (found["(intercept)"], found["x"]) == pytest.approx((-4, 7), abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        "--formula 'label ~ x + s(u) + (x | g) + (1 | h)' --likelihood logistic",
        "--formula 'y ~ a + ar1(t | h) + field(u, v, spacing = 0.2)'",
        "--formula 'y ~ gp(u, v, inducing = 8) + (1 | g)' --formula-scale '~ (1 | h)' --max-iterations 3",
        "--target count --features x,a,g --random g --likelihood zero-inflated-poisson",
    ],
)
def test_a_sparse_posterior_has_the_same_bits_in_memory_or_streamed(options):
    simulated(6000, 1500)
    lgm("convert --data rows.csv --out rows.h5")
    assert train("rows.csv", options, out="held.h5")["posterior_form"] == "sparse"
    assert "streamed" in lgm("train --data rows.h5 --memory 100K --threads 2 --out run.h5", options, ranks=2).stderr
    assert result_bits("run.h5") == result_bits("held.h5")
    assert not list(Path().glob("*.tmp"))


def test_many_series_with_a_noise_each_are_sparse_and_recover_their_noises():
    random = np.random.default_rng(0)
    item, day = np.divmod(np.arange(30 * 200), 200)
    noises = np.exp(random.normal(-1, 0.5, 30))
    paths = np.zeros((30, 200))
    for step in range(1, 200):
        paths[:, step] = 0.95 * paths[:, step - 1] + random.normal(0, 0.1, 30)
    y = random.normal(0, 2, 30)[item] + paths.ravel() + noises[item] * random.normal(size=6000)
    write_table("series.csv", item=item, day=day, y=y)
    summary = train(
        "series.csv", formula("y ~ (1 | item) + ar1(day | item)"), "--formula-scale '~ (1 | item)'", ranks=2
    )
    assert (summary["status"], summary["posterior_form"]) == ("converged", "sparse")
    assert components(summary)["cor[ar1(day | item)]"] == pytest.approx(0.95, abs=0.02)
    found = predict("series.csv")["scale:latent_mean"][::200]
    assert np.abs(found - np.log(noises)).max() < 0.25
