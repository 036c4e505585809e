"""Fields, chains, areas, relatives and their products, against the covariance of the rows that each one's definition
gives."""

import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from manual import call, examples
from mixed_data import by_name, components, formula
from program import (
    ENVIRONMENT,
    PROGRAM,
    lgm,
    predict,
    refusal,
    result_bits,
    train,
    train_at_known_theta,
)
from scipy.spatial.distance import cdist
from scipy.special import k0, k1
from test_terms import kriged, restricted_likelihood, same

AREAS = 14
EDGES = [(k, k + 1) for k in range(8)] + [(2, 7), (9, 10), (10, 11), (11, 12), (13, 13)]
# Animal 4 is selfed, 6 is inbred, and 0 has no row of its own.
PARENTS = [None, (), (0, 1), (0, 1), (2, 2), (2,), (2, 3), (4, 6), (6, 3), (), (9, 7), (8, 10), (9, 7), (11, 12)]


def rows_in_space_and_time(rows=260):
    random = np.random.default_rng(3)
    sites, times = random.random((25, 2)).round(4), np.sort(random.choice(400, 12, replace=False)) / 10
    site, step = random.integers(25, size=rows), np.arange(rows) % 12
    table = pd.DataFrame(
        {
            "x": random.normal(1, 1, rows).round(3),
            "u": sites[site, 0],
            "v": sites[site, 1],
            "t": times[step],
            "g": random.choice(list("abcdef"), rows),
            "area": random.integers(AREAS - 1, size=rows) + 1,
        }
    )
    wave = np.sin(6 * table.u + table.t / 6) * np.cos(4 * table.v) + np.sin(table.area / 2 + table.t / 9)
    own = pd.factorize(table.g)[0]
    effects = np.sin(own * (1 + table.t / 9)) + random.normal(0, 0.3, AREAS)[table.area] + np.cos(5 * table.v) * table.x
    table["y"] = (wave + effects + np.sin(table.t / 3) + random.normal(0, 0.3, rows)).round(4)
    table["count"] = random.poisson(np.exp(table.y / 3))
    table["lon"], table["lat"] = (150 + 60 * table.u + 180) % 360 - 180, 40 + 45 * table.v
    table.to_csv("rows.csv", index=False)
    pd.DataFrame(EDGES, columns=["area", "neighbour"]).to_csv("graph.csv", index=False)
    known = [
        [f"n{each}" for each in (k, *both)] + [""] * (2 - len(both))
        for k, both in enumerate(PARENTS)
        if both is not None
    ]
    pd.DataFrame(known[::-1], columns=["id", "sire", "dam"]).to_csv("pedigree.csv", index=False)
    names = [f"n{k}" for k in range(AREAS)]
    pd.DataFrame(relationships(), names, names).to_csv("kinship.csv")
    table["animal"] = "n" + table.area.astype(str)
    table.to_csv("rows.csv", index=False)
    return table


def relationships():
    """By the tabular method."""
    a = np.eye(AREAS)
    for k, both in enumerate(PARENTS):
        a[k, :k] = a[:k, k] = sum((a[parent, :k] for parent in both or ()), np.zeros(k)) / 2
        a[k, k] += a[both] / 2 if both and len(both) == 2 else 0
    return a


def laplacian():
    differences = np.array([np.eye(AREAS)[i] - np.eye(AREAS)[j] for i, j in EDGES])
    return differences.T @ differences


def matern(distances, length):
    scaled = np.maximum(np.sqrt(8) * distances / length, 1e-12)
    return scaled * k1(scaled) + 1e-6 * (distances == 0)


def plane(d, sd, length):
    return sd**2 * matern(cdist(d[["u", "v"]], d[["u", "v"]]), length)


def sphere(d, sd, length):
    lon, lat = np.radians(d.lon), np.radians(d.lat)
    points = 6371 * np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    return sd**2 * matern(cdist(points, points), length)


def median_gap(d):
    return np.sort(np.diff(np.unique(d.t[:260])))[5]


def decay(d, rho):
    return rho ** abs(np.subtract.outer(d.t.to_numpy(), d.t.to_numpy()))


def walk(d):
    steps = (d.t.to_numpy() - d.t.min()) / median_gap(d)
    return np.minimum.outer(steps, steps)


