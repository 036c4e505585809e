"""Memory is checked before the work that needs it, rows stream within it, and absurd values are refused."""

import gzip
import json
import os
import resource
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from program import (
    ENVIRONMENT,
    FAULTS,
    FLIGHTS,
    PROGRAM,
    evaluate,
    head,
    launcher,
    lgm,
    limited,
    refusal,
    result_bits,
    train,
    unsanitized,
    write_table,
)

MB = 10**6
TRAIN = "train --force --out run.h5 --target y --data"


@pytest.mark.parametrize(
    "options, cause",
    [
        (f"--model gp --kernel {'(' * 20000}rbf{')' * 20000}", "at most 100 deep"),
        (f"--model gp --kernel {'rbf+' * 20000}rbf", "at most 1000 factors"),
        ("--likelihood student-t --dof 1e-300", "from 1e-06"),
        ("--likelihood student-t --noise-variance 1e-30", ">= 1e-12"),
        ("--likelihood gamma --dispersion 1e-300", "from 1e-09"),
        ("--likelihood poisson --model gp --objective collapsed --kernel-variance 1e12", "<= 1000"),
        ("--eta 1e-300", "from 1e-12"),
        ("--prior-sd 1e300", "to 1e+150"),
    ],
    ids=range(8),
)
def test_a_value_beyond_its_limit_is_refused(options, cause):
    message = refusal(TRAIN, FAULTS / "clean.csv", options)
    assert cause in message and len(message) < 300


@unsanitized
def test_a_model_that_cannot_fit_is_refused_before_it_is_set_up():
    """The limit leaves no room for setting either of them up."""
    little = limited(resource.RLIMIT_AS, 700 * MB)
    Path("wide.svm").write_text("1 49999999:1\n-1 1:1\n")
    assert "49999999 features needs about" in refusal(TRAIN, "wide.svm", **little)
    message = refusal(
        "train --out run.h5 --model gp --inducing 15000 --target late --data", FLIGHTS / "test.csv.gz", **little
    )
    assert "15000 weights needs about 37.8 GB" in message and "ulimit -v" in message


def test_many_inducing_inputs_need_no_memory_where_few_are_distinct():
    data = write_table("rows.csv", x=np.arange(60000) % 5, y=np.arange(60000) % 7)
    assert train(data, "--target y --model gp --inducing 60000 --fix all")["weights"] == 5


