"""Every key of the fleet file, declared once. Loading, the schema and the docs test all read this."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentunits import paths

SLASH_COMMAND = re.compile(r"/([\w:.-]+)(?:\s|$)")


def key(kind: str, default: Any, about: str, modes: str = "AC") -> Any:
    """A key that users may write. `kind` names its parser in `values.KINDS`."""
    metadata = {"kind": kind, "about": about, "modes": modes}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, eq=False, repr=False)
class Role:
    name: str
    mode: str = key("mode", "", "A: one long conversation. C: a fresh process for each cycle")
    prompt: str = key("prompt", "", "What each cycle is asked: text or a /command")
    every: float = key("duration", 0.0, "The interval between cycles")
    calendar: str = key("word", "", "In place of every: an OnCalendar= expression")
    cron: str = key("word", "", "In place of every: a five-field cron line")
    command: tuple[str, ...] = key(
        "command", (), "In place of prompt: your own program, as a list or a shell line", "C"
    )
    clock: str = key("clock", "", "What fires the cycles: Claude's own /loop, or a systemd timer", "A")
    workdir: str = key("path", ".", "The folder that the role works in")
    model: str = key("word", "", "Claude's --model")
    effort: str = key("effort", "", "Claude's --effort")
    allowed_tools: tuple[str, ...] = key("strings", (), "Permission rules for the tools that the role may use")
    mcp_config: tuple[str, ...] = key("paths", (), "Files that list the role's MCP servers")
    args: tuple[str, ...] = key("args", (), "More arguments for claude")
    permission_mode: str = key("permission_mode", "dontAsk", "Claude's --permission-mode")
    claude: str = key("program", "claude", "The executable")
    env: dict[str, str] = key("env", {}, "Environment variables")  # noqa: RUF009
    env_file: tuple[str, ...] = key("paths", (), "Dotenv files, read at each start")
    memory_dir: str = key("path", "", "Claude's memory folder for this role")
    billing: str = key("billing", "subscription", "Whether API keys and provider switches may reach claude")
    timeout: float = key("duration", 1800.0, "C: the longest cycle. A: the longest a turn may go without progress")
    clear_at: str = key("time", "", "The time of the daily clear", "A")
    enabled: bool = key("flag", True, "false keeps the role in the file without running it")
    max_turn: float = key("duration", 7200.0, "The longest turn, progress or not", "A")
    max_context: int = key("count", 100_000, "Clear early past this many tokens", "A")
    save_memory_every: float = key("duration_or_never", 3600.0, "How often the agent is asked to save memory", "A")
    state: bool = key("flag", True, "false gives bare cycles, with nothing carried over", "C")
    state_file: str = key("path", "", "A command role's own JSON state file", "C")
    stuck_after: int = key("count", 3, "How many like cycles in a row make a rut", "C")
    stuck_retry: float = key("duration_or_never", 3600.0, "How often a stuck role gets a try", "C")
    on_repeat: str = key("on_repeat", "warn", "What to do when the same work is reported done again and again", "C")
    when: str = key("text", "", "A shell gate: exit 0 runs the cycle, and 1 skips it")
    when_changed: str = key("text", "", "A shell gate: the cycle runs only if its output has changed")
    watch: tuple[str, ...] = key("paths", (), "Files and folders whose changes start a cycle")
    active_hours: str = key("hours", "", "The part of the day in which cycles run")
    ping_url: str = key("url", "", "A dead-man switch, in Healthchecks' protocol")
    priority: str = key("priority", "normal", "Who goes first, and who may use the reserve")
    max_cycles_per_day: int = key("count", 0, "A daily budget of cycles")
    max_usd_per_day: float = key("dollars", 0.0, "A daily budget, by Claude's list-price estimate")
    memory_max: str = key("size", "", "A cap on the memory of all the role's processes")
    sandbox: bool = key("flag", False, "Confine the role's writes to its workdir, its memory and writable")
    writable: tuple[str, ...] = key("paths", (), "More paths that a sandboxed role may write to")

    calendars: tuple[str, ...] = ()  # calendar or cron, as OnCalendar= values

    @property
    def bypasses(self) -> bool:
        return self.permission_mode == "bypassPermissions" or "--dangerously-skip-permissions" in self.args

    @property
    def is_scheduled(self) -> bool:
        return bool(self.every or self.calendars)

    @property
    def slash_command(self) -> str:
        """The name of the /command that the prompt starts with, if it does."""
        found = SLASH_COMMAND.match(self.prompt)
        return found[1] if found else ""


@dataclass(frozen=True, eq=False, repr=False)
class Fleet:
    name: str = key("name", "agents", "The prefix of every unit")
    timezone: str = key("timezone", "", "For clears, calendars, active hours and daily budgets")
    clear_at: str = key("time", "00:00", "The first A role's daily clear")
    clear_stagger: float = key("gap", 300.0, "The gap to each next A role's clear")
    notify: tuple[str, ...] = key("urls", (), "Apprise URLs for alerts")
    notify_command: str = key("text", "", "A shell command that is given each alert as JSON on stdin")
    max_concurrent: int = key("count", 4, "How many C cycles may run at once")
    reserve: float = key("percent", 10.0, "The percent of each usage window that is left for you")

    # Where and how it was rendered. Units get these from the snapshot, as their environment is not the shell's.
    source: str = ""
    state_dir: str = ""
    unit_dir: str = ""
    python: str = ""
    shell_env: dict[str, str] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    by_priority: tuple[str, ...] = ()
    env_files: tuple[str, ...] = ()  # of all roles, for ${NAME} in notify
    # What other roles load, which a sandboxed one must not be able to change. Empty if there is no such role.
    workdirs: dict[str, str] = field(default_factory=dict)
    read_at_start: tuple[str, ...] = ()

    @property
    def target(self) -> str:
        return f"{self.name}.target"

    @property
    def units(self) -> dict[str, str]:
        """The units that belong to no role, each with its template."""
        return {self.target: "fleet.target", f"{self.name}.slice": "fleet.slice"}

    @property
    def run_dir(self) -> Path:
        return paths.runtime_home() / "agentunits" / self.name


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """A role in its fleet: all that is needed to find its units and files."""

    fleet: Fleet
    role: Role

    def unit(self, suffix: str = ".service") -> str:
        return f"{self.fleet.name}-{self.role.name}{suffix}"

    @property
    def state_dir(self) -> Path:
        return Path(self.fleet.state_dir, self.role.name)

    @property
    def run_dir(self) -> Path:
        return self.fleet.run_dir / self.role.name

    @property
    def exchange_dir(self) -> Path:
        """The files and the socket that the role's own process must reach."""
        return self.run_dir / "agent"

    @property
    def memory_dir(self) -> Path:
        return Path(self.role.memory_dir or self.state_dir / "memory")

    @property
    def units(self) -> dict[str, str]:
        """The role's units, each with its template."""
        role, templates = self.role, {}
        if role.mode == "C":
            templates = {".service": "cycle.service", ".timer": "schedule.timer"}
        else:
            templates = {".service": "host.service", "-clear.service": "ask.service", "-clear.timer": "clear.timer"}
            if role.clock == "timer" or role.watch:
                templates["-tick.service"] = "ask.service"
            if role.clock == "timer" and role.is_scheduled:
                templates["-tick.timer"] = "schedule.timer"
        if role.watch:
            templates[".path"] = "watch.path"
        return {self.unit(suffix): template for suffix, template in templates.items() if role.enabled}

    @property
    def standing_units(self) -> list[str]:
        """Those that are active for as long as the fleet is."""
        return [unit for unit, kind in self.units.items() if kind == "host.service" or not kind.endswith(".service")]


def standing_units(jobs: list[Job]) -> list[str]:
    """All that the fleet's target wants."""
    return [unit for job in jobs for unit in job.standing_units]
