"""Inputs and formulas that have a tempting wrong reading."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from program import FAULTS, ROOT, coefficients, lgm, predict, read_table, refusal, stored, train, write_table

import lgm as package

PLAIN = FAULTS / "plain.csv"
TRAIN = "train --out run.h5 --data"


def names_in(summary):
    return [each["name"] for each in summary["coefficients"]]


def shops():
    random = np.random.default_rng(0)
    x = random.normal(10, 2, 200).round(2)
    return pd.DataFrame({"shop": ["a", "b"] * 100, "x": x, "y": (25 - 0.5 * x + random.normal(size=200)).round(2)})


def exact_mean_of_slope(table, scale):
    """Of a Weibull regression on intervals under a flat prior, by a grid over the intercept and the slope."""
    a, b = np.meshgrid(np.linspace(0, 3, 301), np.linspace(-2, 2, 401))
    log_likelihood = 0
    with np.errstate(all="ignore"):
        for (x, lower, upper), count in table[["x", "lower", "upper"]].value_counts().items():
            above_lower, above_upper = (np.exp(-((end / np.exp(a + b * x)) ** (1 / scale))) for end in (lower, upper))
            log_likelihood += count * np.log(above_lower - above_upper)
    weights = np.exp(log_likelihood - log_likelihood.max())
    return (b * weights).sum() / weights.sum()


@pytest.mark.parametrize(("name", "by_survreg"), [("interval-to-inf", 0.462), ("interval-from-zero", -0.713)])
def test_an_interval_may_be_open_at_either_end(name, by_survreg):
    options = "--formula 'lower ~ x' --likelihood weibull --upper upper"
    summary = train(FAULTS / f"{name}.csv", options)
    table = pd.read_csv(FAULTS / f"{name}.csv")
    # survreg gives the mode, and lgm the mean.
    slope = coefficients(summary)[1]
    assert slope == pytest.approx(exact_mean_of_slope(table, summary["hyperparameters"]["scale"]), abs=0.01)
    assert slope == pytest.approx(by_survreg, abs=coefficients(summary, "sd")[1] / 2)
    lgm("convert --out converted.h5 --data", FAULTS / f"{name}.csv")
    assert train("converted.h5", options, ranks=2)["objective"] == summary["objective"]

    is_left, is_right = table.lower == 0, np.isinf(table.upper)
    flagged = table.assign(lower=table.lower.mask(is_left, table.upper), upper=table.upper.mask(is_left | is_right))
    flagged.assign(event=1 - is_right, left=1 * is_left).to_csv("flagged.csv", index=False)
    assert train("flagged.csv", options, "--event event --left-censored left")["objective"] == summary["objective"]


def test_a_status_of_one_and_two_is_survivals():
    options = "--formula 'Surv(time, status) ~ x' --likelihood weibull"
    summary = train(FAULTS / "status-one-two.csv", options, ranks=2)
    assert coefficients(summary) == pytest.approx([0.990, 0.477], abs=0.01)
    table = pd.read_csv(FAULTS / "status-one-two.csv")
    # Rows that are all censored keep the coding of the training rows.
    table[table.status == 1].to_csv("censored.csv", index=False)
    assert (predict("censored.csv")["cdf"] == 1).all()
    table.assign(status=table.status - 1).to_csv("rows.csv", index=False)
    assert train("rows.csv", options)["objective"] == summary["objective"]
    table.assign(status=[0, *table.status[1:]]).to_csv("rows.csv", index=False)
    assert "rows.csv:2: column 'status' is 0" in refusal(TRAIN, "rows.csv --force", options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--formula 'Surv(t, zero) ~ x' --likelihood weibull", "censored in every row"),
        ("--formula 't ~ x' --upper open --likelihood lognormal", "censored in every row"),
        ("--target t --features x --left-censored one --model gp", "left-censored in every row"),
        ("--formula 'zero ~ x' --likelihood tweedie", "0 in every row"),
    ],
)
def test_targets_without_a_best_fit_are_refused(options, cause):
    write_table("rows.csv", x=range(9), t=range(1, 10), zero=[0] * 9, one=[1] * 9, open=["Inf"] * 9)
    assert cause in refusal(TRAIN, "rows.csv", options, ranks=2)


@pytest.mark.parametrize(
    ("subtracted", "message"),
    [("laek", "no column 'laek'"), ("Leak", "spelled 'leak'"), ("log(leak)", "no term"), ("x:laek", "'laek'")],
)
def test_a_subtraction_that_misses_is_refused(subtracted, message):
    data = FAULTS / "leaky-column.csv"
    assert message in refusal(TRAIN, data, f"--formula 'y ~ . - {subtracted}'")
    assert names_in(train(data, "--formula 'y ~ . - leak - y'")) == ["(intercept)", "x"]


@pytest.mark.parametrize("label", ["Total", ""])
@pytest.mark.parametrize("model", ["--formula 'y ~ x'", "--target y --features x"])
def test_a_row_of_totals_is_refused_until_the_user_chooses(label, model):
    table = shops()
    table.loc[200] = [label, table.x.sum().round(2), table.y.sum().round(2)]
    table.to_csv("rows.csv", index=False)
    assert "seems to hold totals" in refusal(TRAIN, "rows.csv", model, ranks=2)
    assert train("rows.csv", model, "--keep-all-rows")["rows"] == 201
    assert len(predict("rows.csv")["mean"]) == 201
    with pytest.raises(package.InputError, match="keep_all_rows=True"):
        package.fit("y ~ x", table)


def test_a_category_named_total_is_data():
    write_table("rows.csv", damage=["None", "Partial", "Total"] * 4, y=np.arange(12) % 5)
    assert train("rows.csv", "--target y")["rows"] == 12


def test_an_interval_without_ends_is_a_missing_value():
    write_table("rows.csv", lower=[1, 0, 2, 0], upper=[2, 3, "Inf", "Inf"])
    options = "--formula 'lower ~ 1' --likelihood weibull --upper upper"
    assert "rows.csv:5: the interval of column 'lower' is open at both ends" in refusal(TRAIN, "rows.csv", options)
    assert train("rows.csv", options, "--missing drop")["rows"] == 3


def test_rows_that_would_count_twice_are_refused_until_the_user_chooses():
    Path("parts").mkdir()
    shops().to_csv("parts/1.csv", index=False)
    assert "are one file" in refusal(TRAIN, "parts/1.csv parts/../parts/1.csv --target y")
    lgm("convert --data parts --out parts/all.h5")
    for command in ("train --target y", "convert"):
        assert "their rows count twice" in refusal(command, "--out other.h5 --data parts")
    assert train("parts", "--target y --keep-all-rows")["rows"] == 400


@pytest.mark.parametrize("model", ["--formula 'y ~ x'", "--formula 'x ~ y'", "--target y", "--target y --model gp"])
def test_a_wild_value_is_named_on_every_path_and_in_the_run_file(model):
    table = shops()
    table.loc[:1, "x"] = -999
    table.to_csv("rows.csv", index=False)
    assert lgm(TRAIN, "rows.csv --max-iterations 1", model).stderr.count("column 'x' has the value -999") == 1
    lgm("resume run.h5 --max-iterations 2")
    assert sum("has the value -999" in each for each in package.open("run.h5").warnings) == 1
    assert "has the value -999" in lgm("inspect run.h5").stderr


def test_two_spellings_of_a_category_are_refused_unless_it_is_declared():
    write_table("rows.csv", sex=["male", "female", "male", "Male"], y=[1, 2, 3, 4])
    assert "rows.csv:5: column 'sex' is 'Male', which looks like 'male'" in refusal(TRAIN, "rows.csv --target y")
    assert len(train("rows.csv", "--target y --categorical sex")["coefficients"]) == 3


def test_a_number_in_relevel_is_a_place():
    assert names_in(train(PLAIN, "--formula 'y ~ relevel(factor(g), ref = 2)'"))[1:3] == ["g=0", "g=2"]
    assert names_in(train(PLAIN, "--formula 'y ~ relevel(factor(g), ref = \"2\")'"))[1:3] == ["g=0", "g=1"]
    assert "level number 9" in refusal(TRAIN, PLAIN, "--force --formula 'y ~ relevel(factor(g), 9)'")


def test_is_na_is_a_factor_and_needs_no_rule_for_missing_values():
    assert coefficients(train(PLAIN, "--formula 'y ~ 0 + is.na(gappy)'")) == pytest.approx([3.154, 3.747], abs=1e-3)
    assert predict(PLAIN)["mean"][0] == pytest.approx(3.747, abs=1e-3)
    assert "'gappy' is missing" in refusal(TRAIN, PLAIN, "--force --formula 'y ~ is.na(gappy) + I(2 * gappy)'")


def test_whole_division_is_rs():
    names = names_in(train(PLAIN, "--formula 'y ~ 0 + factor(g %/% 0.1)'"))
    assert [name.split("=")[1] for name in names] == ["0", "9", "19", "29"]
    # Python's operators are exact too.
    x, y = np.random.default_rng(0).integers(-30, 30, (2, 200)) / 10 + [[0], [0.05]]
    write_table("rows.csv", x=x, y=y, z=np.arange(200))
    for symbol, expected in (("%/%", x // y), ("%%", x % y)):
        train("rows.csv", f"--formula 'I(x {symbol} y) ~ z'")
        assert predict("rows.csv")["observed"] == pytest.approx(expected, abs=1e-12)


def test_many_draws_of_one_row_need_little_memory():
    train(PLAIN, "--formula 'y ~ x'")
    lgm("predict run.h5 --draws 100000 --out draws.h5 --data", write_table("one.csv", x=[1]))
    draws, mean, sd = (stored(name, "draws.h5") for name in ("target_draws", "mean", "sd"))
    assert (draws.mean(), draws.std()) == pytest.approx((mean[0], sd[0]), rel=0.01)


@pytest.mark.parametrize("formula", ["y ~ ar1(unix)", "y ~ ar1(day | patient)"])
def test_a_chain_has_no_weight_for_a_step_without_a_row(formula):
    random = np.random.default_rng(0)
    day, patient, y = random.integers(0, 3650, 20000), random.integers(0, 2000, 20000), random.normal(size=20000)
    write_table("rows.csv", unix=1_700_000_000 + 900 * np.arange(20000), day=day, patient=patient, y=y)
    times = 20000 if "unix" in formula else len(set(zip(day, patient, strict=True)))
    assert train("rows.csv", "--formula", repr(formula))["weights"] == 1 + times


def words_of(data, *options):
    summary = train(data, "--model ctm --lines --topics 2 --max-iterations 1", *options)
    return summary["tokens"], {word.decode() for word in stored("model/word")}


def test_a_word_may_be_one_character_where_letters_have_no_case():
    tokens, words = words_of(FAULTS / "chinese-segmented.txt")
    assert (tokens, words) == (2000, set((FAULTS / "chinese-segmented.txt").read_text().split())) and len(words) == 16


def test_an_elided_word_is_no_part_of_the_next():
    _, words = words_of(FAULTS / "french-elision.txt")
    assert "état" in words and not any("'" in word for word in words)
    Path("lines.txt").write_text("O'Brien c'mon dell'arte qu'il x y'all\n")
    assert words_of("lines.txt")[1] == {"o'brien", "c'mon", "arte", "il", "y'all"}


def test_a_vocabulary_counts_in_any_letter_case():
    Path("lines.txt").write_text("Paris paris Rome\n")
    Path("words.txt").write_text("Paris\nRome\n")
    assert words_of("lines.txt", "--vocab words.txt") == (3, {"Paris", "Rome"})


@pytest.mark.parametrize("name", ["v4-elisions", "v2-arithmetic"])
def test_a_run_of_version_0_1_reads_its_data_as_it_did(name):
    folder = ROOT / "tests/formats/readings"
    data = folder / ("elisions.txt" if "elisions" in name else "rows.csv")
    shutil.copy(folder / f"{name}.h5", "run.h5")
    found = predict(data)
    for column, values in read_table(folder / f"{name}.csv").items():
        assert found[column] == pytest.approx(values, rel=1e-8, nan_ok=True)
    assert json.loads(lgm("resume run.h5 --max-iterations 5000 --json --data", data).stdout)["status"] == "converged"
    with h5py.File("run.h5") as file:
        assert file.attrs["format_version"] == 11
    assert json.loads(lgm("evaluate run.h5 --json --data", data).stdout)["rows"] > 0
