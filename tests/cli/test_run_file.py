"""The run file as other tools and later versions see it."""

import h5py
import numpy as np
import pytest
from program import FLIGHTS, head, lgm, predict, read_table, refusal, train


def test_layout_and_a_prediction_from_the_file_alone():
    data = head(FLIGHTS / "train.csv.gz", 500)
    train(data, "--target arr_delay --features distance,origin --test", data)
    table = read_table(data)
    with h5py.File("run.h5") as file:
        assert (file.attrs["format"], file.attrs["status"]) == ("lgm-run", "converged")
        assert set(file) >= {"q", "coefficients", "trajectory", "model", "schema", "optimizer", "provenance"}
        assert file["trajectory/test_risk_2a"].dims[0][0].name == "/trajectory/iteration"
        assert list(file["coefficients/coefficient"].asstr()) == ["(intercept)", "distance", "origin=JFK", "origin=LGA"]
        mean, covariance = file["coefficients/mean"][()], file["coefficients/covariance"][()]
    x = np.column_stack([np.ones(500), table["distance"], table["origin"] == "JFK", table["origin"] == "LGA"])
    found = predict(data, ranks=3)
    assert found["mean"] == pytest.approx(x @ mean)
    assert found["latent_sd"] ** 2 == pytest.approx(((x @ covariance) * x).sum(1))
    lgm("predict run.h5 --out predictions.h5 --data", data, ranks=2)
    with h5py.File("predictions.h5") as file:
        assert file["sd"][()].tolist() == found["sd"].tolist()


def test_a_newer_format_is_refused_by_name():
    train(head(FLIGHTS / "train.csv.gz", 50), "--target late")
    with h5py.File("run.h5", "r+") as file:
        file.attrs["format_version"] = 99
    assert "newer lgm" in refusal("inspect run.h5")
