"""The version for the build of pyproject.toml. Its suffix lets pip tell it from the package with the compiled part."""

from pathlib import Path

_LINES = (Path(__file__).parents[1] / "r/DESCRIPTION").read_text().splitlines()
__version__ = next(line.split()[1] for line in _LINES if line.startswith("Version:")) + "+analysis"
