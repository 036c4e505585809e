"""The R package in src/r, whose own tests compare it with lm and glm."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from manual import call, examples
from program import ENVIRONMENT, FLIGHTS, PROGRAM, ROOT, launcher, needs_shared, result_bits, running


def needs_r(*packages):
    probe = f"quit(status = !all({json.dumps(packages).replace('[', 'c(').replace(']', ')')} %in% dir(.libPaths())))"
    found = subprocess.run(["sh", "-c", 'Rscript -e "$0"', probe], capture_output=True).returncode == 0
    return pytest.mark.skipif(not found, reason=f"needs R with {', '.join(packages)}")


pytestmark = needs_r("jsonlite", "nlme")
WITH_PROGRAM = ENVIRONMENT | {"LGM": PROGRAM, "LGM_ROOT": str(ROOT), "LC_ALL": "C.UTF-8"}


def with_package():
    return WITH_PROGRAM | {"R_LIBS": str(Path.cwd())}


def run_r(code):
    call("R", "CMD", "INSTALL", "--library=.", "--no-docs", "--no-byte-compile", ROOT / "src/r")
    Path("script.R").write_text(code)
    return call("Rscript", "script.R", env=with_package())


@needs_r("bit64", "emmeans", "generics", "knitr", "lmerTest", "markdown", "survival", "tibble")
def test_it_passes_r_cmd_check():
    call("R", "CMD", "build", ROOT / "src/r")
    [archive] = Path().glob("lgm_*.tar.gz")
    offline = {"R_PROFILE_USER": str(Path("profile").absolute())}
    Path("profile").write_text(f"options(repos = c(CRAN = 'file://{Path.cwd()}'))\n")
    Path("src/contrib").mkdir(parents=True)
    Path("src/contrib/PACKAGES").touch()
    assert "Status: OK" in call("R", "CMD", "check", "--no-manual", archive, env=WITH_PROGRAM | offline)


@needs_r("lme4")
def test_sleepstudy_equals_lmer_on_any_ranks():
    words = ", ".join(json.dumps(word) for word in launcher(2) if word not in ("-n", "2"))
    run_r(f"""
        library(lgm)
        options(lgm.mpirun = c({words}))
        formula <- Reaction ~ Days + (Days | Subject)
        fit <- lgm(formula, lme4::sleepstudy, out = "one.h5")
        lgm(formula, lme4::sleepstudy, ranks = 2, out = "two.h5")
        peer <- lme4::lmer(formula, lme4::sleepstudy)
        near <- function(a, b) stopifnot(isTRUE(all.equal(a, b, tolerance = 1e-3, check.attributes = FALSE)))
        near(coef(fit), lme4::fixef(peer))
        near(vcov(fit), as.matrix(vcov(peer)))
        near(ranef(read_lgm("two.h5"))$Subject, lme4::ranef(peer)$Subject)
        stopifnot(identical(dimnames(ranef(fit)$Subject), dimnames(lme4::ranef(peer)$Subject)))
        near(predict(fit), predict(peer))
        near(predict(fit, data.frame(Days = 0:9), groups = "zero"), predict(peer, re.form = NA)[1:10])
        near(summary(fit)$reml, as.numeric(logLik(peer)))
    """)
    assert result_bits("one.h5") == result_bits("two.h5")


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("split_plot", marks=needs_r("emmeans", "generics", "lmerTest")),
        pytest.param("binary_trial", marks=[needs_r("emmeans", "lme4"), needs_shared]),
        pytest.param("zero_inflated", marks=needs_r("emmeans", "glmmTMB")),
        pytest.param("additive", marks=needs_r("emmeans", "mgcv")),
        pytest.param("meta_analysis", marks=needs_r("emmeans", "metafor")),
        pytest.param("ordinal", marks=needs_r("emmeans", "ordinal")),
        pytest.param("clusters", marks=needs_r("clubSandwich", "emmeans", "lme4", "ordinal")),
    ],
)
def test_a_peers_script_gives_the_same_paper(script):
    run_r((ROOT / f"tests/r/{script}.R").read_text())


def test_a_failed_write_leaves_the_old_model():
    run_r('lgm::write_lgm(lgm::lgm(breaks ~ wool, warpbreaks), "good.h5"); saveRDS(lgm::read_lgm("good.h5"), "fit")')
    before = Path("good.h5").read_bytes()
    limited = "trap '' XFSZ; ulimit -f 16; exec Rscript -e \"$0\""
    for code in ('lgm::write_lgm(readRDS("fit"), "good.h5", force = TRUE)', "lgm::lgm(weight ~ ., ChickWeight)"):
        done = subprocess.run(["sh", "-c", limited, code], env=with_package(), capture_output=True, text=True)
        assert done.returncode == 1 and "cannot write" in done.stderr
    assert Path("good.h5").read_bytes() == before and not list(Path().glob(".lgm*"))


@pytest.mark.parametrize("whom", ["R", "its process group"])
def test_ctrl_c_is_an_interrupt_that_keeps_the_fit(whom):
    Path("endless.R").write_text(f"""
        flights <- read.csv("{FLIGHTS / "test.csv.gz"}")
        formula <- late ~ origin + gp(sched_dep, distance)
        fit <- function(...) lgm::lgm(formula, flights, binomial, tolerance = 1e-12, ...)
        stopped <- tryCatch(fit(), interrupt = identity)
        so_far <- lgm::read_lgm(stopped$path)
        stopifnot(so_far$summary$status == "stopped", identical(coef(so_far), coef(stopped$fit)))
        more <- so_far$summary$iteration + 1
        cat(fit(out = stopped$path, resume = TRUE, max_iterations = more)$summary$iteration == more)
    """)
    run_r("")
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    with running(["Rscript", "endless.R"], env=with_package() | {"TMPDIR": os.getcwd()}, **how) as job:
        while job.poll() is None and not list(Path().glob("Rtmp*/lgm*/run.h5")):
            time.sleep(0.02)
        (os.kill if whom == "R" else os.killpg)(job.pid, signal.SIGINT)
        output, messages = job.communicate()
    assert output == "TRUE" and "The fit so far is in" in messages, messages
    assert [each.stat().st_mode & 0o777 for each in Path().glob("lgm-stopped-*.h5")] == [0o600]


def test_the_examples_of_the_docs():
    output = run_r("".join(examples("../README.md", "r") + examples("guides/r.md", "r")))
    assert "Variance components" in output
