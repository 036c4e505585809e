"""Files of netCDF, AnnData, pandas, h5py, R and the compressors are read as their writers would, or refused."""

import bz2
import json
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from program import FAULTS, coefficients, evaluate, lgm, predict, read_table, refusal, result_bits, train, write_table

CLEAN = pd.read_csv(FAULTS / "clean.csv", converters={"x": float, "y": float})
TRAIN = "train --target y --out run.h5 --data"


def assert_same_run(data, table, options="", reading=""):
    """`table` is what the writer's own reader makes of `data`."""
    table.to_csv("expected.csv", index=False)
    options += f" --target y --missing drop --features {','.join(table.columns.drop('y'))}"
    train("expected.csv", options, out="expected.h5")
    train(data, options, reading, ranks=2)
    assert result_bits("run.h5") == result_bits("expected.h5")


@pytest.mark.parametrize("name", ["fill.nc", "packed.nc"])
def test_netcdf_is_decoded_as_xarray_does(name):
    assert_same_run(FAULTS / name, xr.load_dataset(FAULTS / name).to_dataframe())
    assert "1 feature: x" in lgm(TRAIN, FAULTS / name, "--force --missing drop").stderr


def test_netcdf_times_are_dates_whatever_their_origin():
    table = CLEAN[["x", "y"]].assign(t=pd.date_range("2024-01-01", periods=300, freq="7h"))
    for name, units in (("early.nc", "hours since 2020-01-01"), ("late.nc", "seconds since 2024-02-01")):
        table.to_xarray().to_netcdf(name, encoding={"t": {"units": units}}, engine="h5netcdf")
    assert_same_run("early.nc", table)
    assert evaluate("late.nc") == evaluate("expected.csv")


def test_anndata_categories_and_masks():
    assert_same_run(FAULTS / "cells.h5ad", CLEAN, reading="--datasets obs --ignore _index")
    with h5py.File(shutil.copyfile(FAULTS / "cells.h5ad", "masked.h5ad"), "r+") as file:
        counts = file.create_group("obs/n")
        counts.attrs["encoding-type"] = "nullable-integer"
        counts["values"], counts["mask"] = np.arange(300) % 7, np.arange(300) % 10 == 0
    expected = CLEAN.assign(n=np.where(np.arange(300) % 10 == 0, np.nan, np.arange(300) % 7))
    assert_same_run("masked.h5ad", expected, reading="--datasets obs")


def test_pandas_categories_and_missing_times():
    assert_same_run(FAULTS / "pandas-categories.h5", CLEAN.assign(g=CLEAN["g"].mask(CLEAN.index % 30 == 0)))
    with h5py.File(FAULTS / "pandas-nat.h5") as file:
        table = pd.DataFrame(file["df/table"][()]).drop(columns="index")
    table["t"] = table["t"].to_numpy().view("datetime64[ns]")
    assert table["t"].isna().sum() == 1
    assert_same_run(FAULTS / "pandas-nat.h5", table)


def test_pandas_blocks_are_refused_with_the_way_to_convert_them():
    with h5py.File("fixed.h5", "w") as file:
        file["df/block0_values"] = np.ones((5, 2))
        file["df"].attrs["pandas_type"] = np.bytes_("frame")
    assert "to_csv" in refusal(TRAIN, "fixed.h5")


def test_a_virtual_dataset_needs_all_its_sources():
    Path("folder").mkdir()
    with h5py.File("folder/all.h5", "w") as whole:
        for name in ("x", "y"):
            layout = h5py.VirtualLayout((300,), float)
            for part, rows in enumerate((slice(0, 100), slice(100, 300))):
                with h5py.File(f"folder/{part}.h5", "a") as file:
                    file[name] = CLEAN[name][rows]
                layout[rows] = h5py.VirtualSource(f"{part}.h5", name, CLEAN[name][rows].shape)
            whole.create_virtual_dataset(name, layout)
        half = h5py.VirtualLayout((300,), float)
        half[:100] = h5py.VirtualSource("0.h5", "y", (100,))
        whole.create_group("half").create_virtual_dataset("y", half)
    assert "200 values" in refusal(TRAIN, "folder/all.h5 --datasets half")
    assert_same_run("folder/all.h5", CLEAN[["x", "y"]])
    os.remove("folder/1.h5")
    assert "1.h5, which is gone" in refusal("evaluate run.h5 --data folder/all.h5", ranks=2)


@pytest.mark.parametrize(
    "name, options, causes",
    [
        ("second-member-damaged.csv.gz", "", [":102: other bytes follow"]),
        ("text-appended.csv.gz", "", [":102: other bytes follow"]),
        ("dashes.csv", "--features z,many --missing drop", [":5: column 'many'", "--na-values"]),
        ("dashes.csv", "--features z,few", [":5: column 'few'", "--na-values"]),
        ("quoted-na.csv", "", [":2: column 'g'", "--na-values"]),
        ("multi-label.svm", "", [":2: ", "several"]),
        ("lzf.h5", "", ["'lzf'", "gzip"]),
    ],
)
def test_a_message_names_the_cause(name, options, causes):
    message = refusal(TRAIN, FAULTS / name, options, ranks=2)
    assert all(cause in message for cause in causes), message


