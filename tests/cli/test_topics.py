"""The correlated topic model, for one document and for a corpus."""

import gzip
import json
import math
from pathlib import Path

import h5py
import numpy as np
import pytest
from program import HARD, ROOT, SHARED, evaluate, lgm, needs_shared, predict, refusal, stored, train
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import logsumexp

REFERENCE = json.loads((ROOT / "tests/data/topic_model.json").read_text())
GIVEN = REFERENCE["input"]
FIXED = "--model ctm --fix all --topics-init beta.txt --prior-mean mu.txt --prior-covariance Sigma.txt"
CORPUS = ROOT / "data/simulated-corpus"
SMALL = f"--model ctm --topics 3 --vocab {HARD}/vocab.txt"


def write_ldac(path, counts):
    rows = ([f"{word}:{int(row[word])}" for word in np.flatnonzero(row)] for row in np.atleast_2d(counts))
    Path(path).write_text("".join(f"{len(pairs)} {' '.join(pairs)}\n" for pairs in rows))
    return Path(path)


def read_ldac(path, words):
    lines = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode().splitlines()
    counts = np.zeros((len(lines), words), dtype=int)
    for row, line in zip(counts, lines, strict=True):
        for pair in line.split()[1:]:
            row[int(pair.split(":")[0])] = pair.split(":")[1]
    return counts


def bits(run):
    with h5py.File(run) as file:
        groups = [group for group in ("q", "documents", "model", "trajectory") if group in file]
        names = [f"{group}/{name}" for group in groups for name in file[group] if name not in ("seconds", "word", "id")]
        names = [name for name in names if isinstance(file[name], h5py.Dataset)]
        return {name: file[name][()].tobytes() for name in names}


@pytest.fixture
def given():
    for name in ("beta", "mu", "Sigma"):
        np.savetxt(f"{name}.txt", GIVEN[name])


@pytest.mark.parametrize("objective", ["elbo", "collapsed", "direct"])
def test_one_document_reaches_the_reference_optimum(given, objective):
    expected = REFERENCE[objective]
    data, test = write_ldac("train.ldac", GIVEN["counts"]), write_ldac("test.ldac", GIVEN["test_counts"])
    summary = train(data, FIXED, "--tolerance 1e-10 --objective", objective, "--test", test, ranks=2)
    assert (summary["status"], summary["rows"]) == ("converged", 25)
    assert (summary["objective"], summary["kl"]) == pytest.approx((expected["objective"], expected["kl"]), abs=2e-3)
    assert stored("q/logit_mean") == pytest.approx(expected["m"], abs=5e-3)
    assert stored("q/logit_covariance") == pytest.approx(np.array(expected["V"]), abs=5e-3)
    assert [topic["share"] for topic in summary["topics"]] == pytest.approx(expected["mean_theta"], abs=1e-3)
    for ours, theirs in (("risk_bayes", "r2Bay"), ("risk_gibbs", "r2Gib"), ("risk_2a", "r2A")):
        assert summary["test"][ours] == evaluate(test)[ours] == pytest.approx(expected["test"][theirs] / 20, abs=5e-4)


def test_mean_field_is_blei_and_laffertys_optimum(given):
    beta, mu, precision, counts = (
        np.array(GIVEN["beta"]),
        GIVEN["mu"],
        np.linalg.inv(GIVEN["Sigma"]),
        np.array(GIVEN["counts"]),
    )

    def bound(x):
        m, v = x[:2], np.exp(x[2:])
        loss = counts.sum() * logsumexp([*(m + v / 2), 0]) - counts @ np.log(np.exp([*m, 0]) @ beta)
        return (
            loss
            + (
                np.diag(precision) @ v
                + (m - mu) @ precision @ (m - mu)
                - 2
                - np.log(np.linalg.det(precision) * v.prod())
            )
            / 2
        )

    best = minimize(bound, np.zeros(4))
    summary = train(write_ldac("train.ldac", counts), FIXED, "--objective mean-field --tolerance 1e-12")
    assert summary["objective"] == pytest.approx(best.fun, rel=1e-8)
    assert stored("documents/covariance")[0] == pytest.approx(np.diag(np.exp(best.x[2:])), abs=1e-4)