def leroux(d, sd, dependence):
    return sd**2 * np.linalg.inv(dependence * laplacian() + (1 - dependence) * np.eye(AREAS))[np.ix_(d.area, d.area)]


def bym(d, sd, share):
    whole, intrinsic = np.eye(AREAS), np.linalg.pinv(laplacian())
    for part in (np.s_[:9, :9], np.s_[9:13, 9:13]):
        scaled = intrinsic[part] / np.exp(np.log(intrinsic[part].diagonal()).mean())
        whole[part] = (1 - share) * whole[part] + share * scaled
    return sd**2 * whole[np.ix_(d.area, d.area)]


def related(d, sd):
    return sd**2 * relationships()[np.ix_(d.area, d.area)]


COVARIANCES = {
    "field(u, v)": plane,
    "field(lon, lat, sphere = TRUE)": sphere,
    "field(u, v, by = x)": lambda d, *theta: plane(d, *theta) * np.outer(d.x, d.x),
    "field(u, v, by = g)": lambda d, *theta: plane(d, *theta) * same(d, "g"),
    "ar1(t | g)": lambda d, sd, rho: sd**2 * decay(d, rho) * same(d, "g"),
    "ar1(t, by = g)": lambda d, sd, rho: sd**2 * decay(d, rho) * same(d, "g"),
    "rw(t)": lambda d, sd: sd**2 * walk(d),
    "rw(t, by = g)": lambda d, sd, start: (start**2 + sd**2 * walk(d)) * same(d, "g"),
    'bym(area, graph = "graph.csv")': bym,
    'related(animal, pedigree = "pedigree.csv")': related,
    'related(animal, covariance = "kinship.csv")': related,
    "field(u, v):ar1(t)": lambda d, sd, length, rho: plane(d, sd, length) * decay(d, rho),
    'rw(t):car(area, graph = "graph.csv")': lambda d, sd, share, start: leroux(d, sd, share) * (start**2 + walk(d)),
}


def with_new_rows(table):
    """Later times, a time between two, new sites and new groups, some of which two rows share."""
    new = table[:8].assign(
        t=[50, 50, 53.5, 53.5, table.t[0] + 0.03, table.t[0] + 0.07, table.t[3], 50],
        u=[0.5, 0.52, 0.5, *table.u[3:8]],
        v=[0.5, 0.5, 0.5, *table.v[3:8]],
        g=["new", "new", "a", "other", "b", "b", "new", "a"],
    )
    new["lon"], new["lat"] = 150 + 60 * new.u, 40 + 45 * new.v
    both = pd.concat(
        [table, new[:3].round(6), new[3:].assign(lon=table.lon[3:8], lat=table.lat[3:8])], ignore_index=True
    )
    both[-20:].to_csv("new.csv", index=False)
    return both


def joint(*options, **how):
    lgm("predict run.h5 --data new.csv --out joint.h5", *options, **how)
    with h5py.File("joint.h5") as file:
        return {name: file[name][()] for name in file if name.startswith("latent")}


@pytest.mark.parametrize("term", COVARIANCES)
def test_the_fit_is_that_of_the_covariance_and_new_rows_are_kriged_jointly(term):
    table = rows_in_space_and_time()
    summary = train("rows.csv", formula(f"y ~ x + {term}"), ranks=2)
    both, n, y = with_new_rows(table), len(table), table.y.to_numpy()
    design = np.c_[np.ones(len(both)), both.x]

    def likelihood(at):
        return restricted_likelihood(COVARIANCES[term](table, *at[:-1]) + at[-1] ** 2 * np.eye(n), design[:n], y)

    values = np.array(list(components(summary).values()))
    assert summary["status"] == "converged"
    assert summary["reml"] == pytest.approx(likelihood(values), abs=1e-3)
    for change in np.diag(values) * 0.01 * ("singular" not in str(summary["warnings"])):
        assert likelihood(values - change) < summary["reml"] + 1e-3

    values = np.array(list(components(train_at_known_theta("rows.csv")).values()))
    prior = COVARIANCES[term](both, *values[:-1])
    mean, sd = kriged(prior, design, y, values[-1] ** 2)
    system = np.block([[prior[:n, :n] + values[-1] ** 2 * np.eye(n), design[:n]], [design[:n].T, np.zeros((2, 2))]])
    cross = np.c_[prior[-20:, :n], design[-20:]]
    covariance = prior[-20:, -20:] - cross @ np.linalg.solve(system, cross.T)
    found = joint("--latent-covariance --draws 4000")
    assert found["latent_mean"] == pytest.approx(mean[-20:], abs=2e-4)
    assert found["latent_sd"] == pytest.approx(sd[-20:], rel=2e-4)
    assert found["latent_covariance"] == pytest.approx(covariance, abs=2e-4 * covariance.max())
    assert abs((np.cov(found["latent_draws"].T) - covariance) / np.outer(sd[-20:], sd[-20:])).max() < 0.1


