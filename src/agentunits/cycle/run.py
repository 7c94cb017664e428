"""One C-mode cycle, from the start of its unit to its record."""

import signal
import time

from agentunits.claude import environment
from agentunits.claude.turn import Turn
from agentunits.cycle import admit, alerts, briefing, gates, record, spacing, wake
from agentunits.cycle.result import BAD, Result
from agentunits.errors import Error
from agentunits.fleet.model import Job
from agentunits.store import ledger, live, state
from agentunits.systemd import journal


class Stopped(BaseException):
    pass


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Stopped


def _waiting(job: Job, reason: str, seconds: float) -> None:
    """Time spent waiting does not count against the unit's TimeoutStartSec."""
    live.publish(job, "waiting", reason)
    journal.notify(f"EXTEND_TIMEOUT_USEC={int((seconds + job.role.timeout + 120) * 1e6)}")


def cycle(job: Job) -> int:
    """Returns the exit code of the unit."""
    record.close_abandoned(job, Result("interrupted", "the machine or the manager went down"))
    try:
        signal.signal(signal.SIGTERM, _stop)
        verdict = _wait_for_turn(job)
        result = verdict.refusal or _run(job, verdict)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    except Stopped:
        return 0
    if result.outcome != "interrupted":
        wake.mark_ended(job)
        wake.plan(job, verdict.retry_at)
    return int(result.outcome in BAD)


def _wait_for_turn(job: Job) -> admit.Verdict:
    _waiting(job, "about to start", 2 * gates.TIMEOUT)
    verdict = admit.admit(job)
    if verdict.refusal:
        return verdict
    wait = spacing.reserve(job) if job.role.prompt else 0
    _waiting(job, "about to start", wait)
    time.sleep(wait)
    return again if wait and (again := admit.check(job)).refusal else verdict


def _run(job: Job, verdict: admit.Verdict) -> Result:
    turn, before = Turn(), None
    started = record.begin(job, watched=verdict.watched)
    try:
        try:
            live.publish(job, "working", "in a cycle")
            before = briefing.recall(job) if state.is_kept(job) else None
            result = _work(job, turn, before, verdict.gate_output)
        except (Error, OSError) as error:
            result = Result("failed", str(error), turn)
        except Exception as error:  # claude's events change from week to week
            result = Result("failed", f"agentunits could not follow the cycle: {error!r}", turn)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    except Stopped:
        result = Result("interrupted", "stopped from outside", turn)
    result.gate_saw = verdict.gate_saw
    if before:
        try:
            briefing.hand_on(job, before, started, result)
        except (Error, OSError) as error:
            result = Result("failed", f"its state could not be saved: {error}", turn)
    record.finish(job, started, result)
    return result


def _work(job: Job, turn: Turn, before: state.State | None, gate_output: str) -> Result:
    env = environment.of_role(job)
    if job.role.command:
        from agentunits.cycle import command

        if before and not state.path(job).exists():
            state.save(job, before)
        return command.run(job, env, turn, gate_output)
    from agentunits.cycle.headless import Headless

    parts = (briefing.compose(job, before) if before else "", gates.as_data(gate_output))
    return Headless(job, turn).run(env, "\n\n".join(filter(None, parts)))


def killed(job: Job, how: str) -> int:
    """After a service of either mode died without a word. `how` is systemd's $SERVICE_RESULT."""
    by_systemd = {
        "timeout": "systemd killed it, as it did not end in time",
        "watchdog": "systemd killed it, as it froze",
        "oom-kill": "it ran out of memory and was killed",
    }.get(how)
    outcome = "timeout" if how in ("timeout", "watchdog") else "failed"
    record.close_abandoned(job, Result(outcome, by_systemd or "its process was killed"))
    if by_systemd:
        with ledger.opened(job.fleet) as book:
            alerts.trouble(book, job, "killed", by_systemd, f"agentunits logs {job.role.name}")
    return 0
