"""Tables and matrices as the compiled part reads them: only the columns in use, some rows at a time."""

import datetime
import os
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from . import _parquet
from ._native import InputError, is_path

_LARGEST_INDEX = 50_000_000


class Kind(IntEnum):
    """As ColumnView::Kind."""

    NUMBER = 0
    TIME = 1
    CATEGORY = 2
    LOGICAL = 3


_KINDS_OF_DTYPES = {"b": Kind.LOGICAL, "M": Kind.TIME} | dict.fromkeys("iufm", Kind.NUMBER)
_KINDS_OF_TYPES = dict.fromkeys(["str", "string", "large_string", "string_view", "String"], Kind.CATEGORY)
_KINDS_OF_TYPES |= dict.fromkeys(["bool", "Boolean"], Kind.LOGICAL)
_KINDS_OF_OBJECTS = (
    {"boolean": Kind.LOGICAL}
    | dict.fromkeys(["date", "datetime", "datetime64", "time"], Kind.TIME)
    | dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "empty"], Kind.NUMBER)
)


def _name(value: Any) -> bytes:
    """A whole number has one name, whatever its type."""
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 1e15:
        value = int(value)
    return value if isinstance(value, bytes) else str(value).encode(errors="surrogateescape")


def names_of(values: Any) -> list[bytes]:
    return [_name(each) for each in values]


def unmasked(values: Any) -> Any:
    """A masked array, as netCDF4 gives, with a missing value for each entry that is masked. Others are unchanged."""
    if not isinstance(values, np.ma.MaskedArray) or values.dtype.names:
        return values
    if not np.ma.is_masked(values):
        return values.data
    if values.dtype.kind in "mM":
        return values.filled(values.dtype.type("NaT"))
    if values.dtype.kind in "iub" and values.ndim == 1:  # Nullable integers keep all their digits.
        return pd.Series(pd.array(values.data)).mask(values.mask).array
    filled = values.data.astype(float if values.dtype.kind in "iubf" else object)
    filled[values.mask] = np.nan
    return filled


def _arrow_column(table: Any, number: int) -> Any:
    """Arrow's dictionaries are in order of appearance, unless they came from a Categorical of pandas or an Enum."""
    column, field = table.column(number), table.schema.field(number)
    if not hasattr(field.type, "index_type"):
        return column
    from_pandas = (table.schema.pandas_metadata or {}).get("columns", [])
    is_categorical = any(each["name"] == field.name and each["pandas_type"] == "categorical" for each in from_pandas)
    return column.to_pandas() if field.type.ordered or is_categorical else column


