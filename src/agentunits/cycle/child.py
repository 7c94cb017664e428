"""Running a program to a deadline, with bounded memory whatever it prints."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from agentunits.errors import Error

MAX_LINE = 16 * 2**20
GRACE = 3


class Child:
    def __init__(self, argv: Sequence[str], workdir: str, env: dict[str, str], stdin: bytes = b"") -> None:
        with open(os.memfd_create("stdin"), "w+b") as source:
            source.write(stdin)
            source.seek(0)
            try:
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(
                    argv, cwd=workdir, env=env, stdin=source, stdout=pipe, stderr=pipe, start_new_session=True
                )
            except OSError as error:
                raise Error(f"cannot start {argv[0]} in {workdir}: {error.strerror}") from None
        self.deadline = 0.0  # a line's handler may move it

    def wait(self, seconds: float, out: Callable[[bytes], None], err: Callable[[bytes], None]) -> int | None:
        """Hand on each line until the program exits. Returns its exit code, or None if the deadline came first."""
        self.deadline = time.monotonic() + seconds
        assert self._process.stdout and self._process.stderr
        exited = os.pidfd_open(self._process.pid)
        streams = {self._process.stdout.fileno(): (out, bytearray()), self._process.stderr.fileno(): (err, bytearray())}
        reading = list(streams)
        try:
            # Its exit ends the wait, not the end of its output: a child of its own may keep the pipes open.
            while (left := self.deadline - time.monotonic()) > 0:
                ready = select.select([*reading, exited], [], [], left)[0]
                for descriptor in set(ready) - {exited}:
                    if not _read_lines(descriptor, *streams[descriptor]):
                        reading.remove(descriptor)
                if exited in ready:
                    self._signal(signal.SIGKILL)
                    for descriptor in select.select(reading, [], [], 0)[0]:
                        _read_lines(descriptor, *streams[descriptor])
                    for handle, rest in streams.values():
                        if rest:
                            handle(bytes(rest))
                    return self._process.wait()
            return None
        finally:
            self._end(exited)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _end(self, exited: int) -> None:
        if self._process.returncode is None:
            self._signal(signal.SIGTERM)
            select.select([exited], [], [], GRACE)
            self._signal(signal.SIGKILL)
        self._process.__exit__(None, None, None)
        os.close(exited)


def _read_lines(descriptor: int, handle: Callable[[bytes], None], partial: bytearray) -> bool:
    """Returns False at the end of the stream. A line past MAX_LINE is cut there."""
    data = os.read(descriptor, 2**20)
    *ends, rest = data.split(b"\n")
    for end in ends:
        line = bytes(partial) + end
        partial.clear()
        handle(line)
    if len(partial) < MAX_LINE:
        partial += rest
    return bool(data)


def ending(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
