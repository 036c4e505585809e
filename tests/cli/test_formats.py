"""A data set gives the same bits in every format, in any number of parts, held or streamed."""

import gzip
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from program import (
    FLIGHTS,
    ROOT,
    SHARED,
    evaluate,
    head,
    lgm,
    needs_shared,
    predict,
    read_table,
    refusal,
    result_bits,
    train,
    write_table,
)

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-8, 9, (700, 3)) / 4  # Exact in every float type, and often 0.
Y = (RANDOM.logistic(size=700) < X @ [1, -1, 0.5]).astype(int)
COLUMNS = {"x1": X[:, 0], "x2": X[:, 1], "x3": X[:, 2], "y": Y}
LOGISTIC = "--target y --likelihood logistic"
R = ROOT / "tests/data/rhdf5"


def write_hdf5(path, storage=None, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file.create_dataset(name, data=values, **(storage or {}))
    return Path(path)


def write_libsvm(path, x, y, first=1):
    pairs = (" ".join(f"{j + first}:{row[j]}" for j in np.flatnonzero(row)) for row in x)
    Path(path).write_text("".join(f"{2 * label - 1:+d} {row}\n" for label, row in zip(y, pairs, strict=True)))
    return Path(path)


def zipped(path):
    Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
    return Path(f"{path}.gz")


def converted(path, *options):
    lgm("convert --out converted.h5 --data", path, *options, ranks=2)
    return Path("converted.h5")


def as_tsv():
    Path("data.tsv").write_text(Path("clean.csv").read_text().replace(",", "\t"))
    return Path("data.tsv")


def as_parts():
    Path("parts").mkdir()
    Path("parts/_SUCCESS").write_text("done")
    Path("parts/part-0.csv").touch()
    rows = lambda first, end: {name: values[first:end] for name, values in reversed(COLUMNS.items())}  # noqa: E731
    write_table("parts/part-1.csv", **{name: values[:300] for name, values in COLUMNS.items()})
    write_hdf5("parts/part-2.h5", **rows(300, 420))
    zipped(write_table("third.csv", **rows(420, 700))).rename("parts/part-10.csv.gz")
    return Path("parts")


PACKED = {"compression": "gzip", "shuffle": True, "chunks": True}
FORMS = {
    "tsv": as_tsv,
    "tsv.gz": lambda: zipped(as_tsv()),
    "libsvm": lambda: write_libsvm("data.svm", X, Y),
    "libsvm from 0": lambda: zipped(write_libsvm("data.svm", X, Y, first=0)),
    "matrix": lambda: write_hdf5("data.h5", PACKED, X=X.astype("f4"), y=Y.astype(bool)),
    "matrix by columns": lambda: write_hdf5("data.h5", X=X.T.astype(">f8"), y=Y[:, None].astype("u1")),
    "columns": lambda: write_hdf5(
        "data.h5", PACKED, **{f"table/{name}": values.astype("f2") for name, values in COLUMNS.items()}
    ),
    "compound": lambda: write_hdf5(
        "data.h5", PACKED, table=np.rec.fromarrays([*X.T, Y.astype(bool)], names=list(COLUMNS))
    ),
    "converted": lambda: converted(Path("clean.csv")),
    "converted libsvm": lambda: converted(write_libsvm("data.svm", X, Y)),
    "parts": as_parts,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_bits(form):
    train(write_table("clean.csv", **COLUMNS), LOGISTIC, out="clean.h5")
    data = FORMS[form]()
    train(data, LOGISTIC, ranks=3)
    assert result_bits("run.h5") == result_bits("clean.h5")
    assert predict(data, ranks=2)["mean"].tolist() == predict("clean.csv", run="clean.h5")["mean"].tolist()


@pytest.mark.parametrize(
    "clean, data, options",
    [
        ("frame.csv", "tables.h5", "--datasets frame"),
        ("frame.csv", "tables.h5", "--datasets columns"),
        ("frame.csv", "frame-semicolons.csv", ""),
        ("frame.csv", "frame.tsv", ""),
        ("matrix.csv", "tables.h5", "--datasets matrix/X,matrix/y"),
    ],
)
def test_tables_as_r_saves_them(clean, data, options):
    train(R / clean, "--target y --missing impute", out="clean.h5")
    train(R / data, "--target y --missing impute", options, ranks=2)
    assert result_bits("run.h5") == result_bits("clean.h5")


def test_a_matrix_is_turned_the_right_way_or_refused():
    train(R / "tables.h5", "--datasets matrix --test-datasets square --test", R / "tables.h5")
    expected = predict(R / "matrix.csv")["mean"]
    assert predict(R / "tables.h5", "--datasets square/X")["mean"] == pytest.approx(expected[:3], rel=1e-12)
    rows = np.column_stack([read_table(R / "matrix.csv")[f"x{j}"] for j in (1, 2, 3)])
    for count in (1, 2, 3, 12):
        assert predict(write_hdf5("new.h5", X=rows[:count]))["mean"] == pytest.approx(expected[:count], rel=1e-12)
    assert "has 4 columns" in refusal("predict run.h5 --out p.csv --data", write_hdf5("new.h5", X=np.ones((9, 4))))
    assert "--datasets" in refusal("evaluate run.h5 --data", R / "tables.h5")
    assert "y (5)" in refusal("evaluate run.h5 --data", write_hdf5("new.h5", X=rows, y=np.ones(5)))
    assert "new.h5: row 2: column 'y' is missing" in refusal(
        "evaluate run.h5 --data", write_hdf5("new.h5", X=rows[:2], y=[1, np.nan])
    )


def test_a_square_matrix_lies_as_the_training_one_did():
    train(write_hdf5("data.h5", X=X.T, y=Y))
    assert predict(write_hdf5("new.h5", X=X[:3].T))["mean"] == pytest.approx(predict("data.h5")["mean"][:3])


def test_a_dataset_without_columns_is_refused():
    assert "no column" in refusal("train --out run.h5 --target y --data", write_hdf5("data.h5", X=np.ones((3, 0))))
    with h5py.File(converted(write_table("clean.csv", **COLUMNS)), "r+") as file:
        file["columns/z"] = np.ones((700, 0))
    assert "z (700 x 0)" in refusal("train --out run.h5 --target y --data converted.h5")


def test_text_and_long_integers_in_hdf5():
    ids, sites = 2**60 + np.arange(700), np.array(["north", "café", "a,b"])[np.arange(700) % 3]
    train(write_table("clean.csv", site=sites, y=Y), LOGISTIC, out="clean.h5")
    for site in (sites.astype(object).astype(h5py.string_dtype()), np.char.encode(sites)):
        data = write_hdf5("data.h5", id=ids, site=site, y=Y)
        train(data, LOGISTIC, ranks=2)
        assert result_bits("run.h5") == result_bits("clean.h5")
    lgm("predict run.h5 --id id --out p.csv --data", converted(data))
    assert [line.split(",")[0] for line in Path("p.csv").read_text().split()[1:]] == list(map(str, ids))


@pytest.mark.parametrize("data", sorted((ROOT / "tests/formats/data").glob("*.h5")), ids=lambda path: path.stem)
def test_data_files_of_every_format_version_equal_their_source(data):
    options = "--target y --missing impute --covariance diagonal"
    expected = train(data.with_suffix(".txt"), options, out="clean.h5")["coefficients"]
    assert train(data, options, ranks=2)["coefficients"] == expected
    shutil.copy(data, "newer.h5")
    with h5py.File("newer.h5", "r+") as file:
        file.attrs["lgm_data_version"] = 99
    assert "newer lgm" in refusal("evaluate run.h5 --data newer.h5")


def test_convert_keeps_declared_categories_and_never_replaces_a_run():
    data = head(FLIGHTS / "train.csv.gz", 300)
    expected = train(data, "--target late --categorical month --ignore day")["coefficients"]
    assert train(converted(data, "--categorical month --ignore day"), "--target late")["coefficients"] == expected
    assert "is a run file" in refusal("convert --out run.h5 --data", data)
    assert "only to text" in refusal("evaluate run.h5 --data converted.h5 --decimal ,")


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_sparse_features_equal_unstandardised_columns(covariance):
    x = np.random.default_rng(1).normal(size=(700, 220)) * (np.random.default_rng(2).random((700, 220)) < 0.03)
    options = f"{LOGISTIC} --covariance {covariance} --tolerance 1e-9"
    table = write_table("dense.csv", y=Y, **{f"x{j + 1}": x[:, j] for j in range(220)})
    dense = train(table, options, "--no-standardize")
    sparse = train(write_libsvm("data.svm", x, Y), options, out="text.h5", ranks=3)
    for ours, theirs in zip(sparse["coefficients"], dense["coefficients"], strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)
    train(converted(Path("data.svm")), options, "--memory 20K --threads 2", ranks=2)
    assert result_bits("run.h5") == result_bits("text.h5")
    assert "sparse features" in refusal("evaluate run.h5 --data", table)


@pytest.mark.parametrize("last", [3, 5000])
def test_an_index_beyond_the_training_range_has_its_prior_variance(last):
    Path("data.svm").write_text(write_libsvm("data.svm", X, Y).read_text() + f"-1 qid:3 {last}:1 1:2 # a comment\n")
    train("data.svm", "--likelihood logistic --prior-sd 0.5 --covariance diagonal")
    Path("new.svm").write_text("1:1\n1:1 7000:3 9000:4\n")
    assert (
        "new.svm:2: training never saw the index 7000"
        in lgm("predict run.h5 --data new.svm --out p.csv", ranks=2).stderr
    )
    found = read_table("p.csv")
    Path("zeros.svm").write_text("1\n-1 \n")
    assert len(predict("zeros.svm")["mean"]) == 2
    assert found["latent_mean"][0] == found["latent_mean"][1]
    assert np.diff(found["latent_sd"] ** 2) == pytest.approx([0.5**2 * (3**2 + 4**2)])


@pytest.mark.parametrize(
    "row, words", [("1 2:x", "pair 1 is '2:x'"), ("1 2:1 2:3", "twice"), ("1 1:1 99999999999:1", "pair 2")]
)
def test_a_bad_libsvm_row_is_located(row, words):
    Path("data.svm").write_text(f"{write_libsvm('data.svm', X, Y).read_text()}{row}\n")
    message = refusal("train --data data.svm --out run.h5", ranks=3)
    assert "data.svm:701: " in message and words in message


@pytest.mark.parametrize(
    "options",
    [
        "--likelihood logistic --random carrier --weights distance --missing drop",
        "--likelihood probit --missing impute --objective direct",
        "--model gp --inducing 8 --missing drop --max-iterations 6",
        "--model gp --inducing 8 --missing drop --objective joint --block-rows 100 --max-iterations 3",
    ],
)
def test_streaming_changes_no_bit(options):
    table = read_table(head(FLIGHTS / "train.csv.gz", 5000))
    table["air_time"][::97] = np.nan
    data = converted(write_table("gaps.csv", **table))
    options += " --target late --ignore arr_delay --test converted.h5"
    train("gaps.csv", options, out="held.h5")
    assert "streamed" in lgm("train --out run.h5 --memory 200K --threads 2 --data", data, options, ranks=3).stderr
    assert result_bits("run.h5") == result_bits("held.h5")
    assert evaluate("gaps.csv") == json.loads(lgm("evaluate run.h5 --json --memory 50K --data", data).stdout)
    assert not list(Path().glob("*.tmp"))


def test_a_run_resumes_on_the_converted_data_and_text_beyond_memory_is_refused():
    data = write_table("clean.csv", **COLUMNS)
    train(data, LOGISTIC, out="whole.h5")
    train(data, LOGISTIC, "--max-iterations 1")
    assert "lgm convert" in refusal("resume run.h5 --max-iterations 99 --memory 4K", ranks=2)
    lgm("resume run.h5 --max-iterations 99 --memory 4K --data", converted(data), ranks=2)
    assert result_bits("run.h5") == result_bits("whole.h5")


def test_simulate_writes_the_same_rows_as_hdf5():
    for name in ("data.csv", "data.h5"):
        lgm("simulate --rows 70000 --out", name, ranks=3)
    with h5py.File("data.h5") as file:
        assert all(np.array_equal(file["columns"][name], values) for name, values in read_table("data.csv").items())


@needs_shared
def test_a9a_is_as_accurate_as_liblinear():
    train(SHARED / "a9a/train.libsvm.gz", "--likelihood logistic", ranks=2)
    assert evaluate(SHARED / "a9a/test.libsvm.gz")["error_rate"] == pytest.approx(
        0.1501, abs=0.002
    )  # liblinear-train -s 0
