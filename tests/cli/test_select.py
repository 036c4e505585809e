"""`select`, and the evidence bound."""

import json
import math
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from program import FLIGHTS, RANDHIE, ROOT, head, lgm, preloading, refusal, result_bits, train, write_table
from scipy.stats import multivariate_normal, norm

CORPUS = ROOT / "data/simulated-corpus/train.ldac.gz"
VISITS = "--target mdvis --likelihood poisson,negative-binomial --prior-sd 0.01,auto"
FIXED = "--target y --no-standardize --no-intercept --noise-variance 0.5 --fix noise"
KILL_IN_THE_SECOND_FIT = """
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int fits;
int fputs(const char* text, FILE* file) {
  fits += strstr(text, "lgm: trial") == text || strstr(text, "lgm: the chosen") == text;
  if (fits == 2 && !getenv("AFTER_A_CHECKPOINT")) raise(SIGKILL);
  return fwrite(text, 1, strlen(text), file);
}
int rename(const char* from, const char* to) noexcept {
  const int result = renameat(-100, from, -100, to);  // That is AT_FDCWD.
  if (fits == 2 && !strstr(to, ".previous")) raise(SIGKILL);
  return result;
}
"""


def select(data, *parts, out="run.h5", **how):
    return json.loads(lgm("select --json --force --out", out, "--data", Path(data), *parts, **how).stdout)


def chosen(summary):
    return summary["selection"]["candidates"][summary["selection"]["chosen"]]["options"]


def column(summary, name):
    return np.array([each[name] for each in summary["selection"]["candidates"]])


def all_bits(run):
    with h5py.File(run) as file:
        groups = [group for group in ("q", "documents", "selection", "trajectory") if group in file]
        names = [f"{group}/{name}" for group in groups for name in file[group] if name not in ("seconds", "candidate")]
        return {name: file[name][()].tobytes() for name in names}


