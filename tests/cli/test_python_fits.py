"""lgm.fit and what its result can do."""

import datetime
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import threadpoolctl
from hypothesis import given, settings
from hypothesis import strategies as st
from manual import call, examples
from program import (
    ENVIRONMENT,
    FLIGHTS,
    ROOT,
    evaluate,
    launcher,
    one_build,
    predict,
    refusal,
    result_bits,
    running,
    train,
)
from program import lgm as program
from pyarrow import feather, parquet

import lgm
from lgm import convert

pytestmark = pytest.mark.filterwarnings("ignore::lgm.FitWarning")
FORMULA = "y ~ x + n + flag + kind + when + (1 | g)"


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    rows = 40_000  # They make more than one chunk.
    table = pd.DataFrame(
        {
            "x": random.normal(size=rows),
            "n": pd.array(random.integers(5, size=rows), "Int64"),
            "flag": random.random(rows) < 0.5,
            "kind": random.choice(["b", "a", "é"], rows),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(10**7, size=rows), "s"),
            "g": pd.Categorical(random.integers(30, size=rows)),
        }
    )
    table["y"] = table.x + table.g.cat.codes / 10 + random.normal(size=rows)
    table.loc[3, "x"] = table.loc[5, "n"] = table.loc[7, "kind"] = table.loc[9, "when"] = table.loc[35_000, "g"] = None
    table.to_csv("rows.csv", index=False)
    return table


def as_arrow(table):
    return pa.concat_tables([pa.table(table[:999]), pa.table(table[999:])])


def as_objects(table):
    zoned = table.when.dt.tz_localize("UTC").dt.tz_convert(datetime.timezone(datetime.timedelta(hours=2)))
    return dict(table.assign(when=zoned).astype(object).items()) | {"unused": [[1]] * len(table)}


@one_build
def test_every_kind_of_table_gives_the_bits_of_the_program(table, monkeypatch):
    train("rows.csv", f"--formula '{FORMULA}' --missing drop", ranks=2)
    expected = pd.DataFrame(predict("rows.csv"))
    monkeypatch.setattr(tempfile, "tempdir", "/nowhere")
    kinds = [table, as_arrow(table), pl.from_pandas(table), as_objects(table), "rows.csv"]
    for data in [*kinds, table.convert_dtypes(dtype_backend="pyarrow")]:
        before = set(Path().iterdir())
        fitted = lgm.fit(FORMULA, data, missing="drop")
        assert set(Path().iterdir()) == before
        fitted.save("python.h5", force=True)
        assert result_bits("python.h5") == result_bits("run.h5")
        assert fitted.predict(data).equals(expected)


@one_build
def test_an_opened_run_does_what_the_commands_do(table):
    train("rows.csv", f"--formula '{FORMULA}' --missing drop")
    run, text = lgm.open("run.h5"), program("inspect run.h5").stdout
    assert run.evaluate(table).to_dict() == evaluate("rows.csv")
    assert run.evaluate(table, loo=True).to_dict() == json.loads(program("evaluate run.h5 --loo --json").stdout)
    checked = json.loads(program("evaluate run.h5 --pareto-k --draws 200 --json").stdout)
    assert run.evaluate(table, pareto_k=True, draws=200).to_dict() == checked
    effects = json.loads(program("effects run.h5 --of x --by kind --at 0,1 --json").stdout)["effects"]
    assert run.effects("x", by="kind", at=[0, 1]).to_dict("records") == effects
    program("predict run.h5 --data rows.csv --draws 2 --out draws.csv")
    assert run.predict_joint(table, 2).target_draws[1, :3].values.tolist() == pytest.approx(
        pd.read_csv("draws.csv").target_draws_2[:3].tolist(), rel=1e-12
    )
    expected = predict("rows.csv", "--quantiles 0.1 --groups zero")["q0.1"][[8, 2]]
    train("rows.csv", "--formula y~1")
    assert repr(run.summary()).partition("\nwarning: ")[0] == text
    found = run.predict(table.iloc[[8, 2]].drop(columns="g"), quantiles=[0.1], groups="zero")["q0.1"]
    # A row's last digits depend on the other rows of its block.
    assert found.to_dict() == pytest.approx({8: expected[0], 2: expected[1]}, rel=1e-12)
    assert run.predict(table[:0]).empty
    run.report("report.html")
    assert "Variance components" in Path("report.html").read_text() and run.plot("coefficients").axes
    with pytest.raises(FileExistsError):
        run.save("run.h5")


@pytest.mark.parametrize("path", sorted((ROOT / "tests/formats").glob("*.h5")), ids=lambda path: path.stem)
def test_a_run_of_any_version_predicts(path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    found = lgm.open(path).predict(path.parent / ("documents.ldac" if "ctm" in path.stem else "rows.csv"))
    assert found[expected.columns].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-8)


