"""The sparse posterior beside the dense one, on any ranks, and in the run file."""

import json
import signal

import h5py
import numpy as np
import pytest
from mixed_data import by_name, components, formula, simulated
from program import await_line, coefficients, evaluate, lgm, predict, refusal, result_bits, start, train

import lgm as package
from lgm.report import page

EVERY_TERM = 'x + a + (x | g) + (1 | h) + s(u, k = 6) + ar1(t) + car(area, graph = "graph.csv")'
CROSSED = "x + (x | g) + (1 | h)"
TARGETS = {
    "gaussian": "y",
    "student-t": "heavy",
    "logistic": "label",
    "probit": "label",
    "poisson": "count",
    "negative-binomial": "count",
    "gamma": "amount",
}


def levels(run="run.h5"):
    return json.loads(lgm("inspect --levels --json", run).stdout)


@pytest.mark.parametrize("likelihood", TARGETS)
def test_the_sparse_and_the_dense_posterior_agree(likelihood):
    simulated()
    options = formula(f"{TARGETS[likelihood]} ~ {EVERY_TERM}"), "--weights w --eta 0.7 --likelihood", likelihood
    learned = train("rows.csv", *options, "--tolerance 1e-9", out="learned.h5")
    assert (learned["status"], learned["posterior_form"]) == ("converged", "sparse")
    # The dense optimiser can gain nothing from the sparse one's optimum.
    onward = train("rows.csv", "--init learned.h5 --eta 0.7 --posterior dense --tolerance 1e-7")
    assert onward["objective"] == pytest.approx(learned["objective"], rel=1e-8)

    found = {}
    for posterior in ("dense", "sparse"):
        summary = train("rows.csv", *options, "--fix all --tolerance 1e-18 --posterior", posterior)
        columns = predict("rows.csv")
        found[posterior] = [summary["objective"], *coefficients(levels()), *coefficients(levels(), "sd")]
        found[posterior] += [*columns["latent_mean"], *columns["latent_sd"], summary["smooths"][0]["dof"]]
    assert found["sparse"] == pytest.approx(found["dense"], rel=1e-8, abs=1e-8)


CASES = {
    "local factor": (f"count ~ {EVERY_TERM}", "--likelihood negative-binomial --test rows.csv"),
    "gaussian": (f"y ~ {CROSSED}", "--weights w"),
    "solves": (f"label ~ {CROSSED}", "--likelihood logistic --posterior solves"),
    "field": ("heavy ~ field(u, v, spacing = 0.02) + (1 | g)", "--max-iterations 8"),
    "dense": ("label ~ s(u, k = 5) + (1 | h) + gp(v, inducing = 5)", "--likelihood logistic --objective direct"),
}


