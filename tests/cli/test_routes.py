"""One column has one meaning, by whatever route it reaches lgm."""

import json
import warnings
from pathlib import Path

import cftime
import h5py
import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from program import FAULTS, coefficients, evaluate, lgm, one_build, predict, refusal, train, write_table
from test_r_package import needs_r, run_r

import lgm as package
from lgm.convert import main as lgm_convert

FORMULA = "y ~ 0 + factor(id) + grade + code + when + x"
ROWS = 90


def table_of(seed, first_id, grades):
    """Neighbouring ids, categories in an order of their own, text that spells one number twice, times, and gaps."""
    random = np.random.default_rng(seed)
    ids = [first_id + int(k) for k in random.permutation(ROWS) % 3]
    table = pd.DataFrame(
        {
            "id": pd.array(ids, "Int64"),
            "grade": pd.Categorical.from_codes(random.permutation(ROWS) % len(grades), grades, ordered=True),
            "code": np.array(["250", "250.0", "V10", "E8", "E9"])[random.permutation(ROWS) % 5],
            "when": pd.Timestamp("2021-03-04") + pd.to_timedelta(random.integers(0, 10**8, ROWS), "s"),
            "x": random.normal(size=ROWS),
            "y": random.normal(size=ROWS),
        }
    )
    for name in ("id", "grade", "when", "x"):
        table.loc[random.integers(ROWS), name] = None
    return table


def as_masked(column, dtype, filler):
    return np.ma.array(column.to_numpy(dtype, na_value=filler), mask=column.isna())


def write_hdf5(table):
    with h5py.File("table.h5", "w") as file:
        codes = {name: k for k, name in enumerate(table.grade.cat.categories)}
        file["id"] = table.id.to_numpy(np.int64, na_value=np.iinfo(np.int64).min)
        file.create_dataset("grade", data=table.grade.cat.codes, dtype=h5py.enum_dtype(codes, "i1"))
        file["code"] = table.code.to_numpy("S")
        file["when"] = table.when.to_numpy("datetime64[s]").view(np.int64)
        file["when"].attrs["units"] = "seconds since 1970-01-01"
        file["x"], file["y"] = table.x, table.y
    return "table.h5"


def write_netcdf(table):
    with netCDF4.Dataset("table.nc", "w") as file:
        file.createDimension("row", ROWS)
        file.createVariable("id", "i8", "row")[:] = as_masked(table.id, np.int64, 0)
        codes = {name: k for k, name in enumerate(table.grade.cat.categories)}
        kind = file.createEnumType(np.int16, "grades", codes | {"none": -1})
        file.createVariable("grade", kind, "row", fill_value=-1)[:] = table.grade.cat.codes.to_numpy(np.int16)
        file.createVariable("code", str, "row")[:] = table.code.to_numpy(object)
        when = file.createVariable("when", "f8", "row")
        when[:] = as_masked((table.when - pd.Timestamp("1990-01-01")).dt.total_seconds(), float, 0)
        when.units = "Seconds since 1990-1-1 0:0:0"
        file.createVariable("x", "f8", "row").valid_range = [-50.0, 50.0]
        file["x"][:] = table.x.fillna(-999)
        file.createVariable("y", "f8", "row")[:] = table.y
    return "table.nc"


def by_program(data, *options):
    return train(data, f"--formula '{FORMULA}' --missing drop", *options)


