"""`certify`, and `train --certifiable`."""

import json
import math
import shutil

import h5py
import numpy as np
import pytest
from program import (
    FLIGHTS,
    RANDHIE,
    ROOT,
    benchmark,
    evaluate,
    head,
    lgm,
    read_table,
    refusal,
    result_bits,
    stored,
    train,
    write_table,
)

BOUNDS = ("risk_certificate", "error_certificate", "excess_risk_bound")
LATE = "--target late --ignore arr_delay --likelihood logistic"
NUMERIC = "--target late --ignore arr_delay,carrier,origin --likelihood logistic"
DELAY = "--target arr_delay --ignore late"
GP = "--model gp --inducing 8"
BOUNDED = "--certifiable --smoothing 0.01"


def certify(*parts, **how):
    return json.loads(lgm("certify run.h5 --json", *parts, **how).stdout)


def flights(rows=1500):
    return head(FLIGHTS / "train.csv.gz", rows)


def test_the_reference_certificate():
    (case,) = json.loads((ROOT / "tests/data/bounds.json").read_text())["logistic_certificate"]
    given, expected = case["input"], case["output"]
    data = write_table("rows.csv", x=np.array(given["a"])[:, 1], y=given["y"])
    train(data, "--target y --likelihood logistic --no-standardize --prior-sd 1 --intercept-sd 1")
    with h5py.File("run.h5", "r+") as file:
        del file["q"].attrs["checksums"]
        file["q/mean"][:] = given["m"]
        file["q/factor"][:] = np.linalg.cholesky(given["V"])
    found = certify(f"--smoothing {given['alpha']}", ranks=2)
    terms = found["details"]["risk_certificate"]["terms"]
    assert (terms["KL"], terms["G"], terms["price"]) == pytest.approx((expected["kl"], expected["gibbs"], 0), rel=1e-8)
    assert found["risk_certificate"] == pytest.approx(expected["log_loss_bound"], rel=1e-8)
    assert found["error_certificate"] == pytest.approx(expected["error_bound"], rel=1e-8)
    assert found["details"]["risk_certificate"]["vacuous"] and not found["details"]["error_certificate"]["vacuous"]
    assert "This is vacuous: it is no better than a fair coin" in lgm("certify run.h5").stdout


def test_flights_are_certified_close_to_their_test_risk():
    train(FLIGHTS / "train.csv.gz", NUMERIC, "--certifiable", ranks=2)
    found, test = certify(ranks=2), evaluate(FLIGHTS / "test.csv.gz")
    assert found["rows"] == 225000
    assert test["risk_bayes"] < found["risk_certificate"] <= 0.54
    assert test["error_rate"] < found["error_certificate"] <= 0.25
    assert certify("--confidence 0.999")["risk_certificate"] > found["risk_certificate"]
    assert "independent" in lgm("certify run.h5").stdout