@pytest.mark.parametrize("case", CASES)
def test_ranks_threads_and_stops_change_no_bit(case):
    simulated(1100)
    text, options = CASES[case]

    def bits():
        with h5py.File("run.h5") as run:
            names = []
            run.visit(names.append)
            kept = [
                name for name in names if name.startswith(("q/", "coeff", "variance_comp", "terms/", "trajectory/"))
            ]
            arrays = {name: run[name][()] for name in kept if isinstance(run[name], h5py.Dataset)}
        return {
            name: values.tolist() if values.dtype == object else values.tobytes()
            for name, values in arrays.items()
            if "seconds" not in name
        }

    total = train("rows.csv", formula(text), options)["iteration"]
    expected = bits()
    options = options.replace("--max-iterations 8", "")
    train("rows.csv", formula(text), options, f"--threads 2 --max-iterations {total}", ranks=2)
    assert bits() == expected
    train("rows.csv", formula(text), options, "--time-limit 0s", ranks=3, status=75)
    for ranks, iterations in [(0, 1), (5, total // 2), (0, total - 1), (2, total)]:
        lgm(f"resume run.h5 --max-iterations {iterations}", ranks=ranks)
    assert bits() == expected


def test_sufficient_statistics_and_a_signal_change_no_bit():
    table = simulated(30_000, 3000)
    for text, options in [("y ~ x + s(u, k = 8) + (1 | h)", ""), (f"label ~ {CROSSED}", "--likelihood logistic")]:
        train("rows.csv", formula(text), options, out="whole.h5")
        with start("train --data rows.csv --out run.h5 --force", formula(text), options) as process:
            await_line(process, "elbo  objective")
            process.send_signal(signal.SIGTERM)
            process.stderr.read()
        lgm("resume run.h5", ranks=2)
        assert result_bits("run.h5") == result_bits("whole.h5")
        # The objective's loss is the sum of the rows' own, which `evaluate` finds from the stored precision. That holds
        # for a Gaussian q at a known theta.
        summary = train("rows.csv", "--init whole.h5 --fix all --level-family gaussian")
        scale = 0 if options else np.log(table.y.std(ddof=0))
        assert evaluate("rows.csv")["risk_2a"] - scale == pytest.approx(summary["loss"] / len(table), rel=1e-9)


def test_random_with_many_levels_turns_sparse_and_keeps_its_results():
    simulated(2500, 1001)
    options = "--target label --likelihood logistic --features x,h,a --random h,g --fix all --tolerance 1e-12"
    dense = train("rows.csv", options, "--posterior dense", out="dense.h5")
    sparse = train("rows.csv", options)
    assert (dense["posterior_form"], sparse["posterior_form"]) == ("dense", "sparse")
    assert set(dense) <= set(sparse)
    assert (sparse["hyperparameters"].keys(), list(by_name(sparse, "term").items())) == (
        dense["hyperparameters"].keys(),
        list(by_name(dense, "term").items()),
    )
    sparse = train("rows.csv", options.replace("--fix all", ""))
    assert sparse["status"] == "converged"


def test_the_shorthand_has_one_meaning_on_both_paths():
    table = simulated()
    options = "--target y --features x,h,a --random h,g --prior-sd auto --tolerance 1e-10"
    dense = train("rows.csv", options, out="dense.h5")
    sparse = train("rows.csv", options, "--posterior sparse")
    assert sparse["hyperparameters"] == pytest.approx(dense["hyperparameters"], rel=1e-4)
    assert sparse["kl"] == pytest.approx(dense["kl"], rel=1e-4)
    for key in ("mean", "sd", "lower_95"):
        assert coefficients(sparse, key) == pytest.approx(coefficients(dense, key), abs=1e-4)
    assert package.open("run.h5").covariance.to_numpy() == pytest.approx(
        package.open("dense.h5").covariance.to_numpy(), abs=1e-4
    )
    table.assign(a="new", g=-1).to_csv("new.csv", index=False)
    assert predict("new.csv")["sd"] == pytest.approx(predict("new.csv", run="dense.h5")["sd"], rel=1e-4)


def test_certify_select_and_the_papers_objectives_take_a_formula():
    simulated()
    options = formula("label ~ x + s(u, k = 6) + (1 | h)"), "--likelihood logistic --prior-sd 1 --intercept-sd 1"
    certificates = []
    for more in ("", "--posterior dense", "--objective direct --certifiable"):
        assert train("rows.csv", *options, more, "--tolerance 1e-7")["status"] == "converged"
        certificates.append(json.loads(lgm("certify run.h5 --json").stdout)["risk_certificate"])
    assert certificates[0] == pytest.approx(certificates[1], rel=1e-4)
    assert certificates[2] < certificates[0]
    words = "select --data rows.csv --out best.h5 --json --likelihood gaussian,student-t --folds 3"
    best = json.loads(lgm(words, formula("heavy ~ x + s(u) + (1 | g)"), ranks=2).stdout)
    train("rows.csv", formula("heavy ~ x + s(u) + (1 | g)"), "--likelihood", best["likelihood"])
    assert result_bits("run.h5") == result_bits("best.h5")
    simulated(groups=70, path="more.csv")
    assert "to update the run" in refusal("train --data more.csv --init run.h5 --fix prior --out next.h5")


def test_python_reads_what_inspect_shows():
    simulated()
    train("rows.csv", formula(f"y ~ {EVERY_TERM}"))
    run, shown = package.open("run.h5"), levels()
    assert run.coefficients["upper_95"].to_dict() == {
        k: v for k, v in by_name(shown, "upper_95").items() if by_name(shown, "kind")[k] == "fixed"
    }
    assert run.variance_components["estimate"].to_dict() == components(shown)
    assert run.smooths["s(u)"] == shown["smooths"][0]["dof"]
    assert run.levels.loc[("(x | g)", "g=7", "x"), "sd"] == by_name(shown, "sd")["x:g=7"]
    assert np.linalg.inv(run.precision.toarray()).diagonal() == pytest.approx(run.q["variance"].to_numpy(), rel=1e-7)
    assert run.draws(4000, seed=0).std("draw").to_numpy() == pytest.approx(run.coefficients["sd"].to_numpy(), rel=0.05)
    assert "random_sd[x | g]" in page([run])
