"""Optima that were computed independently."""

import json
from pathlib import Path

import pytest
from program import ROOT, evaluate, head, stored, train

FITS = next(v for v in json.loads((ROOT / "tests/data/fits.json").read_text()).values() if isinstance(v[0], dict))
every_fit = pytest.mark.parametrize("fit", FITS, ids=[fit["name"] for fit in FITS])


def fitted(fit, extra="", **how):
    options = f"--features {','.join(fit['features'])} --fix all " + " ".join(
        f"--{name.replace('_', '-')} {fit[name]}"
        for name in ("target", "model", "likelihood", "objective", "eta", "noise_variance", "block_rows")
        if name in fit
    )
    if kernel := fit.get("kernel"):
        options += (
            " --no-intercept --inducing-init first --kernel {name} --lengthscale {lengthscale}"
            " --kernel-variance {variance} --jitter {jitter} --inducing {inducing}"
        ).format(**kernel)
    else:
        options += " --prior-sd 1 --intercept-sd 1"
    return train(head(ROOT / fit["train"], fit["train_rows"]), options, extra, **how)


@every_fit
def test_optimum_and_risks(fit):
    test = head(ROOT / fit["test"], fit["test_rows"], "test.csv")
    summary = fitted(fit, "--tolerance 1e-10 --test test.csv", ranks=2)
    assert summary["status"] == "converged"
    assert summary["objective"] == pytest.approx(fit["objective_value"], rel=1e-7)
    assert summary["kl"] == pytest.approx(fit["kl"], rel=1e-4)
    scores = evaluate(Path(test))
    # Training scores with a triangular factor of V. The one that `direct` stores is not triangular, so it rounds apart.
    rounding = 1e-14 if fit["objective"] == "direct" else 0
    for risk in ("risk_bayes", "risk_gibbs", "risk_2a"):
        assert scores[risk] == pytest.approx(fit[risk], abs=1e-5)
        assert stored(f"trajectory/test_{risk}")[-1] == pytest.approx(scores[risk], rel=rounding, abs=0)
    if "m" in fit:
        assert stored("q/mean") == pytest.approx(fit["m"], abs=1e-4)


@every_fit
def test_passes_at_the_default_tolerance(fit):
    summary = fitted(fit)
    assert summary["passes"] <= (120 if fit["objective"] == "direct" else 15)
    assert summary["objective"] == pytest.approx(fit["objective_value"], abs=5e-3)
