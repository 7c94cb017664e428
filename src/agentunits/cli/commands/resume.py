from contextlib import suppress

import click

from agentunits.cli.common import find_jobs, fleet_option, rendered_fleet, roles_argument
from agentunits.cycle import admit, stuck, watch
from agentunits.errors import Error
from agentunits.host import client
from agentunits.store import ledger
from agentunits.systemd.manager import Manager


@click.command("resume")
@fleet_option
@roles_argument
def command(roles: tuple[str, ...]) -> None:
    """Free paused or stuck roles, from their next cycle.

    \b
    Example:
      agentunits resume reviewer && agentunits run reviewer
    """
    fleet = rendered_fleet()
    jobs = find_jobs(fleet, roles)
    with ledger.opened(fleet) as book:
        admit.set_paused(book, [job.role.name for job in jobs if roles], False)
        for job in jobs:
            if book.note(job.role.name, "stuck"):
                stuck.free(book, job)
            book.set_note(job.role.name, "owed", None)
        missed = [job for job in jobs if job.role.mode == "C" and watch.has_news(book, job)]
    for job in jobs:
        with suppress(Error):
            if job.role.mode == "A":
                client.ask(job, "reconsider", timeout=10)
            elif job in missed and (manager := Manager()).states(fleet.name).get(fleet.target) == "active":
                manager.run("Start", [job.unit()], wait=False)
    click.echo(f"resumed {', '.join(job.role.name for job in jobs) if roles else 'the fleet'}")
