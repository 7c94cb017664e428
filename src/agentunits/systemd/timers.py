"""Why a unit has been started. Its TRIGGER_* variables cannot tell: they stay as first set, until a reload."""

import re
import time

from agentunits.systemd.transient import quietly


def _show(timer: str, name: str) -> str:
    return quietly("systemctl", "--user", "show", "--timestamp=unix", "--value", "--property", name, timer).strip()


def has_fired(timer: str) -> bool:
    """Whether the timer started its unit's present run. With no answer it did, as that spends least."""
    return _show(timer, "SubState") in ("running", "")


def fired_for(timer: str) -> float | None:
    """The moment on its calendar that the timer is running for. It may lie far back."""
    moments = map(int, re.findall(r"next_elapse=@(\d+)", _show(timer, "TimersCalendar")))
    return max((moment for moment in moments if moment <= time.time()), default=None) if has_fired(timer) else None
