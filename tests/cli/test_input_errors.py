"""Bad input gets one message, status 2 and no damage, whichever rank meets it."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from program import FLIGHTS, head, lgm, predict, refusal, result_bits, train, write_table

LATE = "--target late --ignore arr_delay --likelihood logistic"


def with_field(path, line, column, text):
    lines = [each.split(",") for each in Path(path).read_text().splitlines()]
    lines[line - 1][lines[0].index(column)] = text
    Path("bad.csv").write_text("".join(",".join(each) + "\n" for each in lines))


@pytest.fixture
def data():
    return head(FLIGHTS / "train.csv.gz", 1500)


@pytest.mark.parametrize("line", [2, 800, 1501])
@pytest.mark.parametrize("column, text", [("distance", "12x"), ("distance", "inf"), ("late", "maybe"), ("late", "")])
def test_a_bad_field_is_located_and_the_old_run_is_untouched(data, line, column, text):
    Path("run.h5").write_text("an earlier run")
    with_field(data, line, column, text)
    assert f"bad.csv:{line}: column '{column}'" in refusal("train --data bad.csv --out run.h5 --force", LATE, ranks=3)
    assert Path("run.h5").read_text() == "an earlier run"
    assert sorted(each.name for each in Path().iterdir()) == ["bad.csv", "head.csv", "run.h5"]


@pytest.mark.parametrize(
    "options, words",
    [
        ("--data absent.csv --target late", "absent.csv"),
        ("--data head.csv --target lat", "head.csv:1: there is no column 'lat'"),
        ("--data head.csv --target late --test absent.csv", "absent.csv"),
        ("--data cut.csv.gz --target late", "cut short"),
        ("--data head.csv --targ late", "--targ"),
        ("--data head.csv --target late --eta -1", "--eta"),
        ("--data head.csv --target late --inducing 5", "--model gp"),
        ("--data head.csv --target late --model gp --kernel 'rbf(day'", "--kernel"),
        ("--data head.csv --target late --model gp --objective joint --likelihood probit", "closed form"),
        ("--data head.csv --target late --objective surrogate --likelihood poisson", "convex bound"),
        ("--data head.csv --target late --loss brier", "two classes"),
        ("--data head.csv --target late --likelihood poisson --transform asinh", "real-valued"),
    ],
)
def test_bad_usage(data, options, words):
    Path("cut.csv.gz").write_bytes(gzip.compress(data.read_bytes())[:9000])
    assert words in refusal("train --out run.h5", options, ranks=2)
    assert not Path("run.h5").exists()


def test_a_run_is_never_replaced_by_accident(data):
    train(data, LATE, "--max-iterations 1")
    before = Path("run.h5").read_bytes()
    assert "--force" in refusal("train --out run.h5 --data", data, LATE, ranks=2)
    assert "--eta differs" in refusal("train --out run.h5 --resume --eta 2 --data", data, LATE)
    with_field(data, 700, "distance", "1")
    assert "is not the data" in refusal("resume run.h5 --max-iterations 9 --data bad.csv", ranks=2)
    assert "run.h5" in refusal("predict run.h5 --out run.h5 --data", data)
    assert Path("run.h5").read_bytes() == before
    Path("run.h5").write_bytes(before[: len(before) // 2])
    assert "damaged" in refusal("inspect run.h5", ranks=2)


def test_a_config_file_is_the_command_line(data):
    train(data, LATE, "--eta 2", out="typed.h5")
    Path("run.conf").write_text("# flights\ntarget = late\nignore = arr_delay\nlikelihood = logistic\neta = 9\n")
    train(data, "--config run.conf --eta 2")
    assert result_bits("run.h5") == result_bits("typed.h5")
    Path("run.conf").write_text("target = late\nobjectiv = direct\n")
    assert "run.conf:2" in refusal("train --config run.conf --out new.h5 --data", data)


@settings(max_examples=15, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    mark=st.sampled_from(["", "\ufeff"]),
    field=st.sampled_from(["{}", '"{}"', " {} "]),
    tail=st.integers(0, 3),
    zipped=st.booleans(),
)
def test_how_a_file_is_saved_changes_nothing(ending, mark, field, tail, zipped):
    if not Path("clean.h5").exists():
        train(head(FLIGHTS / "train.csv.gz", 50), LATE, out="clean.h5")
    lines = [",".join(map(field.format, line.split(","))) for line in Path("head.csv").read_text().splitlines()]
    saved = (mark + ending.join(lines) + ending * tail).encode()
    Path("saved.csv").write_bytes(gzip.compress(saved) if zipped else saved)
    train("saved.csv", LATE)
    assert result_bits("run.h5") == result_bits("clean.h5")


def test_text_that_we_copy_stays_text():
    ids = ["=1+1", "007", 'a "b", c', "@x"]
    data = write_table("data.csv", id=ids, x=np.arange(4.0), y=[0.1, 0.9, 2.2, 3])
    train(data, "--target y --ignore id")
    assert predict(data, "--id id", ranks=2)["id"].tolist() == ["'=1+1", "007", 'a "b", c', "@x"]
    assert predict(data, "--id id --raw-ids")["id"].tolist() == ids
    assert "--raw-ids applies only" in refusal("predict run.h5 --id id --raw-ids --out p.h5 --data", data)


def test_every_command_has_help_with_examples():
    for name in ("train", "resume", "predict", "evaluate", "inspect", "convert", "simulate"):
        assert name in lgm("--help").stdout
        assert f"lgm {name} " in lgm(name, "--help").stdout.split("Examples:")[1]
