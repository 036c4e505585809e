"""Records what a release promises: run files stopped inside each stage.

Run it on the release's own build, with the name that the new files get, and any cases to which to keep:

    PYTHONPATH=tests/cli build/venv/bin/python tests/formats/record_release.py v1
"""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import h5py
from program import await_line, evaluate, lgm, start

FORMATS = Path(__file__).resolve().parent
STOPPED = FORMATS / "stopped"
GP = "train --target y --model gp --inducing 6"
TOPICS = "train --model ctm --topics 3"
MEMORY = "optimizer/state/memory"

# Each entry has the data, the command, the stage to stop in, and how many of that stage's iterations come first.
BY_ITERATION = {
    "minibatches-elbo": ("many-rows.csv.gz", f"{GP} --tolerance 1e-2", "hyperparameters", 9),
    "minibatches-warm-start": ("many-rows.csv.gz", f"{GP} --objective direct --tolerance 1e-2", "warm start", 1),
    "minibatches-direct": ("many-rows.csv.gz", f"{GP} --objective direct --tolerance 1e-2", "direct", 9),
    "profiled": ("rows.csv", f"{GP} --tolerance 1e-2", "hyperparameters", 3),
    "validation": ("rows.csv", f"{GP} --objective direct --tolerance 1e-2", "validation", 1),
    "natural-gradient": ("rows.csv", "train --target count --likelihood poisson", "elbo", 1),
    "lbfgs": ("rows.csv", "train --target count --likelihood poisson --objective direct", "direct", 2),
    "lbfgs-constrained": ("rows.csv", "train --target y --objective direct --max-eigenvalue 1e-3", "direct", 2),
    "lbfgs-diagonal": ("rows.csv", "train --target y --random g --covariance diagonal", "hyperparameters", 2),
    "sparse": ("rows.csv", "train --formula 'count ~ s(x, k = 5) + (y | g)' --likelihood poisson", "elbo", 2),
    "terms": ("rows.csv", "train --formula 'y ~ count + gp(x, inducing = 4) + (1 | g)'", "hyperparameters", 2),
    "coupled": ("rows.csv", "train --formula 'count ~ x + (1 | g)' --likelihood hurdle-poisson", "elbo", 1),
    "joint": ("rows.csv", "train --formula 'y ~ x + (1 | g)' --formula-scale '~ x'", "hyperparameters", 1),
    "blocks": ("rows.csv", f"{GP} --formula-scale '~ .' --features x --fix all", "elbo", 1),
    "prior": ("rows.csv", "train --target y --random g --prior prior.csv --prior-sd auto", "hyperparameters", 2),
    "classes": ("rows.csv", "train --formula 'g ~ x + (1 | label)' --likelihood categorical", "hyperparameters", 1),
    "free-form": (
        "rows.csv",
        "train --formula 'label ~ x + (1 | g)' --likelihood logistic --tolerance 1e-8",
        "elbo",
        4,
    ),
    "solves": ("rows.csv", "train --formula 'y ~ x + (1 | g) + (1 | count)' --posterior solves", "elbo", 2),
    "space-time": (
        "sites.csv",
        "train --formula 'y ~ ar1(t | g) + field(u, v, spacing = 0.5) + car(area, graph = \"graph.csv\")'",
        "elbo",
        2,
    ),
    "products": (
        "sites.csv",
        "train --formula 'y ~ field(round(2 * u), round(2 * v)):ar1(t) + bym(area, graph = \"graph.csv\") + rw(t)'",
        "elbo",
        2,
    ),
    "chains": ("sites.csv", "train --formula 'y ~ u + ar1(t | g:area)'", "elbo", 2),
    "clusters": (
        "rows.csv",
        "train --formula 'y ~ scale(x) + C(label, contr.sum) + (1 | count)' --cluster g",
        "elbo",
        1,
    ),
    "maximum-likelihood": (
        "rows.csv",
        "train --formula 'count ~ x + (1 | g)' --likelihood negative-binomial-1 --maximum-likelihood",
        "elbo",
        2,
    ),
    "lda": ("documents.ldac", TOPICS, "lda", 2),
    "topics": ("documents.ldac", TOPICS, "collapsed", 2),
    "spare-topics": ("documents.ldac", TOPICS, "lda, spare topics", 2),
    "text": (
        "texts.csv",
        f"{TOPICS} --text text --formula '~ g + s(x, k = 5)' --document-covariance compact",
        "collapsed",
        2,
    ),
}


