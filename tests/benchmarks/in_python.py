"""Times a prediction and a fit from Python beside the program's, on the flights. It needs the compiled package."""

import tempfile
import timeit
import warnings
from pathlib import Path

import pandas as pd
from harness import FLIGHT_FEATURES, ROOT, lgm, measured, report

import lgm as package

FORMULA = "late ~ origin + sched_dep + sched_arr + distance + air_time + plane_age + month + (1 | carrier)"


def megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1e3


def time_fit(scratch: Path, flights: pd.DataFrame) -> None:
    table = pd.concat([flights] * 8, ignore_index=True)
    table.to_csv(scratch / "rows.csv", index=False)
    lgm("convert", "--data", scratch / "rows.csv", "--out", scratch / "rows.h5")
    words = ["--data", scratch / "rows.h5", "--formula", FORMULA, "--likelihood", "logistic", "--force"]
    seconds, peak = min(measured("train", *words, "--out", scratch / "run.h5") for _ in range(2))
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    ours = min(timeit.repeat(lambda: package.fit(FORMULA, table, likelihood="logistic"), number=1, repeat=2))
    report(f"a fit to {len(table)} rows", f"{ours:.2f} s from a DataFrame, and {seconds:.2f} s from HDF5")
    report(
        "memory", f"{megabytes('VmHWM') - before:.0f} MB more, and {peak:.0f} MB; a copy is {72e-6 * len(table):.0f}"
    )


def time_prediction(scratch: Path, flights: pd.DataFrame) -> None:
    table = flights[FLIGHT_FEATURES.split(",")][:5000]
    for name, x in (("a DataFrame", table), ("a NumPy row", table.to_numpy(float))):
        model = package.GPRegressor(inducing=256, max_iterations=3).fit(x, flights.arr_delay[:5000])
        timer = timeit.Timer("model.predict(row, return_std=True)", globals={"model": model, "row": x[:1]})
        report(f"one prediction from {name}", f"{min(timer.repeat(5, 200)) * 5:.3f} ms")
    model.save(scratch / "gp.h5")
    table[:1].set_axis([f"x{k + 1}" for k in range(8)], axis=1).to_csv(scratch / "one.csv", index=False)
    words = [scratch / "gp.h5", "--data", scratch / "one.csv", "--out", scratch / "out.csv"]
    report("the command", f"{min(timeit.repeat(lambda: lgm('predict', *words), number=1)) * 1e3:.0f} ms")


if __name__ == "__main__":
    warnings.simplefilter("ignore", package.FitWarning)
    with tempfile.TemporaryDirectory() as folder:
        for measure in (time_fit, time_prediction):
            measure(Path(folder), pd.read_csv(ROOT / "data/flights/train.csv.gz"))
