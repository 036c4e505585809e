"""What `cmake --install`, `cpack` and pip deliver, used from outside the tree."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import tomllib
from manual import call, examples, needs
from program import (
    ENVIRONMENT,
    FLIGHTS,
    RANDHIE,
    ROOT,
    evaluate,
    launcher,
    lgm,
    predict,
    refusal,
    result_bits,
    stored,
    train,
)

import lgm as package


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", ROOT / "build", "--prefix", folder)
    return folder


def built(source, prefix, folder="built"):
    call("cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", folder)
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def callers(prefix, tmp_path_factory):
    return built(ROOT / "tests/library", prefix, tmp_path_factory.mktemp("callers"))


@pytest.mark.parametrize("words", [[], ["on a full disk"]])
def test_the_library_leaves_its_hosts_hdf5_as_it_found_it(callers, words):
    output = call(*launcher(1), callers / "hdf5_host", *words)
    assert "prints errors: 1\nown errors: 1\n" in output
    assert ("cannot write run.h5: File too large" in output) == bool(words)
    assert stored("value", "own.h5") == 7


def test_the_example_of_the_library(prefix):
    Path("CMakeLists.txt").write_text(*examples("guides/library.md", "cmake"))
    Path("example.cpp").write_text(*examples("guides/library.md", "cpp"))
    status, value = call(*launcher(2), built(".", prefix) / "example").split(": f(0.5) = ")
    assert status == "converged"
    assert float(value) == pytest.approx(math.sin(1), abs=0.04)


def test_the_library_on_its_own_communicator_has_the_bits_of_the_program(callers):
    random = np.random.default_rng(0)
    rows = zip(random.normal(size=5000), random.choice(["a", "b", "c"], 5000), random.standard_t(3, 5000), strict=True)
    Path("rows.txt").write_text("x group y\n" + "".join(f"{x} {group} {x + noise}\n" for x, group, noise in rows))
    lgm("select --data rows.txt --target y --eta 1,2 --time-limit 0s --out trial.h5", status=75)
    for command in ("evaluate trial.h5", "predict trial.h5 --out p.csv", "train --init trial.h5 --out p.h5"):
        assert lgm(command, "--data rows.txt", ranks=2).stderr.count("trial.h5 holds a trial") == 1
    output = call(*launcher(4), callers / "caller")
    said = dict(line.split(": ", 1) for line in output.splitlines() if ": " in line)

    summary = train("rows.txt", "--target y --likelihood student-t")
    assert result_bits("library.h5") == result_bits("run.h5")
    assert (said["first"], said["second"], said["none"]) == ("max-iterations", "converged", "0")
    assert float(said["objective"]) == summary["objective"]
    assert float(said["risk_bayes"]) == evaluate("rows.txt")["risk_bayes"]
    Path("new.csv").write_text("x,group\n1,new\n")
    assert float(said["q0.9"]) == predict("new.csv", "--quantiles 0.9")["q0.9"][0]
    for name, part in {
        "again": "library.h5 exists",
        "warning": "'new'",
        "init": "trial.h5 holds a trial",
        "trial": "trial.h5 holds a trial",
        "level": '"quantiles" is 2',
        "column": "no column 'group'",
        "setting": "no setting 'data'",
        "topics": "topic model",
        "missing": "the table of rank 1: row 4201: column 'x'",
        "lengths": "the table of rank 1: column 'group' has 4500 values",
    }.items():
        assert part in said[name]
    assert "rows in memory" in refusal("certify library.h5")
    assert json.loads(lgm("certify library.h5 --data rows.txt --json").stdout)["risk_certificate"] > 0


def test_the_library_fits_and_uses_models_without_a_file(callers):
    random = np.random.default_rng(0)
    x = random.normal(size=600)
    lines = [f"{each} {int(each > noise)}\n" for each, noise in zip(x, random.logistic(size=600), strict=True)]
    corpus = ROOT / "tests/formats/documents.ldac"
    documents = corpus.read_text().splitlines(keepends=True)
    seconds, y = random.integers(10**8, size=90), random.normal(size=90) + np.arange(90) % 6
    mixed = [f"{seconds[k]} g{k % 6} {y[k]}\n" for k in range(90)]
    for name, parts, cut in (("rows{}.txt", lines, 250), ("documents{}.ldac", documents, 7), ("mixed{}.txt", mixed, 9)):
        Path(name.format(0)).write_text("".join(parts[:cut]))
        Path(name.format(1)).write_text("".join(parts[cut:]))
    said = dict(line.split(": ", 1) for line in call(*launcher(2), callers / "fitter").splitlines())
    assert not list(Path().glob("*.h5*"))

    Path("rows.txt").write_text("x y\n" + "".join(lines))
    slope = train("rows.txt", "--target y --likelihood logistic")["coefficients"][1]
    assert (float(said["slope"]), float(said["upper"])) == (slope["mean"], slope["upper_95"])
    assert float(said["certificate"]) == json.loads(lgm("certify run.h5 --json").stdout)["risk_certificate"]
    assert (said["cancelled"], said["usable"], said["setting"]) == ("stopped after 1", "350", "tolerance")
    assert said["curve"] == said["saved curve"] and float(said["curve"]) > 0
    best = json.loads(lgm("select --data rows.txt --target y --prior-sd 0.001,1 --json --out best.h5").stdout)
    assert (said["chosen"], float(said["noise"])) == ("1", best["hyperparameters"]["noise_variance"])

    table = {"when": seconds.astype("M8[s]"), "g": np.array([f"g{k % 6}" for k in range(90)]), "y": y}
    run, later = package.fit("y ~ hour(when) + (1 | g)", table), {name: each[9:] for name, each in table.items()}
    wanted = {
        "F": run.anova(data=table).statistic.iloc[0],
        "ratio": run.anova(package.fit("y ~ (1 | g)", table), data=table).statistic.iloc[0],
        "loo": run.evaluate(table, loo=True)["risk_loo"],
        "effect": run.effects("g").iloc[1, 1],
        "draw": run.predict_joint(later, 4, seed=3)["target_draws"][3, 2].item(),
    }
    assert {name: float(said[name]) for name in wanted} == pytest.approx(wanted, rel=1e-9)

    assert float(said["topic objective"]) == train(corpus, "--model ctm --topics 3")["objective"]
    assert float(said["word probability"]) == stored("model/topics")[2, 0]
    assert float(said["perplexity"]) == evaluate(corpus)["perplexity"]
    assert int(said["documents"]) == len(documents) - 7


@needs("man")
def test_the_man_page_has_every_option(prefix):
    page = call("man", "--warnings", "-l", prefix / "share/man/man1/lgm.1", env=ENVIRONMENT | {"MANWIDTH": "200"})
    commands = re.findall(r"^  ([a-z]+)  ", lgm("--help").stdout, re.MULTILINE)
    assert len(commands) == 11
    for command in commands:
        section = re.search(rf"^lgm {command}\n(.*?)^\S", page, re.DOTALL | re.MULTILINE)[1]
        for option in re.findall(r"^  (--[a-z-]+)", lgm(command, "--help").stdout, re.MULTILINE):
            assert re.search(rf"^ +{option}\b", section, re.MULTILINE)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("lgm pre", "predict"),
        ("lgm train --pri", "--prior-sd --prior --prior-mean --prior-covariance"),
        ("lgm train --force --likelihood p", "probit poisson"),
        ("lgm predict run.h5 --q", "--quantiles --quotes"),
        ("lgm train --data d", ""),
    ],
)
def test_completion(prefix, line, offered):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _lgm lgm "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/lgm"
    assert call("bash", "-c", script, completion, *line.split()).split() == offered.split()


@needs("dpkg-shlibdeps", "file")
def test_the_debian_package_names_its_libraries_and_runs():
    call("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-B", Path.cwd())
    [package] = Path().glob("*.deb")
    depends = call("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libhdf5", "libopenmpi", "mpi-default-bin", "libstdc++6", "blas"))
    call("dpkg-deb", "--extract", package, "root")
    assert Path("root/usr/share/man/man1/lgm.1.gz").is_file()
    options = ["--data", RANDHIE / "test.csv", "--target", "mdvis", "--out", "run.h5"]
    assert "converged" in call(*launcher(2), "root/usr/bin/lgm", "train", *options)


def test_the_two_ways_to_install_the_package_agree():
    whole, alone = (
        tomllib.loads((ROOT / each / "pyproject.toml").read_text())["project"] for each in ("", "src/python")
    )
    assert whole["name"] == alone["name"] == "lgm-trainer" and set(alone["dependencies"]) < set(whole["dependencies"])
    version = lgm("--version").stdout.split()[1]
    assert f"Version: {version}\n" in (ROOT / "src/r/DESCRIPTION").read_text()
    assert metadata.version("lgm-trainer") == f"{version}+analysis"
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()


FIT_AND_REPORT = """if True:
    import lgm, numpy, sys
    x = numpy.linspace(0, 6, 50)[:, None]
    model = lgm.GPRegressor().fit(x, numpy.sin(x[:, 0]))
    assert abs(model.predict([[1.0]])[0] - numpy.sin(1)) < 1e-3
    model.save("clean.h5")
    print(open("/proc/self/maps").read())
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["analysis", "wheel", "git"])
def test_each_way_to_install_works_in_a_clean_environment(way):
    if way == "wheel":
        subprocess.run([ROOT / "launch/wheel"], check=True)
    sources = {"analysis": [ROOT / "src/python"], "wheel": (ROOT / "dist").glob("*.whl"), "git": [f"git+file://{ROOT}"]}
    call(sys.executable, "-m", "venv", "clean")
    subprocess.run(["clean/bin/pip", "install", "--quiet", "--no-compile", *sources[way]], check=True)
    run = ROOT / "tests/formats/v1-gp.h5"
    if way == "analysis":
        done = subprocess.run(["clean/bin/python", "-c", FIT_AND_REPORT], capture_output=True, text=True)
        assert "only reads run files" in done.stderr
    else:
        loaded, run = call("clean/bin/python", "-c", FIT_AND_REPORT), "clean.h5"
        assert "libmpi" not in loaded and (way == "git" or not re.search(r" /usr/lib/.*(hdf5|blas|cholmod)", loaded))
    call("clean/bin/lgm-report", run, "-o", "report.html")
    assert "<svg" in Path("report.html").read_text()
    [installed] = Path("clean").glob("lib/*/site-packages/lgm_trainer-*")
    assert installed.name.startswith("lgm_trainer-" + lgm("--version").stdout.split()[1])
    if way == "wheel":
        covered = " ".join(each.parent.name for each in installed.glob("licenses/*/*") if each.stat().st_size > 0)
        assert all(name in covered for name in ("cholmod", "hdf5", "openblas", "eigen", "nanobind", "archive"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("micromamba") and not shutil.which("conda"), reason="needs micromamba or conda")
def test_the_readme_runs_on_a_build_from_a_fresh_conda_environment():
    """It takes conda-forge's newest versions, so it fails when one of them drops something that lgm uses."""
    tool, environment = shutil.which("micromamba") or shutil.which("conda"), Path("environment/lgm").absolute()
    unwanted = {"build", "dist", ".git", "tests"}
    shutil.copytree(ROOT, "clone", ignore=lambda folder, _: unwanted if Path(folder) == ROOT else ())
    create = ["env", "create", "--yes", "--quiet", "--prefix", environment, "--file", "clone/launch/environment.yml"]
    subprocess.run([tool, *create], check=True)
    script = "export CONDA_DEFAULT_ENV=lgm PATH=$PWD/build/bin:$PATH; launch/build; ldd build/bin/lgm\n"
    script += examples("../README.md", "sh")[1]
    settings = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    settings |= {"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}
    words = [tool, "run", "--prefix", environment, "bash", "-euc", script]
    done = subprocess.run(words, cwd="clone", env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    assert f"{environment}/lib/libmpi" in done.stdout and "status      converged" in done.stdout
    train(FLIGHTS / "train.csv.gz", "--likelihood logistic --formula 'late ~ origin + s(sched_dep) + (1 | carrier)'")
    assert evaluate(FLIGHTS / "test.csv.gz", "clone/late.h5") == pytest.approx(
        evaluate(FLIGHTS / "test.csv.gz"), rel=1e-6
    )
    found = dict(
        re.findall(r"^(\w+)_INCLUDE_DIR:PATH=(.*)", Path("clone/build/CMakeCache.txt").read_text(), re.MULTILINE)
    )
    assert all(found[name].startswith(str(environment)) for name in ("CHOLMOD", "UTF8PROC", "LibArchive", "ZLIB"))
