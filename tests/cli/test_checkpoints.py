"""The run file under full disks, lost folders, other jobs and damage."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import pytest
from program import FLIGHTS, ROOT, await_line, benchmark, head, lgm, preloading, refusal, result_bits, start, train

LATE = "--target late --ignore arr_delay --likelihood logistic --model gp --inducing 128 --objective direct"
DATA = FLIGHTS / "test.csv.gz"
TRAIN = ["train", LATE, "--max-iterations 12 --checkpoint-every 1 --data", DATA, "--out"]
ENDLESS = ["train", LATE, "--tolerance 1e-12 --checkpoint-every 1 --data", FLIGHTS / "train.csv.gz", "--out run.h5"]


def assert_as_undisturbed(run):
    lgm(*TRAIN, "whole.h5")
    assert result_bits(run) == result_bits("whole.h5")


def while_paused(job, change):
    await_line(job, "   2 ")
    job.send_signal(signal.SIGSTOP)
    change()
    job.send_signal(signal.SIGCONT)


@pytest.fixture
def small_disk():
    folder = Path("disk").absolute()
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder], capture_output=True).returncode != 0:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with pytest.raises(OSError):
        (disk / "ballast").write_bytes(bytes(17 << 20))


def test_a_full_disk_keeps_the_last_file_and_the_work(small_disk):
    with start(*TRAIN, "disk/run.h5") as job:
        while_paused(job, lambda: fill(small_disk))
        assert "No space left" in await_line(job, "warning: cannot write disk/run.h5")
        await_line(job, "The run is saved as")
        assert json.loads(lgm("inspect disk/run.h5 --json").stdout)["status"] == "running"
        (small_disk / "ballast").unlink()
        assert "could be written again" in job.stderr.read()
        assert job.wait() == 0
    assert_as_undisturbed("disk/run.h5")
    assert sorted(os.listdir("disk")) == ["run.h5"] and not list(Path().glob("*rescued*"))


def test_a_full_disk_is_found_before_training(small_disk):
    fill(small_disk)
    assert "No space left" in refusal(*TRAIN, "disk/run.h5", ranks=2)


def test_a_lost_folder_leaves_the_run_elsewhere():
    os.mkdir("out")
    with start(*TRAIN, "out/run.h5") as job:
        while_paused(job, lambda: os.rename("out", "gone"))
        await_line(job, "The run is saved as")
        job.send_signal(signal.SIGUSR1)
        rescued = re.search(r"The run is whole in (.*)\.\n", job.stderr.read())[1]
        assert job.wait() == 1
    assert_as_undisturbed(rescued)


def test_with_nowhere_to_write_it_waits():
    def limit(job, size):
        resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with start(*TRAIN, "run.h5") as job:
        while_paused(job, lambda: limit(job, 1000))
        await_line(job, "in memory alone")
        limit(job, resource.RLIM_INFINITY)
        job.stderr.read()
        assert job.wait() == 0
    assert_as_undisturbed("run.h5")


@pytest.mark.parametrize("out", ["absent/run.h5", "/proc/run.h5", ".", "x" * 245 + ".h5"])
def test_an_unwritable_out_is_refused_before_the_data_is_read(out):
    assert "cannot write" in refusal("train --target y --data absent.csv --out", out)


def test_a_run_can_be_read_but_not_written_while_it_trains():
    with start(*ENDLESS) as job:
        await_line(job, "   2 ")
        with h5py.File("run.h5") as held:
            before = held["q/mean"][()]
            for _ in range(10):
                assert json.loads(lgm("inspect run.h5 --json").stdout)["status"] == "running"
            os.symlink("run.h5", "alias.h5")
            assert f"process {job.pid} on" in refusal("resume alias.h5", ranks=2)
            assert "another job" in refusal(*ENDLESS, "--force")
            assert (held["q/mean"][()] == before).all()
        assert job.poll() is None


def test_a_file_system_without_locks_gets_a_warning():
    without_locks = preloading("""#include <errno.h>
        #include <unistd.h>
        #include <sys/syscall.h>
        extern "C" int fcntl(int file, int command, long argument) {
          if (command != 37) return syscall(SYS_fcntl, file, command, argument);  // That is F_OFD_SETLK.
          errno = ENOLCK;
          return -1;
        }""")
    with start(*TRAIN, "run.h5", env=without_locks) as job:
        assert "cannot be locked" in job.stderr.read()
        assert job.wait() == 0


def test_only_this_runs_stale_files_are_cleared():
    others = ["other.h5.0123abcd.tmp", "run.h5.my-notes.tmp"]
    for name in ["run.h5.0123abcd.tmp", "run.h5.lock", *others]:
        Path(name).write_text("left behind")
    lgm(*TRAIN, "run.h5")
    assert sorted(os.listdir()) == sorted([*others, "run.h5"])


def test_a_damaged_run_goes_on_from_the_previous_checkpoint():
    lgm(*TRAIN, "run.h5 --time-limit 0s", status=75)
    lgm("resume run.h5 --time-limit 0s", status=75)
    Path("run.h5").write_bytes(Path("run.h5").read_bytes()[:-100])
    for words in (["inspect run.h5"], ["resume run.h5"], [*TRAIN, "run.h5 --resume"]):
        message = refusal(*words)
        assert "run.h5 is damaged" in message and "after iteration 1," in message and "run.h5.previous" in message
    shutil.copy("run.h5.previous", "run.h5")
    lgm("resume run.h5", ranks=2)
    assert_as_undisturbed("run.h5")


def test_a_new_run_does_not_offer_the_old_one_as_its_previous():
    lgm(*TRAIN, "run.h5")
    train(head(DATA, 50), "--target late --max-iterations 1")
    assert not Path("run.h5.previous").exists()


@pytest.mark.parametrize("name", ["model/topics", "documents/mean"])
def test_a_chunk_that_is_zeroed_with_its_checksum_is_refused(name):
    train(ROOT / "tests/formats/documents.ldac", "--model ctm --topics 3 --max-iterations 2")
    with h5py.File("run.h5") as file:
        chunk = file[name].id.get_chunk_info(0)
    with open("run.h5", "r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(bytes(chunk.size))
    assert "fails its checksum" in lgm("resume run.h5 --max-iterations 3", ranks=2, status=2).stderr


def test_users_may_add_to_a_run_file():
    lgm(*TRAIN, "run.h5")
    with h5py.File("run.h5", "r+") as file:
        file.attrs["project"] = 7
        file["q/mine"] = [1.0, 2.0]
    assert json.loads(lgm("inspect run.h5 --json").stdout)["iteration"] == 12


@pytest.mark.slow
def test_random_damage_is_refused_or_harmless():
    found = benchmark("damage.py", "--flips", "30")
    assert sum(each["wrong"] for each in found) == 0 and min(each["refused"] for each in found) > 0


def test_resume_takes_moved_data_but_not_changed_data():
    data, test = head(DATA, 300, "train.csv"), head(DATA, 100, "test.csv")
    train(data, LATE, "--max-iterations 1 --test", test)
    os.mkdir("moved")
    for file in (data, test):
        shutil.move(file, "moved")
    lgm("resume run.h5 --max-iterations 2 --data moved/train.csv --test moved/test.csv")
    for file, cause in (("moved/test.csv", "is not the test data"), ("moved/train.csv", "is not the data")):
        header, first, *rest = Path(file).read_text().splitlines(keepends=True)
        Path(file).write_text("".join([header, "1" + first, *rest]))
        assert cause in refusal("resume run.h5 --max-iterations 3", ranks=2)


@pytest.mark.slow
def test_a_long_iteration_is_not_silent():
    words = "train --target late --ignore arr_delay --model gp --inducing 3000 --inducing-init first --fix all"
    with start(words, "--out run.h5 --data", FLIGHTS / "train.csv.gz") as job:
        await_line(job, "... in iteration 1")
        job.kill()


@pytest.mark.parametrize(("how", "cause"), [(signal.SIGKILL, "was killed"), (signal.SIGTERM, "was stopped")])
def test_a_run_that_has_not_ended_is_used_with_a_warning(how, cause):
    with start(*ENDLESS) as job:
        await_line(job, "   2 ")
        job.send_signal(how)
        job.communicate()
    for use in ("evaluate run.h5", "predict run.h5 --out rows.csv"):
        assert re.search(f"warning: run.h5 holds the model after only .*{cause}", lgm(use, "--data", DATA).stderr)
