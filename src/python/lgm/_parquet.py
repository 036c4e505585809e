"""Reads Parquet and Feather, as files or as folders of parts or partitions."""

import contextlib
import glob
import os
import re
import urllib.parse
from collections.abc import Iterator
from typing import Any

from ._native import InputError

_BATCH_ROWS = 1 << 16


def _in_order(name: str) -> str:
    """The key by which part-9 comes before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def expanded(paths: list[str]) -> list[str]:
    """A folder with folders inside it is replaced by all its files. lgm lists any other folder itself."""
    import pyarrow.dataset  # It is optional.

    files = []
    for path in paths:
        if os.path.isdir(path) and any(each.is_dir() and each.name[0] not in "._" for each in os.scandir(path)):
            found = pyarrow.dataset.dataset(path, schema=pyarrow.schema([])).files
            files += sorted(found, key=_in_order)
        else:
            files.append(path)
    return files


def partition_keys(paths: list[str]) -> dict[str, Any]:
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


def batches(path: str, ignored: list[str] | None, keys: dict[str, Any]) -> Iterator[Any]:
    """The first bytes tell Parquet from Feather. A nested column is refused unless it is `ignored`, or that is None."""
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
                if ignored is not None and pyarrow.types.is_nested(field.type) and field.name not in ignored:
                    raise ValueError(f"column '{field.name}' is {field.type}. Leave it out with --ignore")
            for name in [each for each in keys if each not in batch.schema.names]:
                batch = batch.append_column(name, pyarrow.repeat(keys[name], batch.num_rows))
            # pandas stores the row numbers of a filtered table under such a name.
            yield batch.select([k for k, name in enumerate(batch.schema.names) if name != "__index_level_0__"])


def _files_in(path: str) -> Iterator[str]:
    """As Arrow does, it passes over names such as _SUCCESS and .crc."""
    if not os.path.isdir(path):
        yield path
        return
    for name in os.listdir(path):
        if name[0] not in "._":
            yield from _files_in(os.path.join(path, name))


def is_arrow(paths: list[Any]) -> bool:
    """Whether the first of the files is Parquet or Feather."""
    first = next(_files_in(os.fsdecode(paths[0])), "")
    if not os.path.isfile(first) or not os.access(first, os.R_OK):
        return False
    with open(first, "rb") as file:
        return file.read(6).startswith((b"PAR1", b"ARROW1"))


def read_table(paths: list[Any], rank: int = 0, ranks: int = 1) -> Any:
    """One rank's run of the rows, as a table of Arrow."""
    try:
        import pyarrow
    except ModuleNotFoundError as error:
        raise ImportError("Parquet and Feather need pyarrow, which pip installs.") from error

    files = [file for path in paths for file in sorted(_files_in(os.path.normpath(os.fsdecode(path))), key=_in_order)]
    keys = partition_keys(files)

    def each_batch() -> Iterator[Any]:
        for file in files:
            try:
                yield from batches(file, None, keys.get(file, {}))
            except (pyarrow.ArrowException, OSError) as error:
                raise InputError(f"cannot read {file} as Parquet or Feather: {error}.") from error

    total = sum(batch.num_rows for batch in each_batch()) if ranks > 1 else 1 << 62
    first, end = total * rank // ranks, total * (rank + 1) // ranks
    parts: list[Any] = []
    for batch in each_batch():
        if parts and set(batch.schema.names) != set(parts[0].schema.names):
            raise InputError(f"{files[0]} and the files after it have different columns.")
        is_own = first < batch.num_rows and end > 0
        part = batch[max(first, 0) : end] if is_own else batch.take(pyarrow.array([], "int64"))
        parts.append(pyarrow.Table.from_batches([part]))
        first, end = first - batch.num_rows, end - batch.num_rows
    if not parts:
        raise InputError(f"{files[0]} has no rows.")
    try:
        return pyarrow.concat_tables(parts, promote_options="permissive").unify_dictionaries()
    except pyarrow.ArrowException as error:
        raise InputError(f"{files[0]} and the files after it differ in a column's type: {error}.") from error
