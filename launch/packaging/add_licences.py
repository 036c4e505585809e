"""Adds to a repaired wheel the licences of the libraries in it: add_licences.py UNREPAIRED.whl REPAIRED.whl."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

# These are compiled into the extension, so no shared library stands for them.
HEADERS = ["eigen3/Eigen/Core", "boost/version.hpp", "boost/math/special_functions.hpp", "nlohmann/json.hpp"]
CONDA = Path(os.environ["CONDA_PREFIX"]) if os.environ.get("CONDA_DEFAULT_ENV") == "lgm" else None


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def licences_of(path: Path) -> dict[str, list[Path]]:
    """The package that installed a file, with its licence files."""
    if CONDA and path.is_relative_to(CONDA):
        for record in (json.loads(each.read_text()) for each in CONDA.glob("conda-meta/*.json")):
            if str(path.relative_to(CONDA)) in record["files"]:
                folder = Path(record["extracted_package_dir"], "info")
                found = [each for each in folder.glob("licenses/**/*") if each.is_file()]
                return {record["name"]: found or [folder / "about.json"]}
    # With a merged /usr, dpkg may know a library under either path.
    package = output_of("dpkg-query", "--search", "*" + str(path).removeprefix("/usr")).split(":")[0]
    notice = Path("/usr/share/doc", package, "copyright")
    cited = set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text(errors="replace")))
    return {package: [notice, *filter(Path.exists, map(Path, cited))]}


def main(unrepaired: Path, repaired: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        zipfile.ZipFile(unrepaired).extractall(Path(scratch, "plain"))
        linked = output_of("ldd", *Path(scratch, "plain").rglob("*.so"))
        libraries = [Path(path).resolve() for path in re.findall(r"=> (/\S+)", linked)]
        output_of(sys.executable, "-m", "wheel", "unpack", "--dest", Path(scratch, "whole"), repaired)
        [whole] = Path(scratch, "whole").iterdir()
        # auditwheel puts a hash into the name of each library that it copies.
        carried = {re.sub(r"-[0-9a-f]{8}(?=\.)", "", each.name) for each in whole.glob("*.libs/*")}
        if unknown := carried - {each.name for each in libraries}:
            sys.exit(f"cannot tell where these libraries came from: {', '.join(sorted(unknown))}")

        licences = {"nanobind": [Path(str(each.locate())) for each in metadata.files("nanobind") or []]}
        licences["nanobind"] = [each for each in licences["nanobind"] if each.name.startswith("LICENSE")]
        headers = [(CONDA or Path("/usr")) / "include" / each for each in HEADERS]
        for path in [*headers, *(each for each in libraries if each.name in carried)]:
            licences |= licences_of(path)
        [information] = whole.glob("*.dist-info")
        for package, files in licences.items():
            folder = information / "licenses" / package
            folder.mkdir(parents=True)
            for number, file in enumerate(files):
                shutil.copy(file, folder / (f"{number}-{file.name}" if (folder / file.name).exists() else file.name))
        output_of(sys.executable, "-m", "wheel", "pack", "--dest-dir", repaired.parent, whole)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
