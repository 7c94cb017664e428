"""Reading a shell script that starts agents in tmux."""

import os
import shlex
from collections.abc import Iterator
from itertools import takewhile

from agentunits.importing.agent import Found, NoPrompt, NotCarried, change_dir, from_shell, strip_prefix
from agentunits.importing.shell import UNKNOWN, Command, commands

HARMLESS = ("set", "echo", "printf", "sleep", "true", "exit", "wait")
OPENERS = ("new", "new-session", "neww", "new-window", "splitw", "split-window")
HOUSEKEEPING = ("attach", "has", "kill", "ls", "list", "select", "set", "start", "rename")


class Launcher:
    def __init__(self) -> None:
        self.variables = {"HOME": os.path.expanduser("~")}
        self.exported: dict[str, str] = {}
        self.workdir = "."
        self.panes: dict[str, list[Found]] = {}  # by session or window, for send-keys to type into
        self.blocks: list[bool] = []  # for each `if`, loop or function that we are in: whether it may not run
        self.bare: dict[int, Found] = {}

    def read(self, text: str) -> Iterator[Found | tuple[int, str]]:
        """Roles, and the lines that are not carried over with the reason."""
        steps, workdirs, subshell = commands(text), {0: "."}, 0
        for command in steps:
            workdirs[subshell], subshell = self.workdir, command.subshell
            self.workdir = workdirs.get(subshell, self.workdir)
            if command.raw in (["while", "true"], ["while", ":"]):
                body = [
                    " ".join(each.raw + each.redirects) + (" |" if each.piped else "")
                    for each in takewhile(lambda each: each.raw != ["done"], steps)
                ]
                command.raw = ["; ".join(["while true", *body])]
            elif not self._is_plain(command):
                continue
            if command.raw[0] == "exit" and not self.blocks and text.split("\n")[command.line - 1].startswith("exit"):
                yield from ((each.line, "it comes after an exit") for each in steps)
            try:
                yield from filter(None, [self._command(command)])
            except NotCarried as why:
                yield command.line, str(why)
        yield from (
            (line, "it gives claude no prompt") for line, pane in self.bare.items() if "prompt" not in pane.keys
        )

    def _is_plain(self, command: Command) -> bool:
        """Follow the script's blocks. A test of whether the session exists already is as good as none."""
        first = next((word for word in command.raw if word not in ("then", "do", "else")), "")
        if first in ("if", "for", "while", "until", "case") or "{" in command.raw:
            self.blocks.append(not {"has-session", "has"} & set(command.raw))
        elif first in ("fi", "done", "esac", "}"):
            del self.blocks[-1:]
        return first not in ("if", "elif", "for", "while", "until", "case", "fi", "done", "esac", "}", "function")

    def _command(self, command: Command) -> Found | None:
        if command.raw[0].startswith("while "):
            return self._run(command.raw[0], self._pane(command.line, "", self.workdir), self.variables)
        assigned, words = strip_prefix(command.words(self.variables))
        doubt = UNKNOWN if any(self.blocks) else ""
        assigned = {name: doubt + value for name, value in assigned.items()}
        if not words:
            self.variables |= assigned
            if "export" in command.raw:
                self.exported |= {name: value for name, value in assigned.items() if UNKNOWN not in value}
                if UNKNOWN in "".join(assigned.values()):
                    raise NotCarried("its value is known only when it runs")
        elif words[0] == "cd" and len(words) == 2:
            self.workdir = change_dir(self.workdir, words[1]) + doubt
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
        options, words = _options(words[1:], "sntcexyFNlp" if verb in OPENERS else "sntcexyFN")
        if ";" in words:
            raise NotCarried("it chains several tmux commands")
        if verb in OPENERS:
            pane = self._pane(
                line, options.get("n") or options.get("s", ""), change_dir(self.workdir, options.get("c", "."))
            )
            pane.keys["env"] |= dict(pair.split("=", 1) for pair in options.get("e", "").split("\0") if "=" in pair)
            session, _, window = (options.get("s") or options.get("t", "")).partition(":")
            if verb.startswith("split"):
                self.panes.get(window.partition(".")[0] or session, self.panes.get("", [])).append(pane)
            else:
                self.panes |= dict.fromkeys(("", session, pane.name), [pane])  # noqa: RUF024
            return self._run(words[0] if len(words) == 1 else shlex.join(words), pane, {}) if words else None
        if verb in ("send", "send-keys"):
            pane = self._target(line, options.get("t", ""))
            pane.line, typed = line, "".join(word for word in words if word not in ("Enter", "C-m"))
            if "prompt" in pane.keys:
                raise NotCarried("it types into an agent that is running")
            if typed.startswith("/loop") and pane.waiting:
                typed = f"{pane.waiting} -- {shlex.quote(typed)}"
            return self._run(typed, pane, {})
        if not verb.startswith(HOUSEKEEPING):
            raise NotCarried(f"`tmux {verb}` has no counterpart")
        return None

    def _target(self, line: int, target: str) -> Found:
        place, _, index = target.partition(".")
        session, _, window = place.partition(":")
        panes = self.panes.get(window) if window in self.panes and window else self.panes.get(session)
        if not panes:
            return self._pane(line, window or session, self.workdir)
        if index and not (index.isdigit() and int(index) < len(panes)):
            raise NotCarried(f"there is no telling which pane {target} is")
        return panes[int(index or -1)]

    def _run(self, text: str, pane: Found, variables: dict[str, str]) -> Found | None:
        try:
            from_shell(text, {"HOME": self.variables["HOME"]} | self.exported | variables, pane)
        except NoPrompt:
            pane.waiting, self.bare[pane.line] = text, pane
        if "prompt" not in pane.keys:
            return None
        if "every" not in pane.keys:
            raise NotCarried("it runs claude once, with no interval")
        if UNKNOWN in pane.keys["workdir"]:
            pane.keys["workdir"] = "."
            pane.remarks.append("set its workdir: the folder is known only when the script runs")
        if any(self.blocks):
            pane.keys["enabled"] = False
            pane.remarks.append("it is not enabled, as the script may not reach this line")
        return pane


def _options(words: list[str], with_value: str) -> tuple[dict[str, str], list[str]]:
    options: dict[str, str] = {}
    while words and words[0].startswith("-"):
        flag, *words = words
        for index, letter in enumerate(flag[1:], 2):
            if letter in with_value:
                value, words = (flag[index:], words) if flag[index:] else ("".join(words[:1]), words[1:])
                options[letter] = f"{options.get('e', '')}\0{value}" if letter == "e" else value
                break
    return options, words
