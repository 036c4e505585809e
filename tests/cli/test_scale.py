"""Work that the ranks share, and rows that stream, give the bits of one rank with all in memory."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mixed_data import formula
from program import ENVIRONMENT, PROGRAM, launcher, lgm, result_bits, train


@pytest.mark.parametrize("ranks", [2, 3, 7])
def test_a_shared_factor_has_the_bits_of_one_rank_and_is_spread_over_them(ranks):
    program = Path(PROGRAM).with_name("shared_factor")
    done = subprocess.run([*launcher(ranks), program], env=ENVIRONMENT, capture_output=True, text=True, timeout=250)
    assert done.returncode == 0, done.stderr
    shares = {name: float(share) for name, share in map(str.split, done.stdout.splitlines())}
    assert max(shares["mesh"], shares["graph"], shares["chains"], shares["product"]) < 0.7


def write_map(side=110):
    random = np.random.default_rng(0)
    u, v = np.indices((side, side)).reshape(2, -1)
    wave = np.sin(u / 9) * np.cos(v / 14) + np.sin(u * v / 300) / 2
    pd.DataFrame({"u": u, "v": v, "y": random.poisson(np.exp(1 + wave))}).to_csv("map.csv", index=False)


def test_a_map_stops_and_resumes_on_other_ranks_and_threads():
    write_map()
    words = [formula("y ~ field(u, v)"), "--likelihood poisson"]
    train("map.csv", *words, "--max-iterations 4")
    train("map.csv", *words, "--max-iterations 2", out="parts.h5", ranks=3)
    lgm("resume parts.h5 --max-iterations 4 --threads 2", ranks=2)
    assert result_bits("parts.h5") == result_bits("run.h5")
