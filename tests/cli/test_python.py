"""The Python package, against what the program itself prints."""

import json
import pickle
import shutil
from pathlib import Path

import arviz
import h5py
import numpy as np
import pytest
import xarray as xr
from laws import can_be_simulated
from program import ROOT, choices, predict, stored, train, write_table
from program import lgm as program
from runs import CORPUS, run_file
from scipy import stats

import lgm


def inspected(kind):
    return json.loads(program("inspect --json", run_file(kind)).stdout)


@pytest.mark.parametrize("kind", ["glm", "diagonal", "point", "direct", "select"])
def test_a_glm_is_as_inspect_shows_it(kind):
    run, summary = lgm.open(run_file(kind)), inspected(kind)
    rows = run.coefficients.rename_axis("name").reset_index().to_dict("records")
    shown = [
        {key: row[key] for key in row.keys() - {"term", "kind", "dof", "level", "effect"}}
        for row in summary["coefficients"]
    ]
    assert rows == [pytest.approx(row) for row in shown]
    assert run.hyperparameters.to_dict() == summary["hyperparameters"]
    assert (run.status, run.is_posterior, run.rows) == (summary["status"], summary["posterior"], 400)
    assert run.trajectory["passes"][-1] == summary["passes"]
    assert not hasattr(run, "topics") and not hasattr(run, "relevance")
    assert hasattr(run, "selection") == (kind == "select")


def test_topics_are_as_inspect_shows_them():
    run, summary = lgm.open(run_file("ctm")), inspected("ctm")
    assert run.top_words().to_numpy().tolist() == [topic["top_words"] for topic in summary["topics"]]
    strongest = summary["correlations"][0]
    assert run.correlations.loc[tuple(strongest["topics"])] == strongest["correlation"]
    assert not hasattr(run, "coefficients")


def test_relevance_is_free_of_a_columns_units():
    random = np.random.default_rng(0)
    x, unused = random.normal(size=(2, 300))
    columns = {"x [m].": 1000 * x, "unused": unused / 1000, "y": np.sin(2 * x) + random.normal(size=300) / 10}
    train(write_table("rows.csv", **columns), "--target y --model gp --inducing 16")
    relevance = lgm.open("run.h5").relevance["relevance"]
    assert relevance["x [m]."] > 0.2 > 0.02 > relevance["unused"]
    table = lgm.open(run_file("gp")).relevance
    assert table.loc["sched_dep", "relevance"] == 1 / table.loc["sched_dep", "lengthscale"]


@pytest.mark.parametrize("kind", ["glm", "diagonal", "prior"])
def test_coefficient_draws_give_the_latent_moments_of_predict(kind):
    Path("new.csv").write_text("distance,sched_dep,origin,carrier\n900,800,JFK,AA\n")
    expected = predict("new.csv", run=run_file(kind))
    draws = lgm.open(run_file(kind)).draws(40_000, seed=0).to_pandas()
    f = draws["(intercept)"] + 900 * draws["distance"] + 800 * draws["sched_dep"] + draws["origin=JFK"]
    f += draws.get("carrier=AA", 0)
    assert f.mean() == pytest.approx(expected["latent_mean"][0], abs=0.02 * f.std())
    assert f.std() == pytest.approx(expected["latent_sd"][0], rel=0.02)


@pytest.mark.parametrize(
    ("kind", "name", "place"),
    [("gp", "q/covariance", ()), ("document", "q/logit_covariance", ()), ("ctm", "documents/covariance", 4)],
)
def test_other_draws_have_the_stored_covariance(kind, name, place):
    draws = lgm.open(run_file(kind)).draws(40_000, seed=0, documents=[4]).squeeze()
    expected = stored(name, run_file(kind))[place]
    assert np.cov(draws.T) == pytest.approx(expected, abs=0.03 * expected.max())


def test_arviz_summarises_the_posterior_and_direct_warns():
    run = lgm.open(run_file("glm"))
    summary = arviz.summary(run.to_arviz(seed=0), round_to="none")
    assert summary.loc["coefficients[distance]", "sd"] == pytest.approx(run.coefficients["sd"]["distance"], rel=0.05)
    with pytest.warns(UserWarning, match="not posterior draws"):
        lgm.open(run_file("direct")).to_arviz()