@pytest.mark.parametrize("start, words", [(b"PAR1", "read_parquet"), (b"ARROW1", "read_feather"), (b"PK\3\4", "zip")])
def test_a_binary_table_is_refused_with_the_way_to_convert_it(start, words):
    Path("rows.bin").write_bytes(start + bytes(100))
    assert words in refusal(TRAIN, "rows.bin")


def test_bzip2_and_xz_give_the_bits_of_plain_text():
    Path("rows.svm").write_bytes(bz2.decompress((FAULTS / "rows.svm.bz2").read_bytes()))
    train("rows.svm", out="plain.h5")
    for name in ("rows.svm.bz2", "rows.svm.xz"):
        train(FAULTS / name, ranks=2)
        assert result_bits("run.h5") == result_bits("plain.h5")


@pytest.mark.parametrize("name", ["inches.tsv", "write-table.txt"])
def test_quotes_that_are_not_doubled(name):
    assert_same_run(FAULTS / name, CLEAN[["x", "y"]].assign(size=np.where(CLEAN.index % 2, '5" disk', '7" disk')))


def test_na_values_name_the_marks_in_any_format_and_the_run_keeps_them():
    options = "--target y --features z,many --missing drop --na-values -,."
    summary = train(FAULTS / "dashes.csv", options, ranks=2)
    assert (coefficients(summary)[1], coefficients(summary, "sd")[1]) == pytest.approx((0.983, 0.042), abs=5e-4)
    assert np.isnan(predict(FAULTS / "dashes.csv")["mean"]).sum() == 54
    lgm("convert --out rows.h5 --ignore few --data", FAULTS / "dashes.csv")
    assert train("rows.h5", options)["coefficients"] == summary["coefficients"]

    gaps = CLEAN[["x", "y"]].assign(x=CLEAN["x"].mask(CLEAN.index % 9 == 0))
    gaps.fillna(-999).to_csv("marked.csv", index=False)
    gaps.fillna(-999).to_xarray().to_netcdf("marked.nc", engine="h5netcdf")
    for name in ("marked.csv", "marked.nc"):
        assert_same_run(name, gaps, reading="--na-values -999")


def test_na_can_be_a_category():
    summary = train(FAULTS / "quoted-na.csv", "--target y --na-values ''", ranks=2)
    assert [each["name"] for each in summary["coefficients"]] == ["(intercept)", "x", "g=c", "g=NA"]
    expected = evaluate(FAULTS / "quoted-na.csv")
    lgm("convert --out rows.h5 --na-values '' --data", FAULTS / "quoted-na.csv")
    assert train("rows.h5", "--target y")["coefficients"] == summary["coefficients"]
    assert evaluate(FAULTS / "quoted-na.csv") == expected


def test_a_few_numbers_beside_a_dash_are_refused():
    data = write_table("rows.csv", dose=["-"] * 6 + ["1", "2", "3"], y=range(9))
    assert "--na-values" in refusal(TRAIN, data)


def test_a_path_that_is_not_utf8():
    name = Path(os.fsdecode(b"caf\xe9.csv"))
    shutil.copy(FAULTS / "clean.csv", name)
    train(name, "--target y --max-iterations 1", ranks=2)
    assert "converged" in lgm("resume run.h5 --max-iterations 50").stdout
    assert "caf\\xe9.csv is an input" in refusal("predict run.h5 --data", FAULTS / "clean.csv", "--out", name)


def test_a_hash_in_a_config_file_starts_a_comment_only_after_a_space():
    Path("run.conf").write_text("# A trial.\r\ntarget = 'y'# the dose\r\nout = trial#2.h5  # not 1\r\n")
    lgm("train --config run.conf --data", FAULTS / "clean.csv")
    assert Path("trial#2.h5").exists()


def test_ids_join_and_control_characters_do_not_reach_the_terminal():
    train(FAULTS / "ids.csv", "--target y --features x")
    assert predict(FAULTS / "ids.csv", "--id key")["key"].tolist() == read_table(FAULTS / "ids.csv")["key"].tolist()
    data = write_table("rows.csv", g=["a", "b\u009b2J"] * 3, y=range(6))
    for words in ("", "--json"):
        done = lgm(TRAIN, data, "--force", words)
        assert "\u009b" not in done.stdout + done.stderr and "g=b\\u009b2J" in done.stdout
    assert json.loads(done.stdout)["coefficients"][1]["name"] == "g=b\u009b2J"


def test_a_wide_table_is_converted_to_one_matrix():
    random = np.random.default_rng(0)
    table = CLEAN.assign(
        x=CLEAN["x"].mask(CLEAN.index == 4), t=pd.date_range("2024-01-01", periods=300), k=[1, 2] * 150
    )
    table = pd.concat([table, pd.DataFrame(random.integers(9, size=(300, 2000))).add_prefix("w")], axis=1)
    table.to_csv("rows.csv", index=False)
    options = "--target y --missing impute --covariance diagonal --max-iterations 3"
    train("rows.csv", options, "--categorical k", out="text.h5")
    lgm("convert --data rows.csv --categorical k --out rows.h5")
    with h5py.File("rows.h5") as file:
        assert (file.attrs["lgm_data_version"], file["table"].shape) == (3, table.shape)
    train("rows.h5", options, "--memory 1M", ranks=2)
    assert result_bits("run.h5") == result_bits("text.h5")
