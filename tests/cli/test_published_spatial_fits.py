"""Areas, relatives and fields, against the fits that Stan, ASReml and sdmTMB have published."""

import json

import h5py
import numpy as np
import pytest
from mixed_data import by_name, components, formula
from program import SHARED, needs_shared, train

pytestmark = needs_shared


def test_scotland_has_stans_posterior():
    data, graph = SHARED / "scotland/scotland.csv", f'(area, graph = "{SHARED}/scotland/adjacency.csv")'
    priors = "--hyperprior 'sd[bym(area)] ~ half-normal(5)' --hyperprior 'spatial_share[bym(area)] ~ beta(0.5, 0.5)'"
    words = "--likelihood poisson --prior-sd 5 --intercept-sd 5"
    summary = train(data, formula(f"y ~ x + offset(log(E)) + bym{graph}"), words, priors, ranks=2)
    found = np.array([*by_name(summary).values(), *components(summary).values()])
    assert (abs(found - [-0.217, 0.365, 0.514, 0.878]) < 0.15 * np.array([0.129, 0.134, 0.089, 0.144])).all()
    with h5py.File("run.h5") as run:
        assert run["model/structure/terms/1/scaling"][()] == pytest.approx(0.48532, abs=1e-5)
    summary = train(data, formula(f"y ~ x + offset(log(E)) + car{graph}"), "--likelihood poisson")
    assert by_name(summary, "sd")["(intercept)"] == pytest.approx(0.125, abs=0.015)
    assert "separated" not in json.dumps(summary["warnings"])


@pytest.mark.parametrize(
    ("more", "variances"), [("", [3.060, 2.938]), (" + (1 | byear) + (1 | mother)", [2.299, 0.882, 1.118, 1.629])]
)
def test_gryphon_has_asremls_variances(more, variances):
    animal = f'related(animal, pedigree = "{SHARED}/gryphon/pedigree.csv")'
    summary = train(SHARED / "gryphon/gryphon.csv", formula(f"bwt ~ sex + {animal}{more}"), "--missing drop", ranks=2)
    assert np.square(list(components(summary).values())) == pytest.approx(variances, rel=0.01)


@pytest.mark.parametrize(
    ("more", "means", "errors"),
    [
        pytest.param(
            "",
            [1.14, -2.17, -1.59],
            [0.44, 0.21, 0.13],
            marks=pytest.mark.xfail(strict=True, reason="the slope is 0.8 standard errors from Laplace's, on any mesh"),
        ),
        (" + field(X, Y, by = factor(year), spacing = 10)", [1.37, -2.47, -1.83], [0.58, 0.25, 0.15]),
    ],
)
def test_pcod_has_sdmtmbs_coefficients(more, means, errors):
    words = formula(f"present ~ depth_scaled + depth_scaled2 + field(X, Y, spacing = 10){more}")
    found = list(by_name(train(SHARED / "pcod/pcod.csv.gz", words, "--likelihood logistic")).values())
    assert (abs(np.subtract(found, means)) < np.divide(errors, 2)).all()
