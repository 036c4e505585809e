"""What a file discloses, and to whom."""

import os
import shutil
import stat
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from program import ROOT, lgm, refusal, train, write_table

import lgm as package
from lgm.command import main as lgm_report
from lgm.report import page


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def rows(path="rows.csv", mode=0o644):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    write_table(path, x=x, y=np.exp(x + noise)).chmod(mode)
    return Path(path)


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def numbers_in(path):
    found = []
    with h5py.File(path) as file:
        file.visititems(lambda _, each: found.append(each[()]) if getattr(each, "dtype", None) == "f8" else None)
    return np.concatenate([np.ravel(each) for each in found])


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_no_output_is_more_readable_than_the_data(mode):
    train(rows(mode=mode), "--target y", ranks=2)
    lgm("convert --data rows.csv --out converted.h5")
    lgm("predict run.h5 --out predictions.csv --data", rows("open.csv"))
    lgm("effects run.h5 --of x --out effects.csv")
    package.open("run.h5").save("saved.h5")
    package.fit("y ~ x", "rows.csv").save("fitted.h5")
    lgm_report(["run.h5", "-o", "report.html"])
    outputs = ["run.h5", "converted.h5", "predictions.csv", "effects.csv", "saved.h5", "fitted.h5", "report.html"]
    assert {name: mode_of(name) for name in outputs} == dict.fromkeys(outputs, mode)


def test_replacing_or_resuming_an_open_run_closes_it():
    words = "--target y --likelihood gamma --max-iterations 1"
    train(rows(), words)
    rows(mode=0o600)
    lgm("resume run.h5 --max-iterations 2")
    assert mode_of("run.h5") == 0o600
    Path("run.h5").chmod(0o644)
    train(rows("open.csv"), words, "--test rows.csv")
    assert mode_of("run.h5") == 0o600


def test_a_closed_folder_guards_the_data_in_it():
    Path("closed").mkdir(0o700)
    train(rows("closed/rows.csv"), "--target y")
    train("closed/rows.csv", "--target y", out="closed/run.h5")
    assert (mode_of("run.h5"), mode_of("closed/run.h5")) == (0o600, 0o644)


def test_the_previous_checkpoint_goes_when_the_run_ends():
    train(rows(), "--target y --likelihood gamma --checkpoint-every 1")
    assert sorted(os.listdir()) == ["rows.csv", "run.h5"]


@pytest.mark.parametrize("model", ["--target y", "--formula 'y ~ s(x)'", "--target y --model gp --inducing 8"])
def test_a_run_file_holds_no_target_and_a_report_shows_only_given_rows(model):
    table = pd.read_csv(rows()).query("y.min() < y < y.max()")
    train("rows.csv", model, "--test rows.csv")
    assert not np.isclose(table.y.to_numpy()[:, None], numbers_in("run.h5"), rtol=1e-12, atol=0).any()
    run = package.open("run.h5")
    assert "Observed against" not in page([run]) and "test rows" not in page([run])
    assert "On 20 of the given rows" in page([run], data=table.head(20))
    assert len(run.plot("fit").axes[0].lines[0].get_xdata()) == 300
    Path("rows.csv").unlink()
    with pytest.raises(AttributeError, match="not at hand"):
        package.open("run.h5").plot("fit")


def test_a_fit_in_memory_plots_its_rows_and_does_not_save_them():
    fit = package.fit("y ~ x", pd.read_csv(rows()))
    assert list(fit.importance.index) == ["x"]
    fit.save("run.h5")
    assert not hasattr(package.open("run.h5"), "importance") and "curve1" in package.open("run.h5").stored_effects


def test_a_topic_model_holds_no_id_and_no_passage():
    texts = ["apple and then pear and then plum", "iron or else steel or else zinc"] * 10
    write_table("texts.csv", name=[f"patient-{k}" for k in range(20)], text=texts)
    shown = lgm("train --model ctm --topics 2 --text text --id name --out run.h5 --data texts.csv", ranks=2).stdout
    for secret in ("patient-", "and then", "or else"):
        assert secret.encode() not in Path("run.h5").read_bytes()
        assert secret not in shown + page([package.open("run.h5")])
        assert secret in lgm("inspect run.h5 --data texts.csv", ranks=2).stdout
        assert secret in page([package.open("run.h5")], data="texts.csv")
    best = package.open("run.h5").exemplars.iloc[0]
    assert (best.id, best.excerpt) == (f"patient-{best.document - 1}", texts[best.document - 1])
    write_table("other.csv", name=["a", "b"], text=texts[:2])
    assert "is not the data" in refusal("inspect run.h5 --data other.csv")


def test_the_rows_in_a_file_of_version_0_1_open_and_stay_out_of_its_report():
    shutil.copy(ROOT / "tests/formats/readings/v1-effects.h5", "run.h5")
    run = package.open("run.h5")
    assert run.stored_effects["training_rows"].sizes["row"] > 0 and len(run.importance) == 2
    assert "Importance" in page([run]) and "Observed against" not in page([run])
