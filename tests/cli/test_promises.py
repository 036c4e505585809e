"""What a release wrote still opens and resumes, and what it offered is still there."""

import json
import shutil

import pytest
from program import ROOT, evaluate, lgm, predict, read_table, stored

import lgm as package

FORMATS = ROOT / "tests/formats"
STOPPED = FORMATS / "stopped"
ENDS = {name: end for path in sorted(STOPPED.glob("*.json")) for name, end in json.loads(path.read_text()).items()}


@pytest.mark.parametrize("run", sorted(FORMATS.glob("*.h5")), ids=lambda path: path.stem)
def test_files_of_every_format_version_open_predict_and_resume(run):
    shutil.copy(run, "run.h5")
    data = FORMATS / ("documents.ldac" if "ctm" in run.stem else "rows.csv")
    found = predict(data)
    for name, values in read_table(run.with_suffix(".csv")).items():
        assert found[name] == pytest.approx(values, rel=1e-8)
    assert "converged" in lgm("resume run.h5 --max-iterations 5000 --data", data).stdout


@pytest.mark.parametrize("name", ENDS)
def test_a_run_that_a_release_stopped_inside_a_stage_predicts_and_goes_on(name):
    shutil.copy(STOPPED / f"{name}.h5", "run.h5")
    data = STOPPED / ENDS[name]["data"]
    assert package.open("run.h5").status == json.loads(lgm("inspect run.h5 --json").stdout)["status"] != "converged"
    found = predict(data)
    # Compact documents are fitted in single precision, so another CPU's rounding shows in the sixth digit.
    tolerance = 1e-5 if name.endswith("-text") else 1e-8
    for column, values in read_table(STOPPED / f"{name}.csv").items():
        assert found[column][: len(values)] == pytest.approx(values, rel=tolerance)
    before = stored("trajectory/objective").tolist()
    summary = json.loads(lgm("resume run.h5 --json --max-iterations 5000 --data", data, ranks=2).stdout)
    assert summary["status"] == "converged"
    assert "selection" in summary or stored("trajectory/objective")[: len(before)].tolist() == before
    # Another CPU takes other steps, and a later release may fit better.
    assert evaluate(data)["risk_bayes"] < ENDS[name]["final_risk"] + 5e-3


def test_a_run_that_holds_only_its_options_resumes():
    shutil.copy(FORMATS / "readings/v5-request.h5", "run.h5")
    assert package.open("run.h5").status == "stopped"
    assert package.resume("run.h5", STOPPED / "rows.csv").status == "converged"


def test_select_resumes_a_run_that_began_under_another_default_precision():
    shutil.copy(STOPPED / "v1-select.h5", "run.h5")
    words = "select --target y --model gp --inducing 4,6 --folds 2 --resume --out run.h5 --data"
    assert "converged" in lgm(words, STOPPED / "rows.csv").stdout