def test_a_second_order_walk_is_the_discrete_smoothing_spline():
    t = np.arange(60.0)
    y = np.sin(t / 7) + np.random.default_rng(0).normal(0, 0.2, 60)
    pd.DataFrame({"t": t, "y": y}).to_csv("rows.csv", index=False)
    summary = train("rows.csv", formula("y ~ rw(t, order = 2)"))
    sd, noise = components(summary).values()
    differences = np.diff(np.eye(60), 2, axis=0)
    covariance = sd**2 * np.linalg.pinv(differences.T @ differences) + noise**2 * np.eye(60)
    line = np.c_[np.ones(60), 2 * (t - t.mean()) / 59]
    assert summary["reml"] == pytest.approx(restricted_likelihood(covariance, line, y), abs=1e-3)
    smooth = np.linalg.solve(np.eye(60) + (noise / sd) ** 2 * differences.T @ differences, y)
    pd.DataFrame({"t": [*t, 70]}).to_csv("new.csv", index=False)
    assert predict("new.csv")["mean"] == pytest.approx([*smooth, smooth[-1] + 11 * np.diff(smooth)[-1]], abs=1e-4)
    assert by_name(summary, "sd")["(intercept)"] == pytest.approx(noise / np.sqrt(60), rel=0.01)


def test_a_long_forecast_has_the_variance_of_its_total():
    random = np.random.default_rng(1)
    pd.DataFrame({"t": range(200), "y": random.normal(size=200).cumsum()}).to_csv("rows.csv", index=False)
    train("rows.csv", formula("y ~ rw(t)"))
    pd.DataFrame({"t": range(200, 1700)}).to_csv("new.csv", index=False)
    found = joint("--latent-covariance --draws 1500")
    assert found["latent_draws"].sum(1).var() == pytest.approx(found["latent_covariance"].sum(), rel=0.12)
    assert np.array_equal(joint("--draws 1500", ranks=2)["latent_draws"], found["latent_draws"])


def test_new_groups_are_shared_by_name_and_otherwise_each_rows_own():
    rows_in_space_and_time()
    train("rows.csv", formula("y ~ 1 + (1 | g)"))
    pd.DataFrame({"g": ["a", "a", "b"]}).to_csv("new.csv", index=False)
    named = joint("--groups new --latent-covariance")["latent_covariance"]
    pd.DataFrame({"x": [1, 2, 3]}).to_csv("new.csv", index=False)
    nameless = joint("--groups new --latent-covariance")["latent_covariance"]
    assert named[0, 1] == pytest.approx(named[0, 0]) and named[0, 2] < named[0, 0] / 2
    assert nameless[0, 1] == pytest.approx(named[0, 2]) and nameless[0, 0] == pytest.approx(named[0, 0])


def test_timestamps_give_the_fit_of_their_numbers():
    times = pd.date_range("2024-03-01", periods=300, freq="30min")
    y = np.convolve(np.random.default_rng(2).normal(size=309), np.ones(10), "valid")
    pd.DataFrame({"when": times, "step": range(300), "far": 10**9 * np.arange(300), "y": y}).to_csv(
        "rows.csv", index=False
    )
    fits = [train("rows.csv", formula(f"y ~ ar1({column})")) for column in ("when", "step", "far")]
    assert [each["reml"] for each in fits] == pytest.approx([fits[1]["reml"]] * 3, abs=1e-3)
    assert [each["weights"] for each in fits] == [301] * 3
    assert components(fits[0])["cor[ar1(when)]"] == pytest.approx(components(fits[1])["cor[ar1(step)]"], abs=1e-3)
    assert "30 minutes" in fits[0]["term_descriptions"]["ar1(when)"]


