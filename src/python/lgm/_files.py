"""Reads the groups of one of lgm's HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5netcdf
import xarray as xr

NEWEST_VERSION = 1
CONTENTS = {"lgm-run": "a run", "lgm-predictions": "predictions"}


class FileError(ValueError):
    """The file is absent, damaged, or not of the kind that is needed."""


@contextmanager
def _opened(path: Path) -> Iterator[h5netcdf.File]:
    if not path.is_file():
        raise FileError(f"cannot read {path}: there is no such file.")
    try:
        # A checkpoint replaces the file and never changes it, so a lock would add nothing.
        with h5netcdf.File(path, "r", decode_vlen_strings=True, locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise FileError(f"{path} is not an HDF5 file of lgm, or it is damaged: {error}") from error


def format_of(path: Path) -> str | None:
    with _opened(path) as file:
        return str(file.attrs["format"]) if "format" in file.attrs else None


def read_groups(path: Path, expected_format: str, names: list[str]) -> dict[str, xr.Dataset]:
    """The root, under "", and those of `names` that the file has. All come from one checkpoint."""
    with _opened(path) as file:
        found = file.attrs.get("format")
        if found != expected_format:
            content = CONTENTS.get(found, "something else")
            raise FileError(f"{path} should hold {CONTENTS[expected_format]} of lgm, but holds {content}.")
        if file.attrs["format_version"] > NEWEST_VERSION:
            raise FileError(f"{path} was written by a newer lgm. Upgrade this package.")
        groups = {}
        for name in ["", *(name for name in names if name in file.groups)]:
            store = xr.backends.H5NetCDFStore(file, group=name or None)
            group = xr.open_dataset(store, decode_cf=False).load().copy()
            group.set_close(None)
            group.attrs = {key: _text(value) for key, value in group.attrs.items() if key != "checksums"}
            groups[name] = group
        return groups


def _text(value: object) -> object:
    """HDF5 readers decode a fixed-length string as ASCII, and keep its other bytes as surrogates."""
    return value.encode(errors="surrogateescape").decode(errors="replace") if isinstance(value, str) else value
