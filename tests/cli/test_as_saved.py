"""A table as people save it gives the clean file's result, or a message that names the cause."""

import csv
import gzip
import json
import re
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from program import (
    SHARED,
    coefficients,
    lgm,
    needs_shared,
    predict,
    read_table,
    refusal,
    result_bits,
    train,
    write_table,
)

CLEAN = """when,dose,income,site,smoker,y
2024-01-15,1.5,12000.5,north,TRUE,0.31
2024-02-03,2.25,45000,south,FALSE,-1.25
2024-03-20,0.125,1250,café,TRUE,2.5
2024-11-05,3,98000.25,north,FALSE,0.75
2024-12-24,-0.5,3100,south,TRUE,1.125
2024-06-07,1.75,7600,café,FALSE,-0.2
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
THOUSANDS = re.sub(r"\b(\d+)(\d{3})\b(?!-)", r"\1,\2", CLEAN.replace(",", "\t"))


def with_index(name, first):
    return "".join(f"{name if k == 0 else k - 1 + first},{line}\n" for k, line in enumerate(CLEAN.splitlines()))


def save(content):
    Path("saved.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return "saved.csv"


SAME = {
    "decimal commas": (SEMICOLONS, ""),
    "title": ("Trial 7, by site\n\n" + CLEAN, ""),
    "padded title": ("Trial 7;;;;;\nExported;2024-01-01;;;;\n;;;;;\n" + SEMICOLONS, ""),
    "sep line": ("sep=;\n" + SEMICOLONS, ""),
    "title with a quote": ('The 5" trial\n' + CLEAN, "--skip-rows 1"),
    "title with a quote, unasked": ('The 5" trial\n' + CLEAN, ""),
    "blank rows": (CLEAN.replace("\n", "\n \n") + ",,,,,\n\n,,,,,\n", ""),
    "trailing delimiter": (CLEAN.replace("\n", ",\n"), ""),
    "trailing delimiter below the header": (CLEAN.replace("\n", ",\n").replace("y,\n", "y\n"), ""),
    "pandas index": (with_index("", 0), ""),
    "pandas index, saved twice": (with_index("Unnamed: 0", 0), ""),
    "R row names, saved twice": (with_index("X", 1), ""),
    "capitals": (CLEAN.replace("dose", "Dose").replace(",y", ",Y").replace("TRUE", "true"), ""),
    "decomposed accent": (CLEAN.replace("é", unicodedata.normalize("NFD", "é"), 1), ""),
    "times": (re.sub(r"(-\d\d),", r"\1T01:00:00+01:00,", CLEAN), ""),
    "spaces": (CLEAN.replace(",", " "), ""),
    "numpy": ("# " + CLEAN, ""),
    "numpy with spaces": ("# " + CLEAN.replace(",", " "), "--delimiter space"),
    "thousands": (THOUSANDS, "--decimal ."),
    "windows-1252": (CLEAN.encode("cp1252"), "--encoding windows-1252"),
    "utf-16": (gzip.compress(CLEAN.encode("utf-16")), "--encoding utf-16"),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The run of the clean file, and its predictions."""
    folder = tmp_path_factory.mktemp("clean")
    (folder / "rows.csv").write_text(CLEAN)
    lgm("train --data rows.csv --target y --out run.h5", cwd=folder)
    lgm("predict run.h5 --data rows.csv --out predictions.csv", cwd=folder)
    return folder / "run.h5", read_table(folder / "predictions.csv")["mean"].tolist()


@pytest.mark.parametrize("name", SAME)
def test_the_clean_result(name, clean):
    (content, options), (run, expected) = SAME[name], clean
    train(save(content), "--target y", options, ranks=4)
    assert result_bits("run.h5") == result_bits(run)
    assert predict("saved.csv", options, run=run)["mean"].tolist() == expected