@unsanitized
def test_a_limit_on_the_root_alone_ends_the_job():
    data = write_table("rows.csv", g=np.arange(6000) % 3000, y=np.arange(6000) % 7)
    script = 'if [ "$OMPI_COMM_WORLD_RANK" = 0 ]; then ulimit -v 716800; fi; exec "$@"'
    words = [*launcher(2), "sh", "-c", script, "sh", PROGRAM, *TRAIN.split(), data, "--categorical", "g"]
    done = subprocess.run(words, env=ENVIRONMENT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and done.stderr.count("ulimit -v leaves it") == 1


@unsanitized
@pytest.mark.parametrize("size", [350, 450, 550, 700])
def test_a_tight_limit_never_hangs(size):
    """OpenBLAS retries a failed allocation for ever, also in the idle threads that it starts by default."""
    usual = {name: value for name, value in ENVIRONMENT.items() if name != "OPENBLAS_NUM_THREADS"}
    words = [PROGRAM, *TRAIN.split(), FAULTS / "clean.csv", *"--model gp --max-iterations 2 --threads 2".split()]
    limit = limited(resource.RLIMIT_AS, size * MB)
    done = subprocess.run(words, env=usual, capture_output=True, text=True, timeout=60, **limit)
    assert done.returncode == 0 or "ulimit -v leaves it" in done.stderr, done.stderr


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    """Rows that take 200 MB, and their run."""
    folder = tmp_path_factory.mktemp("big")
    lgm("simulate --rows 2500000 --dimensions 9 --out rows.h5", cwd=folder)
    lgm(TRAIN, "rows.h5 --fix all --memory 50M", cwd=folder)
    return folder


@unsanitized
def test_rows_that_fit_the_machine_but_not_ulimit_are_streamed(big):
    assert "streamed" in lgm(TRAIN, big / "rows.h5", "--fix all", **limited(resource.RLIMIT_DATA, 350 * MB)).stderr
    assert result_bits("run.h5") == result_bits(big / "run.h5")


@pytest.fixture
def in_a_small_cgroup():
    """The keyword for a process in a new cgroup of 150 MB, below that of the tests."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        parent = Path("/sys/fs/cgroup", controllers, path.lstrip("/"))
        group, name = parent / f"lgm-test-{os.getpid()}", "memory.limit_in_bytes" if controllers else "memory.max"
        is_divided = controllers == "memory" or (
            (parent / "cgroup.subtree_control").exists() and "memory" in (parent / "cgroup.subtree_control").read_text()
        )
        if is_divided and os.access(parent, os.W_OK):
            group.mkdir()
            (group / name).write_text(str(150 * MB))
            yield {"preexec_fn": lambda group=group: (group / "cgroup.procs").write_text("0")}
            return group.rmdir()
    pytest.skip("needs the right to make a cgroup with a memory limit")


@unsanitized
def test_a_cgroup_is_heeded(big, in_a_small_cgroup):
    assert "streamed" in lgm(TRAIN, big / "rows.h5", "--fix all", **in_a_small_cgroup).stderr
    assert "its cgroup" in refusal(TRAIN, big / "rows.h5", "--model gp --inducing 1500", **in_a_small_cgroup)


@unsanitized
def test_predict_and_evaluate_do_not_hold_their_rows(big):
    little = limited(resource.RLIMIT_DATA, 350 * MB)
    lgm("predict --out p.h5", big / "run.h5", "--data", big / "rows.h5", **little)
    with h5py.File("p.h5") as file:
        risk = -file["log_density"][()].mean()
    assert evaluate(big / "rows.h5", big / "run.h5", **little)["risk_bayes"] == pytest.approx(risk, rel=1e-12)


@pytest.mark.parametrize("form", ["plain", "gzip", "utf-16", "parts"])
def test_streamed_text_gives_the_bits_of_held_rows_on_any_ranks(form):
    """The rows fill several segments of text and several rounds of predictions."""
    lines = head(FLIGHTS / "train.csv.gz", 90000).read_text().splitlines()
    lines = [f"key,{lines[0]}\n", *(f'"row\n{k}",{line}\n' for k, line in enumerate(lines[1:]))]
    train(head(FLIGHTS / "train.csv.gz", 2000, "few.csv"), "--target late --ignore arr_delay --likelihood logistic")
    text, options = "".join(lines), "--encoding utf-16" if form == "utf-16" else ""
    if form == "parts":
        Path("data").mkdir()
        Path("data/1.gz").write_bytes(gzip.compress("".join(lines[:50001]).encode(), 1))
        Path("data/2.csv").write_text("".join(lines[:1] + lines[50001:]))
    else:
        Path("data").write_bytes(
            gzip.compress(text.encode(), 1) if form == "gzip" else text.encode(form if options else "utf-8")
        )

    streamed = lgm("evaluate run.h5 --json --memory 2M --data data", options, ranks=3).stdout
    assert json.loads(streamed) == evaluate("head.csv")
    lgm("predict run.h5 --data head.csv --out one.h5")
    lgm("predict run.h5 --data data --id key --threads 2 --out many.h5", options, ranks=2)
    with h5py.File("one.h5") as one, h5py.File("many.h5") as many:
        assert many["key"].asstr()[()].tolist() == [f"row\n{k}" for k in range(90000)]
        assert all(np.array_equal(one[name][()], many[name][()]) for name in one)
        assert -one["log_density"][()].mean() == pytest.approx(json.loads(streamed)["risk_bayes"], rel=1e-12)


def test_no_rows_to_predict_give_a_header():
    train(FAULTS / "clean.csv", "--target y")
    Path("none.csv").write_text("x,g\n")
    for out in ("p.csv", "p.h5"):
        assert "wrote 0 rows" in lgm("predict run.h5 --data none.csv --out", out, ranks=2).stdout
    assert Path("p.csv").read_text() == "mean,sd,latent_mean,latent_sd\n"


def test_a_count_of_one_has_a_singular_noun():
    trained = lgm("train --target y --max-iterations 1 --out run.h5 --data", FAULTS / "clean.csv")
    assert "after 1 iteration," in trained.stdout
    Path("one.csv").write_text("".join((FAULTS / "clean.csv").read_text().splitlines(keepends=True)[:2]))
    assert "wrote 1 row to" in lgm("predict run.h5 --data one.csv --out p.csv").stdout
