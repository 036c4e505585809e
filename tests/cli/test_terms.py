"""Each kind of term, against the covariance matrix of the rows that its definition gives."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from mixed_data import components, formula, simulated
from program import coefficients, lgm, predict, train, train_at_known_theta
from scipy import stats
from scipy.interpolate import BSpline


def same(d, *names):
    return np.prod([np.equal.outer(d[name].to_numpy(), d[name].to_numpy()) for name in names], axis=0)


def slopes(d, sd0, sd1, sd2, r01, r02, r12):
    effects = np.c_[np.ones(len(d)), d.x, d.b == "n"] * [sd0, sd1, sd2]
    return effects @ np.array([[1, r01, r02], [r01, 1, r12], [r02, r12, 1]]) @ effects.T * same(d, "g")


def leroux(d, sd, dependence):
    laplacian = np.diff(np.eye(21), axis=0).T @ np.diff(np.eye(21), axis=0)
    return sd**2 * np.linalg.inv(dependence * laplacian + (1 - dependence) * np.eye(21))[np.ix_(d.area, d.area)]


COVARIANCES = {
    "(1 | a/h)": lambda d, of_a, of_both: of_a**2 * same(d, "a") + of_both**2 * same(d, "a", "h"),
    "(x || g)": lambda d, sd0, sd1: (sd0**2 + sd1**2 * np.outer(d.x, d.x)) * same(d, "g"),
    "(x + b | g)": slopes,
    "ar1(t | b)": lambda d, sd, rho: sd**2 * rho ** abs(np.subtract.outer(d.t.values, d.t.values)) * same(d, "b"),
    'car(area, graph = "graph.csv")': leroux,
}


def restricted_likelihood(covariance, design, y):
    weighted = np.linalg.solve(covariance, design)
    residual = y - design @ np.linalg.solve(design.T @ weighted, weighted.T @ y)
    log_determinants = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(design.T @ weighted)[1]
    dof = len(y) - design.shape[1]
    return -(log_determinants + residual @ np.linalg.solve(covariance, residual) + dof * np.log(2 * np.pi)) / 2


def kriged(covariance, design, y, noise):
    """The mean and the sd of f at every row, from the first len(y) of them, with a flat prior on the design's part."""
    n = len(y)
    system = np.block(
        [[covariance[:n, :n] + noise * np.eye(n), design[:n]], [design[:n].T, np.zeros([design.shape[1]] * 2)]]
    )
    cross = np.c_[covariance[:, :n], design]
    solved = np.linalg.solve(system, cross.T)
    return y @ solved[:n], np.sqrt(covariance.diagonal() - (cross.T * solved).sum(0))


@pytest.mark.parametrize("term", COVARIANCES)
def test_the_fit_maximises_the_restricted_likelihood_and_predicts_by_kriging(term):
    table = simulated(300, 50)
    summary = train("rows.csv", formula(f"y ~ x + {term}"), ranks=2)
    # The new rows have a new group, steps beyond both ends, and an area that only the graph has.
    new = table[:4].assign(g=[999, 0, 1, 2], t=[-2, 17, 3, 4], area=[20, 1, 2, 3], h=[0, 1, 77, 3])
    both = pd.concat([table, new])
    design, y = np.c_[np.ones(len(both)), both.x], table.y.to_numpy()
    values = np.array(list(components(summary).values()))

    def likelihood(at):
        return restricted_likelihood(
            COVARIANCES[term](table, *at[:-1]) + at[-1] ** 2 * np.eye(len(y)), design[: len(y)], y
        )

    assert summary["status"] == "converged"
    assert summary["reml"] == pytest.approx(likelihood(values), abs=1e-5)
    for change in np.diag(values) * 1e-3:
        is_inside = "singular" not in str(summary["warnings"])
        assert not is_inside or max(likelihood(values + change), likelihood(values - change)) < summary["reml"] + 1e-6
    both.to_csv("both.csv", index=False)
    uncertain = predict("both.csv")["latent_sd"]
    # Kriging takes the variances as known.
    values = np.array(list(components(train_at_known_theta("rows.csv")).values()))
    found = predict("both.csv")
    mean, sd = kriged(COVARIANCES[term](both, *values[:-1]), design, y, values[-1] ** 2)
    assert found["latent_mean"] == pytest.approx(mean, rel=1e-6, abs=1e-6)
    assert found["latent_sd"] == pytest.approx(sd, rel=1e-5)
    assert (uncertain > 0.9999 * sd).all() and uncertain.mean() > sd.mean()