@settings(derandomize=True, deadline=None, database=None, max_examples=10)
@given(st.permutations(["b", "10", "9", "NA", "a,b", "unused"]))
def test_a_chosen_order_of_levels_is_kept(levels):
    used = [each for each in levels if each != "unused"]
    columns = {"g": pd.Categorical(used * 4, levels, ordered=True), "y": np.arange(20.0) ** 2}
    enum = pl.DataFrame(columns | {"g": pl.Series(used * 4, dtype=pl.Enum(levels))})
    pd.DataFrame(columns).to_csv("rows.csv", index=False)
    pd.DataFrame({"column": "g", "level": levels}).to_csv("order.csv", index=False)
    expected = train("rows.csv", "--formula y~g --level-order order.csv")["coefficients"]
    assert [each["name"] for each in expected[1:]] == [f"g={each}" for each in used[1:]]
    for data in (columns, pa.table(pd.DataFrame(columns)), enum):
        assert lgm.fit("y ~ g", data).summary().json["coefficients"] == expected


def test_a_faulty_order_of_levels():
    Path("rows.csv").write_text("g,y\na,1\nb,2\n")
    for text, words in (("g,a\ng,a", "order.csv:3: column 'level' has 'a' a second"), ("h,a", "order.csv:2 needs")):
        Path("order.csv").write_text(f"column,level\n{text}\n")
        assert words in refusal("train --data rows.csv --target y --level-order order.csv --out run.h5")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, lgm.InputError, r"^the data: row 4: column 'x' is missing.\n.* missing='drop' or missing='impute'"),
        ({"family": "poisson"}, TypeError, "Try 'likelihood'"),
        ({"dof": 3}, lgm.InputError, "^dof applies only to likelihood='student-t'"),
        ({"certifiable": "no"}, TypeError, "True or False"),
        ({"test": pd.DataFrame()}, lgm.InputError, "^the test data has no columns"),
        ({"prior": pd.DataFrame()}, TypeError, "prior takes text, a number or a path"),
        ({"missing": "drop", "out": "absent/run.h5"}, lgm.InputError, "cannot write"),
        ({"missing": "drop", "weights": "--data"}, lgm.InputError, "no column '--data', which weights needs"),
    ],
)
def test_faults_are_exceptions_that_name_keywords(table, options, error, words):
    with pytest.raises(error, match=words):
        lgm.fit("y ~ x", table, **options)


@pytest.mark.parametrize("size", [1000, pytest.param(2**31 + 5, marks=pytest.mark.slow)])
def test_a_run_of_any_size_reaches_every_rank(size):
    script = f"""if True:
        from lgm import _training
        from mpi4py import MPI
        _training._BYTES_IN_MESSAGE = min(_training._BYTES_IN_MESSAGE, {size} // 2 - 3)
        image = _training._broadcast(MPI.COMM_WORLD, b"end".rjust({size}, b"x") if MPI.COMM_WORLD.rank == 0 else b"")
        assert (len(image), image.count(b"x"), image[-3:]) == ({size}, {size} - 3, b"end")
    """
    call(*launcher(2), sys.executable, "-c", script)


def test_columns_that_cannot_be_read():
    for column, words in (([[1], [2], [3]], "holds neither"), ([2.0**60, 2.0**61, 5], "may have been rounded")):
        with pytest.raises(lgm.InputError, match=words):
            lgm.fit("y ~ (1 | g)", {"g": column, "y": [1, 2, 3]})


def test_select_and_resume(table):
    chosen = lgm.select(["y ~ kind", "y ~ kind + flag + factor(g)"], table.dropna(), prior_sd=[0.001, 1])
    assert chosen.selection.chosen.tolist() == [False, False, False, True]
    options = {"missing": "drop", "likelihood": "student-t"}
    lgm.fit("y ~ x", table, out="whole.h5", **options)
    with pytest.warns(lgm.FitWarning, match="max_iterations=1"):
        lgm.fit("y ~ x", table, max_iterations=1, **options).save("run.h5")
    assert lgm.resume("run.h5", table, max_iterations=999).status == "converged"
    assert result_bits("run.h5") == result_bits("whole.h5")


def test_other_threads_run_and_the_blas_keeps_its_threads(table, capsys):
    ticks, done = [], threading.Event()
    ticker = threading.Thread(target=lambda: [ticks.append(1) for _ in iter(lambda: done.wait(0.001), True)])
    with threadpoolctl.threadpool_limits(2):
        before = threadpoolctl.threadpool_info()
        ticker.start()
        lgm.fit(None, table.dropna(), target="y", features=["x"], model="gp", inducing=32, threads=2, progress=True)
        done.set()
        assert threadpoolctl.threadpool_info() == before
    assert len(ticks) > 20 and "objective" in capsys.readouterr().err