def by_python(data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", package.FitWarning)
        return package.fit(FORMULA, data, missing="drop").summary().json


def converted(path, convert=lambda words: lgm("convert", *words)):
    convert(["--data", path, "--out", "converted.h5"])
    return "converted.h5"


def write_csv(table):
    table.to_csv("table.csv", index=False)
    write_table("order.csv", column=["grade"] * len(table.grade.cat.categories), level=table.grade.cat.categories)
    return "table.csv"


def estimates(summary):
    return {each["name"]: each["mean"] for each in summary["coefficients"]}


@one_build
@settings(max_examples=5, derandomize=True, deadline=None, phases=[Phase.generate])
@given(
    st.integers(0, 2**32),
    st.sampled_from([2**53, 2**63 - 5000, -(2**62), 7]),
    st.permutations(["low", "mid", "high", "b", "A"]),
)
def test_every_route_gives_the_same_fit(seed, first_id, grades):
    table = table_of(seed, first_id, grades)
    expected = estimates(by_program(write_csv(table), "--level-order order.csv"))
    names = [f"factor(id)={first_id + k}" for k in range(3)] + [f"grade={each}" for each in grades[1:]]
    assert [name.replace("factor(id)", "id") for name in expected] == [
        *(name.replace("factor(id)", "id") for name in names),
        *("code=250.0", "code=E8", "code=E9", "code=V10", "when", "x"),
    ]

    arrow = pa.Table.from_pandas(table)
    polars = pl.from_arrow(arrow).with_columns(pl.col("grade").cast(pl.String).cast(pl.Enum(grades)))
    pq.write_table(arrow, "pandas.parquet")
    polars.write_parquet("polars.parquet")
    arrays = {name: table[name].to_numpy() for name in ("code", "when", "y")} | {"grade": table.grade.array}
    arrays |= {"id": as_masked(table.id, np.int64, 0), "x": as_masked(table.x, float, -999)}
    routes = {
        "converted CSV": lambda: by_program(converted("table.csv"), "--level-order order.csv"),
        "HDF5": lambda: by_program(write_hdf5(table)),
        "converted HDF5": lambda: by_program(converted("table.h5")),
        "netCDF": lambda: by_program(write_netcdf(table)),
        "Parquet of pandas": lambda: by_program(converted("pandas.parquet", lgm_convert)),
        "Parquet of Polars": lambda: by_program(converted("polars.parquet", lgm_convert)),
        "pandas": lambda: by_python(table),
        "Polars": lambda: by_python(polars),
        "Arrow": lambda: by_python(arrow),
        "Arrow without pandas's notes": lambda: by_python(arrow.replace_schema_metadata().to_batches()[0]),
        "pandas on Arrow": lambda: by_python(pd.read_parquet("pandas.parquet", dtype_backend="pyarrow")),
        "NumPy": lambda: by_python(arrays),
    }
    for route, fit in routes.items():
        assert list(estimates(fit()).items()) == list(expected.items()), route


@needs_r("jsonlite", "nlme", "bit64")
@pytest.mark.parametrize(("seed", "first_id"), [(0, 2**53), (1, -(2**62))])
def test_r_gives_that_fit_too(seed, first_id):
    grades = list(np.random.default_rng(seed).permutation(["low", "mid", "high"]))
    expected = estimates(by_program(write_csv(table_of(seed, first_id, grades)), "--level-order order.csv"))
    found = run_r(f"""
        table <- read.csv("table.csv", colClasses = c(id = "character", code = "character"), na.strings = "")
        table$id <- bit64::as.integer64(table$id)
        table$grade <- factor(table$grade, read.csv("order.csv")$level)
        table$when <- as.POSIXct(table$when, "UTC")
        cat(jsonlite::toJSON(as.list(coef(lgm::lgm({FORMULA}, table))), digits = NA, auto_unbox = TRUE))
    """)
    # R has its own names, and counts a time in seconds.
    in_r = {name.replace("id=", "factor(id)").replace("=", ""): value for name, value in expected.items()}
    assert json.loads(found) == pytest.approx(in_r | {"when": expected["when"] / 86400}, rel=1e-9)


def test_large_ids_stay_apart():
    for summary in (
        train(converted(str(FAULTS / "big-ids.parquet"), lgm_convert), "--formula 'y ~ (1 | g)'"),
        package.fit("y ~ (1 | g)", pd.read_parquet(FAULTS / "big-ids.parquet")).summary().json,
        package.fit("y ~ (1 | g)", pd.read_parquet(FAULTS / "big-ids.parquet").to_xarray()).summary().json,
    ):
        group = summary["variance_components"][0]
        assert (group["groups"], group["estimate"]) == (40, pytest.approx(1.78, abs=0.005))


@pytest.mark.parametrize("late", [["007", "07"], [str(2**60), str(2**60 + 1)]])
def test_convert_keeps_ids_that_first_appear_in_a_late_row(late):
    ids = ["7"] * 1500 + late * 5
    lgm("convert --out converted.h5 --data", write_table("rows.csv", g=ids, y=np.arange(len(ids)) % 3))
    assert len(train("converted.h5", "--formula 'y ~ 0 + factor(g)'")["coefficients"]) == 3


def test_ids_that_were_rounded_already_are_refused():
    with h5py.File("rows.h5", "w") as file:
        file["g"], file["y"] = np.repeat([2.0**60, 2.0**61], 5), np.arange(10.0)
    for data in ("rows.h5", write_table("rows.csv", g=np.repeat([2.0**60, 2.0**61], 5), y=range(10))):
        assert "may have been rounded" in refusal("train --formula 'y ~ (1 | g)' --out run.h5 --data", data)


def test_an_order_of_classes_survives():
    data = converted(str(FAULTS / "ordered-rating.parquet"), lgm_convert)
    assert coefficients(train(data, "--formula 'grade ~ x' --likelihood ordinal"))[0] == pytest.approx(1.66, abs=0.01)
    table, arrow = pd.read_parquet(FAULTS / "ordered-rating.parquet"), pq.read_table(FAULTS / "ordered-rating.parquet")
    for y in (table.grade, table[["grade"]], arrow["grade"]):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = package.GLMClassifier(likelihood="ordinal", formula="~ x").fit(table[["x"]], y)
        assert model.run_.coefficients["mean"]["x"] == pytest.approx(1.66, abs=0.01)


def test_a_wide_converted_table_keeps_an_order():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 300))).add_prefix("x")
    table.assign(g=pd.Categorical(list("abc") * 4, list("cab"))).to_parquet("wide.parquet")
    summary = train(converted("wide.parquet", lgm_convert), "--formula 'x0 ~ g'")
    assert list(estimates(summary)) == ["(intercept)", "g=a", "g=b"]


