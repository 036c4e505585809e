"""How often the default finds the true topics of simulated corpora, and covers the true effects of covariates."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from harness import lgm, report, trained
from scipy import io, optimize, sparse, special


def matched(truth: Any, run: Path) -> tuple[Any, Any]:
    """For each true topic, the fitted one and its distance in total variation."""
    with h5py.File(run) as file:
        topics = file["model/topics"][()]
    distances = np.abs(truth[:, None, : topics.shape[1]] - topics).sum(2) / 2
    rows, match = optimize.linear_sum_assignment(distances)
    return match, distances[rows, match]


def worst_distance(folder: Path, seed: int) -> float:
    topics = 5 + seed % 4 * 5
    data = folder / "corpus.ldac"
    lgm("simulate", "--model", "ctm", "--topics", topics, "--rows", 2000, "--seed", seed, "--out", data)
    trained(folder / "run.h5", data, f"--model ctm --topics {topics}")
    truth = np.array(json.loads(Path(f"{data}.truth.json").read_text())["topics"])
    return float(matched(truth, folder / "run.h5")[1].max())


def effect_errors(folder: Path, seed: int, topics: int, documents: int = 1000) -> pd.DataFrame:
    """For each topic, whether the 95% interval holds the true difference of its expected share: between two parties,
    along a year that acts through a curve, and along a column that has no effect."""
    random = np.random.default_rng(seed)
    truth = random.dirichlet(np.full(500, 0.1), topics)
    table = pd.DataFrame({"party": random.choice(["a", "b"], documents, p=[0.7, 0.3])})
    table = table.assign(year=random.uniform(0, 1, documents), null=random.normal(size=documents))
    slopes = 0.5 * random.normal(size=(2, topics))

    def means(party: Any, year: Any) -> Any:
        return np.c_[np.asarray(party) == "b", np.sin(3 * np.asarray(year))] @ slopes

    shares = special.softmax(means(table.party, table.year) + 1.2 * random.normal(size=(documents, topics)), axis=1)
    counts = random.multinomial(random.integers(30, 200, documents), shares @ truth)
    io.mmwrite(folder / "corpus.mtx", sparse.coo_array(counts))
    table.to_csv(folder / "table.csv", index=False)
    options = f"--model ctm --topics {topics} --metadata {folder}/table.csv --formula ~party+s(year)+null"
    trained(folder / "run.h5", folder / "corpus.mtx", options)
    match = matched(truth, folder / "run.h5")[0]
    noise = 1.2 * random.normal(size=(100_000, topics))

    def share(parties: str, year: float) -> Any:
        return np.mean([special.softmax(means([each], [year]) + noise, axis=1).mean(0) for each in parties], axis=0)

    middle, covers = table.year.mean(), {}
    for column, at, expected in (
        ("party", "a,b", share("a", middle) - share("b", middle)),
        ("year", "0.1,0.5", share("ab", 0.1) - share("ab", 0.5)),
        ("null", "-1,1", 0),
    ):
        found = lgm("effects", folder / "run.h5", "--of", column, f"--at={at}", "--contrasts")["effects"]
        limits = pd.DataFrame(found).iloc[match]
        covers[column] = ((limits.lower <= expected) & (expected <= limits.upper)).to_numpy()
    return pd.DataFrame(covers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["topics", "effects"])
    parser.add_argument("--corpora", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--topics", type=int, default=8, help="for effects")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.corpora)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "topics":
            worst = np.array([worst_distance(Path(scratch), seed) for seed in seeds])
            report("every topic within 0.3", f"{np.sum(worst < 0.3)} of {len(worst)}: {np.sort(worst)[-5:].round(2)}")
        else:
            covers = pd.concat(effect_errors(Path(scratch), seed, arguments.topics) for seed in seeds)
            for column, share in covers.mean().items():
                report(f"coverage for {column}", f"{share:.1%} of {len(covers)}")
