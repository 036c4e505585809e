"""How whole default commands gain from ranks.

    scale.py [PART...] [--measure two|path] [--ranks N] [--rounds N] [--data FOLDER] [--keep FOLDER] [--options TEXT]

`two` compares the wall clock of one rank with that of two, and of two separate copies at once. `path` compares the
critical path of one rank with that of many, which may share a few cores. Both need an idle machine. --data is the
folder of movielens-shape, satellite and poliblog. The other data is simulated, and stays in the folder of --keep.
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import FLIGHT_FEATURES, PROGRAM, ROOT, lgm, mpirun, report


def ratings(path: Path, data: Path) -> None:
    subprocess.run([sys.executable, data / "movielens-shape/make.py", path], check=True)


def series(items: int) -> Callable[[Path, Path], None]:
    """A year of daily counts for each item, whose log rate is an autoregression around the item's own level."""

    def write(path: Path, _: Path) -> None:
        random = np.random.default_rng(0)
        chains = random.normal(size=(365, items))
        for day in range(1, 365):
            chains[day] = 0.8 * chains[day - 1] + 0.6 * chains[day]
        counts = random.poisson(np.exp(1 + random.normal(size=items) + 0.4 * chains))
        days, item = np.indices(counts.shape).reshape(2, -1)
        pd.DataFrame({"day": days, "item": item, "y": counts.ravel()}).to_csv(path, index=False)

    return write


def map_of_cells(path: Path, _: Path) -> None:
    """A thousand by a thousand noisy values of a Matern field with a range of about 30 cells."""
    random, side = np.random.default_rng(0), 1000
    frequency = 2 * np.pi * np.fft.fftfreq(side)
    spectrum = 1 / (0.01 + frequency[:, None] ** 2 + frequency**2)
    field = np.fft.ifft2(np.fft.fft2(random.normal(size=(side, side))) * spectrum).real.ravel()
    x, y = np.indices((side, side)).reshape(2, -1)
    z = field / field.std() + random.normal(0, 0.3, field.size)
    pd.DataFrame({"x": x, "y": y, "z": z.round(3)}).to_csv(path, index=False)


def simulated(options: str) -> Callable[[Path, Path], None]:
    return lambda path, _: lgm("simulate", *options.split(), "--out", path)


@dataclass
class Part:
    file: str
    """In the folder of --data, unless `make` writes it."""
    options: str
    measures: str
    make: Callable[[Path, Path], None] | None = None


SERIES = "--formula 'y ~ (1 | item) + ar1(day | item)' --likelihood poisson"
LARGE_GP = "--target y --model gp --inducing 1024"
PARTS = {
    "ratings": Part("ratings.csv", "--formula 'rating ~ (1 | user) + (1 | film)'", "two path", ratings),
    "satellite": Part("satellite/train.csv.gz", "--formula 'temp ~ lon + lat + field(lon, lat)'", "two"),
    "series": Part("many-series.csv", SERIES, "two", series(1000)),
    "series10": Part("many-series10.csv", SERIES, "path", series(10_000)),
    "gp": Part(
        str(ROOT / "data/flights/train.csv.gz"), f"--target arr_delay --features {FLIGHT_FEATURES} --model gp", "two"
    ),
    "large-gp": Part("gp.h5", LARGE_GP, "path", simulated("--model gp --dimensions 8 --rows 1000000")),
    "large-gp10": Part("gp10.h5", LARGE_GP, "path", simulated("--model gp --dimensions 8 --rows 10000000")),
    "corpus": Part("poliblog/train.mtx.gz", "--model ctm --topics 50", "two"),
    "field": Part("field.csv", "--formula 'z ~ field(x, y, spacing = 1)'", "path", map_of_cells),
}


def run(words: list[object], ranks: int, copy: int = 0) -> tuple[float, float, str]:
    """The seconds of the wall clock and of the critical path, and the parts of that path."""
    launcher = [*mpirun(ranks), "--oversubscribe"] if ranks > 1 else []
    whole = [*launcher, PROGRAM, "train", *words, "--out", f"run{copy}.h5", "--force", "--quiet", "--critical-path"]
    # Ranks that share a core must give it up while they wait.
    environment = os.environ | {"OMPI_MCA_mpi_yield_when_idle": str(int(ranks > (os.cpu_count() or 1)))}
    began = time.perf_counter()
    done = subprocess.run(list(map(str, whole)), capture_output=True, text=True, env=environment)
    found = re.search(r"critical path is (\S+) s: (.*)\.", done.stderr)
    if done.returncode != 0 or not found:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - began, float(found[1]), found[2]


def two_ranks(words: list[object], arguments: argparse.Namespace) -> str:
    def one_round() -> tuple[float, ...]:
        (alone, path_alone, _), (shared, path_shared, _) = run(words, 1), run(words, 2)
        with ThreadPoolExecutor(2) as pool:
            copies = statistics.mean(pool.map(lambda copy: run(words, 1, copy)[0], range(2)))
        return alone, alone / shared, 2 * alone / copies, path_alone / path_shared

    rounds = [one_round() for _ in range(arguments.rounds)]
    alone, ranks, copies, path = map(statistics.median, zip(*rounds, strict=True))
    return (
        f"{alone:.1f} s on one rank; two ranks {ranks:.2f}x, which is {ranks / copies:.0%} of two copies' "
        f"{copies:.2f}x; by the critical path {path:.2f}x"
    )


def many_ranks(words: list[object], arguments: argparse.Namespace) -> str:
    (_, alone, _), (_, shared, parts) = run(words, 1), run(words, arguments.ranks)
    gain = f"{alone / shared:.1f}x ({parts})"
    return f"critical path {alone:.1f} s on one rank, and {shared:.2f} s on {arguments.ranks}: {gain}"


def main() -> None:
    measures = {"two": two_ranks, "path": many_ranks}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--measure", choices=list(measures), help="in place of each part's own")
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=1, help="of `two`, which reports their medians")
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), default=ROOT.parent / "shared/data")
    parser.add_argument("--keep", type=lambda path: Path(path).resolve())
    parser.add_argument("--options", default="", help="more for train, as in --options='--max-iterations 5'")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="lgm-") as folder:
        os.chdir(folder)
        for name in arguments.parts or PARTS:
            part = PARTS[name]
            path = (arguments.keep or Path(folder)) / part.file if part.make else arguments.data / part.file
            if part.make and not path.exists():
                part.make(path, arguments.data)
            words: list[object] = ["--data", path, *shlex.split(f"{part.options} {arguments.options}")]
            for measure in (arguments.measure or part.measures).split():
                report(name, measures[measure](words, arguments))


if __name__ == "__main__":
    main()
