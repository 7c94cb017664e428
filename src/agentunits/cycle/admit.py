"""Whether a turn may reach the model: the one path for both modes."""

import time
from math import inf
from typing import NamedTuple

from agentunits.claude import environment
from agentunits.cycle import alerts, gates, record, stuck, watch
from agentunits.cycle.result import CYCLE, Result
from agentunits.errors import Error
from agentunits.fleet import schedule
from agentunits.fleet.model import Job
from agentunits.store import ledger
from agentunits.store.ledger import Ledger


class Barrier(NamedTuple):
    state: str
    reason: str
    until: float = inf


class Verdict(NamedTuple):
    """A refusal has been recorded by the time it is returned."""

    refusal: Result | None = None
    retry_at: float = inf  # when the cycle is owed
    gate_output: str = ""
    gate_saw: str = ""
    watched: int = 0


def is_paused(book: Ledger, role: str) -> bool:
    return bool(book.note(role, "paused", book.note(alerts.FLEET, "paused")))


def set_paused(book: Ledger, roles: list[str], paused: bool) -> None:
    """With no roles, the whole fleet. A role's own note overrides the fleet's."""
    if not roles:
        book.write("DELETE FROM notes WHERE name = 'paused'")
    for role in roles or [alerts.FLEET]:
        book.set_note(role, "paused", paused)


def barrier(book: Ledger, job: Job, kind: str = CYCLE) -> Barrier | None:
    """What stops this role for now. `status` shows the same."""
    name = job.role.name
    if is_paused(book, name):
        return Barrier("paused", f"paused until `agentunits resume {name}`")
    if (found := stuck.standing(book, job)) and found[1] > time.time():
        return Barrier("stuck", f"stuck: {found[0]}", found[1])
    return None


def check(job: Job, kind: str = CYCLE) -> Verdict:
    """The checks that cost nothing. They are made again after any wait."""
    with ledger.opened(job.fleet) as book:
        alerts.nudge_courier(book, job)
        if not (found := barrier(book, job, kind)):
            return Verdict()
        if found.state == "stuck":
            stuck.remind(book, job)
    return _refuse(job, kind, Result("skipped", found.reason), found.until)


def admit(job: Job, kind: str = CYCLE) -> Verdict:
    """Hours and gates are for cycles alone. A host's own turns wait only for a barrier."""
    verdict, role = check(job, kind), job.role
    if verdict.refusal or kind != CYCLE:
        return verdict
    if opens := schedule.inactive_until(job, time.time()):
        with ledger.opened(job.fleet) as book:
            owed = opens if watch.has_news(book, job) else inf
        return _refuse(job, kind, Result("skipped", f"outside its active hours, {role.active_hours}"), owed, alive=True)
    watch.let_settle(job)
    watched = watch.stamp(job)
    try:
        closed, output, saw = _gates(job)
        refusal = Result("skipped", closed) if closed else None
    except Error as error:
        refusal, output, saw = Result("failed", str(error)), "", ""
    if refusal:
        with ledger.opened(job.fleet) as book:
            watch.mark_seen(book, job, watched)
        return _refuse(job, kind, refusal, inf, alive=True, gated=True)._replace(watched=watched)
    return (
        check(job)._replace(gate_output=output, gate_saw=saw, watched=watched)
        if saw or role.when
        else Verdict(watched=watched)
    )


def _gates(job: Job) -> tuple[str, str, str]:
    """Why they are closed, if they are; what they printed; and the checksum of when_changed."""
    outputs, saw = [], ""
    if job.role.when:
        output = gates.run(job, "when", environment.of_role(job), (0, 1))
        if output.code:
            return "the gate `when` is closed", "", ""
        outputs.append(output.text)
    if job.role.when_changed:
        output = gates.run(job, "when_changed", environment.of_role(job), (0,))
        with ledger.opened(job.fleet) as book:
            if output.checksum == book.note(job.role.name, "gate_saw"):
                return "the gate `when_changed` saw no change", "", ""
        outputs.append(output.text)
        saw = output.checksum
    return "", "\n".join(filter(None, outputs)), saw


def _refuse(
    job: Job, kind: str, result: Result, retry_at: float, *, alive: bool = False, gated: bool = False
) -> Verdict:
    if kind == CYCLE:
        record.refused(job, result, alive=alive, gated=gated)
    return Verdict(result, retry_at)
