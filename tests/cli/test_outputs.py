"""No command replaces what it or its run reads, and none leaves a part of its output behind."""

import contextlib
import os
import resource
import shutil
import signal
import stat
import tempfile
import time
from pathlib import Path

import pytest
from program import FAULTS, FLIGHTS, PROGRAM, ROOT, await_line, head, lgm, limited, refusal, start, train, write_table

TRAIN = "train --data train.csv --target y"


@pytest.fixture(autouse=True)
def inputs(in_a_scratch_folder):
    for name in ("train.csv", "test.csv", "new.csv"):
        shutil.copy(FAULTS / "clean.csv", name)
    write_table("prior.csv", name=["x"], mean=[0], sd=[1])


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_no_input_is_replaced():
    Path("words.txt").write_text("a\nb\n")
    Path("run.conf").write_text("eta = 2\n")
    Path("link.csv").symlink_to("train.csv")
    Path("parts").mkdir()
    lgm("convert --data new.csv --out parts/1.h5")
    lgm(TRAIN, "--test test.csv --prior prior.csv --out run.h5")
    shutil.copy("run.h5", "run.h5.previous")
    before = contents()
    for words in (
        *(f"predict run.h5 --data new.csv --out {name}.csv" for name in ("new", "train", "test", "prior", "link")),
        f"{TRAIN} --force --prior prior.csv --out prior.csv",
        f"{TRAIN} --force --config run.conf --out run.conf",
        f"{TRAIN} --force --model gp --inducing-init new.csv --out new.csv",
        f"{TRAIN} --force --init run.h5 --out run.h5",
        f"{TRAIN} --force --init run.h5 --out test.csv",
        f"{TRAIN} --force --init run.h5.previous --out run.h5",
        "select --data train.csv --target y --eta 1,2 --force --out link.csv",
        "train --model ctm --data new.csv --vocab words.txt --force --out words.txt",
        "convert --data parts --out parts/1.h5",
    ):
        assert "is an input" in refusal(words), words
    assert "is an input" in refusal("predict ../run.h5 --data ../new.csv --out ../prior.csv", cwd="parts")
    assert contents() == before


def test_a_run_may_lie_in_its_folder_of_parts_and_a_conversion_there_gets_a_warning():
    Path("parts").mkdir()
    shutil.copy("train.csv", "parts")
    words = "train --data parts --target y --checkpoint-every 1 --out parts/run.h5 --resume"
    assert "300 rows" in lgm(words, "--max-iterations 3").stdout
    assert "300 rows" in lgm(words, "--max-iterations 50", ranks=2).stdout
    assert "one more part" in lgm("convert --data parts --out parts/all.h5").stderr
    assert "count twice" in refusal("evaluate parts/run.h5 --data parts")
    assert "count twice" in refusal("train --target y --out run.h5 --data train.csv ./train.csv", ranks=2)
    corpus = ROOT / "tests/formats/documents.ldac"
    assert "count twice" in refusal("train --model ctm --topics 2 --out topics.h5 --data", corpus, corpus)


def test_an_ended_run_is_not_passed_off_as_that_of_other_data():
    lgm(TRAIN, "--test test.csv --out run.h5")
    assert "has ended already" in lgm(TRAIN, "--resume --out run.h5", ranks=2).stderr
    other = head("train.csv", 299)
    assert "is not the data" in refusal("train --target y --resume --out run.h5 --data", other, ranks=2)
    assert "is not the test data" in refusal(TRAIN, "--resume --out run.h5 --test", other)
    os.remove("train.csv")
    assert "converged" in lgm("resume run.h5").stdout


@pytest.mark.parametrize(
    "words, stop, ranks",
    [
        ("simulate --rows 1000000000 --out big.csv", signal.SIGINT, 0),
        ("simulate --rows 1000000000 --out big.h5", signal.SIGUSR1, 2),
        ("convert --keep-all-rows --out big.h5 --data" + f" {FLIGHTS / 'train.csv.gz'}" * 500, signal.SIGTERM, 0),
    ],
    ids=["csv", "hdf5", "convert"],
)
def test_a_stopped_command_says_so_and_leaves_nothing(words, stop, ranks):
    def has_begun():
        with contextlib.suppress(FileNotFoundError):  # The first file only tries the folder.
            return any(path.stat().st_size > 0 for path in Path().glob("*.tmp"))

    with start(words, ranks=ranks) as job:
        while not has_begun():
            assert job.poll() is None
            time.sleep(0.01)
        job.send_signal(stop)
        assert job.stderr.read().count("lgm: stopped by a signal") == 1
        assert job.wait() != 0
    assert not list(Path().glob("big*"))


@pytest.mark.parametrize("out", ["p.csv", "p.h5"])
def test_a_limit_on_file_sizes_gets_a_message(out):
    train("train.csv", "--target y")
    done = lgm("predict run.h5 --data new.csv --out", out, status=1, **limited(resource.RLIMIT_FSIZE, 9000))
    assert f"cannot write {out}: File too large" in done.stderr
    assert not list(Path().glob("p.*"))


def test_a_resume_keeps_the_mode_and_follows_a_link():
    Path("disk").mkdir()
    Path("run.h5").symlink_to("disk/run.h5")
    lgm(TRAIN, "--max-iterations 1 --out run.h5")
    os.chmod("disk/run.h5", 0o600)
    lgm("resume run.h5 --max-iterations 50")
    assert Path("run.h5").is_symlink() and stat.S_IMODE(os.stat("disk/run.h5").st_mode) == 0o600


def test_a_lock_that_names_another_host_gets_a_warning():
    Path("run.h5.lock").write_text("process 12 on node-7\n")
    assert "process 12 on node-7, which is another host" in lgm(TRAIN, "--out run.h5").stderr


@pytest.fixture
def as_another_user(monkeypatch):
    """The keywords for a process of the user nobody, in a working folder that all may write."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as two users")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy("train.csv", folder)
        monkeypatch.chdir(folder)
        yield {"user": 65534, "group": 65534, "executable": shutil.copy(PROGRAM, folder)}


def test_another_users_lock_holds_only_while_the_job_lives(as_another_user):
    with start(TRAIN, "--model gp --inducing 200 --tolerance 1e-14 --out run.h5") as job:
        await_line(job, "   3 ")  # The first checkpoint follows the first iteration.
        job.send_signal(signal.SIGSTOP)
        assert "another job" in refusal("resume run.h5", **as_another_user)
    assert Path("run.h5.lock").exists()
    assert "locked" not in lgm("resume run.h5 --max-iterations 3", **as_another_user).stderr
    assert not Path("run.h5.lock").exists()


def test_an_unreadable_run_is_not_called_damaged(as_another_user):
    lgm(TRAIN, "--checkpoint-every 1 --out run.h5")
    os.chmod("run.h5", 0o600)
    assert refusal("inspect run.h5", **as_another_user) == "lgm: cannot read run.h5: Permission denied.\n"
