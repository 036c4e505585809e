"""A run file as xarray and pandas objects. docs/reference/run-file.md specifies what is stored."""

import io
import json
import mmap
import os
import re
import warnings
import weakref
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import xarray as xr

from . import _compact, _sparse
from ._files import FileError, group_names, open_bytes, read_groups
from ._migrate import migrate
from ._picture import Pictured

_LENGTHSCALE = re.compile(r"(?:([a-z0-9#]+)\.)?lengthscale\[(.*)\]", re.DOTALL)


class Run(Pictured):
    """One checkpoint, read whole but for a corpus's `documents`. What its model lacks raises an AttributeError."""

    FORMAT = "lgm-run"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._source: BinaryIO | bytes = open_bytes(self.path)
        close = weakref.finalize(self, self._source.close)
        if "q" in group_names(self._source, self.FORMAT, self.path):
            self._source.seek(0)
            self._source = self._source.read()
            close()
        else:  # A corpus's file may be large, so it stays open, and all but its documents is read at once.
            _ = self._groups

    @classmethod
    def from_bytes(cls, image: bytes, name: str | os.PathLike[str] = "(in memory)") -> "Run":
        """From the content of a run file."""
        run = cls.__new__(cls)
        run.path, run._source = Path(name), image
        return run

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "_source": bytes(self._image())}

    def _stream(self) -> BinaryIO:
        return io.BytesIO(self._source) if isinstance(self._source, bytes) else self._source

    def _read(self, names: list[str]) -> dict[str, xr.Dataset]:
        return migrate(read_groups(self._stream(), self.FORMAT, names, self.path))

    def _read_again(self, *names: str) -> dict[str, xr.Dataset]:
        groups = self._read(["model", *names])
        if not groups.get("model", xr.Dataset()).equals(self._groups.get("model", xr.Dataset())):
            raise FileError(f"{self.path} was overwritten in place after it was opened. Open it again.")
        return groups

    def _image(self) -> Any:
        if isinstance(self._source, bytes):
            return self._source
        self._read_again()
        return mmap.mmap(self._source.fileno(), 0, access=mmap.ACCESS_READ)

    def _sources(self) -> list[Any]:
        return [self.path, *(path for name in ("data", "test", "metadata") for path in self.options.get(name, []))]

    @cached_property
    def _groups(self) -> dict[str, xr.Dataset]:
        names = ["q", "coefficients", "trajectory", "model", "schema", "provenance", "selection"]
        names += ["variance_components", "smooths", "fit", "effects"]
        return self._read([*names, "q/", "q/precision/", "terms/", "effects/"])

    @cached_property
    def attrs(self) -> dict[str, Any]:
        return dict(self._groups[""].attrs)

    @cached_property
    def model(self) -> str:
        return str(self.options["model"])

    @cached_property
    def status(self) -> str:
        return str(self.attrs["status"])

    @cached_property
    def rows(self) -> int:
        return int(self._groups["provenance"].attrs["rows"])

    @cached_property
    def is_posterior(self) -> bool:
        """Whether q's spread gives credible intervals. `attrs["note"]` says why not."""
        return bool(self.attrs["is_posterior"])

    def plot(self, kind: str = "effects", data: Any = None, **options: Any) -> Any:
        """The figure of the function of `lgm.plots` that has this name. It shows `data`, or else the run's own."""
        from . import plots

        if kind not in plots.__all__ or kind in ("calibration", "residuals"):
            raise ValueError(f"kind is {kind!r}, which is no plot of a run in lgm.plots.")
        return getattr(plots, kind)(self if data is None else self._showing(data), **options)

    def report(self, path: str | os.PathLike[str], data: Any = None) -> None:
        """Writes the page of lgm-report. It shows rows only of `data`."""
        from .report import write_page

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"path is {path}, but needs a name that ends in .html.")
        write_page(path, [self], data=data)

    def __repr__(self) -> str:
        return f"<lgm.Run {str(self.path)!r}: {self.description}; {self.status}>"

    def _repr_html_(self) -> str:
        from ._notebook import run_as_html

        return run_as_html(self)

    def _group(self, name: str, models: tuple[str, ...] = ("glm", "gp", "ctm")) -> xr.Dataset:
        if name not in self._groups or self.model not in models:
            raise AttributeError(f"{self.path} ({self.description}) has nothing of that kind.")
        return self._groups[name]

    @property
    def description(self) -> str:
        objective = f"objective {self.options['objective']}"
        if self.model == "ctm":
            return f"topic model with {self.options['topics']} topics, {objective}"
        subject = self.options.get("formula") or self.options["target"]
        return f"{self.model.upper()} of {subject}, {self.options['likelihood']} likelihood, {objective}"

    @property
    def warnings(self) -> list[str]:
        """What `lgm` said of the run's convergence and of the fitted model."""
        of_model = self._groups["model"].attrs.get("warnings", "") if "model" in self._groups else ""
        return [*self.attrs["warnings"].splitlines(), *of_model.splitlines()]

    @property
    def trajectory(self) -> xr.Dataset:
        """By iteration: the objective, the time and, after --test, the three risks."""
        return self._group("trajectory")

    @property
    def legs(self) -> pd.DataFrame:
        """The start and each resume: first iteration, ranks, threads, and seconds by activity."""
        table = self._group("provenance").to_dataframe().rename(columns=lambda name: name.removeprefix("leg_"))
        return table.assign(started=pd.to_datetime(table["started"], unit="s", utc=True))

    @property
    def q(self) -> xr.Dataset:
        """The Gaussian as it was fitted, in the coordinates that `attrs["space"]` names."""
        return self._group("q")

    @property
    def hyperparameters(self) -> "pd.Series[float]":
        """Of a GLM or a GP, in the data's units."""
        return self._group("model", ("glm", "gp"))["hyperparameters"].to_series()

    @property
    def selection(self) -> pd.DataFrame:
        """The table of `lgm select`."""
        group = self._group("selection")
        table = group[["risk", "standard_error", "difference", "difference_error", "passes"]].to_dataframe()
        return table.assign(chosen=np.arange(len(table)) == group.attrs.get("chosen", -1))

    @property
    def coefficients(self) -> pd.DataFrame:
        """A GLM's mean and sd in the data's units, and where q is a posterior its 95% intervals."""
        names = ["mean", "sd", "lower_95", "upper_95"] if self.is_posterior else ["mean", "sd"]
        return self._group("coefficients")[names].to_dataframe()

    @property
    def covariance(self) -> pd.DataFrame:
        """Of a GLM's coefficients."""
        group = self._group("coefficients")
        if "covariance" in group:
            return pd.DataFrame(group["covariance"].to_pandas())
        if self.options["covariance"] != "full":
            raise AttributeError(f"{self.path} was trained with --covariance {self.options['covariance']}.")
        if not group.attrs["follows_from_q"]:
            raise AttributeError(f"{self.path} has no covariance of its groups' effects. Train with --formula.")
        if self.q.sizes["weight"] > _sparse.MOST_DENSE_WEIGHTS or {"factor_starts", "solved_starts"} & set(
            self._group("q/precision")
        ):
            raise AttributeError(f"{self.path} has too many weights for a dense covariance. Use `precision`.")
        return _sparse.coefficient_covariance(self._groups)

    @property
    def variance_components(self) -> pd.DataFrame:
        """A formula's sds and correlations, with their 95% intervals and their numbers of groups."""
        return self._group("variance_components").to_dataframe()

    @property
    def smooths(self) -> "pd.Series[float]":
        """The effective degrees of freedom of a formula's smooths and fields."""
        return self._group("smooths")["dof"].to_series()

    @property
    def levels(self) -> pd.DataFrame:
        """The mean and the sd of each weight of a formula's other terms, by term, level and effect."""
        self._group("variance_components")
        terms = [self._groups[f"terms/term{k + 1}"] for k in range(sum(n.startswith("terms/") for n in self._groups))]
        if not terms:
            raise AttributeError(f"{self.path} ({self.description}) has only fixed effects.")
        return pd.concat(
            {term.attrs["label"]: term.to_dataframe(["level", "effect"]) for term in terms}, names=["term"]
        )

    @property
    def group_effects(self) -> pd.DataFrame:
        """The rows of `levels` that are the effects of groups, areas or relatives."""
        table = self.levels
        terms, levels = (table.index.get_level_values(name) for name in ("term", "level"))
        is_of_groups = terms.str.match(r"(?:\(|(?:car|bym|related)\((?!.*\):\w+\())")
        return table[is_of_groups & ~levels.str.startswith("spatial:")]

    @property
    def scores(self) -> "pd.Series[Any]":
        """How well a run that has ended predicts, and in `scored_rows` on which rows."""
        return pd.Series(self._group("fit").attrs, name="score")

    @property
    def precision(self) -> Any:
        """The precision matrix of a sparse q, over the weights of `q`, as a SciPy array."""
        group = self._group("q/precision")
        from scipy import sparse  # Optional, and slow to import.

        values, rows, columns = _sparse.triangle(group)
        lower = sparse.csr_array((np.where(rows == columns, values / 2, values), (rows, columns)))
        whole = lower + lower.T
        for name, block in self._groups.items():
            if name.startswith("q/precision/"):
                values, rows, columns = _sparse.triangle(block)
                slow = sparse.csr_array((np.where(rows == columns, values / 2, values), (rows, columns)))
                part = sparse.coo_array(sparse.kron(slow + slow.T, block["fast"].to_numpy()))
                first = block.attrs["first_weight"]
                whole += sparse.csr_array((part.data, (first + part.row, first + part.col)), whole.shape)
        return whole

    @property
    def correlations(self) -> pd.DataFrame:
        """Between a GLM's coefficients, or between the topics' centred logits."""
        if self.model == "ctm":
            return pd.DataFrame(self.topics["topic_correlations"].to_pandas())
        sd = self.coefficients["sd"].to_numpy()
        return self.covariance / np.outer(sd, sd)

    @property
    def columns(self) -> pd.DataFrame:
        """Each column's role, domain, categories and moments."""
        return pd.DataFrame(json.loads(self._group("schema").attrs["columns"])).set_index("name")

    @property
    def inducing_inputs(self) -> pd.DataFrame:
        """A GP's, in the data's units."""
        return pd.DataFrame(self._group("model", ("gp",))["inducing_inputs"].to_pandas())

    @property
    def relevance(self) -> pd.DataFrame:
        """A GP's lengthscales, the most important column first.

        `importance` is the `rise` of `Run.importance`, where the run has that.
        `relevance` is the column's sd over its lengthscale. Categories lie 1 apart and a periodic factor has no units,
        so there it is 1 over the lengthscale.
        """
        self._group("model", ("gp",))
        sds, rows = self.columns["sd"], []
        for name, lengthscale in self.hyperparameters.items():
            if found := _LENGTHSCALE.fullmatch(str(name)):
                factor, column = found[1] or "", found[2]
                is_periodic = f"{factor}.period[{column}]".lstrip(".") in self.hyperparameters
                has_units = not is_periodic and not self.columns["levels"][column]
                rows.append((column, factor, lengthscale, (sds[column] if has_units else 1) / lengthscale))
        table = pd.DataFrame(rows, columns=["column", "factor", "lengthscale", "relevance"])
        table = table.sort_values("relevance", ascending=False)
        if hasattr(self, "importance"):
            table["importance"] = table["column"].map(self.importance["rise"])
            table = table.sort_values("importance", ascending=False, kind="stable")
        return table.set_index("column")

    @property
    def topics(self) -> xr.Dataset:
        """The topics over their words, their shares, and the prior of the logits. Topics count from 1."""
        group = self._group("model", ("ctm",))
        numbers = np.arange(1, group.sizes["topic"] + 1)
        return group.assign_coords(topic=numbers, topic2=numbers).drop_attrs()

    def top_words(self, count: int = 10) -> pd.DataFrame:
        """A row for each topic."""
        topics = self.topics["topics"]
        words = topics["word"].to_numpy()[np.argsort(-topics.to_numpy(), axis=1, kind="stable")[:, :count]]
        return pd.DataFrame(words, index=topics.indexes["topic"], columns=range(1, words.shape[1] + 1))

    def frex_words(self, count: int = 10) -> pd.DataFrame:
        """Up to 30 words for each topic that are both frequent in it and exclusive to it."""
        topics = self.topics
        if "frex_words" not in topics:
            raise AttributeError(f"{self.path} is of an earlier release, and stores none. `summary` computes them.")
        words = topics["word"].to_numpy()[topics["frex_words"].to_numpy()[:, :count]]
        return pd.DataFrame(words, index=topics.indexes["topic"], columns=range(1, words.shape[1] + 1))

    @property
    def topic_quality(self) -> pd.DataFrame:
        """Each topic's share of the tokens, its NPMI coherence and its exclusivity."""
        topics = self.topics.rename(topic_shares="share")
        return topics[[name for name in ("share", "coherence", "exclusivity") if name in topics]].to_dataframe()

    @property
    def exemplars(self) -> pd.DataFrame:
        """The three training documents with the largest share of each topic. Documents count from 1.

        Their ids and excerpts come from the training data, and are empty if that is not at hand.
        """
        stored = self._exemplars(self._group("model", ("ctm",)).attrs.get("exemplars", "[]"))
        rows = [{"topic": k + 1, **each} for k, best in enumerate(json.loads(stored)) for each in best]
        return pd.DataFrame(rows, columns=["topic", "document", "share", "id", "excerpt"]).set_index("topic")

    @cached_property
    def documents(self) -> xr.Dataset:
        """Each training document's q over the logits. It is read when it is first asked for."""
        if "q" not in self._groups:
            self._groups["documents"] = self._read_again("documents")["documents"]
        stored = self._group("documents")
        if "curvature" not in stored:
            return stored
        return stored.assign(covariance=_compact.covariances(stored["curvature"], self.topics["prior_covariance"]))

    def draws(self, count: int = 1000, seed: int | None = None, documents: slice | Sequence[int] = ()) -> xr.DataArray:
        """From q: a GLM's coefficients, a GP's whitened inducing values, or the logits of a corpus's `documents`."""
        if not self.is_posterior:
            warnings.warn(f"These are not posterior draws. {self.attrs['note']}", stacklevel=2)
        random = np.random.default_rng(seed)
        if self.model == "glm":
            return self._coefficient_draws(count, random)
        if "q" not in self._groups:
            chosen = self.documents.assign_coords(document=range(self.documents.sizes["document"]))
            chosen = chosen.isel(document=documents if isinstance(documents, slice) else np.array(documents, int))
            if chosen.sizes["document"] == 0:
                raise ValueError("a corpus has a q for each document. Name some, as in documents=[0, 1].")
            return _draws("logits", chosen["mean"], _root(chosen["covariance"].to_numpy()), count, random)
        if self.model == "ctm":
            return _draws("logits", self.q["logit_mean"], _root(self.q["logit_covariance"].to_numpy()), count, random)
        if "inducing" in self.q.dims:
            # Each latent function has a block of q.
            factors = np.split(self.q["factor"].to_numpy(), self.q.sizes["weight"] // self.q.sizes["inducing"], axis=1)
            mean = xr.DataArray(self.q["mean"].to_numpy().reshape(len(factors), -1), dims=("function", "inducing"))
            return _draws("weights", mean, np.stack(factors), count, random)
        spread = self.q["factor"] if "factor" in self.q else self.q["variance"]
        return _draws("weights", self.q["mean"], spread.to_numpy(), count, random)

    def _coefficient_draws(self, count: int, random: np.random.Generator) -> xr.DataArray:
        group = self._group("coefficients")
        if "covariance" in group or "q/precision" in self._groups:
            return _draws("coefficients", group["mean"], _root(self.covariance.to_numpy()), count, random)
        drawn = _draws("coefficients", group["mean"], group["sd"].to_numpy(), count, random)
        if not self.options["intercept"]:
            return drawn
        # A diagonal q is independent between the centred columns. The intercept takes up each column's centre.
        columns = self.columns
        centres = columns["centre"][(columns["role"] == "feature") & ~columns["levels"].astype(bool)].to_numpy()
        numeric, mean, sd = slice(1, 1 + len(centres)), group["mean"].to_numpy(), group["sd"].to_numpy()
        own_sd = np.sqrt(max(sd[0] ** 2 - np.sum((centres * sd[numeric]) ** 2), 0))
        shift = (drawn.to_numpy()[:, numeric] - mean[numeric]) @ centres
        drawn[:, 0] = mean[0] + own_sd * random.standard_normal(count) - shift
        return drawn

    def to_arviz(self, count: int = 1000, seed: int | None = None, documents: slice | Sequence[int] = ()) -> Any:
        """Four chains of `count` independent `draws` each, as the installed ArviZ takes them."""
        import arviz  # Optional, and slow to import.

        drawn = self.draws(4 * count, seed, documents)
        chains = [drawn[chain * count : (chain + 1) * count].assign_coords(draw=range(count)) for chain in range(4)]
        posterior = xr.concat(chains, pd.Index(range(4), name="chain")).to_dataset()
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(posterior=posterior)
        return xr.DataTree.from_dict({"posterior": posterior})


def _root(covariance: Any) -> Any:
    """R with RR' = covariance, for a stack of them too. By the correlations, since units may differ by 1e10."""
    sd = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))[..., None]
    values, vectors = np.linalg.eigh(covariance / sd / np.swapaxes(sd, -1, -2))
    return sd * vectors * np.sqrt(np.maximum(values, 0))[..., None, :]


def _draws(name: str, mean: xr.DataArray, spread: Any, count: int, random: np.random.Generator) -> xr.DataArray:
    """`spread` is a root of the covariance, or has the shape of the mean and holds sds."""
    noise = random.standard_normal((count, *mean.shape))
    noise = (
        noise * spread if spread.ndim == mean.ndim else np.einsum("...ij,n...j->n...i", spread, noise, optimize=True)
    )
    return xr.DataArray(mean.to_numpy() + noise, {**mean.coords, "draw": range(count)}, ("draw", *mean.dims), name)
