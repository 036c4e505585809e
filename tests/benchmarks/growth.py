"""How time and memory grow with ten times the rows, the levels and the cells, and rows that only stream.

growth.py [PART...]

All the data is simulated. `streamed` needs 12 GB of disk in the temporary folder.
"""

import argparse
import os
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from additive import cost, estimates, fit
from harness import report

CROSSED = "y ~ (1 | user) + (1 | film)"


def ratings(rows: int, users: int) -> Path:
    """Users and a third as many films, paired at random. Their sds are 0.4 and 0.5, and the noise's is 0.85."""
    random, piece = np.random.default_rng(0), 10**6
    effects = {"user": random.normal(0, 0.4, users), "film": random.normal(0, 0.5, users // 3)}
    with h5py.File("ratings.h5", "w") as file:
        for name in ("user", "film", "y"):
            file.create_dataset(name, (rows,), "f4" if name == "y" else "i4")
        for first in range(0, rows, piece):
            y = random.normal(3, 0.85, piece)
            for name, values in effects.items():
                file[name][first : first + piece] = levels = random.integers(len(values), size=piece)
                y += values[levels]
            file["y"][first : first + piece] = y.round(1)
    return Path("ratings.h5")


def with_file(summary: dict[str, object]) -> str:
    return f"{cost(summary)}, a file of {Path('run.h5').stat().st_size / 1e6:.0f} MB"


def crossed() -> None:
    for rows, users in ((3 * 10**6, 15_000), (30 * 10**6, 15_000), (30 * 10**6, 150_000)):
        report(f"{rows:.0e} ratings of {users} users", with_file(fit(ratings(rows, users), CROSSED)))


def cells() -> None:
    for side in (100, 316):
        random, frequency = np.random.default_rng(0), 2 * np.pi * np.fft.fftfreq(side)
        spectrum = 1 / (0.05 + frequency[:, None] ** 2 + frequency**2)
        field = np.fft.ifft2(np.fft.fft2(random.normal(size=(side, side))) * spectrum).real.ravel()
        x, y = np.indices((side, side)).reshape(2, -1)
        z = field / field.std() + random.normal(0, 0.3, field.size)
        pd.DataFrame({"x": x, "y": y, "z": z.round(3)}).to_csv("map.csv", index=False)
        report(f"{side**2} cells", with_file(fit(Path("map.csv"), "z ~ field(x, y, spacing = 1)")))


def streamed() -> None:
    summary = fit(ratings(2 * 10**8, 10**6), CROSSED, "--memory", "1G")
    report("2e8 ratings of 1e6 users, streamed", f"{with_file(summary)}; {estimates(summary)}")


def main() -> None:
    parts = {part.__name__: part for part in (crossed, cells, streamed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    with tempfile.TemporaryDirectory(prefix="lgm-") as folder:
        os.chdir(folder)
        for name in parser.parse_args().parts or parts:
            parts[name]()


if __name__ == "__main__":
    main()
