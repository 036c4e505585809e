"""The examples in the docs of each release still run. Those that CHANGELOG.md has a step for are left out."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from manual import call
from program import ENVIRONMENT, PROGRAM, ROOT

# The pages whose examples need only the repository's own data.
PAGES = {
    "79069a8": ["../README", "bounds", "choosing", "tutorial", "usage"],
    "9ee4c10": ["../README", "bounds", "examples", "formulas", "python", "targets", "tutorial", "usage"],
}
# An example that sets a machine up, or has a placeholder for the reader's own files or options.
NOT_RUNNABLE = re.compile(r"launch/|\.\.\.|parts/")


@pytest.mark.slow
@pytest.mark.parametrize("release, page", [(release, page) for release, pages in PAGES.items() for page in pages])
def test_the_examples_of_a_release(release, page):
    path = os.path.normpath(f"docs/{page}.md")
    shown = subprocess.run(["git", "-C", ROOT, "show", f"{release}:{path}"], capture_output=True, text=True)
    if shown.returncode != 0:
        pytest.skip("needs the repository's history")
    Path("data").symlink_to(ROOT / "data")
    Path("build").symlink_to(Path(PROGRAM).parents[1])
    folders = os.pathsep.join([str(Path(PROGRAM).parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {"PATH": folders, "OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_orte_tmpdir_base": os.getcwd()}
    settings |= {"OMPI_MCA_hwloc_base_binding_policy": "none", "MPLBACKEND": "agg"}
    outputs = ""
    # On a busy machine, an example with a time limit stops with the status 75.
    shell = ["bash", "-uc", "trap '[ $? = 75 ] || exit 1' ERR; eval \"$0\""]
    for language, interpreter in (("sh", shell), ("python", [sys.executable, "-c"])):
        blocks = re.findall(rf"^```{language}\n(.*?)^```", shown.stdout, re.DOTALL | re.MULTILINE)
        script = "".join(block for block in blocks if not NOT_RUNNABLE.search(block))
        outputs += call(*interpreter, script.replace("pip install ./src/python && ", ""), env=ENVIRONMENT | settings)
    assert "converged" in outputs or "status      stopped" in outputs
