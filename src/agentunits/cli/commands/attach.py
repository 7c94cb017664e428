import json
import os
import select
import signal
import socket
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from agentunits.claude.screen import VIEWER_MODES
from agentunits.cli.common import find_job, fleet_option, rendered_fleet, role_argument
from agentunits.cli.output import say
from agentunits.errors import BadInput
from agentunits.host import client

# Ctrl-], also as terminals send it once claude has turned on an extended keyboard protocol.
DETACH = (b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~")
ENTER_SCREEN = b"\x1b[?1049h\x1b[22;0t"
LEAVE_SCREEN = b"".join(b"\x1b[?%dl" % mode for mode in (*VIEWER_MODES, 2026, 2031))
LEAVE_SCREEN += b"\x1b[<u\x1b[>4m\x1b[r\x1b[0m\x1b[?25h\x1b[?1049l\x1b[23;0t"
HINT_SECONDS = 4


@click.command("attach")
@fleet_option
@role_argument
@click.option("-r", "--read-only", is_flag=True, help="Watch without typing or resizing.")
def command(role: str, read_only: bool) -> None:
    """Step into an A role's terminal. Ctrl-] detaches.

    \b
    Example:
      agentunits attach architect
    """
    job = find_job(rendered_fleet(), role, "A")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput(f"attach needs a terminal. For the screen as text: agentunits peek {role}")
    hint = f" {job.role.name}{' (read-only)' * read_only}: Ctrl-] detaches "
    with client.request(job, "attach", patience=3, size=_size(read_only)) as connection, _raw_terminal() as signals:
        ending = _relay(connection, signals, hint, read_only)
    say(f"{job.role.name}: {ending}")


def _size(read_only: bool) -> tuple[int, int] | None:
    size = os.get_terminal_size()
    return None if read_only else (size.lines or 24, size.columns or 80)


def _show(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.flush()


@contextmanager
def _raw_terminal() -> Iterator[int]:
    """Yields a pipe on which signals arrive, so that each of them ends in the terminal being restored."""
    signals, writer = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGWINCH, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)
    before = termios.tcgetattr(0)
    try:
        tty.setraw(0)
        _show(ENTER_SCREEN)
        yield signals
    finally:
        with suppress(OSError, termios.error):
            _show(LEAVE_SCREEN)
            termios.tcsetattr(0, termios.TCSAFLUSH, before)


def _relay(connection: socket.socket, signals: int, hint: str, read_only: bool) -> str:
    def tell(**message: object) -> None:
        connection.sendall(json.dumps(message).encode() + b"\n")

    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.alarm(HINT_SECONDS)
    _show(f"\x1b]2;{hint.strip()}\x07".encode())
    with suppress(OSError):
        while True:
            ready = select.select([0, connection.fileno(), signals], [], [])[0]
            if connection.fileno() in ready:
                if not (data := connection.recv(65536)):
                    break
                _show(data)
                if hint and not select.select([connection], [], [], 0.02)[0]:  # not in the middle of a sequence
                    _show(f"\x1b7\x1b[1;1H\x1b[0;7m{hint}\x1b[0m\x1b8".encode())
            if 0 in ready:
                keys = os.read(0, 65536)
                if not keys or any(key in keys for key in DETACH) or (read_only and keys in (b"q", b"\x03")):
                    return "detached; the agent goes on"
                tell(
                    keys=keys.replace(b"\x1a", b"").decode("latin-1")
                )  # Ctrl-Z would suspend claude, with no shell to return to
            if signals in ready:
                arrived = set(os.read(signals, 256))
                if arrived - {signal.SIGWINCH, signal.SIGALRM}:
                    return "detached; the agent goes on"
                hint = "" if signal.SIGALRM in arrived else hint
                tell(size=_size(read_only))  # answered by a whole new painting
    return "the connection ended, as the agent restarted or this terminal fell behind"
