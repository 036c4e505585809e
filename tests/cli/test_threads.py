"""Every kind of threaded pass, without mpirun, so that tests/sanitize can run them under TSan."""

import json
import signal
from pathlib import Path

import pytest
from program import ENVIRONMENT, FLIGHTS, ROOT, await_line, head, lgm, predict, result_bits, start, train

LATE = "--target late --ignore arr_delay --likelihood logistic"
CORPUS = ROOT / "data/simulated-corpus/test.ldac.gz"


@pytest.mark.parametrize(
    "options",
    [
        f"{LATE} --objective direct --random carrier --certifiable",
        f"{LATE} --model gp --inducing 8 --objective collapsed",
        f"{LATE} --model gp --inducing 140 --tolerance 10",
        f"{LATE} --memory 60K",
        pytest.param(
            "--target arr_delay --ignore late --model gp --inducing 8 --objective joint --block-rows 100",
            marks=pytest.mark.slow,
        ),
        "--model ctm --topics 4",
    ],
)
def test_threads_change_no_result(options):
    data = CORPUS if "ctm" in options else head(FLIGHTS / "train.csv.gz", 2000)
    if "--memory" in options:
        lgm("convert --out rows.h5 --data", data)
        data = "rows.h5"
    found = []
    for threads in ("--threads 1", "--threads 4"):
        objective = train(data, options, threads, "--max-iterations 8")["objective"]
        printed = [lgm(words, threads).stdout for words in (f"evaluate run.h5 --data {data}", "certify run.h5")]
        found.append((objective, printed, [column.tobytes() for column in predict(data, threads).values()]))
    assert found[0] == found[1]


@pytest.mark.parametrize("build", ["openmp", "pthread"])
def test_the_threads_of_the_blas_change_no_result(build):
    folder = next(Path("/usr/lib").glob(f"*/openblas-{build}"), None)
    if not folder:
        pytest.skip(f"needs Debian's libopenblas0-{build}")
    lgm("simulate --rows 6000 --dimensions 300 --likelihood logistic --out rows.h5")
    found = []
    for threads in ("1", "2"):
        blas = {"LD_LIBRARY_PATH": str(folder), "OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        options = "--target y --likelihood logistic --max-iterations 3 --threads"
        train("rows.h5", options, threads, env=ENVIRONMENT | blas)
        found.append(result_bits("run.h5"))
    assert found[0] == found[1]


def test_threads_give_up_a_pass_together():
    with start(
        "train --model gp --inducing 300 --inducing-init first --threads 4 --out run.h5 --fix all",
        LATE,
        "--data",
        FLIGHTS / "train.csv.gz",
    ) as job:
        await_line(job, "features")
        job.send_signal(signal.SIGTERM)
        messages = job.stderr.read()
        assert job.wait() == 75, messages
    assert json.loads(lgm("inspect run.h5 --json").stdout)["iteration"] == 0
