"""What a Run computes for its plots, and from which rows. A run file holds no rows of its own."""

import contextlib
import io
import json
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd
import xarray as xr

from . import _native, _tables
from ._files import read_groups
from ._use import Usable

_Self = TypeVar("_Self", bound="Pictured")
_ROW_GROUPS = ("training_rows", "test_rows")


class Pictured(Usable):
    _own_data: Any = None
    """The training data of a fit in memory. It is neither saved nor pickled."""
    _own_test: Any = None
    _given_data: Any = None
    _reads_own_data = True

    @cached_property
    def _groups(self) -> dict[str, xr.Dataset]:
        raise NotImplementedError

    @cached_property
    def options(self) -> dict[str, Any]:
        return dict(json.loads(self._groups["provenance"].attrs["options"]))

    def _showing(self: _Self, data: Any) -> _Self:
        """The same run, whose plots show the rows of `data`. If that is None, they show no rows at all."""
        other = type(self).__new__(type(self))
        other.__dict__ = {name: value for name, value in self.__dict__.items() if name != "stored_effects"}
        other._given_data, other._reads_own_data = data, False
        if data is not None:
            other.__dict__.pop("_curves", None)
        return other

    def _on_data(self, method: str, data: Any, *more: str) -> Any:
        view, keywords = _tables.view_of(data, {}, self._model.takes)
        with _native.own_errors():
            return getattr(self._model, method)(view, _native.encoded("evaluate", keywords), *more)

    def _picture(self, data: Any, rows: str) -> dict[str, xr.Dataset]:
        image = io.BytesIO(self._on_data("picture", data, rows))
        groups = _inside_effects(read_groups(image, "lgm-run", ["effects", "effects/"], self.path))
        own_name = "training_rows" if rows == "training" else "test_rows"
        return {own_name if name == "rows" else name: group for name, group in groups.items()}

    @cached_property
    def _curves(self) -> dict[str, xr.Dataset]:
        """The groups of `stored_effects` that need no data."""
        if self._given_data is not None:
            return self.stored_effects
        if "effects" in self._groups:
            groups = _inside_effects(self._groups)
            groups[""].attrs["is_forecast"] = any("input" in groups.get(name, ()) for name in _ROW_GROUPS)
            return {name: group for name, group in groups.items() if name not in _ROW_GROUPS}
        try:
            return self._picture(None, "none")
        except (_native.InputError, ImportError) as error:
            raise AttributeError(f"{self.path} has no picture of its effects: {error}") from None

    @cached_property
    def stored_effects(self) -> dict[str, xr.Dataset]:
        """The curves, any surface, and the predictions and importance on a sample of rows, computed on first use.

        The rows are up to 1,000 of the run's test or else training rows, if those are at hand. The table may have 200
        columns, and a curve averages over at most 48 combinations of the other factors. The keys are:

        - `""`, with the attribute `scale`: `response`, or `link` if the mean does not exist.
        - `curve1`, `curve2`, ... for the 12 columns that move the mean most: the attribute `column`, its `value`, and
          `estimate`, `lower` and `upper` over `point` and `output`. Factors of over 50 levels have none.
        - `term1`, `term2`, ...: the same for each term of the kernel of a GP of one column, with its `label`.
        - `surface`: the attributes `x_column` and `y_column`, `x_value`, `y_value`, `estimate` and `sd`.
        - `importance`: `rise` and `standard_error` by `column`.
        - `test_rows` or `training_rows`: `observed`, `mean`, `likeliest`, `cdf`, `cdf_below`, and a lone `input`.
        """
        if self._given_data is not None:
            return self._picture(self._given_data, "given")
        if self._reads_own_data and "effects" in self._groups:
            return self._curves | _inside_effects(self._groups)
        if self._reads_own_data:
            with contextlib.suppress(_native.InputError, ImportError):
                if self._own_test is not None:
                    return self._picture(self._own_test, "given")
                return (
                    self._picture(None, "test") if self.options["test"] else self._picture(self._own_data, "training")
                )
        return self._curves

    def _from_rows(self, *names: str) -> xr.Dataset:
        """The first of these groups that `stored_effects` has."""
        for name in names:
            if name in self.stored_effects:
                return self.stored_effects[name]
        raise AttributeError(f"this needs rows, and those of {self.path} are not at hand. Give plot() a table as data.")

    @property
    def importance(self) -> pd.DataFrame:
        """The rise in the log loss when each column is shuffled among the test rows, or else the training rows."""
        return self._from_rows("importance").to_dataframe()

    def _exemplars(self, stored: str) -> str:
        """The stored JSON, with the texts that may be shown."""
        if self._given_data is not None:
            return str(self._on_data("exemplars", self._given_data))
        if not self._reads_own_data:
            return json.dumps([[each | {"id": "", "excerpt": ""} for each in best] for best in json.loads(stored)])
        with contextlib.suppress(_native.InputError, ImportError):
            return str(self._on_data("exemplars", self._own_data))
        return stored


def _inside_effects(groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    return {name[len("effects/") :]: group for name, group in groups.items() if name.split("/")[0] == "effects"}
