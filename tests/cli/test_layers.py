"""The rules of docs/architecture.md."""

import re

from program import ROOT

LAYERS = "core formula hdf5 cluster data loss posterior model spec optimize profile predict risk effects".split()
LAYERS += ["store", "train", "services", "presentation"]
FRONT_ENDS = ["cli", "api", "python"]
# A front end starts MPI and HDF5, reads and writes text, and reaches all the rest through services/.
FOR_FRONT_ENDS = r"(core|cluster|spec|services|presentation|data/text)/|hdf5/library"
OWNERS = {
    r"<cholmod\.h>": "posterior",
    r"<nanobind/": "python",
    r"<mpi\.h>|\bMPI_\w+\(": "cluster",
    r"<hdf5\w*\.h>|hdf5/(handle|objects)": "hdf5",
    r"fmt::print|printf|<iostream>|program_options": "cli",
}


def sources():
    for path in (ROOT / "src").rglob("*.?pp"):
        text = path.read_text()
        folder = path.relative_to(ROOT / "src").parts[0]
        others = [each for each in re.findall(r'#include "(.+)"', text) if each.split("/")[0] not in (folder, "lgm")]
        yield path, folder, text, others


def test_a_layer_uses_only_those_below_it():
    for path, folder, _, others in sources():
        if folder not in FRONT_ENDS:
            assert {each.split("/")[0] for each in others} <= set(LAYERS[: LAYERS.index(folder)]), path


def test_front_ends_are_siblings_over_the_services():
    for path, folder, _, others in sources():
        if folder in FRONT_ENDS:
            assert [each for each in others if not re.match(FOR_FRONT_ENDS, each)] == [], path


def test_each_outside_library_has_one_owner():
    for path, folder, text, _ in sources():
        for pattern, owner in OWNERS.items():
            assert folder == owner or not re.search(pattern, text), path
