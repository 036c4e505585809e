"""Writes files as the program does: whole or not at all, and no more readable than what they were made from."""

import os
import secrets
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def _allowed(source: Path, target: Path, group: int) -> int:
    """The permissions that a source leaves to a file of this group. A closed folder guards its files too."""
    guards = [(folder, stat.S_IXGRP, stat.S_IXOTH) for folder in source.parents if folder not in target.parents]
    allowed = 0o777
    for path, of_group, of_others in [(source, stat.S_IRGRP, stat.S_IROTH), *guards]:
        status = path.stat()
        if not status.st_mode & of_others:
            allowed &= 0o770 if status.st_mode & of_group and status.st_gid == group else 0o700
    return allowed


def write_whole(path: str | os.PathLike[str], content: Any, sources: Iterable[str | os.PathLike[str]]) -> None:
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with temporary.open("xb") as file:
            own = os.fstat(file.fileno())
            mode = target.stat().st_mode if target.exists() else own.st_mode
            for source in filter(os.path.exists, sources):
                mode &= _allowed(Path(source).resolve(), target, own.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