@pytest.mark.parametrize("on_sphere", [False, True])
def test_a_mesh_follows_clustered_sites_and_is_near_the_exact_field(on_sphere):
    random = np.random.default_rng(4)
    points = random.uniform(0, 60, (5, 2))[random.integers(5, size=1500)] + random.normal(0, 1.5, (1500, 2))
    points[-20:] = random.uniform(0, 60, (20, 2))
    table = pd.DataFrame({"u": points[:, 0], "v": points[:, 1], "lon": points[:, 0], "lat": points[:, 1]})
    prior = sphere(table, 1, 400) if on_sphere else plane(table, 1, 4)
    table["y"] = np.linalg.cholesky(prior) @ random.normal(size=1500) + random.normal(0, 0.2, 1500)
    table[:1200].to_csv("rows.csv", index=False)
    table[1200:].to_csv("new.csv", index=False)
    summary = train("rows.csv", formula("y ~ field(lon, lat, sphere = TRUE)" if on_sphere else "y ~ field(u, v)"))
    assert "a mesh of" in str(summary["term_descriptions"])
    mean, sd = (each[1200:] for each in kriged(prior, np.ones((1500, 1)), table.y[:1200].to_numpy(), 0.04))
    found = predict("new.csv")
    assert np.std(found["mean"] - table.y[1200:]) < 1.05 * np.std(mean - table.y[1200:])
    assert found["sd"] == pytest.approx(np.hypot(sd, 0.2), rel=0.25)
    assert list(components(summary).values())[:2] == pytest.approx([1, 400 if on_sphere else 4], rel=0.25)


def test_many_values_tell_a_fields_scales_and_axes():
    random = np.random.default_rng(5)
    sites = random.random((120, 2))
    turned = sites @ np.array([[np.sqrt(3), -1], [1, np.sqrt(3)]]) / 2 * [1 / np.sqrt(3), np.sqrt(3)]
    distances = np.maximum(cdist(turned, turned), 1e-9)
    fields = np.linalg.cholesky((k0(3 * distances) - k0(24 * distances)) / np.log(8)) @ random.normal(size=(120, 100))
    table = pd.DataFrame(np.repeat(sites, 100, axis=0), columns=["u", "v"]).assign(
        g=[f"g{k}" for k in range(100)] * 120
    )
    table.assign(y=fields.ravel() + random.normal(0, 0.1, 12000)).to_csv("rows.csv", index=False)
    found = train("rows.csv", formula("y ~ field(u, v, by = g)"))["hyperparameters"]
    shape = [found[f"{name}[field(u, v):g]"] for name in ("sd", "axis_ratio", "axis_angle")]
    assert shape == pytest.approx([1, 3, 30], rel=0.1)
    assert 5 < found["scale_ratio[field(u, v):g]"] < 13


@pytest.mark.parametrize(
    "term",
    [
        "field(u, v):ar1(t)",
        "field(u, v, spacing = 0.3):rw(t)",
        'bym(area, graph = "graph.csv") + rw(t, order = 2) + related(animal, pedigree = "pedigree.csv")',
        's(t, g, bs = "fs", k = 5) + ti(u, v, k = 4) + s(u, v, k = 16) + gp(t, inducing = 5, by = x)',
    ],
)
def test_counts_have_the_same_bits_on_any_ranks_and_stops_and_every_output(term):
    rows_in_space_and_time()
    words = [formula(f"count ~ x + {term}"), "--likelihood poisson"]
    assert train("rows.csv", *words)["status"] == "converged"
    train("rows.csv", *words, "--max-iterations 2", out="parts.h5", ranks=2)
    lgm("resume parts.h5 --max-iterations 1000 --threads 2", ranks=3)
    assert result_bits("parts.h5") == result_bits("run.h5")
    lgm("effects run.h5 --of t --out curve.csv")
    assert pd.read_csv("curve.csv").notna().all(axis=None)
    assert "loo" in lgm("evaluate run.h5 --loo --json").stdout


def test_a_new_area_has_the_mean_variance_of_the_known_ones():
    table = rows_in_space_and_time()
    summary = train("rows.csv", formula('y ~ 0 + car(area, graph = "graph.csv")'), "--fix prior")
    sd, dependence, _ = components(summary).values()
    expected = leroux(pd.DataFrame({"area": range(AREAS)}), sd, dependence).diagonal().mean()
    table[:1].to_csv("new.csv", index=False)
    assert predict("new.csv", "--groups new")["latent_sd"] ** 2 == pytest.approx(expected, rel=1e-4)


