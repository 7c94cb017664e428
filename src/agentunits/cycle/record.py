"""Putting a turn in the ledger and the journal."""

import time
from dataclasses import dataclass, field

from agentunits.claude.turn import Turn
from agentunits.fleet.model import Job
from agentunits.store import ledger
from agentunits.store.ledger import Ledger
from agentunits.systemd import journal
from agentunits.text import count, one_line, span

CYCLE = "cycle"
GOOD = ("ok", "idle")
BAD = ("failed", "timeout")
PRIORITIES = {"failed": journal.ERROR, "timeout": journal.ERROR, "unauthorized": journal.ERROR}
PRIORITIES |= {"limited": journal.WARNING, "interrupted": journal.NOTICE}


@dataclass(eq=False, repr=False)
class Result:
    outcome: str
    reason: str = ""
    turn: Turn = field(default_factory=Turn)


def begin(job: Job, kind: str = CYCLE) -> float:
    """Open a turn's row, so that even a kill leaves a trace. Returns its start, which is its key."""
    with ledger.opened(job.fleet) as book:
        started = _open(book, job, kind)
    journal.log(job, f"{kind} started", event="start", kind=kind)
    return started


def _open(book: Ledger, job: Job, kind: str) -> float:
    started = time.time()
    book.write("REPLACE INTO turns (role, started, kind) VALUES (?, ?, ?)", job.role.name, started, kind)
    return started


def spend(book: Ledger, job: Job, started: float, tokens: int, usd: float) -> None:
    name = job.role.name
    book.write(
        "UPDATE turns SET tokens = tokens + ?, usd = usd + ? WHERE role = ? AND started = ?", tokens, usd, name, started
    )


def finish(job: Job, started: float, result: Result, kind: str = CYCLE) -> None:
    turn, seconds = result.turn, max(time.time() - started, 0)
    reason = one_line(result.reason)
    journal.log(
        job,
        f"{kind} {result.outcome} in {span(seconds)}, {count(turn.tokens)} tokens{f': {reason}' if reason else ''}",
        PRIORITIES.get(result.outcome, journal.INFO),
        event="end",
        kind=kind,
        outcome=result.outcome,
        seconds=round(seconds, 3),
        tokens=turn.tokens,
        usd=round(turn.usd, 6),
    )
    with ledger.opened(job.fleet) as book:
        book.write(
            "UPDATE turns SET seconds = ?, outcome = ?, reason = ?, summary = ?, context = ?, version = ?"
            " WHERE role = ? AND started = ?",
            *(seconds, result.outcome, reason or None, one_line(turn.answer) or None),
            *(turn.context or None, turn.version or None, job.role.name, started),
        )
        if job.role.mode == "C":  # a host books its usage as it goes
            spend(book, job, started, turn.tokens, turn.usd)


def close_abandoned(job: Job, result: Result) -> None:
    """Finish the row of a turn whose process died before it could."""
    with ledger.opened(job.fleet) as book:
        row = book.row("SELECT * FROM turns WHERE role = ? ORDER BY started DESC LIMIT 1", job.role.name)
    if row and row["outcome"] is None:
        finish(job, row["started"], result, row["kind"])