REFUSED = {
    "thousands": (THOUSANDS, ":2: column 'income'", "--decimal"),
    "windows-1252": (CLEAN.encode("cp1252"), ":4: column 'site'", "--encoding"),
    "utf-16": (CLEAN.encode("utf-16"), ":1: ", "--encoding"),
    "title that starts with a quote": ('"5 trials\n' + CLEAN, ":1: ", "--skip-rows"),
    "a stray quote far down": (CLEAN + CLEAN.split("\n", 1)[1] * 6000 + 'x"y\n', ":36008: ", "--quotes"),
    "no header": ("1,2\n3,4\n", ":1: ", "names its columns"),
    "two delimiters": ("dose, mg;y\n1,5;2\n2,5;3\n", ":1: ", "--delimiter"),
    "unquoted decimal commas": ("dose,y\n1,5,2\n2,5,3\n", ":2: ", "3 fields"),
    "day first": (re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", CLEAN), ":2: column 'when'", "2024-01-31"),
    "no such day": (CLEAN.replace("02-03", "02-30"), ":3: column 'when'", "ISO"),
    "typo": (CLEAN.replace("2.25", "2.2S"), ":3: column 'dose'", "--categorical"),
    "currency": (re.sub(r",(\d{4,})", r",$\1", CLEAN), ":2: column 'income'", "plain number"),
    "two spellings": (CLEAN.replace("north", "North", 1), ":5: column 'site'", "which looks like 'North'"),
    "totals": (with_index("", 0) + "Total,2024-06-07,9,9,north,TRUE,9\n", ":8: ", "the last row starts with 'Total'"),
    "open quote": (CLEAN.replace("south", '"south', 1), ":3: column 4", "quote"),
    "identifier": ("who,y\n" + "".join(f"p{k},{k}\n" for k in range(30)), ":2: column 'who'", "identifier"),
    "too many columns": ("," * 200_000 + "y\n", ":1: ", "100000 columns"),
    "too long a line": (gzip.compress(b"y\n1\n" + b"1" * 70_000_000, 1), ":3: ", "64 MB"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_message_names_the_cause(name):
    content, place, cause = REFUSED[name]
    message = refusal("train --target y --out run.h5 --data", save(content), ranks=4)
    assert f"saved.csv{place}" in message and cause in message


@pytest.mark.parametrize(
    "content, words",
    [
        (CLEAN + "2024-06-07,1,1,north,TRUE,NA\n", "1 in 'y'. Rows dropped: 1"),
        (CLEAN.replace("FALSE", "TRUE"), "'smoker' is constant"),
        (with_index("id", 100), "'id' looks like a row index"),
        (CLEAN, "6 rows; target y\n     5 features: when (a time, in days), dose, income, site (3 categories), smoker"),
    ],
)
def test_train_says_what_it_understood(content, words):
    assert words in lgm("train --target y --missing drop --out run.h5 --data", save(content), ranks=2).stderr


def test_a_date_is_a_number_of_days():
    days = np.datetime64("2023-12-20") + np.arange(40)
    summary = train(
        write_table("data.csv", when=days.astype(str), y=3.0 * np.arange(40) + np.arange(40) % 2 / 100), "--target y"
    )
    assert coefficients(summary)[1] == pytest.approx(3, abs=1e-3)


def test_labels_match_across_spellings_and_every_row_gets_a_prediction():
    train(save(CLEAN), "--target smoker --features dose --likelihood probit --missing drop")
    expected = predict("saved.csv")["log_density"]
    found = predict(save(CLEAN.replace("TRUE", "1").replace("FALSE", "False").replace("2.25", "")), ranks=3)[
        "log_density"
    ]
    assert np.isnan(found[1]) and np.delete(found, 1).tolist() == np.delete(expected, 1).tolist()


@pytest.mark.parametrize("ranks", [2, 7])
def test_quoted_line_ends_across_byte_ranges(ranks):
    random = np.random.default_rng(0)
    notes = np.array(['1,"2",3\n' * 900, "", "4,5,6\r\n7,8,9\n"])[random.integers(3, size=900)]
    x, y = random.normal(size=(2, 900))
    train(write_table("clean.csv", x=x, y=y), "--target y", out="clean.h5")
    data = write_table("notes.csv", x=x, note=notes, y=y)
    Path("notes.gz").write_bytes(gzip.compress(data.read_bytes()))
    for each in (data, "notes.gz"):
        train(each, "--target y --ignore note", ranks=ranks)
        assert result_bits("run.h5") == result_bits("clean.h5")
    data.write_bytes(data.read_bytes() + b"1,,oops\r\n")
    line = data.read_bytes().count(b"\n")
    assert f"notes.csv:{line}: column 'y'" in refusal("evaluate run.h5 --data", data, ranks=ranks)


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("csv-spectrum/*.csv")), ids=lambda path: path.stem)
def test_csv_spectrum(path):
    train(save("target\n1\n2\n"), "--target target")
    expected = json.loads(path.with_suffix(".json").read_text())
    for name in expected[0]:
        lgm("predict run.h5 --out ids.csv --data", path, "--id", name, ranks=2)
        with open("ids.csv", newline="") as file:
            assert [row[name] for row in csv.DictReader(file)] == [row[name] for row in expected]


def test_rows_of_bare_delimiters_are_skipped_in_training_and_named_in_predicting(clean):
    train(save(CLEAN.replace("\n", "\n,,,,,\n")), "--target y", ranks=4)
    assert result_bits("run.h5") == result_bits(clean[0])
    assert "saved.csv:2: column 'when' is missing, as the whole row is blank" in refusal(
        "predict run.h5 --out p.csv --data saved.csv"
    )
    assert "saved.csv:2: a blank row is skipped" in lgm("convert --data saved.csv --out converted.h5").stderr


def test_predict_copies_an_index():
    summary = lgm("train --out run.h5 --target y --likelihood probit --data", save("x,y\n1,no\n2,Yes\n3,no\n"))
    assert "positive class is 'Yes'" in summary.stderr
    lgm("predict run.h5 --id '' --missing drop --out p.csv --data", save(",x\na,1\n,\nb,2\n"))
    assert read_table("p.csv")["index"].tolist() == ["a", "", "b"]


def test_a_held_model_refuses_a_category_that_has_no_coefficient():
    train(save(CLEAN), "--target y", out="first.h5")
    assert ":3: column 'site' is 'west'" in refusal(
        "train --init first.h5 --fix all --out run.h5 --data", save(CLEAN.replace("south", "west"))
    )
