"""What a Run does through the compiled part, and how it is saved."""

import json
import os
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from . import _native, _tables
from ._output import write_whole


class Summary(str):
    """Text that a notebook shows as it is. `json` has the keys of `lgm inspect --json`."""

    json: dict[str, Any]

    def __repr__(self) -> str:
        return str(self)


@lru_cache(16)
def _header(names: tuple[str, ...]) -> "pd.Index[str]":
    """Making it would take as long as predicting a row."""
    return pd.Index(names)


class Usable:
    """Keywords are the options of the command of the same name, with underscores for dashes."""

    path: Path

    def _image(self) -> Any:
        """The bytes of the run file."""
        raise NotImplementedError

    def _sources(self) -> list[Any]:
        """The files that it was made from."""
        raise NotImplementedError

    @cached_property
    def _model(self) -> Any:
        with _native.own_errors():
            return _native.core().Model(np.frombuffer(self._image(), np.uint8), os.fsencode(self.path))

    def _call(
        self,
        method: str,
        data: Any,
        keywords: Mapping[str, Any],
        names: Mapping[str, str] | None = None,
        more: tuple[Any, ...] = (),
    ) -> Any:
        model = self._model
        view, keywords = _tables.view_of(data, keywords, model.takes)
        with _native.own_errors(names):
            result, warnings = getattr(model, method)(view, _native.encoded(method, keywords), *more)
        _native.warn(warnings, names)
        return result

    def _prediction(self, data: Any, keywords: Mapping[str, Any]) -> Any:
        if data is None:
            raise TypeError("predict needs data.")
        return self._call("predict", data, keywords)

    def _predicted(self, data: Any, keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, tuple[str, Any]]]:
        """The columns, and each matrix with the name of its second dimension."""
        names, matrices, values = self._prediction(data, keywords)
        wide, first = {}, len(names)
        for name, dimension, size in matrices:
            wide[name], first = (dimension, values[:, first : first + size]), first + size
        return dict(zip(names, values.T, strict=False)), wide

    def summary(self, levels: bool = False, most_coefficients: int = 100) -> Summary:
        """What `lgm inspect` shows. Under a formula, `levels` adds each group's effect."""
        with _native.own_errors():
            text, as_json, warnings = self._model.summarize(levels, most_coefficients)
        summary = Summary(_native.reworded(text + "".join(f"\nwarning: {each}" for each in warnings)))
        summary.json = json.loads(as_json)
        return summary

    def predict(self, data: Any, **options: Any) -> pd.DataFrame:
        """The columns of `lgm predict`, for each row of a table, a matrix or a file."""
        for keyword in ("draws", "latent_covariance"):
            if options.get(keyword):
                raise TypeError(f"{keyword} gives a matrix, so it is a keyword of predict_joint.")
        index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
        if isinstance(data, pd.Series) and self._model.takes == "table":  # It is one row.
            index = pd.Index([data.name])
        names, _, values = self._prediction(data, options)
        return pd.DataFrame(values, index, _header(tuple(names)).view(), copy=False)

    def predict_joint(self, data: Any, draws: int | None = None, **options: Any) -> xr.Dataset:
        """The same, with joint `draws` over (draw, row), or with `latent_covariance=True`."""
        columns, wide = self._predicted(data, {"draws": draws, **options})
        matrices = {name: ((dimension, "row"), values.T) for name, (dimension, values) in wide.items()}
        return xr.Dataset({name: ("row", values) for name, values in columns.items()} | matrices)

    def evaluate(self, data: Any, **options: Any) -> "pd.Series[float]":
        """The scores of `lgm evaluate`. With `loo=True` or `pareto_k=True`, the data is the training data."""
        if data is None and not (options.get("loo") or options.get("pareto_k")):
            raise TypeError("evaluate needs data.")
        return pd.Series(self._call("evaluate", data, options), name="score")

    def effects(self, of: str, **options: Any) -> pd.DataFrame:
        """The table of `lgm effects`: how the fit depends on the column `of`."""
        names, rows = self._call("effects", None, {"of": of, **options})
        return pd.DataFrame(rows, columns=names)

    def anova(self, *others: "Usable", data: Any = None, **options: Any) -> pd.DataFrame:
        """The tests of `lgm anova`, by term. With `others` or `aic=True`, `attrs["runs"]` has each run's likelihood.

        `data` is the training data, which a run that was fitted in memory needs for all but its F tests.
        """
        found = json.loads(self._call("anova", data, options, more=([each._model for each in others],)))
        figures = dict.fromkeys(["statistic", "df", "denominator_df", "p"], float)
        table = pd.DataFrame(found["terms"], columns=["term", "kind", *figures]).astype(figures).set_index("term")
        table.attrs["runs"] = found["runs"]
        return table

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Writes an ordinary run file, whole or not at all. Only `force` lets it replace a file."""
        if Path(path).exists() and not force:
            raise FileExistsError(f"{path} exists. Replace it with force=True, or choose another name.")
        write_whole(path, self._image(), self._sources())
