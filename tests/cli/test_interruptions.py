"""Signals, time limits, and ranks that die or freeze."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from program import (
    ENVIRONMENT,
    FLIGHTS,
    await_line,
    benchmark,
    evaluate,
    head,
    lgm,
    preloading,
    ranks_of,
    refusal,
    result_bits,
    start,
    train,
    unsanitized,
    write_table,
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
    assert "has learned nothing yet" in refusal("evaluate run.h5 --data", head(DATA, 100))


def crossed(rows, levels):
    random = np.random.default_rng(0)
    g, h = random.integers(0, levels, rows), random.integers(0, 2 * levels // 3, rows)
    y = random.normal(size=levels)[g] + random.normal(size=levels)[h] + random.normal(size=rows)
    return write_table("rows.csv", g=g, h=h, y=y), "--formula 'y ~ (1 | g) + (1 | h)' --posterior sparse"


def stopped_at_call(function, count):
    """An environment that sends SIGTERM at that call of a function, which takes a second, or in a child for ever."""
    return preloading(f"""
        #include <dlfcn.h>
        #include <signal.h>
        #include <stdlib.h>
        #include <unistd.h>
        static const pid_t lgm = getpid();
        using Word = void*;
        extern "C" int {function}(Word a, Word b, Word c, Word d, Word e, Word f, Word g) {{
          static int calls = 0;
          if (++calls == {count}) kill(lgm, SIGTERM), sleep(getpid() == lgm ? 1 : 1000);
          return reinterpret_cast<decltype(&{function})>(dlsym(RTLD_NEXT, "{function}"))(a, b, c, d, e, f, g);
        }}""")


@unsanitized
@pytest.mark.parametrize("ranks", [0, 2])
@pytest.mark.parametrize(
    ("function", "has_iterations"),
    [("METIS_NodeND", False), ("dpotrf_", False), ("dlauum_", False), ("dpotrf_", True)],
    ids=["ordering", "factor", "inverse", "factor of a resume"],
)
def test_one_signal_stops_a_sparse_fit_inside_its_linear_algebra(function, has_iterations, ranks):
    words = crossed(12000, 2400)
    whole = train(*words, out="whole.h5")
    if has_iterations:
        train(*words, "--max-iterations", whole["iteration"] - 1)
    command = ["resume run.h5 --max-iterations 5000"] if has_iterations else ["train --out run.h5 --data", *words]
    messages = lgm(*command, env=stopped_at_call(function, 1), ranks=ranks, status=75).stderr
    assert "a signal stopped it" in messages and (inspect()["iteration"] > 0) == has_iterations
    assert json.loads(lgm("resume run.h5 --json").stdout)["coefficients"] == whole["coefficients"]
    assert result_bits("run.h5") == result_bits("whole.h5")


@unsanitized
def test_a_stop_that_leaves_no_time_for_the_sds_still_leaves_a_model():
    words = crossed(12000, 2400)
    whole = train(*words, out="whole.h5")
    count = 1
    while not Path("run.h5").exists() or inspect()["iteration"] == 0:
        count = 3 * count // 2 + 100
        lgm("train --force --out run.h5 --data", *words, env=stopped_at_call("dpotrf_", count), status=75)
    assert "before its sds were computed" in inspect()["warnings"][-1] and inspect()["coefficients"][0]["sd"] is None
    assert evaluate("rows.csv")["rmse"] < 1
    assert json.loads(lgm("resume run.h5 --json").stdout)["coefficients"] == whole["coefficients"]


@pytest.mark.parametrize("command", ["train", "select --prior-sd 1,2"])
def test_a_stop_while_reading_leaves_a_run_file_that_resumes(command):
    Path("parts").mkdir()
    for k in range(12):
        shutil.copy(DATA, f"parts/{k}.csv.gz")
    words = command, "--target late --features distance --max-iterations 1 --data parts"
    with start(*words, "--out run.h5", ranks=2) as job:
        while not Path("run.h5.lock").exists():
            time.sleep(0.001)
        os.kill(ranks_of(job)[1], signal.SIGTERM)
        assert "holds only the options" in job.stderr.read()
        assert job.wait() == 75
    assert "before it had a model" in refusal("inspect run.h5")
    lgm("resume", Path("run.h5").absolute(), cwd="parts")
    lgm(*words, "--out whole.h5")
    assert result_bits("run.h5") == result_bits("whole.h5")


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


def test_the_critical_path_leaves_out_the_time_of_waiting_ranks():
    """Each rank's CPU clock is replaced by one that ticks a second at every reading, and an hour in a reduction."""
    environment = preloading("""
        #include <dlfcn.h>
        #include <time.h>
        static long now = 0;
        extern "C" int clock_gettime(clockid_t clock, timespec* time) {
          static auto real = (decltype(&clock_gettime))dlsym(RTLD_NEXT, "clock_gettime");
          return clock == CLOCK_THREAD_CPUTIME_ID ? *time = {++now, 0}, 0 : real(clock, time);
        }
        extern "C" int MPI_Allreduce(void* from, void* to, int count, void* type, void* how, void* ranks) {
          now += 3600;
          return ((decltype(&MPI_Allreduce))dlsym(RTLD_NEXT, "MPI_Allreduce"))(from, to, count, type, how, ranks);
        }""")
    said = lgm(ENDLESS, DATA, "--max-iterations 1 --critical-path", ranks=3, env=environment).stderr
    whole, *parts = map(float, re.findall(r"\d+\.\d{3}", said.split("critical path is")[1]))
    assert min(parts) > 0 and sum(parts) == pytest.approx(whole, abs=0.01)
    assert 10 < inspect()["time"]["critical_path"] < whole < 3600


def test_a_stop_does_not_wait_for_a_block_of_slow_quadrature():
    """Under so wide a prior, the level of only zeros has variances that take many minutes to integrate over."""
    g = np.repeat(list("abcd"), 60)
    write_table("rows.csv", g=g, y=np.random.default_rng(0).poisson(1, 240) * (g != "d"))
    model = "--likelihood zero-inflated-poisson --formula 'y ~ g' --formula-zero '~ g' --prior-sd 100"
    lgm("train --data rows.csv --out run.h5 --time-limit 2s", model, status=75)
    assert inspect()["status"] == "stopped"
