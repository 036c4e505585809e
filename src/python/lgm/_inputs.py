"""The keywords `init` and `test`, which the compiled part reads from files, and which Python also takes as objects."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from . import _native, _tables
from .run import Run


def _convert(table: Any, path: str) -> None:
    def read(_path: bytes, is_first: bool) -> _tables.Table | None:
        return _tables.table_of(table) if is_first else None

    source = os.path.join(os.path.dirname(path), "test")
    with open(source, "x"), _native.own_errors():
        _native.core().convert(_native.encoded("convert", {"data": source, "out": path}), read)


@contextmanager
def as_files(keywords: Mapping[str, Any], takes: str, comm: Any) -> Iterator[dict[str, Any]]:
    """The same keywords, with files in a private folder that lasts as long as the fit."""
    given = dict(keywords)
    test = given.get("test") if comm else _tables.with_arrow_read(given.get("test"))
    with ExitStack() as stack:
        has_table = test is not None and not _tables.is_files(test)
        if has_table or isinstance(given.get("init"), Run):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=_native.TEMPORARY_PREFIX))
        if isinstance(earlier := given.get("init"), Run):
            given["init"] = os.path.join(folder, "init.h5")
            if not comm or comm.rank == 0:
                earlier.save(given["init"])
        if has_table:
            if comm or takes != "table":
                raise _native.InputError("test needs to be a path, under comm and for a topic model.")
            given["test"] = os.path.join(folder, "test.h5")
            _convert(test, given["test"])
        yield given
