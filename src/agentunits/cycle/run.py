"""One C-mode cycle, from the start of its unit to its record."""

import signal
import time

from agentunits.claude import environment
from agentunits.claude.turn import Turn
from agentunits.cycle import record, spacing
from agentunits.cycle.headless import Headless
from agentunits.cycle.record import Result
from agentunits.errors import Error
from agentunits.fleet.model import Job
from agentunits.store import live
from agentunits.systemd import journal


class Stopped(BaseException):
    pass


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Stopped


def _extend_deadline(job: Job, wait: float) -> None:
    """Time spent waiting does not count against the unit's TimeoutStartSec."""
    journal.notify(f"EXTEND_TIMEOUT_USEC={int((wait + job.role.timeout + 120) * 1e6)}")


def cycle(job: Job) -> int:
    """Returns the exit code of the unit."""
    turn, started = Turn(), None
    record.close_abandoned(job, Result("interrupted", "the machine or the manager went down"))
    try:
        signal.signal(signal.SIGTERM, _stop)
        try:
            live.publish(job, "waiting", "about to start")
            wait = spacing.reserve(job)
            _extend_deadline(job, wait)
            time.sleep(wait)
            started = record.begin(job)
            live.publish(job, "working", "in a cycle")
            result = Headless(job, turn).run(environment.of_role(job))
        except (Error, OSError) as error:
            result = Result("failed", str(error), turn)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    except Stopped:
        result = Result("interrupted", "stopped from outside", turn)
        if started is None:
            return 0
    record.finish(job, started or record.begin(job), result)
    return int(result.outcome in record.BAD)


def killed(job: Job, how: str) -> int:
    """After a service of either mode died without a word. `how` is systemd's $SERVICE_RESULT."""
    reason = {
        "timeout": "systemd killed it, as it did not end in time",
        "watchdog": "systemd killed it, as it froze",
        "oom-kill": "it ran out of memory",
    }.get(how, "its process was killed")
    record.close_abandoned(job, Result("timeout" if how in ("timeout", "watchdog") else "failed", reason))
    return 0