def splines(x, low, high, size, is_cyclic=False):
    """The basis, and the penalty whose scale is the roughness."""
    intervals = size if is_cyclic else size - 3
    knots = low + (high - low) * np.arange(-3, intervals + 4) / intervals
    if not is_cyclic:
        inner = np.quantile(np.unique(x), np.linspace(0, 1, intervals + 1))
        knots = np.r_[
            inner[0] - np.diff(inner)[0] * np.arange(3, 0, -1), inner, inner[-1] + np.diff(inner)[-1] * np.arange(1, 4)
        ]
    basis = BSpline.design_matrix(x, knots, 3, extrapolate=True).toarray()
    places = np.convolve(knots[1:-1], np.ones(3) / 3, "valid")[:size]
    spans = (places[2:] - places[:-2])[:, None] / 2
    slopes = np.diff(np.eye(size), axis=0) / np.diff(places)[:, None]
    differences = np.diff(slopes, axis=0) * 2 / (1 / np.diff(places)[1:] + 1 / np.diff(places)[:-1])[:, None]
    differences *= np.maximum(spans / np.sort(np.diff(knots))[(len(knots) - 1) // 2], 1) ** -1.5
    if is_cyclic:
        basis = basis[:, :size] + np.pad(basis[:, size:], ((0, 0), (0, size - 3)))
        differences = np.roll(np.eye(size), 1, 1) + np.roll(np.eye(size), -1, 1) - 2 * np.eye(size)
    return basis, differences.T @ differences * intervals**3


def smooth_cases(d):
    u, of_u = splines(d.u, d.u.min(), d.u.max(), 8)
    v, of_v = splines(d.v, d.v.min(), d.v.max(), 5)
    cycle, of_cycle = splines(d.u, 0, 1, 7, True)
    m, n, x = (np.asarray(each, float)[:, None] for each in (d.b == "m", d.b == "n", d.x))
    tensor = np.einsum("ri,rj->rij", v, u).reshape(len(d), -1)
    return {
        "s(u, k = 8)": (u, [of_u]),
        "s(u, k = 7, period = 1)": (cycle, [of_cycle]),
        "b + s(u, k = 8, by = b)": (np.c_[m * u, n * u], [np.kron(np.diag(pick), of_u) for pick in np.eye(2)]),
        "0 + s(u, k = 8, by = x)": (x * u, [of_u]),
        "te(u, v, k = c(8, 5))": (tensor, [np.kron(np.eye(5), of_u) / 5, np.kron(of_v, np.eye(8)) / 8]),
    }


def test_smooths_are_penalised_splines():
    table = simulated(300, 5)
    for term, (basis, penalties) in smooth_cases(table).items():
        train("rows.csv", formula(f"y ~ {term}"))
        summary = train_at_known_theta("rows.csv")
        noise, *roughness = summary["hyperparameters"].values()
        penalty = sum(each / sd**2 for each, sd in zip(penalties, roughness, strict=True))
        hat = basis @ np.linalg.solve(basis.T @ basis + noise * penalty, basis.T)
        found = predict("rows.csv", "--terms")
        assert found["latent_mean"] == pytest.approx(hat @ table.y, rel=1e-5, abs=1e-5), term
        assert found["latent_sd"] == pytest.approx(np.sqrt(noise * hat.diagonal()), rel=1e-4), term
        fixed = len(summary["coefficients"])
        assert fixed + sum(each["dof"] for each in summary["smooths"]) == pytest.approx(hat.trace(), abs=1e-3)
        if fixed == 1:
            assert coefficients(summary)[0] == pytest.approx(table.y.mean(), rel=1e-6)


def test_a_smooth_goes_on_straight_and_a_cyclic_one_repeats():
    simulated()
    Path("new.csv").write_text("u,v\n2,0.25\n3,0.25\n4,0.25\n4,-2.75\n")
    train("rows.csv", formula("y ~ s(u) + s(v, period = 1)"))
    at_two, at_three, at_four, a_cycle_away = predict("new.csv")["mean"]
    assert (at_four - at_three, a_cycle_away) == pytest.approx((at_three - at_two, at_four))


def test_a_field_returns_to_its_prior_far_from_the_data():
    simulated()
    summary = train("rows.csv", formula("y ~ field(u, v)"))
    Path("new.csv").write_text("u,v\n1000,0\n")
    found = predict("new.csv", "--terms")
    assert found["mean"][0] == pytest.approx(coefficients(summary)[0])
    assert found["term_sd:field(u, v)"][0] == pytest.approx(components(summary)["sd[field(u, v)]"])


def test_a_gp_term_with_an_inducing_input_at_every_value_is_an_exact_gp():
    table = simulated(200, 10)
    summary = train("rows.csv", formula('y ~ x + gp(t, kernel = "matern12") + (1 | g)'), "--tolerance 1e-8")
    sd, lengthscale, of_g, noise = components(summary).values()
    distances = abs(np.subtract.outer(table.t.values, table.t.values))
    covariance = sd**2 * np.exp(-distances / lengthscale) + of_g**2 * same(table, "g") + noise**2 * np.eye(len(table))
    # On whole numbers that kernel is an AR(1), so the two fits must also find the same optimum.
    chain = train("rows.csv", formula("y ~ x + ar1(t) + (1 | g)"))
    assert restricted_likelihood(covariance, np.c_[np.ones(len(table)), table.x], table.y) == pytest.approx(
        chain["reml"], abs=1e-4
    )
    assert summary["evidence_lower_bound"] == pytest.approx(chain["evidence_lower_bound"], abs=1e-3)


def test_predictions_by_term_for_the_population_and_for_new_groups():
    table = simulated()
    summary = train("rows.csv", formula("y ~ x + a + s(u) + (1 + x | g) + (1 | h)"))
    found = predict("rows.csv", "--terms")
    terms = {name[5:]: values for name, values in found.items() if name.startswith("term:")}
    assert list(terms) == ["(intercept)", "x", "a", "s(u)", "(1 + x | g)", "(1 | h)"]
    assert sum(terms.values()) == pytest.approx(found["latent_mean"])
    levels = {each["name"]: each for each in json.loads(lgm("inspect run.h5 --levels --json").stdout)["coefficients"]}
    assert terms["(1 + x | g)"] == pytest.approx(
        [levels[f"g={g}"]["mean"] + x * levels[f"x:g={g}"]["mean"] for g, x in zip(table.g, table.x, strict=True)]
    )
    assert found["term_sd:(1 | h)"] == pytest.approx([levels[f"h={h}"]["sd"] for h in table.h])

    table.drop(columns=["g", "h"]).to_csv("ungrouped.csv", index=False)
    typical, population = predict("ungrouped.csv", "--groups zero"), predict("ungrouped.csv", "--groups new")
    assert typical["mean"] == pytest.approx(found["mean"] - terms["(1 + x | g)"] - terms["(1 | h)"])
    sd0, sd1, correlation, of_h, _ = components(summary).values()
    between = sd0**2 + 2 * correlation * sd0 * sd1 * table.x + (sd1 * table.x) ** 2 + of_h**2
    assert population["latent_sd"] ** 2 == pytest.approx(typical["latent_sd"] ** 2 + between)
    table.assign(g=-1, h=-1).to_csv("strangers.csv", index=False)
    assert predict("strangers.csv")["sd"] == pytest.approx(population["sd"])


def test_singular_and_unidentified_variances_are_named():
    table = simulated()
    table.assign(y=table.y - table.groupby("h").y.transform("mean"), row=range(len(table))).to_csv(
        "rows.csv", index=False
    )
    summary = train("rows.csv", formula("y ~ (1 | h) + (1 | g)"))
    assert summary["warnings"] == [
        "the fit is singular, or at a boundary: random_sd[h] tends to 0. A simpler model fits as well."
    ]
    assert [each["lower_95"] > 0 for each in summary["variance_components"]] == [False, True, True]
    (warning,) = train("rows.csv", formula("y ~ (1 | row) + (1 | g)"))["warnings"]
    assert "do not identify random_sd[row], residual_sd" in warning
    (warning,) = train("rows.csv", formula("y ~ a + (1 | a) + (1 | g)"))["warnings"]
    assert "do not identify random_sd[a]." in warning


@pytest.mark.parametrize("order", range(8))
def test_a_covariance_of_low_rank_is_named_whatever_the_rounding(order):
    simulated(300, 50).sample(frac=1, random_state=order).to_csv("rows.csv", index=False)
    summary = train("rows.csv", formula("y ~ x + (x + b | g)"))
    r01, r02, r12 = list(components(summary).values())[3:6]
    assert np.linalg.det([[1, r01, r02], [r01, 1, r12], [r02, r12, 1]]) < 1e-3 < 1 - max(map(abs, (r01, r02, r12)))
    assert "the covariance of (x + b | g) is not of full rank" in summary["warnings"][0]


def test_the_interval_of_a_binary_models_sd_is_that_of_the_profiled_evidence():
    simulated(800, 100)
    options = formula("label ~ x + (1 | g)"), "--likelihood logistic --tolerance 1e-10"
    best = train("rows.csv", *options, out="best.h5")
    (component,) = best["variance_components"]
    for limit in (component["lower_95"], component["upper_95"]):
        shutil.copy("best.h5", "moved.h5")
        with h5py.File("moved.h5", "r+") as run:
            del run["model"].attrs["checksums"]
            run["model/theta"][0] += np.log(limit / component["estimate"])
        rise = train("rows.csv", "--init moved.h5 --fix all --tolerance 1e-10")["objective"] - best["objective"]
        assert 2 * rise == pytest.approx(stats.chi2.ppf(0.95, 1), rel=0.02)
