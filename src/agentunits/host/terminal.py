"""The host's end of the pty: what is on the screen, and what is waiting to be typed."""

import os
from contextlib import suppress

from agentunits.claude.screen import Screen, keystrokes
from agentunits.host.process import COLUMNS, ROWS, Process
from agentunits.host.signals import View
from agentunits.text import one_line


class Terminal:
    def __init__(self, process: Process) -> None:
        self._process = process
        self.screen = Screen(ROWS, COLUMNS)
        self._reading = self.screen.read()
        self._ours = bytearray()
        self._last_output = 0.0

    def view(self) -> View:
        return View(*self._reading, last_output=self._last_output, writing=bool(self._ours))

    def read(self, now: float) -> None:
        if data := self._process.read():
            self.screen.feed(data)
            self._reading, self._last_output = self.screen.read(), now

    def paste(self, text: str) -> None:
        self._ours += keystrokes(text)

    def press(self, key: bytes) -> None:
        self._ours += key

    def flush(self) -> bool:
        """Type as much as claude will take. Returns whether more is waiting."""
        if self._ours:
            with suppress(BlockingIOError):
                del self._ours[: os.write(self._process.terminal, self._ours)]
        return bool(self._ours)

    def last_words(self) -> str:
        return one_line(" ".join([line for line in self.screen.lines() if line][-3:])) or "it printed nothing"
