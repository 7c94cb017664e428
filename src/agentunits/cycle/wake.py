"""What timers and path units get wrong: a start that is too early, a barrier that lifts, a change that was missed."""

import os
import time
from contextlib import suppress
from math import inf
from pathlib import Path

from agentunits import files
from agentunits.cycle import admit, alerts, watch
from agentunits.cycle.result import BAD, REFUSED, Result
from agentunits.fleet.model import Job
from agentunits.store import ledger
from agentunits.store.ledger import Ledger
from agentunits.systemd import transient

OWED, POSTPONED, LOOK = "owed", "postponed", "look"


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
            return not (watch.has_news(book, job) or is_owed(book, job))
    # A timer that has been restarted fires its OnStartupSec= once more, at the next daemon-reload.
    left = float(_marker(job).read_text()) + role.every - time.monotonic() if _marker(job).exists() else 0
    if left > 1:
        _set(job, time.time() + left, POSTPONED)
    return left > 1


def is_owed(book: Ledger, job: Job) -> bool:
    return bool(book.note(job.role.name, "wake", [0, ""])[1] == OWED)


def _set(job: Job, at: float, why: str) -> None:
    """The note is what counts. A timer that finds none, or one for another time, does nothing."""
    with ledger.opened(job.fleet) as book:
        book.set_note(job.role.name, "wake", [at, why])
    transient.run(job.fleet, "wake", job.role.name, at=at)


def plan(job: Job, result: Result, retry_at: float) -> None:
    """After a C cycle, or its refusal."""
    now = time.time()
    with ledger.opened(job.fleet) as book:
        found = admit.barrier(book, job)
        if found and found.state != "paused":
            missed = found.state == "stuck" or result.outcome in REFUSED or watch.has_news(book, job)
            if missed and (found.until > now or result.outcome != "skipped"):
                # At least once a day, for the reminder; at a fixed time, so that each skip asks for the same timer.
                retry_at = max(min(found.until, (now // alerts.REMINDER + 1) * alerts.REMINDER), now + 1)
        looks = job.role.watch and retry_at == inf and not (found and found.until > now)
        delay = watch.follow_up_delay(book, job, failed=result.outcome in BAD) if looks else 0
    if retry_at < inf:
        _set(job, retry_at, OWED)
    elif delay:
        _set(job, now + delay, LOOK)


def wake(job: Job) -> int:
    with ledger.opened(job.fleet) as book:
        at, why = book.note(job.role.name, "wake", [inf, ""])
        if at > time.time() + 1:
            return 0
        book.set_note(job.role.name, "wake", None)
    time.sleep(max(at - time.time(), 0))
    with ledger.opened(job.fleet) as book:
        due = why != LOOK or watch.has_news(book, job)
    if due and job.role.mode == "C":
        transient.start(job.unit())
    return 0
