"""Why a unit has been started. Its TRIGGER_* variables cannot tell: they stay as first set, until a reload."""

from agentunits.systemd.transient import quietly


def has_fired(timer: str) -> bool:
    """Whether the timer started its unit's present run. With no answer it did, as that spends least."""
    return quietly("systemctl", "--user", "show", "--value", "--property=SubState", timer).strip() in ("running", "")
