"""The command lgm-report."""

import argparse
from pathlib import Path

import matplotlib

from . import FileError, InputError, Predictions, Run
from .report import write_page


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "lgm-report", description="Writes runs of lgm as one page that works offline.", allow_abbrev=False
    )
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN.h5", help="several are shown side by side")
    parser.add_argument("--predictions", type=Path, metavar="FILE", help="the .h5 or .csv output of lgm predict")
    parser.add_argument("--data", nargs="+", type=Path, metavar="FILE", help="rows to show, or a topic model's corpus")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="REPORT.html", help="it is replaced")
    arguments = parser.parse_args(words)
    if arguments.out.suffix.lower() not in (".html", ".htm"):
        parser.error(f"--out is {arguments.out}, but needs a name that ends in .html")
    for read in [*arguments.runs, arguments.predictions, *(arguments.data or [])]:
        if read and read.exists() and arguments.out.exists() and arguments.out.samefile(read):
            parser.error(f"{read} is an input, and writing {arguments.out} would replace it")
    matplotlib.use("svg")
    try:
        predictions = Predictions(arguments.predictions) if arguments.predictions else None
        write_page(arguments.out, [Run(path) for path in arguments.runs], predictions, arguments.data)
    except (FileError, InputError, ImportError, OSError) as error:
        parser.exit(2, f"lgm-report: {error}\n")
    print(f"wrote {arguments.out}")
