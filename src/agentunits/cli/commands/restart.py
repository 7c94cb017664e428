import click

from agentunits.cli import asking
from agentunits.cli.common import find_jobs, fleet_option, rendered_fleet, roles_argument
from agentunits.cli.output import say
from agentunits.errors import Error
from agentunits.systemd.manager import Manager


@click.command("restart")
@fleet_option
@roles_argument
@click.option("--now", is_flag=True, help="Do not wait for a running turn.")
def command(roles: tuple[str, ...], now: bool) -> None:
    """Restart A roles one by one, keeping their conversations.

    Each first gets up to 10 minutes to finish its turn.

    \b
    Example:
      agentunits restart architect lead
    """
    fleet, manager = rendered_fleet(), Manager()
    jobs = find_jobs(fleet, roles)
    if not manager.is_up(fleet):
        raise Error("the fleet is not running. Start it with `agentunits apply`.")
    for job in jobs:
        if job.role.mode == "A" and job.role.enabled:
            with asking.between_turns(job, 0 if now else asking.DRAIN_PATIENCE):
                manager.run("Restart", [job.unit()])
            click.echo(f"restarted {job.role.name}")
        elif roles:
            why = "each cycle starts afresh" if job.role.enabled else "it is not enabled"
            say(f"{job.role.name} has no process to restart: {why}.")
