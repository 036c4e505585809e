"""The estimators, as scikit-learn uses them."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from program import ROOT, evaluate, predict, result_bits, stored, train, write_table
from scipy import sparse
from scipy.io import mmwrite
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import lgm

pytestmark = pytest.mark.filterwarnings("ignore::lgm.FitWarning")
ESTIMATORS = [lgm.GLMRegressor(), lgm.GLMClassifier(), lgm.GPRegressor(), lgm.GPClassifier(), lgm.TopicModel(topics=2)]
# These checks want seven digits. The next test shows what holds instead.
EXPECTED_FAILURES = {
    name: {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    for name, reason in {
        "GPClassifier": "the hyperparameters agree only to the fit's tolerance",
        "GPRegressor": "30 lengthscales fit its 9 distinct rows without noise, so many optima are equally good",
        "GLMRegressor": "31 coefficients fit its 9 distinct rows without noise, so rounding sets the sixth digit",
    }.items()
}


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 3))
    return x, np.sin(x[:, 0]) + x[:, 1] + 0.1 * random.normal(size=300)


def named(x, **more):
    return write_table("rows.csv", **more, **{f"x{k + 1}": each for k, each in enumerate(x.T)})


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_the_checks_of_scikit_learn(estimator):
    expected = EXPECTED_FAILURES.get(type(estimator).__name__, {})
    results = check_estimator(estimator, expected_failed_checks=expected, on_fail=None, on_skip=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 40


def test_weights_count_copies(rows):
    x, y, weights = rows[0][:40], rows[1][:40] > 0, np.arange(40) % 4
    weighted, copied = (
        lgm.GPClassifier().fit(x, y, weights),
        lgm.GPClassifier().fit(x.repeat(weights, 0), y.repeat(weights)),
    )
    assert weighted.predict_proba(x) == pytest.approx(copied.predict_proba(x), abs=0.01)
    y = rows[1][:40]
    copied = lgm.GLMRegressor().fit(x.repeat(weights, 0), y.repeat(weights))
    assert lgm.GLMRegressor().fit(x, y, weights).predict(x) == pytest.approx(copied.predict(x), rel=1e-7)
    copied = lgm.GPRegressor().fit(x.repeat(weights, 0), y.repeat(weights))
    assert lgm.GPRegressor().fit(x, y, weights).predict(x) == pytest.approx(copied.predict(x), abs=0.01)


def test_every_parameter_is_an_option():
    options = set(lgm._native.options_of("train"))
    own = {"fit_intercept", "standardize", "random_state", "progress", "transform_target", "warm_start", "class_weight"}
    for estimator in ESTIMATORS:
        assert set(estimator.get_params()) - own <= options


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (lgm.GLMRegressor(likelihood="student-t", prior_sd=2), "--likelihood student-t --prior-sd 2"),
        (lgm.GPRegressor(inducing=8, random_state=3, threads=2), "--model gp --inducing 8 --seed 3"),
    ],
)
def test_a_regressor_has_the_bits_of_the_program(rows, estimator, words):
    x, y = rows
    weights = np.arange(300) % 3
    train(named(x, y=y, w=weights), "--target y --weights w", words, ranks=2)
    estimator.fit(x, y, weights).save("python.h5")
    assert result_bits("python.h5") == result_bits("run.h5")
    expected = predict("rows.csv", run="python.h5")
    mean, sd = pickle.loads(pickle.dumps(estimator)).predict(x, return_std=True)
    assert (mean.tolist(), sd.tolist()) == (expected["mean"].tolist(), expected["sd"].tolist())


def test_the_joint_prediction_is_the_exact_gps(rows):
    x, y = rows[0][:40, :1], rows[1][:40]
    fixed = {"lengthscale": 0.7, "kernel_variance": 2, "noise_variance": 0.3, "fix": "all"}
    ours = lgm.GPRegressor(kernel="rbf", fit_intercept=False, standardize=False, **fixed).fit(x, y)
    kernel = kernels.ConstantKernel(2) * kernels.RBF(0.7) + kernels.WhiteKernel(0.3)
    new = np.linspace(-3, 4, 6)[:, None]
    mean, covariance = GaussianProcessRegressor(kernel, optimizer=None).fit(x, y).predict(new, return_cov=True)
    assert np.c_[ours.predict(new, return_cov=True)] == pytest.approx(np.c_[mean, covariance], abs=1e-4)
    draws = ours.sample_y(new, 20_000)
    assert np.cov(draws) == pytest.approx(covariance, abs=0.06)
    assert np.array_equal(draws, ours.sample_y(new, 20_000)) and draws.mean(1) == pytest.approx(mean, abs=0.05)


def test_a_sparse_matrix_is_a_libsvm_file():
    x = sparse.random_array((400, 1000), density=0.02, rng=0, format="csr")
    y = (x @ np.arange(-500, 500) > 0).astype(int)
    pairs = (" ".join(f"{j + 1}:{v!r}" for j, v in zip(r.indices, r.data.tolist(), strict=True)) for r in x)
    with open("rows.svm", "w") as file:
        file.writelines(f"{label} {row}\n" for label, row in zip(y, pairs, strict=True))
    summary = train("rows.svm", "--likelihood logistic --covariance diagonal")
    fitted = lgm.GLMClassifier(covariance="diagonal").fit(x.tocoo(), y, out="python.h5")
    assert result_bits("python.h5") == result_bits("run.h5")
    assert fitted.coef_[0, 4] == summary["coefficients"][5]["mean"]
    assert fitted.predict_proba(x)[:, 1].tolist() == predict("rows.svm")["p_1"].tolist()
    assert np.array_equal(fitted.predict_proba(x.toarray()), fitted.predict_proba(x))


def test_classes_keep_their_labels_and_their_ranks(rows):
    x, y = rows
    ranks = pd.cut(pd.Series(y), [-9, -1, 1, 9], labels=["low", "NA", "high"])
    for likelihood in (None, "ordinal"):
        fitted = lgm.GLMClassifier(likelihood=likelihood).fit(x, ranks)
        assert fitted.classes_.tolist() == ["NA", "high", "low"] and fitted.score(x, ranks) > 0.85
    assert fitted.run_.summary().json["classes"] == ["low", "NA", "high"]
    with pytest.raises(lgm.InputError, match="no order"):
        fitted.fit(x, ranks.astype(str))


def test_a_topic_model_has_the_bits_of_the_program():
    counts = np.random.default_rng(0).poisson(0.4, (60, 30))
    mmwrite("counts.mtx", sparse.coo_array(counts))
    train("counts.mtx", "--model ctm --topics 3", ranks=2)
    fitted = lgm.TopicModel(topics=3).fit(sparse.csc_array(counts))
    assert np.array_equal(fitted.components_, stored("model/topics"))
    assert fitted.transform(counts)[:, 2].tolist() == predict("counts.mtx")["topic3_mean"].tolist()
    assert fitted.perplexity(counts) == evaluate("counts.mtx")["perplexity"]
    with pytest.raises(lgm.InputError, match="row 1, column 2 is 0.5.*tf-idf"):
        fitted.transform(np.eye(2, 30, 1) / 2)


def test_a_search_over_formulas_on_two_processes():
    table = pd.read_csv(ROOT / "data/co2/train.csv")
    x, y = table.iloc[:, :1].set_axis(["t"], axis=1).assign(noise=np.arange(len(table)) % 7), table.iloc[:, -1]
    x["t"] = np.arange(len(table))
    search = GridSearchCV(lgm.GLMRegressor(), {"formula": ["~ noise", "~ t + noise"]}, n_jobs=2, cv=2).fit(x, y)
    assert search.best_params_ == {"formula": "~ t + noise"}
    alone = clone(search.best_estimator_).fit(x, y)
    assert np.array_equal(alone.predict(x), search.predict(x))
    assert alone.coef_ == pytest.approx(np.linalg.lstsq(np.c_[x, np.ones(len(x))], y)[0][:2], rel=1e-6)


def test_messages_name_parameters(rows):
    x, y = rows
    with pytest.raises(lgm.InputError, match="^random_state is '-1'"):
        lgm.GLMRegressor(random_state=-1).fit(x, y)
    with pytest.raises(lgm.InputError, match="is -1, but sample_weight needs a whole number >= 0"):
        lgm.GLMRegressor().fit(x, y, -np.ones(300))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lgm.GPRegressor(max_iterations=1, inducing=4).fit(x, y)
    assert "max_iterations=1" in str(caught[0].message) and caught[0].filename == __file__
