"""What a daemon would do for the fleet. There is none, so each role does it at its admission."""

import time
from functools import partial

from agentunits.cycle import alerts
from agentunits.fleet.model import Job
from agentunits.store.ledger import FLEET, Ledger
from agentunits.systemd import transient

OVERDUE = 5


def do(book: Ledger, job: Job) -> None:
    alerts.remind(book, job)
    if news := book.note(FLEET, "repaired"):
        book.set_note(FLEET, "repaired", None)
        alerts.tell(book, job, "damaged_ledger", news, who=FLEET)
    # Transient timers end with the fleet's target, and so at a reboot.
    fleet, long_past = job.fleet, time.time() - OVERDUE
    if book.row("SELECT 1 FROM outbox WHERE due < ?", long_past):
        book.afterwards(lambda: transient.run(fleet, "deliver"))
    for row in book.rows("SELECT role FROM notes WHERE name = 'wake' AND role != ?", job.role.name):
        if row["role"] in fleet.names and (at := book.note(row["role"], "wake")[0]) < long_past:
            book.afterwards(partial(transient.run, fleet, "wake", row["role"], at=at))
