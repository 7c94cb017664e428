"""One C-mode cycle, from the start of its unit to its record."""

import signal
import time
from contextlib import suppress
from math import inf

from agentunits.claude import environment
from agentunits.claude.turn import Turn
from agentunits.cycle import admit, alerts, briefing, gates, heartbeat, quota, record, slots, spacing, wake
from agentunits.cycle.result import BAD, Result
from agentunits.errors import Error
from agentunits.fleet.model import Job
from agentunits.store import ledger, live, state

STOPPED = "stopped from outside"


class Stopped(BaseException):
    pass


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Stopped


def _waiting(job: Job, reason: str, seconds: float) -> None:
    live.publish(job, "waiting", reason)
    heartbeat.expect(seconds)


def cycle(job: Job) -> int:
    """Returns the exit code of the unit."""
    try:
        return _cycle(job)
    except (Error, OSError) as error:  # any that is the role's own has been recorded as its cycle's
        alerts.without_ledger(job, error)
        return 1


def _cycle(job: Job) -> int:
    _waiting(job, "about to start", 2 * gates.TIMEOUT)
    record.close_abandoned(job, Result("interrupted", record.NEVER_ENDED))
    try:
        signal.signal(signal.SIGTERM, _stop)
        if job.role.prompt:
            with suppress(Error), ledger.opened(job.fleet) as book:  # a bad env_file fails the cycle further on
                quota.identify(book, job, environment.of_role(job))
        verdict = admit.admit(job, queue=lambda: _queue(job))
        result = verdict.refusal or _run(job, verdict)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    except Stopped:
        return 0
    if result.reason != STOPPED:
        wake.mark_ended(job)
        wake.plan(job, result, verdict.retry_at)
    return int(result.outcome in BAD)


def _queue(job: Job) -> None:
    slots.take(job, lambda ahead: _waiting(job, f"for a free slot, with {ahead} ahead of it", 10))
    wait = spacing.reserve(job) if job.role.prompt else 0
    _waiting(job, "about to start", wait)
    time.sleep(wait)


def _run(job: Job, verdict: admit.Verdict) -> Result:
    turn, before = Turn(), None
    started = record.begin(job)
    try:
        try:
            live.publish(job, "working", "in a cycle")
            heartbeat.expect(job.role.timeout)
            before = briefing.recall(job) if state.is_kept(job) else None
            result = _work(job, started, turn, before, verdict.gate_output)
        except (Error, OSError) as error:
            result = Result("failed", str(error), turn)
        except Exception as error:  # claude's events change from week to week
            result = Result("failed", f"agentunits could not follow the cycle: {error!r}", turn)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    except Stopped:
        result = Result("interrupted", STOPPED, turn)
    if before:
        try:
            briefing.hand_on(job, before, started, result)
        except (Error, OSError) as error:
            result = Result("failed", f"its state could not be saved: {error}", turn)
    record.finish(job, started, verdict.stamped(result))
    return result


def _work(job: Job, started: float, turn: Turn, before: state.State | None, gate_output: str) -> Result:
    env = environment.of_role(job)
    if job.role.command:
        from agentunits.cycle import command

        if before and not state.path(job).exists():
            state.save(job, before)
        return command.run(job, env, turn, gate_output)
    from agentunits.cycle.headless import Headless

    parts = (briefing.compose(job, before) if before else "", gates.as_data(gate_output))
    return Headless(job, started, turn).run(env, "\n\n".join(filter(None, parts)))


def killed(job: Job, how: str) -> int:
    """After a service of either mode died without a word. `how` is systemd's $SERVICE_RESULT."""
    by_systemd = {
        "timeout": "systemd killed it, as it did not end in time",
        "watchdog": "systemd killed it, as it froze",
        "oom-kill": "it ran out of memory and was killed",
    }.get(how)
    outcome = "timeout" if how in ("timeout", "watchdog") else "failed"
    record.close_abandoned(job, result := Result(outcome, by_systemd or "its process was killed"))
    if job.role.mode == "C":
        wake.plan(job, result, inf)
    if by_systemd:
        with ledger.opened(job.fleet) as book:
            alerts.trouble(book, job, "killed", by_systemd, f"agentunits logs {job.role.name}")
    return 0
