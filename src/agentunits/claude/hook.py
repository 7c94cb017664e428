"""The hook that claude runs: `hook.py SOCKET EVENT`. It hands stdin to the host and prints the answer.

It runs many times in a turn, so it is a script that imports next to nothing. It always exits 0:
any other code can wake the model.
"""

import _socket
import posix
import sys

PATIENCE = 150
TOO_SLOW = b'{"decision": "block", "reason": "agentunits did not answer in time"}'


def main(path: str, event: str) -> None:
    payload = sys.stdin.buffer.read()
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(PATIENCE if event == "UserPromptSubmit" else 10)
    folder, _, name = path.rpartition("/")
    posix.chdir(folder)  # a socket's address may be only 107 bytes long
    connection.connect(name)
    try:
        connection.sendall(event.encode() + b" " + payload.replace(b"\n", b" ") + b"\n")
        while answer := connection.recv(65536):
            sys.stdout.buffer.write(answer)
    except TimeoutError:
        sys.stdout.buffer.write(TOO_SLOW if event == "UserPromptSubmit" else b"")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
        sys.stdout.flush()
    finally:
        posix._exit(0)