@pytest.mark.parametrize("pattern", [".", "*", "*/*.parquet"])
def test_the_names_of_partitions_are_columns(pattern):
    paths = [FAULTS / "hive"] if pattern == "." else sorted((FAULTS / "hive").glob(pattern))
    lgm_convert(["--data", *map(str, paths), "--out", "all.h5"])
    assert estimates(train("all.h5", "--formula 'y ~ x + year'"))["x"] == pytest.approx(0.991, abs=5e-4)


def test_partitions_have_the_types_of_their_names():
    table = pd.DataFrame({"day": ["2024-01-01", "2024-01-03"] * 4, "shop": [None, "007", "a b", "007"] * 2})
    table.assign(y=[0.0, 4, 1, 5, 0, 4, 1, 5.1]).to_parquet("parts", partition_cols=["day", "shop"])
    train(converted("parts", lgm_convert), "--target y --missing impute")
    columns = package.open("run.h5").columns
    assert (columns["domain"]["day"], columns["levels"]["shop"]) == ("time", ["007", "(missing)", "a b"])


@pytest.mark.parametrize("kind", ["noleap", "short-date"])
def test_times_from_two_origins_agree(kind):
    train(FAULTS / f"time-{kind}-since-2000.nc", "--formula 'y ~ time'")
    assert evaluate(FAULTS / f"time-{kind}-since-1990.nc")["rmse"] == pytest.approx(0.101, abs=1e-3)


def days_read(units, calendar, counts):
    """What lgm makes of netCDF times, in days since 1970."""
    with netCDF4.Dataset("times.nc", "w") as file:
        file.createDimension("row", len(counts))
        file.createVariable("t", "f8", "row").setncatts({"units": units, "calendar": calendar})
        file["t"][:] = counts
    with h5py.File(converted("times.nc")) as file:
        return file["columns/t"][()]