def has_half_a_pass(run: h5py.File) -> bool:
    return f"{MEMORY}/unfinished" in run and 0 < run[f"{MEMORY}/unfinished/is_done"][()].mean() < 1


def is_in_a_later_trial(run: h5py.File) -> bool:
    return 1 <= run["selection"].attrs["trials_scored"] < 3 and len(run["trajectory/iteration"]) > 1


# Each entry has the data, the command, and the state that a signal must leave.
BY_SIGNAL: dict[str, tuple[str, str, Callable[[h5py.File], bool]]] = {
    "lda-pass": ("documents.ldac", TOPICS, lambda run: has_half_a_pass(run) and f"{MEMORY}/lda_ahead" in run),
    "topics-pass": ("documents.ldac", TOPICS, lambda run: has_half_a_pass(run) and f"{MEMORY}/lda_ahead" not in run),
    "select": ("rows.csv", "select --target y --model gp --inducing 4,6 --folds 2", is_in_a_later_trial),
}


def stop_by_iteration(words: str, stage: str, count: int) -> None:
    lines = [line for line in lgm(words).stderr.splitlines() if re.search(f"s  {stage}  +(objective|loss)", line)]
    assert len(lines) > count, f"the stage '{stage}' ends too soon"
    lgm(words, "--max-iterations", lines[count - 1].split()[0])


def stop_by_signal(words: str, is_wanted: Callable[[h5py.File], bool]) -> None:
    """Suspends the job right after SIGTERM, so that even a short pass outlasts the time that it is given to end."""
    while True:
        with start(words) as job, contextlib.suppress(subprocess.TimeoutExpired):
            await_line(job, "   1 ")
            time.sleep(random.uniform(0, 0.05) * random.random())
            for each, pause in ((signal.SIGTERM, 1e-4), (signal.SIGSTOP, 0.15), (signal.SIGCONT, 0)):
                job.send_signal(each)
                time.sleep(pause)
            job.communicate()
        with h5py.File("run.h5") as run:
            if run.attrs["status"] == "stopped" and is_wanted(run):
                return


def keep(name: str, data: str) -> dict[str, object]:
    """Keeps the run with its first predictions, and returns the risk at which the release ends it."""
    shutil.copy("run.h5", STOPPED / f"{name}.h5")
    lgm("predict run.h5 --out all.csv --data", data)
    (STOPPED / f"{name}.csv").write_text("".join(Path("all.csv").read_text().splitlines(keepends=True)[:11]))
    lgm("resume run.h5 --max-iterations 5000")
    return {"data": data, "final_risk": evaluate(data)["risk_bayes"]}


def main() -> None:
    version, *names = sys.argv[1:]
    record = STOPPED / f"{version}.json"
    with tempfile.TemporaryDirectory(prefix="lgm-") as folder:
        os.chdir(folder)
        for name in ("prior.csv", "graph.csv"):
            shutil.copy(STOPPED / name, name)
        ends = json.loads(record.read_text()) if record.exists() else {}
        for name, (data, command, *where) in (BY_ITERATION | BY_SIGNAL).items():
            if names and name not in names:
                continue
            shutil.copy(STOPPED / data, data)
            stop = stop_by_signal if name in BY_SIGNAL else stop_by_iteration
            stop(f"{command} --data {data} --force --out run.h5", *where)
            ends[f"{version}-{name}"] = keep(f"{version}-{name}", data)
    record.write_text(json.dumps(ends, indent=1) + "\n")


if __name__ == "__main__":
    main()
