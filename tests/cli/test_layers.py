"""The rules of docs/architecture.md."""

import re

from program import ROOT

LAYERS = ["core", "hdf5", "cluster", "data", "loss", "model", "optimize", "risk", "store", "train", "cli", "api"]
OWNERS = {
    r"<mpi\.h>": "cluster",
    r"<hdf5\w*\.h>|hdf5/(handle|objects)": "hdf5",
    r"fmt::print|printf|<iostream>|program_options": "cli",
}


def test_a_folder_uses_only_those_below_it():
    for path in (ROOT / "src").rglob("*.?pp"):
        layer, text = path.relative_to(ROOT / "src").parts[0], path.read_text()
        assert set(re.findall(r'#include "(\w+)/', text)) - {"lgm"} <= set(LAYERS[: LAYERS.index(layer) + 1]), path
        for pattern, owner in OWNERS.items():
            assert layer == owner or not re.search(pattern, text), path
