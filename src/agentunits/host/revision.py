"""Checksums of all that a host reads only at its start. `apply` restarts the hosts whose sums differ."""

import os
import zlib
from functools import cache
from pathlib import Path

from agentunits.fleet import snapshot
from agentunits.fleet.model import Job


def _sum(*things: object) -> int:
    return zlib.crc32(repr(things).encode())


def _contents(paths: tuple[str, ...]) -> list[bytes]:
    return [Path(path).read_bytes() for path in paths if os.access(path, os.R_OK)]


@cache
def _code() -> int:
    total = 0
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        total = zlib.crc32(path.read_bytes(), total)
    return total


def of(job: Job) -> dict[str, int]:
    settings = snapshot.settings(job.role)
    del settings["clear_at"]  # a new role shifts the slots of others, and hosts follow that without a restart
    return {
        "its settings": _sum(settings, job.fleet.source),
        "PATH": _sum(job.fleet.shell_env),
        "its env_file": _sum(_contents(job.role.env_file)),
        "its mcp_config": _sum(_contents(job.role.mcp_config)),
        "agentunits": _sum(_code(), job.fleet.python),
    }
