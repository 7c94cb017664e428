"""Why a unit has been started. Its TRIGGER_* variables cannot tell: they stay as first set, until a reload."""

from agentunits.systemd import transient


def has_fired(timer: str) -> bool:
    """Whether the timer started its unit's present run. With no answer it did, as that spends least."""
    [state] = transient.show(timer, "SubState")
    return state in ("running", "")