@pytest.mark.parametrize("likelihood", [*filter(can_be_simulated, choices()["train --likelihood"])])
def test_the_true_model_is_calibrated(likelihood):
    program("simulate --rows 8000 --dimensions 2 --prior-sd 0.5 --out rows.csv --likelihood", likelihood)
    train("rows.csv", "--target y --likelihood", likelihood)
    program("predict run.h5 --data rows.csv --out predictions.h5")
    program("predict run.h5 --data rows.csv --out predictions.csv")
    found = lgm.open("predictions.h5")
    np.testing.assert_allclose(lgm.Predictions("predictions.csv").table[found.table.columns], found.table, atol=1e-14)
    calibration = found.calibration(10)
    assert calibration["observed"].tolist() == pytest.approx(calibration["predicted"].tolist(), abs=0.05)
    assert found.residuals()["residual"].mean() == pytest.approx(0, abs=0.05)
    if likelihood == "gaussian":
        assert found.table["cdf"].to_numpy() == pytest.approx(stats.norm.cdf(found.residuals()["residual"]))
    if "cdf_below" in found.table:
        step = found.table["cdf"] - found.table["cdf_below"]
        atoms = {"tweedie": [0], "hurdle-gamma": [0], "ordered-beta": [0, 1]}.get(likelihood, found.table["observed"])
        has_step = found.table["observed"].isin(atoms)
        assert step.to_numpy() == pytest.approx(has_step * np.exp(found.table["log_density"]), abs=1e-6)


def test_predictions_keep_their_identifiers_and_need_no_target():
    write_table("new.csv", name=["007", "é"], distance=[1, 2], sched_dep=[3, 4], origin=["JFK"] * 2)
    program("predict", run_file("diagonal"), "--data new.csv --id name --out new.h5")
    assert lgm.open("new.h5").table["name"].tolist() == ["007", "é"]
    with pytest.raises(AttributeError, match="no observed values"):
        lgm.open("new.h5").calibration()


@pytest.mark.parametrize("path", sorted((ROOT / "tests/formats").glob("*.h5")), ids=lambda path: path.stem)
def test_files_of_every_format_version_open(path):
    assert lgm.open(path).rows in (60, 12)


@pytest.mark.parametrize("name", ["name", "format", "row", "tokens"])
@pytest.mark.parametrize("out", ["new.csv", "new.h5"])
def test_an_identifier_stays_text_under_any_name(name, out):
    write_table("rows.csv", **{name: ["007", "NA"]}, distance=[1, 2], sched_dep=[3, 4], origin=["JFK"] * 2)
    program("predict", run_file("diagonal"), "--data rows.csv --id", name, "--out", out)
    assert (lgm.open if out.endswith(".h5") else lgm.Predictions)(out).table[name].tolist() == ["007", "NA"]


def test_a_run_opens_while_other_readers_hold_it():
    with h5py.File(run_file("glm")), xr.open_dataset(run_file("glm"), engine="h5netcdf", group="q"):
        assert lgm.open(run_file("glm")).rows == 400


def test_documents_are_of_the_checkpoint_that_was_opened():
    train(CORPUS, "--model ctm --topics 3")
    shutil.copy("run.h5", "copy.h5")
    expected, replaced, overwritten = stored("documents/mean"), lgm.open("run.h5"), lgm.open("copy.h5")
    train(CORPUS, "--model ctm --topics 4")
    shutil.copy("run.h5", "copy.h5")
    for run in (pickle.loads(pickle.dumps(replaced)), replaced):
        assert run.documents["mean"].to_numpy().tolist() == expected.tolist()
    with pytest.raises(lgm.FileError, match="overwritten"):
        overwritten.draws(documents=[0])


def test_other_files_are_refused_by_name():
    shutil.copy(run_file("glm"), "newer.h5")
    with h5py.File("newer.h5", "r+") as file:
        file.attrs["format_version"] = 99
    Path("cut.h5").write_bytes(run_file("glm").read_bytes()[:5000])
    h5py.File("empty.h5", "w").close()
    causes = {"newer.h5": "newer lgm", "cut.h5": "damaged", "empty.h5": "something else", "absent.h5": "no such file"}
    for path, cause in (causes | {CORPUS: "not an HDF5 file"}).items():
        with pytest.raises(lgm.FileError, match=f"{path}.*{cause}"):
            lgm.open(path)