@pytest.mark.parametrize(
    ("units", "calendar"),
    [
        ("hours since 1-1-1 00:00:0.0", "standard"),
        ("days since 1850-01-01", "noleap"),
        ("days since 1900-3-1 6:00", "julian"),
        ("hr since 1979-01-01T00:00:00+02:00", "gregorian"),
        ("days since 0001-01-01", "proleptic_gregorian"),
    ],
)
def test_calendars_agree_with_cftime(units, calendar):
    dates = [cftime.datetime(2000 + k, 1 + k % 12, 28, 6, calendar=calendar) for k in range(15)]
    real = [
        each.change_calendar("standard") if calendar == "julian" else cftime.datetime(*each.timetuple()[:4])
        for each in dates
    ]
    found = days_read(units, calendar, cftime.date2num(dates, units, calendar))
    assert found == pytest.approx(cftime.date2num(real, "days since 1970-01-01"), abs=1e-6)


def test_a_year_of_360_days_is_spread_over_the_real_one():
    found = days_read("months since 1960-01-01", "360_day", [120, 126, 132])
    assert list(found) == [0, 182.5, 365]


def test_times_that_cannot_be_read_are_refused_only_if_they_are_used():
    with netCDF4.Dataset("rows.nc", "w") as file:
        file.createDimension("row", 4)
        file.createVariable("t", "f8", "row").setncatts({"units": "days since 2000-01-01", "calendar": "martian"})
        file.createVariable("age", "f8", "row").units = "days since planting"
        file["t"][:], file["age"][:], file.createVariable("y", "f8", "row")[:] = [1, 2, 3, 4], range(4), [0, 2, 4, 6.0]
    assert "'days since 2000-01-01' and the calendar 'martian'" in refusal("train --data rows.nc --target y --out r.h5")
    assert estimates(train("rows.nc", "--formula 'y ~ age'"))["age"] == pytest.approx(2)


def test_durations_are_days_in_any_unit():
    table = pd.DataFrame({"wait": pd.to_timedelta([6, 30, 48, 60], "h"), "y": [0.5, 2.5, 4.0, 5.0]})
    xr.Dataset({name: ("row", table[name].to_numpy()) for name in table}).to_netcdf("rows.nc")
    assert estimates(train("rows.nc", "--formula 'y ~ wait'"))["wait"] == pytest.approx(2)
    assert package.fit("y ~ wait", table).coefficients["mean"]["wait"] == pytest.approx(2)


@pytest.mark.filterwarnings("ignore::lgm.FitWarning")
def test_values_outside_the_valid_range_are_missing():
    with netCDF4.Dataset(FAULTS / "valid-range.nc") as file:
        arrays = {name: file[name][:] for name in "xy"}
    for summary in (
        train(FAULTS / "valid-range.nc", "--formula 'y ~ x' --missing drop"),
        package.fit("y ~ x", arrays, missing="drop").summary().json,
        package.fit("x2 ~ x1", np.ma.column_stack(list(arrays.values())), missing="drop").summary().json,
    ):
        assert (summary["rows"], coefficients(summary)[1]) == (95, pytest.approx(2.004, abs=5e-4))
    with pytest.raises(ValueError, match="NaN"):
        package.GLMRegressor().fit(arrays["y"][:, None], arrays["x"])


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("f4", {}),
        ("i2", {}),
        ("u4", {}),
        ("f4", {"valid_min": np.float32(1.5)}),
        ("i2", {"valid_max": np.int16(5), "scale_factor": 0.5}),
        ("i1", {"_Unsigned": "true", "valid_range": np.array([2, -6], "i1")}),
        ("f8", {"missing_value": [1.0, 2.0]}),
    ],
)
def test_missing_values_are_those_of_the_netcdf_library(kind, attributes):
    with netCDF4.Dataset("rows.nc", "w") as file:
        file.createDimension("row", 12)
        values = file.createVariable("x", kind, "row")
        values[:10] = np.array([1, 2, 3, 4, 5, 6, 7, 100, -8, -2]).astype(kind)  # The last two rows are never written.
        values[10:] = 3 if kind == "i1" else np.ma.masked
        values.setncatts(attributes)
    with netCDF4.Dataset("rows.nc") as file, h5py.File(converted("rows.nc")) as ours:
        np.testing.assert_array_equal(ours["columns/x"], file["x"][:].astype(float).filled(np.nan))


