"""What timers and path units get wrong: a start that is too early, a barrier that lifts, a change that was missed."""

import os
import time
from contextlib import suppress
from math import inf
from pathlib import Path

from agentunits import files
from agentunits.cycle import admit, alerts, watch
from agentunits.fleet.model import Job
from agentunits.store import ledger
from agentunits.systemd import transient


def _marker(job: Job) -> Path:
    """When the role's cycle unit last ended. It is in the runtime folder, so a reboot forgets it."""
    return job.run_dir / "ended"


def mark_ended(job: Job) -> None:
    with suppress(OSError):
        files.write(_marker(job), str(time.monotonic()), durable=False)


def by_timer(job: Job, verb: str) -> bool:
    """Whether a timer made this start. systemd repeats the last trigger's variables when a unit is started by hand."""
    fired, seen = os.environ.get("TRIGGER_TIMER_MONOTONIC_USEC"), job.run_dir / f"{verb}.fired"
    if not fired or (seen.exists() and seen.read_text() == fired):
        return False
    files.write(seen, fired, durable=False)
    return time.monotonic() - int(fired) / 1e6 < 300


def is_needless(job: Job) -> bool:
    """Whether a start that a timer made should be dropped."""
    role = job.role
    if role.calendars:
        return False
    if not role.every:  # its timer is only for what changed while the fleet was down
        with ledger.opened(job.fleet) as book:
            return not watch.has_news(book, job)
    # A timer that has been restarted fires its OnStartupSec= once more, at the next daemon-reload.
    left = float(_marker(job).read_text()) + role.every - time.monotonic() if _marker(job).exists() else 0
    if left > 1:
        _owe(job, time.time() + left)
    return left > 1


def _owe(job: Job, at: float) -> None:
    with ledger.opened(job.fleet) as book:
        book.set_note(job.role.name, "owed", at)
    transient.run(job.fleet, "wake", job.role.name, at=at)


def plan(job: Job, retry_at: float) -> None:
    """After a C cycle, or its refusal."""
    with ledger.opened(job.fleet) as book:
        found = admit.barrier(book, job)
        delay = watch.follow_up_delay(book, job) if job.role.watch and not found else 0
    if found and found.state != "paused":
        retry_at = min(found.until, (time.time() // alerts.REMINDER + 2) * alerts.REMINDER)  # at least to remind
    if retry_at < inf:
        _owe(job, retry_at)
    elif delay:
        transient.run(job.fleet, "wake", job.role.name, at=time.time() + delay)


def wake(job: Job) -> int:
    with ledger.opened(job.fleet) as book:
        early = book.note(job.role.name, "owed", inf) - time.time()
        if early > 1 and not watch.has_news(book, job):
            return 0
    time.sleep(max(early, 0) if early <= 1 else 0)
    if job.role.mode == "C":
        transient.start(job.unit())
    return 0
