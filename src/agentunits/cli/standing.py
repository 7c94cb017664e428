"""Where each role stands, gathered from systemd, the ledger and the role's own word."""

from contextlib import suppress
from typing import Any, NamedTuple

from agentunits.cycle import record
from agentunits.errors import Error
from agentunits.fleet import schedule
from agentunits.fleet.model import Fleet, Job
from agentunits.store import ledger, live
from agentunits.store.ledger import Ledger, Row
from agentunits.systemd.manager import RUNNING, Manager


class Standing(NamedTuple):
    job: Job
    state: str
    reason: str
    next: float | None
    recent: list[Row]  # newest first
    said: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        fleet, role = self.job.fleet, self.job.role
        return {
            "name": role.name,
            "mode": role.mode,
            "state": self.state,
            "reason": self.reason or None,
            "next": self.next and schedule.iso(fleet, self.next),
            "last": entry(fleet, self.recent[0]) if self.recent else None,
            "context": self.said.get("context"),
            "loops": self.said.get("loops"),
        }


def entry(fleet: Fleet, row: Row) -> dict[str, Any]:
    """A cycle as `history --json` gives it."""
    return {
        "role": row["role"],
        "started": schedule.iso(fleet, row["started"]),
        "seconds": round(row["seconds"], 3),
        **{name: row[name] for name in ("outcome", "reason", "action", "target", "summary", "tokens")},
        "usd": round(row["usd"], 6),
        "version": row["version"],
    }


def gather(jobs: list[Job], recent: int = 1) -> list[Standing]:
    fleet, manager, states = jobs[0].fleet, None, {}
    with suppress(Error):
        manager = Manager()
        states = manager.states(fleet.name)
    nexts = {}
    for job in jobs:
        timer = job.unit(".timer" if job.role.mode == "C" else "-tick.timer")
        nexts[job] = manager.next_run(timer) if manager and states.get(timer) == "active" else None
    with ledger.opened(fleet) as book:
        return [_of(job, book, states, nexts[job], recent) for job in jobs]


def _of(job: Job, book: Ledger, states: dict[str, str], due: float | None, recent: int) -> Standing:
    running = states.get(job.unit()) in RUNNING
    said = live.read(job) if running else {}
    state, reason = _state(job, book, states, said)
    due = None if state == "stopped" else said.get("next") or due
    return Standing(job, state, reason, due, book.cycles(job.role.name, recent), said)


def _state(job: Job, book: Ledger, states: dict[str, str], said: dict[str, Any]) -> tuple[str, str]:
    if not job.role.enabled:
        return "stopped", "enabled = false"
    if said.get("state") in ("working", "blocked", "failing"):
        return said["state"], said["reason"]
    if down := [unit for unit in job.standing_units if states.get(unit) not in RUNNING]:
        what = down[0] if states.get(job.fleet.target) == "active" else "the fleet"
        return "stopped", f"{what} is not running. Run `agentunits apply`"
    for last in book.cycles(job.role.name, 1, skipped=False):
        if last["outcome"] in (*record.BAD, "limited", "unauthorized"):
            return "failing", last["reason"] or last["outcome"]
    return "waiting", said.get("reason", "").removeprefix("between cycles")


def story(row: Row) -> str:
    """What a cycle did, or why it did not, in a line."""
    if row["outcome"] not in record.GOOD and row["reason"]:
        return str(row["reason"])
    return str(row["summary"] or "")
