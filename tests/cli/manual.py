"""Runs the examples of the docs."""

import re
import shutil
import subprocess

import pytest
from program import ENVIRONMENT, ROOT


def needs(*programs):
    absent = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(absent), reason=f"needs {', '.join(absent)}")


def examples(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)
    assert found
    return found


def call(*words, **how):
    """Standard output of a command that must succeed."""
    done = subprocess.run(words, **{"env": ENVIRONMENT} | how, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
