"""Starts that a timer makes and nobody wants."""

import time
from contextlib import suppress
from pathlib import Path

from agentunits import files
from agentunits.cycle import wake, watch
from agentunits.fleet.model import Job
from agentunits.store import ledger
from agentunits.systemd import timers


def _ended(job: Job) -> Path:
    """When the role's cycle unit last ended. It is in the runtime folder, so a reboot forgets it."""
    return job.run_dir / "ended"


def _asked(job: Job) -> Path:
    return job.run_dir / "asked"


def mark_asked(job: Job) -> None:
    """A person's start may be merged with one of the timer's, which is then wanted after all."""
    with suppress(OSError):
        files.open_private(_asked(job)).close()


def mark_ended(job: Job) -> None:
    with suppress(OSError):
        _asked(job).unlink(missing_ok=True)
        files.write(_ended(job), str(time.monotonic()), durable=False)


def _is_the_timers(job: Job) -> bool:
    return timers.has_fired(job.timer) and not _asked(job).exists()


def is_before_the_edit(job: Job) -> bool:
    """Given a new calendar, systemd makes up for any run that it would have had since the last one."""
    note = job.fleet.edit_note(job.timer)
    if not (job.role.calendars and note.exists()):
        return False
    from agentunits.fleet import cron

    if min(cron.fires(job.role.calendars, 1, after=note.stat().st_mtime - 1), default=0) > time.time() + 1:
        return _is_the_timers(job)
    note.unlink(missing_ok=True)
    return False


def is_needless(job: Job) -> bool:
    """For a C role. Asking systemd takes a while, so that comes last."""
    role = job.role
    if role.calendars:
        return is_before_the_edit(job)
    if not role.every:  # its timer is only for what changed while the fleet was down
        with ledger.opened(job.fleet) as book:
            has_work = watch.has_news(book, job) or wake.is_owed(book, job)
        return not has_work and _is_the_timers(job)
    # A timer that has been restarted fires its OnStartupSec= once more, at the next daemon-reload.
    left = float(_ended(job).read_text()) + role.every - time.monotonic() if _ended(job).exists() else 0
    if left <= 1 or not _is_the_timers(job):
        return False
    wake.set_for(job, time.time() + left, wake.POSTPONED)
    return True
