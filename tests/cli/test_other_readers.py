"""Run files in h5py, xarray, netCDF, R and h5dump, as docs/reference/run-file.md promises."""

import re
import shutil
import sys

import h5py
import numpy as np
import pytest
import xarray as xr
from manual import call, examples, needs
from mixed_data import formula, simulated
from program import ROOT, stored, train
from runs import RECIPES, run_file

every_kind = pytest.mark.parametrize("kind", RECIPES)


def datasets(path):
    """Those that hold values, and are not only a dimension."""
    found = {}

    def add(name, item):
        if isinstance(item, h5py.Dataset) and b"not a netCDF variable" not in item.attrs.get("NAME", b""):
            found[name] = item.asstr()[()] if item.dtype == object else item[()]

    with h5py.File(path) as file:
        file.visititems(add)
    return found


@every_kind
@pytest.mark.parametrize("engine", ["h5netcdf", "netcdf4"])
def test_xarray_reads_what_h5py_does_with_named_dimensions(kind, engine):
    with xr.open_datatree(run_file(kind), engine=engine) as tree:
        for name, values in datasets(run_file(kind)).items():
            np.testing.assert_array_equal(tree[name].to_numpy(), values)
            assert not any(dimension.startswith("phony") for dimension in tree[name].dims)


@every_kind
@needs("ncdump")
def test_ncdump(kind):
    assert "double objective(iteration)" in call("ncdump", run_file(kind))


@every_kind
def test_every_dataset_and_attribute_is_specified(kind):
    page = (ROOT / "docs/reference/run-file.md").read_text()
    names = [name for name in datasets(run_file(kind)) if not name.startswith(("optimizer/", "model/structure/"))]
    with h5py.File(run_file(kind)) as file:
        names += [f"{group}/{name}" for group in set(file) - {"optimizer"} for name in file[group].attrs]
        names += [f"/{name}" for name in file.attrs]
    for group, _, name in (path.partition("/") for path in names):
        sections = "".join(re.findall(rf"^### `/{group}`.*?(?=^#)", page, re.DOTALL | re.MULTILINE))
        parts = re.sub(r"\d+/", "K/", name).split("/") if group == "terms" else [name]
        assert name == "checksums" or all(f"`{part}`" in sections for part in parts), (group, name)


@pytest.mark.parametrize(
    ("language", "interpreter"),
    [
        ("python", [sys.executable, "-c"]),
        pytest.param("sh", ["bash", "-c"], marks=needs("h5dump")),
        pytest.param("r", ["Rscript", "-e"], marks=needs("Rscript")),
    ],
)
def test_the_examples_print_the_coefficients(language, interpreter):
    if language == "r" and call("Rscript", "-e", "cat(requireNamespace('rhdf5', quietly=TRUE))") != "TRUE":
        pytest.skip("needs rhdf5")
    shutil.copy(run_file("glm"), "run.h5")
    simulated()
    weights = train("rows.csv", formula("y ~ x + (x | g)"), out="sparse.h5")["weights"]
    for example in examples("reference/run-file.md", language):
        if "sparse.h5" in example:
            assert re.findall(r"\d+", call(*interpreter, example))[-2:] == [str(weights)] * 2
            continue
        numbers = re.findall(r"-?\d+\.\d+(?:e[+-]\d+)?", call(*interpreter, example))
        assert pytest.approx(stored("coefficients/mean")[0], rel=1e-3) in map(float, numbers)