class Column:
    """`values` is a column of NumPy, pandas, Polars or Arrow, or a list."""

    def __init__(self, name: object, values: Any) -> None:
        self.name = str(name)
        values = unmasked(values)
        if isinstance(values, pd.Series | pd.Index):
            values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
        elif isinstance(values, list | tuple | range):
            # Beside None, pandas would turn integers into floats.
            values = pd.Series(values, dtype=object if any(each is None for each in values) else None).to_numpy()
        if hasattr(getattr(getattr(values, "dtype", None), "pyarrow_dtype", None), "index_type"):
            values = values.__arrow_array__()
        if not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
            raise InputError(f"column '{self.name}' needs one value for each row.")
        self._values = values
        self.rows = len(values)

    @cached_property
    def kind(self) -> Kind:
        values = self._values
        if isinstance(values, pd.Categorical) or hasattr(getattr(values, "type", None), "index_type"):
            return Kind.CATEGORY
        if isinstance(values, pd.api.extensions.ExtensionArray) and values.dtype.kind in _KINDS_OF_DTYPES:
            return _KINDS_OF_DTYPES[values.dtype.kind]
        # Arrow and Polars know the type of a column even where all its values are missing.
        if (kind := _KINDS_OF_TYPES.get(str(getattr(values, "type", getattr(values, "dtype", ""))))) is not None:
            return kind
        for rows in (100, self.rows):
            sample = np.asarray(values[:rows])
            if sample.dtype != object:
                return _KINDS_OF_DTYPES.get(sample.dtype.kind, Kind.CATEGORY)
            if (inferred := pd.api.types.infer_dtype(sample[pd.notna(sample)])) != "empty":
                break
        return _KINDS_OF_OBJECTS.get(inferred, Kind.CATEGORY)

    def level_order(self) -> list[bytes]:
        """It is empty unless someone chose it. pandas sorts the categories that it finds for itself."""
        values = self._values
        if isinstance(values, pd.Categorical):
            is_chosen = values.ordered or not values.categories.is_monotonic_increasing
            return names_of(values.categories) if is_chosen else []
        if getattr(getattr(values, "type", None), "ordered", False):
            return names_of(values.to_pandas().cat.categories)
        return names_of(values.dtype.categories) if type(getattr(values, "dtype", None)).__name__ == "Enum" else []

    def digits(self, first: int, end: int) -> list[bytes]:
        """As ColumnView::digits."""
        part = self._values[first:end]
        listers = (getattr(part, name) for name in ("to_pylist", "to_list", "tolist") if hasattr(part, name))
        listed = next(listers, lambda: np.asarray(part).tolist())()
        if any(isinstance(each, float) and not np.isnan(each) for each in listed):
            return []
        return [b"" if pd.isna(each) else _name(int(each) if each == int(each) else each) for each in listed]

    def read(self, first: int, end: int) -> tuple[Any, list[bytes] | None]:
        """Numbers with NaN for a missing one, and the names that they stand for, if those are new."""
        try:
            return self._read(self._values if end - first == self.rows else self._values[first:end], first == 0)
        except (TypeError, ValueError) as error:
            raise InputError(f"column '{self.name}' holds neither numbers, times nor text alone: {error}") from error

    def _read(self, part: Any, is_first: bool) -> tuple[Any, list[bytes] | None]:
        if isinstance(part, pd.Categorical) and len(part.categories) > self.rows:  # A few rows of very many levels.
            used, codes = np.unique(part.codes, return_inverse=True)
            return np.where(part.codes < 0, np.nan, codes - (used < 0).sum()), names_of(
                part.categories[used[used >= 0]]
            )
        if isinstance(part, pd.Categorical):
            return np.where(part.codes < 0, np.nan, part.codes), names_of(part.categories) if is_first else None
        if hasattr(getattr(part, "type", None), "index_type"):
            part = part.cast(part.type.value_type).cast("string")  # NumPy would lose the nulls of Arrow's dictionary.
        if not isinstance(part, pd.api.extensions.ExtensionArray):
            part = np.asarray(part)
        if self.kind == Kind.CATEGORY:
            if part.dtype.kind == "c":
                raise TypeError("it is complex")
            if len(part) == 1 and isinstance(name := part[0], str):  # Factorising would take longer than predicting.
                return np.zeros(1), [_name(name)]
            codes, names = pd.factorize(part)
            return np.where(codes < 0, np.nan, codes), names_of(names)
        if self.kind == Kind.TIME:
            if part.dtype == object:  # A time of day is one of the first day, as in a CSV file.
                epoch = datetime.date(1970, 1, 1)
                part = [datetime.datetime.combine(epoch, at) if isinstance(at, datetime.time) else at for at in part]
            times = pd.to_datetime(pd.Series(part), utc=True).dt.tz_localize(None).to_numpy()
            return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s"), None
        if part.dtype.kind == "m":
            return pd.to_timedelta(part).to_numpy() / np.timedelta64(1, "D"), None
        if not isinstance(part, np.ndarray) or part.dtype == object:
            part = pd.Series(part).to_numpy(float, na_value=np.nan)
        return np.ascontiguousarray(part, float), [b"False", b"True"] if self.kind == Kind.LOGICAL else None


@dataclass
class Table:
    columns: list[Column]
    sparse: Any = None
    """The features x1, x2, ... as CSR. The first column is then the target."""

    def pairs(self, first: int, end: int) -> tuple[Any, Any, Any]:
        starts = self.sparse.indptr[first : end + 1].astype(np.int64)
        part = slice(starts[0], starts[-1])
        values = self.sparse.data[part].astype(float)
        if not np.isfinite(values).all():
            raise InputError("the sparse matrix holds NaN or infinity, but sparse features cannot be missing.")
        return starts[1:] - starts[0], self.sparse.indices[part].astype(np.int32) + 1, values


@dataclass
class Documents:
    ends: Any
    words: Any
    counts: Any
    vocabulary: int
    metadata: Table | None = None


def is_sparse(data: object) -> bool:
    return hasattr(data, "tocsr")


def is_frame(data: object) -> bool:
    return (isinstance(data, Mapping) or hasattr(data, "columns")) and not is_sparse(data)


def has_names(data: object) -> bool:
    """Whether a table's columns have names of their own, and not only places."""
    if isinstance(data, pd.DataFrame):
        return not pd.api.types.is_integer_dtype(data.columns)
    return is_frame(data)


def is_files(data: object) -> bool:
    return is_path(data) or (isinstance(data, list) and bool(data) and all(map(is_path, data)))


