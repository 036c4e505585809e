"""Signals, time limits, and ranks that die or freeze."""

import json
import os
import signal
import time

import pytest
from program import (
    ENVIRONMENT,
    FLIGHTS,
    await_line,
    benchmark,
    evaluate,
    head,
    lgm,
    ranks_of,
    result_bits,
    start,
    train,
)

LATE = "--target late --ignore arr_delay --likelihood logistic --out run.h5 --data"
# One pass takes far longer than a stop may.
SLOW_PASS = f"train --model gp --inducing 1200 --inducing-init first --fix all {LATE}"
ENDLESS = f"train --model gp --inducing 32 --objective direct --tolerance 1e-9 {LATE}"
DATA = FLIGHTS / "train.csv.gz"


def inspect():
    return json.loads(lgm("inspect run.h5 --json").stdout)


@pytest.mark.parametrize("model", ["glm", "gp", "ctm"])
@pytest.mark.parametrize("stop", ["KILL", "TERM"])
@pytest.mark.slow
def test_random_interruptions_change_no_bit(model, stop):
    (found,) = benchmark("interruptions.py", "--signal", stop, "--each", "4", "--models", model)
    assert found["runs"] >= 1 and found["interruptions"] == 4
    assert found["other_bits"] == found["wrong_status"] == found["files_left"] == 0


@pytest.mark.parametrize("whom", ["mpirun", "last rank", "time limit"])
def test_a_stop_does_not_wait_for_the_pass_and_a_slow_pass_is_no_silence(whom):
    limit = "--time-limit 1s" if whom == "time limit" else ""
    with start(SLOW_PASS, DATA, "--rank-timeout 2s", limit, ranks=3) as job:
        await_line(job, "features")
        if not limit:
            time.sleep(1)
            os.kill(job.pid if whom == "mpirun" else ranks_of(job)[-1], signal.SIGUSR1)
        messages = job.stderr.read()
        assert job.wait() == 75, messages
    assert ("reached --time-limit" if limit else "a signal stopped it") in messages
    assert (inspect()["status"], inspect()["iteration"]) == ("stopped", 0)
    assert evaluate(head(DATA, 100))["risk_bayes"] < 1


def test_a_run_stopped_before_its_first_iteration_resumes_to_the_same_bits():
    options = "--target late --ignore arr_delay --likelihood logistic --model gp --inducing 200 --fix all"
    data = head(DATA, 100000)
    with start("train --out run.h5 --data", data, options) as job:
        await_line(job, "features")
        job.send_signal(signal.SIGINT)
        assert job.wait() == 75
    assert inspect()["iteration"] == 0
    lgm("resume run.h5 --max-iterations 1", ranks=2)
    train(data, options, "--max-iterations 1", out="whole.h5")
    assert result_bits("run.h5") == result_bits("whole.h5")


def test_sighup_stops_a_job_whose_mpi_has_loaded_ucx():
    searching = {name: value for name, value in ENVIRONMENT.items() if name not in ("OMPI_MCA_pml", "OMPI_MCA_btl")}
    with start(ENDLESS, FLIGHTS / "test.csv.gz", ranks=2, env=searching) as job:
        await_line(job, "   1 ")
        os.kill(ranks_of(job)[1], signal.SIGHUP)
        assert "a signal stopped it" in job.stderr.read()
        assert job.wait() == 75


def test_sigterm_to_mpirun_leaves_a_checkpoint():
    usual = ENVIRONMENT | {"OMPI_MCA_odls_base_sigkill_timeout": "1"}
    with start(ENDLESS, DATA, "--checkpoint-every 1d", ranks=2, env=usual) as job:
        await_line(job, "   3 ")
        job.terminate()
        job.stderr.read()
    assert inspect()["status"] == "stopped" and inspect()["iteration"] >= 3


@pytest.mark.parametrize("rank", [0, 2])
def test_a_frozen_rank_ends_the_job_with_its_number(rank):
    with start(ENDLESS, DATA, "--rank-timeout 2s", ranks=3) as job:
        await_line(job, "   2 ")
        os.kill(ranks_of(job)[rank], signal.SIGSTOP)
        assert f"nothing from rank {rank} on " in job.stderr.read()
        assert job.wait() == 1
    lgm("resume run.h5 --max-iterations 2")


def test_a_suspended_job_is_not_taken_for_a_silent_one():
    with start(ENDLESS, DATA, "--rank-timeout 2s", ranks=2) as job:
        await_line(job, "   2 ")
        for each in (signal.SIGSTOP, signal.SIGCONT):
            for pid in ranks_of(job):
                os.kill(pid, each)
            time.sleep(3 if each == signal.SIGSTOP else 1)
        job.send_signal(signal.SIGUSR1)
        messages = job.stderr.read()
        assert job.wait() == 75, messages


def test_a_closed_log_does_not_end_the_run():
    with start(ENDLESS, DATA, "--max-iterations 4") as job:
        job.stderr.close()
        assert job.wait() == 0
    assert inspect()["iteration"] == 4


def test_the_times_add_up_over_the_legs():
    lgm(ENDLESS, DATA, "--max-iterations 3", ranks=3)
    lgm("resume run.h5 --max-iterations 5 --rank-timeout off", ranks=2)
    times = inspect()["time"]
    parts = [times[name] for name in ("compute", "waiting", "communication", "step", "input", "checkpoints")]
    assert min(parts) > 0 and sum(parts) == pytest.approx(times["total"])
    assert times["legs"] == 2 and 0 <= times["imbalance"] <= 2
    assert "imbalance" in lgm("inspect run.h5").stdout
