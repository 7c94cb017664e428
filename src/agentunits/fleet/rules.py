"""What must hold between keys, between roles, and between the file and the machine."""

import os
from collections.abc import Iterator

from agentunits.fleet import schedule
from agentunits.fleet.lines import KeyPath
from agentunits.fleet.model import Fleet, Job, Role
from agentunits.text import UNPRINTABLE

# A role that gives one key of a group sets aside the defaults of that whole group.
ALTERNATIVES: tuple[set[str], ...] = ()

# Targets and slices that a user manager has of its own.
SYSTEMD_NAMES = (
    "app background basic bluetooth default exit graphical-session graphical-session-pre paths printer session "
    "shutdown smartcard sockets sound timers xdg-desktop-autostart"
)


def of_role(role: Role, given: set[str]) -> Iterator[tuple[str, str]]:
    """Each fault, with the key to blame."""
    if "mode" not in given:
        yield "mode", 'is missing. Use "A" if the role gains from remembering its last cycles, else "C".'
    if "prompt" not in given:
        yield "prompt", "is missing. Say what each cycle should do."
    if "every" not in given:
        yield "every", 'is missing. Give an interval such as "10m".'
    if role.mode == "A":
        yield from _typed(role)
    if role.enabled:
        yield from _on_disk(role)


def _typed(role: Role) -> Iterator[tuple[str, str]]:
    if odd := UNPRINTABLE.search(role.prompt.strip().replace("\t", "\0")):
        what = "a tab" if odd[0] == "\0" else f"the control character U+{ord(odd[0]):04X}"
        yield "prompt", f"has {what}, which cannot be typed into an A role's terminal. Use spaces, or a /command."
    if role.clock == "loop" and role.every and not schedule.can_loop(role):
        yield "clock", '"loop" needs a one-line prompt and 1 to 30 whole minutes that divide an hour. Use "timer".'
    if role.slash_command == "loop":
        yield "prompt", "agentunits starts the loop itself. Give only what follows /loop, and its interval as `every`."
    for flag in {"--bare", "--safe-mode"} & set(role.args):
        yield "args", f"{flag} turns off the hooks that an A role is run by."


def _on_disk(role: Role) -> Iterator[tuple[str, str]]:
    if not os.path.isdir(role.workdir):
        yield "workdir", f"{role.workdir} {'is not a folder' if os.path.exists(role.workdir) else 'does not exist'}."
    for key in ("env_file", "mcp_config"):
        for path in getattr(role, key):
            if not os.path.isfile(path):
                yield key, f"{path} {'is not a file' if os.path.exists(path) else 'does not exist'}."
    if "/" in role.claude and not (os.path.isfile(role.claude) and os.access(role.claude, os.X_OK)):
        yield "claude", f"{role.claude} is not an executable file."


def of_fleet(fleet: Fleet, jobs: list[Job]) -> Iterator[tuple[KeyPath, str]]:
    if fleet.name in SYSTEMD_NAMES.split():
        yield ("fleet", "name"), f'systemd has a unit of its own called "{fleet.name}". Choose another name.'
    owners: dict[str, str] = {}
    for job in jobs:
        for unit in job.units:
            if (owner := owners.setdefault(unit.lower(), job.role.name)) != job.role.name:
                yield ("roles", job.role.name), f'its unit {unit} collides with one of role "{owner}". Rename one.'
                break
