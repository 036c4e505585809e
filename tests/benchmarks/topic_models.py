"""Times topic models beside scikit-learn and tomotopy, one thread each, and scores all of them alike.

It needs the peers that `speed` installs, and GNU time. Our time includes reading and writing, and the peers' does not.
"""

import argparse
import gzip
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from harness import PROGRAM, json_lines, lgm, measured, measured_training, mpirun, peer, report
from scipy import io, sparse

SEEDS = 5


def as_docword(source: Path, path: Path) -> Any:
    """Rewrites UCI or Matrix Market as plain UCI, and returns its counts."""
    text = (gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()).decode()
    path.write_text("\n".join(line for line in text.splitlines() if not line.startswith("%")))
    numbers = np.array(path.read_text().split(), dtype=int)
    document, word, count = numbers[3:].reshape(-1, 3).T
    return sparse.csr_array((count, (document - 1, word - 1)), shape=numbers[:2])


def fit_peer(scratch: Path, name: str, topics: int, limit: float, seed: int = 0) -> float:
    """It leaves the topics in topics.txt."""
    [found] = peer("topic_peers.py", name, scratch / "counts.npz", topics, limit, scratch / "topics.txt", seed)
    return float(found["seconds"])


def compare_coherence(scratch: Path, train: Path, topics: int) -> None:
    """lgm scores both sets of topics on the training documents. A seed changes the mean by about 0.005."""
    sparse.save_npz(scratch / "counts.npz", as_docword(train, scratch / "train"))
    words = ["train", "--model", "ctm", "--data", scratch / "train", "--force", "--out", scratch / "run.h5"]
    means: dict[str, list[float]] = {"lgm": [], "tomotopy's LDA": []}
    for seed in range(SEEDS):
        fit_peer(scratch, "tomotopy-lda", topics, 1000, seed)
        given = ["--topics-init", scratch / "topics.txt", "--fix", "all"]
        for found, options in zip(means.values(), (["--topics", topics, "--seed", seed], given), strict=True):
            found.append(np.mean([topic["coherence"] for topic in lgm(*words, *options)["topics"]]))
    for name, found in means.items():
        report(f"NPMI of {name}", f"{np.mean(found):.3f}, from {min(found):.3f} to {max(found):.3f}")


def report_perplexity(scratch: Path, name: str, seconds: float, *files: str) -> None:
    scores = peer("score_topics.py", *(scratch / each for each in ("train", "test", *files)))[0]
    report(name, f"perplexity {scores['perplexity']:.0f} in {seconds:.1f} s")


def compare(scratch: Path, train: Path, test: Path, topics: int) -> None:
    sparse.save_npz(scratch / "counts.npz", as_docword(train, scratch / "train"))
    as_docword(test, scratch / "test")
    options = ["--model", "ctm", "--topics", topics, "--data", scratch / "train"]
    seconds = measured_training(scratch, *options)[0]
    names = ("topics", "prior_mean", "prior_covariance")
    with h5py.File(scratch / "run.h5") as file:
        for name in names:
            np.savetxt(scratch / name, file["model"][name][()])
    report_perplexity(scratch, "lgm", seconds, *names)
    json_lines(*mpirun(2), PROGRAM, "train", "--force", "--out", scratch / "two.h5", *options)
    alone, shared = (lgm("inspect", scratch / run)["time"]["total"] for run in ("run.h5", "two.h5"))
    report("two ranks", f"{alone / shared:.2f} times as fast")
    report_perplexity(
        scratch, "scikit-learn LDA, 50 iterations", fit_peer(scratch, "scikit-learn", topics, 50), "topics.txt"
    )
    report_perplexity(
        scratch, "tomotopy CTModel", fit_peer(scratch, "tomotopy-ctm", topics, 10 * seconds), "topics.txt"
    )


def measure_text(scratch: Path, table: Path, topics: int) -> None:
    """The coherence of topics with one vocabulary, and the time to tokenise twenty copies of the texts."""
    lgm("train", "--model", "ctm", "--topics", topics, "--data", table, "--text", "text", "--out", scratch / "a.h5")
    with h5py.File(scratch / "a.h5") as file:
        words = {word.decode(): k for k, word in enumerate(file["model/word"][()])}
    texts = pd.read_csv(table)[["text"]]
    counts = sparse.dok_array((len(texts), len(words)), dtype=int)
    for row, text in enumerate(texts.text):
        for word in re.findall(r"[^\W_]+(?:'[^\W_]+)*", text.casefold().replace("’", "'")):
            if word.removesuffix("'s") in words:
                counts[row, words[word.removesuffix("'s")]] += 1
    io.mmwrite(scratch / "counts.mtx", counts)
    compare_coherence(scratch, scratch / "counts.mtx", topics)
    pd.concat([texts] * 20).to_csv(scratch / "long.csv", index=False)
    options = ["--model", "ctm", "--topics", 2, "--text", "text", "--max-iterations", 1]
    ours = lgm("train", *options, "--data", scratch / "long.csv", "--out", scratch / "c.h5")["time"]["input"]
    other = peer("topic_peers.py", "tokenise", scratch / "long.csv")[0]["seconds"]
    report("tokenising", f"{ours:.2f} s with the reading, against CountVectorizer's {other:.2f} s")


def measure_many_topics(scratch: Path, train: Path, topics: int) -> None:
    """The first 1,500 documents train, and the next 20 and 120 are predicted."""
    counts = as_docword(train, scratch / "train")
    for name, part in (("first", counts[:1500]), ("few", counts[1500:1520]), ("more", counts[1500:1620])):
        rows = (" ".join(f"{w}:{c}" for w, c in zip(row.indices, row.data, strict=True)) for row in part)
        (scratch / name).write_text("".join(f"{row.count(':')} {row}\n" for row in rows))
    seconds = measured_training(scratch, "--model", "ctm", "--topics", topics, "--data", scratch / "first")[0]
    few, more = (
        measured("predict", scratch / "run.h5", "--data", scratch / name, "--out", scratch / "p.csv")[0]
        for name in ("few", "more")
    )
    report("training", f"{seconds:.1f} s, and a file of {(scratch / 'run.h5').stat().st_size / 1e6:.1f} MB")
    report("predicting", f"{10 * (more - few):.1f} ms a document")
    report("perplexity", json.dumps(lgm("evaluate", scratch / "run.h5", "--data", scratch / "more")["perplexity"]))


def measure_scaling(scratch: Path) -> None:
    for documents in (10**5, 10**6):
        lgm("simulate", "--model", "ctm", "--rows", documents, "--out", scratch / "corpus.ldac")
        seconds, megabytes = measured_training(
            scratch, "--model", "ctm", "--topics", 10, "--data", scratch / "corpus.ldac"
        )
        run = lgm("inspect", scratch / "run.h5")
        report(f"{documents} documents", f"{seconds:.1f} s for {run['passes']:.0f} passes, {megabytes:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["peers", "coherence", "text", "many", "scaling"])
    parser.add_argument("files", type=Path, nargs="*", help="peers: TRAIN TEST; text: a CSV file; others: TRAIN")
    parser.add_argument("--topics", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "peers":
            compare(Path(folder), arguments.files[0], arguments.files[1], arguments.topics)
        elif arguments.what == "scaling":
            measure_scaling(Path(folder))
        else:
            measure = {"coherence": compare_coherence, "text": measure_text, "many": measure_many_topics}
            measure[arguments.what](Path(folder), arguments.files[0], arguments.topics)
