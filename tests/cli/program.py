"""Runs the real program, under the real mpirun, and reads what it writes."""

import contextlib
import csv
import functools
import gzip
import itertools
import json
import os
import re
import resource
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("LGM", str(ROOT / "build/bin/lgm"))
HARD = ROOT / "tests/data/hard-inputs"
FAULTS = ROOT / "tests/data/faults"
FLIGHTS = ROOT / "data/flights"
RANDHIE = ROOT / "data/randhie"
SHARED = ROOT.parent / "shared/data"
IS_SANITIZED = "ASAN_OPTIONS" in os.environ
# A sanitizer's build has no vector code, which makes quadrature some thirty times slower.
COMMAND_SECONDS = 3000 if IS_SANITIZED else 300
# A sanitizer reserves terabytes of address space, and has its own allocator.
unsanitized = pytest.mark.skipif(IS_SANITIZED, reason="cannot run under a sanitizer")
# Under a sanitizer the program is compiled with other flags than the Python package, so their last bits differ.
one_build = pytest.mark.skipif(IS_SANITIZED, reason="compares the bits of two different builds")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the data sets in ../shared/data")

ENVIRONMENT = os.environ | {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # These four skip the search for fast networks and devices, and idle threads, which are most of a short job's time.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "HWLOC_COMPONENTS": "-linuxio,-pci,-opencl,-gl",
    "OPENBLAS_NUM_THREADS": "1",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_orte_execute_quiet": "1",
}


def launcher(ranks):
    # Jobs that share Open MPI's temporary folder can remove it under each other.
    own_folder = ["--mca", "orte_tmpdir_base", os.getcwd()]
    return ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks), *own_folder] if ranks else []


def command(*parts, ranks=0):
    """Strings are split as a shell would; anything else is one word. With no `ranks` there is no mpirun."""
    words = [word for part in parts for word in (shlex.split(part) if isinstance(part, str) else [str(part)])]
    return [*launcher(ranks), PROGRAM, *words]


def lgm(*parts, ranks=0, status=0, **how):
    how = {"env": ENVIRONMENT, "capture_output": True, "text": True, "timeout": COMMAND_SECONDS} | how
    done = subprocess.run(command(*parts, ranks=ranks), **how)
    assert done.returncode == status, done.stderr
    return done


def start(*parts, ranks=0, **how):
    """For a `with` statement. The caller reads the messages, so that the pipe does not fill."""
    words = command(*parts, ranks=ranks)
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return running(words, **{"env": ENVIRONMENT} | pipes | how)


@contextlib.contextmanager
def running(words, **how):
    with subprocess.Popen(words, text=True, **how) as process:
        watch = threading.Timer(200, process.kill)
        watch.start()
        try:
            yield process
        finally:
            watch.cancel()
            process.kill()


def preloading(source):
    """An environment in which these C++ functions take the place of the libraries' own."""
    Path("shim.cpp").write_text(source)
    subprocess.run(["c++", "-shared", "-fPIC", "-o", "shim.so", "shim.cpp"], check=True)
    return ENVIRONMENT | {"LD_PRELOAD": str(Path("shim.so").absolute())}


def limited(kind, size):
    """The keyword for a process that starts under one resource limit."""
    return {"preexec_fn": lambda: resource.setrlimit(kind, (size, size))}


@functools.cache
def choices():
    """The values that an option takes, by "COMMAND --OPTION", as the program's own tables have them."""
    cases = re.findall(r"'(\w+ --[\w-]+)'\) words='(.+)'", lgm("--bash-completion").stdout)
    return {option: words.split() for option, words in cases}


def await_line(process, text):
    return next(line for line in process.stderr if text in line)


def ranks_of(mpirun):
    """Their process ids, by rank."""
    children = [pid for file in Path(f"/proc/{mpirun.pid}/task").glob("*/children") for pid in file.read_text().split()]
    return sorted(map(int, children))


def benchmark(script, *words):
    """The JSON lines of a script in tests/benchmarks."""
    words = [sys.executable, "-B", ROOT / "tests/benchmarks" / script, *words]
    done = subprocess.run(words, env=ENVIRONMENT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def train_at_known_theta(data):
    """Replaces run.h5 by a fit that takes its hyperparameters as known, as closed forms do."""
    Path("run.h5").replace("learned.h5")
    return train(data, "--init learned.h5 --fix all")


def train(data, *parts, out="run.h5", **how):
    return json.loads(lgm("train --json --force --out", Path(out), "--data", Path(data), *parts, **how).stdout)


def evaluate(data, run="run.h5", **how):
    return json.loads(lgm("evaluate --json", Path(run), "--data", Path(data), **how).stdout)


def predict(data, *parts, run="run.h5", **how):
    lgm("predict --out predictions.csv", Path(run), "--data", Path(data), *parts, **how)
    return read_table("predictions.csv")


def refusal(*parts, **how):
    """The one message of a command that must end with status 2."""
    stderr = lgm(*parts, status=2, **how).stderr
    assert stderr.count("lgm: ") == 1, stderr
    return stderr


def coefficients(summary, key="mean"):
    return np.array([each[key] for each in summary["coefficients"]])


def read_table(path):
    """Columns by name: numbers where all the fields are numbers, and otherwise text."""
    with (gzip.open if str(path).endswith(".gz") else open)(path, "rt", newline="") as file:
        names, *rows = csv.reader(file)
    table = {}
    for name, fields in zip(names, zip(*rows, strict=True), strict=True):
        try:
            table[name] = np.array([np.nan if field == "NA" else float(field) for field in fields])
        except ValueError:
            table[name] = np.array(fields)
    return table


def write_table(path, **columns):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*(np.asarray(c).tolist() for c in columns.values()), strict=True)])
    return Path(path)


def head(source, rows, path="head.csv"):
    with (gzip.open if str(source).endswith(".gz") else open)(source, "rt") as file:
        Path(path).write_text("".join(itertools.islice(file, rows + 1)))
    return Path(path)


def stored(name, run="run.h5"):
    with h5py.File(run) as file:
        return file[name][()]


def result_bits(run):
    """All that must not depend on the ranks, the threads or the stops."""
    with h5py.File(run) as file:
        names = [f"{group}/{name}" for group in ("q", "trajectory") for name in file[group]]
        names = [name for name in names if name not in ("trajectory/seconds", "q/precision")]
        if "q/precision" in file:
            file["q/precision"].visititems(
                lambda _, each: names.append(each.name) if isinstance(each, h5py.Dataset) else None
            )
        return {name: file[name][()].tobytes() for name in [*names, "model/theta"]}
