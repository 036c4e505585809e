"""The manual builds as a site, with every link in place and every option and Python name in its reference."""

import json
import re
import sys
from pathlib import Path

from manual import call
from program import ROOT, lgm

import lgm as package


def test_the_site_has_every_option_and_every_public_name():
    call(sys.executable, "-m", "mkdocs", "build", "-f", ROOT / "docs/site/mkdocs.yml", "-d", Path("site").resolve())
    options = set(re.findall(r"words='(--help [^']*)'", lgm("--bash-completion").stdout))
    commands = Path("site/reference/commands.html").read_text()
    assert len(options) > 5 and [each for each in " ".join(options).split() if each not in commands] == []

    api = Path("site/reference/python.html").read_text()
    names = [*package.__all__, "GPRegressor", *(f"Run.{name}" for name in dir(package.Run) if name[0].islower())]
    assert [name for name in names if f'id="lgm.{name}"' not in api and f'.{name}"' not in api] == []

    pages = json.loads(Path("site/search/search_index.json").read_text())["docs"]
    assert any("Satterthwaite" in page["text"] for page in pages)


def test_the_links_of_the_readme_and_the_changelog_lead_somewhere():
    for page in ("README.md", "CHANGELOG.md"):
        for target in re.findall(r"\]\(([^)#]+)", (ROOT / page).read_text()):
            assert (ROOT / target).exists(), (page, target)