def line(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    y = x + rng.normal(size=rows)
    return x, y, write_table("rows.csv", x=x, y=y)


def test_the_evidence_of_a_gaussian_glm_is_exact_in_the_targets_units():
    x, y, _ = line(60)
    summary = train(write_table("rows.csv", x=x, y=7 + 30 * y), "--target y --prior-sd 1 --tolerance 1e-9")
    z, y = (x - x.mean()) / x.std(), 7 + 30 * y
    covariance = y.var() * (100 + np.outer(z, z)) + summary["hyperparameters"]["noise_variance"] * np.eye(60)
    exact = multivariate_normal(np.full(60, y.mean()), covariance).logpdf(y)
    assert summary["evidence_lower_bound"] == pytest.approx(exact, abs=1e-8)
    assert "log p(data) >= " in lgm("inspect run.h5").stdout


@pytest.mark.parametrize(
    "options", ["--eta 2", "--smoothing 0.01", "--objective direct", "--covariance point", "--certifiable"]
)
def test_no_other_objective_is_called_evidence(options):
    data = line(60)[2]
    assert train(data, "--target y", options)["evidence_lower_bound"] is None
    assert "evidence" not in lgm("inspect run.h5").stdout
    message = refusal("select --target y --by evidence --prior-sd 1,2 --out no.h5 --data", data, options)
    assert "no bound on the evidence" in message


def test_evidence_ranks_by_the_exact_evidence():
    x, y, data = line(60)
    summary = select(data, FIXED, "--prior-sd 0.1,1,10 --by evidence", ranks=2)
    exact = [multivariate_normal(cov=sd**2 * np.outer(x, x) + np.eye(60) / 2).logpdf(y) for sd in (0.1, 1, 10)]
    assert -60 * column(summary, "risk") == pytest.approx(exact, abs=1e-8)
    assert chosen(summary) == {"prior-sd": "1"}


def test_leaving_one_out_gives_the_exact_risks_and_standard_errors():
    x, y, data = line(30)
    summary = select(data, FIXED, "--prior-sd 0.1,1 --folds 30", ranks=2)

    def losses(sd):
        variance = 1 / (sd**-2 + 2 * (x @ x - x**2))
        return -norm.logpdf(y, x * variance * 2 * (x @ y - x * y), np.sqrt(0.5 + variance * x**2))

    each = np.array([losses(0.1), losses(1)])
    assert column(summary, "risk") == pytest.approx(each.mean(axis=1))
    assert column(summary, "standard_error") == pytest.approx(each.std(axis=1, ddof=1) / math.sqrt(30))
    assert column(summary, "difference_error") == pytest.approx((each - each[1]).std(axis=1, ddof=1) / math.sqrt(30))


@pytest.mark.parametrize(
    "truth, among",
    [
        ("gaussian", "student-t,gaussian"),
        ("student-t", "student-t,gaussian"),
        ("gamma", "gaussian,gamma,student-t"),
        ("poisson", "negative-binomial,poisson"),
        ("negative-binomial", "negative-binomial,poisson"),
    ],
)
@pytest.mark.parametrize("by", ["holdout", "cv", "evidence"])
def test_it_finds_the_true_likelihood_and_ends_as_train_would(truth, among, by):
    lgm("simulate --rows 3000 --out rows.csv --likelihood", truth)
    assert chosen(select("rows.csv", "--target y --likelihood", among, "--by", by)) == {"likelihood": truth}
    train("rows.csv", "--target y --likelihood", truth, out="alone.h5")
    assert result_bits("run.h5") == result_bits("alone.h5")


def test_one_outlier_is_no_tie():
    x, y, _ = line(200)
    y[0] = 60
    summary = select(write_table("rows.csv", x=x, y=y), "--target y --likelihood gaussian,student-t --by cv")
    assert column(summary, "difference")[0] < 2 * column(summary, "difference_error")[0]
    assert chosen(summary) == {"likelihood": "student-t"}


def test_it_finds_the_true_number_of_topics():
    summary = select(CORPUS, "--model ctm --topics 4,7,8,10,16", ranks=2)
    assert chosen(summary) == {"topics": "8"} and len(summary["topics"]) == 8


def test_kernels_may_have_commas_and_columns_of_their_own():
    rng = np.random.default_rng(0)
    u, v, w = rng.normal(size=(3, 300))
    data = write_table("rows.csv", u=u, v=v, w=w, y=np.sin(2 * u) * v + 0.1 * rng.normal(size=300))
    summary = select(data, "--target y --model gp --inducing 2,20 --kernel 'rbf(u), rbf(u,v),linear(u,v)'")
    assert chosen(summary) == {"kernel": "rbf(u,v)", "inducing": "20"}
    write_table("new.csv", u=u, v=v)
    lgm("predict run.h5 --data new.csv --out predictions.csv")


def test_rows_of_weight_0_fill_no_fold():
    x, y, _ = line(10)
    data = write_table("rows.csv", x=x, y=y, w=(np.arange(10) < 2).astype(int))
    assert "has 2 row(s)" in refusal("select --target y --weights w --eta 1,2 --out run.h5 --data", data)


def test_a_path_starts_warm():
    data = head(RANDHIE / "train.csv", 2000)
    passes = column(select(data, "--target mdvis --likelihood poisson --prior-sd 1 --eta 1,1.1,1.2"), "passes")
    assert passes[1:].max() < passes[0]


@pytest.mark.parametrize(
    "data, options",
    [
        (RANDHIE / "train.csv", f"{VISITS} --folds 2"),
        (RANDHIE / "train.csv", "--target mdvis --model gp --inducing 3,5 --objective elbo,direct --tolerance 0.1"),
        (RANDHIE / "train.csv", "--target mdvis --likelihood gaussian,student-t --by evidence"),
        (CORPUS, "--model ctm --topics 2,3 --eta 1,2 --tolerance 1e-2"),
    ],
)
def test_stops_and_ranks_change_nothing(data, options):
    data = head(data, 400, "rows.ldac" if data == CORPUS else "rows.csv")
    select(data, options, out="whole.h5")
    again = ["select --resume --json --out run.h5 --data", data, options]
    stopped = json.loads(lgm(*again, "--time-limit 0s", ranks=3, status=75).stdout)
    assert (stopped["status"], stopped["selection"]["chosen"]) == ("stopped", None)
    assert "not chosen" in json.loads(lgm("certify run.h5 --json").stdout)["unmet"][0]
    assert "chosen nothing yet" in lgm("evaluate run.h5 --data", data).stderr
    killing = preloading(KILL_IN_THE_SECOND_FIT)
    for moment in ({}, {"AFTER_A_CHECKPOINT": "1"}):
        lgm("resume run.h5 --checkpoint-every 1", env=killing | moment, status=-signal.SIGKILL)
    killed = json.loads(lgm("inspect run.h5 --json").stdout)
    assert killed["status"] == "running" and killed["selection"]["trials_scored"] >= 1
    lgm(*again, "--threads 2", ranks=2)
    assert all_bits("run.h5") == all_bits("whole.h5")
    assert "other options or candidates" in refusal(*again, "--seed 1")
    assert "lgm resume" in refusal("train --resume --out run.h5 --data", data)


def test_a_prior_that_was_edited_is_refused_until_it_is_put_back():
    prior = write_table("prior.csv", name=["x"], mean=[0], sd=[1])
    original = prior.read_bytes()
    lgm("select --target y --eta 1,2 --prior prior.csv --time-limit 0s --out run.h5 --data", line(30)[2], status=75)
    write_table(prior, name=["x"], mean=[5], sd=[1])
    assert "prior.csv has changed" in refusal("resume run.h5", ranks=2)
    prior.write_bytes(original)
    assert "converged" in lgm("resume run.h5").stdout


def test_streamed_rows_give_the_same_table():
    data = head(RANDHIE / "train.csv", 2003)
    select(data, VISITS, "--folds 3", out="held.h5")
    lgm("convert --out rows.h5 --data", data)
    select("rows.h5", VISITS, "--folds 3 --memory 30K", ranks=2)
    assert all_bits("run.h5") == all_bits("held.h5")


def test_the_file_keeps_the_table():
    summary = select(head(RANDHIE / "train.csv", 500), VISITS)
    assert json.loads(lgm("inspect run.h5 --json").stdout) == summary
    with h5py.File("run.h5") as file:
        table = file["selection"]
        assert table["risk"].dims[0][0].asstr()[1] == "--likelihood poisson --prior-sd auto"
        assert table["risk"][()].tolist() == column(summary, "risk").tolist()
        assert table.attrs["chosen"] == summary["selection"]["chosen"]
    assert "\n* " in lgm("inspect run.h5").stdout


def test_a_certificate_pays_for_the_choice():
    select(
        head(FLIGHTS / "train.csv.gz", 900), "--target late --features day --likelihood logistic,probit --certifiable"
    )
    found = json.loads(lgm("certify run.h5 --json").stdout)
    assert found["details"]["risk_certificate"]["terms"]["price"] == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    "options, cause",
    [
        ("", "nothing to choose"),
        ("--eta 1,1.0", "the same candidate"),
        ("--eta 1,,2", "comma-separated"),
        ("--eta 1,x", "--eta is 'x'"),
        ("--likelihood gaussian,poisson", "different kinds of target"),
        ("--likelihood gaussian,student-t --objective elbo,joint", "with --likelihood student-t --objective joint:"),
        ("--likelihood gaussian,gamma", "--likelihood gamma needs"),
        ("--inducing 4,8", "only to --model gp"),
        ("--eta 1,2 --folds 50", "needs at least 50"),
        ("--prior-sd 1,2 --by evidence --folds 3", "--folds applies only"),
    ],
)
def test_refusals(options, cause):
    assert cause in refusal("select --target y --out run.h5 --data", line(30)[2], options)
    assert not Path("run.h5").exists()
