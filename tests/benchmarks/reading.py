"""Measures loading beside pandas, LIBSVM fits beside liblinear-train, and streaming. One rank, on an idle machine.

It needs pandas, GNU time and liblinear-tools, about 10 GB in TMPDIR, and 15 minutes.
"""

import argparse
import gzip
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from harness import ROOT, lgm, measured_training


def best_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def compare_loading(scratch: Path) -> None:
    """Our time is that of a whole short `train`: start-up, loading, standardising, and two passes."""
    header, rows = gzip.decompress((ROOT / "data/flights/train.csv.gz").read_bytes()).split(b"\n", 1)
    (scratch / "flights.csv").write_bytes(header + b"\n" + 20 * rows)
    lgm("simulate", "--rows", 1_000_000, "--dimensions", 10, "--out", scratch / "doubles.csv")
    for name, target in (("flights.csv", "arr_delay"), ("doubles.csv", "y")):
        data, run = scratch / name, scratch / "run.h5"
        seconds = best_seconds(
            partial(
                lgm,
                "train",
                "--data",
                data,
                "--target",
                target,
                "--force",
                "--out",
                run,
                "--fix",
                "all",
                "--max-iterations",
                1,
            )
        )
        theirs = best_seconds(partial(pd.read_csv, data))
        megabytes = data.stat().st_size / 1e6
        print(f"{name}: lgm {megabytes / seconds:.0f} MB/s, pandas {megabytes / theirs:.0f} MB/s", flush=True)


def compare_libsvm(scratch: Path, folder: Path, *options: str) -> None:
    train, test, model = (scratch / name for name in ("train", "test", "model"))
    for path in (train, test):
        source = next(folder.glob(f"{path.name}.libsvm*"))
        path.write_bytes(gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes())
    subprocess.run(["liblinear-train", "-q", "-s", "0", train, model], check=True)
    accuracy = subprocess.check_output(["liblinear-predict", test, model, scratch / "labels"], text=True)
    seconds, megabytes = measured_training(scratch, "--data", train, "--likelihood", "logistic", *options)
    error = lgm("evaluate", scratch / "run.h5", "--data", test)["error_rate"]
    theirs = 100 - float(accuracy.split()[2].rstrip("%"))
    print(
        f"{folder.name}: error {100 * error:.2f}% in {seconds:.1f} s and {megabytes:.0f} MB; liblinear {theirs:.2f}%",
        flush=True,
    )


def measure_streaming(scratch: Path) -> None:
    data = scratch / "rows.h5"
    for rows in (10**7, 10**8):
        lgm("simulate", "--rows", rows, "--dimensions", 10, "--likelihood", "logistic", "--out", data)
        seconds, megabytes = measured_training(
            scratch, "--data", data, "--target", "y", "--likelihood", "logistic", "--memory", "512M"
        )
        passes = lgm("inspect", scratch / "run.h5")["passes"]
        print(f"{rows:.0e} rows: {seconds:.1f} s for {passes:.0f} passes, peak {megabytes:.0f} MB", flush=True)


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--libsvm", type=Path, help="a folder with a9a/ and sofia/, each with train.libsvm and test.libsvm"
    )
    libsvm = parser.parse_args().libsvm
    compare_loading(scratch)
    if libsvm:
        compare_libsvm(scratch, libsvm / "a9a")
        compare_libsvm(scratch, libsvm / "sofia", "--covariance", "diagonal")
    measure_streaming(scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
