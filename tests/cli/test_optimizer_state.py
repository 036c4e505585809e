"""The private group /optimizer: its plan is followed, its version is read, and only a resume needs it."""

import json
import shutil

import h5py
import numpy as np
import pytest
from program import ROOT, evaluate, lgm, predict, stored, train

ROWS = ROOT / "tests/formats/stopped/rows.csv"
RUNS = {
    "glm": (ROWS, "--target y --likelihood student-t --max-iterations 2"),
    "gp": (ROWS, "--target y --model gp --inducing 8 --max-iterations 4"),
    "ctm": (ROOT / "tests/formats/documents.ldac", "--model ctm --topics 3 --max-iterations 4"),
}


def edit(group, **attributes):
    with h5py.File("run.h5", "r+") as file:
        file[group].attrs.pop("checksums", None)
        file[group].attrs.update(attributes)


@pytest.mark.parametrize("model", RUNS)
def test_state_of_another_version_restarts_its_stage_from_the_model(model):
    train(*RUNS[model])
    shutil.copy("run.h5", "unbroken.h5")
    expected = json.loads(lgm("resume unbroken.h5 --json --max-iterations 5000").stdout)
    before = stored("trajectory/objective").tolist()
    edit("optimizer", version=99)
    done = lgm("resume run.h5 --json --max-iterations 5000", ranks=2)
    assert done.stderr.count("starts again from the saved model") == 1
    assert json.loads(done.stdout)["status"] == "converged"
    # A GP searches for its start again, and may find a better optimum.
    assert json.loads(done.stdout)["objective"] < expected["objective"] + 1e-2 * abs(expected["objective"])
    assert stored("trajectory/objective")[: len(before)].tolist() == before


@pytest.mark.parametrize("model", RUNS)
def test_predictions_need_no_optimizer_state(model):
    data, options = RUNS[model]
    train(data, options)
    expected = evaluate(data), {name: values.tolist() for name, values in predict(data).items()}
    with h5py.File("run.h5", "r+") as file:
        del file["optimizer/state"], file["optimizer/plan"]
    assert (evaluate(data), {name: values.tolist() for name, values in predict(data).items()}) == expected


def test_a_resume_follows_the_stored_plan():
    train(*RUNS["gp"])
    with h5py.File("run.h5") as file:
        last = max(file["optimizer/plan"])
    edit(f"optimizer/plan/{last}", name=np.bytes_("a stage of another release"))
    assert "a stage of another release" in lgm("resume run.h5 --max-iterations 5000").stderr
