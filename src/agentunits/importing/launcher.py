"""Reading a shell script that starts agents in tmux."""

import os
import shlex
from collections.abc import Iterator

from agentunits.importing.agent import Found, NotCarried, change_dir, from_shell, strip_prefix
from agentunits.importing.shell import UNKNOWN, Command, commands

HARMLESS = ("set", "echo", "printf", "sleep", "true", "exit", "fi", "done", "}", "wait")
OPENERS = ("new", "new-session", "neww", "new-window", "splitw", "split-window")
HOUSEKEEPING = ("attach", "has", "kill", "ls", "list", "select", "set", "start", "rename")


class Launcher:
    def __init__(self) -> None:
        self.variables = {"HOME": os.path.expanduser("~")}
        self.exported: dict[str, str] = {}
        self.workdir = "."
        self.panes: dict[str, Found] = {}  # opened with a bare shell, for send-keys to type into

    def read(self, text: str) -> Iterator[Found | tuple[int, str]]:
        """Roles, and the lines that are not carried over with the reason."""
        for command in commands(text):
            try:
                yield from filter(None, [self._command(command)])
            except NotCarried as why:
                yield command.line, str(why)

    def _command(self, command: Command) -> Found | None:
        assigned, words = strip_prefix(command.words(self.variables))
        if not words:
            self.variables |= assigned
            if "export" in command.raw:
                self.exported |= {name: value for name, value in assigned.items() if UNKNOWN not in value}
                if UNKNOWN in "".join(assigned.values()):
                    raise NotCarried("its value is known only when it runs")
        elif words[0] == "cd" and len(words) == 2:
            self.workdir = change_dir(self.workdir, words[1])
        elif os.path.basename(words[0]) == "tmux":
            return self._tmux(command.line, words[1:])
        elif words[0] not in HARMLESS:
            return self._run(" ".join(command.raw), self._pane(command.line, "", self.workdir), self.variables)
        return None

    def _pane(self, line: int, name: str, workdir: str) -> Found:
        return Found(line, name, {"workdir": workdir, "env": dict(self.exported)})

    def _tmux(self, line: int, words: list[str]) -> Found | None:
        _, words = _options(words, "LSf")
        verb = words[0] if words else ""
        options, words = _options(words[1:], "sntcexyFN" + "lp" * (verb in OPENERS))
        if ";" in words:
            raise NotCarried("it chains several tmux commands")
        if verb in OPENERS:
            pane = self._pane(
                line, options.get("n") or options.get("s", ""), change_dir(self.workdir, options.get("c", "."))
            )
            pane.keys["env"] |= dict([options["e"].split("=", 1)]) if "=" in options.get("e", "") else {}
            self.panes |= dict.fromkeys(("", options.get("s") or options.get("t", ""), pane.name), pane)
            return self._run(words[0] if len(words) == 1 else shlex.join(words), pane, {}) if words else None
        if verb in ("send", "send-keys"):
            session, _, window = options.get("t", "").partition(":")
            pane = (
                self.panes.get(window or session)
                or self.panes.get(session)
                or self._pane(line, window or session, self.workdir)
            )
            pane.line, typed = line, "".join(word for word in words if word not in ("Enter", "C-m"))
            if "prompt" in pane.keys:
                raise NotCarried("it types into an agent that is running")
            if typed.startswith("/loop") and pane.waiting:
                typed = f"{pane.waiting} -- {shlex.quote(typed)}"
            return self._run(typed, pane, {})
        if not verb.startswith(HOUSEKEEPING):
            raise NotCarried(f"`tmux {verb}` has no counterpart")
        return None

    def _run(self, text: str, pane: Found, variables: dict[str, str]) -> Found | None:
        try:
            from_shell(text, {"HOME": self.variables["HOME"]} | self.exported | variables, pane)
        except NotCarried:
            pane.keys.pop("args", None)
            pane.waiting = text
            raise
        if "prompt" not in pane.keys:
            return None
        if "every" not in pane.keys:
            raise NotCarried("it runs claude once, with no interval")
        if UNKNOWN in pane.keys["workdir"]:
            pane.keys["workdir"] = "."
            pane.remarks.append("set its workdir: the folder is known only when the script runs")
        return pane


def _options(words: list[str], with_value: str) -> tuple[dict[str, str], list[str]]:
    options = {}
    while words and words[0].startswith("-"):
        flag, *words = words
        for index, letter in enumerate(flag[1:], 2):
            if letter in with_value:
                options[letter], words = (flag[index:], words) if flag[index:] else ("".join(words[:1]), words[1:])
                break
    return options, words