def test_a_shared_q_has_the_same_bits_on_any_ranks_and_after_a_resume():
    random = np.random.default_rng(0)
    np.savetxt("beta.txt", random.dirichlet(np.ones(300), 4), delimiter=",")
    data, options = (
        write_ldac("train.ldac", random.poisson(1, 300)),
        "--model ctm --fix all --topics-init beta.txt --objective direct",
    )
    train(data, options, out="whole.h5")
    train(data, options, "--max-iterations 2 --threads 2", ranks=3)
    lgm("resume run.h5 --max-iterations 999", ranks=7)
    assert bits("run.h5") == bits("whole.h5")


@pytest.mark.parametrize("objective", ["collapsed", "mean-field", "direct"])
def test_a_corpus_has_the_same_bits_on_any_ranks_and_after_resumes(objective):
    data = write_ldac("train.ldac", read_ldac(CORPUS / "train.ldac.gz", 400)[:300])
    write_ldac("test.ldac", read_ldac(CORPUS / "test.ldac.gz", 400)[:9])
    options = f"--model ctm --topics 5 --objective {objective} --test test.ldac"
    iterations = train(data, options, out="whole.h5")["iteration"]
    train(data, options, "--max-iterations 1 --threads 2", ranks=2)
    assert np.linalg.eigvalsh(stored("documents/covariance")).min() > 0
    for ranks, stop in ((3, iterations - 6), (1, iterations - 1), (7, 999)):
        lgm(f"resume run.h5 --max-iterations {stop}", ranks=ranks)
    assert bits("run.h5") == bits("whole.h5")
    assert evaluate("test.ldac", ranks=3) == evaluate("test.ldac")
    assert evaluate("test.ldac")["risk_bayes"] == stored("trajectory/test_risk_bayes")[-1]


def test_every_format_gives_the_same_bits():
    counts = read_ldac(HARD / "empty-documents.ldac", 24)
    train(HARD / "empty-documents.ldac", SMALL, out="ldac.h5")
    triples = [f"{d + 1} {w + 1} {counts[d, w]}" for d, w in zip(*np.nonzero(counts), strict=True)]
    by_word = [f"{d + 1} {w + 1} {counts[d, w]:.3e}" for w, d in zip(*np.nonzero(counts.T), strict=True)]
    Path("uci.gz").write_bytes(gzip.compress("\r\n".join(["\ufeff60", "24", str(len(triples)), *triples]).encode()))
    Path("market.mtx").write_text(
        "\n".join(["%%MatrixMarket matrix coordinate real general", "% made", f"60 24 {len(triples)}", *by_word, ""])
    )
    Path("parts").mkdir()
    write_ldac("parts/1.ldac", counts[:31])
    write_ldac("parts/2.ldac", counts[31:])
    for data in ("uci.gz", "market.mtx", "parts"):
        train(data, SMALL, ranks=4)
        assert bits("run.h5") == bits("ldac.h5")
    Path("market.mtx").write_text(Path("market.mtx").read_text().replace(by_word[-1], ""))
    assert f"promises {len(triples)} entries" in refusal("evaluate run.h5 --data market.mtx", ranks=2)


def test_topics_and_correlations_are_recovered():
    summary = train(CORPUS / "train.ldac.gz", "--model ctm --topics 8", ranks=2)
    truth, topics = json.loads((CORPUS / "truth.json").read_text()), stored("model/topics")
    distances = np.abs(np.array(truth["topics"])[:, None, : topics.shape[1]] - topics).sum(2) / 2
    _, match = linear_sum_assignment(distances)
    assert distances[range(8), match].max() < 0.2
    assert stored("model/topic_correlations")[np.ix_(match, match)] == pytest.approx(
        np.array(truth["topic_correlations"]), abs=0.15
    )
    assert {frozenset(each["topics"]) for each in summary["correlations"][:4]} == set(
        map(frozenset, match.reshape(4, 2) + 1)
    )
    assert sum(topic["share"] for topic in summary["topics"]) == pytest.approx(1)


def test_simulate_makes_the_corpus_in_data():
    lgm("simulate --model ctm --topics 8 --words 400 --length 80 --rows 200 --first-row 1500 --out test.ldac", ranks=3)
    assert np.array_equal(read_ldac(Path("test.ldac"), 400), read_ldac(CORPUS / "test.ldac.gz", 400))


@pytest.mark.parametrize("objective", ["elbo", "direct"])
def test_the_objectives_of_the_mean_never_learn_sigma(objective):
    train(HARD / "empty-documents.ldac", SMALL, out="collapsed.h5")
    train(HARD / "empty-documents.ldac", SMALL, "--objective", objective)
    for name in ("model/topics", "model/prior_covariance"):
        assert np.array_equal(stored(name), stored(name, "collapsed.h5"))
    assert not np.allclose(stored("documents/mean"), stored("documents/mean", "collapsed.h5"), atol=0.01)


