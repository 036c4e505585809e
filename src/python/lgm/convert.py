"""The command lgm-convert."""

import argparse
import contextlib
import glob
import os
import re
import sys
import urllib.parse
from collections.abc import Iterator
from typing import Any

from . import _native, _tables

_BATCH_ROWS = 1 << 16


def _expanded(paths: list[str]) -> list[str]:
    """A folder with folders inside it is replaced by all its files. lgm lists any other folder itself."""
    import pyarrow.dataset  # It is optional.

    files = []
    for path in paths:
        if os.path.isdir(path) and any(each.is_dir() and each.name[0] not in "._" for each in os.scandir(path)):
            found = pyarrow.dataset.dataset(path, schema=pyarrow.schema([])).files
            files += sorted(found, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
        else:
            files.append(path)
    return files


def _partition_keys(paths: list[str]) -> dict[str, Any]:
    """For folders such as year=2024: each file's values of those keys, as Arrow scalars of one type for each key."""
    import pyarrow
    from pyarrow import dataset

    files = [
        file for path in paths for file in (glob.glob(glob.escape(path) + "/*") if os.path.isdir(path) else [path])
    ]
    names = dict.fromkeys(part.split("=")[0] for file in files for part in file.split("/")[:-1] if "=" in part)
    if not names:
        return {}
    as_text = pyarrow.schema([(urllib.parse.unquote(name), pyarrow.string()) for name in names])
    parts = dataset.dataset(files, schema=as_text, partitioning=dataset.partitioning(as_text, flavor="hive"))
    keys = [dataset.get_partition_keys(each.partition_expression) for each in parts.get_fragments()]
    columns = {name: _typed(pyarrow.array([each.get(name) for each in keys], "string")) for name in as_text.names}
    return {file: {name: values[k] for name, values in columns.items()} for k, file in enumerate(files)}


def _typed(texts: Any) -> Any:
    """A folder's name has no type, so it gets the one that a CSV column would. A code such as 007 stays text."""
    if any(re.match(r"0\d", each or "") and each.isdigit() for each in texts.to_pylist()):
        return texts
    for kind in ("int64", "float64", "timestamp[us]"):
        with contextlib.suppress(ValueError):
            return texts.cast(kind)
    return texts


def _batches(path: str, ignored: list[str], keys: dict[str, Any]) -> Iterator[Any]:
    """The first bytes tell Parquet from Feather."""
    import pyarrow.parquet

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
            for name in [each for each in keys if each not in batch.schema.names]:
                batch = batch.append_column(name, pyarrow.repeat(keys[name], batch.num_rows))
            # pandas stores the row numbers of a filtered table under such a name.
            yield batch.select([k for k, name in enumerate(batch.schema.names) if name != "__index_level_0__"])


class _Reader:
    def __init__(self, ignored: list[str], keys: dict[str, Any]) -> None:
        self._ignored, self._keys = ignored, keys
        self._open: Iterator[Any] = iter(())

    def __call__(self, path: bytes, is_first: bool) -> _tables.Table | None:
        import pyarrow

        if is_first:
            self._open = _batches(os.fsdecode(path), self._ignored, self._keys.get(os.fsdecode(path), {}))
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
        arguments.data = _expanded([os.path.normpath(path) for path in arguments.data])
        reader = _Reader(
            [name.strip() for name in (arguments.ignore or "").split(",")], _partition_keys(arguments.data)
        )
        rows, columns, warnings = core.convert(_native.encoded("convert", vars(arguments)), reader)
    except ModuleNotFoundError as error:
        parser.exit(2, f"lgm-convert: it needs {error.name}, which pip installs.\n")
    except (ValueError, OSError, RuntimeError) as error:
        parser.exit(1 if isinstance(error, RuntimeError) else 2, f"lgm-convert: {error}\n")
    for warning in warnings:
        print(f"lgm-convert: warning: {warning}", file=sys.stderr)
    print(f"wrote {rows} rows to {arguments.out}\n{columns}")
