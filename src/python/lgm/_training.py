"""Runs a fit beside the main thread, which shows its progress and listens for Ctrl-C."""

import importlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from . import _native, _tables
from ._inputs import as_files
from .run import Run

_SECONDS_BEFORE_PROGRESS = 1
_BYTES_IN_MESSAGE = 1 << 30


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit. `run` is its model so far, which predicts, and can be saved and resumed."""

    def __init__(self, run: Run) -> None:
        super().__init__("the fit was stopped. The member `run` of this exception has its model so far.")
        self.run = run


@contextmanager
def on_every_rank(comm: Any) -> Iterator[None]:
    """Turns an exception on one rank into one on all, so that none waits for ever."""
    failure = None
    try:
        yield
    except Exception as error:
        failure = error
    messages = comm.allgather(failure and str(failure)) if comm else []
    if failure:
        raise failure
    for rank, message in enumerate(messages):
        if message is not None:
            raise _native.InputError(f"on rank {rank}: {message}")


def _ranks_of(comm: Any) -> tuple[Any, int] | None:
    if comm is None:
        return None
    try:
        module = importlib.import_module("lgm._mpi")
    except ModuleNotFoundError as error:
        raise ImportError("comm needs a build of lgm with MPI. Install it again, with LGM_MPI=ON set.") from error
    if not module.is_running():
        raise _native.InputError("comm belongs to another MPI than the one that lgm was built with.")
    if not comm or comm.Is_inter():
        raise _native.InputError("comm needs to be an intracommunicator that has this rank.")
    return module.transport, comm.py2f()


def _watched(job: Any, work: Callable[[], bytes], shows: bool | None) -> tuple[bytes, bool]:
    """The result, and whether Ctrl-C stopped the work. By default, progress is shown to people and not to logs."""
    start = time.monotonic() + (_SECONDS_BEFORE_PROGRESS if shows is None else 0)
    if shows is None:
        shows = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    done, shown, raised = threading.Event(), "", None
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        future.add_done_callback(lambda _: done.set())
        has_ended = False
        while not has_ended:
            try:
                has_ended = done.wait(0.1)
                if shows and time.monotonic() > start and (line := job.progress()) != shown.rstrip():
                    shown = line.ljust(len(shown))
                    print("\r" + shown, end="", file=sys.stderr, flush=True)
            except BaseException as error:  # The work must end first, since it reads the caller's data.
                raised, shows = error, False
                job.stop()
    if shown:
        print(file=sys.stderr)
    if raised and not isinstance(raised, KeyboardInterrupt):
        raise raised
    return future.result(), raised is not None


def _broadcast(comm: Any, image: bytes) -> bytes:
    """In pieces, since MPI counts the bytes of a message in 32 bits."""
    size = comm.bcast(len(image))
    whole = memoryview(image if comm.rank == 0 else bytearray(size))
    for start in range(0, size, _BYTES_IN_MESSAGE):
        comm.Bcast(whole[start : start + _BYTES_IN_MESSAGE])
    return image if comm.rank == 0 else bytes(whole)


def run_fit(
    command: str,
    data: Any,
    keywords: Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    comm: Any = None,
    progress: bool | None = None,
    names: Mapping[str, str] | None = None,
    takes: str = "table",
) -> Run:
    """`names` are those that the caller has for some of the keywords."""
    job, is_root, is_alone = _native.core().Job(_ranks_of(comm)), not comm or comm.rank == 0, not comm

    def work() -> bytes:
        return bytes(job.fit(command, view, options, out and os.fsencode(out)))

    with ExitStack() as files, _native.own_errors(names, is_alone):
        with on_every_rank(comm):
            view, keywords = _tables.view_of(data, keywords, takes, comm)
            with_files = files.enter_context(as_files(keywords, takes, comm))
            options = _native.encoded(command, with_files)
        mpi = sys.modules["mpi4py.MPI"] if comm else None
        if mpi and mpi.Query_thread() < mpi.THREAD_SERIALIZED:
            image, is_interrupted = work(), False
        else:
            image, is_interrupted = _watched(job, work, progress)
        with on_every_rank(comm):
            if out and is_root:
                image = Path(out).read_bytes()
        if comm:
            image, is_interrupted = _broadcast(comm, image), any(comm.allgather(is_interrupted))
        run = Run.from_bytes(image, out or "(the fit)")
        run._own_data = view
        if with_files.get("test") is not keywords.get("test"):
            run._own_test = keywords["test"]
        if is_interrupted:
            raise Interrupted(run)
        if is_root:
            _native.warn(
                [*(each.replace("\n", " ") for each in job.warnings()), *run._model.summarize(False, 0)[2]],
                names,
                is_alone,
            )
    return run
