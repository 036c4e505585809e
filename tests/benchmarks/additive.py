"""Formulas beside lme4, glmmTMB, mgcv, GPBoost and LightGBM, and at scale.

    additive.py [PART...] [--insteval FILE] [--elevation FOLDER]

It needs R with lme4, glmmTMB and mgcv, and the peers' environment that `speed` makes. Each of lgm's times is that of
the whole command, with reading and writing. A peer's time is that of its fit alone.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import additive_data as simulated
import numpy as np
from harness import PROGRAM, ROOT, json_lines, lgm, mpirun, peer, report, split

FLIGHTS = (
    "late ~ air_time + distance + plane_age + sched_dep + sched_arr + origin + (1|carrier) + (1|distance)"
    " + (1|floor(sched_dep/60)) + (1|month:day) + ar1(floor(sched_dep/60) | month:day) + (1|month:day:carrier)"
    " + (1|month:day:origin) + (1|carrier:distance)"
)
# The evidence chose these terms. docs/tutorial.md has the same model.
SLACK = "I(air_time - (sched_arr - sched_dep) %% 1440)"
RICHER_FLIGHTS = FLIGHTS.replace(" + (1|month:day)", "") + (
    f" + s({SLACK}) + (0 + {SLACK}|distance) + s(log(air_time/distance)) + (1|carrier:origin:floor(sched_dep/60))"
    " + (1|carrier:plane_age) + (1|month:carrier:origin) + (1|weekday:floor(sched_dep/60))"
    " + (1|month:day:floor(distance/250))"
)
CROSSED = "y ~ x + (1 | a) + (1 | b)"
SLOPES = "y ~ x + (x | g)"
LOGISTIC = ("--likelihood", "logistic")


def fit(data: Path, formula: str, *options: object, ranks: int = 1, rounds: int = 1) -> dict[str, Any]:
    """The summary, with the median of the rounds' seconds and the largest rank's peak megabytes."""
    words = [*mpirun(ranks), PROGRAM, "train", "--data", data, "--formula", formula, *options]
    command = ["time", "-f", "%M", *map(str, words), "--out", "run.h5", "--force", "--json"]
    seconds = []
    for _ in range(rounds):
        began = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        seconds.append(time.perf_counter() - began)
    summary: dict[str, Any] = json.loads(done.stdout)
    return summary | {"seconds": float(np.median(seconds)), "megabytes": int(done.stderr.split()[-1]) * 1024 / 1e6}


def cost(summary: dict[str, Any]) -> str:
    return f"{summary['seconds']:.2f} s, {summary['megabytes']:.0f} MB, {summary['iteration']} iterations"


def estimates(summary: dict[str, Any]) -> str:
    return ", ".join(f"{each['name']} {each['estimate']:.3f}" for each in summary["variance_components"])


def in_r(tool: str, *words: object, limit: float = 3600) -> str:
    """A fit that outlasts the limit is stopped, with some grace for loading the packages and the data."""
    script = Path(__file__).parent / "peers/additive.R"
    grace = 15
    try:
        (result,) = json_lines("Rscript", script, tool, *words, seconds=limit + grace)
    except subprocess.TimeoutExpired:
        return f"{tool} over {limit:.0f} s"
    return f"{tool} {result['seconds']:.1f} s"


def insteval(arguments: argparse.Namespace) -> None:
    formula = "y ~ service + (1|s) + (1|d) + (1|dept)"
    ours = fit(arguments.insteval, formula, rounds=3)
    report("InstEval", f"{cost(ours)}; {in_r('lmer', arguments.insteval, formula, 's', 'd', 'dept')}")


def crossed(_: argparse.Namespace) -> None:
    data = simulated.as_csv(simulated.crossed(10**6, 10**4, 10**3, is_binary=True), Path("rows.csv"))
    ours = fit(data, CROSSED, *LOGISTIC, rounds=3)
    report("crossed, logistic", cost(ours))
    report("crossed, logistic", f"GPBoost {peer('additive_peers.py', 'crossed', data)[0]['seconds']:.1f} s")
    for tool in ("glmer", "glmmTMB"):
        report("crossed, logistic", in_r(tool, data, CROSSED, "a", "b", limit=20 * ours["seconds"]))


def smooths(_: argparse.Namespace) -> None:
    data = simulated.as_csv(simulated.smooths(10**6), Path("rows.csv"))
    formula = "y ~ s(x0) + s(x1) + s(x2) + s(x3)"
    report("four smooths", f"{cost(fit(data, formula, rounds=3))}; {in_r('bam', data, formula)}")


def elevation(arguments: argparse.Namespace) -> None:
    train, test = split(arguments.elevation)
    ours = fit(train, "z ~ field(x, y)", rounds=3)
    rmse = lgm("evaluate", "run.h5", "--data", test)["rmse"]
    (other,) = peer("additive_peers.py", "vecchia", train, test)
    report("elevation", f"{cost(ours)}, RMSE {rmse:.2f}; GPBoost {other['seconds']:.1f} s, RMSE {other['rmse']:.2f}")


def flights(_: argparse.Namespace) -> None:
    train, test = split(ROOT / "data/flights")
    for formula, limit in [(FLIGHTS, 2), (FLIGHTS, 3), (FLIGHTS, 4), (FLIGHTS, 1000), (RICHER_FLIGHTS, 1000)]:
        ours = fit(train, formula, *LOGISTIC, "--max-iterations", limit)
        report("flights", f"{cost(ours)}, test loss {lgm('evaluate', 'run.h5', '--data', test)['risk_bayes']:.4f}")
    (other,) = peer("additive_peers.py", "flights", train, test)
    report("flights", f"LightGBM {other['seconds']:.1f} s, test loss {other['risk_bayes']:.4f}")


def scale(_: argparse.Namespace) -> None:
    for rows in (10**6, 10**7):
        data = simulated.as_hdf5(simulated.slopes(rows, rows // 10), Path("rows.h5"))
        for ranks in (1, 2):
            ours = fit(data, SLOPES, *LOGISTIC, ranks=ranks)
            report(f"slopes, {rows:.0e} rows, {ranks} ranks", f"{cost(ours)}; {estimates(ours)}")
        data = simulated.as_hdf5(simulated.crossed(rows, rows // 10, rows // 100, is_binary=False), Path("rows.h5"))
        ours = fit(data, CROSSED)
        report(f"crossed, {rows:.0e} rows", f"{cost(ours)}; {estimates(ours)}")


PARTS: dict[str, Callable[[argparse.Namespace], None]] = {
    part.__name__: part for part in (insteval, crossed, smooths, elevation, flights, scale)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--insteval", type=lambda path: Path(path).resolve(), help="lme4's InstEval, as CSV")
    parser.add_argument("--elevation", type=lambda path: Path(path).resolve(), help="has train.csv and test.csv")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="lgm-") as folder:
        os.chdir(folder)
        for name in arguments.parts or PARTS:
            if vars(arguments).get(name, True):
                PARTS[name](arguments)
            else:
                report(name, f"skipped without --{name}")


if __name__ == "__main__":
    main()
