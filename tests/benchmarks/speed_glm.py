"""GLMs beside scikit-learn, glum and NumPyro, and the cost of `direct`."""

import statistics
from pathlib import Path

from harness import ROOT, json_lines, pass_command, peer, report, split, trained

TRAIN, TEST = split(ROOT / "data/flights")
NUMERIC, CATEGORICAL = "day,plane_age,sched_dep,sched_arr,air_time,distance", "carrier,origin,month,weekday"
LATE = f"--target late --features {NUMERIC},{CATEGORICAL} --categorical {CATEGORICAL} --likelihood logistic"
SVI_BUDGET = 120


def posterior(scratch: Path) -> None:
    """Ours is all of the command but its reading: set-up, passes and the run file."""
    times = [trained(scratch / "run.h5", TRAIN, f"{LATE} --intercept-sd 1")["time"] for _ in range(9)]
    ours = statistics.median(time["total"] - time["input"] for time in times)
    options = ["--train", TRAIN, "--test", TEST, "--target", "late", "--family", "logistic"]
    options += ["--features", NUMERIC, "--categorical", CATEGORICAL]
    modes = {"glum": peer("glm_glum.py", TRAIN, "late", NUMERIC, CATEGORICAL)[0]["wall_s"]}
    for dtype in ("float64", "float32"):
        lines = peer("glm_peers.py", *options, "--peer", "sklearn", "--dtype", dtype)
        modes[f"newton-cholesky in {dtype}"] = next(x["wall_s"] for x in lines if x.get("method") == "newton-cholesky")
    report(
        "logistic posterior",
        f"lgm {ours:.3f} s; " + ", ".join(f"{n} {s:.3f} s ({s / ours:.1f}x)" for n, s in modes.items()),
    )

    lines = peer(
        "glm_peers.py", *options, *f"--peer numpyro --batch 5000 --dtype float32 --budget {SVI_BUDGET}".split()
    )
    runs = [line for line in lines if line.get("method") == "svi"]
    svi = next((run for run in runs if run["sd_ratio_min"] > 0.9 and run["sd_ratio_max"] < 1.1), runs[-1])
    sds = f"sds {svi['sd_ratio_min']:.2f} to {svi['sd_ratio_max']:.2f} of the true ones"
    report("NumPyro's SVI", f"{svi['wall_s']:.1f} s ({svi['wall_s'] / ours:.0f}x), with {sds}")


def direct(scratch: Path) -> None:
    """Each pass is at its own objective's optimum, where `direct` has its widest variances."""
    visits = (ROOT / "data/randhie/train.csv", "--target mdvis --likelihood poisson")
    for name, (data, options) in {"logistic, flights": (TRAIN, LATE), "Poisson, randhie": visits}.items():
        times: dict[str, list[float]] = {"elbo": [], "direct": []}
        for objective in times:
            trained(scratch / f"{objective}.h5", data, f"{options} --objective {objective}")
        for objective in 5 * list(times):
            [found] = json_lines(*pass_command(scratch / f"{objective}.h5", data, f"{objective} q double"))
            times[objective].append(found["seconds"])
        elbo, direct = map(statistics.median, times.values())
        report(f"direct pass, {name}", f"{1e3 * direct:.2f} ms against {1e3 * elbo:.2f} ms ({direct / elbo:.1f}x)")