@pytest.mark.parametrize("codes", [["250", "250.0", "250.00", "V10", "V11", "E8", "E9"], ["250", "250.0", "250.00"]])
def test_text_that_spells_one_number_is_several_categories(codes):
    table = pd.DataFrame({"icd": np.repeat(codes, 400), "y": np.repeat(5.0 * np.arange(len(codes)), 400)})
    table.y += np.random.default_rng(0).normal(size=len(table))
    table.to_csv("rows.csv", index=False)
    fits = [package.fit("y ~ 0 + icd", table.astype({"icd": "category"})).summary().json]
    if len(codes) > 3:  # The first thousand rows have no text.
        fits.append(train("rows.csv", "--formula 'y ~ 0 + factor(icd)'", ranks=2))
    for summary in fits:
        assert coefficients(summary)[:3] == pytest.approx([0, 5, 10], abs=0.2)


def test_among_numbers_alone_each_has_one_category():
    write_table("rows.csv", g=["1", "1.0", "2", "+2"] * 3, y=[0, 0.1, 1, 1.1] * 3)
    assert len(train("rows.csv", "--formula 'y ~ 0 + factor(g)'")["coefficients"]) == 2
    assert predict(write_table("new.csv", g=["2.00"]))["mean"] == pytest.approx([1.05])
    lgm("convert --data rows.csv --categorical g --out converted.h5")
    assert len(train("converted.h5", "--formula 'y ~ 0 + g'")["coefficients"]) == 2


def test_truth_values_have_one_meaning_in_every_spelling():
    train(write_table("rows.csv", on=["TRUE", "FALSE"] * 3, y=[2, 0, 2.1, 0.1, 1.9, -0.1]), "--formula 'y ~ on'")
    assert list(package.open("run.h5").predict({"on": [False, True]})["mean"]) == pytest.approx([0, 2], abs=1e-6)


def test_an_estimator_takes_named_columns_by_name():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    model = package.GLMRegressor().fit(pa.RecordBatch.from_pandas(table), 3 * table.a - table.b)
    expected = model.predict(table.to_numpy())
    for swapped in (pa.RecordBatch.from_pandas(table[["b", "a"]]), {"b": table.b, "a": table.a}):
        assert model.predict(swapped) == pytest.approx(expected)
    with pytest.raises(ValueError, match="'b'|b$"):
        model.predict(pa.RecordBatch.from_pandas(table.rename(columns={"b": "c"})))


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize(("header", "row"), [("x", "{}"), ("x,z", "{0},{0}")])
def test_a_row_without_values_keeps_its_place_among_predictions(header, row, ranks):
    train(write_table("rows.csv", x=[0, 1, 2], y=[0, 2, 4]), "--formula 'y ~ x'")
    values = ["" if k % 3 or 200_000 < k < 200_100 else k for k in range(300_001)]
    Path("new.csv").write_text("\n".join([header, *map(row.format, values), "", row.format(""), ""]))
    found = predict("new.csv", "--missing drop", ranks=ranks)["mean"]
    np.testing.assert_allclose(found, [np.nan if each == "" else 2 * each for each in values], rtol=1e-6, atol=1e-6)
    assert "new.csv:3: column 'x' is missing" in refusal("predict run.h5 --data new.csv --out p.csv")
