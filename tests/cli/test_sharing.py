"""Work that the ranks divide: reading, the dictionaries of levels, a GP's step, and the documents to predict."""

import gzip
import json
import os
import resource
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from program import (
    FLIGHTS,
    await_line,
    head,
    lgm,
    limited,
    predict,
    ranks_of,
    refusal,
    result_bits,
    start,
    train,
    unsanitized,
    write_table,
)

DELAY = "--target arr_delay --ignore late --model gp"


def levels(run="run.h5"):
    with h5py.File(run) as file:
        return {column["name"]: column["levels"] for column in json.loads(file["schema"].attrs["columns"])}


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_many_levels_and_segments_are_read_alike_on_any_ranks(name):
    """Some levels lie on one rank and others on all, and the ranks' lines differ in length."""
    random, count = np.random.default_rng(0), 150_000
    user = np.sort(random.integers(5000, size=count))
    film = np.char.add(random.choice(["", "f", "F-", "é"], count), random.integers(60, size=count).astype(str))
    plain = write_table("plain.csv", user=user, film=film, y=(random.normal(size=count) + user % 3).round(3))
    Path(name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(plain.read_bytes()))
    options = "--formula 'y ~ (1 | user) + (1 | film)' --max-iterations 2"
    train(plain, options, out="alone.h5")
    assert levels("alone.h5")["user"] == list(map(str, np.unique(user)))
    for ranks in (2, 7):
        train(name, options, ranks=ranks)
        assert levels() == levels("alone.h5") and result_bits("run.h5") == result_bits("alone.h5")


@pytest.mark.slow
def test_too_many_levels_are_refused_though_no_rank_has_so_many():
    Path("rows.csv").write_text("g,y\n" + "".join(f"{k},{k % 7}\n" for k in range(4_000_001)))
    assert "over 4000000 categories" in refusal("train --data rows.csv --formula 'y ~ (1 | g)' --out run.h5", ranks=2)


@pytest.mark.parametrize("options", ["--inducing 530", "--inducing 300 --objective joint --block-rows 500"])
def test_the_ranks_share_a_gps_step_and_change_no_bit(options):
    data, options = head(FLIGHTS / "train.csv.gz", 10000), f"{DELAY} {options}"
    train(data, options, "--max-iterations 2", out="alone.h5")
    train(data, options, "--max-iterations 1 --threads 2", ranks=3)
    lgm("resume run.h5 --max-iterations 2", ranks=11)
    assert result_bits("run.h5") == result_bits("alone.h5")


def test_a_signal_to_one_rank_stops_a_shared_step():
    data, options = head(FLIGHTS / "train.csv.gz", 10000), f"{DELAY} --inducing 600 --max-iterations 3"
    train(data, options, out="whole.h5")
    with start("train --out run.h5 --data", data, options, ranks=3) as job:
        await_line(job, "hyperparameters")
        os.kill(ranks_of(job)[2], signal.SIGTERM)
        messages = job.stderr.read()
        assert job.wait() == 75, messages
    lgm("resume run.h5", ranks=2)
    assert result_bits("run.h5") == result_bits("whole.h5")


@pytest.fixture
def documents():
    """Every form takes several segments of a megabyte. Some documents are empty, the last one too."""
    random = np.random.default_rng(0)
    counts = random.poisson(random.dirichlet(np.ones(2), 1100) @ random.gamma(1, 2, (2, 400)))
    counts[[0, 500, -1]] = 0
    return counts


def as_ldac(counts):
    rows = ([f"{word}:{row[word]}" for word in np.flatnonzero(row)] for row in counts)
    return "".join(f"{len(pairs)} {' '.join(pairs)}\n" for pairs in rows)


def as_uci(counts, order):
    places = np.argwhere(counts) if order == "by document" else np.argwhere(counts.T)[:, ::-1]
    lines = (f"{document + 1} {word + 1} {counts[document, word]}\n" for document, word in places)
    return "{}\n{}\n{}\n".format(*counts.shape, len(places)) + "".join(lines)


def test_streamed_counts_give_one_result_in_any_form_and_on_any_ranks(documents):
    write_table("meta.csv", name=[f"d{k}" for k in range(len(documents))], x=np.arange(len(documents)) % 5)
    Path("all.ldac").write_text(as_ldac(documents))
    train("all.ldac", "--model ctm --topics 2 --formula '~ x' --metadata meta.csv --max-iterations 12")
    options = "--metadata meta.csv --id name"
    expected = predict("all.ldac", options)
    assert np.array_equal(expected["tokens"], documents.sum(axis=1)) and expected["name"][-1] == "d1099"
    whole = Path("predictions.csv").read_text()
    Path("sorted.txt.gz").write_bytes(gzip.compress(as_uci(documents, "by document").encode(), 1))
    Path("unsorted.txt").write_text(as_uci(documents, "by word"))
    Path("a.ldac").write_text(as_ldac(documents[:300]))
    Path("b.txt").write_text(as_uci(documents[300:], "by document"))
    for files, ranks in [("all.ldac", 3), ("sorted.txt.gz", 2), ("unsorted.txt", 3), ("a.ldac b.txt", 2)]:
        lgm("predict run.h5 --out predictions.csv --data", files, options, ranks=ranks)
        assert Path("predictions.csv").read_text() == whole, files


def test_streamed_text_gives_what_its_counts_do(documents):
    words = np.array(["".join("w" + chr(97 + int(digit)) for digit in f"{k:03}") for k in range(documents.shape[1])])
    texts = [" ".join(np.repeat(words, row)) for row in documents[:400]]
    write_table("texts.csv", text=texts, name=range(len(texts)))
    Path("lines.txt").write_text("\n".join(texts) + "\n")
    train("texts.csv", "--model ctm --topics 2 --text text --min-df 1 --max-iterations 3", ranks=3)
    expected = predict("texts.csv", "--id name")
    assert np.array_equal(expected["tokens"], documents[:400].sum(axis=1))
    assert np.array_equal(expected.pop("name"), np.arange(400))
    for data, options in [("texts.csv", ""), ("lines.txt", "--lines")]:
        found = predict(data, options, ranks=3)
        assert all(np.array_equal(found[name], expected[name]) for name in expected)


@unsanitized
def test_predict_does_not_hold_a_corpus(documents):
    """Held, these entries would take 480 MB. Nearly all are of unknown words, which take no time to fit."""
    Path("some.ldac").write_text(as_ldac(documents[:20]))
    train("some.ldac", "--model ctm --topics 2 --max-iterations 2")
    Path("many.ldac").write_text(as_ldac([np.r_[3, np.zeros(399, int), np.ones(3000, int)]]) * 8000)
    found = predict("many.ldac", ranks=2, **limited(resource.RLIMIT_DATA, 350_000_000))
    assert np.array_equal(found["tokens"], np.full(8000, 3))
