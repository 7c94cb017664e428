"""Private files that are either whole or absent, and locks that end with their holder."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path


def private_dir(path: Path) -> Path:
    """Create a folder, and any missing parent, for this user alone."""
    if not path.is_dir():
        private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def open_private(path: Path) -> TextIOWrapper:
    """Open for reading and writing, creating the file if need be."""
    private_dir(path.parent)
    return open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+", encoding="utf-8", newline="")


def write(path: Path, text: str, *, durable: bool = True) -> None:
    """Replace a file in one step. Writers of one path must take turns."""
    draft = path.with_name(f".{path.name}.new")
    try:
        with open_private(draft) as file:
            file.truncate()
            file.write(text)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def locked(path: Path, waiting: Callable[[float], None] | None = None) -> Iterator[TextIOWrapper]:
    """While another holds the lock, `waiting` is told for how long. It may raise, to give up."""
    with open_private(path) as file:
        began = time.monotonic()
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if waiting else 0))
                break
            except BlockingIOError:
                assert waiting
                waiting(waited := time.monotonic() - began)
                time.sleep(min(0.001 + waited / 10, 0.1))
        yield file
