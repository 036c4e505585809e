"""Maps, forecasts of totals and a large pedigree.

    space_time.py [PART...] [--satellite FOLDER] [--noaa FOLDER]

The folders have train.csv.gz and test.csv.gz: Heaton and others' (2019) land-surface temperatures, with lon, lat and
temp, and the daily maxima of Wikle, Zammit-Mangion and Cressie's STRbook, with station, lon, lat, date and tmax.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from additive import cost, estimates, fit
from harness import PROGRAM, report, split
from scipy.stats import norm

SEASON = "s(date, period = 365.25, k = 8)"


def predict(data: Path, out: str, *options: str) -> float:
    """The seconds that it takes."""
    Path(out).unlink(missing_ok=True)
    began = time.perf_counter()
    subprocess.run(
        [PROGRAM, "predict", "run.h5", "--data", data, "--out", out, *options], capture_output=True, check=True
    )
    return time.perf_counter() - began


def scored(folder: Path, formula: str) -> str:
    """With the scores of Heaton and others."""
    train, test = split(folder)
    ours = fit(train, formula)
    seconds = predict(test, "scored.csv")
    rows = pd.read_csv("scored.csv")
    error, sd = rows["observed"] - rows["mean"], rows["sd"]
    z = error / sd
    crps = (sd * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)).mean()
    interval = (2 * 1.96 * sd + 40 * np.maximum(0, abs(error) - 1.96 * sd)).mean()
    return (
        f"{cost(ours)}, and {seconds:.1f} s to predict; RMSE {np.sqrt((error**2).mean()):.3f}, CRPS {crps:.3f}, "
        f"interval score {interval:.2f}, coverage {(abs(z) < 1.96).mean():.3f}"
    )


def satellite(arguments: argparse.Namespace) -> None:
    report("satellite", scored(arguments.satellite, "temp ~ lon + lat + field(lon, lat)"))


def stations(arguments: argparse.Namespace) -> None:
    formula = (
        f"tmax ~ lat + {SEASON} + {SEASON[:-1]}, by = lat) + (1 | station) + field(lon, lat, sphere = TRUE):ar1(date)"
    )
    report("stations", scored(arguments.noaa, formula))


def totals(arguments: argparse.Namespace) -> None:
    """Every tenth station's total over the 28 days after each of 26 origins in the last two years."""
    rows = pd.concat(pd.read_csv(part, parse_dates=["date"]) for part in split(arguments.noaa))
    rows = rows[rows["station"].isin(np.unique(rows["station"])[::10])]
    is_inside = []
    for origin in pd.date_range("1992-01-01", periods=26, freq="28D"):
        rows[rows["date"] < origin].to_csv("past.csv", index=False)
        future = rows[(rows["date"] - origin).dt.days.between(0, 27)]
        future.to_csv("future.csv", index=False)
        fit(Path("past.csv"), f"tmax ~ lat + {SEASON} + {SEASON[:-1]}, by = lat) + (1 | station) + ar1(date | station)")
        predict(Path("future.csv"), "paths.h5", "--draws", "1000")
        with h5py.File("paths.h5") as paths:
            draws = pd.DataFrame(paths["target_draws"][()].T).groupby(future["station"].to_numpy()).sum()
        is_inside += list(
            future.groupby("station")["tmax"].sum().between(*draws.quantile([0.05, 0.95], axis=1).to_numpy())
        )
    report("28-day totals", f"{np.mean(is_inside):.1%} of {len(is_inside)} inside their 90% intervals")


def pedigree(_: argparse.Namespace) -> None:
    """Ten generations of 100,000 with 200 sires each, and a record for every animal. Both sds are 1."""
    random, size = np.random.default_rng(0), 100_000
    parents, values = np.zeros((10, size, 2), int), random.normal(size=(10, size))
    for k in range(1, 10):
        sires, dams = random.integers(200, size=size), random.integers(size // 2, size, size=size)
        parents[k] = (k - 1) * size + 1 + np.c_[sires, dams]
        values[k] = (values[k - 1, sires] + values[k - 1, dams]) / 2 + values[k] * np.sqrt(0.5)
    ids = np.arange(1, 10 * size + 1)
    pd.DataFrame(parents.reshape(-1, 2), pd.Index(ids, name="id"), ["sire", "dam"]).to_csv("pedigree.csv")
    pd.DataFrame({"animal": ids, "y": values.ravel() + random.normal(size=len(ids))}).to_csv("rows.csv", index=False)
    ours = fit(Path("rows.csv"), 'y ~ related(animal, pedigree = "pedigree.csv")')
    report("a million animals", f"{cost(ours)}; {estimates(ours)}")


def main() -> None:
    parts = {part.__name__: part for part in (satellite, stations, totals, pedigree)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for name in ("--satellite", "--noaa"):
        parser.add_argument(name, type=lambda path: Path(path).resolve(), metavar="FOLDER")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="lgm-") as folder:
        os.chdir(folder)
        for name in arguments.parts or parts:
            needed = {"satellite": "satellite", "stations": "noaa", "totals": "noaa"}.get(name)
            if needed is None or vars(arguments)[needed]:
                parts[name](arguments)
            else:
                report(name, f"skipped without --{needed}")


if __name__ == "__main__":
    main()
