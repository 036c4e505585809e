"""The names that users' scripts rely on: options, their choices, JSON keys, output columns and Python members."""

import inspect
import json
import re
from pathlib import Path

from program import ROOT, choices
from program import lgm as program

import lgm

ROWS, DOCUMENTS = ROOT / "tests/formats/stopped/rows.csv", ROOT / "tests/formats/documents.ldac"
TRAIN = f"--force --data {ROWS} --test {ROWS}"
CALLS = {
    "train glm": f"train {TRAIN} --target y --random g --likelihood student-t --transform asinh --out glm.h5",
    "train counts": f"train {TRAIN} --target count --likelihood negative-binomial --out counts.h5",
    "train labels": f"train {TRAIN} --target label --likelihood logistic --certifiable --smoothing 0.01 "
    "--out labels.h5",
    "train gp": f"train {TRAIN} --target y --model gp --inducing 4 --kernel rbf(x)+periodic(x) --max-iterations 2 "
    "--out gp.h5",
    "train ctm": f"train --force --data {DOCUMENTS} --model ctm --topics 3 --out ctm.h5",
    "select": f"select {TRAIN} --target y --eta 1,2 --out select.h5",
    "resume": "resume gp.h5 --max-iterations 3",
    **{f"inspect {run}": f"inspect {run}.h5" for run in ("glm", "ctm", "select")},
    **{f"evaluate {run}": f"evaluate {run}.h5 --data {ROWS}" for run in ("glm", "labels")},
    "evaluate ctm": f"evaluate ctm.h5 --data {DOCUMENTS}",
    **{
        f"predict {run}": f"predict {run}.h5 --data {ROWS} --quantiles 0.1 --out predictions.csv"
        for run in ("glm", "counts", "labels")
    },
    "predict ctm": f"predict ctm.h5 --data {DOCUMENTS} --out predictions.csv",
    "certify": "certify labels.h5",
    "convert": f"convert --data {ROWS} --out converted.h5",
    **{
        f"simulate {model}": f"simulate --model {model} --rows 2 --truth truth.json --out simulated.{ending}"
        for model, ending in (("glm", "csv"), ("gp", "csv"), ("ctm", "ldac"))
    },
}


def keys_of(value, path=""):
    """The path of every value, as in coefficients[].mean."""
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in keys_of(item, f"{path}.{name}".lstrip("."))}
    if isinstance(value, list):
        return {path}.union(*(keys_of(item, f"{path}[]") for item in value if isinstance(item, dict)))
    return {path}


def options():
    found = {f"choices of {option}": words for option, words in choices().items()}
    for command in re.findall(r"^  ([a-z]+)  ", program("--help").stdout, re.MULTILINE):
        found[f"options of {command}"] = re.findall(r"^  (--[a-z-]+)", program(command, "--help").stdout, re.MULTILINE)
    return found


def outputs():
    found = {}
    for name, words in CALLS.items():
        printed = json.loads(program(words, "--json").stdout)
        found[f"keys of {name}"] = sorted(keys_of(printed))
        if name.startswith("predict"):
            found[f"columns of {name}"] = printed["columns"]
        if name.startswith("simulate"):
            found[f"truth of {name}"] = sorted(keys_of(json.loads(Path("truth.json").read_text())))
    return found


def python_members():
    """Each public member, and each argument of a function with its position and its default."""
    owners = {"lgm.Run": lgm.Run("glm.h5"), "lgm.Predictions": lgm.Predictions("predictions.csv")}
    found = {f"members of {name}": [each for each in dir(owner) if each[0] != "_"] for name, owner in owners.items()}
    found["members of lgm"] = lgm.__all__
    functions = {"lgm.open": lgm.open, "lgm.Run": lgm.Run, "lgm.Predictions": lgm.Predictions}
    for prefix, owner in (("lgm.plots", lgm.plots), ("lgm.Run", lgm.Run), ("lgm.Predictions", lgm.Predictions)):
        for name, function in inspect.getmembers(owner, inspect.isfunction):
            if name[0] != "_" and function.__module__.startswith("lgm"):
                functions[f"{prefix}.{name}"] = function
    for name, function in functions.items():
        parameters = inspect.signature(function).parameters.values()
        found[f"arguments of {name}"] = [
            f"{position}: {each.replace(annotation=each.empty)}" for position, each in enumerate(parameters)
        ]
    return found


def describe():
    """It writes its runs into the working folder."""
    return options() | outputs() | python_members()
