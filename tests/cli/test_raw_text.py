"""Topic models of raw text, with covariates, and with a compact covariance."""

import gzip
import json
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from program import (
    ROOT,
    SHARED,
    evaluate,
    lgm,
    needs_shared,
    one_build,
    predict,
    refusal,
    stored,
    train,
)
from scipy import optimize, stats
from test_topics import CORPUS, bits

import lgm as package

sys.path.append(str(ROOT / "tests/benchmarks"))
import topic_recovery  # noqa: E402

TEXT = "--model ctm --topics 3 --text text"
WITH_COVARIATES = f"{TEXT} --formula '~ party + s(year, k = 5)' --id name"


def vocabulary():
    return [word.decode() for word in stored("model/word")]


@pytest.fixture
def table():
    """Party b favours the words that start with b, and the years those that start with c."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"name": [f"=doc{k}" for k in range(300)], "party": random.choice(["a", "b"], 300)})
    table["year"] = random.uniform(1950, 2020, 300).round(2)
    logits = random.normal(size=(300, 3)) + np.c_[np.zeros(300), table.party == "b", (table.year - 1985) / 35]
    words = [first + second for first in "abc" for second in ["é", "ß", "xx", "yy", "zz", "qq", "kk", "ww"]]
    chances = np.exp(logits).repeat(8, axis=1)
    table["text"] = [', "the"\n'.join(random.choice(words, 40, p=each / each.sum())).title() for each in chances]
    table.loc[7, "text"] = "The, and 1984."
    table.to_csv("rows.csv", index=False)
    return table


def test_the_rules_of_a_word():
    lines = [
        "Straße STRASSE e\u0301te\u0301 été, ﬁne ΣΟΦΟΣ σοφος",
        "",
        "nation’s o'clock don’t co\u00adop B52 1984 x a_b",
    ]
    Path("lines.txt").write_text("\r\n".join(lines))
    summary = train("lines.txt", "--model ctm --topics 2 --lines", ranks=2)
    assert vocabulary() == ["b52", "coop", "fine", "nation", "o'clock", "strasse", "été", "σοφοσ"]
    assert (summary["empty_documents"], predict("lines.txt")["tokens"].tolist()) == (1, [7, 0, 4])
    Path("lines.txt").write_text("runs running the\nrunner runs rare\nthe runs of dogs\nthe runner, a dog\n")
    Path("stop.txt").write_text("\ufeffRunner\r\nof\r\n")
    train("lines.txt", "--model ctm --topics 2 --lines --stem english --stop-words stop.txt --min-df 2")
    assert vocabulary() == ["dog", "run", "the"]
    Path("stop.txt").unlink()
    assert predict("lines.txt")["tokens"].tolist() == [3, 1, 3, 2]
    train("lines.txt", "--model ctm --topics 2 --lines --stop-words none --min-df 1 --max-df 0.5")
    assert vocabulary() == ["dog", "dogs", "of", "rare", "runner", "running"]


@settings(derandomize=True, deadline=None, database=None, max_examples=8)
@given(st.lists(st.text("qZé7' -", max_size=30), min_size=3, max_size=30))
def test_the_tokens_are_those_of_a_regular_expression(texts):
    texts = [*texts, "qq zz"]
    found = [re.findall(r"[qzé7]+(?:'[qzé7]+)*", text.casefold()) for text in texts]
    found = [[word for word in words if len(word) > 1 and re.search("[qzé]", word)] for words in found]
    fitted = package.fit(None, texts, model="ctm", topics=2)
    assert fitted.topics.word.values.tolist() == sorted(Counter(word for words in found for word in words))
    assert fitted.predict(texts).tokens.tolist() == [len(words) for words in found]


@pytest.mark.parametrize("form", ["full", "compact"])
def test_the_bits_are_the_same_from_the_raw_text_on(table, form):
    options = f"{WITH_COVARIATES} --document-covariance {form} --test rows.csv"
    summary = train("rows.csv", options, out="whole.h5")
    Path("parts").mkdir()
    table[:111].to_csv("parts/1.csv", index=False)
    Path("parts/2.csv.gz").write_bytes(gzip.compress(table[111:].to_csv(index=False, sep=";").encode("utf-8-sig")))
    train("parts", options, "--max-iterations 2 --threads 2", ranks=3)
    assert predict("rows.csv")["topic3_mean"].std() > 0
    for ranks, stop in ((2, 4), (1, summary["iteration"] - 4), (4, 999)):
        resumed = json.loads(lgm(f"resume run.h5 --json --max-iterations {stop}", ranks=ranks).stdout)
    assert bits("run.h5") == bits("whole.h5") and resumed["topics"] == summary["topics"]
    found = predict("rows.csv", "--id name", ranks=3)
    assert found["name"].tolist() == ["'" + name for name in table.name] and found["tokens"][7] == 0
    exemplars = package.open("run.h5").exemplars
    assert exemplars.id.tolist() == table.name[exemplars.document - 1].tolist()


@one_build
@pytest.mark.parametrize("form", ["full", "compact"])
def test_the_estimator_gives_the_bits_of_the_program(table, form):
    train("rows.csv", f"{WITH_COVARIATES} --document-covariance {form}")
    estimator = package.TopicModel(topics=3, formula="~ party + s(year, k = 5)", document_covariance=form)
    shares = estimator.fit_transform(table.text, metadata=table[["party", "year"]])
    assert np.array_equal(estimator.components_, stored("model/topics"))
    assert shares[:, 0].tolist() == predict("rows.csv", ranks=3)["topic1_mean"].tolist()


def test_covariates_set_the_prior_and_have_effects(table):
    summary = train("rows.csv", WITH_COVARIATES)
    topic = {each["top_words"][0][0]: f"topic{each['topic']}" for each in summary["topics"]}
    run = package.open("run.h5")
    contrasts = run.effects("party", contrasts=True).set_index("output")
    assert contrasts.upper[topic["b"]] < 0 and contrasts.estimate.sum() == pytest.approx(0, abs=1e-12)
    logits = run.effects("party", contrasts=True, scale="link").set_index("output").estimate
    assert logits[topic["a"]] - logits[topic["b"]] == pytest.approx(1, abs=0.35)
    # An empty document has its prior, so its prediction is the effect at its covariates.
    shares = run.effects("year", at=[1960, 2010], by="party", by_at="a").set_index("output").loc[topic["c"]]
    empty = run.predict({"text": ["", ""], "year": [1960, 2010], "party": ["a", "a"]})[f"{topic['c']}_mean"]
    assert (
        shares.estimate.tolist() == pytest.approx(empty.tolist(), abs=0.005) and shares.upper.min() < shares.lower.max()
    )
    train("rows.csv", "--init run.h5 --fix all", out="held.h5")
    assert predict("rows.csv", run="held.h5")["topic1_mean"].tolist() == predict("rows.csv")["topic1_mean"].tolist()
    chosen = json.loads(
        lgm("select --data rows.csv --out s.h5 --json", WITH_COVARIATES.replace("3", "2,3"), ranks=2).stdout
    )
    assert len(chosen["topics"]) == 3 and len(package.open("s.h5").effects("party")) == 6


def test_the_intervals_of_effects_cover_the_truth():
    covers = pd.concat(topic_recovery.effect_errors(Path.cwd(), seed, 5, 500) for seed in range(4))
    assert covers.to_numpy().mean() > 0.8


def test_the_measures_of_a_topic_are_their_definitions(table):
    topics = train("rows.csv", TEXT, "--id name", ranks=2)["topics"]
    beta, words = stored("model/topics"), np.array(vocabulary())
    frequency, exclusivity = (stats.rankdata(each, "max", axis=1) / len(words) for each in (beta, beta / beta.sum(0)))
    documents = [set(re.findall(r"\w+", text.casefold())) for text in table.text.drop(7)]
    run = package.open("run.h5")
    for k, topic in enumerate(topics):
        top = np.argsort(-beta[k])[:10]
        assert topic["exclusivity"] == pytest.approx(np.sum(1 / (0.7 / exclusivity[k] + 0.3 / frequency[k])[top]))
        frex = words[np.argsort(1 / exclusivity[k] + 1 / frequency[k], kind="stable")[:10]].tolist()
        assert topic["frex_words"] == run.frex_words().loc[k + 1].tolist() and set(frex) == set(topic["frex_words"])
        has = np.array([[word in each for word in words[top]] for each in documents], float)
        both, alone = has.T @ has / len(has), has.mean(0)
        npmi = (np.log(both / np.outer(alone, alone)) / -np.log(both))[np.triu_indices(10, 1)]
        assert topic["coherence"] == pytest.approx(npmi.mean()) == run.topic_quality.coherence[k + 1]
        weights = np.exp(np.c_[stored("documents/mean"), np.zeros(300)])
        best = int(np.argmax(weights[:, k] / weights.sum(1)))
        exemplar = json.loads(lgm("inspect run.h5 --json --data rows.csv").stdout)["topics"][k]["exemplars"][0]
        assert (exemplar["document"], exemplar["id"]) == (best + 1, f"=doc{best}")
        assert table.text[best].startswith(exemplar["excerpt"][:-3])
    run.report("report.html", "rows.csv")
    assert "FREX words" in Path("report.html").read_text() and "&quot;The&quot;" in Path("report.html").read_text()


def test_a_compact_covariance_is_near_the_full_one():
    data, test = CORPUS / "train.ldac.gz", CORPUS / "test.ldac.gz"
    train(data, "--model ctm --topics 8", out="full.h5")
    full, exact = package.open("full.h5"), train(test, "--init full.h5 --fix all", out="exact.h5")
    compact = train(test, "--init full.h5 --fix all --document-covariance compact", ranks=2)
    assert (compact["objective"] - exact["objective"]) / 200 == pytest.approx(0.1, abs=0.2)
    assert evaluate(test)["perplexity"] == pytest.approx(evaluate(test, "full.h5")["perplexity"], rel=2e-3)
    found, expected = package.open("run.h5").predict(test), full.predict(test)
    assert (found - expected).filter(like="_mean").abs().to_numpy().mean() < 0.003
    assert np.median((found / expected).filter(like="_sd")) == pytest.approx(1, abs=0.1)
    ours, theirs = (package.open(run).documents.covariance for run in ("run.h5", "exact.h5"))
    assert np.median(np.einsum("dii->di", ours) / np.einsum("dii->di", theirs)) == pytest.approx(1, abs=0.15)
    assert package.open("run.h5").draws(3, documents=[5, 1]).shape == (3, 2, 7)


def test_progress_has_one_measure_throughout():
    said = lgm("train --model ctm --topics 8 --out run.h5 --data", CORPUS / "train.ldac.gz").stderr
    assert "validation perplexity" in said and said.count("loss per token") == len(stored("trajectory/stage"))
    changes = np.flatnonzero(np.diff(stored("trajectory/stage")))
    for name in ("loss_per_token", "validation_risk_bayes"):
        assert np.nanmax(np.abs(np.diff(stored(f"trajectory/{name}"))[changes])) < 0.03


@pytest.mark.parametrize("seed", range(4))
def test_one_long_document_does_not_hide_the_topics(seed):
    faults = ROOT / "tests/data/faults"
    train(faults / "long-document.ldac", f"--model ctm --topics 4 --seed {seed}")
    distances = np.abs(np.loadtxt(faults / "long-document.topics.txt")[:, None] - stored("model/topics")).sum(2) / 2
    assert distances[optimize.linear_sum_assignment(distances)].max() < 0.1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--model ctm", "name its column in --text"),
        ("--model ctm --text body", "no column 'body', which --text needs"),
        (f"{TEXT} --lines", "give one"),
        (f"{TEXT} --min-df 999", "0 words are left"),
        (f"{TEXT} --stem klingon", "one of"),
        (f"{TEXT} --formula 'text ~ party'", "must start with ~"),
        (f"{TEXT} --formula '~ (1 | party)'", "and nothing else"),
        (f"{TEXT} --formula ~party --missing drop", "Use impute"),
        (f"{TEXT} --formula ~party --metadata short.csv", "short.csv has 5 rows, but needs one for each of the 300"),
        ("--model ctm --lines --keep-all-rows --formula ~party", "--metadata is required"),
        ("--model ctm --stem english", "only to raw text"),
        (f"{TEXT} --objective direct --document-covariance compact", "needs --objective collapsed"),
        ("--formula 0~year", "needs a column"),
    ],
)
def test_bad_usage(table, options, words):
    table[:5].to_csv("short.csv", index=False)
    assert words in refusal("train --out run.h5 --data rows.csv", options)


def test_another_encoding_is_named_and_then_gives_the_same(table):
    table.to_csv("latin.csv", index=False, encoding="cp1252")
    assert "latin.csv:2: column 'text' is not UTF-8" in refusal("train --out run.h5 --data latin.csv", TEXT, ranks=2)
    assert train("latin.csv", TEXT, "--encoding cp1252")["objective"] == train("rows.csv", TEXT)["objective"]


@needs_shared
def test_a_table_beside_a_bag_of_words():
    folder = SHARED / "poliblog"
    train(
        folder / "train.mtx.gz",
        "--model ctm --topics 4 --tolerance 1e-2 --formula ~rating --metadata",
        folder / "train.meta.csv",
    )
    assert "--metadata is required" in refusal("evaluate run.h5 --data", folder / "test.mtx.gz")
    words = "evaluate run.h5 --json --data", folder / "test.mtx.gz", "--metadata", folder / "test.meta.csv"
    assert json.loads(lgm(*words).stdout)["perplexity"] < 1400


def test_a_table_where_lines_or_counts_are_expected(table):
    assert "For a table, give --text" in refusal("train --model ctm --topics 2 --lines --data rows.csv --out run.h5")
    train("rows.csv", "--model ctm --topics 2 --lines --keep-all-rows")
    assert len(predict("rows.csv", "--text text")["tokens"]) == 300
    with pytest.raises(package.InputError, match="column 'text' is no count"):
        package.TopicModel().fit(table[["text"]])


def test_inputs_that_could_be_misread(table):
    Path("vocab.txt").write_text("axx\nabsent\ncxx\n")
    assert (
        "1 of its words, such as 'absent'" in lgm("train --data rows.csv --vocab vocab.txt --out run.h5", TEXT).stderr
    )
    from_files = package.fit(None, ["rows.csv"], model="ctm", topics=2, text="text")
    assert from_files.rows == len(from_files.predict(["rows.csv"])) == 300
    assert package.TopicModel(topics=2, formula="~ party").fit(table.text, metadata=table).run_.rows == 300
    with pytest.raises(package.InputError, match="row 1: column 'name' .* too large"):
        package.fit(None, table.assign(name=2.0**60), model="ctm", text="text", id="name")
