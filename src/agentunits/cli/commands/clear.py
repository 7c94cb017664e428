import click

from agentunits.cli import asking
from agentunits.cli.common import find_job, fleet_option, rendered_fleet, role_argument


@click.command("clear")
@fleet_option
@role_argument
def command(role: str) -> None:
    """Have an A role save its memory, and clear its conversation.

    \b
    Example:
      agentunits clear architect
    """
    job = find_job(rendered_fleet(), role, "A")
    asking.patiently(job, "clear")
    click.echo(f"cleared {job.role.name}")
