"""Measures loading beside pandas, LIBSVM fits beside liblinear-train, and streaming. One rank, on an idle machine.

It needs pandas, GNU time and liblinear-tools, about 20 GB in TMPDIR, and 12 minutes.
"""

import argparse
import gzip
import subprocess
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import pandas as pd
from harness import PROGRAM, ROOT, lgm, measured, measured_training


def seconds_to_load(data: Path, target: str) -> float:
    """Until `train` says what it understood: start-up, reading, standardising and the fingerprint."""
    began = time.perf_counter()
    options = ["--target", target, "--max-iterations", "1", "--force", "--out", str(data.with_suffix(".h5"))]
    with subprocess.Popen(
        [PROGRAM, "train", "--data", data, *options], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as run:
        assert run.stderr and b"GLM" in run.stderr.readline()
        seconds = time.perf_counter() - began
        run.communicate()
    return seconds


def compare_loading(scratch: Path) -> None:
    header, rows = gzip.decompress((ROOT / "data/flights/train.csv.gz").read_bytes()).split(b"\n", 1)
    (scratch / "flights.csv").write_bytes(header + b"\n" + 20 * rows)
    lgm("simulate", "--rows", 1_000_000, "--dimensions", 10, "--out", scratch / "doubles.csv")
    for data, target in ((scratch / "flights.csv", "arr_delay"), (scratch / "doubles.csv", "y")):
        ours = min(seconds_to_load(data, target) for _ in range(3))
        theirs = min(timeit.repeat(partial(pd.read_csv, data), number=1, repeat=3))
        megabytes = data.stat().st_size / 1e6
        print(f"{data.name}: lgm {megabytes / ours:.0f} MB/s, pandas {megabytes / theirs:.0f} MB/s", flush=True)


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
        options = ["--data", data, "--target", "y", "--likelihood", "logistic", "--memory", "512M"]
        # The first run may wait for the disk, and the others find the file in the page cache.
        times, peaks = zip(*(measured_training(scratch, *options) for _ in range(3)), strict=True)
        passes = lgm("inspect", scratch / "run.h5")["passes"]
        print(
            f"{rows:.0e} rows, {passes:.0f} passes: first {times[0]:.1f} s, best {min(times):.1f} s,"
            f" peak {max(peaks):.0f} MB",
            flush=True,
        )


def measure_prediction(scratch: Path) -> None:
    lgm("simulate", "--rows", 1000, "--dimensions", 2, "--out", scratch / "few.csv")
    measured_training(scratch, "--data", scratch / "few.csv", "--target", "y")
    for data in (scratch / "rows.csv", scratch / "rows.h5"):
        lgm("simulate", "--rows", 10**8, "--dimensions", 2, "--out", data)
        output = data.with_stem("predictions")
        for command in (["evaluate"], ["predict", "--out", output]):
            seconds, megabytes = measured(*command, scratch / "run.h5", "--data", data)
            print(f"{command[0]} on 1e+08 rows of {data.suffix}: {seconds:.0f} s, peak {megabytes:.0f} MB", flush=True)
        data.unlink()
        output.unlink()


def compare_wide(scratch: Path) -> None:
    text, converted = scratch / "wide.csv", scratch / "converted.h5"
    lgm("simulate", "--rows", 2000, "--dimensions", 10_000, "--out", text)
    lgm("convert", "--data", text, "--out", converted)
    options = ["--target", "y", "--covariance", "diagonal", "--max-iterations", 1]
    for data in (text, converted):
        seconds = min(measured_training(scratch, "--data", data, *options)[0] for _ in range(3))
        print(f"one iteration on 10,000 columns of {data.suffix}: {seconds:.2f} s", flush=True)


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
    compare_wide(scratch)
    measure_streaming(scratch)
    measure_prediction(scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