@pytest.mark.parametrize("samples", [1, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize("model", ["logistic GLM", "gaussian GLM", "logistic GP", "gaussian GP", "topic model"])
def test_promises_hold_in_a_known_population(model, samples):
    """A bound that is absent or vacuous could never fail, so each must also lie within twice the truth."""
    (found,) = benchmark("certificate_coverage.py", "--samples", str(samples), "--models", model)
    assert found["risk_failures"] == found["vacuous"] == found["excess_bound_missing"] == 0
    assert found["risk"] < found["risk_certificate"] < 2 * found["risk"]
    assert 0 < found["excess"] < found["excess_risk_bound"] < 1
    if model.startswith("logistic"):
        assert found["error_failures"] == 0 and found["error"] < found["error_certificate"] < found["error"] + 0.15


@pytest.mark.parametrize(
    "options, source",
    [
        (f"{LATE} {BOUNDED}", "Corollary 11"),
        (f"{LATE} {BOUNDED} --covariance diagonal", "Corollary 11"),
        (f"{DELAY} {BOUNDED}", "Corollary 11"),
        (f"{DELAY} {BOUNDED} {GP} --objective collapsed --max-eigenvalue 1", "Corollary 12"),
        (f"{LATE} --certifiable --loss brier --max-eigenvalue 1", "Corollary 13"),
        (f"{DELAY} --certifiable --objective surrogate", "Theorem 14"),
        (f"{DELAY} --certifiable --objective surrogate {GP} --max-mean-norm 3 --max-covariance-norm 1", "Theorem 14"),
    ],
)
def test_each_result_of_the_paper_is_reached(options, source):
    train(flights(), options)
    found = certify()
    assert not [reason for reason in found["unmet"] if reason.startswith("excess")]
    details = found["details"]["excess_risk_bound"]
    assert details["source"].startswith(source)
    assert details["terms"]["excess"] == found["excess_risk_bound"] != details["printed"]["excess"]
    assert certify("--threads 2", ranks=3) == found


def test_the_excess_is_the_formula_on_the_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    data = write_table("rows.csv", x=x, y=(x + rng.logistic(size=400) > 0).astype(int))
    train(
        data, "--target y --likelihood logistic --no-standardize --prior-sd 2 --intercept-sd 3 --smoothing 0.1 --eta 2"
    )
    curvature, width = (9 + 4 * np.max(x**2)) / 4, math.log(10)
    epsilon = 1 / (1 + 800 * curvature)
    largest_kl = 9 - math.log(epsilon)
    expected = epsilon * curvature + largest_kl / 800 + width * math.sqrt(largest_kl / 800)
    assert certify()["excess_risk_bound"] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "options, absent, way_out",
    [
        (f"{LATE} --certifiable", "excess_risk_bound", "--smoothing"),
        (f"{LATE} --smoothing 0.01", "excess_risk_bound", "--certifiable"),
        (f"{LATE} {BOUNDED} --objective direct", "excess_risk_bound", "--objective collapsed"),
        (f"{LATE} {BOUNDED} {GP} --fix all", "excess_risk_bound", "--objective collapsed"),
        (f"{LATE} {BOUNDED} --max-iterations 1", "excess_risk_bound", "Resume"),
        (f"{LATE} {BOUNDED} --prior-sd 0.01 --intercept-sd 0.01 --eta 1000", "excess_risk_bound", "--max-mean-norm"),
        (f"{DELAY} {BOUNDED} --likelihood student-t", "excess_risk_bound", "--likelihood gaussian"),
        (f"{LATE} --covariance point", "risk_certificate", "--covariance point"),
        (f"{LATE} --weights day", "risk_certificate", "--weights"),
        (DELAY, "error_certificate", "--likelihood logistic"),
    ],
)
def test_a_bound_without_its_assumptions_is_null_with_the_way_out(options, absent, way_out):
    train(flights(), options)
    found = certify()
    assert found[absent] is None
    assert any(reason.startswith(absent) and way_out in reason for reason in found["unmet"]), found["unmet"]
    for bound in BOUNDS:
        assert (found[bound] is None) == any(reason.startswith(bound) for reason in found["unmet"])


@pytest.mark.parametrize(
    "options, bits",
    [
        (f"{NUMERIC} --no-standardize", 0),
        (NUMERIC, 64 * 16),
        (f"{NUMERIC} --no-standardize --prior-sd auto", 64),
        (f"{LATE} --no-standardize", 8 * len("9E EWR ")),
        (f"{DELAY} --features day", 64 * 5),
        (f"{NUMERIC} {GP} --max-iterations 3", 64 * (16 + 1 + 9)),
        (f"{NUMERIC} {GP} --fix kernel --no-intercept --max-iterations 3", 64 * 16),
        (f"{LATE} {GP} --certifiable --max-iterations 3", 0),
    ],
)
def test_what_the_rows_chose_is_paid_for(options, bits):
    train(flights(), options)
    assert certify()["details"]["risk_certificate"]["terms"]["price"] == pytest.approx(bits * math.log(2))


@pytest.mark.parametrize("options", ["--prior-sd auto --missing impute", f"{GP} --objective direct"])
def test_certifiable_chooses_all_but_q_on_a_tenth_of_the_rows(options):
    """The rows that move the standardisation are found by trial. Changing all the others may only move q."""
    rng = np.random.default_rng(1)
    x, y, group = rng.normal(size=40), rng.normal(size=40), rng.choice(["b", "c"], 40)

    def chosen(x, y, group, more=""):
        train(write_table("rows.csv", x=x, y=y, g=group), "--target y --certifiable", more)
        with h5py.File("run.h5") as file:
            columns = json.loads(file["schema"].attrs["columns"])
        return [(column["centre"], column["scale"], column["levels"][:1]) for column in columns]

    before = chosen(x, y, group)
    others = np.array([chosen(x + (np.arange(40) == i), y, group) == before for i in range(40)])
    assert others.reshape(4, 10).sum(axis=1).tolist() == [9] * 4
    group[np.flatnonzero(others)[0]] = "a"
    before, theta, mean = chosen(x, y, group, options), stored("model/theta"), stored("q/mean")
    assert before[-1][2] != ["a"]
    assert chosen(np.where(others, 3 * x, x), np.where(others, 1 - y, y), group, options) == before
    assert stored("model/theta").tobytes() == theta.tobytes()
    assert not np.allclose(stored("q/mean"), mean)


@pytest.mark.parametrize("options", ["--random carrier", f"{GP} --objective direct --tolerance 1e-2"])
def test_certifiable_has_the_same_bits_resumed_or_streamed(options):
    data, options = flights(3003), f"{LATE} --certifiable {options}"
    total = train(data, options, out="whole.h5")["iteration"]
    train(data, options, "--max-iterations 2", ranks=3)
    lgm(f"resume run.h5 --max-iterations {total - 1}", ranks=2)
    lgm("resume run.h5 --max-iterations 5000")
    assert result_bits("run.h5") == result_bits("whole.h5")
    held = certify()
    lgm("convert --out rows.h5 --data", data)
    train("rows.h5", options, "--memory 40K", ranks=2)
    assert result_bits("run.h5") == result_bits("whole.h5")
    assert certify("--memory 40K", ranks=3) == held


def test_certify_needs_the_training_rows_wherever_they_are():
    train(flights(), LATE)
    expected = certify()
    shutil.move("head.csv", "moved.csv")
    assert "head.csv" in refusal("certify run.h5")
    assert certify("--data moved.csv") == expected
    write_table("other.csv", **{name: values[1:] for name, values in read_table("moved.csv").items()})
    assert "is not the data" in refusal("certify run.h5 --data other.csv", ranks=2)
    for option in ("--confidence 1", "--confidence 95%", "--smoothing 0"):
        assert "> 0 and < 1" in refusal("certify run.h5 --data moved.csv", option)


def test_a_corpus_is_certified_through_one_new_document():
    corpus = ROOT / "data/simulated-corpus/train.ldac.gz"
    train(corpus, "--model ctm --topics 8")
    found = certify()
    assert [found[bound] for bound in BOUNDS] == [None] * 3 and "--fix all" in found["unmet"][0]
    assert "one document" in refusal("train --model ctm --certifiable --out no.h5 --data", corpus)
    shutil.move("run.h5", "corpus.h5")
    lgm("simulate --model ctm --topics 8 --words 400 --length 20000 --rows 1 --first-row 2000 --out new.ldac")
    train("new.ldac", "--init corpus.h5 --fix all")
    found = certify(ranks=2)
    assert evaluate("new.ldac")["risk_gibbs"] < found["risk_certificate"] < math.log(400)
    assert found["details"]["excess_risk_bound"]["source"].startswith("Corollary 9")
    train("new.ldac", "--init corpus.h5 --fix all --max-mean-norm 1 --max-eigenvalue 0.001")
    terms = certify()["details"]["excess_risk_bound"]["terms"]
    assert (terms["B_m"], terms["B_V"]) == (1, 0.001) and np.linalg.norm(stored("q/mean")) == pytest.approx(1, abs=1e-4)
    assert "one document" in refusal("train --model ctm --max-mean-norm 1 --out no.h5 --data", corpus)


def test_a_column_that_the_split_rows_cannot_scale_gets_a_warning():
    x = np.random.default_rng(0).normal(size=(2, 200))
    data = write_table("rows.csv", x=x[0], rare=1000 * (np.arange(200) == 5), y=x[1])
    assert "'rare' is constant in the rows" in lgm("train --target y --certifiable --out run.h5 --data", data).stderr


@pytest.mark.parametrize("options, cause", [("--weights disea", "--weights"), ("", "at least 30")])
def test_certifiable_refuses_what_it_cannot_make_hold(options, cause):
    data = head(RANDHIE / "train.csv", 29)
    assert cause in refusal("train --target mdvis --certifiable --out run.h5 --data", data, options)
