"""An exception on any rank, at any collective, ends the job with one message."""

import os
import subprocess
from pathlib import Path

import pytest
from program import ENVIRONMENT, FAULTS, ROOT, head, launcher, lgm, preloading, train

BIN = ROOT / "build/bin"
CORPUS = ROOT / "tests/formats/documents.ldac"
TRAIN = "train --force --out run.h5 --max-iterations 1 --data"
COMMANDS = {
    "glm": f"{TRAIN} rows.csv --test rows.csv --target y",
    "gp": f"{TRAIN} rows.csv --target y --model gp --inducing 3",
    "corpus": f"{TRAIN} {CORPUS} --model ctm --topics 2 --points 4",
    "predict": "predict model.h5 --data rows.csv --id g --out predictions.h5",
    "evaluate": "evaluate model.h5 --data rows.csv --memory 1K",
    "select": "select --force --out run.h5 --max-iterations 1 --data rows.csv --target y --eta 1,2",
}


@pytest.mark.parametrize("ranks", [2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "select")) for name in COMMANDS]
)
def test_a_throw_at_each_collective_in_turn(name, ranks):
    train(head(FAULTS / "clean.csv", 40, "rows.csv"), "--target y", out="model.h5")
    words = [*launcher(ranks), BIN / "inject_failures", *COMMANDS[name].split()]
    done = subprocess.run(words, env=ENVIRONMENT, capture_output=True, text=True, timeout=250)
    assert done.returncode == 0, done.stdout[-500:]
    failures, _, survived, _ = done.stdout.splitlines()[-1].split()
    assert int(failures) > 20 * ranks and int(survived) < int(failures) / 20
    assert not [name for name in os.listdir() if name.endswith((".tmp", ".lock"))]


@pytest.mark.parametrize("rank", [0, 2])
def test_the_program_reports_a_failure_in_the_middle_of_a_pass_once(rank):
    environment = preloading(f"""#include <cstdlib>
        #include <dlfcn.h>
        #include <new>
        extern "C" int MPI_Bcast(void* data, int count, void* type, int from, void* ranks) {{
          static int calls = 0;
          const int result = ((decltype(&MPI_Bcast))dlsym(RTLD_NEXT, "MPI_Bcast"))(data, count, type, from, ranks);
          if (++calls == 60 && atoi(getenv("OMPI_COMM_WORLD_RANK")) == {rank}) throw std::bad_alloc();
          return result;
        }}""")
    words = ["train --target y --model gp --inducing 8 --out run.h5 --data", FAULTS / "clean.csv"]
    messages = lgm(*words, ranks=3, env=environment, status=1).stderr
    assert messages.count("lgm: ") == 2 and f"lgm: rank {rank} ran out of memory" in messages.splitlines()[-1]
    assert "converged" in lgm("resume run.h5").stdout


def test_the_launcher_of_another_mpi_is_refused_once():
    for rank, messages in (("0", 1), ("1", 0)):
        hydra = ENVIRONMENT | {"PMI_SIZE": "2", "PMI_RANK": rank}
        said = lgm("simulate --rows 5 --out rows.csv", env=hydra, status=2).stderr
        assert said.count("lgm: the mpiexec of MPICH") == said.count("built with Open MPI") == messages
    assert not Path("rows.csv").exists()


@pytest.mark.slow
def test_an_exchange_of_more_values_than_an_int_counts():
    subprocess.run([*launcher(2), BIN / "long_exchange"], env=ENVIRONMENT, check=True, timeout=200)
