"""Running out of memory. With OOMPolicy=continue, systemd's result does not tell of it, so we ask our cgroup."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

RAN_OUT = "it ran out of memory"
_known_kills = 0  # each start of a unit has a new cgroup


def _cgroup() -> Path:
    return Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


def _read(name: str) -> str:
    with suppress(OSError):
        return (_cgroup() / name).read_text().strip()
    return ""


def _kills() -> int:
    found = re.search(r"\boom_kill (\d+)", _read("memory.events"))
    return int(found[1]) if found else 0


def forget_kills() -> None:
    global _known_kills
    _known_kills = _kills()


def explained(failure: str, cap: str) -> str:
    """The failure with its cause, if the kernel has killed one of the unit's processes since `forget_kills`."""
    if _kills() <= _known_kills or failure.startswith(RAN_OUT):
        return failure
    return f"{RAN_OUT} (memory_max = {cap}): {failure}" if cap else f"{RAN_OUT}: {failure}"


@contextmanager
def children_go_first() -> Iterator[None]:
    """Under a cap, have the kernel kill what is started in here before it kills us, however small that is."""
    if _read("memory.max") in ("", "max"):
        yield
        return
    score = Path("/proc/self/oom_score_adj")
    before = score.read_text()
    score.write_text("1000")
    try:
        yield
    finally:
        score.write_text(before)
