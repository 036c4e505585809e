"""Calls the compiled part. Keywords become its options, and its messages name keywords again."""

import difflib
import functools
import importlib
import numbers
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class InputError(ValueError):
    """A fault in the keywords or the data."""


class FitWarning(UserWarning):
    """Something limits a fit or a prediction. The message names the remedy."""


class Option(NamedTuple):
    name: str
    value_name: str
    help: str
    choices: list[str]


_USUAL_NAMES = {"family": "likelihood", "sample_weight": "weights", "random_state": "seed", "n_jobs": "threads"}
_UNQUOTED = re.compile(r"[\d.]+(e[+-]?\d+)?|''")
TEMPORARY_PREFIX = "lgm-inputs-"
_TEMPORARY = re.compile(rf"(?<!\S)\S*/{TEMPORARY_PREFIX}\w+/(test|init)(?:\.h5)?")
# Quoted text is the user's own. An option may be followed by its value.
_MENTION = re.compile(r"(?<![^\s(])(?:'[^'\n]*'|--([a-z][a-z-]*)(?: ([\w.+-]*\w|''))?)")


@functools.cache
def core() -> Any:
    try:
        return importlib.import_module("lgm._core")
    except ModuleNotFoundError as error:
        raise ImportError(
            "this installation of lgm only reads run files. To fit and predict, install its wheel, or run pip on the "
            "root of the repository."
        ) from error


@functools.cache
def options_of(command: str) -> dict[str, Option]:
    """By keyword."""
    return {each[0].replace("-", "_"): Option(*each) for each in core().options(command)}


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _word(keyword: str, value: object) -> bytes:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsencode(value)
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"{keyword} takes text, a number or a path, and not {type(value).__name__}.")
    return str(value).encode() + (b"s" if keyword == "time_limit" else b"")


def _words(keyword: str, option: Option, value: Any) -> list[bytes]:
    is_list = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
    words = [_word(keyword, each) for each in (value if is_list else [value])]
    if not words:
        raise InputError(f"{keyword} is an empty list.")
    if option.value_name.endswith("...") or not is_list:
        return words
    return [b",".join(b'"%s"' % word if b"," in word and keyword != "kernel" else word for word in words)]


def encoded(command: str, keywords: Mapping[str, Any]) -> dict[str, list[bytes]]:
    """A keyword that is None, or a flag that is False, is not given."""
    known, given = options_of(command), {}
    for keyword, value in keywords.items():
        if keyword not in known:
            close = difflib.get_close_matches(_USUAL_NAMES.get(keyword, keyword), known, 1)
            raise TypeError(f"there is no keyword {keyword!r}." + "".join(f" Try {each!r}." for each in close))
        option = known[keyword]
        if value is None:
            continue
        if option.value_name:
            given[option.name] = _words(keyword, option, value)
        elif not isinstance(value, bool | np.bool_):
            raise TypeError(f"{keyword} is {value!r}, but needs True or False.")
        elif value:
            given[option.name] = [b"true"]
    return given


def reworded(message: str, names: Mapping[str, str] | None = None) -> str:
    """`--max-iterations 5` becomes `max_iterations=5`. `names` are those that a caller has for some keywords."""

    def spell(found: re.Match[str]) -> str:
        keyword, value = (found[1] or "").replace("-", "_"), found[2]
        known = (options_of(command).get(keyword) for command in ("select", "train", "predict", "effects", "evaluate"))
        option = next(filter(None, known), Option("out", "FILE", "", []) if keyword == "out" else None)
        if option is None:
            return found[0]
        name = (names or {}).get(keyword, keyword if option.value_name else f"{keyword}=True")
        if value and option.value_name and (value in [*option.choices, "auto", "''"] or value[0].isdigit()):
            return f"{name}={value if _UNQUOTED.fullmatch(value) else repr(value)}"
        return f"{name} {value}" if value else name

    return _MENTION.sub(spell, message)


def warn(messages: Iterable[str], names: Mapping[str, str] | None = None, is_alone: bool = True) -> None:
    for message in dict.fromkeys(messages):
        frame, level = sys._getframe(), 1
        while frame.f_back and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parent):
            frame, level = frame.f_back, level + 1
        warnings.warn(_for_caller(message, names, is_alone), FitWarning, stacklevel=level)


def _for_caller(message: str, names: Mapping[str, str] | None, is_alone: bool) -> str:
    message = _TEMPORARY.sub(lambda found: "the test data" if found[1] == "test" else "the earlier run", message)
    return reworded(message.replace("the table of rank 0", "the data") if is_alone else message, names)


@contextmanager
def own_errors(names: Mapping[str, str] | None = None, is_alone: bool = True) -> Iterator[None]:
    bad_input = core().BadInput
    try:
        yield
    except bad_input as error:
        raise InputError(_for_caller(str(error), names, is_alone)) from None
