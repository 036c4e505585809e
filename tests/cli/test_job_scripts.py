"""What the job scripts ask of their schedulers, whose commands are replaced by scripts that note their arguments."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from program import ENVIRONMENT, PROGRAM, RANDHIE, ROOT, launcher


def calls(script, words="", **variables):
    """The launcher reports a stop, so that the script goes on to requeue."""
    Path("bin").mkdir(exist_ok=True)
    Path("calls").write_text("")
    for name, status in {"srun": 75, "mpirun": 75, "scontrol": 0, "qsub": 0}.items():
        Path("bin", name).write_text(f'#!/bin/sh\necho {name} "$@" $LGM_RESTARTS >> calls\nexit {status}\n')
        Path("bin", name).chmod(0o755)
    environment = {"PATH": f"{Path('bin').absolute()}:{os.environ['PATH']}", "SLURM_JOB_ID": "40"} | variables
    assert subprocess.run(["bash", ROOT / "launch" / script, *words.split()], env=environment).returncode == 75
    return Path("calls").read_text().splitlines()


@pytest.mark.parametrize(
    "words, restarts, expected",
    [
        ("train --out r.h5", "0", "train --out r.h5 --resume --threads 4"),
        ("train --resume --threads 2", "0", "train --threads 2 --resume"),
        ("select --force --threads=2", "0", "select --threads=2 --force"),
        ("select --force --threads=2", "1", "select --threads=2 --resume"),
        ("resume r.h5", "0", "resume r.h5 --threads 4"),
    ],
)
def test_no_option_is_given_twice(words, restarts, expected):
    launch, requeue = calls("slurm-job", words, SLURM_CPUS_PER_TASK="4", SLURM_RESTART_COUNT=restarts)
    assert launch.endswith(f"--cpus-per-task=4 lgm {expected}") and requeue == "scontrol requeue 40"


def test_a_task_of_an_array_requeues_itself_alone():
    assert calls("slurm-job", "train", SLURM_ARRAY_JOB_ID="40", SLURM_ARRAY_TASK_ID="3")[1] == "scontrol requeue 40_3"


def test_a_pbs_job_submits_itself_a_limited_number_of_times():
    pbs = {"PBS_O_WORKDIR": os.getcwd(), "PBS_NODEFILE": "nodes"}
    assert calls("pbs-job", LGM_RESTARTS="99", **pbs)[1].endswith("pbs-job 100")
    assert len(calls("pbs-job", LGM_RESTARTS="100", **pbs)) == 1


@pytest.mark.parametrize(
    "words, unit",
    [
        (["--data", RANDHIE / "test.csv", "--formula", "mdvis ~ s(disea) + (1 | idp)", "--"], "run"),
        (["2000", "8"], "pass"),
    ],
)
def test_the_scaling_job_times_each_count_of_ranks(words, unit):
    """Here srun is mpirun."""
    Path("srun").write_text(
        '#!/bin/sh\nshift; ranks=1; if [ "$1" = --ntasks ]; then ranks=$2; shift 2; fi\n'
        f'exec {shlex.join(launcher("RANKS")).replace("RANKS", "$ranks")} "$@"\n'
    )
    Path("srun").chmod(0o755)
    environment = ENVIRONMENT | {"PATH": f"{os.getcwd()}:{os.environ['PATH']}", "LGM": PROGRAM}
    script = [ROOT / "launch/scaling-job", *words, "1", "2"]
    done = subprocess.run(script, env=environment, capture_output=True, text=True, check=True)
    heading, one, two = (line.split() for line in done.stdout.splitlines())
    assert unit in heading and (one[0], one[2], two[0]) == ("1", "100.0%", "2")
    assert float(two[2].rstrip("%")) == pytest.approx(50 * float(one[1]) / float(two[1]), rel=0.01, abs=0.1)
    assert not list(Path().glob("lgm-scaling.*"))