def test_an_island_may_have_a_missing_neighbour():
    rows_in_space_and_time()
    words = formula('y ~ bym(area, graph = "graph.csv")')
    paired = components(train("rows.csv", words))
    Path("graph.csv").write_text(Path("graph.csv").read_text().replace("13,13", "13,NA"))
    assert components(train("rows.csv", words, out="missing.h5")) == paired


def test_a_typical_group_keeps_the_trend_of_its_treatment():
    table = rows_in_space_and_time()
    train("rows.csv", formula("y ~ g + rw(t, by = g) + (1 | area)"))
    table.assign(area=99).to_csv("new.csv", index=False)
    of_new_area = predict("new.csv")["mean"]
    assert predict("new.csv", "--groups zero")["mean"] == pytest.approx(of_new_area)


def test_the_map_of_a_moving_field_is_that_of_its_mean_time():
    table = rows_in_space_and_time()
    train("rows.csv", formula("y ~ field(u, v):ar1(t)"))
    lgm("effects run.h5 --of u --by v --points 3 --out map.csv")
    cells = pd.read_csv("map.csv")
    cells.assign(t=table.t.mean()).to_csv("new.csv", index=False)
    assert cells["estimate"].to_numpy() == pytest.approx(predict("new.csv")["mean"])


@pytest.mark.parametrize(("term", "likelihood"), [("field(u, v)", "gaussian"), ("rw(t | g)", "gamma")])
def test_a_term_that_leaves_no_noise_converges(term, likelihood):
    u, v = np.random.default_rng(0).random((2, 300))
    y = (
        3 + np.sin(3 * u) + v**2
        if likelihood == "gaussian"
        else np.exp(np.cumsum(np.cumsum(u - 0.5).reshape(-1, 10), 1) / 30)
    )
    rows = {"u": u, "v": v, "t": np.arange(300) % 10, "g": np.arange(300) // 10, "y": y.ravel()}
    pd.DataFrame(rows).to_csv("rows.csv", index=False)
    summary = train("rows.csv", formula(f"y ~ {term}"), f"--likelihood {likelihood} --max-iterations 150")
    assert summary["status"] == "converged"


@pytest.mark.skipif(shutil.which("Rscript") is None, reason="needs R, for its data")
def test_a_noise_that_competes_with_a_field_has_the_interval_of_its_profile():
    """The limits are those of the dense restricted likelihood, for Davis's (1973) elevations as MASS has them."""
    subprocess.run(["Rscript", "-e", 'write.csv(MASS::topo, "topo.csv", row.names = FALSE)'], check=True)
    summary = train("topo.csv", formula("z ~ field(x, y)"))
    limits = [[each["lower_95"], each["upper_95"]] for each in summary["variance_components"]]
    assert np.array(limits) == pytest.approx(np.array([[43.6, 777], [3.42, 81], [0, 14.5]]), rel=0.01)
    rows = predict("topo.csv", "--quantiles 0.975")
    assert ((rows["q0.975"] - rows["mean"]) < 3.5 * rows["sd"]).all()


def test_a_products_stored_precision_is_that_of_a_dense_q():
    import lgm as package

    rows_in_space_and_time()
    words = formula("y ~ x + field(u, v):ar1(t)")
    dense = train("rows.csv", words, "--posterior dense", out="dense.h5")
    assert by_name(train("rows.csv", words), "sd") == pytest.approx(by_name(dense, "sd"), rel=1e-3)
    run = package.open("run.h5")
    assert np.linalg.inv(run.precision.toarray()).diagonal() == pytest.approx(run.q["variance"].to_numpy(), rel=1e-6)
    assert "at the last t" in package.plots.surface(run).axes[0].get_title()


def test_a_gp_by_a_factor_is_a_gp_for_each_level():
    table = rows_in_space_and_time()
    table = table.assign(a=table.g < "d", first=1.0 * (table.g < "d"), second=1.0 * (table.g >= "d"))
    table.to_csv("rows.csv", index=False)
    by_factor = train("rows.csv", formula("y ~ a + gp(t, inducing = 12, by = a)"))
    by_numbers = train(
        "rows.csv", formula("y ~ a + gp(t, inducing = 12, by = second) + gp(t, inducing = 12, by = first)")
    )
    assert by_factor["evidence_lower_bound"] == pytest.approx(by_numbers["evidence_lower_bound"], abs=0.05)


def test_mgcvs_smooths_find_their_parts():
    random = np.random.default_rng(6)
    x, z, g = random.random(3000), random.random(3000), random.integers(60, size=3000)
    both, own = np.sin(2 * np.pi * x) * np.cos(2 * np.pi * z), random.normal(0, 0.5, 60)[g] * np.sin(5 * x)
    table = pd.DataFrame({"x": x, "z": z, "g": g, "y": x**2 + both + random.normal(0, 0.2, 3000)})
    table.assign(own=own + random.normal(0, 0.2, 3000)).to_csv("rows.csv", index=False)
    train("rows.csv", formula('y ~ s(x, bs = "cr") + ti(z, bs = "tp") + ti(x, z, k = 8)'))
    assert np.std(predict("rows.csv", "--terms")["term:ti(x, z)"] - both) < 0.05
    train("rows.csv", formula("y ~ s(x, z)"))
    assert np.std(predict("rows.csv")["mean"] - x**2 - both) < 0.04
    for curves in ('s(x, g, bs = "fs")', "factor(g) + s(x, by = factor(g), k = 6)"):
        train("rows.csv", formula(f"own ~ {curves}"))
        assert np.std(predict("rows.csv")["mean"] - own) < 0.07


def test_the_example_of_the_manual():
    path = f"{Path(PROGRAM).parent}:{ENVIRONMENT['PATH']}"
    call("bash", "-euc", examples("guides/space-time.md", "sh")[0], env=ENVIRONMENT | {"PATH": path})
    names = {}
    exec(examples("guides/space-time.md", "python")[0], names)
    assert float(names["totals"].var()) > 3 * (names["lgm"].open("paths.h5").table["sd"] ** 2).sum()


def test_two_seasons_of_one_column():
    t = np.arange(0, 70, 1 / 24)
    day, week = np.sin(2 * np.pi * t), np.cos(2 * np.pi * t / 7)
    noise = np.random.default_rng(7).normal(0, 0.2, len(t))
    pd.DataFrame({"t": t, "y": day + week + noise}).to_csv("rows.csv", index=False)
    train("rows.csv", formula("y ~ s(t, period = 1) + s(t, period = 7)"))
    found = predict("rows.csv", "--terms")
    assert found["term:s(t, period = 1)"] == pytest.approx(day, abs=0.06)
    assert found["term:s(t, period = 7)"] == pytest.approx(week, abs=0.06)


@pytest.mark.parametrize(
    ("argument", "content", "message"),
    [
        ("pedigree", "id,sire,dam\nn1,n2,\nn2,n3,0\nn3,n1,NA\n", "bad.csv:4: 'n3' is its own ancestor"),
        ("pedigree", "id,sire,dam\nn1,n1,\n", "bad.csv:2: 'n1' is its own ancestor"),
        ("pedigree", "id,sire,dam\nn1,n2,\nn1,n3,\n", "bad.csv:3: 'n1' has other parents on line 2"),
        ("pedigree", "id,sire,dam\nn1,n2,-9\n", "bad.csv:2: the parent '-9' has no row"),
        ("pedigree", "id,sire,dam\nn1,n2,n3\nn2,999,999\n", "bad.csv:3: the parent '999' has no row"),
        ("pedigree", "id,sire\nn1,n2\n", "bad.csv:1: there are 2 columns"),
        ("pedigree", "id,sire,dam\nn1,n2,\n", "which is not in bad.csv"),
        ("covariance", "n1,n2\n1,0.5\n0.2,1\n", "bad.csv:3: column 'n1' is 0.2, but its mirror image"),
        ("covariance", "id,n1,n2\nn2,1,0.5\nn1,0.5,1\n", "bad.csv:2: this row is 'n2'"),
    ],
)
def test_a_bad_file_of_relatives_is_refused_with_its_line(argument, content, message):
    rows_in_space_and_time()
    Path("bad.csv").write_text(content)
    assert message in refusal(
        "train --data rows.csv --out run.h5", formula(f'y ~ related(animal, {argument} = "bad.csv")')
    )
