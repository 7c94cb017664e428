"""Taking over the user's terminal, and giving it back whatever happens."""

import os
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

ENDING = {signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT}
ENTER = b"\x1b[?1049h\x1b[22;0t"
# Mouse, focus, paste and theme reports, keyboard protocols, margins, colours, the cursor, the screen and the title.
LEAVE = b"".join(b"\x1b[?%dl" % mode for mode in (1000, 1002, 1003, 1004, 1006, 2004, 2026, 2031))
LEAVE += b"\x1b[<u\x1b[>4m\x1b[r\x1b[0m\x1b[?25h\x1b[?1049l\x1b[23;0t"


def show(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.flush()


class Signals:
    """Signals arrive on a descriptor, so that none can end the process with the terminal still raw."""

    def __init__(self) -> None:
        self.descriptor, writer = os.pipe2(os.O_NONBLOCK)
        self.arrived: set[int] = set()
        signal.set_wakeup_fd(writer)
        for number in (*ENDING, signal.SIGWINCH, signal.SIGALRM):
            signal.signal(number, lambda *_: None)

    def ask_to_end(self, ready: list[int]) -> bool:
        self.arrived = set(os.read(self.descriptor, 256)) if self.descriptor in ready else set()
        return bool(self.arrived & ENDING)


@contextmanager
def whole_screen() -> Iterator[Signals]:
    signals, before = Signals(), termios.tcgetattr(0)
    try:
        tty.setraw(0)
        show(ENTER)
        yield signals
    finally:
        with suppress(OSError, termios.error):
            show(LEAVE)
            termios.tcsetattr(0, termios.TCSAFLUSH, before)
