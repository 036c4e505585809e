"""A real run file of each kind, made once in each process."""

import contextlib
import functools
import os
import tempfile
from pathlib import Path

from program import FLIGHTS, ROOT, head, lgm

CORPUS = ROOT / "tests/formats/documents.ldac"
GLM = "train --data rows.csv --target arr_delay --features distance,sched_dep,origin"
RECIPES = {
    "glm": f"{GLM} --test rows.csv --random carrier",
    "diagonal": f"{GLM} --covariance diagonal",
    "point": f"{GLM} --covariance point",
    "direct": f"{GLM} --objective direct",
    "prior": f"{GLM} --prior prior.csv",
    "unfinished": f"{GLM} --max-iterations 1 --no-intercept",
    "gp": f"{GLM} --model gp --inducing 8 --test rows.csv --max-iterations 30 "
    "--kernel rbf(distance,origin)+periodic(sched_dep,period=1440)",
    "select": GLM.replace("train", "select") + " --likelihood gaussian,student-t",
    "ctm": "train --model ctm --topics 3 --data documents.ldac --test documents.ldac",
    "document": "train --data document.ldac --init ctm.h5 --fix all",
}
_folder = tempfile.TemporaryDirectory()


@contextlib.contextmanager
def _inside(folder):
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


@functools.cache
def run_file(kind):
    if kind == "document":
        run_file("ctm")
    with _inside(_folder.name):
        head(FLIGHTS / "train.csv.gz", 400, "rows.csv")
        Path("prior.csv").write_text("name,mean,distance,sched_dep\ndistance,0,1,0.5\nsched_dep,0,0.5,1\n")
        Path("documents.ldac").write_text(CORPUS.read_text())
        Path("document.ldac").write_text(max(CORPUS.read_text().splitlines(), key=len))
        lgm(RECIPES[kind], f"--out {kind}.h5")
    return Path(_folder.name) / f"{kind}.h5"
