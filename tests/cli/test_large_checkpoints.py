"""Checkpoints of a sparse q whose entries take several slabs."""

import resource

import h5py
import numpy as np
import pytest
from program import lgm, limited, preloading, refusal, result_bits, stored, train, unsanitized, write_table

LABELS = "--formula 'y ~ (1 | user) + (1 | film)' --likelihood logistic --posterior solves --level-family gaussian"
NAME_EACH_FILE = """
#include <stdio.h>
int rename(const char* from, const char* to) noexcept {
  fprintf(stderr, "renamed to %s\\n", to);
  return renameat(-100, from, -100, to);  // That is AT_FDCWD.
}
"""
STOP_AT_THE_START = """
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int fputs(const char* text, FILE* file) {
  if (strstr(text, "resuming after") && raise(SIGTERM) == 0) usleep(700000);
  return fwrite(text, 1, strlen(text), file);
}
"""


def write_labels(users, each, films=1900):
    random = np.random.default_rng(0)
    user = np.repeat(np.arange(users), each)
    film = random.integers(films, size=len(user))
    f = random.normal(0, 0.6, users)[user] + random.normal(0, 0.5, films)[film]
    with h5py.File("raw.h5", "w") as file:
        file.update({"user": user, "film": film, "y": 1 * (f > random.logistic(size=len(f)))})
    lgm("convert --data raw.h5 --out rows.h5")


@unsanitized
def test_streamed_pairs_are_saved_and_resumed_in_less_memory_than_they_take():
    """OpenBLAS takes 136 MB of the limit, and one copy of the file's three arrays would take 110 MB."""
    write_labels(users=24_000, each=200)
    scarce = limited(resource.RLIMIT_DATA, 300_000_000)
    train("rows.h5", LABELS, "--max-iterations 2", out="whole.h5")
    train("rows.h5", LABELS, "--max-iterations 1 --memory 20M", ranks=2, **scarce)
    assert len(stored("q/precision/curvature")) > 4_400_000
    lgm("resume run.h5 --max-iterations 2 --memory 20M", ranks=3, **scarce)
    assert result_bits("run.h5") == result_bits("whole.h5")
    test = "--quiet --max-iterations 1 --memory 20M --data rows.h5 --test rows.h5 --out tested.h5"
    assert "scoring rows with the posterior's precision needs" in refusal("train", LABELS, test, ranks=2, **scarce)


@pytest.mark.parametrize("array", ["columns", "values", "curvature"])
def test_a_resume_checks_the_entries_that_it_leaves_in_the_file(array):
    write_labels(users=300, each=20, films=250)
    train("rows.h5", LABELS, "--max-iterations 1")
    with h5py.File("run.h5", "r+") as file:
        file["q/precision"][array][-1] -= 1
    assert f"'{array}' fails its checksum" in refusal("resume run.h5 --max-iterations 2", ranks=2)


def test_a_resume_that_takes_no_step_saves_the_entries_again():
    write_labels(users=5000, each=50)
    train("rows.h5", LABELS, "--max-iterations 2", out="whole.h5")
    train("rows.h5", LABELS, "--max-iterations 1")
    lgm("resume run.h5 --max-iterations 2", env=preloading(STOP_AT_THE_START), ranks=2, status=75)
    assert len(stored("trajectory/iteration")) == 1 and len(stored("provenance/leg_ranks")) == 2
    lgm("resume run.h5 --max-iterations 2", ranks=3)
    assert result_bits("run.h5") == result_bits("whole.h5")


@pytest.mark.parametrize(("users", "every", "count"), [(1_000_000, "", 1), (60_000, "--checkpoint-every 1h", 2)])
def test_a_large_model_puts_off_its_first_checkpoint_unless_told_otherwise(users, every, count):
    """A million weights put it off for over a minute."""
    write_labels(users, each=2)
    words = "train --data rows.h5 --formula 'y ~ (1 | user)' --out run.h5 --max-iterations 2", every
    messages = lgm(*words, env=preloading(NAME_EACH_FILE), ranks=2).stderr
    assert messages.count("run.h5\n") == count or stored("trajectory/seconds")[0] > 50


def test_a_run_file_has_no_array_of_its_weights_twice():
    random = np.random.default_rng(0)
    day, item = np.indices((30, 120)).reshape(2, -1)
    rate = np.exp(1 + random.normal(size=120)[item] + 0.4 * random.normal(size=(30, 120)).cumsum(axis=0).ravel() / 3)
    write_table("rows.csv", day=day, item=item, y=random.poisson(rate))
    train("rows.csv", "--formula 'y ~ (1 | item) + ar1(day | item)' --likelihood poisson")
    with h5py.File("run.h5") as run:
        names = []
        run.visit(names.append)
        shapes = {name: run[name].shape for name in names if isinstance(run[name], h5py.Dataset)}
        by_weight = {name for name, shape in shapes.items() if 3721 in shape and run[name].id.get_storage_size() > 0}
    assert by_weight == {"q/mean", "q/variance", "q/spread"}
