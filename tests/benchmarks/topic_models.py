"""Times topic models beside scikit-learn, tomotopy and R's topicmodels, one thread each, and scores all of them alike.

It needs those three, SciPy and GNU time. Our time includes reading and writing, and the peers' does not.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse
import tomotopy
from harness import lgm, measured_training
from sklearn.decomposition import LatentDirichletAllocation
from threadpoolctl import threadpool_limits

PEERS = Path(__file__).parent / "peers"


def as_docword(source: Path, path: Path) -> Any:
    """Rewrites UCI or Matrix Market as plain UCI, and returns its counts."""
    text = (gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()).decode()
    path.write_text("\n".join(line for line in text.splitlines() if not line.startswith("%")))
    numbers = np.array(path.read_text().split(), dtype=int)
    document, word, count = numbers[3:].reshape(-1, 3).T
    return scipy.sparse.csr_array((count, (document - 1, word - 1)), shape=numbers[:2])


def report(scratch: Path, name: str, seconds: float, *model: Any) -> None:
    """`model` is the topics, and perhaps mu and Sigma."""
    files = [scratch / f"{k}.txt" for k in range(len(model))]
    for path, values in zip(files, model, strict=True):
        np.savetxt(path, values)
    scorer = [sys.executable, str(PEERS / "score_topics.py"), *map(str, [scratch / "train", scratch / "test", *files])]
    scores = json.loads(subprocess.check_output(scorer, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}))
    print(f"{name}: perplexity {scores['perplexity']:.0f} in {seconds:.1f} s", flush=True)


def fit_tomotopy(counts: Any, topics: int, budget: float) -> Any:
    model = tomotopy.CTModel(k=topics, seed=1)
    for first, end in zip(counts.indptr, counts.indptr[1:], strict=False):
        model.add_doc([str(word) for word in np.repeat(counts.indices[first:end], counts.data[first:end])])
    began = time.perf_counter()
    while time.perf_counter() - began < budget:
        model.train(5, workers=1)
    weights = np.zeros((topics, counts.shape[1]))
    weights[:, list(map(int, model.used_vocabs))] = [model.get_topic_word_dist(k) for k in range(topics)]
    return weights


def compare(scratch: Path, train: Path, test: Path, topics: int, seeds: int) -> None:
    counts = as_docword(train, scratch / "train")
    as_docword(test, scratch / "test")
    times = []
    for seed in range(seeds):
        times.append(
            measured_training(
                scratch, "--model", "ctm", "--topics", topics, "--seed", seed, "--data", scratch / "train"
            )[0]
        )
        with h5py.File(scratch / "run.h5") as file:
            model = [file["model"][name][()] for name in ("topics", "prior_mean", "prior_covariance")]
        own = lgm("evaluate", scratch / "run.h5", "--data", scratch / "test")["perplexity"]
        report(scratch, f"lgm, seed {seed} (by evaluate {own:.0f})", times[-1], *model)
    with threadpool_limits(1):
        began = time.perf_counter()
        fitted = LatentDirichletAllocation(topics, max_iter=50, random_state=0).fit(counts)
        report(scratch, "scikit-learn LDA, 50 iterations", time.perf_counter() - began, fitted.components_)
    budget = 10 * float(np.mean(times))
    report(scratch, "tomotopy CTModel", budget, fit_tomotopy(counts, topics, budget))
    words = subprocess.check_output(
        ["Rscript", PEERS / "ctm_topicmodels.R", scratch / "train", scratch, str(topics), "5", "1e-4"]
    ).split()
    report(
        scratch,
        "topicmodels CTM, 5 iterations",
        float(words[3]),
        *(np.loadtxt(scratch / f"{name}.txt") for name in ("topics", "mu", "sigma")),
    )


def measure_scaling(scratch: Path) -> None:
    for documents in (10**5, 10**6):
        lgm("simulate", "--model", "ctm", "--rows", documents, "--out", scratch / "corpus.ldac")
        seconds, megabytes = measured_training(
            scratch, "--model", "ctm", "--topics", 10, "--data", scratch / "corpus.ldac"
        )
        run = lgm("inspect", scratch / "run.h5")
        print(
            f"{documents} documents: {seconds:.1f} s for {run['passes']:.0f} passes, {megabytes:.0f} MB,"
            f" {megabytes * 1e6 / run['tokens']:.1f} bytes a token",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="TRAIN and TEST; with none, it times simulated corpora")
    parser.add_argument("--topics", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.files:
            compare(Path(folder), arguments.files[0], arguments.files[1], arguments.topics, arguments.seeds)
        else:
            measure_scaling(Path(folder))