def columns_of(data: Any) -> list[Column]:
    """A matrix's are named x1, x2, ..., as are those of a DataFrame that only numbers them."""
    if isinstance(data, list) and data and all(isinstance(each, Mapping) for each in data):
        data = {name: [row.get(name) for row in data] for name in dict.fromkeys(key for row in data for key in row)}
    elif isinstance(data, pd.Series) and data.index.inferred_type == "string":
        data = data.to_dict()
    if isinstance(data, Mapping):
        is_one_row = all(map(pd.api.types.is_scalar, data.values()))
        return [Column(name, [values] if is_one_row else values) for name, values in data.items()]
    if isinstance(data, pd.DataFrame):
        is_numbered = pd.api.types.is_integer_dtype(data.columns)
        return [Column(f"x{k + 1}" if is_numbered else name, each) for k, (name, each) in enumerate(data.items())]
    if hasattr(data, "column_names"):
        return [Column(name, _arrow_column(data, k)) for k, name in enumerate(data.column_names)]
    if hasattr(data, "get_columns"):
        return [Column(each.name, each) for each in data.get_columns()]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [Column(name, data[name]) for name in data.dtype.names]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return [Column(f"x{k + 1}", each) for k, each in enumerate(np.asarray(unmasked(data)).T)]
    raise TypeError(
        "the data needs to be a table of pandas, Polars or Arrow, a dict of columns, a matrix or a path, "
        f"and not {type(data).__name__}."
    )


def _canonical(matrix: Any) -> Any:
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def table_of(data: Any, leading: list[Column] | None = None) -> Table:
    """`leading` are the target and any weights."""
    if not is_sparse(data):
        return Table([*(leading or []), *columns_of(data)])
    if data.shape[1] > _LARGEST_INDEX:
        raise InputError(f"the sparse matrix has {data.shape[1]} columns, but can have {_LARGEST_INDEX}.")
    return Table(leading or [Column("y", np.broadcast_to(np.nan, data.shape[:1]))], _canonical(data))


def documents_of(counts: Any) -> Documents:
    """From a matrix with a row for each document."""
    from scipy import sparse  # It is slow to import.

    rows = _canonical(counts if is_sparse(counts) else sparse.csr_array(np.asarray(counts, float)))
    wrong = np.flatnonzero(~((rows.data >= 0) & (rows.data <= 2e9) & (np.floor(rows.data) == rows.data)))
    if len(wrong):
        row = np.searchsorted(rows.indptr, wrong[0], side="right")
        raise InputError(
            f"row {row}, column {rows.indices[wrong[0]] + 1} is {rows.data[wrong[0]]}. A topic model needs whole "
            "counts, not weights such as tf-idf."
        )
    words, numbers = (np.ascontiguousarray(each, np.int32) for each in (rows.indices, rows.data))
    return Documents(rows.indptr[1:].astype(np.int64), words, numbers, rows.shape[1])


def is_texts(data: Any) -> bool:
    """Whether it is one column of text, as scikit-learn's vectorizers take it. A list that names files is not."""
    if is_path(data) or is_frame(data) or is_sparse(data) or getattr(data, "ndim", 1) != 1:
        return False
    if not hasattr(data, "__len__") or (is_files(data) and any(map(os.path.isfile, data[:100]))):
        return False
    return len(data) == 0 or any(isinstance(each, str) for each in np.asarray(data[:100], object).flat)


def with_arrow_read(data: Any, comm: Any = None) -> Any:
    """Paths of Parquet or Feather become a table of this rank's rows. Any other data is unchanged."""
    paths = data if isinstance(data, list) else [data]
    if not is_files(data) or not _parquet.is_arrow(paths):
        return data
    return _parquet.read_table(paths, *((comm.rank, comm.size) if comm else ()))


def view_of(
    data: Any, keywords: Mapping[str, Any], takes: str, comm: Any = None
) -> tuple[Table | Documents | None, dict[str, Any]]:
    """The data in memory, and the keywords, which name it instead if it is in files.

    The model `takes` a table, counts or text. Under text, a list of str may hold the documents.
    """
    keywords = dict(keywords)
    are_texts = takes == "text" and is_texts(data)
    view = data = data if are_texts else with_arrow_read(data, comm)
    if are_texts:
        view, keywords["text"] = Table([Column("text", data)]), "text"
    elif is_files(data):
        view, keywords["data"] = None, data
    elif data is not None and not isinstance(data, Table | Documents):
        view = documents_of(data) if takes == "counts" else table_of(data)
    if is_frame(keywords.get("metadata")):
        metadata = table_of(keywords.pop("metadata"))
        if isinstance(view, Documents):
            view.metadata = metadata
        elif isinstance(view, Table) and takes == "text":
            taken = {each.name for each in view.columns}
            view = Table(view.columns + [each for each in metadata.columns if each.name not in taken])
        else:
            raise InputError("metadata in memory needs a topic model, whose documents are in memory too.")
    return view, keywords
