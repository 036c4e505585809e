"""lgm-report, the plots, and the tutorial that ends in them."""

import os
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from manual import call, examples
from program import ENVIRONMENT, FLIGHTS, PROGRAM, ROOT, evaluate, head, train, write_table
from program import lgm as program
from runs import CORPUS, RECIPES, run_file

import lgm
from lgm.command import main
from lgm.report import page

REPORT = Path(sys.executable).with_name("lgm-report")
AWKWARD = ["<script>alert(1)</script>", "$x^2$", "_hidden", "a&amp;b", r"\frac{$", "遅延", "--><b>"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = [], [], {}
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.texts.setdefault(self.tags[-1] if self.tags else "", set()).add(data.strip())


def test_every_kind_of_run_shares_one_page_that_needs_no_other_file():
    program("predict", run_file("ctm"), "--data", CORPUS, "--out shares.h5")
    found = Page(page([lgm.open(run_file(kind)) for kind in RECIPES], lgm.open("shares.h5")))
    assert {"Coefficients", "Effects", "The largest topics", "Candidates"} <= found.texts["h3"]
    assert {"objective", "seconds"} <= found.texts["text"]
    assert any("did not converge" in text for text in found.texts["p"])
    assert found.links and all(link.startswith(("#", "data:")) for link in found.links)


@pytest.mark.parametrize("model", ["glm", "gp", "ctm"])
def test_names_stay_text(model, capsys, recwarn):
    if model == "ctm":
        Path("words.txt").write_text("\n".join(AWKWARD))
        Path("documents.ldac").write_text("7 0:1 1:2 2:3 3:1 4:2 5:1 6:4\n" * 5)
        train("documents.ldac", "--model ctm --topics 2 --vocab words.txt", out="_$a$ <i>.h5")
    else:
        columns = dict(zip(["y", *AWKWARD], np.random.default_rng(0).normal(size=(8, 50)), strict=True))
        train(write_table("rows.csv", **columns), "--target y --max-iterations 3 --model", model, out="_$a$ <i>.h5")
    main(["_$a$ <i>.h5", "-o", "report.html"])
    assert not capsys.readouterr().err and not [each for each in recwarn if each.category is UserWarning]
    found = Page(Path("report.html").read_text())
    assert not {"script", "b", "i"} & set(found.tags)
    assert {*AWKWARD, "_$a$ <i>.h5"} <= found.texts["text"]
    assert all(any(name in cell for cell in found.texts["th"] | found.texts["td"]) for name in AWKWARD)


@pytest.mark.parametrize(
    ("options", "headings"),
    [
        ("--target y --model gp --features $x^2$ --kernel 'rbf + linear'", {"The fitted function"}),
        ("--target y --model gp --features '$x^2$,<script>alert(1)</script>'", {"Map", "Effects", "Importance"}),
        ("--target name --likelihood categorical --features y", {"The fitted function"}),
        ("--formula 'y ~ name + (1 | group)'", {"Effects", "Group effects"}),
    ],
)
def test_the_function_comes_first_and_its_names_stay_text(options, headings):
    random = np.random.default_rng(0)
    columns = dict(zip(["y", *AWKWARD[:2]], random.normal(size=(3, 140)), strict=True))
    write_table("rows.csv", **columns, name=AWKWARD * 20, group=np.repeat(AWKWARD, 20))
    train("rows.csv", options, "--test rows.csv")
    text = page([lgm.open("run.h5")], data="rows.csv")
    found = Page(text)
    assert headings | {"Observed against predicted"} <= found.texts["h3"] and not {"script", "b"} & set(found.tags)
    assert set(AWKWARD if "name" in options else ["$x^2$"]) <= found.texts["text"]
    assert text.rfind('class="warning"') < text.index("log loss") < text.index("<h3>") < text.index("<h2>Training")


def test_the_three_risks_are_shown_only_if_they_differ():
    x, y = np.random.default_rng(0).normal(size=(2, 500))
    for rows, count in ((500, 1), (6, 3)):
        train(write_table("rows.csv", x=x[:rows], y=y[:rows]), "--target y --test rows.csv")
        assert sum(text.endswith(" risk") for text in Page(page([lgm.open("run.h5")])).texts["text"]) == count


def test_the_command_is_installed():
    done = subprocess.run([REPORT, "absent.h5", "-o", "report.html"], capture_output=True, text=True)
    assert done.returncode == 2 and "cannot read absent.h5" in done.stderr and "Traceback" not in done.stderr


def test_resumes_are_marked():
    train(head(FLIGHTS / "train.csv.gz", 300), "--target late --likelihood logistic --max-iterations 2")
    program("resume run.h5 --max-iterations 100")
    run = lgm.open("run.h5")
    [marks] = [line for line in lgm.plots.trajectories(run).axes[0].lines if line.get_gid() == "resumes"]
    assert marks.get_xydata().tolist() == [[3, run.trajectory["objective"].sel(iteration=3)]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.h5 -o report.html", "cannot read absent.h5"),
        ("run.h5 -o link.html", "is an input"),
        ("run.h5 -o run.h5", "ends in .html"),
        ("run.h5 --predictions run.h5 -o report.html", "should hold predictions"),
        ("run.h5 --predictions bad.csv -o report.html", "bad.csv:3: column 'mean'"),
        ("run.h5 -o absent/report.html", "absent/report.html"),
    ],
)
def test_refusals(words, message, capsys):
    Path("run.h5").symlink_to(run_file("glm"))
    Path("link.html").symlink_to("run.h5")
    Path("bad.csv").write_text("mean,latent_sd\n1,2\nx,3\n")
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_the_tutorial():
    Path("data").symlink_to(ROOT / "data")
    folders = os.pathsep.join([str(Path(PROGRAM).parent), str(REPORT.parent), os.environ["PATH"]])
    settings = {"PATH": folders, "OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_orte_tmpdir_base": os.getcwd()}
    settings |= {"OMPI_MCA_hwloc_base_binding_policy": "none", "MPLBACKEND": "agg"}
    call("bash", "-euc", "".join(examples("tutorial.md", "sh")), env=ENVIRONMENT | settings)
    call(sys.executable, "-c", "".join(examples("tutorial.md", "python")), env=ENVIRONMENT | settings)
    assert {"Coefficients", "Importance", "Calibration and residuals"} <= Page(Path("report.html").read_text()).texts[
        "h3"
    ]
    glm, gp = (lgm.open(name).trajectory["test_risk_bayes"][-1] for name in ("glm.h5", "gp.h5"))
    assert gp < glm < 0.49
    assert evaluate(FLIGHTS / "test.csv.gz", "mixed.h5")["risk_bayes"] < 0.398
