"""Reads the groups of one of lgm's HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import h5netcdf
import xarray as xr

NEWEST_VERSIONS = {"lgm-run": 11, "lgm-predictions": 1}
CONTENTS = {"lgm-run": "a run", "lgm-predictions": "predictions"}


class FileError(ValueError):
    """The file is absent, damaged, or not of the kind that is needed."""


def open_bytes(path: Path) -> BinaryIO:
    """A checkpoint replaces the file and never changes it, so this stays one checkpoint for as long as it is open."""
    if not path.is_file():
        raise FileError(f"cannot read {path}: there is no such file.")
    try:
        return path.open("rb")
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}.") from error


@contextmanager
def _opened(stream: BinaryIO, path: Path) -> Iterator[h5netcdf.File]:
    """Through a file object HDF5 takes no lock, and so cannot disagree with the lock of another reader."""
    try:
        with h5netcdf.File(stream, "r", decode_vlen_strings=True) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise FileError(f"cannot read {path}: {error.strerror}.") from error
        raise FileError(f"{path} is not an HDF5 file of lgm, or it is damaged: {error}") from error


def format_of(path: Path) -> str | None:
    with open_bytes(path) as stream, _opened(stream, path) as file:
        return str(file.attrs["format"]) if "format" in file.attrs else None


def _has_group(file: h5netcdf.File, name: str) -> bool:
    group = file
    for part in name.rstrip("/").split("/"):
        if part not in group.groups:
            return False
        group = group.groups[part]
    return True


def _require_format(file: h5netcdf.File, expected_format: str, path: Path) -> None:
    found = file.attrs.get("format")
    if found != expected_format:
        content = CONTENTS.get(found, "something else")
        raise FileError(f"{path} should hold {CONTENTS[expected_format]} of lgm, but holds {content}.")
    if file.attrs["format_version"] > NEWEST_VERSIONS[expected_format]:
        raise FileError(f"{path} was written by a newer lgm. Upgrade this package.")


def group_names(stream: BinaryIO, expected_format: str, path: Path) -> list[str]:
    with _opened(stream, path) as file:
        _require_format(file, expected_format, path)
        return list(file.groups)


def read_groups(stream: BinaryIO, expected_format: str, names: list[str], path: Path) -> dict[str, xr.Dataset]:
    """The root, under "", and those of `names` that the file has. All come from one checkpoint.

    A name that ends in "/" stands for the groups inside that one.
    """
    with _opened(stream, path) as file:
        _require_format(file, expected_format, path)
        groups = {}
        present = [name for name in names if _has_group(file, name)]
        inner = [name + child for name in present if name.endswith("/") for child in file[name.rstrip("/")].groups]
        for name in ["", *(name for name in present if not name.endswith("/")), *inner]:
            store = xr.backends.H5NetCDFStore(file, group=name or None)
            group = xr.open_dataset(store, decode_cf=False).load().copy()
            group.set_close(None)
            group.attrs = {key: _text(value) for key, value in group.attrs.items() if key != "checksums"}
            groups[name] = group
        return groups


def _text(value: object) -> object:
    """HDF5 readers decode a fixed-length string as ASCII, and keep its other bytes as surrogates."""
    return value.encode(errors="surrogateescape").decode(errors="replace") if isinstance(value, str) else value
