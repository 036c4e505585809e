"""Ranks, threads and interruptions change no bit of the result."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from program import FLIGHTS, HARD, RANDHIE, evaluate, head, lgm, result_bits, train

LATE = "--target late --ignore arr_delay"
DELAY = "--target arr_delay --ignore late"
GP = "--model gp --inducing 12"
CASES = {
    "glm direct": (FLIGHTS, 1500, f"{LATE} --likelihood logistic --objective direct"),
    "glm mixed": (FLIGHTS, 1500, f"{DELAY} --likelihood student-t --transform asinh --random carrier --prior-sd auto"),
    "glm diagonal": (FLIGHTS, 1500, f"{LATE} --likelihood probit --covariance diagonal --random carrier"),
    "glm in Q": (RANDHIE, 900, "--target mdvis --likelihood poisson --objective direct --max-eigenvalue 0.01"),
    "gp fixed": (FLIGHTS, 900, f"{LATE} {GP} --likelihood logistic --objective direct --fix all"),
    "gp small": (RANDHIE, 700, f"--target mdvis {GP} --likelihood negative-binomial"),
    "gp validated": (FLIGHTS, 400, f"{DELAY} {GP} --objective direct --fix inducing,kernel"),
    "gp joint": (FLIGHTS, 500, f"{DELAY} {GP} --objective joint --block-rows 90"),
    "gp minibatches": (FLIGHTS, 5000, f"{DELAY} {GP} --objective collapsed --tolerance 1e-2"),
    "gp direct minibatches": (FLIGHTS, 10000, f"{DELAY} {GP} --objective direct --tolerance 1e-2"),
    "gp eta": (FLIGHTS, 10000, f"{DELAY} {GP} --objective direct --eta auto"),
    "glm eta": (FLIGHTS, 900, f"{LATE} --likelihood probit --objective direct --eta auto"),
}


def sample(folder, rows):
    head(next(folder.glob("test.*")), 200, "test.csv")
    return head(next(folder.glob("train.*")), rows)


@pytest.mark.parametrize("case", CASES)
def test_ranks_threads_and_resumes(case):
    folder, rows, options = CASES[case]
    data = sample(folder, rows)
    options += " --test test.csv --missing impute"
    total = train(data, options, "--max-iterations 45", ranks=1)["iteration"]
    expected = result_bits("run.h5")
    train(data, options, "--max-iterations 45 --threads 2", ranks=2)
    assert result_bits("run.h5") == expected
    train(data, options, "--max-iterations 1", ranks=7)
    for ranks, iterations in [(3, max(2, total // 3)), (0, total - 1), (7, 45)]:
        lgm(f"resume run.h5 --max-iterations {iterations}", ranks=ranks)
    assert result_bits("run.h5") == expected


@pytest.mark.parametrize("objective", ["collapsed", "direct"])
def test_the_roots_tiles_change_no_bit(objective):
    data, options = (
        sample(FLIGHTS, 10000),
        f"{DELAY} --model gp --inducing 270 --max-iterations 3 --objective {objective}",
    )
    train(data, options, out="alone.h5")
    train(data, options, "--threads 3", ranks=2)
    assert result_bits("run.h5") == result_bits("alone.h5")


@pytest.mark.parametrize("options", ["--objective elbo", "--objective direct", "--model gp --objective direct"])
def test_more_ranks_than_rows(options):
    train(HARD / "two-rows.csv", "--target y", options, out="one.h5")
    train(HARD / "two-rows.csv", "--target y", options, ranks=7)
    assert result_bits("run.h5") == result_bits("one.h5")


def test_a_time_limit_leaves_a_model_and_the_same_command_goes_on():
    data = sample(FLIGHTS, 5000)
    options = f"{DELAY} {GP} --tolerance 1e-2"
    train(data, options, out="whole.h5")
    requeued = ["train --json --resume --out run.h5 --data", data, options]
    assert json.loads(lgm(*requeued, "--time-limit 0s", ranks=2, status=75).stdout)["status"] == "stopped"
    assert evaluate("test.csv")["risk_bayes"] < 5.5
    lgm(*requeued, ranks=3)
    assert result_bits("run.h5") == result_bits("whole.h5")


@pytest.mark.slow
def test_lone_runs_at_once_do_not_disturb_each_other():
    train(head(FLIGHTS / "train.csv.gz", 50), "--target late")
    with ThreadPoolExecutor(6) as pool:
        assert len({done.stdout for done in pool.map(lgm, ["inspect run.h5"] * 120)}) == 1
