"""`select` on a small table, whose trials the ranks do apart."""

import json
import os
import re
import signal

import h5py
import numpy as np
import pytest
from program import await_line, lgm, ranks_of, refusal, result_bits, start, write_table

GPS = "--target y --model gp --inducing 20,30 --folds 6"


@pytest.fixture(autouse=True)
def rows():
    random, count = np.random.default_rng(0), 600
    x, z = random.normal(size=(2, count)).round(3)
    g = random.integers(60, size=count)
    f = np.sin(2 * x) + random.normal(0, 0.5, 60)[g]
    y = (f + random.normal(0, 0.4, count)).round(3)
    write_table("rows.csv", x=x, z=z, g=g, t=g, same=np.ones(count), y=y, n=random.poisson(np.exp(f)))


def selection_bits(run):
    with h5py.File(run) as file:
        table = {name: each[()].tobytes() for name, each in file["selection"].items() if name != "candidate"}
        return result_bits(run) | table | {"warnings": file.attrs["warnings"]}


def notes(messages):
    return [line for line in messages.splitlines() if line.startswith(("lgm: trial", "lgm: warning"))]


def first_iterations(messages):
    return len(re.findall(r"^ +1 ", messages, re.MULTILINE))


@pytest.mark.parametrize(
    "options",
    [
        "--formula 'y ~ x + (1 | g)' 'y ~ s(x) + z + same + (1 | g)' --folds 4 --test rows.csv",
        "--formula 'n ~ x + (1 | g)' --likelihood poisson,negative-binomial --fold-by g",
        "--target y --features x,z --likelihood gaussian,student-t --prior-sd 0.1,1 --folds 3",
        "--target y --features x x,z --model glm,gp --by evidence --max-iterations 20",
    ],
)
def test_dealt_trials_give_the_table_and_the_messages_of_one_rank(options):
    alone = lgm("select --data rows.csv --out alone.h5", options).stderr
    for ranks in (2, 7):
        dealt = lgm("select --data rows.csv --out run.h5 --force", options, ranks=ranks).stderr
        assert selection_bits("run.h5") == selection_bits("alone.h5")
        assert notes(dealt) == notes(alone)
        assert first_iterations(dealt) < first_iterations(alone)


@pytest.mark.parametrize("rank", [0, 2])
def test_a_signal_to_one_rank_stops_them_all_and_any_ranks_resume(rank):
    options = "--data rows.csv --features x,z", GPS
    lgm("select --out whole.h5", *options)
    with start("select --out run.h5", *options, ranks=3) as job:
        await_line(job, "trial 1 of")
        os.kill(ranks_of(job)[rank], signal.SIGTERM)
        messages = job.stderr.read()
        assert job.wait() == 75, messages
    assert json.loads(lgm("inspect run.h5 --json").stdout)["status"] == "stopped"
    lgm("resume run.h5", ranks=2)
    assert selection_bits("run.h5") == selection_bits("whole.h5")


def test_a_trial_that_another_rank_cannot_do_is_refused_once():
    words = "select --data rows.csv --out run.h5 --quiet --formula 'y ~ x' 'y ~ x + ar1(t | g)'"
    message = refusal(words, ranks=2)
    assert "no group has two different times" in message
