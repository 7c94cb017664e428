import time

import click

from agentunits.cli import standing
from agentunits.cli.common import fleet_option, json_option, rendered_fleet
from agentunits.cli.output import Cell, emit_json, marked, rough, table, until
from agentunits.fleet import snapshot


@click.command("status")
@fleet_option
@json_option
def command(as_json: bool) -> None:
    """Show who is working, who is not, and why.

    \b
    Example:
      agentunits status --json | jq '.roles[] | select(.state == "failing")'
    """
    fleet = rendered_fleet()
    roles = standing.gather(snapshot.read_jobs(fleet))
    if as_json:
        emit_json({"fleet": fleet.name, "roles": [each.as_json() for each in roles]})
    else:
        click.echo("\n".join(table(("ROLE", "MODE", "STATE", "LAST", "NEXT", "NOTE"), [_row(each) for each in roles])))


def _row(each: standing.Standing) -> list[Cell]:
    last: Cell = "-"
    note = each.reason
    for row in each.recent[:1]:
        last = marked(row["outcome"], f"{row['outcome']} {rough(time.time() - row['started'] - row['seconds'])} ago")
        note = note or standing.story(row)
    return [each.job.role.name, each.job.role.mode, marked(each.state), last, until(each.next), note]
