"""The command lgm-convert."""

import argparse
import os
import sys
from collections.abc import Iterator
from typing import Any

from . import _native, _tables

_BATCH_ROWS = 1 << 16


def _batches(path: str, ignored: list[str]) -> Iterator[Any]:
    """The first bytes tell Parquet from Feather."""
    import pyarrow.parquet  # It is optional.

    with pyarrow.OSFile(os.fsencode(path)) as file:
        if file.read(4) == b"PAR1":
            reader = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            batches = reader.iter_batches(_BATCH_ROWS, use_threads=False)
        else:
            reader = pyarrow.ipc.open_file(file)
            batches = (reader.get_batch(k) for k in range(reader.num_record_batches))
        for batch in batches:
            for field in batch.schema:
                if pyarrow.types.is_nested(field.type) and field.name not in ignored:
                    raise ValueError(f"column '{field.name}' is {field.type}. Leave it out with --ignore")
            # pandas stores the row numbers of a filtered table under such a name.
            yield batch.select([k for k, name in enumerate(batch.schema.names) if name != "__index_level_0__"])


class _Reader:
    def __init__(self, ignored: list[str]) -> None:
        self._ignored = ignored
        self._open: Iterator[Any] | None = None

    def __call__(self, path: bytes) -> _tables.Table | None:
        import pyarrow

        self._open = self._open or _batches(os.fsdecode(path), self._ignored)
        try:
            batch = next(self._open, None)
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise _native.InputError(f"cannot read {os.fsdecode(path)} as Parquet or Feather: {error}.") from error
        if batch is None:
            self._open = None
        return None if batch is None else _tables.table_of(batch)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "lgm-convert", description="Writes Parquet or Feather as the HDF5 that lgm loads fastest.", allow_abbrev=False
    )
    parser.add_argument("--data", nargs="+", required=True, metavar="FILE", help="files, or folders of parts")
    parser.add_argument("--out", required=True, metavar="FILE.h5", help="it is replaced")
    parser.add_argument("--ignore", metavar="COLS", help="comma-separated columns to leave out")
    parser.add_argument("--categorical", metavar="COLS", help="numeric columns to keep as categories")
    arguments = parser.parse_args(words)
    core = _native.core()
    core.own_hdf5()
    try:
        reader = _Reader([name.strip() for name in (arguments.ignore or "").split(",")])
        rows, columns, warnings = core.convert(_native.encoded("convert", vars(arguments)), reader)
    except ModuleNotFoundError as error:
        parser.exit(2, f"lgm-convert: it needs {error.name}, which pip installs.\n")
    except (ValueError, RuntimeError) as error:
        parser.exit(2 if isinstance(error, ValueError) else 1, f"lgm-convert: {error}\n")
    for warning in warnings:
        print(f"lgm-convert: warning: {warning}", file=sys.stderr)
    print(f"wrote {rows} rows to {arguments.out}\n{columns}")