def test_init_continues_or_holds_a_model():
    train(HARD / "empty-documents.ldac", SMALL, out="first.h5")
    train(write_ldac("one.ldac", [3, 0, 1]), "--init first.h5 --fix all")
    assert np.array_equal(stored("model/topics"), stored("model/topics", "first.h5")) and stored("q/mean").shape == (2,)
    train(HARD / "unseen-words.ldac", "--init first.h5 --fix prior")
    assert np.array_equal(stored("model/prior_covariance"), stored("model/prior_covariance", "first.h5"))
    assert stored("model/topics", "first.h5")[:, 22].sum() == 0 < stored("model/topics")[:, 22].sum()


@pytest.mark.parametrize("ranks", [1, 4])
def test_hard_inputs(ranks):
    summary = train(HARD / "empty-documents.ldac", SMALL, ranks=ranks)
    assert (summary["tokens"], summary["empty_documents"], summary["rows"]) == (2280, 3, 60)
    assert {word for topic in summary["topics"] for word in topic["top_words"]} <= set(
        (HARD / "vocab.txt").read_text().split()
    )
    found = predict(HARD / "empty-documents.ldac", ranks=ranks)
    assert found["tokens"].tolist() == read_ldac(HARD / "empty-documents.ldac", 24).sum(1).tolist()
    logits = np.random.default_rng(0).multivariate_normal(
        stored("model/prior_mean"), stored("model/prior_covariance"), 100_000
    )
    theta = np.exp(logits[:, 0]) / (1 + np.exp(logits).sum(1))
    assert found["topic1_mean"][[0, 30, 59]] == pytest.approx(theta.mean(), abs=0.01)
    assert found["topic1_sd"][[0, 30, 59]] == pytest.approx(theta.std(), abs=0.01)
    scores = evaluate(HARD / "unseen-words.ldac", ranks=ranks)
    assert (scores["held_out_tokens"] + scores["observed_tokens"], scores["dropped_tokens"]) == (160, 3)
    assert 1 < scores["perplexity"] == pytest.approx(math.exp(scores["risk_bayes"]))
    message = refusal("train --out new.h5 --data", HARD / "word-out-of-range.ldac", SMALL, ranks=ranks)
    assert ".ldac:3: the word is '24'" in message and "has 24 words" in message
    message = refusal("train --out new.h5 --data", HARD / "tfidf.mtx", SMALL, ranks=ranks)
    assert "tfidf.mtx:3: " in message and "whole counts" in message


@pytest.mark.parametrize(
    "options, words",
    [
        ("--model ctm --likelihood poisson", "--likelihood does not apply"),
        ("--model ctm --fix all", "--topics-init"),
        ("--model ctm --topics 4 --topics-init beta.txt", "has 3 rows"),
        ("--model ctm --topics 3 --prior-covariance beta.txt", "2 x 2"),
        ("--topics 3", "--model ctm"),
    ],
)
def test_bad_usage(given, options, words):
    assert words in refusal("train --out run.h5 --data", HARD / "empty-documents.ldac", options, ranks=2)


@needs_shared
def test_ap_is_split_as_the_scorer_splits_it_and_beats_2600():
    train(SHARED / "ap/docword.train.txt", "--model ctm")
    scores = evaluate(SHARED / "ap/docword.test.txt")
    assert (scores["held_out_tokens"], scores["observed_tokens"], scores["dropped_tokens"]) == (23328, 23710, 266)
    assert scores["perplexity"] < 2600


def test_no_topic_outgrows_the_equal_shares_of_the_truth():
    lgm("simulate --model ctm --topics 20 --rows 2000 --seed 3 --out corpus.ldac")
    train("corpus.ldac", "--model ctm --topics 20")
    assert stored("model/topic_shares") == pytest.approx(np.full(20, 0.05), rel=0.15)


@needs_shared
@pytest.mark.slow
def test_topics_are_as_coherent_as_those_of_tomotopy():
    """Its LDA has a mean NPMI of 0.157 over five seeds."""
    options = "--model ctm --topics 20 --text text --seed"
    runs = [train(SHARED / "sotu/passages.csv.gz", options, seed) for seed in range(5)]
    assert np.mean([topic["coherence"] for run in runs for topic in run["topics"]]) > 0.157
