"""The command lgm-convert."""

import argparse
import os
import sys
from collections.abc import Iterator
from typing import Any

from . import _native, _parquet, _tables


class _Reader:
    def __init__(self, ignored: list[str], keys: dict[str, Any]) -> None:
        self._ignored, self._keys = ignored, keys
        self._open: Iterator[Any] = iter(())

    def __call__(self, path: bytes, is_first: bool) -> _tables.Table | None:
        import pyarrow

        if is_first:
            self._open = _parquet.batches(os.fsdecode(path), self._ignored, self._keys.get(os.fsdecode(path), {}))
        try:
            batch = next(self._open, None)
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise _native.InputError(f"cannot read {os.fsdecode(path)} as Parquet or Feather: {error}.") from error

        return None if batch is None else _tables.table_of(batch)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "lgm-convert", description="Writes Parquet or Feather as the HDF5 that lgm loads fastest.", allow_abbrev=False
    )
    parser.add_argument(
        "--data", nargs="+", required=True, metavar="FILE", help="files, or folders of parts or partitions"
    )
    parser.add_argument("--out", required=True, metavar="FILE.h5", help="it is replaced")
    parser.add_argument("--ignore", metavar="COLS", help="comma-separated columns to leave out")
    parser.add_argument("--categorical", metavar="COLS", help="numeric columns to keep as categories")
    parser.add_argument("--keep-all-rows", action="store_true", help="read a file that is named twice")
    arguments = parser.parse_args(words)
    core = _native.core()
    core.own_hdf5()
    try:
        arguments.data = _parquet.expanded([os.path.normpath(path) for path in arguments.data])
        reader = _Reader(
            [name.strip() for name in (arguments.ignore or "").split(",")], _parquet.partition_keys(arguments.data)
        )
        rows, columns, warnings = core.convert(_native.encoded("convert", vars(arguments)), reader)
    except ModuleNotFoundError as error:
        parser.exit(2, f"lgm-convert: it needs {error.name}, which pip installs.\n")
    except (ValueError, OSError, RuntimeError) as error:
        parser.exit(1 if isinstance(error, RuntimeError) else 2, f"lgm-convert: {error}\n")
    for warning in warnings:
        print(f"lgm-convert: warning: {warning}", file=sys.stderr)
    print(f"wrote {rows} rows to {arguments.out}\n{columns}")
