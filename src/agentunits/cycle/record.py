"""Putting a turn in the ledger and the journal."""

import time

from agentunits.cycle import alerts, watch
from agentunits.cycle.judge import gate_works, judge
from agentunits.cycle.result import BAD, CYCLE, REFUSED, Result
from agentunits.fleet.model import Job
from agentunits.store import ledger
from agentunits.store.ledger import Ledger
from agentunits.systemd import journal
from agentunits.text import count, one_line, span


def begin(job: Job, kind: str = CYCLE, watched: int = 0) -> float:
    """Open a turn's row, so that even a kill leaves a trace. Returns its start, which is its key."""
    with ledger.opened(job.fleet) as book:
        started = _open(book, job, kind)
        if kind == CYCLE:
            book.set_note(job.role.name, "owed", None)
            watch.mark_seen(book, job, watched)
            alerts.ping(book, job, "start")
    journal.log(job, f"{kind} started", event="start", kind=kind)
    return started


def _open(book: Ledger, job: Job, kind: str) -> float:
    started = time.time()
    book.write("REPLACE INTO turns (role, started, kind) VALUES (?, ?, ?)", job.role.name, started, kind)
    return started


def spend(book: Ledger, job: Job, started: float, tokens: int, usd: float) -> None:
    update = "UPDATE turns SET tokens = tokens + ?, usd = usd + ? WHERE role = ? AND started = ?"
    book.write(update, tokens, usd, job.role.name, started)


def finish(job: Job, started: float, result: Result, kind: str = CYCLE) -> None:
    _log(job, kind, result, max(time.time() - started, 0))
    with ledger.opened(job.fleet) as book:
        _close(book, job, started, result)
        if job.role.mode == "C":  # a host books its usage as it goes
            spend(book, job, started, result.turn.tokens, result.turn.usd)
        judge(book, job, result, kind)


def refused(job: Job, result: Result, *, alive: bool = False, gated: bool = False) -> None:
    """A cycle that never reached the model. `alive` makes its skip a sign of life."""
    _log(job, CYCLE, result, 0)
    with ledger.opened(job.fleet) as book:
        _close(book, job, _open(book, job, CYCLE), result)
        if result.outcome != "skipped":
            judge(book, job, result, CYCLE)
        elif alive:
            alerts.ping(book, job, "")
            if gated:
                gate_works(book, job)


def _log(job: Job, kind: str, result: Result, seconds: float) -> None:
    outcome, turn = result.outcome, result.turn
    cost = "" if outcome == "skipped" else f" in {span(seconds)}, {count(turn.tokens)} tokens"
    priority = journal.ERROR if outcome in BAD else journal.WARNING if outcome in REFUSED else journal.INFO
    fields = {"kind": kind, "outcome": outcome, "seconds": round(seconds, 3), "tokens": turn.tokens, "usd": turn.usd}
    journal.log(job, f"{kind} {outcome}{cost}: {one_line(result.reason)}".rstrip(": "), priority, event="end", **fields)


def _close(book: Ledger, job: Job, started: float, result: Result) -> None:
    columns = {
        "outcome": result.outcome,
        "reason": one_line(result.reason),
        "summary": result.summary,
        "context": result.turn.context,
        "version": result.turn.version,
    }
    if result.report:
        columns |= {name: getattr(result.report, name) for name in ("action", "target", "result")}
    update = (
        f"UPDATE turns SET seconds = ?, {', '.join(f'{name} = ?' for name in columns)} WHERE role = ? AND started = ?"
    )
    seconds = max(time.time() - started, 0)
    book.write(update, seconds, *(value or None for value in columns.values()), job.role.name, started)


def close_abandoned(job: Job, result: Result) -> None:
    """Finish the row of a turn whose process died before it could."""
    with ledger.opened(job.fleet) as book:
        latest = book.rows("SELECT * FROM turns WHERE role = ? ORDER BY started DESC LIMIT 20", job.role.name)
    for row in latest:
        if row["outcome"] is None:
            finish(job, row["started"], result, row["kind"])
