"""Several hosts, and a real Slurm, in network namespaces of this machine."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from program import FLIGHTS, PROGRAM, ROOT, await_line, lgm, result_bits, running
from test_scale import write_map

HOSTS, SLURM = ROOT / "tests/tools/test-hosts", ROOT / "tests/tools/test-slurm"
GP = "train --target late --ignore arr_delay --likelihood logistic --model gp --inducing 128 --objective direct"
TRAIN = [*GP.split(), "--data", FLIGHTS / "test.csv.gz"]
ENDLESS = [*GP.split(), "--data", FLIGHTS / "train.csv.gz", "--tolerance", "1e-12", "--out", "run.h5"]
MAP = shlex.split("train --data map.csv --formula 'y ~ field(u, v)' --likelihood poisson --max-iterations 8 --out")


def provide(tool, begin, end, programs, *words):
    if os.geteuid() != 0 or not all(map(shutil.which, programs)):
        pytest.skip(f"needs root and {', '.join(programs)}")
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs network namespaces")
    with tempfile.TemporaryDirectory() as state:
        subprocess.run([tool, begin, state, *words], check=True)
        yield state
        subprocess.run([tool, end, state], check=True)


@pytest.fixture
def hosts():
    yield from provide(HOSTS, "up", "down", ["ip"], "3")


@pytest.fixture
def slurm():
    def call(*words, **variables):
        words = [SLURM, "run", state, *words]
        environment = os.environ | {"LGM": PROGRAM, "OMPI_MCA_pml": "ob1"} | variables
        return subprocess.run(words, env=environment, capture_output=True, text=True).stdout

    for state in provide(SLURM, "start", "stop", ["ip", "munged", "slurmctld", "slurmd", "sbatch"]):  # noqa: B007
        yield call


def own_ranks():
    """The program's processes that run in this test's folder, whichever launcher started them."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "exe").samefile(PROGRAM) and (process / "cwd").samefile("."):
                found.append(int(process.name))
    return found


def kill_a_rank():
    os.kill(max(own_ranks()), signal.SIGKILL)


def assert_resumed_as_unbroken():
    assert json.loads(lgm("inspect run.h5 --json").stdout)["time"]["legs"] == 2
    lgm(shlex.join(MAP), "alone.h5")
    assert result_bits("run.h5") == result_bits("alone.h5")


def test_three_hosts_give_the_bits_of_one(hosts):
    words = [*TRAIN, "--max-iterations", "10", "--out"]
    subprocess.run([HOSTS, "mpirun", hosts, "-n", "3", PROGRAM, *words, "run.h5"], check=True, timeout=200)
    lgm(shlex.join(map(str, words)), "alone.h5")
    assert result_bits("run.h5") == result_bits("alone.h5")


def test_a_factor_that_three_hosts_share_is_killed_and_resumes_on_two(hosts):
    write_map()
    with running([HOSTS, "mpirun", hosts, "-n", "3", PROGRAM, *MAP, "run.h5"], stderr=subprocess.PIPE) as job:
        await_line(job, "   3 ")
        kill_a_rank()
        assert job.wait(timeout=100) != 0
    subprocess.run([HOSTS, "mpirun", hosts, "-n", "2", PROGRAM, *MAP, "run.h5", "--resume"], check=True, timeout=200)
    assert_resumed_as_unbroken()


def test_a_cut_link_ends_the_job(hosts):
    words = [HOSTS, "mpirun", hosts, "-n", "3", PROGRAM, *ENDLESS, "--rank-timeout", "2s"]
    with running(words, stderr=subprocess.PIPE) as job:
        await_line(job, "   2 ")
        subprocess.run([HOSTS, "cut", hosts, "host3"], check=True)
        messages = job.stderr.read()
        assert job.wait() == 1
    assert re.findall(r"heard nothing from rank \d on \w+", messages) == ["heard nothing from rank 2 on host3"]
    lgm("resume run.h5 --max-iterations 2")


def until(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, Path("job.log").read_text()
        time.sleep(0.2)


def submit(slurm, launcher, *words):
    options = ["--parsable", "--ntasks=2", "--output=job.log", "--time=10"]
    return slurm("sbatch", *options, ROOT / "launch/slurm-job", *words, LGM_LAUNCHER=launcher).strip()


def legs_begun():
    return Path("job.log").read_text().count("rows; target") if Path("job.log").exists() else 0


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
@pytest.mark.slow
def test_a_job_requeues_itself_until_it_has_ended(slurm, launcher):
    """Sends the warning that Slurm would send before the time limit. tests/benchmarks/slurm_limit.py waits for it."""
    words = [*ENDLESS[:-2], "--max-iterations", "40", "--out"]
    job = submit(slurm, launcher, *words, "run.h5")
    for leg in (1, 2):
        until(lambda leg=leg: legs_begun() == leg)
        slurm("scancel", "--batch", "--signal=USR1", job)
        until(lambda: slurm("squeue", "--noheader", "--format=%T").strip() == "PENDING")
        time.sleep(3)  # Slurm refuses a job that starts in the second in which it revoked its credential.
        slurm("scontrol", "update", f"JobId={job}", "StartTime=now")
    until(lambda: not slurm("squeue", "--noheader"))
    assert "JobState=COMPLETED" in slurm("scontrol", "show", "job", job), Path("job.log").read_text()
    assert json.loads(lgm("inspect run.h5 --json").stdout)["time"]["legs"] == 3
    lgm(shlex.join(map(str, words)), "alone.h5")
    assert result_bits("run.h5") == result_bits("alone.h5")


def test_a_factor_that_a_job_shares_is_killed_and_resumes_on_one_rank(slurm):
    write_map()
    submit(slurm, "srun", *MAP, "run.h5")
    until(lambda: legs_begun() == 1 and "   3 " in Path("job.log").read_text())
    kill_a_rank()
    until(lambda: "RUNNING" not in slurm("squeue", "--noheader", "--format=%T") and not own_ranks())
    lgm(shlex.join(MAP), "run.h5 --resume")
    assert_resumed_as_unbroken()


def test_a_cancelled_job_checkpoints_and_stays_cancelled(slurm):
    job = submit(slurm, "srun", *ENDLESS)
    until(lambda: legs_begun() == 1)
    slurm("scancel", job)
    until(lambda: not slurm("squeue", "--noheader"))
    assert json.loads(lgm("inspect run.h5 --json").stdout)["status"] == "stopped"


@pytest.mark.slow
def test_the_scaling_job_prints_a_line_for_each_rank_count(slurm):
    slurm(
        "sbatch",
        "--wait",
        "--ntasks=2",
        "--output=job.log",
        "--error=errors.log",
        ROOT / "launch/scaling-job",
        *"20000 32 1 2".split(),
    )
    _, one, two = (line.split() for line in Path("job.log").read_text().splitlines())
    assert (one[0], one[2], two[0]) == ("1", "100.0%", "2")
    assert float(two[2].rstrip("%")) == pytest.approx(50 * float(one[1]) / float(two[1]), rel=0.01)
    assert not list(Path().glob("lgm-scaling.*"))