@one_build
def test_a_fit_that_ctrl_c_stops_resumes_under_mpirun():
    flights = pd.read_csv(FLIGHTS / "train.csv.gz")[["arr_delay", "sched_dep", "distance"]]
    flights.to_csv("rows.csv", index=False)
    script = """if True:
        import signal, lgm, pandas
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            lgm.fit(None, pandas.read_csv("rows.csv"), target="arr_delay", model="gp", inducing=300, progress=True)
        except KeyboardInterrupt as stopped:
            stopped.run.save("run.h5")
    """
    with running([sys.executable, "-c", script], env=ENVIRONMENT, stderr=subprocess.PIPE) as process:
        assert "objective" in process.stderr.read(60)
        os.kill(process.pid, signal.SIGINT)
        assert process.wait() == 0
    stopped = lgm.open("run.h5")
    assert stopped.status == "stopped"
    limit = f"--max-iterations {stopped.trajectory.sizes['iteration'] + 1}"
    program("resume run.h5 --data rows.csv", limit, ranks=2)
    train("rows.csv", "--target arr_delay --model gp --inducing 300", limit, out="whole.h5")
    assert result_bits("run.h5") == result_bits("whole.h5")


def test_each_rank_gives_its_own_rows(table):
    table.to_pickle("rows.pickle")
    script = f"""if True:
        import lgm, pandas, pytest
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        own = pandas.read_pickle("rows.pickle")[[slice(100), slice(0), slice(100, None)][comm.rank]]
        lgm.fit("{FORMULA}", own, missing="drop", comm=comm).save(f"rank{{comm.rank}}.h5")
        with pytest.raises(lgm.InputError, match="rank 0: row 4"):
            lgm.fit("y ~ x", own, comm=comm)
        with pytest.raises((TypeError, lgm.InputError), match="needs to be a table"):
            lgm.fit("y ~ x", own if comm.rank else 5, comm=comm)
        own = own.dropna()
        assert lgm.GLMClassifier().fit(own[["x"]], own.y > 9 * (comm.rank == 0), comm=comm).coef_ > 1
    """
    call(*launcher(3), sys.executable, "-c", script)
    train("rows.csv", f"--formula '{FORMULA}' --missing drop")
    assert result_bits("rank0.h5") == result_bits("rank1.h5") == result_bits("run.h5")


def test_parquet_and_feather_become_the_converted_file(table, capsys):
    Path("parts").mkdir()
    arrow = pa.table(table).append_column("nested", pa.array([[1]] * len(table)))
    parquet.write_table(arrow[:30_000], "parts/part-2.parquet", row_group_size=7000)
    feather.write_feather(arrow[30_000:], "parts/part-10.feather", chunksize=3000)
    Path("parts/_SUCCESS").touch()
    convert.main("--data parts --ignore nested --out all.h5".split())
    for data, out in (("rows.csv", "run.h5"), ("all.h5", "converted.h5")):
        train(data, f"--formula '{FORMULA}' --missing drop", out=out)
    assert result_bits("converted.h5") == result_bits("run.h5")
    parquet.write_table(pa.table({"x": [1.0] * 70_000 + [1e200]}), "wild.parquet")
    for words, message in (
        ("--data parts --out all.h5", "column 'nested' is list<element: int64>. Leave it out with --ignore"),
        ("--data rows.csv --out all.h5", "cannot read rows.csv as Parquet or Feather"),
        ("--data wild.parquet --out all.h5", "wild.parquet: row 70001: column 'x' is 1e+200"),
        ("--data parts --ignore nested --out run.h5", "is a run file"),
    ):
        with pytest.raises(SystemExit, match="2"):
            convert.main(words.split())
        assert message in capsys.readouterr().err
    assert train("all.h5", "--formula y~1")["rows"] == len(table)


def test_the_examples_of_the_docs():
    Path("data").symlink_to(ROOT / "data")
    script = "".join(examples("../README.md", "python") + examples("guides/python.md", "python")[:-1])
    assert "converged" in call(sys.executable, "-c", script)
    Path("parts").mkdir()
    for rank in range(2):
        pd.read_csv(FLIGHTS / "test.csv.gz")[rank::2].to_parquet(f"parts/{rank}.parquet")
    call(*launcher(2), sys.executable, "-c", examples("guides/python.md", "python")[-1])
    assert lgm.open("shared.h5").legs.ranks.tolist() == [2]
