"""Formulas beside the fits of lme4, glmmTMB, nlme and mgcv."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from mixed_data import by_name, components, formula
from program import SHARED, coefficients, needs_shared, predict, train, train_at_known_theta

import lgm as package

FOLDER = SHARED.parent / "reference/r"
pytestmark = needs_shared


def fit(name, options="", more_terms=""):
    """R's fit, and ours of the same formula. The coefficients get R's names."""
    reference = json.loads((FOLDER / "fits.json").read_text())["models"][name]
    text = re.match(r"[\w.]+\((.*?), (data = )?d\b", reference["call"])[1]
    summary = train(FOLDER / reference["data"], formula(text + more_terms), options)
    assert summary["status"] == "converged"
    for each in summary["coefficients"]:
        each["name"] = each["name"].replace("=", "").replace("(intercept)", "(Intercept)")
    return reference, summary


@pytest.mark.parametrize(
    "name",
    [
        "sleepstudy_intercept_reml",
        "sleepstudy_null",
        "sleepstudy_slopes_reml",
        "sleepstudy_uncorrelated",
        "dyestuff",
        "dyestuff2",
        "penicillin",
        "insteval_reml",
    ],
)
def test_gaussian_mixed_models_equal_lmers_reml(name):
    reference, summary = fit(name)
    assert by_name(summary) == pytest.approx(reference["estimates"], rel=1e-4)
    for term, sd in by_name(summary, "sd").items():
        # lmer takes the variances as known. One that is estimated as 0 may well be larger.
        assert (
            (1.1 if reference["singular"] else 0.9999)
            < sd / reference["standard_errors"][term]
            < (1.3 if reference["singular"] else 1.01)
        )
    assert summary["reml"] == pytest.approx(reference["log_likelihood"], rel=1e-8)
    assert ("singular" in str(summary["warnings"])) == reference["singular"]
    # A variance at 0 has no relative error, so there the residual's sd sets the scale.
    expected = list(reference["variance_components"].values())
    scale = 1e-3 * expected[-1] if reference["singular"] else 0
    assert list(components(summary).values()) == pytest.approx(expected, rel=1e-4, abs=scale)


def test_an_autoregression_equals_that_of_gls():
    reference, summary = fit("lakehuron_ar1", more_terms=" + ar1(year)")
    # gls takes the correlation as known.
    assert all(1 < sd / reference["standard_errors"][term] < 1.02 for term, sd in by_name(summary, "sd").items())
    assert list(components(summary).values())[:2] == pytest.approx(
        list(reference["variance_components"].values()), rel=1e-4
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cbpp_laplace", "logistic --categorical period"),
        ("cbpp_agq", "logistic --categorical period"),
        ("grouseticks", "poisson --categorical YEAR"),
        ("verbagg_glmer", "logistic"),
        ("verbagg_tmb", "logistic"),
        ("salamanders_nb", "negative-binomial"),
        ("owls_nb", "negative-binomial"),
    ],
)
def test_other_mixed_models_are_near_glmer_and_glmmtmb(name, options):
    reference, summary = fit(name, "--likelihood " + options)
    for coefficient, mean in by_name(summary).items():
        assert abs(mean - reference["estimates"][coefficient]) < 0.15 * reference["standard_errors"][coefficient]


def test_with_small_binary_clusters_the_means_are_the_exact_posteriors_and_not_the_mode():
    reference, summary = fit("bacteria_agq", "--likelihood logistic")
    rows = pd.read_csv(FOLDER / reference["data"])
    design = np.c_[np.ones(len(rows)), rows.trt == "drug+", rows.trt == "placebo", rows.week]
    sign, in_cluster = np.where(rows.y == rows.y.max(), 1, -1), pd.get_dummies(rows.ID).to_numpy(float)
    # Quadrature integrates each cluster's effect, and importance sampling the coefficients.
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    normals = np.random.default_rng(0).normal(size=(20_000, 4))
    root = np.linalg.cholesky(package.open("run.h5").covariance.to_numpy()[:4, :4])
    draws = coefficients(summary) + 1.4 * normals @ root.T
    likelihoods = sum(
        weight * np.exp(-np.logaddexp(0, -sign * (draws @ design.T + node)) @ in_cluster)
        for node, weight in zip(nodes * components(summary)["random_sd[ID]"], weights, strict=True)
    )
    exact = np.average(draws, 0, np.exp(np.log(likelihoods).sum(1) + (normals**2).sum(1) / 2))
    errors = np.array(list(reference["standard_errors"].values()))
    assert (abs(coefficients(summary) - exact) < 0.1 * errors).all()
    assert (abs(list(reference["estimates"].values()) - exact) > 0.15 * errors).any()


@pytest.mark.parametrize("name", ["mcycle_smooth", "airquality_additive", "gamm"])
def test_smooths_are_near_those_of_mgcv(name):
    reference, _ = fit(name)
    found, rows = predict(FOLDER / reference["data"]), reference["link_at_rows"]
    at = np.array(rows["row"]) - 1
    assert (np.abs(found["latent_mean"][at] - rows["fit"]) < np.array(rows["se"]) / 2).all()
    # mgcv takes the roughness as known. Its penalty is even, where lgm's lets a curve bend faster among dense data.
    train_at_known_theta(FOLDER / reference["data"])
    ratios = predict(FOLDER / reference["data"])["latent_sd"][at] / rows["se"]
    assert ratios == pytest.approx(1, abs=0.2) and np.median(ratios) == pytest.approx(1, abs=0.05)
